//! Whom the ledger and the bucket are open to, and where they are copied.

use aws_sdk_dynamodb::types::{DestinationStatus, TimeToLiveStatus};
use onehost_core::model::fault::Fault;
use onehost_engine::cloud::{OwnBucket, Reply};

use super::{Answers, answers};
use crate::Aws;
use crate::decode::{json_or_text, text};

/// For a setting that AWS reports as an error when it is absent.
fn unless_absent<T>(reply: Reply<T>, code: &str) -> Reply<Option<T>> {
    match reply {
        Err(fault) if fault.code == code => Ok(None),
        reply => reply.map(Some),
    }
}

pub(crate) async fn table_policy(aws: &Aws, arn: &str) -> Answers {
    let request = aws.dynamodb.get_resource_policy().resource_arn(arn);
    let reply = unless_absent(
        send!("dynamodb:GetResourcePolicy", request),
        "PolicyNotFoundException",
    )?;
    answers(
        reply.and_then(|it| it.policy).map(|it| json_or_text(&it)),
        None,
    )
}

pub(crate) async fn table_copies(aws: &Aws, name: &str) -> Answers {
    let reply = send!(
        "dynamodb:DescribeTable",
        aws.dynamodb.describe_table().table_name(name)
    )?;
    let table = (reply.table).ok_or_else(|| Fault::malformed("dynamodb:DescribeTable", "table"))?;
    let stream = (table
        .stream_specification()
        .filter(|it| it.stream_enabled()))
    .map(|_| "a stream".to_owned());
    let replicas =
        (table.replicas().iter()).map(|it| format!("a replica in {}", text(it.region_name())));
    answers(stream.into_iter().chain(replicas), None)
}

pub(crate) async fn table_destinations(aws: &Aws, name: &str) -> Answers {
    let request = (aws.dynamodb.describe_kinesis_streaming_destination()).table_name(name);
    let reply = send!("dynamodb:DescribeKinesisStreamingDestination", request)?;
    let all = reply.kinesis_data_stream_destinations().iter();
    let on = all.filter(|it| it.destination_status() != Some(&DestinationStatus::Disabled));
    answers(on.map(|it| text(it.stream_arn())), None)
}

pub(crate) async fn table_expiry(aws: &Aws, name: &str) -> Answers {
    let request = aws.dynamodb.describe_time_to_live().table_name(name);
    let setting = send!("dynamodb:DescribeTimeToLive", request)?.time_to_live_description;
    let on = setting.filter(|it| it.time_to_live_status() != Some(&TimeToLiveStatus::Disabled));
    answers(on.map(|it| text(it.attribute_name())), None)
}

pub(crate) async fn bucket_policy(aws: &Aws, OwnBucket { name, owner }: OwnBucket<'_>) -> Answers {
    let request = (aws.s3.get_bucket_policy().bucket(name)).expected_bucket_owner(owner);
    let reply = unless_absent(send!("s3:GetBucketPolicy", request), "NoSuchBucketPolicy")?;
    answers(
        reply.and_then(|it| it.policy).map(|it| json_or_text(&it)),
        None,
    )
}

pub(crate) async fn bucket_grantees(
    aws: &Aws,
    OwnBucket { name, owner }: OwnBucket<'_>,
) -> Answers {
    let request = (aws.s3.get_bucket_acl().bucket(name)).expected_bucket_owner(owner);
    let reply = send!("s3:GetBucketAcl", request)?;
    let own = reply.owner().and_then(|it| it.id());
    let grantees = reply.grants().iter().filter_map(|it| it.grantee());
    let others = grantees.filter(|it| own.is_none() || it.id() != own);
    answers(
        others.map(|it| text(it.uri().or(it.id()).or(it.email_address()))),
        None,
    )
}

pub(crate) async fn bucket_replicas(
    aws: &Aws,
    OwnBucket { name, owner }: OwnBucket<'_>,
) -> Answers {
    let request = (aws.s3.get_bucket_replication().bucket(name)).expected_bucket_owner(owner);
    let reply = send!("s3:GetReplicationConfiguration", request);
    let reply = unless_absent(reply, "ReplicationConfigurationNotFoundError")?;
    let rules = reply
        .and_then(|it| it.replication_configuration)
        .map(|it| it.rules);
    let destination = |rule: aws_sdk_s3::types::ReplicationRule| {
        rule.destination.map(|it| it.bucket).unwrap_or_default()
    };
    answers(rules.into_iter().flatten().map(destination), None)
}
