//! How CloudTrail spells Systems Manager's requests and responses: as the API does, with a small first letter.

use serde_json::{Value, json};

use super::Details;
use crate::front::wire::{Call, Refusal, Reply, list, text};

pub const ACTIONS: [&str; 2] = ["SendCommand", "StartSession"];

/// What a record has in place of a command's parameters.
const HIDDEN: &str = "HIDDEN_DUE_TO_SECURITY_REASONS";

pub fn details(call: &Call, outcome: Result<&Reply, &Refusal>) -> Details {
    let (request, error_code) = match outcome {
        // A request that IAM refuses has a shorter code in CloudTrail, and no parameters.
        Err(refusal) if refusal.code == "AccessDeniedException" => {
            (Value::Null, Some("AccessDenied".to_owned()))
        }
        _ => (request(call), outcome.err().map(|it| it.code.clone())),
    };
    let reply = outcome.ok().and_then(|reply| reply.json().ok());
    Details {
        request,
        response: reply.map(|it| response(call, &it)).unwrap_or_default(),
        error_code,
        resources: Vec::new(),
    }
}

fn request(call: &Call) -> Value {
    let mut request = camel_case(&call.params);
    if call.action == "SendCommand" && request.is_object() {
        request["interactive"] = false.into();
        if let Some(parameters) = request.get_mut("parameters") {
            *parameters = HIDDEN.into();
        }
    }
    request
}

fn response(call: &Call, reply: &Value) -> Value {
    if call.action == "StartSession" {
        return json!({ "sessionId": reply["SessionId"] });
    }
    let (params, command) = (&call.params, &reply["Command"]);
    json!({ "command": {
        "commandId": command["CommandId"],
        "documentName": command["DocumentName"],
        "documentVersion": params["DocumentVersion"].as_str().unwrap_or("$DEFAULT"),
        "comment": text(params, "Comment"),
        "parameters": HIDDEN,
        "instanceIds": list(params, "InstanceIds"),
        "targets": camel_case(&list(params, "Targets").into()),
        "status": command["Status"],
    }})
}

/// Lowers the first letter of each field's name, at any depth.
fn camel_case(value: &Value) -> Value {
    let lowered = |name: &str| match name.split_at_checked(1) {
        Some((first, rest)) => first.to_lowercase() + rest,
        None => name.to_owned(),
    };
    match value {
        Value::Array(items) => items.iter().map(camel_case).collect(),
        Value::Object(fields) => (fields.iter())
            .map(|(name, value)| (lowered(name), camel_case(value)))
            .collect(),
        other => other.clone(),
    }
}
