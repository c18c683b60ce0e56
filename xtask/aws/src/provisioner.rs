//! Routes each kind of resource, detail and edit to its service.

use async_trait::async_trait;
use onehost_core::model::fault::Fault;
use onehost_core::model::ids::InstanceType;
use onehost_core::model::tags::Tags;
use onehost_core::provision::account::{Found, Identity, Occupant};
use onehost_core::provision::blueprint::Kind;
use onehost_core::provision::blueprint::spec::Spec;
use onehost_core::provision::plan::Edit;
use onehost_engine::cloud::{Described, Detail, OccupantKind, Page, Provisioner, Reply, Selector};

use crate::dynamodb::table;
use crate::ec2::{
    self, endpoints, flow_logs, gateways, groups, occupants, peerings, routes, subnets, templates,
    vpcs, zones,
};
use crate::ssm::{self, documents, parameters};
use crate::{Aws, iam, logs, resolver, s3, s3_lifecycle};

#[async_trait]
impl Provisioner for Aws {
    async fn identity(&self) -> Reply<Identity> {
        let caller = send!("sts:GetCallerIdentity", self.sts.get_caller_identity())?;
        let identity = caller
            .account
            .zip(caller.arn)
            .map(|(account, arn)| Identity { account, arn });
        identity.ok_or_else(|| Fault::malformed("sts:GetCallerIdentity", "account"))
    }

    async fn zones(&self) -> Reply<Vec<String>> {
        zones::list(&self.ec2).await
    }

    async fn offerings(
        &self,
        types: &[InstanceType],
        page: Option<String>,
    ) -> Reply<Page<(String, String)>> {
        zones::offerings(&self.ec2, types, page).await
    }

    async fn list(
        &self,
        kind: Kind,
        selector: &Selector,
        page: Option<String>,
    ) -> Reply<Page<Found>> {
        let (name, owner) = match selector {
            Selector::Name(name) => (name.as_str(), ""),
            Selector::Owned { name, account } => (name.as_str(), account.as_str()),
            Selector::Tags(_) | Selector::Vpc(_) => ("", ""),
        };
        let filters = ec2::filters(selector);
        match kind {
            Kind::Table => table::list(&self.dynamodb, name).await,
            Kind::Parameter => parameters::list(&self.ssm, name).await,
            Kind::LogGroup => logs::list(&self.logs, name, page).await,
            Kind::Bucket => s3::list(self, name, owner, page).await,
            Kind::Role => iam::list_role(&self.iam, name).await,
            Kind::InstanceProfile => iam::list_profile(&self.iam, name).await,
            Kind::Document => documents::list(&self.ssm, name).await,
            Kind::Vpc => vpcs::list(&self.ec2, filters, page).await,
            Kind::Peering => peerings::list(&self.ec2, filters, page).await,
            Kind::InternetGateway => gateways::list_internet(&self.ec2, filters, page).await,
            Kind::ElasticIp => gateways::list_addresses(&self.ec2, filters).await,
            Kind::RouteTable => routes::list(&self.ec2, filters, page).await,
            Kind::Subnet => subnets::list(&self.ec2, filters, page).await,
            Kind::NatGateway => gateways::list_nat(&self.ec2, filters, page).await,
            Kind::SecurityGroup => groups::list(&self.ec2, false, filters, page).await,
            Kind::DefaultSecurityGroup => groups::list(&self.ec2, true, filters, page).await,
            Kind::Endpoint => endpoints::list(&self.ec2, filters, page).await,
            Kind::FlowLog => flow_logs::list(&self.ec2, filters, page).await,
            Kind::DnsDomainList => resolver::list_domain_lists(&self.resolver, name, page).await,
            Kind::DnsRuleGroup => resolver::list_rule_groups(&self.resolver, name, page).await,
            Kind::DnsAssociation => resolver::list_associations(&self.resolver, name, page).await,
            Kind::LaunchTemplate => templates::list(&self.ec2, filters, page).await,
        }
    }

