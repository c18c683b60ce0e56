//! Facts that a host made up: no judge panics, says too much, or works without end.

use onehost_core::audit::checks::host::Expected;
use onehost_core::audit::host::Facts;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value, json};

use crate::edited::Host;
use crate::replies::{open, reply};
use crate::{
    admitted, judge_all, objections, parse, pointers, recorded, seeded, verdict, with, without,
};

/// 200 failures and 200 gaps, and a line after each to say that there are more.
const MOST_OUTCOMES: usize = 402;

fn assert_bounded(facts: &Facts, expected: &Expected) {
    for (check, outcomes) in judge_all(facts, expected) {
        verdict(&outcomes);
        assert!(outcomes.len() <= MOST_OUTCOMES, "{check}");
        for it in outcomes.iter().map(|it| &it.message) {
            assert!(
                (1..=1000).contains(&it.len()),
                "{check}: {} bytes",
                it.len()
            );
        }
    }
}

#[test]
fn a_flood_of_faults_gives_a_few_short_messages() {
    let mut host = Host::blank();
    let socket = |port| json!({ "protocol": "tcp", "address": "::", "port": port, "cgroup": "é".repeat(600) });
    host.list("/listeners").extend((0..1500).map(socket));
    host.container()["settings"]["ok"]["devices"] = json!(vec!["/dev/sda"; 5000]);
    assert_bounded(&parse(&host.0), &admitted());
    let wanted = ["no-writable-host-mounts: fail", "listening-ports: fail"];
    assert_eq!(objections(&host.0, &admitted()), wanted);
}

#[test]
fn more_than_a_probe_would_send_is_refused() {
    for (list, count) in [
        ("/containers", 49),
        ("/processes", 2001),
        ("/host_mounts", 2001),
    ] {
        let mut host = Host::blank();
        let item = host.list(list)[0].clone();
        host.list(list).resize(count, item);
        let error = serde_json::from_value::<Facts>(host.0)
            .unwrap_err()
            .to_string();
        assert!(error.contains("than a probe reports"), "{error}");
    }
    let deep = (0..100).fold(Value::Null, |inner, _| json!([inner]));
    let facts = with(&recorded("blank"), "/firewall/ok/rules/0/expr", deep);
    assert!(
        open::<Facts>(&reply(&facts))
            .unwrap_err()
            .to_string()
            .contains("too deeply")
    );
}

#[test]
fn mounts_that_would_take_too_long_to_explain_are_unknown() {
    let mut host = Host::blank();
    let mounts = host.list("/containers/ok/items/0/mounts");
    let bind = mounts
        .iter()
        .find(|it| it["target"] == "/etc/hosts")
        .unwrap()
        .clone();
    mounts.resize(2000, bind);
    let declared = &mut host.container()["settings"]["ok"]["declared"];
    let declared = declared.as_array_mut().unwrap();
    declared.resize(2000, declared[0].clone());
    assert_eq!(
        objections(&host.0, &admitted()),
        ["no-writable-host-mounts: unknown"]
    );
}

/// A value of the same type, so that the facts mostly still parse and the judges are reached.
fn damage(facts: &Value, (place, donor, text, number): &(Index, Index, String, i64)) -> Value {
    let all = pointers(facts);
    let (pointer, donor) = (
        place.get(&all),
        facts.pointer(donor.get::<String>(&all)).unwrap(),
    );
    let value = match facts.pointer(pointer).unwrap() {
        Value::String(_) if donor.is_string() => donor.clone(),
        Value::String(_) => json!(text.repeat(*number as usize % 300)),
        Value::Number(_) if donor.is_number() => donor.clone(),
        Value::Number(_) => json!(number >> (text.len() % 64)),
        Value::Bool(value) => json!(!value),
        _ => return without(facts, pointer),
    };
    with(facts, pointer, value)
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn damaged_facts_are_judged_within_bounds_and_the_same_once_stored(
        case in select(vec!["blank", "debian-13/shared-namespaces", "debian-13/foreign-careful", "listeners"]),
        damages in prop::collection::vec(any::<(Index, Index, String, i64)>(), 1..4),
        own: bool,
    ) {
        let damaged = damages.iter().fold(recorded(case), |facts, it| damage(&facts, it));
        let expected = if own { admitted() } else { Expected::default() };
        if let Ok(facts) = open::<Facts>(&reply(&damaged)) {
            assert_bounded(&facts, &expected);
            let stored = parse(&serde_json::to_value(&facts).unwrap());
            prop_assert_eq!(judge_all(&stored, &expected), judge_all(&facts, &expected));
            prop_assert_eq!(stored.confinement(), facts.confinement());
        }
    }

    #[test]
    fn losing_a_part_never_turns_an_objection_into_a_pass(
        case in select(vec![
            "borrowed-cgroup", "firewall-dormant", "limits-lifted", "listeners", "no-seccomp",
            "other-bridge", "privileged", "rootless-daemon", "stopped", "gains-privileges",
        ]),
        place: Index,
        is_absent: bool,
    ) {
        let facts = recorded(case);
        let all = pointers(&facts);
        let parts: Vec<_> = all.iter().filter_map(|it| it.strip_suffix("/ok")).collect();
        let part = place.get(&parts);
        let damaged = match is_absent {
            true => without(&facts, part),
            false => with(&facts, part, json!({ "error": "denied" })),
        };
        let [before, after] = [facts, damaged].map(|it| judge_all(&parse(&it), &admitted()));
        for ((check, before), (_, after)) in before.iter().zip(&after) {
            prop_assert!(verdict(before) == "pass" || verdict(after) != "pass", "{check}, {part}");
        }
    }
}
