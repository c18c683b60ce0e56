use onehost_core::audit::{self, Evidence, HostEvidence, Seen, Status};
use onehost_core::model::checks::Check;
use onehost_core::model::instance::InstanceState::{self, Running, ShuttingDown, Stopped};
use onehost_core::model::ledger::{Assignment, HostState};
use onehost_core::provision::blueprint::Blueprint;

use crate::samples::{SANDBOX, at, config, host, identity, instance};

const OTHER: &str = "sb-00000000000000000002";

fn evidence(
    index: u32,
    ledger: HostState,
    ec2: InstanceState,
    tag: Option<&str>,
    assigned: Option<&str>,
) -> HostEvidence {
    let instance = instance(index, ec2, tag);
    let assignment = assigned.map(|owner| Assignment {
        instance: instance.id.clone(),
        sandbox: owner.parse().unwrap(),
        at: at(0),
    });
    HostEvidence {
        id: Some(instance.id.clone()),
        instance: Seen::Value(Some(instance)),
        records: Seen::Value(vec![host(index, ledger)]),
        assignment: Seen::Value(assignment),
        probe: Seen::Gap("silent".into()),
        ..HostEvidence::default()
    }
}

/// The worst status that `check` gives.
fn status(check: Check, hosts: Vec<HostEvidence>, seconds: i64) -> Status {
    let design = Evidence::of_design(&Blueprint::new(&config("")), &identity(), at(seconds));
    let report = audit::judge(&Evidence {
        hosts,
        cloud_only: !check.needs_guest(),
        ..design
    });
    report
        .findings
        .iter()
        .find(|finding| finding.check == check)
        .unwrap()
        .status
}

#[test]
fn never_reused_passes_only_when_slot_assignment_and_tag_agree() {
    let owners = [None, Some(SANDBOX), Some(OTHER)];
    for ledger in [HostState::Ready, HostState::Assigned] {
        for (tag, assigned) in owners
            .into_iter()
            .flat_map(|tag| owners.map(|assigned| (tag, assigned)))
        {
            let expected = match (ledger, tag, assigned) {
                (HostState::Ready, None, None)
                | (HostState::Assigned, Some(SANDBOX), Some(SANDBOX)) => Status::Pass,
                (HostState::Assigned, None, Some(SANDBOX)) => Status::Unknown,
                _ => Status::Fail,
            };
            let judged = status(
                Check::NeverReused,
                vec![evidence(0, ledger, Running, tag, assigned)],
                1000,
            );
            assert_eq!(
                judged, expected,
                "{ledger}, tag {tag:?}, assigned {assigned:?}"
            );
        }
    }
}

#[test]
fn never_reused_fails_for_a_sandbox_on_two_hosts_and_a_host_in_two_slots() {
    let owned = |index| {
        evidence(
            index,
            HostState::Assigned,
            Running,
            Some(SANDBOX),
            Some(SANDBOX),
        )
    };
    assert_eq!(
        status(Check::NeverReused, vec![owned(0), owned(1)], 1),
        Status::Fail
    );
    let twice = HostEvidence {
        records: Seen::Value(vec![host(0, HostState::Assigned); 2]),
        ..owned(0)
    };
    assert_eq!(status(Check::NeverReused, vec![twice], 1), Status::Fail);
}

#[test]
fn a_guest_check_is_deferred_only_while_both_agree_and_within_the_deadline() {
    for (ledger, ec2, seconds, expected) in [
        (HostState::Admitting, Running, 600, Status::Deferred),
        (HostState::Admitting, Running, 601, Status::Unknown),
        (HostState::Admitting, Running, -100_000, Status::Unknown),
        (HostState::Admitting, Stopped, 1, Status::Unknown),
        (HostState::Retiring, ShuttingDown, 1, Status::Deferred),
        (HostState::Retiring, ShuttingDown, 1000, Status::Unknown),
        (HostState::Retiring, Running, 1, Status::Unknown),
        (HostState::Ready, ShuttingDown, 1, Status::Unknown),
        (HostState::Ready, Running, 1, Status::Unknown),
    ] {
        let judged = status(
            Check::OneContainer,
            vec![evidence(0, ledger, ec2, None, None)],
            seconds,
        );
        assert_eq!(judged, expected, "{ledger}, {ec2}, {seconds} s");
    }
}

#[test]
fn imdsv2_is_unknown_while_its_options_are_unreported_or_pending() {
    let changes: [fn(&mut onehost_core::model::instance::Instance); 2] = [
        |it| it.metadata.hop_limit = None,
        |it| it.metadata_pending = true,
    ];
    for change in changes {
        let mut instance = instance(0, Running, None);
        change(&mut instance);
        let host = HostEvidence {
            instance: Seen::Value(Some(instance)),
            ..evidence(0, HostState::Ready, Running, None, None)
        };
        assert_eq!(status(Check::Imdsv2, vec![host], 1), Status::Unknown);
    }
}

#[test]
fn every_check_says_why_it_matters_and_what_to_do() {
    assert!(
        Check::ALL
            .iter()
            .all(|check| !check.entry().why.is_empty() && !check.entry().fix.is_empty())
    );
}