    async fn describe(
        &self,
        mut found: Found,
        detail: &Detail,
        page: Option<String>,
    ) -> Reply<Described> {
        let mut further = Vec::new();
        let it = &mut found;
        let next = match detail {
            Detail::Tags => match it.kind() {
                Kind::Table => table::read_tags(&self.dynamodb, it, page).await,
                Kind::Parameter | Kind::Document => ssm::read_tags(&self.ssm, it).await,
                Kind::LogGroup => logs::read_tags(&self.logs, it).await,
                Kind::Bucket => s3::read_tags(&self.s3, it).await,
                _ => resolver::read_tags(&self.resolver, it, page).await,
            },
            Detail::Recovery => table::read_recovery(&self.dynamodb, it).await,
            Detail::PublicAccess => s3::read_public_access(&self.s3, it).await,
            Detail::BucketPolicy => s3::read_policy(&self.s3, it).await,
            Detail::Lifecycle => s3_lifecycle::read(&self.s3, it).await,
            Detail::Objects => s3::read_objects(&self.s3, it, page).await,
            Detail::InlinePolicyNames => {
                iam::read_policy_names(&self.iam, it, page, &mut further).await
            }
            Detail::InlinePolicy(name) => iam::read_policy(&self.iam, it, name).await,
            Detail::AttachedPolicies => iam::read_attached(&self.iam, it, page).await,
            Detail::Profiles => iam::read_profiles(&self.iam, it, page).await,
            Detail::Content => documents::read_content(&self.ssm, it).await,
            Detail::Sharing => documents::read_sharing(&self.ssm, it, page).await,
            Detail::DnsSupport => vpcs::read_attribute(&self.ec2, it, false).await,
            Detail::DnsHostnames => vpcs::read_attribute(&self.ec2, it, true).await,
            Detail::RouteTable => subnets::read_route_table(&self.ec2, it, page).await,
            Detail::Rules => groups::read_rules(&self.ec2, it, page).await,
            Detail::Domains => resolver::read_domains(&self.resolver, it, page).await,
            Detail::DnsRules => resolver::read_rules(&self.resolver, it, page).await,
            Detail::FailOpen => resolver::read_fail_open(&self.resolver, it).await,
            Detail::Versions => templates::read_versions(&self.ec2, it).await,
        }?;
        Ok(Described {
            found,
            next,
            further,
        })
    }

    async fn occupants(
        &self,
        kind: OccupantKind,
        vpcs: &[String],
        page: Option<String>,
    ) -> Reply<Page<Occupant>> {
        occupants::list(self, kind, vpcs, page).await
    }

    async fn create(&self, spec: &Spec, tags: &Tags, token: &str) -> Reply<String> {
        let id = match spec {
            Spec::Table(spec) => table::create(&self.dynamodb, spec, tags).await,
            Spec::Parameter(spec) => {
                parameters::put(&self.ssm, &spec.name, &spec.text(), Some(tags))
                    .await
                    .map(|()| Some(spec.name.clone()))
            }
            Spec::LogGroup(spec) => logs::create(&self.logs, spec, tags).await,
            Spec::Bucket(spec) => s3::create(self, spec, tags).await,
            Spec::Role(spec) => iam::create_role(&self.iam, spec, tags).await,
            Spec::InstanceProfile(spec) => iam::create_profile(&self.iam, spec, tags).await,
            Spec::Document(spec) => documents::create(&self.ssm, spec, tags).await,
            Spec::Vpc(spec) => vpcs::create(&self.ec2, spec, tags).await,
            Spec::Peering(spec) => peerings::create(&self.ec2, spec, tags).await,
            Spec::InternetGateway(_) => gateways::create_internet(&self.ec2, tags).await,
            Spec::ElasticIp(_) => gateways::allocate(&self.ec2, tags).await,
            Spec::RouteTable(spec) => routes::create(&self.ec2, spec, tags, token).await,
            Spec::Subnet(spec) => subnets::create(&self.ec2, spec, tags).await,
            Spec::NatGateway(spec) => gateways::create_nat(&self.ec2, spec, tags, token).await,
            Spec::SecurityGroup(spec) => groups::create(&self.ec2, spec, tags).await,
            Spec::DefaultSecurityGroup(_) => unreachable!("AWS makes a VPC's default group"),
            Spec::Endpoint(spec) => endpoints::create(&self.ec2, spec, tags, token).await,
            Spec::FlowLog(spec) => flow_logs::create(&self.ec2, spec, tags, token).await,
            Spec::DnsDomainList(spec) => {
                resolver::create_domain_list(&self.resolver, spec, tags, token).await
            }
            Spec::DnsRuleGroup(spec) => {
                resolver::create_rule_group(&self.resolver, spec, tags, token).await
            }
            Spec::DnsAssociation(spec) => {
                resolver::associate(&self.resolver, spec, tags, token).await
            }
            Spec::LaunchTemplate(spec) => templates::create(&self.ec2, spec, tags, token).await,
        };
        id?.ok_or_else(|| Fault::malformed(&format!("creating a {}", spec.kind()), "id"))
    }

