//! Network Load Balancers and their listeners.

use sha2::{Digest, Sha256};

use super::*;
use crate::provision::service::StandingService;

/// The longest name of a load balancer or a target group.
const MAX_NAME: usize = 32;

/// A Network Load Balancer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LoadBalancer<T = String> {
    pub name: String,
    pub public: bool,
    pub subnets: Vec<T>,
    /// Its private addresses, in the order of `subnets`. With none, AWS chooses them.
    pub addresses: Vec<String>,
    pub security_groups: Vec<T>,
    /// Whether a connection may go to a target in another zone than the one where it arrived.
    pub cross_zone: bool,
    pub listeners: Vec<Listener<T>>,
}

impl LoadBalancer {
    /// The attribute that holds `cross_zone`.
    pub const CROSS_ZONE: &str = "load_balancing.cross_zone.enabled";
}

/// A port on which a load balancer takes connections.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Listener<T = String> {
    pub port: u32,
    pub protocol: String,
    pub certificate: Option<String>,
    pub tls_policy: Option<String>,
    /// Where it sends them. It is empty unless that is one target group.
    pub target_group: T,
}

impl Member for Listener {}

impl Resolve for Listener<Text> {
    type Resolved = Listener;

    fn resolve(&self, resolver: Resolver<'_>) -> Listener {
        Listener {
            port: self.port,
            protocol: self.protocol.clone(),
            certificate: self.certificate.clone(),
            tls_policy: self.tls_policy.clone(),
            target_group: self.target_group.resolve(resolver),
        }
    }
}

/// What the listing of load balancers leaves out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LoadBalancerDetail {
    Attributes,
    Listeners,
}

/// A change to a load balancer.
#[derive(Clone, Debug, PartialEq)]
pub enum LoadBalancerEdit {
    SetSubnets {
        subnets: Vec<String>,
        addresses: Vec<String>,
    },
    SetSecurityGroups(Vec<String>),
    SetCrossZone(bool),
    CreateListener(Listener),
    /// By its ARN. Its connections stay open.
    ModifyListener(String, Listener),
    DeleteListener(String),
}

impl ResourceKind for LoadBalancer {
    type Planned = LoadBalancer<Text>;
    type Detail = LoadBalancerDetail;
    type Edit = LoadBalancerEdit;

    const TERRAFORM_FILE: &str = "services.tf";
    const ARN_PREFIX: Option<&str> =
        Some("elasticloadbalancing:<region>:<account>:loadbalancer/net/");
    const LISTED_WITH_TAGS: bool = false;
    const REPLACED_WITH_REFERENCES: bool = true;

    fields! {
        replaced_for: [name, public],
        edited: [subnets, addresses, security_groups, cross_zone, listeners],
    }

    fn lookup() -> Lookup {
        Lookup::Names(StandingService::NAMES.to_vec())
    }

    /// A name that is too long ends in a hash of the whole.
    fn aws_name(fleet: &FleetName, _: &Region, name: &str) -> String {
        let whole = format!("onehost-{fleet}-{name}");
        match whole.len() <= MAX_NAME {
            true => whole,
            false => {
                let hash = hex::encode(&Sha256::digest(&whole)[..4]);
                format!("{}-{hash}", &whole[..MAX_NAME - hash.len() - 1])
            }
        }
    }

    fn details() -> Vec<Self::Detail> {
        vec![
            LoadBalancerDetail::Attributes,
            LoadBalancerDetail::Listeners,
        ]
    }

    fn references(&self) -> Vec<&String> {
        let targets = self.listeners.iter().map(|it| &it.target_group);
        (self
            .subnets
            .iter()
            .chain(&self.security_groups)
            .chain(targets))
        .collect()
    }

