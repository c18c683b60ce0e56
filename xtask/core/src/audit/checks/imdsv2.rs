//! `imdsv2`: metadata needs a token, and the token's reply does not travel as far as a container.

use crate::audit::{HostEvidence, HostPhase, Judgement, Status};
use crate::model::instance::Metadata;

/// Launch parameters outrank the template, so each instance is judged by itself.
pub(super) fn instance(host: &HostEvidence, phase: &HostPhase) -> Judgement {
    let judgement = match (host.listed().filter(|instance| instance.exists()), phase) {
        (Some(instance), _) => match options(&instance.metadata, Status::Unknown) {
            judgement if judgement.status == Status::Pass && instance.metadata_pending => {
                Judgement::unknown("its metadata options have not taken effect yet")
            }
            judgement => judgement,
        },
        (None, HostPhase::Unexplained(why)) => Judgement::unknown(why),
        (None, _) => Judgement::unknown("EC2 does not list it"),
    };
    match (judgement.status, phase) {
        (Status::Unknown, HostPhase::Deferred(why)) => Judgement::deferred(why),
        _ => judgement,
    }
}

/// `unset` is what it means that an option has no value.
pub(super) fn options(metadata: &Metadata, unset: Status) -> Judgement {
    if metadata.endpoint.as_deref() == Some("disabled") {
        return Judgement::pass("instance metadata is switched off");
    }
    match (metadata.tokens.as_deref(), metadata.hop_limit) {
        (Some("required"), Some(1)) => {
            Judgement::pass("tokens are required, and the hop limit is 1")
        }
        (Some(tokens), _) if tokens != "required" => Judgement::fail(format!(
            "tokens are {tokens}, so IMDSv1 answers any request"
        )),
        (_, Some(hops)) if hops != 1 => Judgement::fail(format!(
            "the hop limit is {hops}, so a container can get a token"
        )),
        _ => Judgement::new(
            unset,
            "tokens or the hop limit are not set, which leaves them to the image and the account",
        ),
    }
}
