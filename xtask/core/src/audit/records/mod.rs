//! The ledger's records that hold evidence.

mod packing;
mod probe;
mod quarantine;

pub use self::probe::StoredProbe;
pub use self::quarantine::QuarantineRecord;
