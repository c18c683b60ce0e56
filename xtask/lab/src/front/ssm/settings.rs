//! Service settings, of which the lab has one: Default Host Management's role.

use serde_json::{Value, json};

use crate::front::Context;
use crate::front::wire::{Answer, ensure, text};
use crate::moto::ACCOUNT;

const ID: &str = "/ssm/managed-instance/default-ec2-instance-management-role";

#[derive(Default)]
pub struct Settings(Option<String>);

impl Settings {
    pub fn serve(&mut self, context: Context<'_>, action: &str, params: &Value) -> Answer<Value> {
        let arn = format!(
            "arn:aws:ssm:{}:{ACCOUNT}:servicesetting{ID}",
            context.region
        );
        let is_known = [ID, &arn].contains(&text(params, "SettingId"));
        ensure(
            is_known,
            "ServiceSettingNotFound",
            "The lab has no such setting",
        )?;
        if action == "UpdateServiceSetting" {
            self.0 = Some(text(params, "SettingValue").to_owned());
        }
        Ok(json!({ "ServiceSetting": {
            "SettingId": ID,
            "ARN": arn,
            "SettingValue": self.0.as_deref().unwrap_or("$None"),
            "Status": if self.0.is_some() { "Customized" } else { "Default" },
        }}))
    }
}