    async fn edit(&self, found: &Found, edit: &Edit, token: &str) -> Reply<()> {
        let id = found.id.as_str();
        match edit {
            Edit::Tag(tags) => self.retag(found, TagEdit::Set(tags)).await,
            Edit::Untag(keys) => self.retag(found, TagEdit::Remove(keys)).await,
            Edit::SetRecovery(on) => table::set_recovery(&self.dynamodb, id, *on).await,
            Edit::SetDeletionProtection(on) => table::set_protection(&self.dynamodb, id, *on).await,
            Edit::SetValue(parameter) => {
                parameters::put(&self.ssm, id, &parameter.text(), None).await
            }
            Edit::SetRetention(days) => logs::set_retention(&self.logs, id, *days).await,
            Edit::SetBoundary(arn) => iam::set_boundary(&self.iam, id, arn).await,
            Edit::BlockPublicAccess => s3::block_public_access(&self.s3, found).await,
            Edit::SetBucketPolicy(policy) => s3::set_policy(&self.s3, found, policy).await,
            Edit::SetLifecycle(rules) => s3_lifecycle::set(&self.s3, found, rules).await,
            Edit::DeleteObject(object) => s3::delete_object(&self.s3, found, object).await,
            Edit::SetTrust(policy) => iam::set_trust(&self.iam, id, policy).await,
            Edit::PutPolicy(name, policy) => iam::put_policy(&self.iam, id, name, policy).await,
            Edit::DeletePolicy(name) => iam::delete_policy(&self.iam, id, name).await,
            Edit::DetachPolicy(arn) => iam::detach_policy(&self.iam, id, arn).await,
            Edit::AddRole(role) => iam::add_role(&self.iam, id, role).await,
            Edit::RemoveRole(role) => iam::remove_role(&self.iam, id, role).await,
            Edit::Unshare(account) => documents::unshare(&self.ssm, id, account).await,
            Edit::SetDnsSupport(on) => vpcs::set_attribute(&self.ec2, id, Some(*on), None).await,
            Edit::SetDnsHostnames(on) => vpcs::set_attribute(&self.ec2, id, None, Some(*on)).await,
            Edit::AcceptPeering => peerings::accept(&self.ec2, id).await,
            Edit::Attach { vpc } => gateways::attach(&self.ec2, id, vpc).await,
            Edit::Detach { vpc } => gateways::detach(&self.ec2, id, vpc).await,
            Edit::CreateRoute {
                destination,
                target,
            } => routes::add(&self.ec2, id, destination, target).await,
            Edit::DeleteRoute { destination } => routes::remove(&self.ec2, id, destination).await,
            Edit::SetPublicAddresses(on) => subnets::set_public_addresses(&self.ec2, id, *on).await,
            Edit::Associate { route_table } => subnets::associate(&self.ec2, id, route_table).await,
            Edit::Reassociate {
                association,
                route_table,
            } => subnets::reassociate(&self.ec2, association, route_table).await,
            Edit::Authorize(direction, rules) => {
                groups::authorize(&self.ec2, id, *direction, rules).await
            }
            Edit::Revoke(direction, rules) => {
                groups::revoke(&self.ec2, id, *direction, rules).await
            }
            Edit::ModifyEndpoint(edit) => endpoints::modify(&self.ec2, found, edit).await,
            Edit::ReplaceDomains(domains) => {
                resolver::replace_domains(&self.resolver, id, domains).await
            }
            Edit::CreateDnsRule(rule) => {
                resolver::create_rule(&self.resolver, id, rule, token).await
            }
            Edit::DeleteDnsRule(rule) => resolver::delete_rule(&self.resolver, id, rule).await,
            Edit::SetPriority(priority) => {
                resolver::set_priority(&self.resolver, id, *priority).await
            }
            Edit::SetFailOpen { vpc, open } => {
                resolver::set_fail_open(&self.resolver, vpc, *open).await
            }
            Edit::NewVersion(template) => {
                templates::new_version(&self.ec2, id, template, token).await
            }
            Edit::SetDefaultVersion(version) => {
                templates::set_default(&self.ec2, id, version).await
            }
        }
    }

