//! What Elastic Load Balancing asks of EC2: a load balancer has a network interface in each of its subnets.

use std::collections::{BTreeSet, HashMap};
use std::net::{Ipv4Addr, SocketAddrV4};
use std::time::Instant;

use xmltree::Element;

use super::{Ec2, request};
use crate::front::balancing::listener_ports;
use crate::front::wire::Answer;
use crate::front::xml::{Xml, leaf, node};

/// The private addresses that were chosen for a load balancer, by the id of the subnet.
pub type FixedAddresses = HashMap<String, Ipv4Addr>;

/// Where a load balancer is.
#[derive(Clone)]
pub struct Placement {
    /// The load balancer's ARN.
    pub arn: String,
    /// The id of its VPC.
    pub vpc: String,
    /// The ids of its subnets.
    pub subnets: Vec<String>,
    /// It has any free address in a subnet that is not among these.
    pub addresses: FixedAddresses,
    /// The ids of its security groups.
    pub groups: Vec<String>,
    /// Whether it faces the internet.
    pub is_public: bool,
}

/// By the id of the interface.
pub type Interfaces = HashMap<String, Interface>;

/// A load balancer's network interface.
pub struct Interface {
    balancer: Placement,
    subnet: String,
    /// When it goes, once its load balancer has left it.
    ends: Option<Instant>,
}

impl Ec2<'_> {
    /// Gives a load balancer the interfaces that `balancer` calls for, and no others.
    pub async fn place_balancer(&mut self, balancer: &Placement) -> Answer<()> {
        self.release_balancer(&balancer.arn, Instant::now()).await?;
        let name = balancer.arn.split_once('/').unwrap_or_default().1;
        let description = format!("ELB {name}");
        for subnet in balancer.subnets.iter().cloned() {
            let fields = [("SubnetId", &*subnet), ("Description", &description)];
            let mut query = request("CreateNetworkInterface", &fields);
            query.set_values("SecurityGroupId", &balancer.groups);
            if let Some(address) = balancer.addresses.get(&subnet) {
                query.set("PrivateIpAddress", address);
            }
            let reply = self.pass(&query).await?;
            let interface = Interface {
                balancer: balancer.clone(),
                subnet,
                ends: None,
            };
            let id = reply.text("networkInterface/networkInterfaceId");
            self.memory.balancers.insert(id.to_owned(), interface);
        }
        Ok(())
    }

    /// Has the interfaces of a load balancer go at the time `at`.
    pub async fn release_balancer(&mut self, arn: &str, at: Instant) -> Answer<()> {
        for interface in self.memory.balancers.values_mut() {
            if interface.balancer.arn == arn {
                interface.ends.get_or_insert(at);
            }
        }
        self.remove_released_interfaces().await
    }

    /// Removes the interfaces whose time has come.
    pub async fn remove_released_interfaces(&mut self) -> Answer<()> {
        let now = Instant::now();
        let ended = (self.memory.balancers).extract_if(|_, it| it.ends.is_some_and(|at| at <= now));
        for (id, _) in Vec::from_iter(ended) {
            self.ask("DeleteNetworkInterface", &[("NetworkInterfaceId", &id)])
                .await?;
        }
        Ok(())
    }

    /// Each fixed address of a load balancer that has not been deleted, with its subnet.
    fn fixed(&self) -> impl Iterator<Item = (&Placement, &str, Ipv4Addr)> {
        let live = self
            .memory
            .balancers
            .values()
            .filter(|it| it.ends.is_none());
        live.filter_map(|it| {
            let address = it.balancer.addresses.get(&it.subnet)?;
            Some((&it.balancer, it.subnet.as_str(), *address))
        })
    }

    /// The addresses that were chosen for one load balancer.
    pub fn fixed_addresses(&self, arn: &str) -> FixedAddresses {
        let own = self.fixed().filter(|(balancer, ..)| balancer.arn == arn);
        own.map(|(_, subnet, address)| (subnet.to_owned(), address))
            .collect()
    }

    /// The load balancer that has this fixed address in this subnet.
    pub(super) fn balancer_at(&self, subnet: &str, address: Ipv4Addr) -> Option<&Placement> {
        let found = self.fixed().find(|it| (it.1, it.2) == (subnet, address));
        found.map(|(balancer, ..)| balancer)
    }

    /// Every fixed address and port at which a load balancer takes connections.
    pub(super) async fn balancer_listeners(&self) -> Answer<BTreeSet<SocketAddrV4>> {
        let mut listeners = BTreeSet::new();
        for (balancer, _, address) in Vec::from_iter(self.fixed()) {
            let ports = listener_ports(self.context, &balancer.arn).await?;
            listeners.extend(ports.iter().map(|port| SocketAddrV4::new(address, *port)));
        }
        Ok(listeners)
    }

    /// Whether a load balancer's interface is in this subnet or security group.
    pub(super) fn balancer_holds(&self, id: &str) -> bool {
        let mut all = self.memory.balancers.values();
        all.any(|it| it.subnet == id || it.balancer.groups.iter().any(|group| group == id))
    }

    /// Whether a load balancer has a public address in this VPC.
    pub(super) fn has_public_balancer(&self, vpc: &str) -> bool {
        let mut all = self.memory.balancers.values();
        all.any(|it| it.balancer.is_public && it.balancer.vpc == vpc)
    }

    /// moto lists a load balancer's interface as one that a user has made and left unattached.
    pub(super) fn mend_balancer_interface(&self, listed: &mut Element) {
        let Some(interface) = self.memory.balancers.get(listed.text("networkInterfaceId")) else {
            return;
        };
        if interface.balancer.arn.contains(":loadbalancer/net/") {
            listed.put(leaf("interfaceType", "network_load_balancer"));
        }
        listed.put(leaf("requesterManaged", true));
        listed.put(leaf("status", "in-use"));
        let attachment = [
            leaf("deviceIndex", 1),
            leaf("instanceOwnerId", "amazon-aws"),
            leaf("status", "attached"),
        ];
        listed.put(node("attachment", attachment));
        listed.take_child("association");
        if interface.balancer.is_public {
            let last = listed.text("privateIpAddress").rsplit('.').next();
            let address = format!("198.51.100.{}", last.unwrap_or_default());
            listed.put(node("association", [leaf("publicIp", address)]));
        }
    }
}
