//! The services' sides of the peerings with the hosts' VPC.

use onehost_core::audit::Seen;
use onehost_core::audit::survey::{ServiceLink, Survey};
use onehost_core::model::tags;
use onehost_core::provision::account::Account;
use onehost_core::provision::blueprint::manager_peering;
use onehost_core::provision::resource::{Address, Kind};

use super::surveyor::sorted_unique;
use crate::cloud::Reply;
use crate::{Fleet, service};

/// Adds the peerings with the services' VPCs, which `account` has. Each is looked for even if the configuration has no
/// such peering, since the account may not match the file yet.
pub(super) async fn add_links(fleet: &Fleet, account: &Account, survey: &mut Survey) {
    let link = async |service: &str, peering: Address| {
        let vpc = account.get(&Kind::Vpc.named(service))?.id.clone();
        let link = find(fleet, service, &peering, vpc).await;
        link.transpose().map(Seen::from)
    };
    survey.manager_link = link(tags::MANAGER, manager_peering()).await;
    survey.proxy_link = link(tags::PROXY, Kind::Peering.named(tags::PROXY)).await;
    if survey.proxy_link.is_some() {
        let config = fleet.config();
        let rules = service::proxy_rules(&fleet.cloud, &config.name, &config.region);
        survey.proxy_rules = Some(rules.await.into());
    }
}

async fn find(
    fleet: &Fleet,
    service: &str,
    peering: &Address,
    vpc: String,
) -> Reply<Option<ServiceLink>> {
    let peerings = fleet.observe_one(peering, None).await?;
    let Some(peering) = peerings.get(peering) else {
        return Ok(None);
    };
    let address = Kind::SecurityGroup.named(service);
    let groups = fleet.observe_one(&address, None).await?;
    let group = groups.live().find(|it| it.found.spec.vpc() == Some(&vpc));
    Ok(Some(ServiceLink {
        peering: peering.id.clone(),
        group: group.map(|it| it.found.id.clone()),
        vpc,
        members: Vec::new(),
    }))
}

/// Adds the instances in each service's group. It runs after the interfaces are read, so that an instance that was
/// launched during the audit is not taken for a stranger.
pub(super) async fn add_members(fleet: &Fleet, survey: &mut Survey) {
    for seen in [&mut survey.manager_link, &mut survey.proxy_link]
        .into_iter()
        .flatten()
    {
        let Seen::Value(link) = seen else { continue };
        let interfaces = survey.interfaces.get().into_iter().flatten();
        let inside =
            interfaces.filter(|it| link.group.iter().any(|group| it.groups.contains(group)));
        let ids = sorted_unique(inside.filter_map(|it| it.instance.clone()));
        match fleet.instances_by_id(&ids).await {
            Ok(members) => link.members = members,
            Err(fault) => *seen = Seen::Gap(fault.to_string()),
        }
    }
}