    async fn delete(&self, found: &Found) -> Reply<()> {
        let (ec2, id) = (&self.ec2, found.id.as_str());
        match found.kind() {
            Kind::Table => send!(
                "dynamodb:DeleteTable",
                self.dynamodb.delete_table().table_name(id)
            )
            .map(drop),
            Kind::Parameter => parameters::delete(&self.ssm, id).await,
            Kind::LogGroup => send!(
                "logs:DeleteLogGroup",
                self.logs.delete_log_group().log_group_name(id)
            )
            .map(drop),
            Kind::Bucket => s3::delete(&self.s3, found).await,
            Kind::Role => send!("iam:DeleteRole", self.iam.delete_role().role_name(id)).map(drop),
            Kind::InstanceProfile => send!(
                "iam:DeleteInstanceProfile",
                self.iam.delete_instance_profile().instance_profile_name(id)
            )
            .map(drop),
            Kind::Document => {
                send!("ssm:DeleteDocument", self.ssm.delete_document().name(id)).map(drop)
            }
            Kind::Vpc => send!("ec2:DeleteVpc", ec2.delete_vpc().vpc_id(id)).map(drop),
            Kind::Peering => peerings::delete(ec2, id).await,
            Kind::InternetGateway => send!(
                "ec2:DeleteInternetGateway",
                ec2.delete_internet_gateway().internet_gateway_id(id)
            )
            .map(drop),
            Kind::ElasticIp => send!(
                "ec2:ReleaseAddress",
                ec2.release_address().allocation_id(id)
            )
            .map(drop),
            Kind::RouteTable => send!(
                "ec2:DeleteRouteTable",
                ec2.delete_route_table().route_table_id(id)
            )
            .map(drop),
            Kind::Subnet => send!("ec2:DeleteSubnet", ec2.delete_subnet().subnet_id(id)).map(drop),
            Kind::NatGateway => send!(
                "ec2:DeleteNatGateway",
                ec2.delete_nat_gateway().nat_gateway_id(id)
            )
            .map(drop),
            Kind::SecurityGroup => send!(
                "ec2:DeleteSecurityGroup",
                ec2.delete_security_group().group_id(id)
            )
            .map(drop),
            Kind::DefaultSecurityGroup => unreachable!("a VPC's default group goes with the VPC"),
            Kind::Endpoint => endpoints::delete(ec2, id).await,
            Kind::FlowLog => flow_logs::delete(ec2, id).await,
            Kind::DnsDomainList => resolver::delete_domain_list(&self.resolver, id).await,
            Kind::DnsRuleGroup => resolver::delete_rule_group(&self.resolver, id).await,
            Kind::DnsAssociation => resolver::disassociate(&self.resolver, id).await,
            Kind::LaunchTemplate => send!(
                "ec2:DeleteLaunchTemplate",
                ec2.delete_launch_template().launch_template_id(id)
            )
            .map(drop),
        }
    }
}

#[derive(Clone, Copy)]
pub enum TagEdit<'a> {
    Set(&'a Tags),
    Remove(&'a [String]),
}

impl Aws {
    async fn retag(&self, found: &Found, edit: TagEdit<'_>) -> Reply<()> {
        match found.kind() {
            Kind::Table => table::retag(&self.dynamodb, found, edit).await,
            Kind::Parameter | Kind::Document => ssm::retag(&self.ssm, found, edit).await,
            Kind::LogGroup => logs::retag(&self.logs, found, edit).await,
            Kind::Bucket => s3::retag(&self.s3, found, edit).await,
            Kind::Role | Kind::InstanceProfile => iam::retag(&self.iam, found, edit).await,
            Kind::DnsDomainList | Kind::DnsRuleGroup | Kind::DnsAssociation => {
                resolver::retag(&self.resolver, found, edit).await
            }
            Kind::Vpc
            | Kind::Peering
            | Kind::InternetGateway
            | Kind::ElasticIp
            | Kind::RouteTable
            | Kind::Subnet
            | Kind::NatGateway
            | Kind::SecurityGroup
            | Kind::DefaultSecurityGroup
            | Kind::Endpoint
            | Kind::FlowLog
            | Kind::LaunchTemplate => ec2::retag(&self.ec2, &found.id, edit).await,
        }
    }
}

/// The token of a detail's next page.
pub type Next = Reply<Option<String>>;
/// The id of what was created, if the reply had one.
pub type Created = Reply<Option<String>>;
