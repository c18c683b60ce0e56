//! What is sent to a host, what comes back, and what that proves.
//!
//! The documents carry the scripts of `ami/`. A reply is hostile input until [`open_reply`] has
//! checked it, and even then it is only the guest's word.

mod containers;
mod document;
mod exec;
mod facts;
mod mounts;
mod outcome;
mod privileges;
mod processes;
mod recipe;
mod reply;
mod writable;

pub use containers::one_container;
pub use document::{DocumentKind, builder_user_data, standalone_probe, user_data};
pub use exec::{ExecOutput, ExecReply, ExecRequest, ExecRequestError};
pub use facts::{Container, Facts};
pub use outcome::{Expected, Outcome};
pub use recipe::{BakeLog, BakeTask, Baked, PackagePage, recipe_hash};
pub use reply::{ReplyError, open_reply};
pub use writable::no_writable_host_mounts;
