//! Collects evidence. It judges nothing, and it does not fail: what it cannot read becomes a gap.

mod access;
mod collector;
mod fleet;
mod machines;
mod network;
mod operations;
mod previews;
mod probes;
mod selection;
mod surveyor;

pub use self::fleet::{AuditScope, ProbeSource, collect};
pub use self::operations::collect_operations;
pub use self::selection::select;
