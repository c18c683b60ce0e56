//! VPCs, security group rules, NAT gateways and endpoints.

use std::collections::HashMap;

use xmltree::Element;

use super::Ec2;
use crate::front::query::Query;
use crate::front::wire::{Answer, ensure};
use crate::front::xml::{Xml, leaf, node};

const INBOUND_ONLY: &str = "DnsOptions.PrivateDnsOnlyForInboundResolverEndpoint";

impl Ec2<'_> {
    /// A real default group lets its members reach each other, and a real VPC has DHCP options.
    pub(super) async fn create_vpc(&self, query: Query) -> Answer<Element> {
        let reply = self.pass(&query).await?;
        let groups = self
            .filtered("DescribeSecurityGroups", "vpc-id", reply.text("vpc/vpcId"))
            .await?;
        let group = groups.text("securityGroupInfo/item/groupId");
        let rule = [
            ("GroupId", group),
            ("IpPermissions.1.IpProtocol", "-1"),
            ("IpPermissions.1.Groups.1.GroupId", group),
        ];
        self.ask("AuthorizeSecurityGroupIngress", &rule).await?;

        let resolver = [
            ("DhcpConfiguration.1.Key", "domain-name-servers"),
            ("DhcpConfiguration.1.Value.1", "AmazonProvidedDNS"),
        ];
        let options = self.ask("CreateDhcpOptions", &resolver).await?;
        let pair = [
            ("DhcpOptionsId", options.text("dhcpOptions/dhcpOptionsId")),
            ("VpcId", reply.text("vpc/vpcId")),
        ];
        self.ask("AssociateDhcpOptions", &pair).await?;
        Ok(reply)
    }

    /// moto shows the description of a rule that names a group only in DescribeSecurityGroups.
    pub(super) async fn describe_rules(&self, query: Query) -> Answer<Element> {
        let mut reply = self.pass(&query).await?;
        let groups = self.ask("DescribeSecurityGroups", &[]).await?;
        for rule in reply.items_mut("securityGroupRuleSet") {
            if let Some(description) = description(rule, &groups) {
                rule.put(leaf("description", description));
            }
        }
        Ok(reply)
    }

    /// moto ignores filters on tags here.
    pub(super) async fn describe_nat_gateways(&self, mut query: Query) -> Answer<Element> {
        let filters = query.take_filters(|name| name.starts_with("tag"));
        let mut reply = self.pass(&query).await?;
        reply.retain_items("natGatewaySet", |gateway| {
            let tags = gateway.tags();
            filters.accept(|name| match name.strip_prefix("tag:") {
                Some(key) => tags.get(key).copied().into_iter().collect(),
                None => tags.keys().copied().collect(),
            })
        });
        Ok(reply)
    }

    /// moto knows a log group only by its name, and reports delivery to one's ARN as failed.
    pub(super) async fn describe_flow_logs(&self, query: Query) -> Answer<Element> {
        let mut reply = self.pass(&query).await?;
        for log in reply.items_mut("flowLogSet") {
            if log.text("logDestination").contains(":log-group:") {
                log.put(leaf("deliverLogsStatus", "SUCCESS"));
                log.take_child("deliverLogsErrorMessage");
            }
        }
        Ok(reply)
    }

    /// moto does not say which interfaces belong to an endpoint, a NAT gateway or a load balancer.
    pub(super) async fn describe_interfaces(&self, query: Query) -> Answer<Element> {
        let mut reply = self.pass(&query).await?;
        let endpoints = self.ask("DescribeVpcEndpoints", &[]).await?;
        let gateways = self.ask("DescribeNatGateways", &[]).await?;
        let of_endpoints = (endpoints.items("vpcEndpointSet").into_iter())
            .flat_map(|endpoint| endpoint.items("networkInterfaceIdSet"))
            .filter_map(|id| Some((id.get_text()?, "vpc_endpoint")));
        let of_gateways = (gateways.items("natGatewaySet").into_iter())
            .flat_map(|gateway| gateway.items("natGatewayAddressSet"))
            .map(|address| (address.text("networkInterfaceId").into(), "nat_gateway"));
        let types: HashMap<_, _> = of_endpoints.chain(of_gateways).collect();
        for interface in reply.items_mut("networkInterfaceSet") {
            if let Some(kind) = types.get(interface.text("networkInterfaceId")).copied() {
                interface.put(leaf("interfaceType", kind));
            }
            self.mend_balancer_interface(interface);
        }
        Ok(reply)
    }

    pub(super) async fn create_endpoint(&mut self, query: Query) -> Answer<Element> {
        if query.text("PrivateDnsEnabled") == "true" {
            for attribute in ["enableDnsSupport", "enableDnsHostnames"] {
                let fields = [("VpcId", query.text("VpcId")), ("Attribute", attribute)];
                let reply = self.ask("DescribeVpcAttribute", &fields).await?;
                ensure(
                    reply.text(&format!("{attribute}/value")) == "true",
                    "InvalidParameter",
                    format!("Enabling private DNS requires the VPC attribute {attribute}"),
                )?;
            }
        }
        let is_private_s3 =
            query.text("PrivateDnsEnabled") == "true" && query.text("ServiceName").ends_with(".s3");
        if !is_private_s3 {
            return self.pass(&query).await;
        }
        // S3's private names are for inbound resolvers alone, unless the request says otherwise.
        let inbound_only = query.get(INBOUND_ONLY).unwrap_or("true");
        let others = self
            .filtered("DescribeVpcEndpoints", "vpc-id", query.text("VpcId"))
            .await?;
        let has_gateway = others.items("vpcEndpointSet").iter().any(|it| {
            it.text("vpcEndpointType") == "Gateway"
                && it.text("serviceName").ends_with(".s3")
                && it.text("state") != "deleted"
        });
        ensure(
            inbound_only == "false" || has_gateway,
            "InvalidParameter",
            "To set PrivateDnsOnlyForInboundResolverEndpoint to true, the VPC must have a Gateway endpoint for the service.",
        )?;
        let reply = self.pass(&query).await?;
        let id = reply.text("vpcEndpoint/vpcEndpointId").to_owned();
        self.memory.inbound_only.insert(id, inbound_only.to_owned());
        Ok(reply)
    }

    /// moto accepts a change of private DNS, and forgets it.
    pub(super) async fn modify_endpoint(&mut self, query: Query) -> Answer<Element> {
        let reply = self.pass(&query).await?;
        if let Some(enabled) = query.get("PrivateDnsEnabled") {
            let id = query.text("VpcEndpointId").to_owned();
            self.memory.private_dns.insert(id, enabled.to_owned());
        }
        if let Some(only) = query.get(INBOUND_ONLY) {
            let id = query.text("VpcEndpointId").to_owned();
            self.memory.inbound_only.insert(id, only.to_owned());
        }
        Ok(reply)
    }

    pub(super) async fn describe_endpoints(&self, query: Query) -> Answer<Element> {
        let mut reply = self.pass(&query).await?;
        for endpoint in reply.items_mut("vpcEndpointSet") {
            if let Some(enabled) = self.memory.private_dns.get(endpoint.text("vpcEndpointId")) {
                endpoint.put(leaf("privateDnsEnabled", enabled));
            }
            if let Some(only) = self.memory.inbound_only.get(endpoint.text("vpcEndpointId")) {
                let options = [
                    leaf("dnsRecordIpType", "ipv4"),
                    leaf("privateDnsOnlyForInboundResolverEndpoint", only),
                ];
                endpoint.put(node("dnsOptions", options));
            }
        }
        Ok(reply)
    }
}

fn description<'a>(rule: &Element, groups: &'a Element) -> Option<&'a str> {
    let direction = match rule.text("isEgress") {
        "true" => "ipPermissionsEgress",
        _ => "ipPermissions",
    };
    let same_traffic = |permission: &&Element| {
        let same = |field| permission.text(field) == rule.text(field);
        same("ipProtocol")
            && (rule.text("ipProtocol") == "-1" || same("fromPort") && same("toPort"))
    };
    let groups = groups.items("securityGroupInfo").into_iter();
    groups
        .filter(|group| group.text("groupId") == rule.text("groupId"))
        .flat_map(|group| group.items(direction))
        .filter(same_traffic)
        .flat_map(|permission| permission.items("groups"))
        .find(|peer| peer.text("groupId") == rule.text("referencedGroupInfo/groupId"))
        .map(|peer| peer.text("description"))
        .filter(|description| !description.is_empty())
}
