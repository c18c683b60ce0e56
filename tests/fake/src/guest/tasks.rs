//! What the agent does with a task, however it came: `tasks.py`.

use std::sync::Arc;
use std::time::Duration;

use onehost_core::model::ids::InstanceId;
use onehost_core::model::instance::InstanceState;
use onehost_core::sandbox::work::{Offsets, Signal};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Disk, Guest};
use crate::Account;

/// How many seconds old a task may be.
const AGES: std::ops::Range<i64> = -15..60;

/// Why a task was not done: its kind, as the wire has it, and a message.
pub(super) struct Problem(pub &'static str, pub String);

#[derive(Deserialize)]
pub(super) struct Request {
    sent_at: i64,
    deadline: i64,
    task: Task,
}

#[derive(Deserialize)]
#[serde(tag = "op", rename_all = "snake_case")]
enum Task {
    Run(Watch),
    Job(Watch),
    Kill {
        signal: Signal,
        #[serde(flatten)]
        watch: Watch,
    },
    Input {
        offset: usize,
        close: bool,
        #[serde(flatten)]
        watch: Watch,
    },
    Resize(Watch),
    Jobs,
    Read(Place),
    List(Place),
    GetFolder(Place),
    Write {
        id: String,
        mode: Option<u32>,
        #[serde(flatten)]
        place: Place,
    },
    PutFolder {
        id: String,
        #[serde(flatten)]
        place: Place,
    },
    Examine,
    Deadline,
}

#[derive(Deserialize)]
struct Place {
    path: String,
    user: Option<String>,
}

#[derive(Clone, Deserialize)]
struct Watch {
    id: String,
    wait_seconds: u64,
    from: Option<Offsets>,
    follow: bool,
    reader: Option<String>,
}

/// A task that waits for a job.
#[derive(Clone)]
pub(super) struct Wait {
    watch: Watch,
    deadline: Duration,
    batch_bytes: u64,
}

pub(super) struct Answer {
    pub result: Value,
    pub body: Option<Arc<[u8]>>,
}

pub(super) enum Progress {
    Answered(Answer),
    Waiting(Wait),
    /// The instance has gone down, and there will be no answer.
    Down,
}

impl Answer {
    pub fn without_body(result: Value) -> Self {
        Self { result, body: None }
    }

    pub fn refusal(why: &str) -> Self {
        Self::without_body(json!({ "refused": { "reason": why } }))
    }
}

impl From<Problem> for Answer {
    fn from(Problem(kind, message): Problem) -> Self {
        Self::without_body(json!({ "problem": { "kind": kind, "message": message } }))
    }
}

fn done(facts: Value, body: Option<Arc<[u8]>>) -> Progress {
    let result = json!({ "done": facts });
    Progress::Answered(Answer { result, body })
}

fn with_json(body: &Value) -> Progress {
    done(json!({}), Some(body.to_string().into_bytes().into()))
}

impl Guest {
    /// The first sandbox to come owns the host for good.
    pub(super) fn enter(&mut self, sandbox: &str) -> Result<(), &'static str> {
        if self.disk != Disk::Host {
            return Err("onehost did not build this host");
        }
        match self.owner.get_or_insert_with(|| sandbox.into()) == sandbox {
            true => Ok(()),
            false => Err("this host belongs to another sandbox"),
        }
    }

    /// A request that was sent twice must not undo a later one.
    fn write_once(
        &mut self,
        id: String,
        write: impl FnOnce(&mut Self) -> Result<(), Problem>,
    ) -> Result<Progress, Problem> {
        if !self.writes.contains(&id) {
            write(self)?;
            self.writes.push(id);
        }
        Ok(done(json!({}), None))
    }
}

impl Account {
    /// `batch_bytes` is the most of each stream that a follower gets at once.
    pub(super) fn begin_task(
        &mut self,
        id: &InstanceId,
        request: Request,
        body: Result<Arc<[u8]>, Problem>,
        batch_bytes: u64,
    ) -> Progress {
        let now = self.clock_of(id);
        if !AGES.contains(&(now - request.sent_at)) {
            return Progress::Answered(Answer::without_body(json!({ "late": { "now": now } })));
        }
        self.set_deadline(id, request.deadline);
        if !matches!(request.task, Task::Deadline) {
            self.machine(id).guest.used_at = self.elapsed;
        }
        let progress = self.perform_task(id, request.task, body, batch_bytes);
        progress.unwrap_or_else(|problem| Progress::Answered(problem.into()))
    }

