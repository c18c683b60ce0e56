//! What a report leaves out, and why.

use serde::Serialize;

use crate::audit::{Evidence, Mode, Scope};
use crate::model::checks::Check;

/// A check that this kind of audit cannot run, and why.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Inapplicable {
    pub check: Check,
    pub why: String,
}

pub(super) fn not_examined(evidence: &Evidence) -> Vec<String> {
    let mut left_out = evidence.not_examined.clone();
    if evidence.cloud_only {
        left_out.push("the inside of every host, and its user data (--cloud-only)".into());
    }
    if evidence.subject.mode() == Mode::Fleet {
        left_out.extend(unread_history(evidence));
        left_out
            .push("the policy and public access of the fleet's bucket, which `drift` reads".into());
    }
    if evidence.subject.mode() != Mode::Local {
        left_out.push(
            "organisation policies, resource policies, other accounts and regions, and CloudTrail"
                .into(),
        );
    }
    left_out
}

fn unread_history(evidence: &Evidence) -> Option<String> {
    let Some(history) = &evidence.survey.history else {
        let all = "Systems Manager's history of commands and sessions";
        return Some(format!("{all}, which takes the auditor's role"));
    };
    let hosts = evidence.hosts.iter().filter_map(|host| host.record());
    let older = hosts.filter(|host| host.launch.at < history.since).count();
    (older > 0).then(|| {
        format!(
            "commands and sessions before {:.0} (audit.history_hours), when {older} of the hosts already existed",
            history.since
        )
    })
}

pub(super) fn not_applicable(evidence: &Evidence) -> Vec<Inapplicable> {
    let mode = evidence.subject.mode();
    let others = (Check::ALL.iter().copied())
        .filter(|check| !check.applies_to(mode) && check.entry().scope != Scope::Schedule);
    others
        .map(|check| Inapplicable {
            check,
            why: match mode {
                Mode::Local if check.applies_to(Mode::Selection) => "it needs an AWS account",
                _ => "it needs a onehost fleet, with its ledger and its configuration",
            }
            .into(),
        })
        .collect()
}
