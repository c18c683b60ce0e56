//! S3, where moto knows no expected owner, no tags on a new bucket, and no expiry of a signed link.

use std::collections::{BTreeSet, HashMap};

use axum::body::Bytes;
use axum::http::request::Parts;
use axum::http::{HeaderMap, Method, StatusCode};
use jiff::civil::DateTime;
use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use serde_json::{Value, json};
use xmltree::Element;

use super::query::Query;
use super::wire::{Answer, Call, Refusal, Reply, text};
use super::xml::{Xml, leaf, node};
use super::{Context, object_lock};
use crate::moto::ACCOUNT;

/// The parts of a bucket that have their own actions, by the word in the query.
const SETTINGS: [(&str, &str); 8] = [
    ("acl", "BucketAcl"),
    ("lifecycle", "BucketLifecycleConfiguration"),
    ("object-lock", "ObjectLockConfiguration"),
    ("policy", "BucketPolicy"),
    ("publicAccessBlock", "PublicAccessBlock"),
    ("replication", "BucketReplication"),
    ("tagging", "BucketTagging"),
    ("versioning", "BucketVersioning"),
];

pub fn query_of(head: &Parts) -> Query {
    Query::parse(head.uri.query().unwrap_or_default().as_bytes())
}

/// S3 spells its action in the method, path and query. Those that onehost does not use have no name here.
pub fn action(head: &Parts, body: &[u8]) -> Option<(String, Value)> {
    let path = head.uri.path().trim_start_matches('/');
    let (bucket, key) = path.split_once('/').unwrap_or((path, ""));
    let query = query_of(head);
    let verb = match head.method {
        Method::GET => "Get",
        Method::PUT => "Put",
        Method::DELETE => "Delete",
        _ => return None,
    };
    let setting = SETTINGS.iter().find(|(word, _)| query.get(word).is_some());
    let bare = head.uri.query().is_none();
    let action = match (verb, setting) {
        ("Get", _) if bucket.is_empty() => "ListBuckets".into(),
        (_, None) if !key.is_empty() => format!("{verb}Object"),
        (_, Some((_, setting))) if key.is_empty() => format!("{verb}{setting}"),
        ("Get", None) if query.get("versions").is_some() => "ListObjectVersions".into(),
        ("Put", None) if bare => "CreateBucket".into(),
        ("Delete", None) if bare => "DeleteBucket".into(),
        _ => return None,
    };
    let owner = head.headers.get("x-amz-expected-bucket-owner");
    let mut params = json!({
        "Bucket": bucket,
        "Key": key,
        "VersionId": query.get("versionId"),
        "ExpectedBucketOwner": owner.and_then(|it| it.to_str().ok()),
    });
    if action == "CreateBucket" {
        let pair = |tag: &Element| json!({ "Key": tag.text("Key"), "Value": tag.text("Value") });
        params["Tags"] = new_tags(body).iter().map(pair).collect();
    }
    if action == "ListObjectVersions" {
        params["Prefix"] = query.get("prefix").into();
    }
    Some((action, params))
}

fn new_tags(configuration: &[u8]) -> Vec<Element> {
    let root = Element::parse(configuration).ok();
    let tags = root.as_ref().and_then(|root| root.at("Tags"));
    let children = tags.into_iter().flat_map(|tags| &tags.children);
    children.filter_map(|it| it.as_element().cloned()).collect()
}

fn denied(message: &str) -> Refusal {
    Refusal::new("AccessDenied", message).with_status(403)
}

/// What S3 would know of a region, and moto does not.
#[derive(Default)]
pub struct Memory {
    /// They are kept from moto, which takes any statement with a condition for a denial.
    policies: HashMap<String, Bytes>,
    /// The buckets that have been deleted, and not made again.
    deleted: BTreeSet<String>,
}

