//! CloudTrail's records and LookupEvents. Each test has its own lab, because all lookups share one rate limit.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use onehost_lab::Effect;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::client::{Aws, DEBIAN, options, up};
use crate::commands::command;
use crate::faults::only;

async fn own_lab() -> (TempDir, Aws) {
    let dir = tempfile::tempdir().unwrap();
    let aws = Aws(up(&options(dir.path())).await.unwrap());
    (dir, aws)
}

/// Repeats a lookup until the rate limit admits it.
async fn lookup(aws: &Aws, params: Value) -> Value {
    loop {
        let reply = aws.json("cloudtrail", "LookupEvents", params.clone()).await;
        if reply["__type"] != "ThrottlingException" {
            return reply;
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

fn named(name: &str) -> Value {
    json!({"LookupAttributes": [{"AttributeKey": "EventName", "AttributeValue": name}]})
}

fn records(page: &Value) -> Vec<Value> {
    let events = page["Events"].as_array();
    let events = events.unwrap_or_else(|| panic!("{page}")).iter();
    events
        .map(|it| serde_json::from_str(it["CloudTrailEvent"].as_str().unwrap()).unwrap())
        .collect()
}

/// The request and the response of the newest record that has this name.
fn newest<'a>(records: &'a [Value], name: &str) -> (&'a Value, &'a Value) {
    let record = records.iter().find(|it| it["eventName"] == name).unwrap();
    (&record["requestParameters"], &record["responseElements"])
}

async fn tag(aws: &Aws, resource: &str, value: usize) {
    let fields = format!("ResourceId.1={resource} Tag.1.Key=n Tag.1.Value={value}");
    aws.ec2("CreateTags", &fields).await;
}

#[tokio::test]
async fn ec2s_requests_are_recorded_in_cloudtrails_shapes() {
    let (_dir, aws) = own_lab().await;
    let network = aws.network().await;
    let host = aws
        .launch(&network, "ClientToken=t UserData=c2VjcmV0")
        .await;
    let volume = aws.instance(&host).await.one("volumeId");
    tag(&aws, &host, 1).await;
    let fields = format!("ResourceId.1={host} Tag.1.Key=n");
    aws.ec2("DeleteTags", &fields).await;
    let fields = format!("VolumeId={volume}");
    let snapshot = aws.ec2("CreateSnapshot", &fields).await.one("snapshotId");
    let fields = format!("InstanceSpecification.InstanceId={host}");
    let of_set = aws.ec2("CreateSnapshots", &fields).await.one("snapshotId");
    aws.change("StopInstances", &host).await;
    while aws.instance(&host).await.one("instanceState/name") != "stopped" {}
    let fields = format!("InstanceId={host} Name=copy");
    let image = aws.ec2("CreateImage", &fields).await.one("imageId");
    aws.change("TerminateInstances", &host).await;

    let all = records(&lookup(&aws, json!({})).await);
    let (request, response) = newest(&all, "RunInstances");
    assert_eq!(request["clientToken"], "t");
    assert_eq!(request["userData"], "<sensitiveDataRemoved>");
    let interface = &request["networkInterfaceSet"]["items"][0];
    assert_eq!(interface["subnetId"], network.subnet);
    let instance = &response["instancesSet"]["items"][0];
    let found = ["instanceId", "subnetId", "vpcId", "imageId", "clientToken"];
    assert_eq!(
        found.map(|name| &instance[name]),
        [&*host, &network.subnet, &network.vpc, DEBIAN, "t"]
    );
    for (name, tag) in [
        ("CreateTags", json!({"key": "n", "value": "1"})),
        ("DeleteTags", json!({"key": "n"})),
    ] {
        let resources = json!({"items": [{"resourceId": host}]});
        let expected = json!({"resourcesSet": resources, "tagSet": {"items": [tag]}});
        assert_eq!(*newest(&all, name).0, expected);
    }
    let (request, response) = newest(&all, "CreateSnapshot");
    assert_eq!(request["volumeId"], volume);
    assert_eq!(response["snapshotId"], snapshot);
    let (request, response) = newest(&all, "CreateSnapshots");
    let source = &request["CreateSnapshotsRequest"]["InstanceSpecification"];
    assert_eq!(source["InstanceId"], host);
    let made = &response["CreateSnapshotsResponse"]["snapshotSet"]["item"];
    assert_eq!(made["snapshotId"], of_set);
    let (request, response) = newest(&all, "CreateImage");
    assert_eq!(request["instanceId"], host);
    assert_eq!(response["imageId"], image);
    let (request, response) = newest(&all, "TerminateInstances");
    assert_eq!(request["instancesSet"]["items"][0]["instanceId"], host);
    let before = &response["instancesSet"]["items"][0]["previousState"];
    assert_eq!(*before, json!({"code": 80, "name": "stopped"}));

    let page = lookup(&aws, named("RunInstances")).await;
    let [record] = &records(&page)[..] else {
        panic!("{page}")
    };
    assert_eq!(record["eventSource"], "ec2.amazonaws.com");
    assert_eq!(record["awsRegion"], "us-east-1");
    let (event, time) = (&page["Events"][0], record["eventTime"].as_str().unwrap());
    let time: Timestamp = time.parse().unwrap();
    assert_eq!(time.subsec_nanosecond(), 0);
    assert_eq!(event["EventTime"], time.as_second());
    assert_eq!(event["EventId"], record["eventID"]);
    let resource = json!({"ResourceType": "AWS::EC2::Instance", "ResourceName": host});
    assert!(event["Resources"].as_array().unwrap().contains(&resource));
    aws.0.down().await.unwrap();
}

#[tokio::test]
async fn a_record_names_its_caller_and_hides_a_commands_parameters() {
    let (_dir, aws) = own_lab().await;
    let (host, mut params) = command(&aws).await;
    params["Comment"] = "why".into();
    let sent = aws.json("ssm", "SendCommand", params.clone()).await;

    let trust = r#"{"Statement":[{"Effect":"Allow","Principal":{"AWS":"*"}}]}"#;
    let fields = format!("RoleName=operator Path=/team/ AssumeRolePolicyDocument={trust}");
    let role = aws.form("iam", "CreateRole", &fields).await.one("Arn");
    let fields = format!("RoleArn={role} RoleSessionName=ada");
    let key = aws.form("sts", "AssumeRole", &fields).await;
    let headers = [
        ("content-type", "application/x-amz-json-1.1"),
        ("x-amz-target", "AmazonSSM.StartSession"),
        ("user-agent", "sdk app/shown"),
        ("x-amz-user-agent", "sdk app/ignored"),
    ];
    let body = json!({"Target": host}).to_string();
    aws.post_as(&key.one("AccessKeyId"), "ssm", &headers, body)
        .await;

    let page = lookup(&aws, json!({})).await;
    let all = records(&page);
    let (request, response) = newest(&all, "SendCommand");
    let expected = json!({
        "instanceIds": [host],
        "documentName": params["DocumentName"],
        "documentVersion": "1",
        "documentHash": params["DocumentHash"],
        "comment": "why",
        "parameters": "HIDDEN_DUE_TO_SECURITY_REASONS",
        "interactive": false,
    });
    assert_eq!(*request, expected);
    let command = &response["command"];
    assert_eq!(command["commandId"], sent["Command"]["CommandId"]);
    assert_eq!(command["parameters"], expected["parameters"]);
    let user = aws.form("sts", "GetCallerIdentity", "").await.one("Arn");
    assert_eq!(all[1]["userIdentity"]["type"], "IAMUser");
    assert_eq!(all[1]["userIdentity"]["arn"], user);

    assert_eq!(all[0]["requestParameters"], json!({"target": host}));
    assert_eq!(all[0]["userAgent"], "sdk app/shown");
    assert_eq!(page["Events"][0]["Username"], "ada");
    let identity = &all[0]["userIdentity"];
    assert_eq!(identity["type"], "AssumedRole");
    let session = "arn:aws:sts::123456789012:assumed-role/operator/ada";
    assert_eq!(identity["arn"], session);
    assert_eq!(identity["sessionContext"]["sessionIssuer"]["arn"], role);
    aws.0.down().await.unwrap();
}

#[tokio::test]
async fn a_refusal_is_recorded_as_an_error_and_a_lost_reply_as_a_success() {
    let (_dir, aws) = own_lab().await;
    let launch = aws.network().await.launch("");
    aws.refusal("RunInstances", &format!("{launch} DryRun=true"))
        .await;
    only(&aws, "*", Some(2), Effect::Deny).await;
    aws.refusal("RunInstances", &launch).await;
    aws.json("ssm", "StartSession", json!({"Target": "i-1"}))
        .await;
    only(&aws, "*", Some(1), Effect::LoseReply).await;
    assert_eq!(aws.refusal("RunInstances", &launch).await, "InternalError");

    let all = records(&lookup(&aws, json!({})).await);
    let outcomes = all.iter().map(|it| {
        let has = |name| it[name].is_object();
        let code = it["errorCode"].as_str();
        (code, has("requestParameters"), has("responseElements"))
    });
    let expected = [
        (None, true, true),
        (Some("AccessDenied"), false, false),
        (Some("Client.UnauthorizedOperation"), true, false),
        (Some("Client.DryRunOperation"), true, false),
    ];
    assert_eq!(Vec::from_iter(outcomes), expected);
    aws.0.down().await.unwrap();
}

#[tokio::test]
async fn lookups_are_paged_newest_first_within_their_times() {
    let (_dir, aws) = own_lab().await;
    let vpc = aws.network().await.vpc;
    for value in 0..52 {
        tag(&aws, &vpc, value).await;
    }
    let values = |page: &Value| -> Vec<usize> {
        let tags = records(page).into_iter();
        let tags = tags.map(|it| it["requestParameters"]["tagSet"]["items"][0].clone());
        tags.map(|it| it["value"].as_str().unwrap().parse().unwrap())
            .collect()
    };
    let mut params = named("CreateTags");
    let first = lookup(&aws, params.clone()).await;
    assert_eq!(values(&first), Vec::from_iter((2..52).rev()));
    // An event that arrives between two pages shifts neither.
    tag(&aws, &vpc, 52).await;
    params["NextToken"] = first["NextToken"].clone();
    let last = lookup(&aws, params).await;
    assert_eq!((values(&last), last.get("NextToken")), (vec![1, 0], None));

    let time = last["Events"][1]["EventTime"].as_i64().unwrap();
    let within = json!({"StartTime": time, "EndTime": time});
    assert!(!values(&lookup(&aws, within).await).is_empty());
    for outside in [
        json!({"EndTime": time - 1}),
        json!({"StartTime": time + 3600}),
    ] {
        assert_eq!(lookup(&aws, outside).await, json!({"Events": []}));
    }

    let one = &named("CreateTags")["LookupAttributes"][0];
    for (params, code) in [
        (json!({"StartTime": 2, "EndTime": 1}), "TimeRange"),
        (json!({"LookupAttributes": [one, one]}), "LookupAttributes"),
        (json!({"MaxResults": 51}), "MaxResults"),
        (json!({"NextToken": first["NextToken"]}), "NextToken"),
    ] {
        let reply = lookup(&aws, params).await;
        assert_eq!(reply["__type"], format!("Invalid{code}Exception"));
    }
    aws.0.down().await.unwrap();
}

#[tokio::test]
async fn lookups_are_limited_to_two_a_second_and_logged_and_meet_faults() {
    let (_dir, aws) = own_lab().await;
    let once = || aws.json("cloudtrail", "LookupEvents", json!({}));
    let (start, mut admitted) = (Instant::now(), 0);
    while once().await.get("Events").is_some() {
        admitted += 1;
        assert!(admitted <= 2 + start.elapsed().as_millis() / 500);
    }
    assert!(admitted >= 2);
    let call = aws.0.calls().unwrap().pop().unwrap();
    assert_eq!(
        ["service", "action", "error"].map(|name| &call[name]),
        ["cloudtrail", "LookupEvents", "ThrottlingException"]
    );

    let vpc = aws.network().await.vpc;
    only(&aws, "*", None, Effect::StaleReads { reads: 1 }).await;
    tag(&aws, &vpc, 0).await;
    assert_eq!(records(&lookup(&aws, json!({})).await).len(), 1);
    tag(&aws, &vpc, 1).await;
    for seen in [1, 2] {
        assert_eq!(records(&lookup(&aws, json!({})).await).len(), seen);
    }
    for size in [0, 1] {
        only(&aws, "cloudtrail:*", None, Effect::PageSize(size)).await;
        let page = lookup(&aws, json!({})).await;
        assert_eq!(records(&page).len(), size as usize);
        assert!(page["NextToken"].is_string());
    }
    only(&aws, "cloudtrail:LookupEvents", None, Effect::Deny).await;
    assert_eq!(once().await["__type"], "AccessDeniedException");
    aws.0.down().await.unwrap();
}
