//! The kinds of resource that a fleet is made of, one file each in `kinds/`, and what they share.

#![warn(clippy::wildcard_enum_match_arm)]

mod address;
mod declaration;
mod dispatch;
mod dry_run;
mod field;
mod handles;
mod json;
mod kind;
mod kinds;
mod text;

pub use self::address::{ACCOUNT, Address};
pub(crate) use self::declaration::{CALL, Declaration, MAP, hcl_map, tag_list};
pub use self::dry_run::DryRun;
pub(crate) use self::field::{Field, FieldEntry, FieldPath, FieldValue, differing, entries};
pub use self::handles::Handles;
pub use self::json::{Json, normalise};
pub(crate) use self::json::{one_or_many, resolve_json};
pub use self::kind::{Charge, Lookup, ResourceKind};
pub use self::kinds::*;
pub use self::text::{Ref, Text, TextPart};
