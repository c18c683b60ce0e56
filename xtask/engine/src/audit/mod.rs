//! Collects evidence. It judges nothing, and it does not fail: what it cannot read becomes a gap.

mod access;
mod attachments;
mod collector;
mod fleet;
mod history;
mod host_details;
mod machines;
mod network;
mod operations;
mod peering;
mod probes;
mod remains;
mod selection;
mod signatures;
mod surroundings;
mod surveyor;

pub(crate) use self::fleet::collect_for_review;
pub use self::fleet::{AuditScope, ProbeSource, collect};
pub use self::operations::collect_operations;
pub(crate) use self::remains::DELETION_LAG;
pub use self::selection::select;
pub(crate) use self::surveyor::Surveyor;
