//! Each state that a case script produced on a guest gets the verdict in that script's header.

use std::fs;

use onehost_core::audit::checks::host::Expected;
use onehost_core::audit::{Judgement, Status};
use onehost_core::model::checks::Check;

use crate::{
    RELEASES, admitted, admitted_on, failures, fixtures, judge, judge_all, parse, recorded,
    verdict, verdicts,
};

fn file_stems(folder: &str, extension: &str) -> Vec<String> {
    let mut stems: Vec<_> = fs::read_dir(fixtures().join(folder))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .filter_map(|name| name.strip_suffix(extension).map(str::to_owned))
        .collect();
    stems.sort();
    stems
}

fn header(case: &str, key: &str) -> Vec<String> {
    let script = fs::read_to_string(fixtures().join(format!("cases/{case}.sh"))).unwrap();
    let prefix = format!("# {key}: ");
    let values = script.lines().filter_map(|it| it.strip_prefix(&prefix));
    values.map(str::to_owned).collect()
}

fn checks(case: &str, verdict: &str) -> Vec<String> {
    let lines = header(case, verdict).join(" ");
    lines.split_whitespace().map(str::to_owned).collect()
}

#[test]
fn every_recording_gets_the_verdicts_and_messages_of_its_header() {
    let mut wrong = Vec::new();
    for (release, folder) in RELEASES {
        let mut cases = file_stems("cases", ".sh");
        cases.retain(|case| header(case, "only").iter().all(|only| only == release));
        let recordings = file_stems(folder, ".json");
        if cases != recordings {
            wrong.push(format!(
                "{release} has not exactly one recording for each case"
            ));
        }
        for case in recordings {
            let expected = match header(&case, "built by").is_empty() {
                true => admitted_on(folder),
                false => Expected::default(),
            };
            let judged = judge_all(&parse(&recorded(&format!("{folder}{case}"))), &expected);
            for (check, outcomes) in &judged {
                let is_listed = |verdict: &&str| checks(&case, verdict).contains(check);
                let wanted = ["fail", "unknown"]
                    .into_iter()
                    .find(is_listed)
                    .unwrap_or("pass");
                if verdict(outcomes) != wanted {
                    wrong.push(format!(
                        "{release}, {case}: {check} is not {wanted}: {outcomes:?}"
                    ));
                }
            }
            let messages: Vec<_> = judged.iter().flat_map(|(_, it)| failures(it)).collect();
            let names = header(&case, "names");
            assert_eq!(names.is_empty(), checks(&case, "fail").is_empty(), "{case}");
            for name in names
                .iter()
                .filter(|name| !messages.iter().any(|it| it.contains(*name)))
            {
                wrong.push(format!(
                    "{release}, {case}: no failure holds {name:?}: {messages:?}"
                ));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn every_check_of_a_guest_has_a_judge_and_a_case_that_fails_it() {
    let cases = file_stems("cases", ".sh");
    let failed: Vec<_> = cases.iter().flat_map(|case| checks(case, "fail")).collect();
    for check in Check::ALL {
        assert_eq!(check.needs_guest(), check.of_facts().is_some(), "{check}");
        assert_eq!(
            check.needs_guest(),
            failed.contains(&check.to_string()),
            "{check}"
        );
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
    let [
        Judgement {
            status: Status::Pass,
            message,
        },
    ] = mounts.as_slice()
    else {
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
            judge_all(&stored, &admitted()),
            judge_all(&facts, &admitted()),
            "{case}"
        );
    }
}
