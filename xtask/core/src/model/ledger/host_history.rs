//! What has happened to one host. It grows in the host's slot, in the same writes that change the host's state, and
//! is filed for good when the slot is emptied.

use std::collections::BTreeSet;

use jiff::civil::Date;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Episode, EpisodeKind, Host, HostState, Key, Record, day_of};
use crate::model::checks::{Check, PathKind};
use crate::model::ids::{ClassName, ImageId, InstanceId, InstanceType, OwnerName, SandboxId};

/// Past this many, an episode prolongs the last one of its kind, so that a sandbox cannot make its slot too large.
const MAX_EPISODES: usize = 24;

/// A host's audits, its claim, and all that was ever wrong with it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct HostHistory {
    /// The first audit on record that passed. It is later than the admission if an earlier release ran the host.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_audit: Option<Timestamp>,
    /// The last audit that passed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_audit: Option<Timestamp>,
    /// How many audits it has passed.
    pub audits: u32,
    /// How long it may run between two audits, by the configuration at the last one.
    pub allowed_minutes: i64,
    /// Its last audit that gave a verdict, or a later start. `None` while it is stopped or quarantined.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unchecked_since: Option<Timestamp>,
    /// As the review that let it into service found it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blast_radius: Option<RadiusSummary>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claim: Option<ClaimHistory>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub episodes: Vec<Episode>,
}

/// The part of a host's life in which it had a sandbox.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ClaimHistory {
    pub at: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<OwnerName>,
    /// How many audits the host has passed since.
    pub audits: u32,
    /// The first of those.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_audit: Option<Timestamp>,
}

/// A blast radius without the names of what is reached.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RadiusSummary {
    /// How many other sandboxes root on a host could reach.
    pub other_sandboxes: usize,
    /// The kinds of path from a container.
    pub container: BTreeSet<PathKind>,
    /// The kinds of path as root on a host.
    pub host_root: BTreeSet<PathKind>,
    /// Whether all that the analysis needed could be read.
    pub is_complete: bool,
}

impl HostHistory {
    pub(super) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Records the claim of its host.
    pub fn claimed(&mut self, owner: Option<OwnerName>, at: Timestamp) {
        self.claim.get_or_insert(ClaimHistory {
            at,
            owner,
            audits: 0,
            first_audit: None,
        });
    }

    /// Records a pass, which ends every failure but that of the check which is `still_failing`.
    pub(super) fn passed(
        &mut self,
        allowed_minutes: i64,
        still_failing: Option<Check>,
        now: Timestamp,
    ) {
        self.pause(now);
        self.unchecked_since = Some(now);
        self.allowed_minutes = allowed_minutes;
        self.first_audit.get_or_insert(now);
        (self.last_audit, self.audits) = (Some(now), self.audits + 1);
        if let Some(claim) = &mut self.claim {
            claim.first_audit.get_or_insert(now);
            claim.audits += 1;
        }
        self.end_failures(|check| check != still_failing, now);
    }

    /// Records that the host was found to fail `check`, unless that failure is on record and has not ended.
    pub fn failed(&mut self, check: Check, message: &str, now: Timestamp) {
        let failure = Episode::new(EpisodeKind::Failure, Some(check), message, now);
        if !(self.episodes.iter()).any(|it| it.to.is_none() && it.is_like(&failure)) {
            self.add(failure);
        }
    }

    /// Ends the failures of the checks that `has_passed` picks.
    pub fn end_failures(&mut self, has_passed: impl Fn(Option<Check>) -> bool, now: Timestamp) {
        for episode in &mut self.episodes {
            if episode.kind == EpisodeKind::Failure && has_passed(episode.check) {
                *episode = episode.clone().ended(now);
            }
        }
    }

    pub(super) fn quarantined(&mut self, reason: &str, now: Timestamp) {
        self.pause(now);
        self.add(Episode::new(EpisodeKind::Quarantine, None, reason, now));
    }

    /// Stops counting the time since its last audit, and records that time if it was too long.
    pub(super) fn pause(&mut self, now: Timestamp) {
        let allowed = SignedDuration::from_mins(self.allowed_minutes);
        if let Some(since) = self.unchecked_since.take()
            && now.duration_since(since) > allowed
        {
            let message = format!(
                "it ran for more than {} minutes with no audit that gave a verdict",
                self.allowed_minutes
            );
            self.add(Episode::new(EpisodeKind::Unchecked, None, &message, since).ended(now));
        }
    }

    /// Counts the time since its last audit from `now`, unless that is being counted already.
    pub(super) fn resume(&mut self, now: Timestamp) {
        self.unchecked_since = self.unchecked_since.or(self.first_audit.map(|_| now));
    }

    fn add(&mut self, episode: Episode) {
        let is_full = self.episodes.len() >= MAX_EPISODES;
        match (self.episodes.iter_mut()).rfind(|it| is_full && it.is_like(&episode)) {
            Some(last) => last.to = episode.to,
            None => self.episodes.push(episode),
        }
    }
}

