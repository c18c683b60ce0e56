//! What an instance's security groups let in. The lab forwards what they admit at its launch.

use std::net::Ipv4Addr;

use xmltree::Element;

use super::Ec2;
use crate::front::wire::Answer;
use crate::front::xml::Xml;
use crate::hosts::Ingress;

/// Each port takes a socket, so a rule for more than these is not forwarded.
const WIDEST_RULE: usize = 64;

impl Ec2<'_> {
    /// A guest can be called from only one address, so rules for other sources than the first are left out.
    pub(super) async fn ingress(&self, instance: &Element) -> Answer<Option<Ingress>> {
        let mut ingress = None;
        for group in instance.items("networkInterfaceSet/item/groupSet") {
            let group = self.group(group.text("groupId")).await?;
            for rule in group.items("securityGroupInfo/item/ipPermissions") {
                let port = |name| rule.text(name).parse::<u16>().ok();
                let ports = port("fromPort")
                    .zip(port("toPort"))
                    .map(|(from, to)| from.max(1)..=to);
                let is_tcp = matches!(rule.text("ipProtocol"), "tcp" | "6");
                if let Some(ports) = ports.filter(|it| is_tcp && it.len() <= WIDEST_RULE)
                    && let Some(caller) = self.caller(rule).await?
                {
                    let first = ingress.get_or_insert(Ingress {
                        caller,
                        ports: [].into(),
                    });
                    if first.caller == caller {
                        first.ports.extend(ports);
                    }
                }
            }
        }
        Ok(ingress)
    }

    /// Whether an instance's security groups, as they are now, let something in at `port`.
    pub async fn admits(&self, instance: &str, port: u16) -> Answer<bool> {
        let instance = self.stored_instance(instance).await?;
        let ingress = self.ingress(&instance).await?;
        Ok(ingress.is_some_and(|it| it.ports.contains(&port)))
    }

    /// An address in the rule's range, or in the VPC of the group that it names.
    async fn caller(&self, rule: &Element) -> Answer<Option<Ipv4Addr>> {
        let named = rule.text("groups/item/groupId");
        if named.is_empty() {
            return Ok(address_in(rule.text("ipRanges/item/cidrIp")));
        }
        // A rule outlives a group of a peered VPC.
        let Ok(group) = self.group(named).await else {
            return Ok(None);
        };
        let fields = [("VpcId.1", group.text("securityGroupInfo/item/vpcId"))];
        let vpcs = self.ask("DescribeVpcs", &fields).await?;
        Ok(address_in(vpcs.text("vpcSet/item/cidrBlock")))
    }
}

/// The first that AWS gives out, where the range has room for it.
fn address_in(range: &str) -> Option<Ipv4Addr> {
    let (start, length) = range.split_once('/')?;
    let start = start.parse::<Ipv4Addr>().ok()?;
    Some(match length.parse::<u8>().ok()? {
        0 => Ipv4Addr::new(203, 0, 113, 4),
        1..=29 => (start.to_bits() | 4).into(),
        _ => start,
    })
}
