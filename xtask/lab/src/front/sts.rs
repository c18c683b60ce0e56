//! STS. moto lets anybody assume any role, even one that does not exist.

use std::collections::HashMap;

use serde_json::Value;

use super::wire::{Answer, Call, Refusal, Reply, text};
use super::xml::Xml;
use super::{Context, iam};

/// Who signed a request.
#[derive(Clone)]
pub struct Caller {
    pub access_key: String,
    /// The `UserId` that GetCallerIdentity gives.
    pub principal_id: String,
    /// The ARN that GetCallerIdentity gives: a user's, or a role session's.
    pub arn: String,
    /// The ARN of a session's role.
    pub role: Option<String>,
}

/// What is known of access keys.
#[derive(Default)]
pub struct Sessions {
    /// The role behind each key that AssumeRole gave out.
    roles: HashMap<String, String>,
    /// The keys that moto has been asked about.
    callers: HashMap<String, Caller>,
}

impl Sessions {
    pub fn role_of(&self, call: &Call) -> Option<String> {
        self.roles.get(call.access_key()?).cloned()
    }

    pub async fn caller_of(&mut self, context: Context<'_>, call: &Call) -> Answer<Caller> {
        let key = call.access_key().unwrap_or_default();
        if let Some(caller) = self.callers.get(key) {
            return Ok(caller.clone());
        }
        let root = context.moto.caller_identity(context.region, key).await?;
        let caller = Caller {
            access_key: key.to_owned(),
            principal_id: root.text("GetCallerIdentityResult/UserId").to_owned(),
            arn: root.text("GetCallerIdentityResult/Arn").to_owned(),
            role: self.role_of(call),
        };
        self.callers.insert(key.to_owned(), caller.clone());
        Ok(caller)
    }
}

pub async fn serve(context: Context<'_>, sessions: &mut Sessions, call: &Call) -> Answer<Reply> {
    if call.action != "AssumeRole" {
        return context.moto.forward(call).await;
    }
    let arn = text(&call.params, "RoleArn");
    let trust = trust(context, arn).await.unwrap_or_default();
    let statements = &trust["Statement"];
    let statements =
        (statements.as_array()).map_or(std::slice::from_ref(statements), Vec::as_slice);
    // The lab has one caller, so whom a statement names is not looked at.
    let admits = |statement: &Value| {
        let external_id = &statement["Condition"]["StringEquals"]["sts:ExternalId"];
        statement["Effect"] == "Allow"
            && !statement["Principal"]["AWS"].is_null()
            && (external_id.is_null() || *external_id == call.params["ExternalId"])
    };
    if !statements.iter().any(admits) {
        let message =
            format!("User is not authorized to perform: sts:AssumeRole on resource: {arn}");
        return Err(Refusal::new("AccessDenied", message).with_status(403));
    }
    let reply = context.moto.forward(call).await?;
    let root = reply.xml()?;
    let key = root.text("AssumeRoleResult/Credentials/AccessKeyId");
    sessions.roles.insert(key.to_owned(), arn.to_owned());
    Ok(reply)
}

async fn trust(context: Context<'_>, arn: &str) -> Option<Value> {
    let role = iam::role(context, arn.rsplit('/').next()?).await;
    let role = role.filter(|it| it.text("Arn") == arn)?;
    let policy = role.text("AssumeRolePolicyDocument");
    serde_json::from_str(policy).ok().or_else(|| {
        let (decoded, _) = form_urlencoded::parse(policy.as_bytes()).next()?;
        serde_json::from_str(&decoded).ok()
    })
}
