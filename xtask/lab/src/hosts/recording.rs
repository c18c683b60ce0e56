//! What guests answered, kept so that a lab with no guests can answer the same.

use std::collections::BTreeMap;
use std::path::PathBuf;

use rust_embed::RustEmbed;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Job, Outcome, envelope};
use crate::ExecOutput;
use crate::error::{Doing, Error, Result};
use crate::folder::write_json;

const SCHEMA: u32 = 1;
/// These stand for a host's own id and its owner's, which differ in every run.
const ANY_INSTANCE: &str = "<instance>";
const ANY_OWNER: &str = "<owner>";

#[derive(RustEmbed)]
#[folder = "recordings"]
#[allow_missing = true]
struct Recordings;

#[derive(Clone, Copy)]
pub enum Asked<'a> {
    Document(&'a Job),
    Command(&'a [String]),
}

impl<'a> Asked<'a> {
    pub fn sealed(self) -> Option<&'a Job> {
        match self {
            Self::Document(job) if super::sealed::is_sealed(job) => Some(job),
            _ => None,
        }
    }
}

/// Which host is asked, and so which track is its own.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub instance: &'a str,
    pub builder: bool,
    pub position: usize,
}

/// What has happened to a host that changes its answers.
#[derive(Default)]
pub struct History {
    owner: Option<String>,
    commands: Vec<Vec<String>>,
}