    fn edits(&self, found: &Self, handles: &Handles) -> Vec<Self::Edit> {
        use LoadBalancerEdit::*;
        let mut edits = Vec::new();
        if !same_set(&self.security_groups, &found.security_groups) {
            edits.push(SetSecurityGroups(self.security_groups.clone()));
        }
        if !same_set(&self.subnets, &found.subnets) || !same_set(&self.addresses, &found.addresses)
        {
            let (subnets, addresses) = (self.subnets.clone(), self.addresses.clone());
            edits.push(SetSubnets { subnets, addresses });
        }
        edits.extend(changed(&self.cross_zone, &found.cross_zone).map(SetCrossZone));
        for (port, arn) in &handles.listeners {
            if self.listeners.iter().all(|it| it.port != *port) {
                edits.push(DeleteListener(arn.clone()));
            }
        }
        for listener in minus(&self.listeners, &found.listeners) {
            edits.push(match handles.listeners.get(&listener.port) {
                Some(arn) => ModifyListener(arn.clone(), listener),
                None => CreateListener(listener),
            });
        }
        edits
    }

    fn charge(_: &Self::Planned) -> Option<(Charge, u32)> {
        let (what, price) = ("load balancer", "load_balancer");
        Some((Charge { what, price }, 1))
    }

    fn cloudformation(it: &Self::Planned, this: &Text, tags: &Tags) -> Vec<Declaration> {
        let listeners = it.listeners.iter().map(|listener| {
            let certificate = listener.certificate.as_ref();
            let properties = json!({
                "LoadBalancerArn": this,
                "Port": listener.port,
                "Protocol": listener.protocol,
                "Certificates": certificate.map(|arn| [json!({ "CertificateArn": arn })]),
                "SslPolicy": listener.tls_policy,
                "DefaultActions": [{ "Type": "forward", "TargetGroupArn": listener.target_group }],
            });
            let name = format!("port {}", listener.port);
            Declaration::extra("AWS::ElasticLoadBalancingV2::Listener", name, properties)
        });
        let properties = json!({
            "Name": it.name,
            "Type": "network",
            "Scheme": if it.public { "internet-facing" } else { "internal" },
            "Subnets": it.addresses.is_empty().then_some(&it.subnets),
            "SubnetMappings": mappings(it, ["SubnetId", "PrivateIPv4Address"]),
            "SecurityGroups": it.security_groups,
            "LoadBalancerAttributes": [{ "Key": Self::CROSS_ZONE, "Value": it.cross_zone.to_string() }],
        });
        let type_name = "AWS::ElasticLoadBalancingV2::LoadBalancer";
        Declaration::tagged(type_name, tags, properties).and(listeners)
    }

    fn terraform(it: &Self::Planned, this: &Text) -> Vec<Declaration> {
        let listeners = it.listeners.iter().map(|listener| {
            let properties = json!({
                "load_balancer_arn": this,
                "port": listener.port,
                "protocol": listener.protocol,
                "certificate_arn": listener.certificate,
                "ssl_policy": listener.tls_policy,
                "default_action": { "type": "forward", "target_group_arn": listener.target_group },
            });
            Declaration::extra(
                "aws_lb_listener",
                format!("port {}", listener.port),
                properties,
            )
        });
        let properties = json!({
            "name": it.name,
            "load_balancer_type": "network",
            "internal": !it.public,
            "subnets": it.addresses.is_empty().then_some(&it.subnets),
            "subnet_mapping": mappings(it, ["subnet_id", "private_ipv4_address"]),
            "security_groups": it.security_groups,
            "enable_cross_zone_load_balancing": it.cross_zone,
        });
        Declaration::main("aws_lb", properties).and(listeners)
    }
}

/// Each subnet with its address under these two keys, if the addresses are fixed.
fn mappings(it: &LoadBalancer<Text>, [subnet, address]: [&str; 2]) -> Option<Value> {
    let pairs = it.subnets.iter().zip(&it.addresses);
    (!it.addresses.is_empty()).then(|| {
        pairs
            .map(|it| json!({ subnet: it.0, address: it.1 }))
            .collect()
    })
}
