//! `sandbox receipt`, and its route.

use serde_json::{Value, json};

use super::{SETTINGS, Watched, time};
use crate::harness::{Client, Site, items, minutes, text};

/// What a receipt says, once its signature has been verified.
fn verified(site: &Site, envelope: &str) -> Value {
    site.write("receipt.json", envelope);
    site.write("fleet.pem", site.ok("public-key").stdout);
    site.json("verify receipt.json --key fleet.pem", 0)
}

#[test]
fn a_receipt_follows_one_sandbox_to_its_end_and_shows_nothing_of_another() {
    let fleet = Watched::new(SETTINGS);
    let (site, _manager) = (&fleet.site, fleet.manager());
    let ((sandbox, host), (neighbour, its_host)) = (fleet.used(), fleet.used());
    site.intrude(&its_host);
    site.sleep(minutes(7));
    let receipt = |sandbox: &str, code| {
        verified(
            site,
            &site
                .run(&format!("sandbox receipt {sandbox}"))
                .exits(code)
                .stdout,
        )
    };
    assert!(receipt(&sandbox, 0)["content"]["host"]["terminated_at"].is_null());
    let disk = site.disk_of(&host);
    let disk = site.account().volumes[&disk].clone();
    fleet.delete(&sandbox);

    let statement = receipt(&sandbox, 0);
    let (content, facts) = (&statement["content"], &statement["content"]["host"]);
    assert_eq!(
        (&statement["kind"], &statement["subject"]["name"]),
        (&json!("receipt"), &json!(sandbox))
    );
    assert_eq!(
        (
            &content["instance_id"],
            &content["one_owner"],
            &content["findings"]
        ),
        (&json!(host), &json!(true), &json!([]))
    );
    assert!(
        time(&facts["admitted_at"]) < time(&content["created_at"])
            && time(&content["deleted_at"]) < time(&facts["terminated_at"])
    );
    assert!(
        text(&facts["image"]).starts_with("ami-") && facts["audits_in_use"].as_u64() >= Some(3)
    );
    assert_eq!(
        (
            &facts["disk_deleted"],
            &facts["blast_radius"]["other_sandboxes"]
        ),
        (&json!(true), &json!(0))
    );
    assert!(
        !statement.to_string().contains(&neighbour) && !statement.to_string().contains(&its_host)
    );
    site.ok(&format!("sandbox receipt {sandbox} --output saved.json"))
        .prints("with its disk");

    let failed = receipt(&neighbour, 1);
    assert!(
        items(&failed["content"]["findings"]).any(|it| it["check"] == "one-container"),
        "{failed}"
    );
    // EC2 deletes a disk a moment after its instance has ended.
    site.account().volumes.insert(disk.id.clone(), disk.clone());
    let early = site.start(&format!("sandbox receipt {sandbox}"));
    site.sleep(std::time::Duration::from_secs(10));
    site.account().volumes.remove(&disk.id);
    early.wait().exits(0);
    site.account().volumes.insert(disk.id.clone(), disk);
    assert_eq!(
        receipt(&sandbox, 1)["content"]["host"]["disk_deleted"],
        false
    );
    site.account().ledger.retain(|key, _| key.sort != "history");
    assert!(receipt(&sandbox, 3)["content"]["host"].is_null());
}

#[test]
fn a_disk_in_the_recycle_bin_is_not_deleted() {
    let site = Site::filled(SETTINGS);
    site.account().recycle_bin = Some(vec!["vol-0fffffffffffffff0".into()]);
    site.ok("audit --cloud-only");
    let (sandbox, _) = site.claim();
    site.ok(&format!("sandbox delete {sandbox}"));
    site.ok("pool run --once");
    let is_deleted = |file: &str, code| {
        let receipt = site.json(&format!("sandbox receipt {sandbox} --output {file}"), code);
        receipt["host"]["disk_deleted"].clone()
    };
    assert_eq!(is_deleted("kept.json", 1), false);
    site.run("audit --cloud-only")
        .exits(1)
        .prints("can be restored from the Recycle Bin");

    site.account().recycle_bin = Some(Vec::new());
    assert_eq!(is_deleted("expired.json", 0), true);
    site.ok("audit --cloud-only");
}

#[test]
fn a_receipt_has_the_fleets_gaps_and_a_second_owner() {
    let site = Site::filled(SETTINGS);
    let (sandbox, host) = site.claim();
    site.sleep(minutes(25));
    let receipt = site.json(&format!("sandbox receipt {sandbox} --output first.json"), 3);
    assert_eq!(
        (&receipt["findings"][0]["of"], &receipt["findings"][1]["of"]),
        (&json!("host"), &json!("fleet"))
    );
    site.set_owner_tag(&host, "sb-00000000000000000000");
    assert_eq!(
        site.json(
            &format!("sandbox receipt {sandbox} --output second.json"),
            1
        )["one_owner"],
        false
    );
}

#[test]
fn a_team_gets_its_own_receipts_and_the_key_with_only_a_token() {
    let site = Site::filled(SETTINGS);
    let (manager, token) = (site.manager("manager"), site.token_of("team"));
    let team = Client::holding(&site, &manager, &token);
    let path = team.create();
    let statement = verified(&site, &team.get(&format!("{path}/receipt")).is(200).body);
    assert_eq!(statement["content"]["owner"], "team");
    let key = team.get("/v1/public-key").is(200).json();
    assert_eq!(
        (text(&key["pem"]), &key["key_id"]),
        (site.read("fleet.pem"), &statement["key_id"])
    );
}
