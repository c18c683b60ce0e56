//! A generated fleet with running hosts, and ways to change it.

use std::collections::BTreeSet;

use onehost_core::audit::blast::{Certainty, Path, Radius};
use onehost_core::audit::host::Facts;
use onehost_core::audit::survey::*;
use onehost_core::audit::{Evidence, HostEvidence, Seen};
use onehost_core::model::instance::{Instance, InstanceState};
use onehost_core::model::ledger::HostState;
use onehost_core::provision::blueprint::Blueprint;
use onehost_core::provision::description::AclEntry;
use onehost_core::provision::resource::{Direction, Rule};
use serde_json::{Value, json};

use crate::samples;

pub const VPC: &str = "<vpc/hosts>";
pub const HOSTS: &str = "<security-group/hosts>";
pub const SUBNETS: [&str; 2] = ["<subnet/hosts-1>", "<subnet/hosts-2>"];
pub const ROLE: &str = "arn:aws:iam::123456789012:role/onehost-demo-us-east-1-host";

pub fn value<T>(seen: &mut Seen<T>) -> &mut T {
    match seen {
        Seen::Value(value) => value,
        Seen::Gap(why) => panic!("{why}"),
    }
}

/// As recorded on a real guest.
pub fn facts(case: &str) -> Seen<Facts> {
    let path = format!(
        "{}/../../tests/fixtures/hosts/{case}.json",
        env!("CARGO_MANIFEST_DIR")
    );
    Seen::Value(serde_json::from_str(&std::fs::read_to_string(path).unwrap()).unwrap())
}

pub fn rule(direction: Direction, protocol: &str, ports: Option<(i32, i32)>, peer: &str) -> Rule {
    Rule {
        direction,
        protocol: protocol.into(),
        ports,
        peer: peer.into(),
        why: String::new(),
    }
}

pub fn policy(statements: Value) -> Value {
    json!({"Version": "2012-10-17", "Statement": statements})
}

pub fn allow(action: impl Into<Value>, resource: &str) -> Value {
    json!({"Sid": "Added", "Effect": "Allow", "Action": action.into(), "Resource": resource})
}

#[derive(Clone)]
pub struct Scene(pub Evidence);

impl Scene {
    /// Its hosts alternate between the two subnets.
    pub fn new(settings: &str, hosts: u32) -> Self {
        let blueprint = Blueprint::new(&samples::config(settings));
        let mut evidence = Evidence::of_design(&blueprint, &samples::identity(), samples::at(0));
        evidence.survey.designed = false;
        let probe = facts("blank");
        for index in 0..hosts {
            let subnet = SUBNETS[index as usize % 2];
            let instance = Instance {
                vpc: Some(VPC.into()),
                subnet: Some(subnet.into()),
                security_groups: vec![HOSTS.into()],
                profile: Some("<instance-profile/host>".into()),
                ..samples::instance(index, InstanceState::Running, None)
            };
            value(&mut evidence.survey.interfaces).push(Interface {
                id: format!("eni-{index}"),
                vpc: VPC.into(),
                subnet: subnet.into(),
                instance: Some(instance.id.clone()),
                groups: vec![HOSTS.into()],
                addresses: vec![format!(
                    "10.80.{}.{}",
                    index % 2 * 32 + index / 200,
                    10 + index % 200
                )],
                ..Interface::default()
            });
            evidence.hosts.push(HostEvidence {
                id: Some(instance.id.clone()),
                instance: Seen::Value(Some(instance)),
                records: Seen::Value(vec![samples::host(index, HostState::Ready)]),
                probe: probe.clone(),
                ..HostEvidence::default()
            });
        }
        Self(evidence)
    }

    pub fn radius(&self) -> Radius {
        Radius::of(&self.0)
    }

    pub fn survey(&mut self) -> &mut Survey {
        &mut self.0.survey
    }

    pub fn instance(&mut self, index: usize) -> &mut Instance {
        value(&mut self.0.hosts[index].instance).as_mut().unwrap()
    }

    pub fn interface(&mut self, index: usize) -> &mut Interface {
        &mut value(&mut self.survey().interfaces)[index]
    }

    pub fn probe(&mut self, case: &str) -> &mut Self {
        self.0.hosts[0].probe = facts(case);
        self
    }

