//! What the exec document is given, and what it answers. Run Command's history keeps both, so a task
//! is sealed to the host's key, and its answer to a key that only the task carried.

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::{Value, json};

use super::{BodyKey, Job, Offsets, Signal};
use crate::model::ids::JobId;
use crate::model::jwe::Key;
use crate::model::jwe::PublicKey;

/// The request to which a host answers with its key.
pub const HELLO: &str = "hello";
/// The largest body that travels in a request, leaving room for a path and a signed link. A larger
/// one goes through the bucket.
pub const MAX_INLINE_BYTES: usize = 4096;

/// What a host is asked to do. Each is safe to send twice.
#[derive(Clone, Serialize)]
#[serde(tag = "op", rename_all = "snake_case")]
pub enum Task {
    Run {
        /// The command.
        body: Body,
        #[serde(flatten)]
        watch: Watch,
    },
    Job(Watch),
    Kill {
        signal: Signal,
        #[serde(flatten)]
        watch: Watch,
    },
    Jobs,
    Read {
        path: String,
    },
    List {
        path: String,
    },
    GetFolder {
        path: String,
    },
    Write {
        id: JobId,
        path: String,
        mode: Option<u32>,
        body: Body,
    },
    PutFolder {
        id: JobId,
        path: String,
        body: Body,
    },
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

fn to_base64<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
}

fn from_base64<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
    let bytes = BASE64_STANDARD.decode(String::deserialize(deserializer)?);
    bytes.map_err(de::Error::custom)
}

/// What travels with every task.
#[derive(Clone, Copy)]
pub struct Envelope<'a> {
    /// Where the host may put the body of its answer.
    pub link: Option<&'a str>,
    /// The host does nothing if this is a minute ago by its clock, so a task that was given up cannot run later.
    pub sent_at: Timestamp,
    /// When the host is to power off, in seconds since 1970.
    pub deadline: i64,
}

impl Task {
    /// Whether its answer has a body, for which the host needs a link.
    pub fn has_answer_body(&self) -> bool {
        !matches!(self, Self::Write { .. } | Self::PutFolder { .. })
    }

    /// The document's `request` parameter, and the key that opens the answer. `random` must be unpredictable.
    pub fn seal(
        &self,
        envelope: Envelope,
        to: PublicKey,
        random: impl Fn() -> u128,
    ) -> (String, Key) {
        let secret = || {
            let halves = [random().to_le_bytes(), random().to_le_bytes()];
            std::array::from_fn(|at| halves[at / 16][at % 16])
        };
        let reply_key = Key([secret(), secret()]);
        let mut task = json!(self);
        if let Some(link) = envelope.link {
            task["link"] = link.into();
        }
        let request = json!({
            "format": 3,
            "reply_key": reply_key,
            "sent_at": envelope.sent_at.as_second(),
            "deadline": envelope.deadline,
            "task": task,
        })
        .to_string();
        let message = to.seal(secret(), random().to_le_bytes(), request.as_bytes());
        (message, reply_key)
    }
}

/// What the exec document prints, before anything is decrypted.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    /// The host could not open the request, and did nothing.
    Key(PublicKey),
    Refused {
        reason: String,
    },
    Sealed(String),
}

/// The decrypted content of a [`Reply::Sealed`].
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskReply {
    Done(Done),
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
}

/// The answer to a task that succeeded.
#[derive(Deserialize)]
pub struct Done {
    job: Option<serde_json::Map<String, Value>>,
    pub mode: Option<u32>,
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
