//! The installed manager: putting a binary on its instance, and shipping its logs from there.

mod install;
mod instance;
mod logs;

pub use self::install::{InstallRequest, Installed, install, require_enabled};
pub use self::logs::append_logs;
