//! `imdsv2`: metadata needs a token, and the token's reply does not travel as far as a container.

use super::{HostEvidence, Judged, Standing, Status};
use crate::model::instance::Metadata;

/// Launch parameters outrank the template, so each instance is judged by itself.
pub(super) fn instance(host: &HostEvidence, standing: &Standing) -> Judged {
    let judged = match (host.listed().filter(|instance| instance.exists()), standing) {
        (Some(instance), _) => match options(&instance.metadata, Status::Unknown) {
            (Status::Pass, _) if instance.metadata_pending => (
                Status::Unknown,
                "its metadata options have not taken effect yet".into(),
            ),
            judged => judged,
        },
        (None, Standing::Unexplained(why)) => (Status::Unknown, why.clone()),
        (None, _) => (Status::Unknown, "EC2 does not list it".into()),
    };
    match (judged, standing) {
        ((Status::Unknown, _), Standing::InMotion(why)) => (Status::Deferred, why.clone()),
        (judged, _) => judged,
    }
}

/// `unset` is what it means that an option has no value.
pub(super) fn options(metadata: &Metadata, unset: Status) -> Judged {
    if metadata.endpoint.as_deref() == Some("disabled") {
        return (Status::Pass, "instance metadata is switched off".into());
    }
    match (metadata.tokens.as_deref(), metadata.hop_limit) {
        (Some("required"), Some(1)) => (
            Status::Pass,
            "tokens are required, and the hop limit is 1".into(),
        ),
        (Some(tokens), _) if tokens != "required" => (
            Status::Fail,
            format!("tokens are {tokens}, so IMDSv1 answers any request"),
        ),
        (_, Some(hops)) if hops != 1 => (
            Status::Fail,
            format!("the hop limit is {hops}, so a container can get a token"),
        ),
        _ => (
            unset,
            "tokens or the hop limit are not set, which leaves them to the image and the account"
                .into(),
        ),
    }
}
