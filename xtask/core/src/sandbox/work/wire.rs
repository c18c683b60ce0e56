//! The agent's protocol: what it is asked, and what it answers. A task is the same by either transport.
//!
//! Run Command's history keeps all that passes, so there a task is sealed to the host's key, and its answer to a key
//! that only the task carried. A manager's own connection is in [`frames`](super::frames).

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::{Value, json};

use super::{BodyKey, Extent, Job, Offsets, Signal, TerminalSize};
use crate::model::ids::JobId;
use crate::model::jwe::Key;
use crate::model::jwe::PublicKey;

/// The version of the protocol. It equals `FORMAT` in `tasks.py`.
pub const FORMAT: u32 = 4;
/// The largest body that travels in a request, leaving room for a path and a signed link. A larger
/// one goes through the bucket.
pub const MAX_INLINE_BYTES: usize = 4096;

/// What a host is asked to do. Each is safe to send twice.
#[derive(Clone, Serialize)]
#[serde(tag = "op", rename_all = "snake_case")]
pub enum Task {
    /// Its body is the command.
    Run(Watch),
    Job(Watch),
    Kill {
        signal: Signal,
        /// An id, by which a repeat sends no second signal.
        once: String,
        #[serde(flatten)]
        watch: Watch,
    },
    /// Its body is the job's input from `offset` on.
    Input {
        offset: u64,
        close: bool,
        #[serde(flatten)]
        watch: Watch,
    },
    Resize {
        size: TerminalSize,
        #[serde(flatten)]
        watch: Watch,
    },
    Jobs,
    Read(Place),
    List(Place),
    GetFolder(Place),
    Write {
        id: JobId,
        mode: Option<u32>,
        #[serde(flatten)]
        place: Place,
    },
    PutFolder {
        id: JobId,
        #[serde(flatten)]
        place: Place,
    },
    /// Its answer's body is a tar archive of the container's changes. Only a host that is held does it.
    Examine,
    /// Nothing but what every task does: it tells the host its deadline. It needs no sandbox.
    Deadline,
}

/// A path in a sandbox, and whose permissions reach it.
#[derive(Clone, Serialize)]
pub struct Place {
    pub path: String,
    /// Root, unless this is set.
    pub user: Option<String>,
}

/// How long to wait for a job's end, and what to tell of it then.
#[derive(Clone, Serialize)]
pub struct Watch {
    pub id: JobId,
    pub wait_seconds: u32,
    /// Without it, no output is sent.
    pub from: Option<Offsets>,
    /// Whether new output ends the wait too. Otherwise none is sent before the job has ended.
    pub follow: bool,
    /// With a name, the offsets count all that was written, and the host holds the output that follows for this reader.
    pub reader: Option<String>,
}

/// The bytes that go with a task or an answer: in the message, or encrypted in the bucket.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Body {
    Inline(#[serde(serialize_with = "to_base64", deserialize_with = "from_base64")] Vec<u8>),
    Stored {
        bytes: u64,
        /// Of the plain text.
        sha256: String,
        key: BodyKey,
        /// Where the host fetches it. A host is never asked where it put one.
        #[serde(skip_deserializing)]
        link: String,
    },
}

pub(super) fn to_base64<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
}

fn from_base64<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
    let bytes = BASE64_STANDARD.decode(String::deserialize(deserializer)?);
    bytes.map_err(de::Error::custom)
}

/// What travels with every task.
#[derive(Clone, Copy)]
pub struct Envelope {
    /// The host does nothing if this is a minute ago by its clock, so a task that was given up cannot run later.
    pub sent_at: Timestamp,
    /// When the host is to power off, in seconds since 1970.
    pub deadline: i64,
}

impl Task {
    /// The request, less what only one transport needs.
    pub(super) fn request(&self, envelope: Envelope) -> Value {
        json!({
            "format": FORMAT,
            "sent_at": envelope.sent_at.as_second(),
            "deadline": envelope.deadline,
            "task": self,
        })
    }

    /// The exec document's `request` parameter, and the key that opens the answer. `link` is where the host may put the
    /// body of that. `random` must be unpredictable.
    pub fn seal(
        &self,
        envelope: Envelope,
        body: Option<&Body>,
        link: Option<&str>,
        to: PublicKey,
        random: impl Fn() -> u128,
    ) -> (String, Key) {
        let secret = || {
            let halves = [random().to_le_bytes(), random().to_le_bytes()];
            std::array::from_fn(|at| halves[at / 16][at % 16])
        };
        let reply_key = Key([secret(), secret()]);
        let mut request = self.request(envelope);
        request["reply_key"] = json!(reply_key);
        request["task"]["body"] = json!(body);
        request["task"]["link"] = json!(link);
        let request = request.to_string();
        let message = to.seal(secret(), random().to_le_bytes(), request.as_bytes());
        (message, reply_key)
    }
}

/// What the agent document prints.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct HostKeys {
    /// What tasks are sealed to.
    pub key: PublicKey,
    /// In DER. It is empty unless a manager gave its own.
    #[serde(default, deserialize_with = "from_base64")]
    pub certificate: Vec<u8>,
}

/// What the exec document prints, before anything is decrypted.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    /// This version of the agent is not running, or it ended before it answered.
    Absent {},
    Refused {
        reason: String,
    },
    Sealed(String),
}

/// The decrypted content of a [`Reply::Sealed`], or the result on a manager's own connection.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskReply {
    Done(Done),
    Absent {},
    Refused {
        reason: String,
    },
    Problem {
        kind: ProblemKind,
        message: String,
    },
    /// Nothing was done, because the task was too old or too new by the host's clock, which reads `now`.
    Late {
        #[serde(with = "jiff::fmt::serde::timestamp::second::required")]
        now: Timestamp,
    },
}

impl TaskReply {
    /// Decrypts and parses an answer. The error quotes nothing of it, since errors are logged.
    pub fn open(message: &str, key: &Key) -> Result<Self, &'static str> {
        let plaintext = key.open(message).ok_or("it is not sealed to this call")?;
        serde_json::from_slice(&plaintext).map_err(|_| "what it holds is malformed")
    }
}

/// Why a host could not do a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProblemKind {
    Invalid,
    Missing,
    Conflict,
    TooLarge,
    Failed,
    NoSuchFile,
    IsAFolder,
    NotAFolder,
    /// Such as a pipe or a device.
    NotAFile,
    PermissionDenied,
    NoSpace,
    NoSuchUser,
}

/// The answer to a task that succeeded.
#[derive(Deserialize)]
pub struct Done {
    job: Option<serde_json::Map<String, Value>>,
    pub batch: Option<Extent>,
    pub mode: Option<u32>,
    /// How many of the container's changes an examination left out.
    pub omitted: Option<u64>,
    /// Only by Run Command.
    pub body: Option<Body>,
}

impl Done {
    /// The job that it reports, which the host sends without its id.
    pub fn job(&self, id: &JobId) -> Option<Job> {
        let mut facts = self.job.clone()?;
        facts.insert("id".into(), json!(id));
        serde_json::from_value(facts.into()).ok()
    }
}
