//! The lease and the state of the pool as a whole. A claim of a ready host writes neither.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Episode, EpisodeKind, Key, Record};
use crate::model::config::Pool;
use crate::model::ids::{ClassName, ImageId, InstanceId, OwnerName, RequestId};

/// The partition that holds the [`Lease`], the [`Control`] and the [`Review`](super::Review).
pub const CONTROL: &str = "pool";

/// How long after its last renewal a lease still counts as live. A holder renews far more often;
/// the margin is for clocks that differ.
const LEASE_SILENCE: SignedDuration = SignedDuration::from_mins(5);

/// The lease of the one manager that reconciles the pool. Each of that manager's writes rewrites it
/// in the same transaction, so none succeeds once another manager has taken over.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Lease {
    /// Unique to one term of one manager.
    pub holder: Option<String>,
    /// The holder's ARN.
    pub principal: String,
    pub renewed_at: Option<Timestamp>,
    /// What the holder's requests last failed with, for `pool status`.
    pub obstacles: Vec<String>,
    /// The newest format of an item that the holder reads. Release 0.1.0 does not say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reads_format: Option<u32>,
}

impl Lease {
    /// The key of the fleet's one lease.
    pub fn key() -> Key {
        Key::new(CONTROL, "lease")
    }

    /// Whether it is held, and was renewed lately. A manager that sees the revision stand still
    /// need not wait this long to take over.
    pub fn is_live(&self, now: Timestamp) -> bool {
        let recent = |at| now.duration_since(at) < LEASE_SILENCE;
        self.holder.is_some() && self.renewed_at.is_some_and(recent)
    }
}

impl Record for Lease {
    fn key(&self) -> Key {
        Self::key()
    }
}

/// The state of the pool as a whole, which has to outlast any one manager.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Control {
    pub pause: Option<Pause>,
    /// Stays until `pool recover`.
    #[serde(rename = "damage")]
    pub data_loss: Option<DataLoss>,
    /// When the last loss that `pool recover` has dealt with was found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recovered_loss: Option<Timestamp>,
    /// The id of the table that this was written in. In a restored table, which has another, it shows the restore.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub table: Option<String>,
    /// The default class's.
    #[serde(flatten)]
    pub rollout: Rollout,
    /// Those of the other classes.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub class_rollouts: BTreeMap<ClassName, Rollout>,
    /// The claims that have had a blank host of another class retired, each with the time until which the room that
    /// this makes is kept for it.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub awaiting_room: BTreeMap<RequestId, Timestamp>,
    /// When audits lately took a sandbox away. Of one owner's, only the first is here.
    pub quarantines: Vec<Timestamp>,
    /// When they took away each owner's.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub owners_quarantines: BTreeMap<OwnerName, Vec<Timestamp>>,
    /// When they became too many. Stays until `pool resume`.
    pub audit_breaker: Option<Timestamp>,
    /// When each instance that the ledger does not know was first seen.
    pub strays: BTreeMap<InstanceId, Timestamp>,
}

/// How the hosts of one class have fared with its images.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Rollout {
    /// The last promoted image that a host has been admitted with.
    pub proven: Option<ProvenImage>,
    #[serde(rename = "trouble")]
    pub image_failures: BTreeMap<ImageId, ImageFailures>,
}

impl Rollout {
    /// The id of the proven image.
    pub fn proven_image(&self) -> Option<&ImageId> {
        self.proven.as_ref().map(|it| &it.image)
    }
}

/// Who paused the pool, when and why.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pause {
    pub by: String,
    pub at: Timestamp,
    pub reason: Option<String>,
}

/// The record that the ledger has lost writes, as after a restore, with the hosts whose owner tags
/// show assignments that it lacks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DataLoss {
    pub found_at: Timestamp,
    pub instances: BTreeSet<InstanceId>,
}

impl DataLoss {
    /// The time whose records may be lost. If the backup is older still, so is its last review, and the rest shows as
    /// a time with no review.
    pub fn episode(&self, pool: &Pool) -> Episode {
        let from = self.found_at - SignedDuration::from_mins(pool.evidence_minutes());
        let message = "the ledger lost writes, as it does when it is restored";
        Episode::new(EpisodeKind::Unchecked, None, message, from).about("ledger")
    }
}

/// A machine image to launch hosts from, and the id of the container image baked into it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProvenImage {
    pub image: ImageId,
    pub sandbox_image: String,
}

/// An image's launches that failed since it last had a host admitted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ImageFailures {
    /// Hosts that were launched together count once.
    pub failures: u32,
    pub at: Timestamp,
    pub reason: String,
}

