//! The pool manager as a service: its systemd units, the binary that it runs, the document that
//! installs both on an instance, and its logs.

mod binary;
mod installer;
pub mod journal;
mod linkage;
mod units;

pub use self::binary::{Binary, UnsuitableBinary};
pub use self::installer::{InstallOutcome, InstallReport, document};
pub use self::units::{SERVICE, service};

use crate::model::config::Config;
use crate::model::instance::Instance;
use crate::model::tags;

/// The end of the installing document's name, and the name of its one step.
pub const DOCUMENT: &str = "install";
/// How long the installing document may run. It covers a download, a trial, the switch and a switch back.
pub const TIMEOUT_SECONDS: u32 = 1500;
/// The start of the keys of the manager's binaries in the fleet's bucket.
pub const KEY_PREFIX: &str = "manager/";
/// The subcommand of `pool` that the instance ships its logs with.
pub const SHIP_LOGS: &str = "ship-logs";
/// The manager's disk: the size of both vendors' images, which is the least that EC2 takes.
pub const DISK_GIB: u32 = 8;

/// Whether its tags say that it is this fleet's installed manager. One with an owner is a host.
pub fn is_installed(instance: &Instance, config: &Config) -> bool {
    tags::name_in(&instance.tags, &config.name) == Some(tags::MANAGER) && instance.owner().is_none()
}
