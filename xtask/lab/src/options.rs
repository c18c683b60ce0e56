//! What a lab is started with, and where its files go.

use std::env;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// What stands behind an instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Hosts {
    /// A QEMU guest.
    Vm,
    /// Answers that were recorded from guests.
    Replay,
}

/// What the guests' base disk holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Release {
    #[default]
    Debian12,
    Debian13,
    Debian14,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Options {
    /// The state folder. One lab at a time can use it.
    pub dir: PathBuf,
    pub hosts: Hosts,
    #[serde(default)]
    pub release: Release,
    /// Save baked images in the cache, and register those that earlier labs saved.
    pub keep_images: bool,
    /// Write what the guests answer to this file.
    pub record: Option<PathBuf>,
    /// Run guests on KVM instead of emulating them.
    pub accelerate: bool,
    /// Go down when the process with this id is gone.
    pub exit_with: Option<u32>,
}

pub(crate) const DIR_VARIABLE: &str = "ONEHOST_LAB_DIR";

/// `ONEHOST_LAB_DIR`, or else `onehost` in the user's state folder.
pub fn default_dir() -> PathBuf {
    variable(DIR_VARIABLE).unwrap_or_else(|| user_dir("XDG_STATE_HOME", ".local/state"))
}

/// `ONEHOST_CACHE_DIR`, or else `onehost` in the user's cache folder.
pub fn cache_dir() -> PathBuf {
    variable("ONEHOST_CACHE_DIR").unwrap_or_else(|| user_dir("XDG_CACHE_HOME", ".cache"))
}

fn user_dir(xdg: &str, in_home: &str) -> PathBuf {
    variable(xdg)
        .filter(|path| path.is_absolute())
        .unwrap_or_else(|| env::home_dir().unwrap_or_default().join(in_home))
        .join("onehost")
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name)
        .filter(|value| !value.is_empty())
        .map(PathBuf::from)
}
