//! What the engine needs from the outside. Each method is exactly one request: paging, retries and
//! waiting are the engine's.

mod commands;
mod compute;
mod connector;
mod evidence;
mod image_store;
mod inspector;
mod ledger;
mod parameters;
mod preflight;
mod provisioner;
mod scaling;
mod storage;

use std::sync::Arc;

use jiff::Timestamp;
use onehost_core::model::fault::Fault;

pub use self::commands::{CommandInvocation, Commands, PinnedDocument};
pub use self::compute::{Compute, ImageFilter, InstanceFilter, PowerAction};
pub use self::connector::{AssumeRole, ConnectOptions, Connector, Session};
pub use self::evidence::{Keys, Trail};
pub use self::image_store::ImageStore;
pub use self::inspector::{
    Answer, Association, DirectoryEntry, Inspector, OwnBucket, Probe, Question,
};
pub use self::ledger::{BatchGetReply, Ledger};
pub use self::parameters::Parameters;
pub use self::preflight::{Preflight, QuotaResource, QuotaValue};
pub use self::provisioner::{Described, OccupantKind, Provisioner, Selector};
pub use self::scaling::Scaling;
pub use self::storage::{LogSearch, Logs, Objects, StoredObject};

/// The result of one request to AWS.
pub type Reply<T> = Result<T, Fault>;

/// One page of a listing. It may be empty and still have a next.
#[derive(Clone, Debug, PartialEq)]
pub struct Page<T> {
    pub items: Vec<T>,
    pub next: Option<String>,
}

/// One implementation of each trait: an account and a region, reached with one set of credentials.
#[derive(Clone)]
pub struct Cloud {
    pub provisioner: Arc<dyn Provisioner>,
    pub preflight: Arc<dyn Preflight>,
    pub inspector: Arc<dyn Inspector>,
    pub compute: Arc<dyn Compute>,
    pub scaling: Arc<dyn Scaling>,
    pub image_store: Arc<dyn ImageStore>,
    pub commands: Arc<dyn Commands>,
    pub parameters: Arc<dyn Parameters>,
    pub ledger: Arc<dyn Ledger>,
    pub objects: Arc<dyn Objects>,
    pub logs: Arc<dyn Logs>,
    pub keys: Arc<dyn Keys>,
    pub trail: Arc<dyn Trail>,
    pub world: Arc<dyn World>,
}

/// The date and the source of randomness. Waiting uses tokio's clock, which a simulation can pause.
pub trait World: Send + Sync {
    /// The date and time.
    fn now(&self) -> Timestamp;
    /// 128 random bits. A host must not be able to predict them, since nonces are made from them.
    fn random(&self) -> u128;
}
