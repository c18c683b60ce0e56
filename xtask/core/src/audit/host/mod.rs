//! What a host says of itself: the probe's reply, its facts, and what its processes and firewall amount to.
//!
//! A reply is hostile input until [`open_reply`] has checked it, and even then root on the host could have forged it.

pub(super) mod confinement;
pub(super) mod facts;
mod nft;
pub(super) mod packets;
pub(super) mod probe_format;
pub(super) mod problems;
pub(super) mod processes;
pub(super) mod ranges;
mod reply;
mod rule;
pub(super) mod ruleset;

pub use self::confinement::{ConfinedContainer, Confinement};
pub use self::facts::{Container, Facts};
pub use self::ranges::{DroppedRange, Exception};
pub use self::reply::{ReplyError, open_reply};

/// A sandbox may end its own container, which is back within seconds. So a host is probed again after each of these
/// pauses before that counts against it.
pub const RESTART_PAUSES: [std::time::Duration; 2] = [
    std::time::Duration::from_secs(8),
    std::time::Duration::from_secs(12),
];
