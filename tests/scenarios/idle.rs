//! `sandbox.idle_minutes`.

use onehost_core::model::ledger::{Power, Slot, Stored};
use onehost_fake::Effect;

use crate::harness::{Site, minutes, text};

const SETTINGS: &str = "pool: {warm: 1}\nsandbox: {idle_minutes: 10}";

#[test]
fn commands_files_and_jobs_put_off_the_stop() {
    let site = Site::filled(SETTINGS);
    let _manager = site.manager("manager");
    let (id, host) = site.claim();
    for work in [
        format!("exec {id} -- true"),
        format!("ls {id}"),
        format!("exec {id} --detach -- sleep 1800"),
    ] {
        site.sleep(minutes(8));
        site.ok(&format!("sandbox {work}"));
    }
    site.stops_after(&host, 40);
    let shown = site.json(&format!("sandbox show {id}"), 0);
    assert!(
        text(&shown["reason"]).contains("sandbox.idle_minutes"),
        "{shown}"
    );

    site.ok(&format!("sandbox resume {id}"));
    site.stops_after(&host, 10);
}

#[test]
fn nothing_is_stopped_by_default_or_during_a_pause() {
    for (settings, line) in [("pool: {warm: 1}", "pool status"), (SETTINGS, "pool pause")] {
        let site = Site::filled(settings);
        let (_, host) = site.claim();
        site.ok(line);
        let _manager = site.manager("manager");
        site.sleep(minutes(30));
        assert_eq!(site.state_of(&host), "running");
    }
}

#[test]
fn a_command_that_came_just_before_the_stop_calls_it_off() {
    let site = Site::filled(SETTINGS);
    let (id, host) = site.claim();
    site.sleep(minutes(11));
    // The manager finds it idle, and dies before the stop.
    site.inject("ec2:StopInstances", None, Effect::Deny);
    let manager = site.manager("first");
    let slots = || {
        Vec::from_iter(
            site.ledger()
                .values()
                .filter_map(|it| Stored::<Slot>::read(it).ok()),
        )
    };
    site.eventually("it is to stop", || {
        slots()
            .iter()
            .any(|it| it.host().is_some_and(|host| host.power == Power::Off))
    });
    manager.stop();
    site.heal();

    // The command was checked against the ledger as it had been a moment before.
    let stopping = site.ledger();
    for mut slot in slots() {
        slot.record
            .host
            .iter_mut()
            .for_each(|host| std::sync::Arc::make_mut(host).power = Power::On);
        let item = slot.put().0;
        site.account().ledger.insert(item.key.clone(), item);
    }
    let job = site
        .ok(&format!("sandbox exec {id} --detach -- sleep 600"))
        .stdout;
    let slot_items = stopping
        .into_iter()
        .filter(|(key, _)| key.partition == "slots");
    site.account().ledger.extend(slot_items);

    let _manager = site.manager("second");
    site.sleep(minutes(2));
    site.ok(&format!("sandbox wait {id} {job}"));
    site.stops_after(&host, 10);
}
