//! What the inspector, and the listing of occupants, say of a fleet that has just been made.

use std::collections::BTreeSet;
use std::fmt::Debug;

use onehost_core::audit::survey::{self, Fingerprint};
use onehost_core::provision::account::Found;
use onehost_core::provision::resource::{DnsRule, Endpoint, Json, Kind, Role, RouteTable, Spec};
use onehost_engine::cloud::{Answer, Association, Cloud, DirectoryEntry, OccupantKind, Question};

use super::all;

struct Suite<'a> {
    cloud: &'a Cloud,
    fleet: &'a [&'a Found],
    vpcs: Vec<String>,
}

/// Each resource of `fleet` must be in the answers just as the provisioner described it.
pub(super) async fn check(cloud: &Cloud, fleet: &[&Found]) {
    let vpcs = fleet.iter().filter(|it| it.kind() == Kind::Vpc);
    let suite = Suite {
        cloud,
        fleet,
        vpcs: vpcs.map(|it| it.id.clone()).collect(),
    };
    for found in fleet {
        suite.shows(found).await;
    }
    suite.what_aws_adds_is_there().await;
    suite.the_occupants_are_the_fleet().await;
    suite.a_flow_log_holds_only_its_log_group().await;
}

#[track_caller]
fn the<T: Debug>(items: Vec<T>, matches: impl Fn(&T) -> bool) -> T {
    let mut matching = Vec::from_iter(items.into_iter().filter(matches));
    assert_eq!(matching.len(), 1, "{matching:#?}");
    matching.remove(0)
}

fn set<T: Ord>(items: impl IntoIterator<Item = T>) -> BTreeSet<T> {
    items.into_iter().collect()
}

