//! Reads what the fleet's hosts have used.

use std::collections::BTreeMap;

use jiff::ToSpan;
use jiff::civil::Date;
use onehost_core::model::ids::SandboxId;
use onehost_core::model::ledger::{HostTime, Sandbox, Stored, day_of};
use onehost_core::pool::usage::Usage;

use crate::ledger::months;
use crate::{Error, Fleet, Result};

/// How far back a period may begin. Each month is one request.
const MAX_YEARS: i16 = 10;

/// Hours and cost by owner on the days from `since` to `until`, or to today.
pub async fn usage(fleet: &Fleet, since: Date, until: Option<Date>) -> Result<Usage> {
    let today = day_of(fleet.now());
    let until = until.map_or(today, |it| it.min(today));
    if since > until {
        let end = if since > today { "today" } else { "--until" };
        return Err(Error::usage(
            format!("--since {since} is after {end}"),
            "dates are in UTC",
        ));
    }
    if since < today - MAX_YEARS.years() {
        return Err(Error::usage(
            format!("--since {since} is more than {MAX_YEARS} years ago"),
            "give a later date",
        ));
    }

    // The slots come first. A host that leaves its slot meanwhile is then read twice, and not missed.
    let slots = fleet.slots().await?;
    let live = slots
        .iter()
        .filter_map(|slot| slot.host()?.time_used(fleet.config(), fleet.now()));
    let mut hosts: BTreeMap<_, _> = live.map(|it| (it.instance.clone(), it)).collect();
    // A host is filed under the month in which it ended, however long before that it ran.
    for month in months(since, today) {
        for item in fleet.partition(&HostTime::partition(month)).await? {
            let ended = Stored::<HostTime>::read(&item)?.record;
            hosts.insert(ended.instance.clone(), ended);
        }
    }
    let sandboxes = fleet
        .sandboxes(hosts.values().filter_map(|it| it.sandbox.as_ref()))
        .await?;
    Ok(Usage::of(hosts.values(), &sandboxes, since, until))
}

impl Fleet {
    /// The records of those of these sandboxes that the ledger has.
    pub(crate) async fn sandboxes(
        &self,
        ids: impl Iterator<Item = &SandboxId>,
    ) -> Result<BTreeMap<SandboxId, Sandbox>> {
        let records = self
            .records::<Sandbox>(ids.map(Sandbox::key_of).collect())
            .await?;
        Ok(records
            .into_iter()
            .map(|it| (it.record.id.clone(), it.record))
            .collect())
    }
}
