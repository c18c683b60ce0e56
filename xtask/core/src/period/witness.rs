//! What CloudTrail shows of each instance, added up.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::trail::{Act, Action, Caller, HostDocument};
use super::{Actor, Span, Spans};

/// Who did something, and when.
#[derive(Clone, Debug)]
pub(super) struct Deed {
    pub at: Timestamp,
    pub by: Caller,
}

/// All that was done to one instance or volume. Of something that was repeated, the first time is kept.
#[derive(Clone, Debug, Default)]
pub(super) struct Deeds {
    /// With its client token. There are several only where CloudTrail names no instance.
    pub launches: Vec<(Deed, String)>,
    pub owner_tags: Vec<(Deed, String)>,
    pub quarantine_tag: Option<Deed>,
    pub termination: Option<Deed>,
    pub probes: u32,
    pub commands: u32,
    /// The first and the last use of a document that only hosts get.
    pub work: Option<(Deed, Timestamp)>,
    /// Who used any of the fleet's documents.
    pub senders: Vec<Caller>,
    /// What onehost never does.
    pub foreign: Vec<Act>,
}

/// CloudTrail's side of a period.
#[derive(Debug)]
pub struct Witness {
    period: Span,
    /// The time whose events have all been taken in.
    pub covered: Spans,
    pub(super) deeds: BTreeMap<String, Deeds>,
    /// What each caller did in the period, by its ARN.
    pub(super) actors: BTreeMap<Caller, Actor>,
}

impl Witness {
    /// One that has seen nothing yet.
    pub fn new(period: Span) -> Self {
        Self {
            period,
            covered: Spans::default(),
            deeds: BTreeMap::new(),
            actors: BTreeMap::new(),
        }
    }

    /// The instances and volumes that it knows of.
    pub fn resources(&self) -> BTreeSet<&str> {
        self.deeds.keys().map(String::as_str).collect()
    }

    /// Takes in an act. They may come in any order, and all but the fleet's own commands may come twice.
    pub fn add(&mut self, act: Act) {
        let actor =
            (self.actors.entry(act.by.clone())).or_insert_with(|| Actor::named(act.by.clone()));
        // One copy of each name serves all deeds.
        let deed = Deed {
            at: act.at,
            by: actor.principal.clone(),
        };
        let deeds = self.deeds.entry(act.resource.clone()).or_default();
        let (tally, count) = match &act.action {
            Action::Launch { token } => (
                &mut actor.launches,
                keep_first_of(&mut deeds.launches, deed, token),
            ),
            Action::OwnerTag { sandbox } => (
                &mut actor.tags,
                keep_first_of(&mut deeds.owner_tags, deed, sandbox),
            ),
            Action::QuarantineTag => (&mut actor.tags, keep_first(&mut deeds.quarantine_tag, deed)),
            Action::Termination => (
                &mut actor.terminations,
                keep_first(&mut deeds.termination, deed),
            ),
            &Action::Commands { document, count } => {
                deeds.add_commands(deed, document, count);
                (&mut actor.commands, count)
            }
            _ if deeds.foreign.contains(&act) => return,
            _ => {
                deeds.foreign.push(act.clone());
                (&mut actor.others, 1)
            }
        };
        if self.period.contains(act.at) {
            *tally += u64::from(count);
        }
    }
}

impl Deeds {
    fn add_commands(&mut self, deed: Deed, document: HostDocument, count: u32) {
        self.commands = self.commands.saturating_add(count);
        if !self.senders.contains(&deed.by) {
            self.senders.push(deed.by.clone());
        }
        if document == HostDocument::Probe {
            self.probes = self.probes.saturating_add(count);
            return;
        }
        let (first, last) = self.work.get_or_insert((deed.clone(), deed.at));
        *last = deed.at.max(*last);
        if deed.at < first.at {
            *first = deed;
        }
    }
}

/// Returns 1 if there was none before, and else 0.
fn keep_first(kept: &mut Option<Deed>, deed: Deed) -> u32 {
    let is_new = kept.is_none();
    if kept.as_ref().is_none_or(|it| deed.at < it.at) {
        *kept = Some(deed);
    }
    is_new.into()
}

/// The same for each `value`.
fn keep_first_of(kept: &mut Vec<(Deed, String)>, deed: Deed, value: &str) -> u32 {
    match kept.iter_mut().find(|(_, it)| it == value) {
        Some((first, _)) if deed.at < first.at => *first = deed,
        Some(_) => {}
        None => {
            // There is nearly always one, and a vector would make room for four.
            kept.reserve_exact(1);
            kept.push((deed, value.into()));
            return 1;
        }
    }
    0
}
