//! Network ACLs and interfaces, which onehost reads and never makes.

use aws_sdk_ec2::types::{self, RuleAction};
use onehost_core::provision::description::{
    AclEntry, InterfaceAttachment, NetworkAcl, NetworkInterface,
};
use onehost_engine::cloud::{Page, Reply};

use super::{Query, read_tags, send_query};
use crate::Aws;
use crate::decode::{given, name_of, page, text};

pub(crate) async fn acls(aws: &Aws, query: Query) -> Reply<Page<NetworkAcl>> {
    let request = aws.ec2.describe_network_acls().set_filters(query.filters);
    let reply = send_query!("ec2:DescribeNetworkAcls", request, query)?;
    let entry = |it: &types::NetworkAclEntry| AclEntry {
        number: it.rule_number().unwrap_or_default(),
        egress: it.egress() == Some(true),
        allow: it.rule_action() != Some(&RuleAction::Deny),
        protocol: text(it.protocol()),
        ports: match it.protocol() {
            Some("1" | "58") => (it.icmp_type_code()).and_then(|it| it.r#type().zip(it.code())),
            _ => it.port_range().and_then(|it| it.from().zip(it.to())),
        },
        range: text(it.cidr_block().or(it.ipv6_cidr_block())),
    };
    let acls = reply.network_acls().iter().map(|it| NetworkAcl {
        id: text(it.network_acl_id()),
        vpc: text(it.vpc_id()),
        is_default: it.is_default() == Some(true),
        subnets: Vec::from_iter(it.associations().iter().map(|it| text(it.subnet_id()))),
        entries: it.entries().iter().map(entry).collect(),
        tags: read_tags(it.tags()),
    });
    Ok(page(acls, reply.next_token()))
}

pub(crate) async fn interfaces(aws: &Aws, query: Query) -> Reply<Page<NetworkInterface>> {
    let request = (aws.ec2.describe_network_interfaces())
        .include_managed_resources(true)
        .set_filters(query.filters);
    let reply = send_query!("ec2:DescribeNetworkInterfaces", request, query)?;
    let interfaces = reply.network_interfaces().iter().map(|it| {
        let private = it.private_ip_addresses().iter();
        let addresses = (private.clone().map(|it| it.private_ip_address()))
            .chain([it.private_ip_address()])
            .chain(it.ipv6_addresses().iter().map(|it| it.ipv6_address()))
            .chain(it.ipv4_prefixes().iter().map(|it| it.ipv4_prefix()))
            .chain(it.ipv6_prefixes().iter().map(|it| it.ipv6_prefix()));
        let associations = (private.filter_map(|it| it.association())).chain(it.association());
        let public = associations.flat_map(|it| [it.public_ip(), it.carrier_ip()]);
        NetworkInterface {
            id: text(it.network_interface_id()),
            vpc: text(it.vpc_id()),
            subnet: text(it.subnet_id()),
            kind: name_of(it.interface_type()).unwrap_or_default(),
            description: given(it.description()),
            attachment: it.attachment().map(|it| InterfaceAttachment {
                instance: it.instance_id.clone(),
                device_index: it.device_index(),
            }),
            groups: it.groups().iter().map(|it| text(it.group_id())).collect(),
            addresses: addresses.filter_map(given).collect(),
            public_addresses: public.filter_map(given).collect(),
            any_source: it.source_dest_check() == Some(false),
            tags: read_tags(it.tag_set()),
        }
    });
    Ok(page(interfaces, reply.next_token()))
}
