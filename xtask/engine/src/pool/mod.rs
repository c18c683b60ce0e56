//! Carries out what `core::pool` decides.
//!
//! One manager at a time holds the lease and reconciles. A claim or an operator's command takes the
//! same steps for the one host that it is about, with no lease: every step is safe by its own
//! conditional write, and the lease only keeps managers from working against each other.

pub mod alerts;
mod audit_outcome;
mod deadline;
mod drive;
mod events;
pub mod examination;
mod host_audit;
mod idle;
mod launcher;
mod lease;
mod manager;
pub mod operator;
mod power;
mod quarantine;
mod ready_hosts;
pub mod recovery;
mod review;
mod scheduler;
mod status;
mod steps;

pub(crate) use self::deadline::{deadline_parameter, tell_deadline};
pub(crate) use self::drive::{POWER_CYCLE, POWER_LAG, drive};
pub use self::events::Event;
pub(crate) use self::host_audit::{ProbeMode, collect_evidence};
pub(crate) use self::idle::note_preview;
pub(crate) use self::launcher::{launch, relaunch};
pub(crate) use self::lease::Term;
pub use self::manager::{Manager, ManagerReport};
pub(crate) use self::quarantine::dispute;
pub(crate) use self::ready_hosts::{HeldOffer, MAX_AGE as OFFER_LIFETIME, Pick, ReadyHostCache};
pub(crate) use self::review::review;
pub use self::status::{PoolStatus, status};
pub(crate) use self::steps::{dispute_if_used, take};
