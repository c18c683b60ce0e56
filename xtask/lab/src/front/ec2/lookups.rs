//! What the front reads from moto for its own use.

use std::net::Ipv4Addr;

use ipnet::Ipv4Net;
use xmltree::Element;

use super::{Ec2, request};
use crate::front::wire::{Answer, Refusal};
use crate::front::xml::Xml;

impl Ec2<'_> {
    /// A listing with one filter.
    pub(super) async fn filtered(&self, action: &str, name: &str, value: &str) -> Answer<Element> {
        let filter = [("Filter.1.Name", name), ("Filter.1.Value.1", value)];
        self.ask(action, &filter).await
    }

    /// An instance as moto has it, without what the front mends.
    pub(super) async fn stored_instance(&self, id: &str) -> Answer<Element> {
        let fields = [("InstanceId.1", id)];
        let mut reply = self.ask("DescribeInstances", &fields).await?;
        let instance = reply.take_items("reservationSet/item/instancesSet").pop();
        Ok(instance.unwrap_or_else(|| Element::new("item")))
    }

    /// Every instance, as a client sees it.
    pub(super) async fn all_instances(&self) -> Answer<Vec<Element>> {
        let everything = request("DescribeInstances", &[]);
        let mut reply = self.describe_instances(everything).await?;
        let reservations = reply.take_items("reservationSet").into_iter();
        let instances = reservations.flat_map(|mut it| it.take_items("instancesSet"));
        Ok(instances.collect())
    }

    /// The listing of one security group.
    pub async fn group(&self, id: &str) -> Answer<Element> {
        self.ask("DescribeSecurityGroups", &[("GroupId.1", id)])
            .await
    }

    /// The IPv4 ranges of a VPC, none if it has gone.
    pub(super) async fn ranges(&self, vpc: &str) -> Answer<Vec<String>> {
        let vpcs = self.filtered("DescribeVpcs", "vpc-id", vpc).await?;
        let all = vpcs
            .items("vpcSet/item/cidrBlockAssociationSet")
            .into_iter();
        let held = all.filter(|it| it.text("cidrBlockState/state") == "associated");
        Ok(held.map(|it| it.text("cidrBlock").to_owned()).collect())
    }

    /// The zone that a subnet lies in.
    pub async fn zone_of(&self, subnet: &str) -> Answer<String> {
        let fields = [("SubnetId.1", subnet)];
        let reply = self.ask("DescribeSubnets", &fields).await?;
        Ok(reply.text("subnetSet/item/availabilityZone").to_owned())
    }

    /// A subnet's IPv4 range.
    pub async fn subnet_range(&self, subnet: &str) -> Answer<Ipv4Net> {
        let reply = self
            .ask("DescribeSubnets", &[("SubnetId.1", subnet)])
            .await?;
        let range = reply.text("subnetSet/item/cidrBlock");
        range.parse().map_err(Refusal::internal)
    }

    /// Whether an interface in a subnet has this address.
    pub async fn is_taken(&self, subnet: &str, address: Ipv4Addr) -> Answer<bool> {
        let reply = self
            .filtered("DescribeNetworkInterfaces", "subnet-id", subnet)
            .await?;
        Ok(reply.has_item(
            "networkInterfaceSet",
            "privateIpAddress",
            &address.to_string(),
        ))
    }

    /// Whether the VPC that a subnet lies in has an internet gateway.
    pub async fn has_internet_gateway(&self, subnet: &str) -> Answer<bool> {
        let subnets = self
            .filtered("DescribeSubnets", "subnet-id", subnet)
            .await?;
        let vpc = subnets.text("subnetSet/item/vpcId");
        let gateways = self
            .filtered("DescribeInternetGateways", "attachment.vpc-id", vpc)
            .await?;
        Ok(!gateways.items("internetGatewaySet").is_empty())
    }
}
