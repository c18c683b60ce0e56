//! The ledger's items and how they are stored. Nothing is ever deleted from it.
//!
//! Live hosts sit in numbered slots under one partition key. A launch needs an empty slot, so no
//! number of managers can exceed `pool.max`, and a pass of the pool reads only the slots, however
//! long the history grows. Assignments, sandboxes and requests are kept for ever under keys of
//! their own.

mod address;
mod alerts;
mod channel;
mod command_key;
mod control;
mod device;
mod episode;
mod fleet_history;
mod host;
mod host_history;
mod launch;
mod meter;
mod owner;
mod preview;
mod review;
mod revocations;
mod token;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use self::address::{AddressUse, HostAddress, HostEnd};
pub use self::alerts::PostedAlerts;
pub use self::channel::{ExecChannel, SentCommand};
pub use self::command_key::{AgentKey, CommandKey};
pub use self::control::{
    CONTROL, Control, DataLoss, ImageFailures, Lease, Pause, ProvenImage, Rollout,
};
pub use self::device::{Device, Devices};
pub use self::episode::{Episode, EpisodeKind};
pub use self::fleet_history::{CheckedSpan, FleetEntry, FleetHistory, WaiversInForce};
pub use self::host::{Host, HostCause, HostState, LastAudit, Objection, Power, Reservation};
pub use self::host_history::{ClaimHistory, EndedHost, HostHistory, HostRecord, RadiusSummary};
pub use self::launch::{Batch, Launch, Shapes};
pub use self::meter::{HostTime, Meter, SecondsByDay, add_period, day_of};
pub use self::owner::OwnedSandboxes;
pub use self::preview::{PreviewGateway, PreviewGrant};
pub use self::review::{FleetFailure, Review, Trace};
pub use self::revocations::Revocations;
pub use self::token::{Bearer, TOKENS, Token};
use crate::model::ids::{ClassName, InstanceId, OwnerName, RequestId, SandboxId};
use crate::model::instance::{Instance, InstanceState};

/// The newest format of an item that this build reads.
pub const SCHEMA: u32 = 2;
/// The name of the table's partition key.
pub const PARTITION_KEY: &str = "pk";
/// The name of the table's sort key.
pub const SORT_KEY: &str = "sk";
/// The partition that holds every [`Slot`].
pub const SLOTS: &str = "slots";

/// An item's primary key.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub partition: String,
    pub sort: String,
}

impl Key {
    pub(crate) fn new(partition: impl Into<String>, sort: impl Into<String>) -> Self {
        Self {
            partition: partition.into(),
            sort: sort.into(),
        }
    }
}

/// An item as the table holds it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Item {
    pub key: Key,
    pub schema: u32,
    /// From 1, and one more with every write.
    pub revision: u64,
    /// A [`Record`] as JSON.
    pub data: String,
}

/// A write that happens only if the stored item is at the revision before this one: for revision
/// 1, only if there is none. There is no other kind of write.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Put(pub Item);

/// An item that is damaged, or that a newer onehost wrote.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the ledger item {}/{} {problem}", key.partition, key.sort)]
pub struct BadItem {
    key: Key,
    problem: String,
}

/// A type that the ledger stores, one to an item.
pub trait Record: Serialize + DeserializeOwned + Clone {
    /// The key that this record is stored under.
    fn key(&self) -> Key;

    /// Whether it concerns a class other than the default. It is then stored in format 2, which a release from before
    /// classes refuses. That release would otherwise take another class's host for one of its own.
    fn has_class(&self) -> bool {
        false
    }
}

/// A record with the revision at which it was read. Revision 0 is one that was never written.
#[derive(Clone, Debug, PartialEq)]
pub struct Stored<T> {
    pub revision: u64,
    pub record: T,
}

impl<T: Record> Stored<T> {
    /// A record that the ledger does not hold yet.
    pub fn unwritten(record: T) -> Self {
        Self {
            revision: 0,
            record,
        }
    }

    /// Decodes an item, and checks its format, revision and key.
    pub fn read(item: &Item) -> Result<Self, BadItem> {
        let bad = |problem: String| BadItem {
            key: item.key.clone(),
            problem,
        };
        if item.schema > SCHEMA {
            let newer = item.schema;
            return Err(bad(format!(
                "has format {newer}, and this onehost reads format {SCHEMA}; upgrade onehost"
            )));
        }
        let record: T = serde_json::from_str(&item.data)
            .map_err(|error| bad(format!("is damaged: {error}")))?;
        if item.schema == 0 || item.revision == 0 || record.key() != item.key {
            return Err(bad(
                "is damaged: its format, revision or key is wrong".into()
            ));
        }
        Ok(Self {
            revision: item.revision,
            record,
        })
    }

    /// The next revision, holding `record`. It is stored once its [`Self::put`] has succeeded.
    pub fn then(&self, record: T) -> Self {
        Self {
            revision: self.revision + 1,
            record,
        }
    }

    /// The first revision of a record. Its write succeeds only if the key is unused.
    pub fn first(record: T) -> Self {
        Self {
            revision: 1,
            record,
        }
    }

    /// The conditional write that stores this revision.
    pub fn put(&self) -> Put {
        let data = serde_json::to_string(&self.record).expect("a record is JSON");
        Put(Item {
            key: self.record.key(),
            schema: if self.record.has_class() { SCHEMA } else { 1 },
            revision: self.revision,
            data,
        })
    }
}

/// Room for one live host.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Slot {
    pub index: u32,
    pub host: Option<Host>,
}

