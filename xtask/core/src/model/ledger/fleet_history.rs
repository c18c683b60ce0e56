//! What the pool's reviews have found of the fleet as a whole, and when they were made. What still lasts is in the last
//! review, and what has ended is filed by month.

use jiff::civil::Date;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Episode, EpisodeKind, Key, Record, day_of};
use crate::model::config::AuditWaiver;

/// One review may end them all, in a transaction of at most 100 items.
const MAX_OPEN_EPISODES: usize = 50;

/// A time in which checks of the fleet followed one another closely enough.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct CheckedSpan {
    pub first: Timestamp,
    pub last: Timestamp,
    /// By when the next was due.
    pub next_due: Timestamp,
}

impl CheckedSpan {
    /// That of a single check.
    pub fn at(at: Timestamp, allowed_minutes: i64) -> Self {
        Self {
            first: at,
            last: at,
            next_due: at + SignedDuration::from_mins(allowed_minutes),
        }
    }
}

/// The configuration's waivers as they have been since some time. With these on record, a waiver that is added does not
/// excuse the past, and one that is removed still covers its own time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WaiversInForce {
    pub from: Timestamp,
    pub waivers: Vec<AuditWaiver>,
}

/// The part of the fleet's history that has not ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FleetHistory {
    /// The first review that kept a history. Nothing is known of the time before.
    pub began: Timestamp,
    pub reviews: CheckedSpan,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub episodes: Vec<Episode>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waivers: Option<WaiversInForce>,
}

impl FleetHistory {
    /// The history after the review `latest`, which has `found` these episodes under these `waivers`, and the entries for all
    /// that it ends.
    pub fn after(
        before: Option<&Self>,
        latest: CheckedSpan,
        found: &[Episode],
        waivers: &[AuditWaiver],
    ) -> (Self, Vec<FleetEntry>) {
        let at = latest.last;
        let mut next = before.cloned().unwrap_or(Self {
            began: at,
            reviews: latest,
            episodes: Vec::new(),
            waivers: None,
        });
        let mut ended = Vec::new();
        if next.waivers.as_ref().map_or(&[][..], |it| &it.waivers) != waivers {
            // They changed at some time since the last review. If that was long ago, they count only from now.
            let from = if at > next.reviews.next_due {
                at
            } else {
                next.reviews.last
            };
            ended.extend(
                next.waivers
                    .take()
                    .map(|old| FleetEntry::Waivers { at, old }),
            );
            next.waivers = (!waivers.is_empty()).then(|| WaiversInForce {
                from,
                waivers: waivers.into(),
            });
        }
        if at > next.reviews.next_due {
            ended.push(FleetEntry::Reviews {
                at,
                span: next.reviews,
            });
            next.reviews = latest;
        } else if at >= next.reviews.last {
            next.reviews = CheckedSpan {
                first: next.reviews.first,
                ..latest
            };
        }
        let over = (next.episodes).extract_if(.., |it| !found.iter().any(|seen| seen.is_like(it)));
        ended.extend(over.map(|it| FleetEntry::Episode {
            at,
            episode: it.ended(at),
        }));
        next.open(found);
        (next, ended)
    }

    /// Adds those of `found` that it lacks. Failures come first, and one check's only while there is room for others.
    pub fn open(&mut self, found: &[Episode]) {
        let mut found = Vec::from_iter(found);
        found.sort_by_key(|it| it.kind);
        for episode in found {
            let mut of_its_sort = (self.episodes.iter())
                .filter(|it| (it.kind, it.check) == (episode.kind, episode.check));
            let is_known = match self.episodes.len() < MAX_OPEN_EPISODES / 2 {
                true => of_its_sort.any(|it| it.is_like(episode)),
                false => of_its_sort.next().is_some(),
            };
            let has_room =
                self.episodes.len() < MAX_OPEN_EPISODES || episode.kind == EpisodeKind::Failure;
            if has_room && !is_known {
                self.episodes.push(episode.clone());
            }
        }
    }
}

/// An entry in the fleet's history of one month.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FleetEntry {
    /// Reviews after which the next came too late.
    Reviews {
        at: Timestamp,
        span: CheckedSpan,
    },
    Episode {
        at: Timestamp,
        episode: Episode,
    },
    /// Waivers that a review found to have been changed.
    Waivers {
        at: Timestamp,
        old: WaiversInForce,
    },
}

impl FleetEntry {
    /// The partition of the entries that were written in the month of `day`.
    pub fn partition(day: Date) -> String {
        format!("history#{}", day.strftime("%Y-%m"))
    }
}

impl Record for FleetEntry {
    fn key(&self) -> Key {
        let (at, name) = match self {
            Self::Reviews { at, .. } => (at, "reviews".into()),
            Self::Waivers { at, .. } => (at, "waivers".into()),
            Self::Episode { at, episode } => {
                let check = episode.check.map(|it| it.to_string()).unwrap_or_default();
                (at, format!("{}#{check}#{}", episode.kind, episode.resource))
            }
        };
        Key::new(Self::partition(day_of(*at)), format!("{at}#{name}"))
    }
}