pub async fn serve(context: Context<'_>, memory: &mut Memory, call: &Call) -> Answer<Reply> {
    if !matches!(text(&call.params, "ExpectedBucketOwner"), "" | ACCOUNT) {
        return Err(denied("Access Denied"));
    }
    let query = query_of(&call.head);
    let path = call.head.uri.path();
    if query.get("X-Amz-Credential").is_some() {
        if expiry(&query).is_none_or(|expiry| expiry < Timestamp::now()) {
            return Err(denied("Request has expired"));
        }
        let method = call.head.method.clone();
        // As on S3, a link cannot be used to upload a body of unknown length.
        if method == Method::PUT && !call.head.headers.contains_key("content-length") {
            let message = "You must provide the Content-Length HTTP header.";
            return Err(Refusal::new("MissingContentLength", message).with_status(411));
        }
        let body = call.body.clone();
        let reply = context.moto.send(method, path, signed(context)?, body);
        return object_lock::mend_error(reply.await?);
    }
    let bucket = text(&call.params, "Bucket");
    let mut reply = match call.action.as_str() {
        "CreateBucket" => {
            memory.deleted.remove(bucket);
            return create(context, call).await;
        }
        // It fails as this would if there is no such bucket, and otherwise has the same reply.
        "PutBucketPolicy" => send(context, Method::DELETE, &format!("{path}?policy"), None).await?,
        _ => object_lock::forward(context, call).await?,
    };
    match (call.action.as_str(), memory.policies.get(bucket)) {
        ("GetBucketPolicy", Some(policy)) => {
            (reply.status, reply.headers, reply.body) =
                (StatusCode::OK, HeaderMap::new(), policy.clone());
        }
        _ if !reply.status.is_success() => {}
        ("PutBucketPolicy", _) => drop(memory.policies.insert(bucket.into(), call.body.clone())),
        ("DeleteBucketPolicy", _) => drop(memory.policies.remove(bucket)),
        ("DeleteBucket", _) => {
            memory.policies.remove(bucket);
            memory.deleted.insert(bucket.into());
        }
        ("ListBuckets", _) if context.effects.list_deleted => {
            let mut root = reply.xml()?;
            let deleted = memory
                .deleted
                .iter()
                .filter(|it| it.starts_with(query.text("prefix")));
            let deleted = deleted.map(|name| node("Bucket", [leaf("Name", name)]));
            let all = root.take_items("Buckets").into_iter().chain(deleted);
            root.put(node("Buckets", all));
            reply = Reply::from_xml(&root);
        }
        _ => {}
    }
    Ok(reply)
}

async fn create(context: Context<'_>, call: &Call) -> Answer<Reply> {
    let (path, tags) = (call.head.uri.path(), new_tags(&call.body));
    if tags.is_empty() {
        return context.moto.forward(call).await;
    }

    let mut configuration = Element::parse(&call.body[..]).map_err(Refusal::internal)?;
    configuration.take_child("Tags");
    let located = configuration
        .at("LocationConstraint")
        .map(|_| &configuration);
    let untagged = located.map(|root| Reply::from_xml(root).body);
    let created = (context.moto.forward_as(call, untagged.unwrap_or_default())).await?;
    if created.refusal().is_none() {
        let tagging = node("Tagging", [node("TagSet", tags)]);
        let path = format!("{path}?tagging");
        send(context, Method::PUT, &path, Some(&tagging)).await?;
    }
    Ok(created)
}

fn expiry(query: &Query) -> Option<Timestamp> {
    let signed = DateTime::strptime("%Y%m%dT%H%M%SZ", query.text("X-Amz-Date")).ok()?;
    let lifetime = SignedDuration::from_secs(query.text("X-Amz-Expires").parse().ok()?);
    let signed = TimeZone::UTC.to_timestamp(signed).ok()?;
    signed.checked_add(lifetime).ok()
}

fn signed(context: Context<'_>) -> Answer<HeaderMap> {
    let mut headers = HeaderMap::new();
    let signature = crate::moto::signature("s3", context.region).parse();
    headers.insert("authorization", signature.map_err(Refusal::internal)?);
    Ok(headers)
}

/// Sends moto a request of the front's own.
pub async fn send(
    context: Context<'_>,
    method: Method,
    path: &str,
    body: Option<&Element>,
) -> Answer<Reply> {
    let headers = signed(context)?;
    let body = body.map(|root| Reply::from_xml(root).body);
    (context
        .moto
        .send(method, path, headers, body.unwrap_or_default()))
    .await
}
