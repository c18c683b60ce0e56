//! The list of kinds. Each has a file here, and one in `onehost-aws`.

mod alarm;
mod bucket;
mod default_security_group;
mod dns_association;
mod dns_domain_list;
mod dns_rule_group;
mod document;
mod elastic_ip;
mod endpoint;
mod flow_log;
mod instance_profile;
mod internet_gateway;
mod launch_template;
mod load_balancer;
mod log_group;
mod nat_gateway;
mod parameter;
mod peering;
mod query_log;
mod role;
mod route_table;
mod scaling_group;
mod security_group;
mod signing_key;
mod subnet;
mod table;
mod target_group;
mod transit_attachment;
mod vpc;

use std::collections::BTreeMap;
use std::convert::Infallible;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use self::{
    alarm::*, bucket::*, default_security_group::*, dns_association::*, dns_domain_list::*,
    dns_rule_group::*, document::*, elastic_ip::*, endpoint::*, flow_log::*, instance_profile::*,
    internet_gateway::*, launch_template::*, load_balancer::*, log_group::*, nat_gateway::*,
    parameter::*, peering::*, query_log::*, role::*, route_table::*, scaling_group::*,
    security_group::*, signing_key::*, subnet::*, table::*, target_group::*, transit_attachment::*,
    vpc::*,
};
// What the kinds' files share. Each takes it with `use super::*`.
use super::field::{
    Field, FieldValue, Member, Resolve, Resolver, Scalar, changed, differing, fields, minus,
    same_set, without_references,
};
use super::{Charge, Declaration, DryRun, Handles, Json, Lookup, ResourceKind, Text};
use crate::model::ids::{FleetName, Region};
use crate::model::tags::Tags;

super::dispatch::define_kinds! {
    Table(Table),
    Parameter(Parameter),
    LogGroup(LogGroup),
    SigningKey(SigningKey),
    Bucket(Bucket<T>),
    Role(Role),
    InstanceProfile(InstanceProfile<T>),
    Document(Document),
    Vpc(Vpc),
    Peering(Peering<T>),
    InternetGateway(InternetGateway<T>),
    ElasticIp(ElasticIp),
    RouteTable(RouteTable<T>),
    Subnet(Subnet<T>),
    NatGateway(NatGateway<T>),
    TransitAttachment(TransitAttachment<T>),
    SecurityGroup(SecurityGroup<T>),
    DefaultSecurityGroup(DefaultSecurityGroup<T>),
    Endpoint(Endpoint<T>),
    FlowLog(FlowLog<T>),
    DnsDomainList(DnsDomainList<T>),
    DnsRuleGroup(DnsRuleGroup<T>),
    DnsAssociation(DnsAssociation<T>),
    QueryLog(QueryLog<T>),
    LaunchTemplate(Box<LaunchTemplate<T>>),
    TargetGroup(TargetGroup<T>),
    LoadBalancer(LoadBalancer<T>),
    ScalingGroup(ScalingGroup<T>),
    Alarm(Alarm),
}
