//! Commands in a sandbox: `jobs.py`. A job's whole course is worked out when it starts, and shown
//! as time passes.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use onehost_core::model::ids::InstanceId;
use onehost_core::sandbox::work::{JobState, MAX_OUTPUT_BYTES, Offsets, Signal};
use serde::Deserialize;
use serde_json::{Value, json};

use super::exec::Problem;
use super::shell::{Shell, Stream, Write};
use super::{Guest, sha256};
use crate::Account;

// The limits of `jobs.py`.
const MAX_RUNNING: usize = 16;
const ARGV_CHARACTERS: usize = 200;

#[derive(Deserialize)]
struct Command {
    argv: Vec<String>,
    cwd: String,
    env: BTreeMap<String, String>,
    timeout_seconds: Option<u64>,
}

#[derive(Clone)]
pub(super) struct Job {
    id: String,
    /// Of the command, to tell a repeat from another use of the id.
    digest: String,
    argv: Vec<String>,
    started: Duration,
    writes: Arc<[Write]>,
    ends: Duration,
    /// How it ends.
    state: JobState,
    exit_code: Option<i32>,
}

impl Job {
    pub fn is_running(&self, now: Duration) -> bool {
        now < self.ends
    }

    pub fn interrupt(&mut self, now: Duration) {
        self.end(now, JobState::Interrupted, None);
    }

    pub fn kill(&mut self, signal: Signal, now: Duration) {
        let number = match signal {
            Signal::Hup => 1,
            Signal::Int => 2,
            Signal::Kill => 9,
            Signal::Term => 15,
        };
        self.end(now, JobState::Killed, Some(128 + number));
    }

    /// Cuts it short at `time`, unless it has ended by then.
    fn end(&mut self, time: Duration, state: JobState, exit_code: Option<i32>) {
        if self.is_running(time) {
            (self.ends, self.state, self.exit_code) = (time, state, exit_code);
        }
    }

    /// What it has written to a stream by `now`.
    fn written(&self, stream: Stream, now: Duration) -> impl Iterator<Item = &[u8]> {
        let age = now.min(self.ends) - self.started;
        let writes = self.writes.iter();
        (writes.filter(move |it| it.stream == stream && it.after <= age)).map(|it| &it.bytes[..])
    }

    /// Stdout and then stderr, each from its offset on.
    pub fn output(&self, from: Offsets, now: Duration) -> Vec<u8> {
        let streams = [(Stream::Stdout, from.stdout), (Stream::Stderr, from.stderr)];
        let streams = streams.map(|(stream, offset)| {
            let mut bytes = self.written(stream, now).collect::<Vec<_>>().concat();
            bytes.truncate(MAX_OUTPUT_BYTES as usize);
            bytes.split_off(bytes.len().min(offset as usize))
        });
        streams.concat()
    }

    pub fn describe(&self, epoch: Timestamp, now: Duration) -> Value {
        let date = |time: Duration| format!("{:.0}", epoch + time);
        let [stdout, stderr] = [Stream::Stdout, Stream::Stderr].map(|stream| {
            self.written(stream, now)
                .map(|it| it.len() as u64)
                .sum::<u64>()
        });
        let has_ended = !self.is_running(now);
        let exit_code = self.exit_code.filter(|_| has_ended);
        json!({
            "id": self.id,
            "argv": self.argv,
            "state": if has_ended { self.state } else { JobState::Running },
            "exit_code": exit_code,
            "started_at": date(self.started),
            "ended_at": exit_code.map(|_| date(self.ends)),
            "stdout_bytes": stdout.min(MAX_OUTPUT_BYTES),
            "stderr_bytes": stderr.min(MAX_OUTPUT_BYTES),
            "truncated": stdout.max(stderr) > MAX_OUTPUT_BYTES,
        })
    }
}

/// The start of a command line, as a job's record keeps it.
fn shortened(argv: &[String]) -> Vec<String> {
    let mut left = Some(ARGV_CHARACTERS);
    let words = argv.iter().map_while(|word| {
        let (room, length) = (left?, word.chars().count());
        left = room.checked_sub(length + 1);
        let kept = word.chars().take(room);
        Some(kept.chain((length > room).then_some('…')).collect())
    });
    words.collect()
}

impl Guest {
    pub(super) fn job(&mut self, id: &str) -> Result<&mut Job, Problem> {
        let job = self.jobs.iter_mut().find(|job| job.id == id);
        job.ok_or_else(|| Problem("missing", "there is no such job".into()))
    }
}

impl Account {
    /// Starts a command, unless this id has started it before.
    pub(super) fn start_job(
        &mut self,
        instance: &InstanceId,
        id: &str,
        command: &[u8],
    ) -> Result<(), Problem> {
        let (now, date, digest) = (self.elapsed, self.now(), sha256(command));
        let guest = &mut self.machines.get_mut(instance).expect("it exists").guest;
        if let Ok(earlier) = guest.job(id) {
            let reused = "this request id was used for another command";
            return match earlier.digest == digest {
                true => Ok(()),
                false => Err(Problem("conflict", reused.into())),
            };
        }
        if guest.jobs.iter().filter(|job| job.is_running(now)).count() >= MAX_RUNNING {
            let full =
                format!("{MAX_RUNNING} commands are running already; wait for one, or kill it");
            return Err(Problem("conflict", full));
        }
        let command: Command = serde_json::from_slice(command).expect("a command is JSON");
        let mut shell = Shell {
            instance,
            guest,
            programs: &self.programs,
            cwd: &command.cwd,
            env: &command.env,
            date,
            age: Duration::ZERO,
            writes: Vec::new(),
        };
        let exit_code = shell.run(&command.argv);
        let mut job = Job {
            id: id.into(),
            digest,
            argv: shortened(&command.argv),
            started: now,
            ends: now + shell.age,
            writes: shell.writes.into(),
            state: JobState::Exited,
            exit_code: Some(exit_code),
        };
        if let Some(seconds) = command.timeout_seconds {
            let deadline = now + Duration::from_secs(seconds);
            job.end(deadline, JobState::TimedOut, Some(128 + 9));
        }
        self.machine(instance).guest.jobs.push(job);
        Ok(())
    }
}