/// A host's whole life, or its life so far.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HostRecord {
    pub instance: InstanceId,
    #[serde(default, skip_serializing_if = "ClassName::is_default")]
    pub class: ClassName,
    pub instance_type: InstanceType,
    pub image: ImageId,
    /// The id of the container image that `image` was baked with.
    pub sandbox_image: String,
    pub subnet: String,
    /// The client token of its launch.
    pub token: String,
    pub launched_at: Timestamp,
    /// Whether `pool recover` made its record from the instance, so that its early life is not known.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_rebuilt: bool,
    pub admitted_at: Option<Timestamp>,
    pub volume: Option<String>,
    pub sandbox: Option<SandboxId>,
    /// When the ledger gave it up, to be terminated.
    pub retired_at: Option<Timestamp>,
    /// When it was found to be gone although nobody had retired it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lost_at: Option<Timestamp>,
    /// When it was found to be gone. `None` while it is there.
    pub ended_at: Option<Timestamp>,
    pub history: HostHistory,
}

impl Host {
    /// Its life up to `now`. `None` if it has no instance yet.
    pub fn life_so_far(&self, now: Timestamp) -> Option<HostRecord> {
        self.life(self.lost_at, now)
    }

    /// Its whole life, when its instance has just been found to be gone.
    pub fn whole_life(&self, now: Timestamp) -> Option<HostRecord> {
        self.life(self.lost_at.or(Some(now)), now)
    }

    fn life(&self, ended_at: Option<Timestamp>, now: Timestamp) -> Option<HostRecord> {
        let retired_at = (self.state == HostState::Retiring).then_some(self.since);
        let out_of_service = retired_at.into_iter().chain(ended_at).min();
        let mut history = self.history.clone();
        history.pause(out_of_service.unwrap_or(now));
        if self.state == HostState::Quarantined && !history.has_quarantine() {
            history.quarantined(self.reason.as_deref().unwrap_or_default(), self.since);
        }
        let in_service = (self.admitted_at).or(self.sandbox.as_ref().map(|_| self.launch.at));
        if let Some(from) = in_service.filter(|it| history.first_audit != Some(*it)) {
            let message = "the ledger has no record of its audits in this time";
            history.episodes.push(Episode {
                to: history.first_audit.or(out_of_service),
                ..Episode::new(EpisodeKind::Unchecked, None, message, from)
            });
        }
        if let Some(end) = ended_at {
            history.episodes = Vec::from_iter(history.episodes.into_iter().map(|it| it.ended(end)));
        }
        Some(HostRecord {
            instance: self.instance.clone()?,
            class: self.launch.class.clone(),
            instance_type: self.launch.instance_type.clone(),
            image: self.launch.image.clone(),
            sandbox_image: self.sandbox_image.clone(),
            subnet: self.launch.subnet.clone(),
            token: self.launch.token.clone(),
            launched_at: self.launch.at,
            is_rebuilt: self.launch.is_rebuilt(),
            admitted_at: self.admitted_at,
            volume: self.devices.as_ref().map(|it| it.volume.clone()),
            sandbox: self.sandbox.clone(),
            retired_at,
            lost_at: self.lost_at.or(ended_at.filter(|_| retired_at.is_none())),
            ended_at,
            history,
        })
    }
}

impl HostHistory {
    /// Whether its host was ever quarantined.
    pub fn has_quarantine(&self) -> bool {
        (self.episodes.iter()).any(|it| it.kind == EpisodeKind::Quarantine)
    }
}

impl HostRecord {
    /// The key under which an ended host is found by its instance.
    pub fn key_of(instance: &InstanceId) -> Key {
        Key::new(format!("instance#{instance}"), "history")
    }

    /// Takes in what went wrong in another record of the same host. A slot that was set back ends twice.
    pub fn merge(&mut self, other: Self) {
        let own = &mut self.history.episodes;
        for episode in other.history.episodes {
            if !(own.iter()).any(|it| it.is_like(&episode) && it.from == episode.from) {
                own.push(episode);
            }
        }
        if self.sandbox.is_none() {
            (self.sandbox, self.history.claim) = (other.sandbox, other.history.claim);
        }
    }
}

impl Record for HostRecord {
    fn key(&self) -> Key {
        Self::key_of(&self.instance)
    }
}

/// An entry in the list of one month's hosts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EndedHost {
    /// A host whose slot was emptied.
    Released {
        at: Timestamp,
        host: Box<HostRecord>,
    },
    /// A launch that was given up with no instance known. A request that was still on its way may have made one.
    Abandoned {
        at: Timestamp,
        token: String,
        position: u32,
    },
}

impl EndedHost {
    /// The partition of the entries that were written in the month of `day`.
    pub fn partition(day: Date) -> String {
        format!("hosts#{}", day.strftime("%Y-%m"))
    }

    /// The entry for `host`, whose slot is being emptied.
    pub fn of(host: &Host, at: Timestamp) -> Self {
        match host.whole_life(at).map(Box::new) {
            Some(host) => Self::Released { at, host },
            None => Self::Abandoned {
                at,
                token: host.launch.token.clone(),
                position: host.launch.position(),
            },
        }
    }
}

impl Record for EndedHost {
    fn key(&self) -> Key {
        let (at, name) = match self {
            Self::Released { at, host } => (at, host.instance.to_string()),
            Self::Abandoned {
                at,
                token,
                position,
            } => (at, format!("{token}#{position}")),
        };
        Key::new(Self::partition(day_of(*at)), format!("{at}#{name}"))
    }
}
