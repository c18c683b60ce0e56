//! `sandbox network`: what one sandbox reached and was refused, from logs that its host cannot touch.

use std::net::Ipv4Addr;
use std::ops::Range;

use jiff::{SignedDuration, Timestamp};
use onehost_core::model::ids::SandboxId;
use onehost_core::model::ledger::{AddressUse, Host, HostAddress, HostEnd, Sandbox, Stored};
use onehost_core::model::tags;
use onehost_core::provision::blueprint::QUERY_LOG;
use onehost_core::provision::resource::Kind;
use onehost_core::sandbox::egress::{Activity, Attempt, Heartbeat, Heartbeats, Rules, Tally};

use crate::cloud::LogSearch;
use crate::retry::retry;
use crate::{Error, Fleet, Result};

/// The most lines that are read of each log, which bounds the time and the memory that a sandbox can make this take.
const MAX_LINES: usize = 500_000;
/// The same for pages, of which a long search gives many that are empty.
const MAX_PAGES: usize = 1000;
/// How long after its deletion a sandbox's host is taken to last, until the pool has seen it gone. The pool raises an
/// alarm if one takes 15 minutes to go.
const MAX_TERMINATION_LAG: SignedDuration = SignedDuration::from_hours(24);
/// How long a connection may outlast its host, and so how late its last line may be. It also covers a slow clock here.
const LATE_LINES: SignedDuration = SignedDuration::from_mins(15);

/// What the sandbox has reached and been refused, from `since` if that is given.
pub async fn network(fleet: &Fleet, id: &SandboxId, since: Option<Timestamp>) -> Result<Activity> {
    let (
        Stored {
            record: sandbox, ..
        },
        slot,
    ) = super::find(fleet, id).await?;
    let rules = Rules::of(fleet.config()).ok_or_else(|| Error::Conflict {
        cause: format!(
            "fleet {} has no egress proxy, so it keeps no record of names",
            fleet.config().name
        ),
        hint: "set network.allow_domains, which may be an empty list, and run `onehost apply`"
            .into(),
    })?;
    let mut end = sandbox
        .deleted_at
        .map_or(Timestamp::MAX, |it| it + MAX_TERMINATION_LAG);
    let mut gaps = Vec::new();
    if let Some(host_end) = host_end(fleet, &sandbox, slot.as_ref().and_then(Stored::host)).await? {
        end = end.min(host_end.at);
        gaps.extend(host_end.is_lower_bound.then(|| {
            format!("the ledger has lost its host's end, so nothing after {end:.0} is shown")
        }));
    }
    let mut reader = Reader {
        fleet,
        since: since.unwrap_or(Timestamp::MIN),
        tally: Tally::default(),
        gaps,
    };

    match address(fleet, &sandbox).await? {
        Some(HostAddress { ip, since }) => {
            let end = next_holder(fleet, ip, since)
                .await?
                .map_or(end, |it| it.min(end));
            let parse = |line: &str| Attempt::of_proxy(line, ip.into());
            let host = ("source", ip.to_string());
            reader.read(tags::PROXY, host, since..end, parse).await?;
            let period = sandbox.created_at.max(reader.since)..end;
            reader.gaps.extend(proxies_silence(fleet, period).await?);
        }
        None => (reader.gaps).push(
            "an earlier release made it and recorded no address, so only its look-ups are known"
                .into(),
        ),
    }
    let parse = |line: &str| Attempt::of_resolver(line, &sandbox.instance);
    // Not what its host looked up while it booted.
    let period = sandbox.created_at - SignedDuration::from_secs(1)..end;
    let host = ("srcids.instance", sandbox.instance.to_string());
    reader.read(QUERY_LOG, host, period, parse).await?;
    let from = sandbox.created_at.max(reader.since);
    reader.gaps.extend(query_log_lapse(fleet, from).await?);

    if sandbox.was_recovered() {
        (reader.gaps).push(
            "`pool recover` rebuilt its record, so its earlier attempts may be missing".into(),
        );
    }
    let kept = SignedDuration::from_hours(24 * i64::from(fleet.config().network.flow_log_days));
    if sandbox.created_at.max(reader.since) < fleet.now() - kept {
        (reader.gaps).push(
            "it is older than network.flow_log_days, so some of its records have expired".into(),
        );
    }
    Ok(reader.tally.finish(sandbox.id, &rules, reader.gaps))
}

/// Why the proxies' log may lack lines of `period`, if it may.
async fn proxies_silence(fleet: &Fleet, period: Range<Timestamp>) -> Result<Option<String>> {
    let period = period.start..period.end.min(fleet.now() - Heartbeat::DELAY);
    if period.is_empty() {
        return Ok(None);
    }
    let search = LogSearch {
        group: Kind::LogGroup.named(tags::PROXY).aws_name(fleet.config()),
        field: "event",
        value: Heartbeat::EVENT.into(),
        from: period.start - Heartbeat::REPLACEMENT,
        to: period.end + LATE_LINES,
    };
    let (mut beats, mut token) = (Heartbeats::default(), None);
    for _ in 0..MAX_PAGES {
        let page = retry(fleet.world(), || {
            fleet.cloud.logs.search(&search, token.clone())
        })
        .await?;
        let lines = page
            .items
            .iter()
            .filter_map(|it| serde_json::from_str(it).ok());
        lines.for_each(|it| beats.add(it));
        token = page.next;
        if token.is_none() {
            break;
        }
    }
    let silence = beats.first_silence(period, fleet.config().network.zones.count());
    Ok(silence.map(|at| {
        format!("a proxy's log is silent from {at:.0}, so later attempts may be missing")
    }))
}

