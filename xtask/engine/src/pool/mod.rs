//! Carries out what `core::pool` decides.
//!
//! One manager at a time holds the lease and reconciles. A claim or an operator's command takes the
//! same steps for the one host that it is about, with no lease: every step is safe by its own
//! conditional write, and the lease only keeps managers from working against each other.

mod checkup;
mod desk;
mod drive;
mod events;
mod jobs;
mod launcher;
mod lease;
mod manager;
pub mod operator;
mod power;
pub mod recovery;
mod steps;
mod survey;

pub(crate) use self::checkup::dispute;
pub(crate) use self::desk::{Pick, ReadyHostCache};
pub(crate) use self::drive::drive;
pub use self::events::Event;
pub(crate) use self::launcher::{launch, relaunch};
pub(crate) use self::lease::Term;
pub use self::manager::{Manager, ManagerReport};
pub(crate) use self::steps::{dispute_if_used, take};
pub use self::survey::{PoolStatus, status};
