//! What is outside the network, as a survey shows it.

use jiff::Timestamp;
use onehost_core::audit::Seen;
use onehost_core::audit::survey::{
    CommandRun, Document, Fingerprint, MachineImage, Principal, PrincipalKind, Snapshot, Template,
};
use onehost_core::model::tags;
use onehost_core::provision::resource::{Kind, LaunchTemplate, Spec};
use onehost_engine::cloud::DirectoryEntry;

use super::{Resources, actions};
use crate::Account;

pub(super) fn template(resources: &Resources, id: &str, version: &str) -> Option<Template> {
    let default = &resources.get(Kind::LaunchTemplate, id)?.handles.version;
    let spec = resources.template(id, version)?;
    Some(Template {
        id: id.into(),
        name: spec.name.clone(),
        version: version.into(),
        is_default: default.as_deref() == Some(version),
        metadata: spec.metadata.clone(),
        public_address: spec.public_address == Some(true),
        ipv6_addresses: (spec.other_settings.iter()).any(|it| it == LaunchTemplate::IPV6),
        disks: spec.disks.clone(),
        user_data: Fingerprint::of(&spec.user_data),
    })
}

/// `version` is a number or `$DEFAULT`. The error is AWS's code.
pub(super) fn document(
    resources: &Resources,
    name: &str,
    version: String,
) -> Result<Document, &'static str> {
    let found = resources.get(Kind::Document, name);
    let found = found.ok_or(actions::of(Kind::Document).not_found)?;
    let default = found.handles.version.clone();
    let version = default.filter(|_| version == "$DEFAULT").unwrap_or(version);
    let content = resources.document_version(name, &version);
    Ok(Document {
        name: name.into(),
        content: Fingerprint::of_json(content.ok_or("InvalidDocumentVersion")?),
        version,
        shared_with: Vec::new(),
    })
}

pub(super) fn images(
    account: &Account,
    wanted: impl Fn(&MachineImage) -> bool,
) -> Vec<MachineImage> {
    let all = account.images.iter().map(|(id, image)| MachineImage {
        id: id.to_string(),
        owner: image.owner.to_string(),
        fleet: image.description.tags.get(tags::FLEET).cloned(),
        created_at: image.description.created_at.parse().ok(),
        source: image.source.as_ref().map(ToString::to_string),
        snapshots: image.description.snapshots.clone(),
        tag_keys: image.description.tags.keys().cloned().collect(),
        shared_with: Seen::default(),
    });
    all.filter(wanted).collect()
}

pub(super) fn snapshots(account: &Account, wanted: impl Fn(&Snapshot) -> bool) -> Vec<Snapshot> {
    let all = account.snapshots.iter().map(|(id, snapshot)| Snapshot {
        id: id.clone(),
        volume: snapshot.volume.clone(),
        copy_of: snapshot.copy_of.clone(),
        tag_keys: snapshot.tags.keys().cloned().collect(),
        encrypted: snapshot.encrypted,
        shared_with: Seen::default(),
    });
    all.filter(wanted).collect()
}

pub(super) fn directory(resources: &Resources) -> Vec<DirectoryEntry> {
    let roles = resources.of_kind(Kind::Role).filter_map(|found| {
        let Spec::Role(role) = &found.spec else {
            return None;
        };
        Some(DirectoryEntry::Principal(Principal {
            kind: PrincipalKind::Role,
            name: role.name.clone(),
            arn: found.handles.arn.clone()?,
            trust: Some(role.trust.value().clone()),
            inline: (role.inline_policies.iter())
                .map(|(name, policy)| (name.clone(), policy.value().clone()))
                .collect(),
            attached: role.attached_policies.clone(),
            boundary: role.boundary.clone(),
            groups: Vec::new(),
            profiles: (resources.profiles_of(&role.name))
                .filter_map(|it| it.handles.arn.clone())
                .collect(),
        }))
    });
    let roles = roles.chain(
        resources
            .extras
            .principals
            .iter()
            .cloned()
            .map(DirectoryEntry::Principal),
    );
    let policies = resources.policies.clone().into_iter();
    (roles.chain(policies.map(|(arn, policy)| DirectoryEntry::Policy(arn, policy)))).collect()
}

pub(super) fn runs(account: &Account, wanted: impl Fn(&str, Timestamp) -> bool) -> Vec<CommandRun> {
    let foreign = account.resources.foreign_commands.iter();
    let foreign = foreign.filter(|it| it.at.is_some_and(|at| wanted(&it.id, at)));
    [account.runs(&wanted), foreign.cloned().collect()].concat()
}
