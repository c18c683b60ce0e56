//! What a host's reply proves.
//!
//! A reply is hostile input until [`open_reply`] has checked it, and even then it is only the
//! guest's word.

mod confinement;
mod containers;
mod examined;

mod facts;
mod mounts;
mod network;
mod nft;
mod opening;
mod outcome;
mod privileges;
mod processes;
mod reply;
mod restraints;
mod rule;
mod ruleset;
mod writable;

pub use confinement::{Confined, Confinement, Dropped, Exception};
pub use containers::one_container;

pub use facts::{Container, Facts};
pub use network::{host_firewall, listening_ports};
pub use outcome::{Expected, Outcome};
pub use reply::{ReplyError, open_reply};
pub use restraints::{
    container_capabilities, container_image, container_limits, container_namespaces,
    container_privileges, container_seccomp, user_remapping,
};
pub use writable::no_writable_host_mounts;

/// One pass, or a failure or an unknown for each thing found.
pub type Judge = fn(&Facts, &Expected) -> Vec<Outcome>;