    /// Answers a task that waits for a job, if its wait is over.
    pub(super) fn resume_task(&mut self, id: &InstanceId, wait: Wait) -> Progress {
        if self.state(id) != Some(InstanceState::Running) {
            return Progress::Down;
        }
        let (now, epoch, watch) = (self.elapsed, self.epoch, &wait.watch);
        let job = match self.machine(id).guest.job(&watch.id) {
            Ok(job) => job,
            Err(problem) => return Progress::Answered(problem.into()),
        };
        let (is_running, mut facts) = (
            job.is_running(now),
            json!({ "job": job.describe(epoch, now) }),
        );
        let output = match (
            watch.from.filter(|_| watch.follow || !is_running),
            &watch.reader,
        ) {
            (Some(from), Some(reader)) => {
                let (extent, output) = job.batch(reader, from, wait.batch_bytes, now);
                facts["batch"] = json!(extent);
                output
            }
            (from, _) => from.map_or_else(Vec::new, |from| job.stored(from, now)),
        };
        match is_running && output.is_empty() && now < wait.deadline {
            true => Progress::Waiting(wait),
            false => done(facts, Some(output.into())),
        }
    }

    fn perform_task(
        &mut self,
        instance: &InstanceId,
        task: Task,
        body: Result<Arc<[u8]>, Problem>,
        batch_bytes: u64,
    ) -> Result<Progress, Problem> {
        let (now, epoch, date) = (self.elapsed, self.epoch, self.now());
        let guest = &mut self.machine(instance).guest;
        let watch = match task {
            Task::Deadline => return Ok(done(json!({}), None)),
            Task::Run(watch) => {
                self.start_job(instance, &watch.id, &body?, watch.reader.clone())?;
                watch
            }
            Task::Job(watch) | Task::Resize(watch) => watch,
            Task::Kill { signal, watch } => {
                guest.job(&watch.id)?.kill(signal, now);
                watch
            }
            Task::Input {
                offset,
                close,
                watch,
            } => {
                self.add_input(instance, &watch.id, offset, &body?, close)?;
                watch
            }
            Task::Jobs => {
                return Ok(with_json(
                    &guest
                        .jobs
                        .iter()
                        .map(|job| job.describe(epoch, now))
                        .collect(),
                ));
            }
            Task::Write { id, mode, place } => {
                place.allow(true)?;
                return guest
                    .write_once(id, |guest| guest.write_file(&place.path, body?, mode, date));
            }
            Task::PutFolder { id, place } => {
                place.allow(true)?;
                return guest.write_once(id, |guest| guest.unpack(&place.path, &body?, date));
            }
            Task::Read(place) => {
                let file = guest.read_file(place.allow(false)?)?;
                return Ok(done(
                    json!({ "mode": file.mode }),
                    Some(file.contents.clone()),
                ));
            }
            Task::List(place) => return Ok(with_json(&json!(guest.list(place.allow(false)?)?))),
            Task::Examine if !guest.is_held => {
                return Err(Problem("conflict", "the host is not held".into()));
            }
            Task::Examine => return Ok(done(json!({ "omitted": 0 }), Some(guest.changes()))),
            Task::GetFolder(place) => {
                return Ok(done(
                    json!({}),
                    Some(guest.pack(place.allow(false)?)?.into()),
                ));
            }
        };
        let deadline = now + Duration::from_secs(watch.wait_seconds);
        Ok(self.resume_task(
            instance,
            Wait {
                watch,
                deadline,
                batch_bytes,
            },
        ))
    }
}

/// The name of a user. A sandbox has `root` and `user`.
pub(super) fn user_called(given: Option<&str>) -> Result<&'static str, Problem> {
    match given {
        None | Some("root" | "0") => Ok("root"),
        Some("user" | "1000") => Ok("user"),
        Some(name) => Err(Problem(
            "no_such_user",
            format!("the sandbox has no user called {name}"),
        )),
    }
}

impl Place {
    /// Returns the path. The ordinary user reads all but /root, and writes only in /workspace and /tmp.
    fn allow(&self, is_write: bool) -> Result<&str, Problem> {
        let is_open = match is_write {
            true => ["/workspace", "/tmp"]
                .iter()
                .any(|it| self.path.starts_with(it)),
            false => !self.path.starts_with("/root"),
        };
        match user_called(self.user.as_deref())? == "root" || is_open {
            true => Ok(&self.path),
            false => Err(Problem("permission_denied", "Permission denied".into())),
        }
    }
}
