//! The numbered places that live hosts take.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Host, HostState, Key, Record, SLOTS, Stored};
use crate::model::ids::InstanceId;
use crate::model::instance::{Instance, InstanceState};

/// Room for one live host.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Slot {
    pub index: u32,
    /// Shared, since a host's record takes about 2 KB and a manager copies every slot at each pass.
    #[serde(default, serialize_with = "write_host", deserialize_with = "read_host")]
    pub host: Option<Arc<Host>>,
}

fn write_host<S: Serializer>(host: &Option<Arc<Host>>, serializer: S) -> Result<S::Ok, S::Error> {
    host.as_deref().serialize(serializer)
}

fn read_host<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Arc<Host>>, D::Error> {
    Ok(Option::<Host>::deserialize(deserializer)?.map(Arc::new))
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
        self.record.host.as_deref()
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
            host: host.map(Arc::new),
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
