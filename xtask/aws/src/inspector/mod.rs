//! Each question of an audit, as one request. Listings ask for the largest page that their action gives.

mod access;
mod machines;
mod network;
mod stores;

use async_trait::async_trait;
use aws_sdk_ec2::primitives::DateTime;
use aws_sdk_iam::types::EntityType;
use jiff::Timestamp;
use onehost_core::audit::survey;
use onehost_core::model::ids::InstanceId;
use onehost_core::model::tags;
use onehost_core::provision::description::PeeringSide::{Accepter, Requester};
use onehost_core::provision::resource::{DnsRule, VpcDetail};
use onehost_engine::cloud::{Answer, Inspector, Page, Probe, Question, Reply};

use crate::Aws;
use crate::decode::{derived, page};
use crate::ec2::network::{acls, interfaces};
use crate::ec2::{LARGEST_PAGE, Query, filter};
use crate::kinds::{
    dns_association, dns_domain_list, dns_rule_group, document, flow_log, route_table,
    security_group, subnet, vpc,
};

/// The most that DescribeRouteTables takes.
const LARGEST_PAGE_OF_ROUTE_TABLES: i32 = 100;

type Answers = Reply<Page<Answer>>;
type Boxed<'a> = std::pin::Pin<Box<dyn Future<Output = Answers> + Send + 'a>>;

