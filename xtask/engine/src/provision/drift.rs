//! A plan, with what `apply` would leave as it is and somebody should know of.

use onehost_core::audit::survey::Vpc;
use onehost_core::provision::account::Gap;
use onehost_core::provision::plan::{DriftTolerance, Plan};

use super::{PreparedPlan, plan};
use crate::audit::Surveyor;
use crate::cloud::{Question, Reply};
use crate::{Fleet, Result};

/// Reads the account, and finds how it differs from the configuration. It changes nothing.
pub async fn drift(fleet: &Fleet) -> Result<PreparedPlan> {
    let mut prepared = plan(fleet).await?;
    let (surveyor, vpcs) = (Surveyor::of(fleet), prepared.account.vpc_ids());
    let attached = async {
        let vpcs: Vec<Vpc> = surveyor.ask_in_chunks(&vpcs, Question::Vpcs).await?;
        surveyor.network_attachments(&vpcs).await
    };
    let attached = attached.await.map(|all| {
        let each = all.into_iter();
        Vec::from_iter(each.map(|it| (it.kind, it.id, format!("{} in {}", it.what, it.resource))))
    });
    add(
        fleet,
        &mut prepared.plan,
        "what is attached to the fleet's VPCs",
        attached,
    );
    add_loose_volumes(fleet, &mut prepared.plan).await;
    Ok(prepared)
}

/// Adds the disks that hosts have left behind. One may be somebody's only copy of their work, so none is deleted.
pub async fn add_loose_volumes(fleet: &Fleet, plan: &mut Plan) {
    let name = fleet.config().name.as_str();
    let about = "a disk that a host left behind, which may hold a sandbox's files";
    let volumes = Surveyor::of(fleet).loose_volumes(name).await;
    let found = volumes.map(|ids| {
        Vec::from_iter(
            ids.into_iter()
                .map(|id| ("volume".into(), id, about.into())),
        )
    });
    add(fleet, plan, "the disks that hosts have left", found);
}

/// Each of `found` is a kind, an id and a description.
fn add(fleet: &Fleet, plan: &mut Plan, what: &str, found: Reply<Vec<(String, String, String)>>) {
    let tolerance = DriftTolerance::new(fleet.config(), fleet.now());
    match found {
        Ok(all) => {
            for (kind, id, about) in all {
                plan.add_foreign(&tolerance, &kind, &id, about);
            }
        }
        Err(fault) => plan.gaps.push(Gap {
            what: what.into(),
            fault,
        }),
    }
}
