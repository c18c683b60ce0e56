//! `sandbox`, and above all `never-reused`.

use std::collections::BTreeSet;

use onehost_core::model::ledger::Slot;
use onehost_core::model::tags;
use onehost_engine::cloud::PowerAction;
use onehost_fake::Effect;
use serde_json::json;

use crate::harness::{BOOT_ID, Site, error, findings, fleet_tags, items, text};

#[test]
fn a_sandbox_from_claim_to_termination() {
    let site = Site::filled("pool: {warm: 1}");
    let created = site.json("sandbox create", 0);
    let (id, host) = (text(&created["id"]), text(&created["instance_id"]));
    assert_eq!(
        (&created["state"], &created["warm"]),
        (&json!("running"), &json!(true))
    );
    assert_eq!(site.json(&format!("sandbox show {id}"), 0), created);
    site.ok("sandbox list").prints(&id).prints(&host);
    assert_eq!(
        site.ok(&format!("sandbox exec {id} -- {BOOT_ID}"))
            .stdout
            .trim()
            .len(),
        36
    );
    let failing = site
        .run(&format!(
            "sandbox exec {id} -- sh -c 'echo out; echo err >&2; exit 194'"
        ))
        .exits(194);
    assert_eq!(
        (failing.stdout.as_str(), failing.stderr.as_str()),
        ("out\n", "err\n")
    );
    site.run(&format!("sandbox exec {id} -- absent"))
        .exits(127)
        .says("not found");

    for _ in 0..2 {
        assert_eq!(
            site.json(&format!("sandbox delete {id}"), 0)["state"],
            "deleted"
        );
    }
    assert_eq!(site.state_of(&host), "terminated");
    assert_eq!(site.json("sandbox list", 0)["sandboxes"], json!([]));
    site.run(&format!("sandbox exec {id} -- {BOOT_ID}"))
        .exits(4)
        .says("is deleted");
    site.run("sandbox show sb-00000000000000000000")
        .exits(2)
        .says("has no sandbox");
    site.run("sandbox show 'sb-*'")
        .exits(2)
        .says("is not a sandbox id");

    site.run("sandbox create --warm-only")
        .exits(4)
        .says("no host is ready");
    let cold = site.json("sandbox create", 0);
    assert!(cold["warm"] == false && cold["instance_id"] != created["instance_id"]);
    // Its slot now holds another sandbox's host, which deleting it again must not touch.
    site.ok(&format!("sandbox delete {id}"));
    assert_eq!(site.running_instances(), [text(&cold["instance_id"])]);
}

#[test]
fn never_reused_simultaneous_claims_share_no_host() {
    let site = Site::filled("pool: {warm: 6, max: 6}");
    let runs = site.race(&["--format json sandbox create --warm-only"; 16]);
    let (won, lost): (Vec<_>, Vec<_>) = runs.into_iter().partition(|run| run.code == Some(0));
    assert_eq!(
        won.iter()
            .map(|run| text(&run.json()["instance_id"]))
            .collect::<BTreeSet<_>>()
            .len(),
        6
    );
    assert_eq!(won.len(), 6);
    lost.into_iter()
        .for_each(|run| drop(run.exits(4).says("no host is ready")));
    site.ok("audit");
}

#[test]
fn one_request_gets_one_sandbox_whoever_repeats_it_and_when() {
    let site = Site::filled("pool: {warm: 3}");
    site.inject("dynamodb:TransactWriteItems", Some(1), Effect::LoseReply);
    let runs = site.race(&["sandbox create --request-id job-1"; 6]);
    let ids: BTreeSet<String> = runs
        .into_iter()
        .map(|run| run.exits(0).stdout.trim().to_owned())
        .collect();
    assert_eq!((ids.len(), site.hosts("assigned").len()), (1, 1));

    let id = ids.first().unwrap();
    site.ok(&format!("sandbox delete {id}"));
    let again = site.json("sandbox create --request-id job-1", 0);
    assert_eq!(
        (&again["id"], &again["state"]),
        (&json!(id), &json!("deleted"))
    );
}

