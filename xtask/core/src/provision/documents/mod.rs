//! All the code that onehost runs on an instance: the SSM documents, which carry the scripts of
//! `ami/`, and the user data.

mod bundle;
mod document;
mod recipe;
mod released;
mod user_data;

pub use self::bundle::AgentBundle;
pub use self::document::{DocumentKind, standalone_probe};
pub use self::recipe::{BakeLog, BakeResult, BakeTask, PackagePage, recipe_hash};
pub use self::released::RELEASED_DOCUMENTS;
pub use self::user_data::{ssm_agent_user_data, user_data};
