//! What a report leaves out, and why.

use serde::Serialize;

use crate::audit::{Evidence, Finding, Mode, Scope, actions, checks};
use crate::model::checks::Check;

/// A check that this kind of audit cannot run, and why.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Inapplicable {
    pub check: Check,
    pub why: String,
}

pub(super) fn not_examined(evidence: &Evidence) -> Vec<String> {
    let mut left_out = evidence.not_examined.clone();
    if evidence.only.is_some() {
        left_out.push("the rest of the account: this is the evidence of one host".into());
        return left_out;
    }
    if evidence.cloud_only {
        left_out.push("the inside of every host, and its user data (--cloud-only)".into());
    }
    let mode = evidence.subject.mode();
    if mode == Mode::Fleet {
        left_out.extend(unread_history(evidence));
        if evidence.health.is_none() {
            let compared = actions::seen_by_drift().join("; ");
            left_out.push(format!("what only `drift` compares: {compared}"));
        }
    }
    if mode != Mode::Local {
        left_out.extend(actions::unseen(mode).map(str::to_owned));
        left_out.push("organisation policies, other accounts and regions, and CloudTrail".into());
    }
    left_out
}

/// Commands from before both this audit's search and the pool's reviews.
fn unread_history(evidence: &Evidence) -> Option<String> {
    let since = checks::history_known_since(evidence)?;
    let hosts = evidence.hosts.iter().filter_map(|host| host.record());
    let older = hosts.filter(|host| host.launch.at < since).count();
    (older > 0).then(|| {
        format!(
            "commands before {since:.0} (audit.history_hours), when {older} of the hosts already existed"
        )
    })
}

pub(super) fn not_applicable(evidence: &Evidence, findings: &[Finding]) -> Vec<Inapplicable> {
    let mode = evidence.subject.mode();
    let why = |check: Check| match mode {
        _ if matches!(check.entry().scope, Scope::Schedule | Scope::Collection) => None,
        _ if check.applies_to(mode) => {
            let is_silent = check == Check::WhoCanGetIn
                && evidence.covers(check)
                && findings.iter().all(|it| it.check != check);
            is_silent.then_some(
                "it needs a fleet's audit.trusted_principals to say who is meant to get in; they are only listed",
            )
        }
        Mode::Local if check.applies_to(Mode::Selection) => Some("it needs an AWS account"),
        _ => Some("it needs a onehost fleet, with its ledger and its configuration"),
    };
    let inapplicable = |&check: &Check| {
        let why = why(check)?.into();
        Some(Inapplicable { check, why })
    };
    Check::ALL.iter().filter_map(inapplicable).collect()
}
