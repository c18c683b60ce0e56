//! Reads what is known of a period, and keeps what `check` has seen for later ones.

mod archive;
mod collect;
mod history;
mod trail;

pub use self::archive::store_check;
pub use self::collect::{Sources, report, require_period};
pub(crate) use self::history::fleet_records;
