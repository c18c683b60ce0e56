//! The exec document: `execute.py` and `transfer.py`. It opens a sealed task and seals the answer.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use onehost_core::model::ids::InstanceId;
use onehost_core::model::instance::InstanceState;
use onehost_core::model::jwe::{self, Key, PublicKey};
use onehost_core::sandbox::work::{BodyKey, Offsets, Signal};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Disk, Step};
use crate::Account;

/// Every guest's private key.
const SECRET: [u8; 32] = [7; 32];
static PUBLIC_KEY: LazyLock<PublicKey> = LazyLock::new(|| PublicKey::of(SECRET));
/// `transfer.py` sends a larger body through the bucket.
const INLINE_BYTES: usize = 10 * 1024;
/// How many seconds old a task may be.
const AGES: std::ops::Range<i64> = -15..60;

/// Why a task was not done: its kind, as the wire has it, and a message.
pub(super) struct Problem(pub &'static str, pub String);

#[derive(Deserialize)]
struct Request {
    reply_key: Key,
    sent_at: i64,
    deadline: i64,
    task: Addressed,
}

#[derive(Deserialize)]
struct Addressed {
    /// Where a large answer goes.
    #[serde(default)]
    link: String,
    #[serde(flatten)]
    task: Task,
}

#[derive(Deserialize)]
#[serde(tag = "op", rename_all = "snake_case")]
enum Task {
    Run {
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
        id: String,
        path: String,
        mode: Option<u32>,
        body: Body,
    },
    PutFolder {
        id: String,
        path: String,
        body: Body,
    },
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Body {
    Inline(String),
    Stored {
        sha256: String,
        key: BodyKey,
        link: String,
    },
}

#[derive(Clone, Deserialize)]
struct Watch {
    id: String,
    wait_seconds: u64,
    from: Option<Offsets>,
    follow: bool,
}

/// A step that waits for a job.
#[derive(Clone)]
pub(crate) struct Waiter {
    watch: Watch,
    deadline: Duration,
    link: String,
    reply_key: Key,
}

enum Performed {
    Done(Value),
    Watching(Watch),
}

fn sealed(key: &Key, result: Result<Value, Problem>) -> Step {
    seal(
        key,
        match result {
            Ok(done) => json!({ "done": done }),
            Err(Problem(kind, message)) => {
                json!({ "problem": { "kind": kind, "message": message } })
            }
        },
    )
}

fn seal(key: &Key, answer: Value) -> Step {
    let sealed = key.seal([0; 16], answer.to_string().as_bytes());
    Step::Replies(json!({ "sealed": sealed }).to_string())
}

impl Account {
    pub(super) fn exec(&mut self, id: &InstanceId, sandbox: &str, message: &str) -> Step {
        let refuse = |why: &str| Step::Replies(json!({ "refused": { "reason": why } }).to_string());
        let guest = &mut self.machine(id).guest;
        if guest.disk != Disk::Host {
            return refuse("onehost did not build this host");
        }
        if guest.owner.get_or_insert_with(|| sandbox.into()) != sandbox {
            return refuse("this host belongs to another sandbox");
        }
        let Some(request) = jwe::open(SECRET, message) else {
            return Step::Replies(json!({ "key": *PUBLIC_KEY }).to_string());
        };
        let Request {
            reply_key,
            sent_at,
            deadline,
            task: Addressed { link, task },
        } = serde_json::from_slice(&request).expect("the fake knows every task");
        let now = self.clock_of(id);
        if !AGES.contains(&(now - sent_at)) {
            return seal(&reply_key, json!({ "late": { "now": now } }));
        }
        self.set_deadline(id, deadline);
        match self.perform_task(id, task, &link) {
            Ok(Performed::Watching(watch)) => {
                let waiter = Waiter {
                    deadline: self.elapsed + Duration::from_secs(watch.wait_seconds),
                    watch,
                    link,
                    reply_key,
                };
                self.resume_step(id, Box::new(waiter))
            }
            Ok(Performed::Done(done)) => sealed(&reply_key, Ok(done)),
            Err(problem) => sealed(&reply_key, Err(problem)),
        }
    }

    /// Answers a step that waits for a job, if its wait is over.
    pub(crate) fn resume_step(&mut self, id: &InstanceId, waiter: Box<Waiter>) -> Step {
        if self.state(id) != Some(InstanceState::Running) {
            return Step::Fails("the instance went down".into());
        }
        let (now, epoch, watch) = (self.elapsed, self.epoch, &waiter.watch);
        let job = match self.machine(id).guest.job(&watch.id) {
            Ok(job) => job,
            Err(problem) => return sealed(&waiter.reply_key, Err(problem)),
        };
        let is_running = job.is_running(now);
        let from = watch.from.filter(|_| watch.follow || !is_running);
        let output = from.map_or_else(Vec::new, |from| job.output(from, now));
        if is_running && output.is_empty() && now < waiter.deadline {
            return Step::Waits(waiter);
        }
        let job = job.describe(epoch, now);
        let body = self.deliver(output.into(), &waiter.link);
        let done = body.map(|body| json!({ "job": job, "body": body }));
        sealed(&waiter.reply_key, done)
    }

    fn perform_task(
        &mut self,
        instance: &InstanceId,
        task: Task,
        link: &str,
    ) -> Result<Performed, Problem> {
        let (now, epoch, date) = (self.elapsed, self.epoch, self.now());
        let (mut done, body): (_, Arc<[u8]>) = match task {
            Task::Run { body, watch } => {
                let command = self.receive(body)?;
                self.start_job(instance, &watch.id, &command)?;
                return Ok(Performed::Watching(watch));
            }
            Task::Job(watch) => return Ok(Performed::Watching(watch)),
            Task::Kill { signal, watch } => {
                self.machine(instance)
                    .guest
                    .job(&watch.id)?
                    .kill(signal, now);
                return Ok(Performed::Watching(watch));
            }
            Task::Write {
                id,
                path,
                mode,
                body,
            } => {
                return self.write_once(instance, id, body, |guest, contents| {
                    guest.write_file(&path, contents, mode, date)
                });
            }
            Task::PutFolder { id, path, body } => {
                return self.write_once(instance, id, body, |guest, archive| {
                    guest.unpack(&path, &archive, date)
                });
            }
            Task::Jobs => {
                let jobs = self.machine(instance).guest.jobs.iter();
                let jobs: Value = jobs.map(|job| job.describe(epoch, now)).collect();
                (json!({}), jobs.to_string().into_bytes().into())
            }
            Task::Read { path } => {
                let file = self.machine(instance).guest.read_file(&path)?;
                (json!({ "mode": file.mode }), file.contents.clone())
            }
            Task::List { path } => {
                let entries = self.machine(instance).guest.list(&path)?;
                (json!({}), json!(entries).to_string().into_bytes().into())
            }
            Task::GetFolder { path } => {
                (json!({}), self.machine(instance).guest.pack(&path)?.into())
            }
        };
        done["body"] = self.deliver(body, link)?;
        Ok(Performed::Done(done))
    }

    /// A request that was sent twice must not undo a later one.
    fn write_once(
        &mut self,
        instance: &InstanceId,
        id: String,
        body: Body,
        write: impl FnOnce(&mut super::Guest, Arc<[u8]>) -> Result<(), Problem>,
    ) -> Result<Performed, Problem> {
        if !self.machine(instance).guest.writes.contains(&id) {
            let contents = self.receive(body)?;
            let guest = &mut self.machine(instance).guest;
            write(guest, contents)?;
            guest.writes.push(id);
        }
        Ok(Performed::Done(json!({})))
    }

    fn receive(&self, body: Body) -> Result<Arc<[u8]>, Problem> {
        match body {
            Body::Inline(text) => Ok(BASE64_STANDARD.decode(text).expect("it is base64").into()),
            Body::Stored {
                sha256: hash,
                key,
                link,
            } => {
                let mut contents = self
                    .fetch(&link)
                    .map_err(|fault| s3_problem(&fault.code))?
                    .to_vec();
                let mut cipher = key.cipher();
                cipher.decrypt(&mut contents);
                let altered = "the contents were cut short or altered on the way";
                match cipher.finish().1 == hash {
                    true => Ok(contents.into()),
                    false => Err(Problem("failed", altered.into())),
                }
            }
        }
    }

    fn deliver(&mut self, body: Arc<[u8]>, link: &str) -> Result<Value, Problem> {
        if body.len() <= INLINE_BYTES {
            return Ok(json!({ "inline": BASE64_STANDARD.encode(body) }));
        }
        let key = BodyKey::from_random([self.rng.u128(..), self.rng.u128(..)]);
        let (mut cipher, mut body) = (key.cipher(), body.to_vec());
        cipher.encrypt(&mut body);
        (self.store(link, body.into())).map_err(|fault| s3_problem(&fault.code))?;
        let (bytes, sha256) = cipher.finish();
        Ok(json!({ "stored": { "bytes": bytes, "sha256": sha256, "key": key } }))
    }
}

fn s3_problem(code: &str) -> Problem {
    Problem("failed", format!("S3 answered {code}"))
}