impl Suite<'_> {
    async fn ask<T: TryFrom<Answer, Error = ()>>(&self, question: Question<'_>) -> Vec<T> {
        let answers = all(|page| self.cloud.inspector.ask(question, page)).await;
        let typed = answers.into_iter().map(T::try_from);
        (typed.collect::<Result<_, _>>()).expect("the answer is of the question's type")
    }

    fn ranges_of(&self, vpc: &str) -> Vec<String> {
        let found = self.fleet.iter().find(|it| it.id == vpc).unwrap();
        found.spec.try_as_vpc_ref().unwrap().ranges()
    }

    async fn shows(&self, found: &Found) {
        let (id, vpcs) = (found.id.as_str(), &self.vpcs[..]);
        match &found.spec {
            Spec::Vpc(spec) => {
                let vpc: survey::Vpc =
                    the(self.ask(Question::Vpcs(vpcs)).await, |it: &survey::Vpc| {
                        it.id == id
                    });
                assert_eq!(vpc.ranges, spec.ranges());
                assert_eq!(self.ask::<bool>(Question::DnsSupport(id)).await, [true]);
            }
            Spec::Subnet(spec) => {
                let expected = survey::Subnet {
                    id: id.into(),
                    vpc: spec.vpc.clone(),
                    ranges: vec![spec.cidr.clone()],
                    ..survey::Subnet::default()
                };
                the(self.ask(Question::Subnets(vpcs)).await, |it| {
                    expected == *it
                });
            }
            Spec::RouteTable(spec) => self.shows_route_table(id, spec).await,
            Spec::SecurityGroup(spec) => {
                let expected = survey::Group {
                    id: id.into(),
                    vpc: spec.vpc.clone(),
                    name: spec.name.clone(),
                };
                the(self.ask(Question::Groups(vpcs)).await, |it| expected == *it);
                let rules: Vec<survey::GroupRule> = self.ask(Question::Rules(&[id.into()])).await;
                let ids = rules.iter().map(|it| (it.rule.label(), it.id.clone()));
                assert_eq!(found.handles.rule_ids, ids.collect());
                assert_eq!(rules.len(), spec.rules.len());
            }
            Spec::Endpoint(spec) => self.shows_endpoint(id, spec).await,
            Spec::Peering(spec) => {
                let ends = [
                    (Question::RequestedPeerings(vpcs), &spec.vpc, &spec.peer_vpc),
                    (Question::AcceptedPeerings(vpcs), &spec.peer_vpc, &spec.vpc),
                ];
                for (question, vpc, peer) in ends {
                    let it = the(self.ask(question).await, |it: &survey::Peering| it.id == id);
                    assert_eq!((&it.vpc, &it.peer), (vpc, peer));
                    assert_eq!(it.peer_ranges, self.ranges_of(peer));
                }
            }
            Spec::FlowLog(spec) => {
                let expected = survey::FlowLog {
                    id: id.into(),
                    resource: spec.vpc.clone(),
                    traffic: spec.traffic.clone(),
                    trouble: None,
                };
                the(self.ask(Question::FlowLogs(vpcs)).await, |it| {
                    expected == *it
                });
            }
            Spec::DnsDomainList(spec) => {
                let domains: Vec<String> = self.ask(Question::Domains(id)).await;
                assert_eq!(set(&domains), set(&spec.domains));
            }
            Spec::DnsRuleGroup(spec) => {
                assert_eq!(
                    self.ask::<DnsRule>(Question::DnsRules(id)).await,
                    spec.rules
                );
            }
            Spec::DnsAssociation(spec) => {
                let (priority, group) = (spec.priority, spec.rule_group.clone());
                let bound: Vec<Association> = self.ask(Question::DnsAssociations(&spec.vpc)).await;
                assert_eq!(bound, [Association { priority, group }]);
                assert_eq!(
                    self.ask::<bool>(Question::DnsFailOpen(&spec.vpc)).await,
                    [false]
                );
            }
            Spec::LaunchTemplate(spec) => {
                let expected = survey::Template {
                    id: id.into(),
                    name: spec.name.clone(),
                    version: "1".into(),
                    is_default: true,
                    metadata: spec.metadata.clone(),
                    public_address: spec.public_address == Some(true),
                    ipv6_addresses: false,
                    disks: spec.disks.clone(),
                    user_data: Fingerprint::of(&spec.user_data),
                };
                let question = Question::Template { id, version: "1" };
                assert_eq!(self.ask::<survey::Template>(question).await, [expected]);
            }
            Spec::Document(spec) => {
                let expected = survey::Document {
                    name: id.into(),
                    version: "1".into(),
                    content: Fingerprint::of_json(spec.content.value()),
                    shared_with: Vec::new(),
                };
                assert_eq!(
                    self.ask::<survey::Document>(Question::Document {
                        name: id,
                        version: "$DEFAULT"
                    })
                    .await,
                    [expected]
                );
                let by_number = Question::Document {
                    name: id,
                    version: "1",
                };
                assert_eq!(
                    self.ask::<survey::Document>(by_number).await[0].version,
                    "1"
                );
                assert_eq!(
                    self.ask::<String>(Question::DocumentSharing(id)).await,
                    [""; 0]
                );
            }
            Spec::Role(spec) => self.shows_role(found, spec).await,
            // An audit does not ask about the others.
            _ => {}
        }
    }

    async fn shows_route_table(&self, id: &str, spec: &RouteTable) {
        let tables = self.ask(Question::RouteTables(&self.vpcs)).await;
        let table = the(tables, |it: &survey::RouteTable| it.id == id);
        let (local, added): (Vec<_>, Vec<_>) =
            table.routes.iter().partition(|it| it.target == "local");
        let added = added
            .iter()
            .map(|it| (it.destination.clone(), it.target.clone()));
        assert_eq!(
            (local.len(), added.collect()),
            (self.ranges_of(&spec.vpc).len(), spec.routes.clone())
        );
        assert!(!table.main && table.routes.iter().all(|it| !it.blackhole));
        let users = self.fleet.iter().filter(
            |it| matches!(&it.spec, Spec::Subnet(it) if it.route_table.as_deref() == Some(id)),
        );
        assert_eq!(set(&table.subnets), set(users.map(|it| &it.id)));
    }

    async fn shows_endpoint(&self, id: &str, spec: &Endpoint) {
        let endpoints = self.ask(Question::Endpoints(&self.vpcs)).await;
        let it = the(endpoints, |it: &survey::Endpoint| it.id == id);
        assert_eq!(
            (it.kind.as_str(), &it.service, &it.groups, set(&it.subnets)),
            (
                "interface",
                &spec.service,
                &spec.security_groups,
                set(&spec.subnets)
            )
        );
        assert_eq!(it.policy.as_ref(), Some(spec.policy.value()));
        let mut interfaces: Vec<survey::Interface> =
            self.ask(Question::Interfaces(&self.vpcs)).await;
        interfaces.retain(|interface| it.interfaces.contains(&interface.id));
        assert_eq!(
            set(interfaces.iter().map(|it| &it.subnet)),
            set(&spec.subnets)
        );
        assert!((interfaces.iter()).all(|it| it.kind == "vpc_endpoint" && it.instance.is_none()));
    }

    async fn shows_role(&self, found: &Found, spec: &Role) {
        let entries: Vec<DirectoryEntry> = self.ask(Question::Directory).await;
        let principals = entries.into_iter().filter_map(|entry| match entry {
            DirectoryEntry::Principal(principal) => Some(principal),
            DirectoryEntry::Policy(..) => None,
        });
        let role = the(principals.collect(), |it| it.name == spec.name);
        assert_eq!(Some(&role.arn), found.handles.arn.as_ref());
        assert_eq!(role.trust.as_ref(), Some(spec.trust.value()));
        let inline = role
            .inline
            .into_iter()
            .map(|(name, it)| (name, Json::Policy(it)));
        assert_eq!(spec.inline_policies, inline.collect());
        let profiles = self.fleet.iter().filter(
            |it| matches!(&it.spec, Spec::InstanceProfile(it) if it.role.as_ref() == Some(&spec.name)),
        );
        assert_eq!(
            set(&role.profiles),
            set(profiles.flat_map(|it| &it.handles.arn))
        );
    }

    async fn what_aws_adds_is_there(&self) {
        let vpcs = set(self.vpcs.clone());
        let tables: Vec<survey::RouteTable> = self.ask(Question::RouteTables(&self.vpcs)).await;
        assert_eq!(
            set(tables.into_iter().filter(|it| it.main).map(|it| it.vpc)),
            vpcs
        );

        let acls: Vec<survey::NetworkAcl> = self.ask(Question::NetworkAcls(&self.vpcs)).await;
        assert_eq!(set(acls.iter().map(|it| it.vpc.clone())), vpcs);
        let subnets = self.fleet.iter().filter(|it| it.kind() == Kind::Subnet);
        assert_eq!(
            set(acls.iter().flat_map(|it| &it.subnets)),
            set(subnets.map(|it| &it.id))
        );
        for acl in acls {
            let open = (acl.entries.iter())
                .filter(|it| it.allow && it.protocol == "-1" && it.range == "0.0.0.0/0");
            assert_eq!(set(open.map(|it| it.egress)), set([false, true]));
        }

        let interfaces = self.ask(Question::Interfaces(&self.vpcs)).await;
        the(interfaces, survey::Interface::is_nat_gateway);
        assert_eq!(self.ask::<String>(Question::DefaultHostRole).await, [""; 0]);
    }

    async fn the_occupants_are_the_fleet(&self) {
        use OccupantKind as Listing;
        const BALANCERS: [&str; 2] = ["onehost-conformance-manager", "onehost-conformance-proxy"];
        let listings: [(Listing, &[Kind]); 13] = [
            (Listing::Subnets, &[Kind::Subnet]),
            (Listing::RouteTables, &[Kind::RouteTable]),
            (
                Listing::SecurityGroups,
                &[Kind::SecurityGroup, Kind::DefaultSecurityGroup],
            ),
            (Listing::NetworkAcls, &[]),
            (Listing::Endpoints, &[Kind::Endpoint]),
            (Listing::Interfaces, &[]),
            (Listing::InternetGateways, &[Kind::InternetGateway]),
            (Listing::NatGateways, &[Kind::NatGateway]),
            (Listing::TransitAttachments, &[Kind::TransitAttachment]),
            (Listing::RequestedPeerings, &[Kind::Peering]),
            (Listing::AcceptedPeerings, &[Kind::Peering]),
            (Listing::ExtraRanges, &[]),
            (Listing::DnsAssociations, &[Kind::DnsAssociation]),
        ];
        for (listing, kinds) in listings {
            let mut listed =
                all(|page| self.cloud.provisioner.occupants(listing, &self.vpcs, page)).await;
            listed.retain(|it| it.vpc.as_ref().is_some_and(|vpc| self.vpcs.contains(vpc)));
            // A load balancer's interfaces go by its name.
            listed.retain(|it| {
                listing != Listing::Interfaces || !BALANCERS.contains(&it.name.as_str())
            });
            let expected = self.fleet.iter().filter(|it| kinds.contains(&it.kind()));
            assert_eq!(
                set(listed.iter().map(|it| &it.id)),
                set(expected.map(|it| &it.id)),
                "{listing:?}"
            );
            assert!(listed.iter().all(|it| it.holds.first() == it.vpc.as_ref()));
        }
    }

    /// Flow logs are listed for the whole region, and go with their VPC.
    async fn a_flow_log_holds_only_its_log_group(&self) {
        let provisioner = &self.cloud.provisioner;
        for found in self.fleet {
            if let Spec::FlowLog(spec) = &found.spec {
                let listed =
                    all(|page| provisioner.occupants(OccupantKind::FlowLogs, &[], page)).await;
                let log = the(listed, |it| it.id == found.id);
                assert_eq!((log.vpc, log.holds), (None, vec![spec.log_group.clone()]));
            }
        }
    }
}
