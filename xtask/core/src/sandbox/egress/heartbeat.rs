//! Whether the proxies' log is whole. A proxy's lines are shipped in order, so each heartbeat that has arrived shows
//! that all which came before it has too.

use std::collections::BTreeMap;
use std::ops::Range;

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;

/// A line that a proxy writes when it starts, at every [`Heartbeat::INTERVAL`], and when it is stopped.
#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Heartbeat {
    /// When the proxy started, which also tells it from the others.
    pub started: Timestamp,
    pub at: Timestamp,
    pub is_last: bool,
}

impl Heartbeat {
    /// The `event` of these lines.
    pub const EVENT: &str = "proxy_heartbeat";
    /// The time from one to the next.
    pub const INTERVAL: SignedDuration = SignedDuration::from_mins(1);
    /// How old the newest of a healthy proxy may be, by the time that it can be searched for.
    pub const DELAY: SignedDuration = SignedDuration::from_mins(3);
    /// How long a proxy that was stopped may go without a successor, as in an upgrade.
    pub const REPLACEMENT: SignedDuration = SignedDuration::from_mins(15);
}

/// The last heartbeat of each proxy.
#[derive(Default)]
pub struct Heartbeats(BTreeMap<Timestamp, Heartbeat>);

impl Heartbeats {
    /// Takes in one. They may come in any order, and twice.
    pub fn add(&mut self, beat: Heartbeat) {
        let last = self.0.entry(beat.started).or_insert(beat);
        if (beat.at, beat.is_last) > (last.at, last.is_last) {
            *last = beat;
        }
    }

    /// The first moment of `period` from which lines may be missing: a proxy fell silent without being stopped, or
    /// fewer were heard from than the fleet has.
    pub fn first_silence(&self, period: Range<Timestamp>, proxies: usize) -> Option<Timestamp> {
        let heard = |it: &Heartbeat| match it.is_last {
            true => it.started..it.at + Heartbeat::REPLACEMENT,
            false => it.started..it.at,
        };
        let is_short =
            |at: &Timestamp| self.0.values().filter(|it| heard(it).contains(at)).count() < proxies;
        // Their number falls only where one ends.
        let ends = self.0.values().map(|it| heard(it).end);
        let short = ends.chain([period.start]).filter(is_short);
        let died = self.0.values().filter(|it| !it.is_last).map(|it| it.at);
        short.chain(died).filter(|it| period.contains(it)).min()
    }
}
