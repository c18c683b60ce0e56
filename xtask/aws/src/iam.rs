//! Roles and instance profiles.

use std::collections::BTreeMap;

use aws_sdk_iam::Client;
use aws_sdk_iam::types::Tag;
use onehost_core::model::tags::Tags;
use onehost_core::provision::account::Found;
use onehost_core::provision::blueprint::Kind;
use onehost_core::provision::blueprint::spec::{InstanceProfile, Json, Role, Spec};
use onehost_engine::cloud::{Detail, Page, Reply};
use percent_encoding::percent_decode_str;

use crate::faults::{built, if_found};
use crate::provisioner::{Created, Next, TagEdit};
use crate::{json_or_text, page, text};

/// IAM returns policies percent-encoded, and the SDK leaves them so.
pub fn policy(encoded: &str) -> Json {
    Json::Policy(json_or_text(
        &percent_decode_str(encoded).decode_utf8_lossy(),
    ))
}

fn read_tags(tags: &[Tag]) -> Tags {
    tags.iter()
        .map(|tag| (tag.key.clone(), tag.value.clone()))
        .collect()
}

fn tag_list(tags: &Tags) -> Option<Vec<Tag>> {
    Some(
        tags.iter()
            .map(|(key, value)| built(Tag::builder().key(key).value(value).build()))
            .collect(),
    )
}

pub async fn list_role(iam: &Client, name: &str) -> Reply<Page<Found>> {
    let role = if_found(send!("iam:GetRole", iam.get_role().role_name(name)))?
        .and_then(|reply| reply.role);
    let found = role.map(|role| {
        let spec = Role {
            name: role.role_name.clone(),
            trust: policy(role.assume_role_policy_document().unwrap_or_default()),
            inline_policies: BTreeMap::new(),
            attached_policies: Vec::new(),
            boundary: role
                .permissions_boundary()
                .and_then(|it| it.permissions_boundary_arn.clone()),
        };
        let mut found = Found::new(&role.role_name, Spec::Role(spec), read_tags(role.tags()));

        found.handles.arn = Some(role.arn);
        found
    });
    Ok(page(found, None))
}

pub async fn read_policy_names(
    iam: &Client,
    found: &Found,
    marker: Option<String>,
    further: &mut Vec<Detail>,
) -> Next {
    let reply = send!(
        "iam:ListRolePolicies",
        iam.list_role_policies()
            .role_name(&found.id)
            .set_marker(marker)
    )?;
    further.extend(reply.policy_names.into_iter().map(Detail::InlinePolicy));
    Ok(reply.marker.filter(|_| reply.is_truncated))
}

pub async fn read_policy(iam: &Client, found: &mut Found, name: &str) -> Next {
    let reply = send!(
        "iam:GetRolePolicy",
        iam.get_role_policy().role_name(&found.id).policy_name(name)
    )?;
    if let Spec::Role(role) = &mut found.spec {
        role.inline_policies
            .insert(name.to_owned(), policy(reply.policy_document()));
    }
    Ok(None)
}

pub async fn read_attached(iam: &Client, found: &mut Found, marker: Option<String>) -> Next {
    let reply = send!(
        "iam:ListAttachedRolePolicies",
        iam.list_attached_role_policies()
            .role_name(&found.id)
            .set_marker(marker)
    )?;
    if let Spec::Role(role) = &mut found.spec {
        role.attached_policies.extend(
            reply
                .attached_policies()
                .iter()
                .map(|policy| text(policy.policy_arn())),
        );
    }
    Ok(reply.marker.filter(|_| reply.is_truncated))
}

pub async fn read_profiles(iam: &Client, found: &mut Found, marker: Option<String>) -> Next {
    let request = iam
        .list_instance_profiles_for_role()
        .role_name(&found.id)
        .set_marker(marker);
    let reply = send!("iam:ListInstanceProfilesForRole", request)?;
    found.handles.profiles.extend(
        reply
            .instance_profiles
            .into_iter()
            .map(|profile| profile.instance_profile_name),
    );
    Ok(reply.marker.filter(|_| reply.is_truncated))
}

pub async fn create_role(iam: &Client, spec: &Role, tags: &Tags) -> Created {
    let request = iam
        .create_role()
        .role_name(&spec.name)
        .set_permissions_boundary(spec.boundary.clone())
        .assume_role_policy_document(spec.trust.value().to_string());
    Ok(send!("iam:CreateRole", request.set_tags(tag_list(tags)))?
        .role
        .map(|role| role.role_name))
}

