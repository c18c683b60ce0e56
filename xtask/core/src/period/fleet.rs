//! What the ledger has on the fleet as a whole, and the stretches in which nothing checked it.

use jiff::Timestamp;

use super::{FindingKind, PeriodFinding, Source, Span, Spans};
use crate::model::config::{AuditWaiver, Pool};
use crate::model::ledger::{CheckedSpan, Control, Episode, FleetEntry, Review};

/// The fleet's history in the ledger.
#[derive(Clone, Debug, Default)]
pub struct FleetRecords {
    /// When the records began. `None` if there are none.
    pub began: Option<Timestamp>,
    reviews: Vec<CheckedSpan>,
    episodes: Vec<Episode>,
    waivers: Vec<(Span, Vec<AuditWaiver>)>,
}

impl FleetRecords {
    /// What has not ended. It is read before the entries, so that what ends meanwhile is not missed.
    pub fn new(review: Review, control: &Control, pool: &Pool) -> Self {
        let mut records = Self::default();
        records
            .episodes
            .extend(control.data_loss.as_ref().map(|it| it.episode(pool)));
        if let Some(history) = review.history {
            records.began = Some(history.began);
            records.reviews.push(history.reviews);
            records.episodes.extend(history.episodes);
            (records.waivers).extend(
                history
                    .waivers
                    .map(|it| (Span::open(it.from, None), it.waivers)),
            );
        }
        records
    }

    /// Takes in something that has ended.
    pub fn add(&mut self, entry: FleetEntry) {
        match entry {
            FleetEntry::Reviews { span, .. } => {
                self.began = self.began.into_iter().chain([span.first]).min();
                self.reviews.push(span);
            }
            FleetEntry::Waivers { at, old } => {
                self.waivers
                    .push((Span::open(old.from, Some(at)), old.waivers));
            }
            FleetEntry::Episode { episode, .. } => {
                (self.episodes).retain(|it| !(it.is_like(&episode) && it.from == episode.from));
                self.episodes.push(episode);
            }
        }
    }

    /// The waivers that the configuration had at a time.
    pub(super) fn waivers_at(&self, at: Timestamp) -> impl Iterator<Item = &AuditWaiver> {
        let in_force = self
            .waivers
            .iter()
            .filter(move |(span, _)| span.contains(at));
        in_force.flat_map(|(_, waivers)| waivers)
    }

    /// Its episodes in `period`, and each stretch that neither a review nor one of `checks` covers. `fleet` is the name
    /// that those are given.
    pub(super) fn findings(
        &self,
        fleet: &str,
        checks: &[CheckedSpan],
        period: Span,
    ) -> Vec<PeriodFinding> {
        let gap = |span, message| {
            PeriodFinding::new(FindingKind::Unchecked, Source::Ledger, fleet, span, message)
        };
        let began = (self.began.unwrap_or(period.to)).clamp(period.from, period.to);
        let mut findings = Vec::new();
        if period.from < began {
            findings.push(gap(
                Span {
                    to: began,
                    ..period
                },
                "the fleet's records had not begun",
            ));
        }
        let holes = checked(&[&self.reviews, checks].concat(), period.to).holes_in(Span {
            from: began,
            ..period
        });
        findings.extend(
            holes
                .into_iter()
                .map(|it| gap(it, "no manager reviewed the account, and no `check` ran")),
        );
        let episodes =
            (self.episodes.iter()).map(|it| PeriodFinding::of_episode(it, Source::Ledger, fleet));
        findings.extend(episodes.filter(|it| it.span().overlaps(period)));
        findings
    }
}

/// The time between two checks counts only if the second came when it was due. So does the time from one to `end`.
fn checked(spans: &[CheckedSpan], end: Timestamp) -> Spans {
    let mut starts = Vec::from_iter(spans.iter().map(|it| it.first).chain([end]));
    starts.sort();
    let reach = |it: &CheckedSpan| {
        let in_time = &starts[..starts.partition_point(|at| *at <= it.next_due)];
        Span {
            from: it.first,
            to: in_time.last().map_or(it.last, |at| it.last.max(*at)),
        }
    };
    spans.iter().map(reach).collect()
}
