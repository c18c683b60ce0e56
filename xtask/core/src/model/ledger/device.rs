//! The disk and the network interface that each host was launched with.

use serde::{Deserialize, Serialize};

use super::{Host, Key, Put, Record, Stored};
use crate::model::ids::InstanceId;
use crate::model::instance::Instance;

/// The ids of a host's one volume and one network interface.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Devices {
    pub volume: String,
    pub interface: String,
}

impl Devices {
    /// Those of an instance that has exactly one of each.
    pub fn of(instance: &Instance) -> Option<Self> {
        match (&instance.volumes[..], &instance.interfaces[..]) {
            ([volume], [interface]) => Some(Self {
                volume: volume.clone(),
                interface: interface.clone(),
            }),
            _ => None,
        }
    }

    /// The keys of their [`Device`] records.
    pub fn keys(&self) -> Vec<Key> {
        vec![
            Device::key_of(&self.volume),
            Device::key_of(&self.interface),
        ]
    }

    /// The writes that record them as `instance`'s, leaving out those that are `known` to be somebody's already.
    pub fn puts(&self, instance: &InstanceId, known: &[Stored<Device>]) -> Vec<Put> {
        let ids = [&self.volume, &self.interface].into_iter();
        let new = ids.filter(|id| known.iter().all(|it| it.record.id != **id));
        let record = |id: &String| Device {
            id: id.clone(),
            instance: instance.clone(),
        };
        new.map(|id| Stored::first(record(id)).put()).collect()
    }
}

impl Host {
    /// The volumes and interfaces that its instance has and was not launched with, in words. Until its own are
    /// recorded, it may have one of each.
    pub fn foreign_devices(&self, instance: &Instance) -> Option<String> {
        let own = self.devices.as_ref();
        let faults = [
            ("volume", &instance.volumes, own.map(|it| &it.volume)),
            (
                "interface",
                &instance.interfaces,
                own.map(|it| &it.interface),
            ),
        ]
        .map(|(kind, attached, own)| match own {
            None => (attached.len() > 1).then(|| {
                let (count, ids) = (attached.len(), attached.join(", "));
                format!("it has {count} {kind}s, and was launched with one: {ids}")
            }),
            Some(own) => {
                let others = attached.iter().filter(|it| *it != own);
                let others = Vec::from_iter(others.map(String::as_str)).join(", ");
                (!others.is_empty())
                    .then(|| format!("it was launched with the {kind} {own}, and has {others}"))
            }
        });
        let faults = Vec::from_iter(faults.into_iter().flatten());
        (!faults.is_empty()).then(|| faults.join("; "))
    }
}

/// The permanent record that a volume or an interface was a host's, by which it and its copies are known afterwards.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Device {
    pub id: String,
    pub instance: InstanceId,
}

impl Device {
    /// The key of a volume's or an interface's record.
    pub fn key_of(id: &str) -> Key {
        Key::new(format!("device#{id}"), "host")
    }
}

impl Record for Device {
    fn key(&self) -> Key {
        Self::key_of(&self.id)
    }
}
