//! Service Quotas. The lab reports these, and enforces only a quota of vCPUs that a fault sets.

use serde_json::json;

use super::Context;
use super::wire::{Answer, Call, Refusal, Reply, text};

/// The service, the code, AWS's default, and the value that the lab's account was raised to.
const QUOTAS: [(&str, &str, f64, Option<f64>); 4] = [
    // VPCs, and internet gateways.
    ("vpc", "L-F678F1CE", 5.0, None),
    ("vpc", "L-A4707A72", 5.0, None),
    // Elastic IP addresses, and standard on-demand vCPUs.
    ("ec2", "L-0263D0A3", 5.0, None),
    ("ec2", VCPUS, 5.0, Some(1024.0)),
];
const VCPUS: &str = "L-1216C47A";

pub async fn serve(context: Context<'_>, call: &Call) -> Answer<Reply> {
    let [service, code] = ["ServiceCode", "QuotaCode"].map(|name| text(&call.params, name));
    let quota = QUOTAS.iter().find(|it| (it.0, it.1) == (service, code));
    let value = match call.action.as_str() {
        "GetAWSDefaultServiceQuota" => quota.map(|it| it.2),
        // As on AWS, a quota may have only its default.
        "GetServiceQuota" => {
            let set = context.effects.vcpu_quota.filter(|_| code == VCPUS);
            set.map(f64::from).or(quota.and_then(|it| it.3))
        }
        _ => return context.moto.forward(call).await,
    };
    let absent = || Refusal::new("NoSuchResourceException", "The quota has no such value");
    let value = value.ok_or_else(absent)?;
    let quota = json!({"ServiceCode": service, "QuotaCode": code, "Value": value});
    Ok(Reply::from_json(call, &json!({ "Quota": quota })))
}
