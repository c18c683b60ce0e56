//! How CloudTrail spells EC2's requests and responses. The names are neither the API's nor alike between actions.

use serde_json::{Value, json};
use xmltree::Element;

use super::Details;
use crate::front::query::Query;
use crate::front::wire::{Call, Refusal, Reply, list};
use crate::front::xml::Xml;

pub const ACTIONS: [&str; 7] = [
    "CreateImage",
    "CreateSnapshot",
    "CreateSnapshots",
    "CreateTags",
    "DeleteTags",
    "RunInstances",
    "TerminateInstances",
];

/// The fields of a record that name a resource, and its type. What is tagged is listed with no type.
const RESOURCE_FIELDS: [(&str, Option<&str>); 9] = [
    ("InstanceId", Some("AWS::EC2::Instance")),
    ("groupId", Some("AWS::EC2::SecurityGroup")),
    ("imageId", Some("AWS::EC2::Ami")),
    ("instanceId", Some("AWS::EC2::Instance")),
    ("resourceId", None),
    ("snapshotId", Some("AWS::EC2::Snapshot")),
    ("subnetId", Some("AWS::EC2::Subnet")),
    ("volumeId", Some("AWS::EC2::Volume")),
    ("vpcId", Some("AWS::EC2::VPC")),
];

pub fn details(call: &Call, outcome: Result<&Reply, &Refusal>) -> Details {
    let request = without_nulls(request(&call.action, &Query::parse(&call.body)));
    let root = outcome.ok().and_then(|reply| reply.xml().ok());
    let response = root.map(|root| without_nulls(response(&call.action, &root)));
    let response = response.unwrap_or_default();
    let mut resources = Vec::new();
    collect_resources(&request, &mut resources);
    collect_resources(&response, &mut resources);
    Details {
        request,
        response,
        error_code: outcome.err().map(error_code),
        resources,
    }
}

/// The code says whose fault it is. Throttling is the client's, although its status is 503.
fn error_code(refusal: &Refusal) -> String {
    match refusal.status.is_server_error() && refusal.code != "RequestLimitExceeded" {
        true => format!("Server.{}", refusal.code),
        false => format!("Client.{}", refusal.code),
    }
}

fn request(action: &str, query: &Query) -> Value {
    match action {
        "RunInstances" => launch_request(query),
        "TerminateInstances" => json!({ "instancesSet": ids(query, "InstanceId", "instanceId") }),
        "CreateTags" | "DeleteTags" => json!({
            "resourcesSet": ids(query, "ResourceId", "resourceId"),
            "tagSet": set(tags(query)),
        }),
        "CreateImage" => json!({
            "instanceId": query.get("InstanceId"),
            "name": query.get("Name"),
            "description": query.get("Description"),
            "noReboot": query.text("NoReboot") == "true",
            "tagSpecificationSet": tag_specifications(query),
        }),
        "CreateSnapshot" => json!({
            "volumeId": query.get("VolumeId"),
            "description": query.get("Description"),
            "tagSpecificationSet": tag_specifications(query),
        }),
        // EC2's newer actions keep the API's names, inside one more object.
        _ => {
            let source = query.member("InstanceSpecification");
            json!({ "CreateSnapshotsRequest": {
                "Description": query.get("Description"),
                "InstanceSpecification": {
                    "InstanceId": source.get("InstanceId"),
                    "ExcludeBootVolume": source.get("ExcludeBootVolume").map(|it| it == "true"),
                },
            }})
        }
    }
}

/// It has only what the client sent, and nothing that a launch template filled in.
fn launch_request(query: &Query) -> Value {
    let interfaces = query.list("NetworkInterface");
    let interfaces = interfaces.iter().map(|it| {
        json!({
            "deviceIndex": number(it.text("DeviceIndex")),
            "subnetId": it.get("SubnetId"),
            "groupSet": ids(it, "SecurityGroupId", "groupId"),
        })
    });
    let template = query.member("LaunchTemplate");
    let template = json!({
        "launchTemplateId": template.get("LaunchTemplateId"),
        "launchTemplateName": template.get("LaunchTemplateName"),
        "version": template.get("Version"),
    });
    json!({
        "instancesSet": set([json!({
            "imageId": query.get("ImageId"),
            "minCount": number(query.text("MinCount")),
            "maxCount": number(query.text("MaxCount")),
        })]),
        "instanceType": query.get("InstanceType"),
        "clientToken": query.get("ClientToken"),
        "subnetId": query.get("SubnetId"),
        "groupSet": ids(query, "SecurityGroupId", "groupId"),
        "networkInterfaceSet": set(interfaces),
        "launchTemplate": query.has("LaunchTemplate").then_some(template),
        "userData": query.get("UserData").map(|_| "<sensitiveDataRemoved>"),
        "tagSpecificationSet": tag_specifications(query),
    })
}

