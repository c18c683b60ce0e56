//! Whether every sandbox was isolated for a whole period. There are three sources: the ledger's history, CloudTrail,
//! and the results that `check` has stored. Each is taken in piece by piece, so memory grows only with the hosts.

mod finding;
mod fleet;
mod judge;
mod matching;
mod receipt;
mod render;
mod report;
mod span;
mod stored;
pub mod trail;
mod witness;

pub use self::finding::{FindingKind, PeriodFinding, Source};
pub use self::fleet::FleetRecords;
pub use self::judge::PeriodEvidence;
pub use self::receipt::{HostFacts, NamesReached, Receipt, ReceiptFinding, ReceiptSources};
pub use self::render::{write, write_fleets};
pub use self::report::{Actor, HostRow, PeriodReport};
pub use self::span::{Span, Spans};
pub use self::stored::{StoredCheck, StoredChecks, TrailExcerpt};
pub use self::witness::Witness;
