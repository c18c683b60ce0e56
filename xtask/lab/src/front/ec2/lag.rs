//! Eventual consistency: what was made under a `Lag` fault takes some requests to become known.

use std::collections::HashMap;

use xmltree::Element;

use crate::front::wire::{Answer, Call, Refusal};
use crate::front::xml::Xml;

/// The action that makes it, the one that lists it, the field with its id, and its error.
type Kind = (&'static str, &'static str, &'static str, &'static str);

#[rustfmt::skip]
const KINDS: [Kind; 11] = [
    ("AllocateAddress", "DescribeAddresses", "allocationId", "InvalidAllocationID.NotFound"),
    ("CreateImage", "DescribeImages", "imageId", "InvalidAMIID.NotFound"),
    ("CreateInternetGateway", "DescribeInternetGateways", "internetGatewayId", "InvalidInternetGatewayID.NotFound"),
    ("CreateLaunchTemplate", "DescribeLaunchTemplates", "launchTemplateId", "InvalidLaunchTemplateId.NotFound"),
    ("CreateNatGateway", "DescribeNatGateways", "natGatewayId", "NatGatewayNotFound"),
    ("CreateRouteTable", "DescribeRouteTables", "routeTableId", "InvalidRouteTableID.NotFound"),
    ("CreateSecurityGroup", "DescribeSecurityGroups", "groupId", "InvalidGroup.NotFound"),
    ("CreateSubnet", "DescribeSubnets", "subnetId", "InvalidSubnetID.NotFound"),
    ("CreateVpc", "DescribeVpcs", "vpcId", "InvalidVpcID.NotFound"),
    ("CreateVpcEndpoint", "DescribeVpcEndpoints", "vpcEndpointId", "InvalidVpcEndpointId.NotFound"),
    ("RunInstances", "DescribeInstances", "instanceId", "InvalidInstanceID.NotFound"),
];

/// For the last two requests of its lag a resource is listed, yet unknown by name. So one good
/// listing does not mean that the next request finds it.
const LISTED: u32 = 2;

/// By id: its error, and how many more requests about it are affected.
#[derive(Default)]
pub struct Newcomers(HashMap<String, (&'static str, u32)>);

impl Newcomers {
    /// Starts the lag of what `reply` says was made. A repeated client token does not start it again.
    pub fn admit(&mut self, action: &str, reply: &Element, listings: u32) {
        let Some((.., field, code)) = KINDS.iter().find(|kind| kind.0 == action) else {
            return;
        };
        let parts = reply.children.iter().filter_map(|it| it.as_element());
        let holders = parts.chain([reply]).chain(reply.items("instancesSet"));
        for id in holders.map(|it| it.text(field)).filter(|id| !id.is_empty()) {
            let lag = (*code, listings.saturating_add(LISTED));
            self.0.entry(id.to_owned()).or_insert(lag);
        }
    }

    /// Refuses a request that names one. EC2 does not look up what is in a filter, a tag or a template.
    pub fn require_known(&mut self, call: &Call) -> Answer<()> {
        let unchecked = ["Filter.", "Tag", "LaunchTemplateData."];
        let fields = call.params.as_object().into_iter().flatten();
        let named = fields.filter(|(key, _)| !unchecked.iter().any(|it| key.starts_with(it)));
        for id in named.filter_map(|(_, value)| value.as_str()) {
            if let Some((code, left @ 1..)) = self.0.get_mut(id) {
                *left -= 1;
                return Err(Refusal::new(*code, format!("The ID '{id}' does not exist")));
            }
        }
        Ok(())
    }

    /// Takes them out of a listing, and returns whether it had any.
    pub fn hide(&mut self, action: &str, reply: &mut Element) -> bool {
        let Some((_, _, field, _)) = KINDS.iter().find(|kind| kind.1 == action) else {
            return false;
        };
        let mut hid = false;
        let mut shows = |item: &mut Element| {
            let Some((_, left)) = self.0.get_mut(item.text(field)) else {
                return true;
            };
            let is_hidden = *left > LISTED;
            *left = left.saturating_sub(1);
            hid |= is_hidden;
            !is_hidden
        };
        if action == "DescribeInstances" {
            reply.retain_items("reservationSet", |reservation| {
                reservation.retain_items("instancesSet", &mut shows);
                !reservation.items("instancesSet").is_empty()
            });
        } else {
            for list in reply
                .children
                .iter_mut()
                .filter_map(|it| it.as_mut_element())
            {
                (list.children).retain_mut(|it| it.as_mut_element().is_none_or(&mut shows));
            }
        }
        hid
    }
}
