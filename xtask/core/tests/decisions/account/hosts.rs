//! Hosts that are starting, stopped, leaving or older than an upgrade.

use jiff::SignedDuration;
use onehost_core::audit::Status::{Deferred, Pass, Unknown};
use onehost_core::audit::survey::Fingerprint;
use onehost_core::audit::{self, Evidence, Seen};
use onehost_core::model::checks::Check;
use onehost_core::model::instance::{Instance, InstanceState};
use onehost_core::model::ledger::{HostState, Power};

use super::{Change, healthy, instance, judged, record};

#[test]
fn a_slow_audit_does_not_run_out_a_hosts_deadline() {
    let claimed = |it: &mut Evidence| {
        it.hosts
            .retain(|host| host.record().is_some_and(|it| it.sandbox.is_some()));
        instance(it).tags.remove("onehost:sandbox");
        it.hosts[0].seen_at = Some(it.finished_at);
        it.finished_at += SignedDuration::from_mins(10);
    };
    assert_eq!(judged(healthy(), Check::TagsAgree, claimed).0, Deferred);
}

#[test]
fn unknown_is_not_pass_for_the_unread_user_data_of_a_stopped_host() {
    let denied = |it: &mut Evidence| {
        record(it).power = Power::Off;
        instance(it).state = InstanceState::Stopped;
        it.hosts[0].user_data = Seen::Gap("denied".into());
    };
    assert_eq!(judged(healthy(), Check::UserData, denied).0, Unknown);
}

#[test]
fn user_data_from_before_an_upgrade_passes() {
    let upgrade = |it: &mut Evidence| {
        it.intended.as_mut().unwrap().user_data = Some(Fingerprint::of("newer"))
    };
    let (status, message) = judged(healthy(), Check::UserData, upgrade);
    assert!(status == Pass && message.contains("version 1"), "{message}");
}

#[test]
fn a_fleet_in_motion_raises_no_alarm_and_says_how_old_its_evidence_is() {
    let changes: [Change; 3] = [
        |it| {
            record(it).power = Power::Off;
            instance(it).state = InstanceState::Stopped;
        },
        |it| {
            record(it).state = HostState::Retiring;
            let leaving = Instance {
                state: InstanceState::ShuttingDown,
                vpc: None,
                subnet: None,
                profile: None,
                ..instance(it).clone()
            };
            *instance(it) = Instance {
                volumes: Vec::new(),
                security_groups: Vec::new(),
                ..leaving
            };
        },
        |it| {
            record(it).state = HostState::Admitting;
            *instance(it) = Instance {
                state: InstanceState::Pending,
                volumes: Vec::new(),
                ..instance(it).clone()
            };
        },
    ];
    for change in changes {
        let mut evidence = healthy();
        evidence
            .hosts
            .retain(|host| host.record().is_some_and(|it| it.sandbox.is_none()));
        change(&mut evidence);
        let report = audit::judge(&evidence);
        assert_eq!(report.verdict, Pass, "{:?}", report.findings[0]);
        let guest = report
            .findings
            .iter()
            .find(|it| it.check == Check::OneContainer)
            .unwrap();
        assert!(
            guest.status == Deferred && guest.message.contains("its last evidence is"),
            "{guest:?}"
        );
    }
}