pub async fn set_boundary(iam: &Client, role: &str, arn: &str) -> Reply<()> {
    let request = iam
        .put_role_permissions_boundary()
        .role_name(role)
        .permissions_boundary(arn);
    send!("iam:PutRolePermissionsBoundary", request).map(drop)
}

pub async fn set_trust(iam: &Client, role: &str, policy: &Json) -> Reply<()> {
    let request = iam
        .update_assume_role_policy()
        .role_name(role)
        .policy_document(policy.value().to_string());
    send!("iam:UpdateAssumeRolePolicy", request).map(drop)
}

pub async fn put_policy(iam: &Client, role: &str, name: &str, policy: &Json) -> Reply<()> {
    let request = iam
        .put_role_policy()
        .role_name(role)
        .policy_name(name)
        .policy_document(policy.value().to_string());
    send!("iam:PutRolePolicy", request).map(drop)
}

pub async fn delete_policy(iam: &Client, role: &str, name: &str) -> Reply<()> {
    send!(
        "iam:DeleteRolePolicy",
        iam.delete_role_policy().role_name(role).policy_name(name)
    )
    .map(drop)
}

pub async fn detach_policy(iam: &Client, role: &str, arn: &str) -> Reply<()> {
    send!(
        "iam:DetachRolePolicy",
        iam.detach_role_policy().role_name(role).policy_arn(arn)
    )
    .map(drop)
}

pub async fn list_profile(iam: &Client, name: &str) -> Reply<Page<Found>> {
    let reply = if_found(send!(
        "iam:GetInstanceProfile",
        iam.get_instance_profile().instance_profile_name(name)
    ))?;
    let found = reply
        .and_then(|reply| reply.instance_profile)
        .map(|profile| {
            let name = profile.instance_profile_name.clone();
            let spec = InstanceProfile {
                name: name.clone(),
                role: profile.roles().first().map(|role| role.role_name.clone()),
            };
            let mut found =
                Found::new(name, Spec::InstanceProfile(spec), read_tags(profile.tags()));
            found.handles.arn = Some(profile.arn);
            found
        });
    Ok(page(found, None))
}

pub async fn create_profile(iam: &Client, spec: &InstanceProfile, tags: &Tags) -> Created {
    let request = iam
        .create_instance_profile()
        .instance_profile_name(&spec.name)
        .set_tags(tag_list(tags));
    Ok(send!("iam:CreateInstanceProfile", request)?
        .instance_profile
        .map(|profile| profile.instance_profile_name))
}

pub async fn add_role(iam: &Client, profile: &str, role: &str) -> Reply<()> {
    let request = iam
        .add_role_to_instance_profile()
        .instance_profile_name(profile)
        .role_name(role);
    send!("iam:AddRoleToInstanceProfile", request).map(drop)
}

pub async fn remove_role(iam: &Client, profile: &str, role: &str) -> Reply<()> {
    let request = iam
        .remove_role_from_instance_profile()
        .instance_profile_name(profile)
        .role_name(role);
    send!("iam:RemoveRoleFromInstanceProfile", request).map(drop)
}

pub async fn retag(iam: &Client, found: &Found, edit: TagEdit<'_>) -> Reply<()> {
    let name = &found.id;
    match (found.kind(), edit) {
        (Kind::Role, TagEdit::Set(tags)) => send!(
            "iam:TagRole",
            iam.tag_role().role_name(name).set_tags(tag_list(tags))
        )
        .map(drop),
        (Kind::Role, TagEdit::Remove(keys)) => send!(
            "iam:UntagRole",
            iam.untag_role()
                .role_name(name)
                .set_tag_keys(Some(keys.to_vec()))
        )
        .map(drop),
        (_, TagEdit::Set(tags)) => {
            let request = iam
                .tag_instance_profile()
                .instance_profile_name(name)
                .set_tags(tag_list(tags));
            send!("iam:TagInstanceProfile", request).map(drop)
        }
        (_, TagEdit::Remove(keys)) => {
            let request = iam
                .untag_instance_profile()
                .instance_profile_name(name)
                .set_tag_keys(Some(keys.to_vec()));
            send!("iam:UntagInstanceProfile", request).map(drop)
        }
    }
}
