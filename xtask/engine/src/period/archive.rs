//! The results of `check`, in the bucket where nothing can change or delete them.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::StreamExt;
use jiff::{SignedDuration, Timestamp};
use onehost_core::audit::{Evidence, Report};
use onehost_core::model::ledger::day_of;
use onehost_core::model::signing::{PrivateKey, PublicKey, Purpose};
use onehost_core::period::trail::{DELAY, MAX_SKEW, RETENTION};
use onehost_core::period::{PeriodEvidence, Source, Span, StoredCheck, TrailExcerpt};
use onehost_core::provision::blueprint::evidence_bucket_address;
use onehost_core::provision::resource::Bucket;
use tokio::time::Instant;

use super::trail::{TrailReader, slices, whole_second};
use crate::cloud::StoredObject;
use crate::ledger::months;
use crate::retry::{MAX_CONCURRENT_REQUESTS, pages, retry};
use crate::signing::{self, Author};
use crate::{Error, Fleet, Result};

const DAY: SignedDuration = SignedDuration::from_hours(24);

/// After this long a `check` that is catching up with CloudTrail begins no further day, and leaves the rest to the next.
const CATCH_UP_LIMIT: Duration = Duration::from_secs(300);

/// Several times the result of a day of the largest pool. Anybody who may store a result could store a larger object.
const MAX_BYTES: u64 = 32 << 20;

/// How many of the newest objects are tried for where the last `check` stopped reading CloudTrail.
const MAX_TRIED: usize = 5;

struct Archive<'a> {
    fleet: &'a Fleet,
    bucket: Bucket,
    keys: &'a [PublicKey],
}

impl<'a> Archive<'a> {
    fn new(fleet: &'a Fleet, keys: &'a [PublicKey]) -> Self {
        let bucket = fleet.bucket(&evidence_bucket_address());
        Self {
            fleet,
            bucket,
            keys,
        }
    }

    /// Every version of every object of the months from `since` to now, oldest first.
    async fn list(&self, since: Timestamp) -> Result<Vec<StoredObject>> {
        let (fleet, mut all) = (self.fleet, Vec::new());
        let today = day_of(fleet.now() + MAX_SKEW);
        for month in months(day_of(since), today) {
            let prefix = StoredCheck::prefix_of_month(month);
            let listed = pages(fleet.world(), |page| {
                fleet.cloud.objects.versions(&self.bucket, &prefix, page)
            })
            .await;
            all.extend(listed.map_err(|fault| match fault.code.as_str() {
                "NoSuchBucket" => {
                    Error::not_applied(format!("the bucket {} does not exist", self.bucket.name))
                }
                _ => fault.into(),
            })?);
        }
        all.sort();
        Ok(all)
    }

    async fn fetch(&self, object: &StoredObject) -> Result<Vec<u8>> {
        if object.bytes > MAX_BYTES {
            return Ok(Vec::new());
        }
        let read = || self.fleet.cloud.objects.read_version(&self.bucket, object);
        Ok(retry(self.fleet.world(), read).await?)
    }

    fn open(
        &self,
        object: &StoredObject,
        bytes: &[u8],
    ) -> std::result::Result<StoredCheck, String> {
        StoredCheck::open(bytes, object.stored_at, self.keys, &self.fleet.subject())
    }

    /// Up to when the stored results have CloudTrail's events.
    async fn witnessed_until(&self) -> Result<Option<Timestamp>> {
        // Nearly always there is one of the last day, and only this month has to be listed.
        for age in [DAY, RETENTION] {
            for object in self
                .list(self.fleet.now() - age)
                .await?
                .iter()
                .rev()
                .take(MAX_TRIED)
            {
                if let Ok(check) = self.open(object, &self.fetch(object).await?) {
                    return Ok(Some(check.trail.span.to));
                }
            }
        }
        Ok(None)
    }
}

