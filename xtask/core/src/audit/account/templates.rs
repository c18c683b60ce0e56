//! The version of each launch template that is in use: a fleet's default, or the one that a selected
//! instance came from.

use super::{Audit, Gap, read};
use crate::audit::{Evidence, Judged, Note, Status, imdsv2};
use crate::model::checks::Check;
use crate::model::instance::Metadata;
use crate::model::tags;
use crate::provision::blueprint::Kind;
use crate::provision::blueprint::spec::{Disk, LaunchTemplate, Spec};

pub(super) struct InUse<'a> {
    /// Whether hosts come from it. A builder's and a manager's have a VPC of their own.
    pub for_hosts: bool,
    /// Whether it is one of a fleet's, each of which names its disk.
    pub generated: bool,
    pub metadata: &'a Metadata,
    pub public_address: bool,
    pub disks: &'a [Disk],
}

type Listed<'a> = Vec<(String, Result<InUse<'a>, Gap>)>;

fn of_fleet(evidence: &Evidence) -> Listed<'_> {
    let installed = evidence
        .config
        .as_ref()
        .is_some_and(|it| it.manager.enabled);
    let names = [tags::HOST, tags::BUILDER]
        .into_iter()
        .chain(installed.then_some(tags::MANAGER));
    let find = |name| {
        let address = Kind::LaunchTemplate.named(name);
        let template = read("it", &evidence.resources).and_then(|all| match all.get(&address) {
            Some(Spec::LaunchTemplate(it)) => Ok(InUse {
                for_hosts: name == tags::HOST,
                generated: true,
                metadata: &it.metadata,
                public_address: it.public_address == Some(true)
                    || it
                        .other_settings
                        .iter()
                        .any(|it| it == LaunchTemplate::IPV6),
                disks: &it.disks,
            }),
            _ => Err("the fleet has no such template; has `onehost apply` run?".into()),
        });
        (address.to_string(), template)
    };
    names.map(find).collect()
}

/// `judge` gives `None` for a template that the check has no business with.
pub(super) fn each(audit: &mut Audit, judge: impl Fn(&InUse) -> Option<Judged>) {
    let templates = match (
        audit.is_fleet(),
        read("the launch templates", &audit.survey.templates),
    ) {
        (true, _) => of_fleet(audit.evidence),
        (false, Err(gap)) => vec![(audit.evidence.subject.name(), Err(gap))],
        (false, Ok(versions)) => (versions.iter())
            .map(|it| {
                let template = InUse {
                    for_hosts: true,
                    generated: false,
                    metadata: &it.metadata,
                    public_address: it.public_address || it.ipv6_addresses,
                    disks: &it.disks,
                };
                (format!("{}/{}", it.id, it.version), Ok(template))
            })
            .collect(),
    };
    for (resource, template) in templates {
        if let Some(judged) =
            template.map_or_else(|gap| Some((Status::Unknown, gap)), |it| judge(&it))
        {
            audit.note(resource, judged);
        }
    }
}

fn metadata(template: &InUse) -> Option<Judged> {
    Some(imdsv2::options(template.metadata, Status::Fail))
}

pub(super) fn imdsv2(audit: &mut Audit) -> Result<(), Gap> {
    each(audit, metadata);
    Ok(())
}

pub(super) fn public_address(template: &InUse) -> Option<Judged> {
    template.for_hosts.then(|| match template.public_address {
        true => (
            Status::Fail,
            "it asks for a public address, or one of IPv6".into(),
        ),
        false => (Status::Pass, "it asks for no public address".into()),
    })
}

/// A selection's that names no disk leaves them to the image, and the volumes themselves are judged.
pub(super) fn encryption(template: &InUse) -> Option<Judged> {
    // A mapping with neither a size nor a type is instance store, or none at all.
    let mut disks = (template.disks.iter())
        .filter(|it| it.encrypted || it.gib.is_some() || it.volume_type.is_some())
        .peekable();
    if disks.peek().is_none() {
        let fault = (Status::Fail, "it asks for no encrypted disk".into());
        return template.generated.then_some(fault);
    }
    Some(match disks.find(|disk| !disk.encrypted) {
        Some(disk) => (
            Status::Fail,
            format!("it does not ask for {} to be encrypted", disk.device),
        ),
        None => (Status::Pass, "it asks for encrypted disks".into()),
    })
}

/// What can be said of a blueprint's templates.
pub(in crate::audit) fn of_design(evidence: &Evidence) -> Vec<Note> {
    let mut notes = Vec::new();
    for (check, judge) in [
        (Check::Imdsv2, metadata as fn(&InUse) -> Option<Judged>),
        (Check::NoPublicAddress, public_address),
        (Check::EncryptedDisks, encryption),
    ] {
        each(
            &mut Audit {
                evidence,
                survey: &evidence.survey,
                hosts: &[],
                check,
                notes: &mut notes,
            },
            judge,
        );
    }
    notes
}
