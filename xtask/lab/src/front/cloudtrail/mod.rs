//! CloudTrail's event history, which moto does not keep: a record of each request that launches, tags, copies,
//! terminates or enters an instance.

mod ec2;
mod lookup;
mod ssm;

use jiff::Timestamp;
use serde_json::{Value, json};
use uuid::Uuid;

pub use self::lookup::serve;
use super::sts::Caller;
use super::wire::{Answer, Call, Refusal, Reply};
use crate::moto::ACCOUNT;

/// The events of one region.
#[derive(Default)]
pub struct History {
    /// Oldest first, as LookupEvents lists each. None is ever removed, so an index can serve as a page token.
    events: Vec<Value>,
    limiter: lookup::RateLimiter,
}

/// The parts of a record that depend on the action.
struct Details {
    request: Value,
    /// Null for a request that was refused.
    response: Value,
    error_code: Option<String>,
    /// The `Resources` that LookupEvents lists beside the record.
    resources: Vec<Value>,
}

/// Whether the lab keeps a record of this request. AWS records nearly all.
pub fn is_recorded(call: &Call) -> bool {
    match call.service.as_str() {
        "ec2" => ec2::ACTIONS.contains(&call.action.as_str()),
        "ssm" => ssm::ACTIONS.contains(&call.action.as_str()),
        _ => false,
    }
}

impl History {
    /// `answer` is what the service answered, whether or not that reaches the client.
    pub fn record(&mut self, call: &Call, caller: &Caller, answer: &Answer<Reply>) {
        let outcome = match answer {
            Ok(reply) => reply.refusal().map_or(Ok(reply), Err),
            Err(refusal) => Err(refusal.clone()),
        };
        let outcome: Result<&Reply, &Refusal> = outcome.as_ref().copied();
        let details = match call.service.as_str() {
            "ec2" => ec2::details(call, outcome),
            _ => ssm::details(call, outcome),
        };
        // CloudTrail shows this header, and never `x-amz-user-agent`.
        let agent = call.head.headers.get("user-agent");
        let now = Timestamp::now();
        let mut record = json!({
            "eventVersion": "1.10",
            "userIdentity": user_identity(caller),
            "eventTime": now.strftime("%Y-%m-%dT%H:%M:%SZ").to_string(),
            "eventSource": format!("{}.amazonaws.com", call.service),
            "eventName": call.action,
            "awsRegion": call.region,
            "sourceIPAddress": "127.0.0.1",
            "userAgent": agent.and_then(|it| it.to_str().ok()),
            "requestParameters": details.request,
            "responseElements": details.response,
            "requestID": Uuid::new_v4().to_string(),
            "eventID": Uuid::new_v4().to_string(),
            "readOnly": false,
            "eventType": "AwsApiCall",
            "managementEvent": true,
            "recipientAccountId": ACCOUNT,
            "eventCategory": "Management",
        });
        if let Err(refusal) = outcome {
            record["errorCode"] = details.error_code.into();
            record["errorMessage"] = refusal.message.as_str().into();
        }
        self.events.push(json!({
            "EventId": record["eventID"],
            "EventName": record["eventName"],
            "EventSource": record["eventSource"],
            "EventTime": now.as_second(),
            "ReadOnly": "false",
            "AccessKeyId": caller.access_key,
            "Username": last_name(&caller.arn),
            "Resources": details.resources,
            "CloudTrailEvent": record.to_string(),
        }));
    }
}

fn user_identity(caller: &Caller) -> Value {
    let mut identity = json!({
        "principalId": caller.principal_id,
        "arn": caller.arn,
        "accountId": ACCOUNT,
        "accessKeyId": caller.access_key,
    });
    if let Some(role) = &caller.role {
        identity["type"] = "AssumedRole".into();
        identity["sessionContext"]["sessionIssuer"] = json!({
            "type": "Role",
            // A session's id is its role's, a colon, and its own name.
            "principalId": caller.principal_id.split(':').next(),
            "arn": role,
            "accountId": ACCOUNT,
            "userName": last_name(role),
        });
    } else {
        identity["type"] = "IAMUser".into();
        identity["userName"] = last_name(&caller.arn).into();
    }
    identity
}

/// The name of the user, role or session that an ARN ends in.
fn last_name(arn: &str) -> &str {
    arn.rsplit('/').next().unwrap_or(arn)
}
