//! `pool run`.

use onehost_core::model::ledger::Slot;
use onehost_fake::Effect;

use crate::harness::{Site, error};
use crate::resources::add_template_version;

#[test]
fn it_fills_to_warm_and_stops_at_max() {
    let site = Site::filled("pool: {warm: 2, max: 3}");
    assert_eq!(site.hosts("ready").len(), 2);
    // It only records its review of the account.
    assert_eq!(
        site.writes_during(|| drop(site.ok("pool run --once"))),
        ["dynamodb:PutItem"]
    );
    site.claim();
    site.claim();
    site.run("pool run --once")
        .exits(4)
        .says("pool.max is 3, with 2 assigned");
    assert_eq!(site.running_instances().len(), 3);
}

#[test]
fn several_managers_launch_no_more_than_one_would() {
    let site = Site::baked("pool: {warm: 5, max: 5}");
    for run in site.race(&["pool run --once"; 4]) {
        run.exits(0);
    }
    assert_eq!(
        (site.running_instances().len(), site.hosts("ready").len()),
        (5, 5)
    );
}

#[test]
fn a_launch_whose_reply_is_lost_is_neither_repeated_nor_leaked() {
    let site = Site::baked("pool: {warm: 1}");
    site.inject("ec2:RunInstances", None, Effect::LoseReply);
    site.run("pool run --once")
        .exits(4)
        .says("ec2:RunInstances");
    site.heal();
    site.ok("pool run --once");
    assert_eq!(site.hosts("ready"), site.running_instances());
    assert_eq!(site.running_instances().len(), 1);
}

#[test]
fn without_capacity_it_tries_each_zone_and_type() {
    let site = Site::baked("pool: {warm: 1}");
    let no_capacity = || error("InsufficientInstanceCapacity", "none left", 500);
    site.inject("ec2:RunInstances", None, no_capacity());
    let calls = site.calls_during(|| {
        drop(
            site.run("pool run --once")
                .exits(4)
                .says("InsufficientInstanceCapacity"),
        )
    });
    assert_eq!(
        calls
            .iter()
            .filter(|call| call.action == "ec2:RunInstances")
            .count(),
        6
    );
    assert_eq!(site.json("pool status", 0)["counts"]["launching"], 0);

    site.heal();
    site.inject("ec2:RunInstances", Some(2), no_capacity());
    assert_eq!(
        site.json("pool run --once", 0)["hosts"][0]["instance_type"],
        "m6i.large"
    );
}

#[test]
fn blank_until_assigned_a_host_that_gives_no_evidence_is_never_ready() {
    let site = Site::baked("pool: {warm: 1, admission_seconds: 10}");
    site.inject("ssm:*", None, Effect::TruncateOutput(300));
    site.run("pool run --once")
        .exits(4)
        .says("was not admitted");
    assert_eq!(
        (site.hosts("ready"), site.running_instances()),
        (vec![], vec![])
    );
}

#[test]
fn blank_until_assigned_a_host_that_fails_a_check_is_terminated() {
    let site = Site::baked("pool: {warm: 1}");
    site.inject("ssm:SendCommand", None, Effect::Deny);
    site.run("pool run --once").exits(4).says("ssm:SendCommand");
    let host = site.hosts("admitting").remove(0);
    site.heal();
    site.machine(&host, |it| it.description.metadata.hop_limit = Some(2));
    site.run("pool run --once")
        .exits(4)
        .says("imdsv2: the hop limit is 2");
    assert_eq!(site.state_of(&host), "terminated");
}

#[test]
fn nothing_is_launched_from_a_template_that_was_changed() {
    let site = Site::baked("");
    let make_default = add_template_version(&site, |it| it.user_data = "id\n".into());
    make_default();
    site.run("pool run --once").exits(4).says("user_data");
    assert_eq!(site.running_instances(), [""; 0]);
}

#[test]
fn an_instance_that_the_ledger_does_not_know_is_counted_and_left_alone() {
    let site = Site::filled("pool: {warm: 1, max: 1}");
    let (_, host) = site.claim();
    site.account().ledger.clear();
    site.run("pool run --once")
        .exits(4)
        .says("the ledger has lost assignments");
    site.run("sandbox create")
        .exits(4)
        .says("1 unknown to the ledger");
    assert_eq!(site.running_instances(), [host]);
}

#[test]
fn an_instance_whose_launch_another_manager_gave_up_is_not_leaked() {
    let site = Site::baked("pool: {warm: 1}");
    site.inject("ec2:RunInstances", None, Effect::Throttle);
    let manager = site.start("pool run --once");
    let key = Slot::key_of(0);
    site.eventually("the intent is recorded", || {
        site.ledger().contains_key(&key)
    });
    site.account().ledger.entry(key).and_modify(|slot| {
        slot.revision += 1;
        slot.data = r#"{"index":0,"host":null}"#.into();
    });
    site.heal();
    manager.wait().exits(0);
    assert_eq!(site.running_instances(), site.hosts("ready"));
}