#[async_trait]
impl Inspector for Aws {
    async fn ask(&self, question: Question<'_>, token: Option<String>) -> Answers {
        use Question as Q;
        let Self { ec2, iam, ssm, .. } = self;
        let in_vpcs =
            |vpcs: &[String]| Query::by("vpc-id", vpcs, token.clone()).in_pages_of(LARGEST_PAGE);
        // Boxed one by one: the SDK's futures are large, and this would hold the largest for each.
        match question {
            Q::Vpcs(ids) => listed::<survey::Vpc, _>(vpc::fetch(self, in_vpcs(ids))),
            Q::Subnets(vpcs) => listed::<survey::Subnet, _>(subnet::fetch(self, in_vpcs(vpcs))),
            Q::RouteTables(vpcs) => {
                let query = in_vpcs(vpcs).in_pages_of(LARGEST_PAGE_OF_ROUTE_TABLES);
                listed::<survey::RouteTable, _>(route_table::fetch(self, query))
            }
            Q::NetworkAcls(vpcs) => listed::<survey::NetworkAcl, _>(acls(self, in_vpcs(vpcs))),
            Q::Groups(vpcs) => {
                listed::<survey::Group, _>(security_group::fetch(self, in_vpcs(vpcs)))
            }
            Q::Interfaces(vpcs) => listed::<survey::Interface, _>(interfaces(self, in_vpcs(vpcs))),
            Q::Endpoints(vpcs) => boxed(network::endpoints(self, in_vpcs(vpcs))),
            Q::RequestedPeerings(vpcs) => boxed(network::peerings(self, Requester, vpcs, token)),
            Q::AcceptedPeerings(vpcs) => boxed(network::peerings(self, Accepter, vpcs, token)),
            Q::FlowLogs(vpcs) => {
                let query = Query::by("resource-id", vpcs, token).in_pages_of(LARGEST_PAGE);
                listed::<survey::FlowLog, _>(flow_log::fetch(self, query))
            }
            Q::Rules(groups) => {
                let query = Query::by("group-id", groups, token);
                listed::<survey::GroupRule, _>(security_group::fetch_rules(self, query))
            }
            Q::PrefixList(id) => boxed(network::prefix_list(self, id, token)),
            Q::DhcpOptions(id) => boxed(network::dhcp_options(self, id)),
            Q::MirrorSessions => boxed(network::mirror_sessions(self, token)),
            Q::ResolverRules(vpc) => boxed(network::resolver_rules(self, vpc, token)),

            Q::DnsSupport(id) => flag(vpc::attribute(self, id, &VpcDetail::DnsSupport)),
            Q::DnsFailOpen(vpc) => flag(dns_association::fails_open(self, vpc)),
            Q::DnsAssociations(vpc) => boxed(network::dns_associations(self, vpc, token)),
            Q::DnsRules(group) => listed::<DnsRule, _>(dns_rule_group::rules(self, group, token)),
            Q::Domains(list) => listed::<String, _>(dns_domain_list::domains(self, list, token)),

            Q::Template { id, version } => boxed(machines::template(ec2, id, version)),
            Q::Volumes(instances) => {
                let filters = vec![filter("attachment.instance-id", instances)];
                boxed(machines::volumes(ec2, filters, token))
            }
            Q::VolumesById(ids) => boxed(machines::volumes(
                ec2,
                vec![filter("volume-id", ids)],
                token,
            )),
            Q::AllVolumes => boxed(machines::volumes(ec2, Vec::new(), token)),
            Q::RetainedVolumes(id) => boxed(machines::retained_volumes(ec2, id, token)),
            Q::LooseVolumes(fleet) => {
                let tagged = filter(&format!("tag:{}", tags::FLEET), &[fleet.to_owned()]);
                let filters = vec![tagged, filter("status", &["available".to_owned()])];
                boxed(machines::volumes(ec2, filters, token))
            }
            Q::OwnImages => boxed(machines::images(ec2, None, token)),
            Q::Images(ids) => boxed(machines::images(ec2, Some(ids), token)),
            Q::OwnSnapshots => boxed(machines::snapshots(ec2, None, token)),
            Q::Snapshots(ids) => boxed(machines::snapshots(
                ec2,
                Some(filter("snapshot-id", ids)),
                token,
            )),
            Q::SnapshotsOfVolumes(ids) => boxed(machines::snapshots(
                ec2,
                Some(filter("volume-id", ids)),
                token,
            )),
            Q::ImageSharing(id) => boxed(machines::image_sharing(ec2, id)),
            Q::SnapshotSharing(id) => boxed(machines::snapshot_sharing(ec2, id)),
            Q::DocumentSharing(name) => listed::<String, _>(document::sharing(self, name, token)),
            Q::Document { name, version } => boxed(machines::document(self, name, version)),
            Q::UserData(instance) => boxed(machines::user_data(ec2, instance)),

            Q::TablePolicy(arn) => boxed(stores::table_policy(self, arn)),
            Q::TableCopies(table) => boxed(stores::table_copies(self, table)),
            Q::TableDestinations(table) => boxed(stores::table_destinations(self, table)),
            Q::TableExpiry(table) => boxed(stores::table_expiry(self, table)),
            Q::BucketPolicy(bucket) => boxed(stores::bucket_policy(self, bucket)),
            Q::BucketGrantees(bucket) => boxed(stores::bucket_grantees(self, bucket)),
            Q::BucketReplicas(bucket) => boxed(stores::bucket_replicas(self, bucket)),

            Q::Directory => boxed(access::directory(iam, None, token)),
            Q::Roles => boxed(access::directory(iam, Some(EntityType::Role), token)),
            Q::ManagementAccount => boxed(access::management_account(self)),
            Q::AssociatedDocuments => boxed(access::associated_documents(ssm, token)),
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

fn boxed<'a>(request: impl Future<Output = Answers> + Send + 'a) -> Boxed<'a> {
    Box::pin(request)
}

/// Answers with each item of a listing as an `A`.
fn listed<'a, A: From<T> + Into<Answer> + 'a, T: 'a>(
    request: impl Future<Output = Reply<Page<T>>> + Send + 'a,
) -> Boxed<'a> {
    Box::pin(async { Ok(derived(request.await?, |it| [A::from(it).into()])) })
}

fn flag<'a>(request: impl Future<Output = Reply<Option<bool>>> + Send + 'a) -> Boxed<'a> {
    Box::pin(async { answers(request.await?, None) })
}

fn answers<T: Into<Answer>>(items: impl IntoIterator<Item = T>, next: Option<&str>) -> Answers {
    Ok(page(items.into_iter().map(Into::into), next))
}

fn time(time: Option<&DateTime>) -> Option<Timestamp> {
    Timestamp::from_second(time?.secs()).ok()
}