#[test]
fn never_reused_a_restored_ledger_does_not_hand_out_a_used_host() {
    let site = Site::filled("pool: {warm: 1}");
    let backup = site.ledger();
    let (_, used) = site.claim();
    site.account().ledger = backup;

    site.run("sandbox create --warm-only").exits(4);
    site.run("audit")
        .exits(1)
        .prints("the ledger has it as blank, but its owner tag says");
    assert_ne!(site.claim().1, used);
    assert_eq!(
        (site.hosts("quarantined"), site.state_of(&used)),
        (vec![used], "running".into())
    );
}

#[test]
fn never_reused_the_assignment_alone_stops_a_second_claim() {
    let site = Site::filled("pool: {warm: 1}");
    let ready = site.ledger().remove_entry(&Slot::key_of(0));
    let (_, used) = site.claim();
    site.account().ledger.extend(ready);
    site.machine(&used, |it| it.description.tags.remove(tags::SANDBOX));

    site.run("audit --cloud-only")
        .exits(1)
        .prints("as ready with no owner");
    site.run("sandbox create --warm-only")
        .exits(4)
        .says("no host is ready");
    assert_eq!(site.hosts("quarantined"), [used]);
}

#[test]
fn no_command_reaches_a_host_until_its_owner_tag_is_read_back() {
    let site = Site::filled("pool: {warm: 1}");
    site.inject("ec2:CreateTags", None, Effect::Deny);
    site.run("sandbox create").exits(4).says("ec2:CreateTags");
    let listed = site.json("sandbox list", 0);
    let sandbox = items(&listed["sandboxes"]).next().unwrap();
    let (id, host) = (text(&sandbox["id"]), text(&sandbox["instance_id"]));
    let exec = format!("sandbox exec {id} -- {BOOT_ID}");
    assert_eq!(
        site.writes_during(|| drop(site.run(&exec).exits(4))),
        ["ec2:CreateTags"]
    );

    site.heal();
    assert_eq!(
        site.writes_during(|| drop(site.ok(&exec))),
        [
            "ec2:CreateTags",
            "ssm:SendCommand",
            "ssm:SendCommand",
            "dynamodb:PutItem"
        ]
    );

    site.set_owner_tag(&host, "sb-ffffffffffffffffffff");
    assert_eq!(
        site.writes_during(|| drop(site.run(&exec).exits(4).says("quarantined"))),
        ["dynamodb:TransactWriteItems"]
    );
    site.run(&format!("sandbox delete {id}"))
        .exits(4)
        .says("its disk is being kept");
    assert_eq!(site.state_of(&host), "running");
}

#[test]
fn never_reused_a_host_whose_termination_failed_never_returns_to_service() {
    let site = Site::filled("pool: {warm: 1}");
    let (id, host) = site.claim();
    site.inject("ec2:TerminateInstances", None, Effect::Deny);
    site.run(&format!("sandbox delete {id}")).exits(4);
    site.run("sandbox create --warm-only").exits(4);
    site.run(&format!("sandbox exec {id} -- {BOOT_ID}"))
        .exits(4)
        .says("is deleting");
    // It is no reason to fail other people's claims.
    assert_ne!(site.claim().1, host);

    site.heal();
    site.ok("pool run --once");
    assert_eq!(site.state_of(&host), "terminated");
}

#[test]
fn a_sandbox_whose_host_is_gone_is_lost_and_never_moved() {
    let site = Site::filled("pool: {warm: 1}");
    let (id, host) = site.claim();
    site.force(PowerAction::Terminate, &host);
    site.ok("pool run --once");
    let shown = site.json(&format!("sandbox show {id}"), 0);
    assert_eq!(
        (&shown["state"], &shown["instance_id"]),
        (&json!("lost"), &json!(host))
    );
    site.ok(&format!("sandbox delete {id}"));
    site.ok("audit");
}