/// Signs and stores the result of a `check`, with what CloudTrail has shown since the last. If CloudTrail cannot be read,
/// the result is stored all the same, and then that is the error.
pub async fn store_check(
    fleet: &Fleet,
    key: Option<&PrivateKey>,
    evidence: &Evidence,
    report: &Report,
) -> Result<()> {
    let keys = [match key {
        Some(key) => key.public(),
        None => signing::public_key(fleet).await?,
    }];
    let (archive, now) = (Archive::new(fleet, &keys), fleet.now());
    let from = archive
        .witnessed_until()
        .await?
        .unwrap_or(now - DAY)
        .max(now - RETENTION);
    let mut trail = TrailExcerpt::starting(whole_second(from));
    let read = extend(fleet, evidence, &mut trail, now - DELAY).await;
    let check = StoredCheck::new(evidence, report, trail);
    let envelope = Author::InFleet(fleet, key)
        .sign(Purpose::Check, evidence.text().attested(), &check)
        .await?;
    let (name, contents) = (
        StoredCheck::key(now, &fleet.random_token()[..8]),
        envelope.text().into_bytes(),
    );
    let contents = std::sync::Arc::<[u8]>::from(contents);
    retry(fleet.world(), || {
        fleet
            .cloud
            .objects
            .put(&archive.bucket, &name, contents.clone())
    })
    .await?;
    read
}

/// Adds CloudTrail's events to `trail`, a whole day at a time, towards `until`.
async fn extend(
    fleet: &Fleet,
    evidence: &Evidence,
    trail: &mut TrailExcerpt,
    until: Timestamp,
) -> Result<()> {
    let slots = fleet.slots().await?;
    let live = BTreeSet::from_iter(slots.iter().filter_map(|it| it.instance()));
    let subnets = evidence
        .hosts
        .iter()
        .filter_map(|it| Some(it.record()?.launch.subnet.clone()));
    let (mut reader, begun) = (
        TrailReader::new(fleet, subnets.collect()).await?,
        Instant::now(),
    );
    for slice in slices(
        Span {
            from: trail.span.to,
            to: until,
        },
        DAY,
    ) {
        let mut longer = trail.clone();
        reader
            .read(slice, |id| live.contains(id), |act| longer.add(act))
            .await?;
        longer.span.to = slice.to;
        *trail = longer;
        if begun.elapsed() > CATCH_UP_LIMIT {
            break;
        }
    }
    Ok(())
}

/// Takes in the stored results that bear on the period, and those of their events that are from before `events_until`.
pub(super) async fn add_results(
    fleet: &Fleet,
    keys: &[PublicKey],
    evidence: &mut PeriodEvidence,
    events_until: Timestamp,
) -> Result<()> {
    let (archive, period) = (Archive::new(fleet, keys), evidence.period);
    let wanted = period.widened(MAX_SKEW);
    let mut objects = archive.list(period.from - DAY).await?;
    objects.retain(|it| it.stored_at >= period.from - DAY);
    let fetches =
        futures::stream::iter(&objects).map(|it| async { (it.clone(), archive.fetch(it).await) });
    let mut fetches = fetches.buffered(MAX_CONCURRENT_REQUESTS);
    let mut held: Option<TrailExcerpt> = None;
    while let Some((object, bytes)) = fetches.next().await {
        let check = match archive.open(&object, &bytes?) {
            Ok(check) => check,
            Err(why) => {
                let at = Span::at(object.stored_at);
                evidence.unreadable(
                    Source::Check,
                    at,
                    format!("the stored result {} is not used: {why}", object.key),
                );
                continue;
            }
        };
        evidence.stored.add(&check);
        let span = check.trail.span;
        if span.from < events_until && span.overlaps(wanted) {
            // Two checks that ran at once begin at the same event, and the one that read further has all of the other's.
            match held.take() {
                Some(other) if other.span.from == span.from && other.span.to >= span.to => {
                    held = Some(other);
                }
                other => {
                    add_events(evidence, other.filter(|it| it.span.from != span.from));
                    held = Some(check.trail);
                }
            }
        }
        if span.to > wanted.to && !evidence.stored.awaits_an_end(period.to) {
            break;
        }
    }
    add_events(evidence, held);
    Ok(())
}

/// Commands are stored as counts, so those of one time must be taken in once.
fn add_events(evidence: &mut PeriodEvidence, trail: Option<TrailExcerpt>) {
    let Some(trail) = trail.filter(|it| !evidence.stored.witnessed.covers(it.span)) else {
        return;
    };
    (trail.acts.into_iter()).for_each(|it| evidence.witness.add(it));
    evidence.witness.covered.add(trail.span);
    evidence.stored.witnessed.add(trail.span);
}
