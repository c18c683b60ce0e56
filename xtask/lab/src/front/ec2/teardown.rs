//! The order in which a network has to be taken apart. moto deletes most things even while in use.

use xmltree::Element;

use super::Ec2;
use crate::front::query::Query;
use crate::front::wire::{Answer, ensure};
use crate::front::xml::Xml;

const NAT_GATEWAYS: (&str, &str) = ("DescribeNatGateways", "natGatewaySet");
const ENDPOINTS: (&str, &str) = ("DescribeVpcEndpoints", "vpcEndpointSet");
pub(super) const TRANSIT_ATTACHMENTS: (&str, &str) = (
    "DescribeTransitGatewayVpcAttachments",
    "transitGatewayVpcAttachments",
);
const GROUPS: (&str, &str) = ("DescribeSecurityGroups", "securityGroupInfo");
const SUBNETS: (&str, &str) = ("DescribeSubnets", "subnetSet");
const INTERNET_GATEWAYS: (&str, &str) = ("DescribeInternetGateways", "internetGatewaySet");

impl Ec2<'_> {
    pub(super) async fn delete_subnet(&self, query: Query) -> Answer<Element> {
        let id = query.text("SubnetId");
        let inside = |it: &Element| it.text("subnetId") == id;
        let attached = |it: &Element| {
            let subnets = ["subnetIdSet", "subnetIds"]
                .map(|list| it.items(list))
                .concat();
            subnets
                .iter()
                .any(|it| it.get_text().as_deref() == Some(id))
        };
        let used = self.balancer_holds(id)
            || self.any_instance(inside).await?
            || self.any(NAT_GATEWAYS, inside).await?
            || self.any(ENDPOINTS, attached).await?
            || self.any(TRANSIT_ATTACHMENTS, attached).await?;
        if !used {
            // moto would keep the association, and with it refuse to delete the route table.
            let tables = self
                .filtered("DescribeRouteTables", "association.subnet-id", id)
                .await?;
            let associations = tables.items("routeTableSet/item/associationSet");
            if let Some(association) = associations.into_iter().find(|it| inside(it)) {
                let fields = [("AssociationId", association.text("routeTableAssociationId"))];
                self.ask("DisassociateRouteTable", &fields).await?;
            }
        }
        self.unless(used, id, &query).await
    }

    pub(super) async fn delete_group(&self, query: Query) -> Answer<Element> {
        let id = query.text("GroupId");
        let member = |it: &Element| it.has_item("groupSet", "groupId", id);
        let refers = |group: &Element| {
            let rules = ["ipPermissions", "ipPermissionsEgress"].map(|list| group.items(list));
            let names_it = |rule: &&Element| rule.has_item("groups", "groupId", id);
            group.text("groupId") != id && rules.concat().iter().any(names_it)
        };
        let is_default = |it: &Element| it.text("groupId") == id && is_default_group(it);
        ensure(
            !self.any(GROUPS, is_default).await?,
            "CannotDelete",
            format!("The default group {id} cannot be deleted by a user"),
        )?;
        let used = self.balancer_holds(id)
            || self.any_instance(member).await?
            || self.any(ENDPOINTS, member).await?
            || self.any(GROUPS, refers).await?;
        self.unless(used, id, &query).await
    }

    /// moto leaves the address associated with the gateway that has gone.
    pub(super) async fn delete_nat_gateway(&self, query: Query) -> Answer<Element> {
        let id = query.text("NatGatewayId");
        let before = self.filtered(NAT_GATEWAYS.0, "nat-gateway-id", id).await?;
        let reply = self.pass(&query).await?;
        for gateway in before.items(NAT_GATEWAYS.1).into_iter().filter(is_live) {
            let association = gateway.text("natGatewayAddressSet/item/associationId");
            if !association.is_empty() {
                let fields = [("AssociationId", association)];
                self.ask("DisassociateAddress", &fields).await?;
            }
        }
        Ok(reply)
    }

    pub(super) async fn release_address(&self, query: Query) -> Answer<Element> {
        let id = query.text("AllocationId");
        let holds = |it: &Element| it.has_item("natGatewayAddressSet", "allocationId", id);
        ensure(
            !self.any(NAT_GATEWAYS, holds).await?,
            "InvalidIPAddress.InUse",
            format!("The address {id} is in use"),
        )?;
        self.pass(&query).await
    }

    pub(super) async fn detach_internet_gateway(&self, query: Query) -> Answer<Element> {
        let vpc = query.text("VpcId");
        let public = |it: &Element| {
            let addresses = ["ipAddress", "natGatewayAddressSet/item/publicIp"];
            it.text("vpcId") == vpc && addresses.iter().any(|path| !it.text(path).is_empty())
        };
        let used = self.has_public_balancer(vpc)
            || self.any(NAT_GATEWAYS, public).await?
            || self.any_instance(public).await?;
        self.unless(used, query.text("InternetGatewayId"), &query)
            .await
    }

    pub(super) async fn delete_vpc(&self, query: Query) -> Answer<Element> {
        let id = query.text("VpcId");
        let inside = |it: &Element| it.text("vpcId") == id && !is_default_group(it);
        let attached = |it: &Element| it.has_item("attachmentSet", "vpcId", id);
        let used = self.any(SUBNETS, inside).await?
            || self.any(GROUPS, inside).await?
            || self.any(ENDPOINTS, inside).await?
            || self.any(INTERNET_GATEWAYS, attached).await?;
        self.unless(used, id, &query).await
    }

    async fn unless(&self, used: bool, id: &str, query: &Query) -> Answer<Element> {
        let message = format!("The resource '{id}' has dependencies and cannot be removed.");
        ensure(!used, "DependencyViolation", message)?;
        self.pass(query).await
    }

    pub(super) async fn any(
        &self,
        kind: (&str, &str),
        test: impl Fn(&Element) -> bool,
    ) -> Answer<bool> {
        let (action, list) = kind;
        let reply = self.ask(action, &[]).await?;
        Ok(reply.items(list).into_iter().filter(is_live).any(test))
    }

    /// A terminated instance shows no subnet and no group, so it holds on to nothing.
    async fn any_instance(&self, test: impl Fn(&Element) -> bool) -> Answer<bool> {
        Ok(self.all_instances().await?.iter().any(test))
    }
}

fn is_live(resource: &&Element) -> bool {
    resource.text("state") != "deleted"
}

fn is_default_group(resource: &Element) -> bool {
    resource.text("groupName") == "default"
}