#[test]
fn a_recycled_address_is_nobodys_identity() {
    let site = Site::filled("pool: {warm: 1}");
    let (id, host) = site.claim();
    let address = site.machine(&host, |it| it.description.address);
    site.force(PowerAction::Terminate, &host);
    let heir = site.launch_stranger("hosts-1", fleet_tags("host"));
    site.machine(&heir, |it| it.description.address = address);

    site.assert_no_writes(|| {
        site.run(&format!("sandbox exec {id} -- {BOOT_ID}"))
            .exits(4)
            .says("is lost")
    });
    site.ok(&format!("sandbox delete {id}"));
    assert_eq!(site.running_instances(), [heir]);
}

#[test]
fn stop_resume_and_expiry() {
    let site = Site::filled("pool: {warm: 2}");
    let created = site.json("sandbox create --lifetime 2h", 0);
    let (id, host) = (text(&created["id"]), text(&created["instance_id"]));
    let run = |verb: &str| site.run(&format!("--format json sandbox {verb} {id}"));
    let writes = site.writes_during(|| assert_eq!(run("stop").exits(0).json()["state"], "stopped"));
    assert_eq!(
        writes,
        ["dynamodb:PutItem", "ssm:SendCommand", "ec2:StopInstances"]
    );
    site.run(&format!("sandbox exec {id} -- {BOOT_ID}"))
        .exits(4)
        .says("sandbox resume");
    assert_eq!(
        findings(&site.json("audit", 0), "one-container", "deferred").len(),
        1
    );

    site.inject(
        "ec2:StartInstances",
        Some(1),
        error("InsufficientInstanceCapacity", "none left", 500),
    );
    run("resume").exits(4).says("stays stopped, with its files");
    assert_eq!(run("show").json()["state"], "stopped");
    let resumed = run("resume").exits(0).json();
    assert_eq!(
        (
            &resumed["state"],
            &resumed["instance_id"],
            &resumed["expires_at"]
        ),
        (&json!("running"), &json!(host), &created["expires_at"])
    );
    site.ok(&format!("sandbox exec {id} -- {BOOT_ID}"));

    let expiry = |lifetime: &str| {
        text(
            &run(&format!("extend --lifetime {lifetime}"))
                .exits(0)
                .json()["expires_at"],
        )
    };
    assert_eq!(expiry("1h"), created["expires_at"]);
    assert!(expiry("'1d 2h'") > text(&created["expires_at"]));
    for bad in ["90", "0s", "367d", "1mo", "soon"] {
        run(&format!("extend --lifetime {bad}"))
            .exits(2)
            .says("a number and a unit");
    }

    let brief = site.claim_with("--lifetime 1s --on-expiry delete").0;
    site.eventually("it has expired", || {
        site.ok("pool run --once");
        site.json(&format!("sandbox show {brief}"), 0)["state"] == "deleted"
    });
    assert_eq!(site.hosts("assigned"), [host]);
}

#[test]
fn ctrl_c_during_a_cold_claim_leaves_no_host() {
    let site = Site::baked("pool: {warm: 0}");
    site.inject("ssm:*", None, Effect::TruncateOutput(300));
    let claim = site.start("sandbox create");
    site.eventually("it has launched a host", || {
        !site.running_instances().is_empty()
    });
    claim.stop().exits(4).says("no sandbox was made");
    assert_eq!(
        (
            site.running_instances(),
            site.json("sandbox list", 0)["sandboxes"].clone()
        ),
        (vec![], json!([]))
    );
}

#[test]
fn an_item_from_a_newer_onehost_stops_everything() {
    let site = Site::filled("pool: {warm: 1}");
    site.account()
        .ledger
        .get_mut(&Slot::key_of(0))
        .unwrap()
        .schema = 3;
    site.assert_no_writes(|| {
        for line in ["sandbox create", "pool run --once", "destroy --yes"] {
            site.run(line).exits(4).says("upgrade onehost");
        }
    });
}
