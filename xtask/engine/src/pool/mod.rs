//! Keeps the pool at its target by carrying out what `core::pool::step` decides.

mod pass;

use std::time::Duration;

use onehost_core::config::Pool;
use onehost_core::instance::Instance;
use onehost_core::ledger::{HostState, Slot, Stored};
use onehost_core::pool::{self, Decision};

use self::pass::Pass;
use crate::patience::Patience;
use crate::{Error, Fleet, Result};

const IDLE_PAUSE: Duration = Duration::from_secs(10);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(900);

/// The pool as it stands.
pub struct Status {
    pub decision: Decision,
    pub slots: Vec<Stored<Slot>>,
    pub instances: Vec<Instance>,
}

pub async fn status(fleet: &Fleet) -> Result<Status> {
    survey(fleet, &fleet.config().pool).await
}

async fn survey(fleet: &Fleet, target: &Pool) -> Result<Status> {
    let (instances, slots) = fleet.census().await?;
    Ok(Status {
        decision: pool::step(target, &slots, &instances, fleet.now()),
        slots,
        instances,
    })
}

/// Returns once `pool.warm` hosts are ready, or says why they cannot be.
pub async fn fill(fleet: &Fleet) -> Result<Status> {
    fill_to(fleet, &fleet.config().pool).await
}

pub(crate) async fn fill_to(fleet: &Fleet, target: &Pool) -> Result<Status> {
    let limit = Duration::from_secs(u64::from(target.admission_seconds) + 1200);
    let mut patience =
        Patience::new(fleet.world(), limit).waiting_for("hosts to boot and pass the audit");
    loop {
        let status = survey(fleet, target).await?;
        let decision = &status.decision;
        let round = Pass::new(fleet, &status, true).run().await?;
        if round.progressed {
            patience.progress();
        } else if decision.claimable >= target.warm {
            round.chore_failed.iter().for_each(warn);
            return Ok(status);
        } else if decision.coming == 0 {
            round.chore_failed.map_or(Ok(()), Err)?;
            if decision.count(HostState::Retiring) == 0 {
                return Err(full(target, decision));
            }
        }
        if !patience.wait().await {
            return Err(Error::failed(
                "the pool did not reach its target in time",
                "see `onehost pool status`",
            ));
        }
    }
}

fn full(target: &Pool, decision: &Decision) -> Error {
    Error::failed(
        format!(
            "{} of {} hosts are ready and no more can be launched: pool.max is {}, with {} assigned, {} quarantined and {} unknown to the ledger",
            decision.claimable,
            target.warm,
            target.max,
            decision.count(HostState::Assigned),
            decision.count(HostState::Quarantined),
            decision.strays.len(),
        ),
        "delete a sandbox, or raise pool.max",
    )
}

/// Reconciles until it is dropped, which is safe at any point. After a failure it launches nothing
/// for a while, and for longer each time, so that a broken image does not burn money.
pub async fn run(fleet: &Fleet) -> std::convert::Infallible {
    let mut back_off = IDLE_PAUSE;
    let mut launch_again = tokio::time::Instant::now();
    let mut patience = Patience::new(fleet.world(), Duration::MAX);
    loop {
        let may_launch = tokio::time::Instant::now() >= launch_again;
        let pass = async {
            let status = status(fleet).await?;
            let round = Pass::new(fleet, &status, may_launch).run().await?;
            round.chore_failed.iter().for_each(warn);
            Ok::<_, Error>((status.decision, round.progressed))
        };
        match pass.await {
            Ok((_, true)) => patience.progress(),
            Ok((decision, false)) if decision.coming == 0 => {
                back_off = IDLE_PAUSE;
                tokio::time::sleep(IDLE_PAUSE).await;
            }
            Ok(_) => {}
            Err(error) => {
                warn(&error);
                if may_launch {
                    launch_again = tokio::time::Instant::now() + back_off;
                    back_off = (back_off * 2).min(LONGEST_BACK_OFF);
                }
            }
        }
        patience.wait().await;
    }
}

fn warn(error: &Error) {
    tracing::warn!(
        "{error}{}",
        error
            .hint()
            .map(|hint| format!(" ({hint})"))
            .unwrap_or_default()
    );
}
