//! The list of kinds. Each has a file here with its requests, and one in core.

#![warn(clippy::wildcard_enum_match_arm)]

mod alarm;
mod bucket;
mod default_security_group;
pub(crate) mod dns_association;
pub(crate) mod dns_domain_list;
pub(crate) mod dns_rule_group;
pub(crate) mod document;
mod elastic_ip;
pub(crate) mod endpoint;
pub(crate) mod flow_log;
mod instance_profile;
pub(crate) mod internet_gateway;
pub(crate) mod launch_template;
mod load_balancer;
mod log_group;
pub(crate) mod nat_gateway;
pub(crate) mod parameter;
pub(crate) mod peering;
mod query_log;
mod role;
pub(crate) mod route_table;
pub(crate) mod scaling_group;
pub(crate) mod security_group;
mod signing_key;
pub(crate) mod subnet;
mod table;
mod target_group;
pub(crate) mod transit_attachment;
pub(crate) mod vpc;

// What the kinds' files share. Each takes it with `use super::*`.
use aws_sdk_ec2::types::ResourceType;
use onehost_core::model::fault::Fault;
use onehost_core::model::tags::Tags;
use onehost_core::provision::account::{Found, Phase};
use onehost_core::provision::description;
use onehost_core::provision::resource::*;
use onehost_engine::cloud::{Page, Reply, Selector};

use crate::decode::{count, derived, given, json_or_text, name_of, page, state, text};
use crate::ec2::{self, Query, send_query, tagged};
use crate::faults::{built, if_found};
use crate::provisioner::{Created, DetailRead, KindApi, Next, TagEdit, selected_name, unsuited};
use crate::{Aws, balancing, iam, resolver, ssm};

crate::provisioner::dispatch! {
    Table,
    Parameter,
    LogGroup,
    SigningKey,
    Bucket,
    Role,
    InstanceProfile,
    Document,
    Vpc,
    Peering,
    InternetGateway,
    ElasticIp,
    RouteTable,
    Subnet,
    NatGateway,
    TransitAttachment,
    SecurityGroup,
    DefaultSecurityGroup,
    Endpoint,
    FlowLog,
    DnsDomainList,
    DnsRuleGroup,
    DnsAssociation,
    QueryLog,
    LaunchTemplate,
    TargetGroup,
    LoadBalancer,
    ScalingGroup,
    Alarm,
}
