use onehost_lab::{Effect, Fault};
use serde_json::{Value, json};

use crate::client::{Aws, options, unique, up};

fn content(line: &str) -> String {
    let step =
        json!({"action": "aws:runShellScript", "name": "run", "inputs": {"runCommand": [line]}});
    let parameters = json!({"nonce": {"type": "String", "allowedPattern": "^[0-9a-f]+$"}});
    json!({"schemaVersion": "2.2", "parameters": parameters, "mainSteps": [step]}).to_string()
}

async fn create(aws: &Aws, name: &str, line: &str) -> Value {
    let params = json!({
        "Name": name,
        "Content": content(line),
        "DocumentType": "Command",
        "Tags": [{"Key": "name", "Value": name}],
    });
    aws.json("ssm", "CreateDocument", params).await
}

/// A host, and a SendCommand to it that is in order.
pub async fn command(aws: &Aws) -> (String, Value) {
    let profile = format!("IamInstanceProfile.Name={}", aws.profile().await);
    let host = aws.launch(&aws.network().await, &profile).await;
    let name = format!("onehost-{}-unheard", unique());
    let document = create(aws, &name, "echo {{nonce}}").await;
    let params = json!({
        "InstanceIds": [host],
        "DocumentName": name,
        "DocumentVersion": "1",
        "DocumentHash": document["DocumentDescription"]["Hash"],
        "Parameters": {"nonce": ["abc"]},
    });
    (host, params)
}

/// Sends a command, and returns the parameters that read its result.
async fn send(aws: &Aws, params: Value) -> Value {
    let sent = aws.json("ssm", "SendCommand", params).await;
    let command = &sent["Command"];
    let read = json!({"CommandId": command["CommandId"], "InstanceId": command["InstanceIds"][0]});
    let first = aws.json("ssm", "GetCommandInvocation", read.clone()).await;
    assert_eq!(first["__type"], "InvocationDoesNotExist");
    assert!(command.is_object(), "{sent}");
    read
}

async fn ended(aws: &Aws, read: &Value) -> Value {
    loop {
        let reply = aws.json("ssm", "GetCommandInvocation", read.clone()).await;
        if reply["Status"] != "Pending" && reply["Status"] != "InProgress" {
            return reply;
        }
    }
}

#[tokio::test]
async fn what_was_not_recorded_fails_and_says_so() {
    let aws = Aws::shared().await;
    let (host, params) = command(&aws).await;
    let result = ended(&aws, &send(&aws, params).await).await;
    assert_eq!(result["Status"], "Failed");
    let stderr = result["StandardErrorContent"].as_str().unwrap();
    assert!(stderr.contains("unheard document was not recorded"));

    let error = aws.0.exec(&host, &["unheard".into()]).await.unwrap_err();
    assert!(error.to_string().contains("`unheard` was not recorded"));
    let error = aws.0.exec("i-1", &["true".into()]).await.unwrap_err();
    assert_eq!(error.to_string(), "the lab has no instance \"i-1\"");
}

#[tokio::test]
async fn a_command_is_checked_before_it_is_accepted() {
    let aws = Aws::shared().await;
    let (host, params) = command(&aws).await;
    let no_profile = aws.launch(&aws.network().await, "").await;
    let refusal = async |name: &str, value: Value| {
        let mut params = params.clone();
        params[name] = value;
        aws.json("ssm", "SendCommand", params).await["__type"].take()
    };
    let too_long = json!({"nonce": ["a".repeat(65_500)]});
    for (name, value, code) in [
        ("DocumentName", json!("absent"), "InvalidDocument"),
        ("DocumentHash", json!("0".repeat(64)), "InvalidDocument"),
        ("DocumentVersion", json!("2"), "InvalidDocumentVersion"),
        ("Parameters", json!({"nonce": ["a;b"]}), "InvalidParameters"),
        ("Parameters", too_long, "MaxDocumentSizeExceeded"),
        ("TimeoutSeconds", json!(29), "ValidationException"),
        ("InstanceIds", json!([host, "i-1"]), "InvalidInstanceId"),
        ("InstanceIds", json!([no_profile]), "InvalidInstanceId"),
    ] {
        assert_eq!(refusal(name, value).await, code, "{name}");
    }
    assert!(
        refusal("DocumentVersion", json!("$DEFAULT"))
            .await
            .is_null()
    );
    aws.change("TerminateInstances", &host).await;
    assert_eq!(refusal("Comment", json!("")).await, "InvalidInstanceId");
}

#[tokio::test]
async fn a_stopped_host_accepts_a_command_that_it_may_never_get() {
    let aws = Aws::shared().await;
    let (host, params) = command(&aws).await;
    aws.change("StopInstances", &host).await;
    let read = send(&aws, params).await;
    let waiting = aws.json("ssm", "GetCommandInvocation", read.clone()).await;
    assert_eq!(waiting["Status"], "Pending");
    assert_eq!(waiting["ResponseCode"], -1);

    aws.change("TerminateInstances", &host).await;
    let result = ended(&aws, &read).await;
    assert_eq!(result["StatusDetails"], "DeliveryTimedOut");
}

#[tokio::test]
async fn documents_are_limited_in_size_and_listed_by_prefix_or_tag() {
    let aws = Aws::shared().await;
    let prefix = unique();
    let names = ["a", "b"].map(|kind| format!("{prefix}-{kind}"));
    let too_long = create(&aws, &names[0], &"#".repeat(65_500)).await;
    assert_eq!(too_long["__type"], "MaxDocumentSizeExceeded");
    for name in &names {
        create(&aws, name, "true").await;
    }
    for (key, value, count) in [("Name", &prefix, 2), ("tag:name", &names[1], 1)] {
        let filters = json!({"Filters": [{"Key": key, "Values": [value]}]});
        let listed = aws.json("ssm", "ListDocuments", filters).await;
        assert_eq!(
            listed["DocumentIdentifiers"].as_array().unwrap().len(),
            count
        );
        assert_eq!(listed.get("NextToken"), None);
    }
}

#[tokio::test]
async fn a_delayed_result_is_absent_then_pending_then_in_progress() {
    let dir = tempfile::tempdir().unwrap();
    let aws = Aws(up(&options(dir.path())).await.unwrap());
    let (_, params) = command(&aws).await;
    let mut seen = Vec::new();
    for (reads, millis) in [(6, 0), (0, 3_600_000)] {
        let effect = Effect::DelayResult { reads, millis };
        let fault = Fault {
            action: "ssm:*".into(),
            skip: 0,
            times: Some(1),
            effect,
        };
        aws.0.inject(fault).await.unwrap();
        let read = send(&aws, params.clone()).await;
        for _ in 0..5 {
            let reply = aws.json("ssm", "GetCommandInvocation", read.clone()).await;
            seen.push(reply.get("Status").unwrap_or(&reply["__type"]).clone());
        }
        if millis == 0 {
            assert_eq!(ended(&aws, &read).await["Status"], "Failed");
        }
    }
    let absent = "InvocationDoesNotExist";
    assert_eq!(
        seen[..5],
        [absent, "Pending", "Pending", "InProgress", "InProgress"]
    );
    assert_eq!(seen[5..], [absent; 5]);
    aws.0.down().await.unwrap();
}
