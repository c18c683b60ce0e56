//! The call log: a JSON line for each request, with enough to work out what IAM would be asked.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::sync::atomic::Ordering;

use serde::Serialize;
use serde_json::{Value, json};

use super::query::{Query, Tags};
use super::wire::{Call, Reply, text};
use super::xml::Xml;
use super::{Context, Region, ec2, iam, kms};
use crate::fault::Effects;

/// What a request touches, as it was just before the request was served.
#[derive(Default)]
pub struct Scene {
    /// By id, or a role by its name.
    pub resources: BTreeMap<String, Resource>,
    /// A launch's fields, with those that it leaves to its template and its image filled in. For a group, they are
    /// those of the launch that it would make into its first subnet.
    pub launch: Option<Query>,
}

#[derive(Default, Serialize)]
pub struct Resource {
    pub tags: Tags,
    /// An image's or a snapshot's account.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
    /// The ARN of an instance's profile.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub profile: Option<String>,
    /// The ARN of a role's permissions boundary.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub boundary: Option<String>,
    /// The names of a key's aliases.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub aliases: Option<Vec<String>>,
}

/// Other services' ARNs follow from the request alone, so they cost nothing here.
pub async fn survey(context: Context<'_>, region: &mut Region, call: &Call) -> Scene {
    match (call.service.as_str(), call.action.as_str()) {
        ("ec2", _)
        | ("ssm", "SendCommand")
        | (
            "autoscaling",
            "CreateAutoScalingGroup"
            | "UpdateAutoScalingGroup"
            | "TerminateInstanceInAutoScalingGroup",
        ) => ec2::survey(context, &mut region.ec2, call).await,
        ("iam", "PutRolePolicy" | "UpdateAssumeRolePolicy") => {
            let name = text(&call.params, "RoleName");
            let boundary = iam::role(context, name).await.and_then(|role| {
                let arn = role.text("PermissionsBoundary/PermissionsBoundaryArn");
                (!arn.is_empty()).then(|| arn.to_owned())
            });
            let role = Resource {
                boundary,
                ..Resource::default()
            };
            Scene {
                resources: [(name.to_owned(), role)].into(),
                launch: None,
            }
        }
        ("kms", _) => kms::survey(context, call).await.unwrap_or_default(),
        ("route53resolver", _) => {
            // An ARN ends in the id.
            let ids = strings(&call.params).filter_map(|it| it.rsplit('/').next());
            let known = ids.filter_map(|id| {
                let tags = region.resolver.tags_of(id)?.clone();
                let resource = Resource {
                    tags,
                    ..Resource::default()
                };
                Some((id.to_owned(), resource))
            });
            Scene {
                resources: known.collect(),
                launch: None,
            }
        }
        _ => Scene::default(),
    }
}

/// The request's own strings, and those of its lists.
pub fn strings(params: &Value) -> impl Iterator<Item = &str> {
    let values = params.as_object().into_iter().flat_map(|it| it.values());
    values
        .flat_map(|it| {
            it.as_array()
                .map_or(std::slice::from_ref(it), Vec::as_slice)
        })
        .filter_map(Value::as_str)
}

/// `role` is the one whose session signed the request.
pub fn write(
    mut log: &File,
    call: &Call,
    role: Option<String>,
    scene: Scene,
    effects: &Effects,
    reply: &Reply,
) {
    let line = json!({
        "service": call.service,
        "action": call.action,
        "region": call.region,
        "params": call.params,
        "status": reply.status.as_u16(),
        "error": reply.refusal().map(|refusal| refusal.code),
        "stale": effects.is_stale.load(Ordering::Relaxed),
        "app": app(call),
        "role": role,
        "resources": scene.resources,
        "launch": scene.launch,
    });
    if let Err(error) = log.write_all(format!("{line}\n").as_bytes()) {
        eprintln!("cannot log a call: {error}");
    }
}

/// The name that an AWS SDK was given for the application.
fn app(call: &Call) -> Option<&str> {
    ["x-amz-user-agent", "user-agent"]
        .iter()
        .filter_map(|name| call.head.headers.get(*name)?.to_str().ok())
        .flat_map(str::split_whitespace)
        .find_map(|word| word.strip_prefix("app/"))
}
