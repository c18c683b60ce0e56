//! Commands in a sandbox: `jobs.py`. A job's whole course is worked out when it starts, and shown
//! as time passes. A bare `cat`, which alone reads input, waits for all of that first.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use onehost_core::model::ids::InstanceId;
use onehost_core::sandbox::work::{Extent, JobState, MAX_OUTPUT_BYTES, Offsets, Signal};
use serde::Deserialize;
use serde_json::{Value, json};

use super::shell::{Shell, Stream, Write};
use super::tasks::{Problem, user_called};
use super::{Guest, sha256};
use crate::Account;

// The limits of `jobs.py`.
const MAX_RUNNING: usize = 16;
const ARGV_CHARACTERS: usize = 200;

/// How much of each end of a long stream is kept.
const END_BYTES: u64 = MAX_OUTPUT_BYTES / 2;

#[derive(Clone, Deserialize)]
struct Command {
    argv: Vec<String>,
    cwd: String,
    env: BTreeMap<String, String>,
    timeout_seconds: Option<u64>,
    user: Option<String>,
    #[serde(default)]
    stdin: String,
    #[serde(default)]
    open_stdin: bool,
}

#[derive(Clone)]
pub(super) struct Job {
    id: String,
    /// Of the command, to tell a repeat from another use of the id.
    digest: String,
    command: Command,
    input: Vec<u8>,
    /// The follower for which all its output is held.
    reader: Option<String>,
    started: Duration,
    writes: Arc<[Write]>,
    pub ends: Duration,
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

    fn limit_time(&mut self) {
        if let Some(seconds) = self.command.timeout_seconds {
            let deadline = self.started + Duration::from_secs(seconds);
            self.end(deadline, JobState::TimedOut, Some(128 + 9));
        }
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

    fn part(&self, stream: Stream, wanted: Range<u64>, now: Duration) -> Vec<u8> {
        let (mut bytes, mut start) = (Vec::new(), 0);
        for piece in self.written(stream, now) {
            let within =
                |offset: u64| offset.saturating_sub(start).min(piece.len() as u64) as usize;
            bytes.extend(
                piece
                    .get(within(wanted.start)..within(wanted.end))
                    .unwrap_or_default(),
            );
            start += piece.len() as u64;
        }
        bytes
    }

    fn length(&self, stream: Stream, now: Duration) -> u64 {
        self.written(stream, now).map(|it| it.len() as u64).sum()
    }

    /// The stored copies of stdout and then stderr, each from its offset on.
    pub fn stored(&self, from: Offsets, now: Duration) -> Vec<u8> {
        let streams = [(Stream::Stdout, from.stdout), (Stream::Stderr, from.stderr)];
        let parts = streams.map(|(stream, offset)| {
            let dropped = self.length(stream, now).saturating_sub(MAX_OUTPUT_BYTES);
            let end = offset.max(END_BYTES) + dropped..u64::MAX;
            [offset..END_BYTES, end]
                .map(|it| self.part(stream, it, now))
                .concat()
        });
        parts.concat()
    }

    /// Up to `most` bytes of each stream. A reader that was not there from the start misses the middle of a long one.
    pub fn batch(
        &self,
        reader: &str,
        from: Offsets,
        most: u64,
        now: Duration,
    ) -> (Extent, Vec<u8>) {
        let streams = [(Stream::Stdout, from.stdout), (Stream::Stderr, from.stderr)];
        let [stdout, stderr] = streams.map(|(stream, offset)| {
            let length = self.length(stream, now);
            let (start, end) =
                match length > MAX_OUTPUT_BYTES && self.reader.as_deref() != Some(reader) {
                    true if offset < END_BYTES => (offset, END_BYTES),
                    true => (offset.max(length - END_BYTES), length),
                    false => (offset, length.max(offset)),
                };
            start..end.min(start + most)
        });
        let extent = Extent {
            from: Offsets {
                stdout: stdout.start,
                stderr: stderr.start,
            },
            to: Offsets {
                stdout: stdout.end,
                stderr: stderr.end,
            },
            cut: false,
        };
        let parts = [
            self.part(Stream::Stdout, stdout, now),
            self.part(Stream::Stderr, stderr, now),
        ];
        (extent, parts.concat())
    }

    pub fn describe(&self, epoch: Timestamp, now: Duration) -> Value {
        let date = |time: Duration| format!("{:.0}", epoch + time);
        let [stdout, stderr] =
            [Stream::Stdout, Stream::Stderr].map(|stream| self.length(stream, now));
        let has_ended = !self.is_running(now);
        let exit_code = self.exit_code.filter(|_| has_ended);
        json!({
            "id": self.id,
            "argv": shortened(&self.command.argv),
            "state": if has_ended { self.state } else { JobState::Running },
            "exit_code": exit_code,
            "started_at": date(self.started),
            "ended_at": exit_code.map(|_| date(self.ends)),
            "stdout_bytes": stdout.min(MAX_OUTPUT_BYTES),
            "stderr_bytes": stderr.min(MAX_OUTPUT_BYTES),
            "stdout_written": stdout,
            "stderr_written": stderr,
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
        reader: Option<String>,
    ) -> Result<(), Problem> {
        let (now, digest) = (self.elapsed, sha256(command));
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
        user_called(command.user.as_deref())?;
        let is_waiting = command.open_stdin && command.argv == ["cat"];
        let mut job = Job {
            id: id.into(),
            digest,
            input: BASE64_STANDARD
                .decode(&command.stdin)
                .expect("it is base64"),
            command,
            reader,
            started: now,
            ends: Duration::MAX,
            writes: Arc::default(),
            state: JobState::Exited,
            exit_code: None,
        };
        job.limit_time();
        guest.jobs.push(job);
        match is_waiting {
            true => Ok(()),
            false => self.work_out(instance, id),
        }
    }

    /// Takes the bytes that start at `offset` of a job's input, less those that it has.
    pub(super) fn add_input(
        &mut self,
        instance: &InstanceId,
        id: &str,
        offset: usize,
        bytes: &[u8],
        close: bool,
    ) -> Result<(), Problem> {
        let now = self.elapsed;
        let job = self.machine(instance).guest.job(id)?;
        if !job.is_running(now) {
            return Ok(());
        }
        let known = job
            .input
            .len()
            .checked_sub(offset)
            .filter(|_| job.command.open_stdin);
        let known =
            known.ok_or_else(|| Problem("conflict", "its input is not open there".into()))?;
        job.input.extend(bytes.get(known..).unwrap_or_default());
        match close && job.command.argv == ["cat"] {
            true => self.work_out(instance, id),
            false => Ok(()),
        }
    }

    /// Works out a job's course from now on.
    fn work_out(&mut self, instance: &InstanceId, id: &str) -> Result<(), Problem> {
        let (now, date) = (self.elapsed, self.now());
        let guest = &mut self.machines.get_mut(instance).expect("it exists").guest;
        let mut job = guest.job(id)?.clone();
        let mut shell = Shell {
            instance,
            guest,
            programs: &self.programs,
            cwd: &job.command.cwd,
            user: user_called(job.command.user.as_deref())?,
            stdin: &job.input,
            env: &job.command.env,
            date,
            age: now - job.started,
            writes: Vec::new(),
        };
        job.exit_code = Some(shell.run(&job.command.argv));
        (job.ends, job.writes, job.state) = (
            job.started + shell.age,
            shell.writes.into(),
            JobState::Exited,
        );
        job.limit_time();
        *guest.job(id)? = job;
        Ok(())
    }
}
