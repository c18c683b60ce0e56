//! KMS. moto lets a key that is pending deletion be used, checks little of a signing request, and leaves fields out.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::Context;
use super::journal::{Resource, Scene};
use super::paging::impose_limit;
use super::wire::{Answer, Call, Reply, ensure, list, text};

/// What AWS refuses for a key that is pending deletion, among the actions that a signing key meets.
const NOT_WHILE_PENDING_DELETION: [&str; 10] = [
    "CreateAlias",
    "DisableKey",
    "EnableKey",
    "GetPublicKey",
    "ScheduleKeyDeletion",
    "Sign",
    "TagResource",
    "UntagResource",
    "UpdateKeyDescription",
    "Verify",
];

/// Answers a request to KMS.
pub async fn serve(context: Context<'_>, call: &Call) -> Answer<Reply> {
    call.require_object()?;
    let (action, mut params) = (call.action.as_str(), call.params.clone());
    set_defaults(action, &mut params, context.effects.page_size);
    let key = named_key(context, &params).await;
    if let Some(key) = &key {
        check(action, &params, key)?;
    }

    let body = params.to_string().into();
    let reply = context.moto.forward_as(call, body).await?;
    let Some(key) = key.filter(|_| reply.status.is_success()) else {
        return Ok(reply);
    };
    let added = match action {
        "GetPublicKey" => [("KeyId", &key["Arn"]), ("KeySpec", &key["KeySpec"])],
        "ScheduleKeyDeletion" => [
            ("KeyState", &json!("PendingDeletion")),
            ("PendingWindowInDays", &params["PendingWindowInDays"]),
        ],
        _ => return Ok(reply),
    };
    let mut body = reply.json()?;
    for (name, value) in added {
        body[name] = value.clone();
    }
    Ok(Reply::from_json(call, &body))
}

/// The key that a request names, for the call log. IAM judges a request by the key, even if it names an alias.
pub async fn survey(context: Context<'_>, call: &Call) -> Option<Scene> {
    let key = named_key(context, &call.params).await?;
    let by_id = json!({ "KeyId": key["KeyId"] });
    let ask = |action| context.moto.kms(context.region, action, &by_id);
    let tags = ask("ListResourceTags").await.ok()?;
    let aliases = ask("ListAliases").await.ok()?;
    let tag = |it: &Value| (text(it, "TagKey").into(), text(it, "TagValue").into());
    let alias = |it: &Value| text(it, "AliasName").to_owned();
    let resource = Resource {
        tags: list(&tags, "Tags").iter().map(tag).collect(),
        aliases: Some(list(&aliases, "Aliases").iter().map(alias).collect()),
        ..Resource::default()
    };
    Some(Scene {
        resources: [(text(&key, "KeyId").to_owned(), resource)].into(),
        launch: None,
    })
}

/// The metadata of the key that a request names, if there is such a key.
async fn named_key(context: Context<'_>, params: &Value) -> Option<Value> {
    let fields = ["KeyId", "TargetKeyId", "AliasName"];
    let by_name = json!({ "KeyId": fields.iter().find_map(|it| params[it].as_str())? });
    let described = context.moto.kms(context.region, "DescribeKey", &by_name);
    Some(described.await.ok()?["KeyMetadata"].take())
}

/// Spells out the defaults that moto lacks, and the size of page that a fault imposes.
fn set_defaults(action: &str, params: &mut Value, page_size: Option<usize>) {
    let (name, default) = match action {
        "CreateKey" => ("KeyUsage", json!("ENCRYPT_DECRYPT")),
        "GetKeyPolicy" | "PutKeyPolicy" => ("PolicyName", json!("default")),
        "ScheduleKeyDeletion" => ("PendingWindowInDays", json!(30)),
        "ListAliases" | "ListKeys" | "ListResourceTags" => {
            if let Some(size) = page_size {
                impose_limit(&mut params["Limit"], size);
            }
            return;
        }
        _ => return,
    };
    if params[name].is_null() {
        params[name] = default;
    }
}

fn check(action: &str, params: &Value, key: &Value) -> Answer<()> {
    let arn = text(key, "Arn");
    ensure(
        key["KeyState"] != "PendingDeletion" || !NOT_WHILE_PENDING_DELETION.contains(&action),
        "KMSInvalidStateException",
        format!("{arn} is pending deletion."),
    )?;
    match action {
        "Sign" | "Verify" => check_signing(params, key),
        "GetPublicKey" => ensure(
            key["KeySpec"] != "SYMMETRIC_DEFAULT",
            "UnsupportedOperationException",
            format!("{arn} has no public key."),
        ),
        "ScheduleKeyDeletion" => ensure(
            matches!(params["PendingWindowInDays"].as_u64(), Some(7..=30)),
            "ValidationException",
            "PendingWindowInDays must be between 7 and 30",
        ),
        _ => Ok(()),
    }
}

fn check_signing(params: &Value, key: &Value) -> Answer<()> {
    let algorithm = text(params, "SigningAlgorithm");
    ensure(
        list(key, "SigningAlgorithms").contains(&algorithm.into()),
        "InvalidKeyUsageException",
        format!("{} cannot be used with {algorithm}.", text(key, "Arn")),
    )?;
    let message = BASE64_STANDARD.decode(text(params, "Message"));
    let bits = 8 * message.unwrap_or_default().len();
    // An algorithm's name ends in the length of its digest.
    ensure(
        params["MessageType"] != "DIGEST" || algorithm.ends_with(&format!("_{bits}")),
        "ValidationException",
        format!("Digest is invalid length for algorithm {algorithm}."),
    )
}