impl Control {
    /// The key of the fleet's one control record.
    pub fn key() -> Key {
        Key::new(CONTROL, "control")
    }

    /// Whether one more of `sandboxes` may be quarantined for failing an audit, counting it if so.
    /// More than three, and more than a tenth of them, in an hour or one round of audits is
    /// likelier a faulty check, and trips the breaker. One `owner` has the same limit, and counts
    /// once towards the breaker, so that nobody can open it for others.
    pub fn grant_quarantine(
        &mut self,
        pool: &Pool,
        sandboxes: u32,
        owner: Option<&OwnerName>,
        now: Timestamp,
    ) -> bool {
        let window = SignedDuration::from_mins(pool.audit_minutes.max(60).into());
        let limit = (sandboxes / 10).max(3) as usize;
        for times in (self.owners_quarantines.values_mut()).chain([&mut self.quarantines]) {
            times.retain(|at| now.duration_since(*at) < window);
        }
        self.owners_quarantines.retain(|_, times| !times.is_empty());
        let earlier = (owner.and_then(|it| self.owners_quarantines.get(it))).map_or(0, Vec::len);
        if earlier == 0 && self.quarantines.len() >= limit {
            self.audit_breaker.get_or_insert(now);
        }
        if self.audit_breaker.is_some() || earlier >= limit {
            return false;
        }
        self.quarantines.extend((earlier == 0).then_some(now));
        if let Some(owner) = owner {
            (self.owners_quarantines.entry(owner.clone()).or_default()).push(now);
        }
        true
    }

    /// The rollout of `class`.
    pub fn rollout_of(&self, class: &ClassName) -> &Rollout {
        static NONE: Rollout = Rollout {
            proven: None,
            image_failures: BTreeMap::new(),
        };
        match class.is_default() {
            true => &self.rollout,
            false => self.class_rollouts.get(class).unwrap_or(&NONE),
        }
    }

    /// Every class's rollout.
    pub fn rollouts(&self) -> impl Iterator<Item = &Rollout> {
        [&self.rollout]
            .into_iter()
            .chain(self.class_rollouts.values())
    }

    /// Replaces the rollout of `class`.
    pub fn set_rollout(&mut self, class: &ClassName, rollout: Rollout) {
        if class.is_default() {
            self.rollout = rollout;
        } else if rollout == Rollout::default() {
            self.class_rollouts.remove(class);
        } else {
            self.class_rollouts.insert(class.clone(), rollout);
        }
    }

    /// Counts a launch for `class` that was refused because of its image.
    pub fn refused(
        &self,
        class: &ClassName,
        image: &ImageId,
        reason: &str,
        now: Timestamp,
    ) -> Self {
        let mut rollout = self.rollout_of(class).clone();
        let last = rollout.image_failures.get(image);
        let streak = ImageFailures {
            failures: last.map_or(1, |it| it.failures + 1),
            at: now,
            reason: reason.into(),
        };
        rollout.image_failures.insert(image.clone(), streak);
        let mut next = self.clone();
        next.set_rollout(class, rollout);
        next
    }

    /// With a [`DataLoss`] recorded, which holds the managers back until `pool recover`.
    pub fn with_data_loss(&self, now: Timestamp) -> Self {
        let found = DataLoss {
            found_at: now,
            instances: BTreeSet::new(),
        };
        Self {
            data_loss: self.data_loss.clone().or(Some(found)),
            ..self.clone()
        }
    }

    /// When the ledger was last found to have lost writes, whether or not it has been recovered.
    pub fn last_loss(&self) -> Option<Timestamp> {
        (self.data_loss.as_ref().map(|it| it.found_at)).or(self.recovered_loss)
    }

    /// As it is in the table with this id: with a [`DataLoss`], if it was written in another.
    pub fn found_in(&self, table: &str, now: Timestamp) -> Self {
        let mut next = match &self.table {
            Some(own) if own != table => self.with_data_loss(now),
            _ => self.clone(),
        };
        next.table = Some(table.into());
        next
    }

    /// As `pool resume` leaves it: not paused, and with both breakers reset.
    pub fn resumed(&self) -> Self {
        let mut next = self.clone();
        for rollout in (next.class_rollouts.values_mut()).chain([&mut next.rollout]) {
            rollout.image_failures.clear();
        }
        Self {
            pause: None,
            quarantines: Vec::new(),
            owners_quarantines: BTreeMap::new(),
            audit_breaker: None,
            ..next
        }
    }
}

impl Record for Control {
    fn key(&self) -> Key {
        Self::key()
    }

    fn has_class(&self) -> bool {
        !self.class_rollouts.is_empty()
    }
}
