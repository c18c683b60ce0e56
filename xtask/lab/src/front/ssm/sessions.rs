//! Session Manager's history. A session here is only a record, and carries nothing.

use serde_json::{Value, json};

use crate::front::Context;
use crate::front::wire::{Answer, ensure, text};
use crate::moto::ACCOUNT;

#[derive(Default)]
pub struct Sessions(Vec<Value>);

impl Sessions {
    pub fn serve(&mut self, context: Context<'_>, action: &str, params: &Value) -> Answer<Value> {
        match action {
            "StartSession" => {
                let target = text(params, "Target");
                let is_known = context.rack.host_in(context.region, target).is_some();
                ensure(
                    is_known,
                    "TargetNotConnected",
                    format!("{target} is not connected"),
                )?;
                let id = format!("lab-{}", uuid::Uuid::new_v4().simple());
                self.0.push(json!({
                    "SessionId": id,
                    "Target": target,
                    "Status": "Connected",
                    "StartDate": jiff::Timestamp::now().as_second(),
                    "Owner": format!("arn:aws:iam::{ACCOUNT}:user/lab"),
                }));
                Ok(json!({ "SessionId": id }))
            }
            "TerminateSession" => {
                let named = self
                    .0
                    .iter_mut()
                    .filter(|it| it["SessionId"] == params["SessionId"]);
                named.for_each(|session| session["Status"] = "Terminated".into());
                Ok(json!({ "SessionId": params["SessionId"] }))
            }
            _ => {
                let (after, ended) = (super::invoked_after(params)?, params["State"] == "History");
                let listed = (self.0.iter()).filter(|it| {
                    (it["Status"] == "Terminated") == ended
                        && it["StartDate"].as_i64() >= Some(after)
                });
                let items = listed.map(|it| (text(it, "SessionId").to_owned(), it.clone()));
                super::paged(context, params, 200, "Sessions", items.collect())
            }
        }
    }
}
