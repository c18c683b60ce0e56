//! The installed manager's side of the peering with the hosts' VPC.

use onehost_core::audit::Seen;
use onehost_core::audit::survey::{ManagerLink, Survey};
use onehost_core::model::tags;
use onehost_core::provision::blueprint::manager_peering;
use onehost_core::provision::resource::Kind;

use super::surveyor::sorted;
use crate::Fleet;
use crate::cloud::Reply;

/// The peering with the manager's VPC, `vpc`. It is looked for even if no port is open to the manager, since the account may not
/// match the file yet.
pub(super) async fn manager_link(fleet: &Fleet, vpc: Option<String>) -> Option<Seen<ManagerLink>> {
    let link = find(fleet, vpc?).await;
    link.transpose().map(Seen::from)
}

async fn find(fleet: &Fleet, vpc: String) -> Reply<Option<ManagerLink>> {
    let address = manager_peering();
    let peerings = fleet.observe_one(&address, None).await?;
    let Some(peering) = peerings.get(&address) else {
        return Ok(None);
    };
    let address = Kind::SecurityGroup.named(tags::MANAGER);
    let groups = fleet.observe_one(&address, None).await?;
    let group = groups.live().find(|it| it.found.spec.vpc() == Some(&vpc));
    Ok(Some(ManagerLink {
        peering: peering.id.clone(),
        group: group.map(|it| it.found.id.clone()),
        vpc,
        members: Vec::new(),
    }))
}

/// Adds the instances in the manager's group. It runs after the interfaces are read, so that a manager that was
/// launched during the audit is not taken for a stranger.
pub(super) async fn add_members(fleet: &Fleet, survey: &mut Survey) {
    let Some(Seen::Value(link)) = &mut survey.manager_link else {
        return;
    };
    let interfaces = survey.interfaces.get().into_iter().flatten();
    let inside = interfaces.filter(|it| link.group.iter().any(|group| it.groups.contains(group)));
    let ids = sorted(inside.filter_map(|it| it.instance.clone()));
    match fleet.instances_by_id(&ids).await {
        Ok(members) => link.members = members,
        Err(fault) => survey.manager_link = Some(Seen::Gap(fault.to_string())),
    }
}
