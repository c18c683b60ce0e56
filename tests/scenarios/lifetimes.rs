//! A sandbox's lifetime, which its host keeps by itself.

use onehost_fake::Effect;

use crate::harness::{Site, minutes};

#[test]
fn with_no_manager_a_host_stops_when_its_lifetime_ends() {
    let site = Site::filled("pool: {warm: 1}");
    let (id, host) = site.claim_with("--lifetime 2h");
    site.stops_after(&host, 120);
    assert_eq!(
        site.json(&format!("sandbox show {id}"), 0)["state"],
        "stopped"
    );
    site.ok("audit");

    site.ok(&format!("sandbox resume {id} --lifetime 1h"));
    site.stops_after(&host, 60);
}

#[test]
fn an_extension_moves_the_deadline_or_fails() {
    let site = Site::filled("pool: {warm: 1}");
    let (id, host) = site.claim_with("--lifetime 1h");
    site.inject("ssm:SendCommand", Some(1), Effect::Silence);
    let extend = format!("sandbox extend {id} --lifetime 3d");
    site.run(&extend).exits(4).says("its host does not know it");
    site.ok(&extend);
    site.stops_after(&host, 72 * 60);
}

#[test]
fn a_host_that_was_not_told_learns_its_deadline_from_the_first_command() {
    let site = Site::filled("pool: {warm: 1}");
    site.inject("ssm:SendCommand", Some(1), Effect::Deny);
    let (id, host) = site.claim_with("--lifetime 1h");
    site.ok(&format!("sandbox exec {id} -- true"));
    site.stops_after(&host, 60);
}

#[test]
fn a_sandbox_from_a_manager_stops_on_time_after_that_has_died() {
    let site = Site::filled("pool: {warm: 1}");
    let manager = site.manager("manager");
    let (_, host) = site.claim_with("--lifetime 1h --manager manager.sock");
    site.sleep(minutes(1));
    drop(manager);
    site.stops_after(&host, 59);
}

#[test]
fn a_pause_keeps_a_sandbox_running_for_only_as_long_as_a_manager_lives() {
    let site = Site::filled("pool: {warm: 1}");
    let (_, host) = site.claim_with("--lifetime 5m");
    site.ok("pool pause");
    let manager = site.manager("manager");
    site.sleep(minutes(10));
    drop(manager);
    site.stops_after(&host, 50);
}
