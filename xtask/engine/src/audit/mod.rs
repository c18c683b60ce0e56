//! Collects evidence. It judges nothing, and it does not fail: what it cannot read becomes a gap.

mod access;
mod collector;
mod fleet;
mod machines;
mod network;
mod previews;
mod probes;
mod selection;
mod surveyor;

pub use self::fleet::{AuditScope, ProbeSource, collect};
pub use self::selection::select;
