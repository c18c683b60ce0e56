//! The commands that no other contract test runs, so that the proof sees their requests.

use onehost_lab::Effect;

use crate::harness::{BOOT_ID, Site, text};

#[test]
fn a_claim_is_finished_by_the_runner_and_its_jobs_and_files_are_reached() {
    let site = Site::filled("pool: {warm: 1}");
    site.inject("ec2:CreateTags", None, Effect::Deny);
    site.run("sandbox create").exits(4).says("ec2:CreateTags");
    site.heal();
    let id = text(&site.json("sandbox list", 0)["sandboxes"][0]["id"]);
    let writes = site.writes_during(|| drop(site.ok(&format!("sandbox exec {id} -- {BOOT_ID}"))));
    assert_eq!(writes[0], "ec2:CreateTags");

    let started = site.ok(&format!("sandbox exec {id} --detach -- echo hello"));
    let job = started.stdout.trim();
    site.ok(&format!("sandbox jobs {id}"));
    site.ok(&format!("sandbox wait {id} {job}"));
    site.ok(&format!("sandbox logs {id} {job}")).prints("hello");
    site.ok(&format!("sandbox kill {id} {job}"));
    site.ok(&format!("sandbox ls {id} .")).prints("hello.txt");
    site.ok(&format!("sandbox extend {id} --lifetime 48h"));
}

#[test]
fn hosts_are_quarantined_and_retired_and_a_restored_ledger_is_recovered() {
    let site = Site::filled("pool: {warm: 2}");
    let published = site.json("config show --fleet demo --region us-east-1", 0);
    assert_eq!(published, site.json("config show", 0));
    site.ok("pool pause");
    site.ok("pool resume");

    let backup = site.ledger();
    let (sandbox, host) = site.claim();
    site.restore_ledger(&backup);
    site.ok("pool recover --yes");
    site.ok("host list").prints(&sandbox);

    site.ok(&format!("host quarantine {host} --reason drill"));
    site.ok(&format!("host show {host} --save-evidence kept.json"))
        .prints("drill");
    site.ok(&format!("host retire {host} --yes"));
    assert!(!site.running_instances().contains(&host));
    let created = text(&site.json(&format!("sandbox show {sandbox}"), 0)["created_at"]);
    let usage = site.json(&format!("usage --since {}", &created[..10]), 0);
    assert_eq!(usage["total"]["hosts"], 2);
}
