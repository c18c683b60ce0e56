//! `no-expired-waivers`.

use crate::audit::{Evidence, Judgement, Note};
use crate::model::checks::Check;

pub(crate) fn expired(evidence: &Evidence) -> impl Iterator<Item = Note> {
    evidence
        .all_waivers()
        .filter(|(_, holds)| !holds)
        .map(|(waiver, _)| {
            let resource = format!("waiver/{}/{}", waiver.check, waiver.target());
            let message = format!("it expired after {}: {}", waiver.expires, waiver.reason);
            Note::new(Check::NoExpiredWaivers, resource, Judgement::fail(message))
        })
}