    pub fn add_rule(&mut self, group: &str, rule: Rule) -> &mut Self {
        let groups = value(&mut self.survey().groups);
        if groups.iter().all(|it| it.id != group) {
            groups.push(Group {
                id: group.into(),
                vpc: VPC.into(),
                name: "added".into(),
            });
        }
        let id = format!("sgr-{:?}", rule.direction).to_lowercase();
        value(&mut self.survey().rules).push(GroupRule {
            id,
            group: group.into(),
            rule,
        });
        self
    }

    pub fn ssh_in(&mut self, peer: &str) -> &mut Self {
        self.add_rule(HOSTS, rule(Direction::Ingress, "tcp", Some((22, 22)), peer))
    }

    pub fn out(&mut self, peer: &str) -> &mut Self {
        self.add_rule(HOSTS, rule(Direction::Egress, "-1", None, peer))
    }

    pub fn route(&mut self, destination: &str, target: &str) -> &mut Self {
        let tables = value(&mut self.survey().route_tables);
        let table = tables
            .iter_mut()
            .find(|it| it.id == "<route-table/hosts>")
            .unwrap();
        let (destination, blackhole) = (destination.into(), target == "nat-gone");
        table.routes.push(Route {
            destination,
            target: target.into(),
            blackhole,
        });
        self
    }

    pub fn list(&mut self, range: &str) -> &mut Self {
        self.survey()
            .prefix_lists
            .insert("pl-1".into(), Seen::Value(vec![range.into()]));
        self
    }

    /// In both of the hosts' subnets.
    pub fn deny(&mut self, egress: bool, range: &str) -> &mut Self {
        for acl in value(&mut self.survey().network_acls) {
            let (protocol, range) = ("-1".into(), range.into());
            acl.entries.push(AclEntry {
                number: 1,
                egress,
                allow: false,
                protocol,
                ports: None,
                range,
            });
        }
        self
    }

    pub fn peer(&mut self) -> &mut Self {
        value(&mut self.survey().peerings).push(Peering {
            id: "pcx-1".into(),
            vpc: VPC.into(),
            peer: "vpc-2".into(),
            peer_account: "210987654321".into(),
            peer_ranges: vec!["10.9.0.0/16".into()],
        });
        self
    }

    /// An S3 gateway endpoint, and its route.
    pub fn s3(&mut self, policy: Option<Value>) -> &mut Self {
        let (id, service, kind) = (
            "vpce-s3".into(),
            "com.amazonaws.us-east-1.s3".into(),
            "gateway".into(),
        );
        let endpoint = Endpoint {
            id,
            vpc: VPC.into(),
            service,
            kind,
            policy,
            ..Endpoint::default()
        };
        value(&mut self.survey().endpoints).push(endpoint);
        self.list("52.216.0.0/15").route("pl-1", "vpce-s3")
    }

    pub fn resolver(&mut self) -> &mut Resolver {
        value(self.survey().resolvers.get_mut(VPC).unwrap())
    }

    pub fn role(&mut self) -> &mut Principal {
        let principals = &mut value(&mut self.survey().directory).principals;
        principals.iter_mut().find(|it| it.arn == ROLE).unwrap()
    }

    /// It also drops the conditions on where credentials work, which would leave every grant undecided.
    pub fn grant(&mut self, statements: Value) -> &mut Self {
        self.role().inline.remove("host-credentials").unwrap();
        self.role()
            .inline
            .insert("added".into(), policy(statements));
        self
    }

    pub fn other_role(&mut self, trusts: Value, statement: Value) -> &mut Self {
        value(&mut self.survey().directory)
            .principals
            .push(Principal {
                name: "other".into(),
                arn: "arn:aws:iam::123456789012:role/other".into(),
                trust: Some(policy(
                    json!({"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": trusts}),
                )),
                inline: [("own".into(), policy(statement))].into(),
                ..Principal::default()
            });
        self
    }
}

/// Each path's kind, with `?` if it is undecided and `!` if it is unseen.
pub fn kinds<'a>(paths: impl IntoIterator<Item = &'a Path>) -> String {
    let kinds: BTreeSet<_> = paths
        .into_iter()
        .map(|it| (it.kind, it.certainty))
        .collect();
    let marked = kinds.iter().map(|(kind, certainty)| match certainty {
        Certainty::Certain => kind.to_string(),
        Certainty::Undecided => format!("{kind}?"),
        Certainty::Unseen => format!("{kind}!"),
    });
    marked.collect::<Vec<_>>().join(" ")
}
