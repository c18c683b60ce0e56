//! The hosts' VPCs, and all that decides where a packet or a name goes from there.

use onehost_core::audit::Seen;
use onehost_core::audit::survey::{
    Group, GroupRule, Peering, Resolver, ResolverRule, RouteTable, Survey,
};
use onehost_core::model::fault::Class;
use onehost_core::provision::resource::DnsRule;

use super::surveyor::{Surveyor, buffered, sorted_unique};
use crate::cloud::{Association, Question, Reply};

impl Surveyor<'_> {
    /// A survey that has only the network of these VPCs.
    pub(super) async fn network(&self, ids: &[String]) -> Survey {
        let (vpcs, subnets, route_tables, network_acls, groups, endpoints, peerings, flow_logs) = futures::join!(
            self.ask_in_chunks(ids, Question::Vpcs),
            self.ask_in_chunks(ids, Question::Subnets),
            self.ask_in_chunks::<RouteTable>(ids, Question::RouteTables),
            self.ask_in_chunks(ids, Question::NetworkAcls),
            self.ask_in_chunks::<Group>(ids, Question::Groups),
            self.ask_in_chunks(ids, Question::Endpoints),
            self.peerings(ids),
            self.ask_in_chunks(if self.is_review { &[] } else { ids }, Question::FlowLogs),
        );
        let rules: Reply<Vec<GroupRule>> = match &groups {
            Ok(groups) => {
                let ids = sorted_unique(groups.iter().map(|group| group.id.clone()));
                self.ask_in_chunks(&ids, Question::Rules).await
            }
            Err(fault) => Err(fault.clone()),
        };
        let routes = route_tables.iter().flatten().flat_map(|it| &it.routes);
        let named = (rules.iter().flatten().map(|it| &it.rule.peer))
            .chain(routes.map(|route| &route.destination));
        let lists = sorted_unique(named.filter(|name| name.starts_with("pl-")).cloned());
        let (ranges, resolvers) = futures::join!(
            buffered(lists.iter().map(|id| self.all(Question::PrefixList(id)))),
            buffered(ids.iter().map(|vpc| self.resolver(vpc)))
        );
        Survey {
            vpcs: vpcs.into(),
            subnets: subnets.into(),
            route_tables: route_tables.into(),
            network_acls: network_acls.into(),
            groups: groups.into(),
            rules: rules.into(),
            prefix_lists: (lists.into_iter().zip(ranges.into_iter().map(Seen::from))).collect(),
            endpoints: endpoints.into(),
            peerings: peerings.into(),
            flow_logs: flow_logs.into(),
            resolvers: (ids.iter().cloned())
                .zip(resolvers.into_iter().map(Seen::from))
                .collect(),
            ..Survey::default()
        }
    }

    async fn peerings(&self, vpcs: &[String]) -> Reply<Vec<Peering>> {
        let mut peerings = self
            .ask_in_chunks(vpcs, Question::RequestedPeerings)
            .await?;
        peerings.extend(self.ask_in_chunks(vpcs, Question::AcceptedPeerings).await?);
        Ok(peerings)
    }

    async fn resolver(&self, vpc: &str) -> Reply<Resolver> {
        let mut resolver = Resolver {
            enabled: self.one(Question::DnsSupport(vpc)).await?,
            ..Resolver::default()
        };
        let associations: Vec<Association> = self.all(Question::DnsAssociations(vpc)).await?;
        if !associations.is_empty() {
            resolver.fail_open = self.one(Question::DnsFailOpen(vpc)).await?;
        }
        for Association { group, .. } in sorted_unique(associations) {
            let mut rules: Vec<DnsRule> = self.all(Question::DnsRules(&group)).await?;
            rules.sort_by_key(|rule| rule.priority);
            for rule in rules {
                let domains = match self.all(Question::Domains(&rule.domain_list)).await {
                    Ok(domains) => Some(domains),
                    Err(fault) if matches!(fault.class, Class::NotFound | Class::Refused) => None,
                    Err(fault) => return Err(fault),
                };
                resolver.rules.push(ResolverRule {
                    group: group.clone(),
                    priority: rule.priority,
                    action: rule.action,
                    query_type: rule.query_type,
                    domains,
                });
            }
        }
        Ok(resolver)
    }
}
