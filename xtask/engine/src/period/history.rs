//! Reads the ledger's history of the fleet and of its hosts.

use std::collections::BTreeSet;

use jiff::Timestamp;
use jiff::civil::Date;
use onehost_core::model::ids::InstanceId;
use onehost_core::model::ledger::{
    BadItem, Device, EndedHost, FleetEntry, HostRecord, Record, Stored, day_of,
};
use onehost_core::period::trail::MAX_SKEW;
use onehost_core::period::{FleetRecords, PeriodEvidence, Source, Span};

use crate::ledger::months;
use crate::{Fleet, Result};

/// Takes in the entries of each month from that of `since` on. Something is filed when it ends, however long before it
/// began. Returns those that are damaged.
async fn each_entry<T: Record>(
    fleet: &Fleet,
    partition: fn(Date) -> String,
    since: Timestamp,
    mut take: impl FnMut(T),
) -> Result<Vec<BadItem>> {
    let (first, today) = (day_of(since - MAX_SKEW), day_of(fleet.now() + MAX_SKEW));
    let mut damaged = Vec::new();
    for month in months(first, today) {
        let each = |item: &_| match Stored::<T>::read(item) {
            Ok(it) => take(it.record),
            Err(bad) => damaged.push(bad),
        };
        fleet.each_item(&partition(month), each).await?;
    }
    Ok(damaged)
}

/// The fleet's history from `since` on.
pub(crate) async fn fleet_records(fleet: &Fleet, since: Timestamp) -> Result<FleetRecords> {
    let control = fleet.control_as_found().await?;
    let mut records = FleetRecords::new(
        fleet.last_review().await?.record,
        &control,
        &fleet.config().pool,
    );
    let damaged = each_entry(fleet, FleetEntry::partition, since, |it| records.add(it)).await?;
    damaged
        .into_iter()
        .next()
        .map_or(Ok(records), |bad| Err(bad.into()))
}

/// Adds the hosts that hold a slot now, and returns their ids.
pub(super) async fn add_live_hosts(
    fleet: &Fleet,
    evidence: &mut PeriodEvidence,
) -> Result<BTreeSet<InstanceId>> {
    let mut live = BTreeSet::new();
    for host in fleet.slots().await?.iter().filter_map(Stored::host) {
        evidence.tokens.insert(host.launch.token.clone());
        if let Some(life) = host.life_so_far(evidence.now) {
            live.insert(life.instance.clone());
            add(evidence, life);
        }
    }
    Ok(live)
}

/// Adds the hosts that have ended since the period began. The slots are read first, so that none is missed in between.
pub(super) async fn add_ended_hosts(fleet: &Fleet, evidence: &mut PeriodEvidence) -> Result<()> {
    let period = evidence.period;
    let relevant = period.widened(MAX_SKEW);
    let take = |entry| match entry {
        EndedHost::Released { at, host }
            if relevant.overlaps(Span::open(host.launched_at, Some(at))) =>
        {
            add(evidence, *host)
        }
        EndedHost::Released { host, .. } if host.launched_at > period.to => {}
        EndedHost::Released { host, .. } => evidence.tokens.extend([host.token]),
        EndedHost::Abandoned { token, .. } => evidence.tokens.extend([token]),
    };
    for bad in each_entry(fleet, EndedHost::partition, period.from, take).await? {
        evidence.unreadable(Source::Ledger, period, bad.to_string());
    }
    Ok(())
}

/// Reading CloudTrail takes a while, and the pool goes on meanwhile. So the hosts that were `live` are read again, and
/// each instance that CloudTrail has shown is looked for by its own key.
pub(super) async fn catch_up(
    fleet: &Fleet,
    evidence: &mut PeriodEvidence,
    live: &BTreeSet<InstanceId>,
) -> Result<()> {
    let still_live = add_live_hosts(fleet, evidence).await?;
    let resources = evidence.witness.resources();
    let volumes = resources
        .iter()
        .filter(|it| it.starts_with("vol-"))
        .map(|it| Device::key_of(it));
    let of_volumes = fleet
        .records::<Device>(volumes.collect())
        .await?
        .into_iter()
        .map(|it| it.record.instance);
    let shown = resources
        .iter()
        .filter_map(|it| it.parse().ok())
        .chain(of_volumes);
    let wanted = shown
        .filter(|it| !evidence.hosts.contains_key(it))
        .chain(live.difference(&still_live).cloned());
    for item in fleet
        .items(wanted.map(|it| HostRecord::key_of(&it)).collect())
        .await?
    {
        match Stored::<HostRecord>::read(&item) {
            Ok(it) => add(evidence, it.record),
            Err(bad) => evidence.unreadable(Source::Ledger, evidence.period, bad.to_string()),
        }
    }
    Ok(())
}

/// A record of a host that has ended outranks one of the same host that has not.
fn add(evidence: &mut PeriodEvidence, mut host: HostRecord) {
    match evidence
        .hosts
        .remove(&host.instance)
        .filter(|it| it.ended_at.is_some())
    {
        Some(mut ended) if host.ended_at.is_none() => {
            ended.merge(host);
            host = *ended;
        }
        Some(ended) => host.merge(*ended),
        None => {}
    }
    evidence.hosts.insert(host.instance.clone(), Box::new(host));
}