/// One question to one host.
pub struct Exchange<'a> {
    place: Place<'a>,
    nonce: &'a str,
    /// The owner once the question has been answered.
    owner: Option<String>,
    key: Key,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Key {
    owned: bool,
    after: Vec<Vec<String>>,
    question: Question,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Question {
    Document {
        kind: String,
        sha256: String,
        parameters: BTreeMap<String, String>,
        /// A host refuses a second owner, so that call must not get the owner's answer.
        from_stranger: bool,
    },
    Command(Vec<String>),
}

#[derive(Clone, Serialize, Deserialize)]
struct Answer {
    #[serde(flatten)]
    key: Key,
    code: i32,
    timed_out: bool,
    stdout: Stdout,
    stderr: String,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Stdout {
    Reply(Value),
    Text(String),
}

#[derive(Clone, Serialize, Deserialize)]
struct Track {
    builder: bool,
    answers: Vec<Answer>,
}

#[derive(Serialize, Deserialize)]
pub struct Recording {
    schema: u32,
    tracks: Vec<Track>,
}

impl History {
    pub fn exchange<'a>(&self, place: Place<'a>, asked: Asked<'a>) -> Exchange<'a> {
        let (mut owner, mut nonce) = (self.owner.clone(), "");
        let question = match asked {
            Asked::Command(words) => {
                let masked = |word: &String| mask(word, place.instance, owner.as_deref());
                Question::Command(words.iter().map(masked).collect())
            }
            Asked::Document(job) => {
                nonce = job.parameters.get("nonce").map_or("", String::as_str);
                let mut parameters = job.parameters.clone();
                parameters.remove("nonce");
                // A host's answer does not depend on it.
                parameters.remove("deadline");
                let sandbox = parameters.remove("sandbox");
                owner = owner.or(sandbox.clone());
                let from_stranger = sandbox.is_some() && sandbox != owner;
                if from_stranger {
                    // It is refused before its request is read.
                    parameters.clear();
                }
                Question::Document {
                    kind: job.kind.clone(),
                    sha256: job.sha256.clone(),
                    parameters,
                    from_stranger,
                }
            }
        };
        let key = Key {
            // A call that names an owner binds the host first, so any command may be the first.
            owned: owner.is_some(),
            after: self.commands.clone(),
            question,
        };
        Exchange {
            place,
            nonce,
            owner,
            key,
        }
    }

    pub fn advance(&mut self, answered: &Exchange) {
        self.owner = self.owner.take().or(answered.owner.clone());
        if let Question::Command(words) = &answered.key.question {
            self.commands.push(words.clone());
        }
    }
}

fn mask(text: &str, instance: &str, owner: Option<&str>) -> String {
    let text = text.replace(instance, ANY_INSTANCE);
    match owner.filter(|owner| !owner.is_empty()) {
        Some(owner) => text.replace(owner, ANY_OWNER),
        None => text,
    }
}

impl Exchange<'_> {
    fn mask(&self, text: &str) -> String {
        mask(text, self.place.instance, self.owner.as_deref())
    }

    fn unmask(&self, text: &str) -> String {
        text.replace(ANY_INSTANCE, self.place.instance)
            .replace(ANY_OWNER, self.owner.as_deref().unwrap_or(ANY_OWNER))
    }
}

impl Recording {
    pub fn embedded() -> Result<Self> {
        let file = Recordings::get("hosts.json").map(|file| file.data);
        Self::parse(file.as_deref().unwrap_or_default())
    }

    fn parse(json: &[u8]) -> Result<Self> {
        if json.trim_ascii().is_empty() {
            let (schema, tracks) = (SCHEMA, Vec::new());
            return Ok(Self { schema, tracks });
        }
        let recording: Self = serde_json::from_slice(json).doing("read the recording")?;
        match recording.schema {
            SCHEMA => Ok(recording),
            other => Err(Error::Refused(format!(
                "the recording has schema {other}, and this lab reads {SCHEMA}"
            ))),
        }
    }

    pub fn play(&self, exchange: &Exchange) -> Result<Outcome> {
        let Place {
            instance,
            builder,
            position,
        } = exchange.place;
        let alike = self.tracks.iter().filter(|it| it.builder == builder);
        let answers = alike.cycle().nth(position).map(|track| &track.answers);
        let mut answers = answers.into_iter().flatten();
        let answer = answers.find(|answer| answer.key == exchange.key);
        let answer = answer.ok_or_else(|| self.not_recorded(&exchange.key))?;

        let stdout = match &answer.stdout {
            Stdout::Text(text) => exchange.unmask(text),
            Stdout::Reply(facts) => {
                let json = exchange.unmask(&facts.to_string());
                envelope::wrap(&json, exchange.nonce, instance)
            }
        };
        let output = ExecOutput {
            code: answer.code,
            stdout: stdout.into(),
            stderr: exchange.unmask(&answer.stderr).into(),
        };
        let timed_out = answer.timed_out;
        Ok(Outcome { output, timed_out })
    }

    fn not_recorded(&self, key: &Key) -> Error {
        let line = |words: &Vec<String>| {
            shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
        };
        let what = match &key.question {
            Question::Command(words) => format!("the command `{}`", line(words)),
            Question::Document { kind, sha256, .. } if self.has_changed(kind, sha256) => {
                return Error::Refused(format!(
                    "this host is a recording, and the {kind} document has changed since it was \
                     recorded; record it again, or use `--hosts vm`"
                ));
            }
            Question::Document { kind, .. } => format!("this call of the {kind} document"),
        };
        let owner = if key.owned { "an owner" } else { "no owner" };
        let after = key.after.iter().map(|it| format!(", after `{}`", line(it)));
        Error::Refused(format!(
            "this host is a recording, and {what} was not recorded for it (with {owner}{}); \
             `--hosts vm` runs anything",
            after.collect::<String>()
        ))
    }

    fn has_changed(&self, wanted: &str, current: &str) -> bool {
        let answers = self.tracks.iter().flat_map(|track| &track.answers);
        let hashes: Vec<_> = answers
            .filter_map(|answer| match &answer.key.question {
                Question::Document { kind, sha256, .. } if kind == wanted => Some(sha256.as_str()),
                _ => None,
            })
            .collect();
        !hashes.is_empty() && !hashes.contains(&current)
    }
}

pub struct Recorder {
    file: PathBuf,
    /// Builders first, then by launch order.
    tracks: BTreeMap<(bool, usize), BTreeMap<Key, Answer>>,
}

impl Recorder {
    /// An earlier recording in `file` stays until there is an answer to replace it with.
    pub fn new(file: PathBuf) -> Result<Self> {
        let beside = tempfile::tempfile_in(file.parent().unwrap_or(&file));
        beside.at("write", &file)?;
        let tracks = BTreeMap::new();
        Ok(Self { file, tracks })
    }

    /// The last answer to a question wins, since the first may come from a host that is booting.
    pub fn record(&mut self, exchange: &Exchange, outcome: &Outcome) -> Result<()> {
        let place = exchange.place;
        let stdout = String::from_utf8_lossy(&outcome.output.stdout);
        let facts = envelope::unwrap(&stdout, exchange.nonce, place.instance)
            .and_then(|json| serde_json::from_str::<Value>(&exchange.mask(&json)).ok());
        let answer = Answer {
            key: exchange.key.clone(),
            code: outcome.output.code,
            timed_out: outcome.timed_out,
            stdout: match facts {
                Some(mut facts) => {
                    facts.sort_all_objects();
                    Stdout::Reply(facts)
                }
                None => Stdout::Text(exchange.mask(&stdout)),
            },
            stderr: exchange.mask(&String::from_utf8_lossy(&outcome.output.stderr)),
        };
        let track = self.tracks.entry((!place.builder, place.position));
        track.or_default().insert(exchange.key.clone(), answer);

        let tracks = self.tracks.iter().map(|((baked, _), answers)| Track {
            builder: !baked,
            answers: answers.values().cloned().collect(),
        });
        let (schema, tracks) = (SCHEMA, tracks.collect());
        write_json(&self.file, &Recording { schema, tracks })
    }
}

#[cfg(test)]
mod tests;