/// Why the resolver's log may lack queries after `from`, if it may.
async fn query_log_lapse(fleet: &Fleet, from: Timestamp) -> Result<Option<String>> {
    let account = fleet
        .observe_one(&Kind::QueryLog.named(QUERY_LOG), None)
        .await?;
    let found = account.of_kind(Kind::QueryLog).map(|it| &it.found).next();
    let recording = found.filter(|it| {
        it.spec
            .try_as_query_log_ref()
            .is_some_and(|it| !it.vpcs.is_empty())
    });
    Ok(match recording.map(|it| it.handles.attached_at) {
        None => Some("the resolver's query log is not recording, so look-ups may be missing; run `onehost apply`".into()),
        Some(Some(at)) if at > from => Some(format!("the resolver's query log was attached at {at:.0}, so earlier look-ups may be missing")),
        Some(_) => None,
    })
}

/// The end of the sandbox's host, if it is on record, or if the ledger may have lost it.
async fn host_end(
    fleet: &Fleet,
    sandbox: &Sandbox,
    host: Option<&Host>,
) -> Result<Option<HostEnd>> {
    let mut ends = Vec::new();
    for item in fleet.partition(&HostEnd::partition(&sandbox.id)).await? {
        ends.push(Stored::<HostEnd>::read(&item)?.record);
    }
    if let Some(host) = host {
        let control = fleet.control_as_found().await?;
        let end = HostEnd::of(host, control.last_loss(), fleet.now());
        if let Some(end) = end.filter(|it| it.is_lower_bound)
            && !(fleet.instance(&sandbox.instance).await?).is_some_and(|it| it.is_alive())
        {
            ends.push(end);
        }
    }
    Ok(ends.into_iter().min_by_key(|it| it.at))
}

/// The recorded address, or for a sandbox of an earlier release the one that its host still has.
async fn address(fleet: &Fleet, sandbox: &Sandbox) -> Result<Option<HostAddress>> {
    if sandbox.address.is_some() {
        return Ok(sandbox.address);
    }
    let instance = fleet.instance(&sandbox.instance).await?;
    let ip = instance
        .filter(|it| it.is_alive())
        .and_then(|it| it.address);
    let since = sandbox.created_at;
    Ok(ip.map(|ip| HostAddress { ip, since }))
}

/// When the first host after `since` that was given a sandbox had this address.
async fn next_holder(fleet: &Fleet, ip: Ipv4Addr, since: Timestamp) -> Result<Option<Timestamp>> {
    let mut later = Vec::new();
    for item in fleet.partition(&AddressUse::partition(ip)).await? {
        later.push(Stored::<AddressUse>::read(&item)?.record.address.since);
    }
    Ok(later.into_iter().filter(|it| *it > since).min())
}

struct Reader<'a> {
    fleet: &'a Fleet,
    /// Earlier attempts are not asked for.
    since: Timestamp,
    tally: Tally,
    gaps: Vec<String>,
}

impl Reader<'_> {
    /// Adds the attempts of `period` in the lines of the fleet's log group `log` whose `field` has `value`.
    async fn read(
        &mut self,
        log: &str,
        (field, value): (&'static str, String),
        period: Range<Timestamp>,
        parse: impl Fn(&str) -> Option<serde_json::Result<Attempt>>,
    ) -> Result<()> {
        let fleet = self.fleet;
        let search = LogSearch {
            group: Kind::LogGroup.named(log).aws_name(fleet.config()),
            field,
            value,
            from: period.start.max(self.since),
            to: period.end.min(fleet.now()) + LATE_LINES,
        };
        if search.from > search.to {
            return Ok(());
        }
        let (mut token, mut lines, mut damaged, mut last) = (None, 0, 0, search.from);
        let mut is_whole = false;
        'pages: for _ in 0..MAX_PAGES {
            let page = retry(fleet.world(), || {
                fleet.cloud.logs.search(&search, token.clone())
            })
            .await?;
            for attempt in page.items.iter().filter_map(|it| parse(it)) {
                let Ok(attempt) = attempt else {
                    damaged += 1;
                    continue;
                };
                let at = attempt.at;
                lines += 1;
                let is_wanted = at >= self.since && period.contains(&attempt.opened.unwrap_or(at));
                if is_wanted && (lines > MAX_LINES || !self.tally.add(attempt)) {
                    break 'pages;
                }
                last = last.max(at);
            }
            token = page.next;
            is_whole = token.is_none();
            if is_whole {
                break;
            }
        }
        if !is_whole {
            let since = last.strftime("%FT%TZ");
            (self.gaps).push(format!(
                "{} has more than one answer holds; ask again since {since}",
                search.group
            ));
        }
        if damaged > 0 {
            (self.gaps).push(format!(
                "{damaged} lines of {} could not be read",
                search.group
            ));
        }
        Ok(())
    }
}
