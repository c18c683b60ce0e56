//! Each question of an audit, as one request.

mod access;
mod dns;
mod machines;
mod network;

use async_trait::async_trait;
use aws_sdk_ec2::primitives::DateTime;
use jiff::Timestamp;
use onehost_core::model::ids::InstanceId;
use onehost_engine::cloud::{Answer, Inspector, Page, Probe, Question, Reply};

use crate::Aws;

type Answers = Reply<Page<Answer>>;

#[async_trait]
impl Inspector for Aws {
    async fn ask(&self, question: Question<'_>, token: Option<String>) -> Answers {
        use Question as Q;
        let Self {
            ec2,
            iam,
            resolver,
            ssm,
            ..
        } = self;
        // Boxed one by one: the SDK's futures are large, and this would hold the largest for each.
        match question {
            Q::Vpcs(vpcs) => boxed(network::vpcs(ec2, vpcs, token)),
            Q::Subnets(vpcs) => boxed(network::subnets(ec2, vpcs, token)),
            Q::RouteTables(vpcs) => boxed(network::route_tables(ec2, vpcs, token)),
            Q::NetworkAcls(vpcs) => boxed(network::acls(ec2, vpcs, token)),
            Q::Groups(vpcs) => boxed(network::groups(ec2, vpcs, token)),
            Q::Interfaces(vpcs) => boxed(network::interfaces(ec2, vpcs, token)),
            Q::Endpoints(vpcs) => boxed(network::endpoints(ec2, vpcs, token)),
            Q::RequestedPeerings(vpcs) => boxed(network::peerings(ec2, true, vpcs, token)),
            Q::AcceptedPeerings(vpcs) => boxed(network::peerings(ec2, false, vpcs, token)),
            Q::FlowLogs(vpcs) => boxed(network::flow_logs(ec2, vpcs, token)),
            Q::Rules(groups) => boxed(network::rules(ec2, groups, token)),
            Q::PrefixList(id) => boxed(network::prefix_list(ec2, id, token)),

            Q::DnsSupport(vpc) => boxed(dns::support(ec2, vpc)),
            Q::DnsFailOpen(vpc) => boxed(dns::fail_open(resolver, vpc)),
            Q::DnsAssociations(vpc) => boxed(dns::associations(resolver, vpc, token)),
            Q::DnsRules(group) => boxed(dns::rules(resolver, group, token)),
            Q::Domains(list) => boxed(dns::domains(resolver, list, token)),

            Q::Template { id, version } => boxed(machines::template(ec2, id, version)),
            Q::Volumes(instances) => boxed(machines::volumes(ec2, instances, token)),
            Q::OwnImages => boxed(machines::images(ec2, None, token)),
            Q::Images(ids) => boxed(machines::images(ec2, Some(ids), token)),
            Q::Snapshots(ids) => boxed(machines::snapshots(ec2, "snapshot-id", ids, token)),
            Q::SnapshotsOfVolumes(ids) => boxed(machines::snapshots(ec2, "volume-id", ids, token)),
            Q::ImageSharing(id) => boxed(machines::image_sharing(ec2, id)),
            Q::SnapshotSharing(id) => boxed(machines::snapshot_sharing(ec2, id)),
            Q::DocumentSharing(name) => boxed(machines::document_sharing(ssm, name, token)),
            Q::Document(name) => boxed(machines::document(ssm, name)),
            Q::UserData(instance) => boxed(machines::user_data(ec2, instance)),

            Q::Directory => boxed(access::directory(iam, token)),
            Q::DefaultVersion(arn) => boxed(access::default_version(iam, arn)),
            Q::Policy { arn, version } => boxed(access::policy(iam, arn, version)),
            Q::DefaultHostRole => boxed(access::default_host_role(ssm)),
            Q::CommandsSince(since) => boxed(access::runs(ssm, None, Some(since), token)),
            Q::Runs(command) => boxed(access::runs(ssm, Some(command), None, token)),
            Q::OpenSessions => boxed(access::sessions(ssm, None, token)),
            Q::SessionsSince(since) => boxed(access::sessions(ssm, Some(since), token)),
        }
        .await
    }

    async fn probe(
        &self,
        probe: Probe<'_>,
        instances: &[InstanceId],
        delivery_seconds: u32,
    ) -> Reply<String> {
        crate::ssm::commands::probe(&self.ssm, probe, instances, delivery_seconds).await
    }
}

fn boxed<'a>(
    request: impl Future<Output = Answers> + Send + 'a,
) -> std::pin::Pin<Box<dyn Future<Output = Answers> + Send + 'a>> {
    Box::pin(request)
}

fn answers<T: Into<Answer>>(items: impl IntoIterator<Item = T>, next: Option<&str>) -> Answers {
    Ok(crate::page(items.into_iter().map(Into::into), next))
}

fn given(text: Option<&str>) -> Option<String> {
    text.filter(|text| !text.is_empty()).map(str::to_owned)
}

fn time(time: Option<&DateTime>) -> Option<Timestamp> {
    Timestamp::from_second(time?.secs()).ok()
}
