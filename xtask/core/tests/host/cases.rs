//! Each state that a case script produced on a guest gets the verdict in that script's header.

use std::fs;

use onehost_core::host::{Expected, Outcome};

use crate::{admitted, failures, fixtures, judge, parse, recorded, verdict, verdicts};

fn file_stems(folder: &str, extension: &str) -> Vec<String> {
    let mut stems: Vec<_> = fs::read_dir(fixtures().join(folder))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .filter_map(|name| name.strip_suffix(extension).map(str::to_owned))
        .collect();
    stems.sort();
    stems
}

#[test]
fn every_recording_gets_the_verdicts_and_messages_of_its_header() {
    let cases = file_stems("cases", ".sh");
    assert_eq!(cases, file_stems(".", ".json"));
    for case in cases {
        let script = fs::read_to_string(fixtures().join(format!("cases/{case}.sh"))).unwrap();
        let header = |key: &str| -> Vec<&str> {
            let prefix = format!("# {key}: ");
            let lines = script.lines();
            lines.filter_map(|it| it.strip_prefix(&prefix)).collect()
        };
        let outcomes = judge(&parse(&recorded(&case)), &admitted());
        for (check, outcomes) in ["one-container", "no-writable-host-mounts"]
            .iter()
            .zip(&outcomes)
        {
            assert_eq!(
                header(check),
                [verdict(outcomes)],
                "{case}, {check}: {outcomes:#?}"
            );
        }
        let outcomes = outcomes.concat();
        let names = header("names");
        assert_eq!(names.is_empty(), failures(&outcomes).count() == 0, "{case}");
        for name in names {
            let named = failures(&outcomes).any(|message| message.contains(name));
            assert!(named, "{case}: no failure holds {name:?}: {outcomes:#?}");
        }
    }
}

#[test]
fn the_sandbox_is_not_blamed_for_an_intruder() {
    let outcomes = judge(&parse(&recorded("intruder")), &admitted()).concat();
    assert_eq!(outcomes.len(), 3, "{outcomes:#?}");
    let about_it = failures(&outcomes).filter(|it| it.starts_with("container intruder ("));
    assert_eq!(about_it.count(), 3, "{outcomes:#?}");
}

#[test]
fn dockers_own_files_are_mentioned_and_tolerated_on_a_foreign_host() {
    let [_, mounts] = judge(&parse(&recorded("docker-defaults")), &Expected::default());
    let [Outcome::Pass(message)] = mounts.as_slice() else {
        panic!("{mounts:#?}");
    };
    assert!(
        message.contains("/etc/hostname, /etc/hosts, /etc/resolv.conf"),
        "{message}"
    );

    let [_, mounts] = judge(&parse(&recorded("writable-binds")), &Expected::default());
    assert!(failures(&mounts).any(|message| message.ends_with("at /etc/hosts")));
}

#[test]
fn with_no_expectation_any_one_running_container_passes() {
    for (case, wanted) in [
        ("replaced", "pass"),
        ("intruder", "fail"),
        ("idle-containers", "fail"),
        ("stopped", "fail"),
        ("no-container", "fail"),
    ] {
        assert_eq!(
            verdicts(&recorded(case), &Expected::default())[0],
            wanted,
            "{case}"
        );
    }
}

#[test]
fn another_image_fails() {
    let expected = Expected {
        image: Some(format!("sha256:{}", "0".repeat(64))),
        ..admitted()
    };
    assert_eq!(verdicts(&recorded("blank"), &expected), ["fail", "pass"]);
}

#[test]
fn a_busy_sandbox_is_summarised_without_its_secrets() {
    let facts = recorded("busy");
    let groups = facts["processes"]["ok"]["items"].as_array().unwrap();
    assert!(
        groups
            .iter()
            .any(|group| group["count"].as_u64() > Some(2000))
    );
    // The case puts this in a process's environment and on its command line.
    assert!(!facts.to_string().contains("hunter2"));
}

#[test]
fn facts_survive_being_stored() {
    for case in file_stems(".", ".json") {
        let facts = parse(&recorded(&case));
        let stored = parse(&serde_json::to_value(&facts).unwrap());
        assert_eq!(
            judge(&stored, &admitted()),
            judge(&facts, &admitted()),
            "{case}"
        );
    }
}
