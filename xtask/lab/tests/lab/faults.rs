use onehost_lab::{Effect, Fault};
use serde_json::json;

use crate::client::{Aws, options, up};
use crate::services::{claim, table};

/// Leaves the lab with this one fault.
pub async fn only(aws: &Aws, action: &str, times: Option<u32>, effect: Effect) {
    let fault = Fault {
        action: action.into(),
        skip: 0,
        times,
        effect,
    };
    aws.0.clear_faults().await.unwrap();
    aws.0.inject(fault).await.unwrap();
}

/// A fault strikes every client of a lab, so these share one of their own, and take turns.
#[tokio::test]
async fn faults() {
    let dir = tempfile::tempdir().unwrap();
    let aws = Aws(up(&options(dir.path())).await.unwrap());
    errors_take_each_protocols_shape(&aws).await;
    a_lost_reply_has_had_its_effect_and_is_logged(&aws).await;
    listings_can_be_cut_into_pages(&aws).await;
    a_whole_batch_counts_against_the_quota(&aws).await;
    aws.0.down().await.unwrap();
}

async fn errors_take_each_protocols_shape(aws: &Aws) {
    let denied = [
        "403 UnauthorizedOperation",
        "403 AccessDenied",
        "AccessDeniedException",
    ];
    let throttled = [
        "503 RequestLimitExceeded",
        "400 Throttling",
        "ThrottlingException",
    ];
    let custom = Effect::Error {
        code: "Odd".into(),
        message: "<&>".into(),
        status: 418,
    };
    for (effect, expected) in [
        (Effect::Deny, denied),
        (Effect::Throttle, throttled),
        (custom, ["418 Odd", "418 Odd", "Odd"]),
    ] {
        only(aws, "*", None, effect).await;
        let ec2 = aws.form("ec2", "DescribeVpcs", "").await;
        let iam = aws.form("iam", "ListRoles", "").await;
        let ssm = aws.json("ssm", "ListDocuments", json!({})).await;
        let found = [
            format!("{} {}", ec2.status, ec2.one("Response/Errors/Error/Code")),
            format!("{} {}", iam.status, iam.one("ErrorResponse/Error/Code")),
            ssm["__type"].as_str().unwrap().to_owned(),
        ];
        assert_eq!(found, expected);
    }
}

async fn a_lost_reply_has_had_its_effect_and_is_logged(aws: &Aws) {
    only(aws, "ec2:CreateVpc", Some(1), Effect::LoseReply).await;
    let refusal = aws.refusal("CreateVpc", "CidrBlock=10.9.0.0/16").await;
    assert_eq!(refusal, "InternalError");
    let call = aws.0.calls().unwrap().pop().unwrap();
    let expected = json!({
            "service": "ec2",
            "action": "CreateVpc",
            "region": "us-east-1",
            "params": {"Action": "CreateVpc", "CidrBlock": "10.9.0.0/16"},
            "status": 500,
            "error": "InternalError",
            "stale": false,
            "app": null,
            "role": null,
            "resources": {},
            "launch": null,
    });
    assert_eq!(call, expected);
    assert!(
        aws.ec2("DescribeVpcs", "")
            .await
            .text
            .contains("10.9.0.0/16")
    );
}

async fn listings_can_be_cut_into_pages(aws: &Aws) {
    let table = table(aws).await;
    claim(aws, &table, &["a", "b"], "token").await;
    tokio::join!(aws.profile(), aws.profile());
    only(aws, "*", None, Effect::PageSize(1)).await;

    let vpcs = aws.ec2("DescribeVpcs", "").await;
    assert_eq!(
        (vpcs.all("vpcId").len(), vpcs.all("nextToken").len()),
        (1, 1)
    );
    let profiles = aws.form("iam", "ListInstanceProfiles", "").await;
    assert_eq!(profiles.one("IsTruncated"), "true");
    let scan = aws.json("dynamodb", "Scan", json!({"TableName": table}));
    assert_eq!(scan.await["LastEvaluatedKey"], json!({"pk": {"S": "a"}}));
}

async fn a_whole_batch_counts_against_the_quota(aws: &Aws) {
    only(aws, "*", None, Effect::VcpuQuota(5)).await;
    let network = aws.network().await;
    // Each instance has two vCPUs.
    for (count, code) in [(3, "VcpuLimitExceeded"), (2, ""), (1, "VcpuLimitExceeded")] {
        let fields = network.launch(&format!("InstanceType=t3.micro MaxCount={count}"));
        assert_eq!(aws.refusal("RunInstances", &fields).await, code, "{count}");
    }
}
