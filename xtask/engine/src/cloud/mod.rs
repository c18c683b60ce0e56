//! What the engine needs from the outside. Each method is exactly one request: paging, retries and
//! waiting are the engine's.

mod compute;
mod connector;
mod evidence;
mod image_store;
mod inspector;
mod preflight;
mod provisioner;
mod scaling;
mod storage;

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;
use onehost_core::model::fault::Fault;
use onehost_core::model::ids::InstanceId;
use onehost_core::model::ledger::{Item, Key, Put};
use onehost_core::model::tags::Tags;

pub use self::compute::{Compute, ImageFilter, InstanceFilter, PowerAction};
pub use self::connector::{AssumeRole, ConnectOptions, Connector, Session};
pub use self::evidence::{Keys, Trail};
pub use self::image_store::ImageStore;
pub use self::inspector::{
    Answer, Association, DirectoryEntry, Inspector, OwnBucket, Probe, Question,
};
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

/// One version of one of the fleet's documents. SSM refuses to run it if the hash differs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PinnedDocument {
    pub name: String,
    pub version: String,
    pub hash: String,
}

/// The state of one command on one instance.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CommandInvocation {
    /// It has not reached the agent yet.
    Pending,
    /// SSM has given up delivering it.
    Undelivered,
    Running,
    Succeeded {
        stdout: String,
    },
    Failed {
        status: String,
        stderr: String,
    },
}

/// Run Command.
#[async_trait]
pub trait Commands: Send + Sync {
    /// Sends a command, and returns its id. It has no idempotency token: sent twice, it runs twice.
    async fn send(
        &self,
        document: &PinnedDocument,
        instance: &InstanceId,
        parameters: &BTreeMap<&'static str, String>,
        comment: Option<&str>,
        delivery_seconds: u32,
    ) -> Reply<String>;
    /// The state of a command. For a moment after it is sent, it may not be found.
    async fn invocation(&self, command: &str, instance: &InstanceId) -> Reply<CommandInvocation>;
    /// Asks that a command not run on `instances`, which is never empty, or be stopped there.
    async fn cancel(&self, command: &str, instances: &[InstanceId]) -> Reply<()>;
}

/// Parameter Store.
#[async_trait]
pub trait Parameters: Send + Sync {
    /// A parameter's value, if it exists.
    async fn get(&self, name: &str) -> Reply<Option<String>>;
    /// Creates a parameter with its tags. It fails if the parameter exists.
    async fn create(&self, name: &str, value: &str, tags: &Tags) -> Reply<()>;
    /// Sets a parameter's value, and keeps its tags.
    async fn overwrite(&self, name: &str, value: &str) -> Reply<()>;
}

/// The reply to [`Ledger::get`]: the items that exist, and the keys that DynamoDB left unprocessed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct BatchGetReply {
    pub items: Vec<Item>,
    pub unread: Vec<Key>,
}

/// The ledger's table. Every read is strongly consistent.
#[async_trait]
pub trait Ledger: Send + Sync {
    /// Reads at most 100 items, whose keys are all different.
    async fn get(&self, table: &str, keys: &[Key]) -> Reply<BatchGetReply>;
    /// One page of a partition's items.
    async fn query(&self, table: &str, partition: &str, page: Option<String>) -> Reply<Page<Item>>;
    /// The id that DynamoDB gave the table. A restore makes a new table, with a new id.
    async fn id(&self, table: &str) -> Reply<String>;
    /// Writes all of `puts` or none. The same token makes a repeated transaction harmless.
    async fn write(&self, table: &str, puts: &[Put], token: &str) -> Reply<()>;
}