impl Slot {
    /// The key of the slot with this index.
    pub fn key_of(index: u32) -> Key {
        Key::new(SLOTS, format!("{index:05}"))
    }
}

impl Record for Slot {
    fn key(&self) -> Key {
        Self::key_of(self.index)
    }

    fn has_class(&self) -> bool {
        (self.host.as_ref()).is_some_and(|it| !it.launch.class.is_default())
    }
}

impl Stored<Slot> {
    /// The host in the slot, if it is not empty.
    pub fn host(&self) -> Option<&Host> {
        self.record.host.as_ref()
    }

    /// The id of its host's instance, once that is known.
    pub fn instance(&self) -> Option<&InstanceId> {
        self.host()?.instance.as_ref()
    }

    /// A slot that nothing has used yet.
    pub fn unused(index: u32) -> Self {
        Self::unwritten(Slot { index, host: None })
    }

    /// The slot's next revision, with `host` in it.
    pub fn holding(&self, host: Option<Host>) -> Self {
        self.then(Slot {
            index: self.record.index,
            host,
        })
    }
}

/// A host's record in the ledger, with its instance if EC2 lists one.
#[derive(Clone, Copy)]
pub struct ObservedHost<'a> {
    pub slot: &'a Stored<Slot>,
    pub host: &'a Host,
    pub instance: Option<&'a Instance>,
}

impl ObservedHost<'_> {
    /// Whether its instance is still there, or still running, long after it was to be terminated or stopped.
    pub fn is_stuck(&self, now: Timestamp) -> bool {
        let remains = |it: &Instance| match self.host.state {
            HostState::Retiring => it.is_alive(),
            _ => it.state == InstanceState::Running,
        };
        self.host.is_overdue(now) && self.instance.is_some_and(remains)
    }
}

/// The record that an instance was given to a sandbox. A claim requires that the instance has none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Assignment {
    pub instance: InstanceId,
    pub sandbox: SandboxId,
    pub at: Timestamp,
}

impl Assignment {
    /// The key of an instance's [`Disposition`].
    pub fn key_of(instance: &InstanceId) -> Key {
        Key::new(format!("instance#{instance}"), "assignment")
    }
}

impl Record for Assignment {
    fn key(&self) -> Key {
        Self::key_of(&self.instance)
    }
}

/// What became of an instance. It is written once, so that an instance is either given to a sandbox
/// or terminated as a stray, and never both.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
// The stored format has no tag, and tells the two apart by their fields.
#[serde(untagged)]
pub enum Disposition {
    Assigned(Assignment),
    Condemned {
        instance: InstanceId,
        condemned_at: Timestamp,
    },
}

impl Disposition {
    /// The instance that it is about.
    pub fn instance(&self) -> &InstanceId {
        match self {
            Self::Assigned(Assignment { instance, .. }) | Self::Condemned { instance, .. } => {
                instance
            }
        }
    }

    /// The assignment, unless the instance was a stray.
    pub fn assignment(self) -> Option<Assignment> {
        match self {
            Self::Assigned(assignment) => Some(assignment),
            Self::Condemned { .. } => None,
        }
    }
}

impl Record for Disposition {
    fn key(&self) -> Key {
        Assignment::key_of(self.instance())
    }
}

/// The permanent record of a sandbox. Its changing state is in its host's slot.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sandbox {
    pub id: SandboxId,
    pub instance: InstanceId,
    pub slot: u32,
    pub request: RequestId,
    /// Whether a host was ready when it was asked for.
    pub warm: bool,
    pub created_at: Timestamp,
    pub deleted_at: Option<Timestamp>,
    /// The owner of the token that created it. The HTTP API hides a sandbox that has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<OwnerName>,
    /// `None` if it is older than such keys, or if `pool recover` rebuilt this record.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command_key: Option<CommandKey>,
    #[serde(default, skip_serializing_if = "ClassName::is_default")]
    pub class: ClassName,
    /// `None` if it is older than this field.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub address: Option<HostAddress>,
}

impl Sandbox {
    /// The key of a sandbox's record.
    pub fn key_of(id: &SandboxId) -> Key {
        Key::new(format!("sandbox#{id}"), "sandbox")
    }

    /// The request of a record that `pool recover` rebuilds, since the real one is lost.
    pub fn recovered_request(id: &SandboxId) -> RequestId {
        (format!("recovered-{id}").parse()).expect("a sandbox's id is short and printable")
    }

    /// Whether `pool recover` rebuilt this record.
    pub fn was_recovered(&self) -> bool {
        self.request == Self::recovered_request(&self.id)
    }
}

impl Record for Sandbox {
    fn key(&self) -> Key {
        Self::key_of(&self.id)
    }

    fn has_class(&self) -> bool {
        !self.class.is_default()
    }
}

/// The sandbox that a request was answered with.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub id: RequestId,
    pub sandbox: SandboxId,
}

impl Request {
    /// The key of a request's record.
    pub fn key_of(id: &RequestId) -> Key {
        Key::new(format!("request#{id}"), "request")
    }
}

impl Record for Request {
    fn key(&self) -> Key {
        Self::key_of(&self.id)
    }
}

/// The lock that `apply` and `destroy` hold. The holder keeps rewriting it to show that it is
/// alive.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lock {
    /// Unique to one run.
    pub holder: Option<String>,
    /// The holder's ARN, for whoever has to wait.
    pub principal: String,
}

impl Lock {
    /// The key of the fleet's one lock.
    pub fn key() -> Key {
        Key::new("lock", "apply")
    }
}

impl Record for Lock {
    fn key(&self) -> Key {
        Self::key()
    }
}
