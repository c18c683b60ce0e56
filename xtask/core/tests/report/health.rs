use jiff::SignedDuration;
use onehost_core::audit::{Difference, DriftSummary, Evidence, FleetHealth, Report, Seen, Status};
use onehost_core::model::checks::Check;
use onehost_core::model::ledger::Lease;

use crate::samples::{evidence, now};

fn statuses(check: Check, drift: Seen<DriftSummary>, lease: Seen<Lease>) -> Vec<Status> {
    let health = Some(FleetHealth {
        long_stopped: Vec::new(),
        drift,
        lease,
        lease_read_at: now(),
        alarms: Seen::Value(Vec::new()),
    });
    let report = Report::new(
        &Evidence {
            health,
            ..evidence(0)
        },
        Vec::new(),
    );
    let findings = report.findings.iter().filter(|it| it.check == check);
    findings.map(|it| it.status).collect()
}

#[test]
fn drift_passes_only_if_everything_was_read_and_nothing_differs_unwaived() {
    use Status::{Fail, Pass, Unknown, Waived};
    let drift = |waived: &[bool], gaps: usize| {
        let difference = |&waived| Difference {
            resource: "vpc/main".into(),
            what: "differs".into(),
            waived,
        };
        Seen::Value(DriftSummary {
            differences: waived.iter().map(difference).collect(),
            gaps: vec!["denied".into(); gaps],
            recognised: Vec::new(),
        })
    };
    for (drift, expected) in [
        (drift(&[], 0), &[Pass][..]),
        (drift(&[], 1), &[Unknown]),
        (Seen::Gap("denied".into()), &[Unknown]),
        (drift(&[false], 1), &[Fail, Unknown]),
        (drift(&[true], 0), &[Waived, Pass]),
        (drift(&[true, false], 0), &[Fail]),
    ] {
        assert_eq!(
            statuses(Check::NoDrift, drift.clone(), Seen::default()),
            expected,
            "{drift:?}"
        );
    }
}

#[test]
fn a_manager_is_alive_only_while_it_holds_and_renews_the_lease() {
    let lease = |holder: Option<&str>, seconds| {
        let renewed_at = Some(now() - SignedDuration::from_secs(seconds));
        Seen::Value(Lease {
            holder: holder.map(Into::into),
            renewed_at,
            ..Lease::default()
        })
    };
    for (lease, expected) in [
        (lease(Some("a"), 299), Status::Pass),
        (lease(Some("a"), 300), Status::Fail),
        (lease(None, 1), Status::Fail),
        (lease(Some("a"), -300), Status::Unknown),
        (Seen::Value(Lease::default()), Status::Fail),
        (Seen::Gap("denied".into()), Status::Unknown),
    ] {
        assert_eq!(
            statuses(Check::ManagerAlive, Seen::default(), lease.clone()),
            [expected],
            "{lease:?}"
        );
    }
}