fn tags(query: &Query) -> Vec<Value> {
    let tag = |it: &Query| json!({ "key": it.get("Key"), "value": it.get("Value") });
    query.list("Tag").iter().map(tag).collect()
}

fn tag_specifications(query: &Query) -> Value {
    let specification =
        |it: &Query| json!({ "resourceType": it.get("ResourceType"), "tags": tags(it) });
    set(query.list("TagSpecification").iter().map(specification))
}

/// The request's list of ids `name`, with each in an object under `field`.
fn ids(query: &Query, name: &str, field: &str) -> Value {
    set(query.values(name).iter().map(|id| json!({ field: id })))
}

fn response(action: &str, root: &Element) -> Value {
    let instances = root.items("instancesSet").into_iter();
    match action {
        "RunInstances" => {
            let mut response = fields(root, &["requestId", "reservationId", "ownerId"]);
            response["instancesSet"] = set(instances.map(launched_instance));
            response
        }
        "TerminateInstances" => {
            let change = |it: &Element| {
                json!({
                    "instanceId": it.text("instanceId"),
                    "currentState": it.at("currentState").map(state),
                    "previousState": it.at("previousState").map(state),
                })
            };
            let mut response = fields(root, &["requestId"]);
            response["instancesSet"] = set(instances.map(change));
            response
        }
        "CreateTags" | "DeleteTags" => {
            let mut response = fields(root, &["requestId"]);
            response["_return"] = true.into();
            response
        }
        "CreateImage" => fields(root, &["requestId", "imageId"]),
        "CreateSnapshot" => {
            let names = ["requestId", "snapshotId", "volumeId", "status", "ownerId"];
            fields(root, &names)
        }
        _ => {
            let snapshot = |it| fields(it, &["snapshotId", "volumeId", "ownerId"]);
            let snapshots = Vec::from_iter(root.items("snapshotSet").into_iter().map(snapshot));
            let mut response = fields(root, &["requestId"]);
            // This shape is converted from XML without a schema, so a single item is not in a list.
            response["snapshotSet"]["item"] = match &snapshots[..] {
                [only] => only.clone(),
                all => all.into(),
            };
            json!({ "CreateSnapshotsResponse": response })
        }
    }
}

fn launched_instance(instance: &Element) -> Value {
    let names = [
        "instanceId",
        "imageId",
        "instanceType",
        "subnetId",
        "vpcId",
        "privateIpAddress",
        "clientToken",
    ];
    let each = |name, names| set(instance.items(name).into_iter().map(|it| fields(it, names)));
    let mut launched = fields(instance, &names);
    launched["instanceState"] = instance.at("instanceState").map(state).into();
    launched["groupSet"] = each("groupSet", &["groupId", "groupName"]);
    launched["tagSet"] = each("tagSet", &["key", "value"]);
    launched
}

fn state(state: &Element) -> Value {
    json!({ "code": number(state.text("code")), "name": state.text("name") })
}

/// An object of those of the named children that have text.
fn fields(element: &Element, names: &[&str]) -> Value {
    let all = names.iter().map(|name| (*name, element.text(name)));
    all.filter(|(_, text)| !text.is_empty()).collect()
}

fn number(text: &str) -> Option<i64> {
    text.parse().ok()
}

/// A list, which CloudTrail puts under `items`. An empty one is null.
fn set(items: impl IntoIterator<Item = Value>) -> Value {
    let set = json!({ "items": Vec::from_iter(items) });
    match list(&set, "items") {
        [] => Value::Null,
        _ => set,
    }
}

/// CloudTrail leaves out a field that has no value.
fn without_nulls(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        Value::Object(fields) => (fields.into_iter())
            .filter(|(_, value)| !value.is_null())
            .map(|(name, value)| (name, without_nulls(value)))
            .collect(),
        other => other,
    }
}

/// Adds each resource that `value` names at any depth, unless it is listed already.
fn collect_resources(value: &Value, found: &mut Vec<Value>) {
    for (field, kind) in RESOURCE_FIELDS {
        if let Some(id) = value.get(field) {
            let resource = without_nulls(json!({ "ResourceType": kind, "ResourceName": id }));
            if !found.contains(&resource) {
                found.push(resource);
            }
        }
    }
    let items = value.as_array().into_iter().flatten();
    let fields = value.as_object().into_iter().flat_map(|it| it.values());
    for inner in items.chain(fields) {
        collect_resources(inner, found);
    }
}
