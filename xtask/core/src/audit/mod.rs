//! From evidence to findings. What was not seen is `unknown`, and never a pass.
//!
//! Each row uses only the rows above it.
//!
//! | Modules | Hold |
//! | --- | --- |
//! | `seen`, `judgement`, `catalogue`, `actions`, `selector` | The vocabulary: gaps, statuses, checks and IAM actions |
//! | [`survey`], [`host`], [`iam`] | What AWS says, what a host says, and what a policy allows |
//! | `evidence` | All that one audit collected, and its file |
//! | [`blast`] | The blast radius |
//! | [`checks`] | Every check |
//! | `findings`, `admission`, [`records`] | The report, whether a new host may join the pool, and evidence in the ledger |
//! | [`report`] | The report's formats |

mod actions;
mod admission;
pub mod blast;
mod catalogue;
pub mod checks;
mod evidence;
mod findings;
pub mod host;
pub mod iam;
mod judgement;
pub mod records;
pub mod report;
mod seen;
mod selector;
pub mod survey;

pub use self::admission::{Admission, admission, objections};
pub use self::catalogue::{
    CatalogueEntry, Framework, MODEL_LABELLED, Mode, Promise, Scope, Severity,
};
pub use self::checks::{KINDS, PrincipalAccess, foreign_traces, judge_design, open_subjects};
pub use self::evidence::{
    Collected, Difference, DriftSummary, Evidence, EvidenceText, FleetHealth, HostEvidence,
    HostPhase, Intended, Provenance, StoppedSandbox, Subject,
};
pub(crate) use self::findings::judge_with;
pub use self::findings::{
    AppliedWaiver, Counts, Finding, Inapplicable, Report, WaiverState, WaiverUse, judge,
    worst_verdict,
};
pub use self::judgement::{Basis, Judgement, Note, Status};
pub use self::seen::Seen;
pub use self::selector::TagSelector;
