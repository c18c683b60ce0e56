//! A command that has been started.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::Display;

use crate::model::ids::JobId;

/// A command that has been started, as its host reports it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Job {
    pub id: JobId,
    /// Its first 200 characters.
    pub argv: Vec<String>,
    pub state: JobState,
    /// 127 if the program was not found, 126 if it could not start, and 128 and the signal's number if one ended it.
    pub exit_code: Option<i32>,
    pub started_at: Timestamp,
    pub ended_at: Option<Timestamp>,
    /// The length of the stored copy.
    pub stdout_bytes: u64,
    pub stderr_bytes: u64,
    /// How much it has written in all.
    pub stdout_written: u64,
    pub stderr_written: u64,
    /// Whether the stored copy lacks some of a stream.
    pub truncated: bool,
}

/// Whether a job is running, or how it ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum JobState {
    Running,
    Exited,
    TimedOut,
    Killed,
    /// Its end was not seen, as when the host stops. It has no exit code, and is not started again.
    Interrupted,
}

/// How many bytes of each stream the caller has already.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Offsets {
    pub stdout: u64,
    pub stderr: u64,
}

/// A job, and its stored output from some offsets to the sizes that it gives.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Output {
    pub job: Job,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Job {
    /// Whether it is no longer running.
    pub fn has_ended(&self) -> bool {
        self.state != JobState::Running
    }

    /// Where the next read of the stored copy starts.
    pub fn offsets(&self) -> Offsets {
        Offsets {
            stdout: self.stdout_bytes,
            stderr: self.stderr_bytes,
        }
    }
}

impl Output {
    /// Splits a `body` that is stdout and then stderr. `None` if its length is not what the job
    /// says.
    pub fn split(job: Job, from: Offsets, mut body: Vec<u8>) -> Option<Self> {
        let stdout = job.stdout_bytes.saturating_sub(from.stdout);
        let stderr = job.stderr_bytes.saturating_sub(from.stderr);
        let within = job.stdout_bytes.max(job.stderr_bytes) <= super::MAX_OUTPUT_BYTES;
        (within && stdout + stderr == body.len() as u64).then(|| Self {
            job,
            stderr: body.split_off(stdout as usize),
            stdout: body,
        })
    }
}

/// What a job has written since its reader last asked. Its offsets count all that was written, kept or not.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Batch {
    pub job: Job,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    /// Where the next one starts.
    pub next: Offsets,
    /// Whether output is missing: before this batch, since the reader came too late for it, or after it, since the
    /// host had no room.
    pub gap: bool,
}

/// Which bytes a host says that a batch has.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Extent {
    pub from: Offsets,
    pub to: Offsets,
    /// Whether some output never reached the host's disk.
    pub cut: bool,
}

impl Batch {
    /// Splits a `body` that is stdout and then stderr. `None` unless it is what `extent` says, and that begins no
    /// earlier than was `asked`.
    pub fn split(job: Job, asked: Offsets, extent: Extent, mut body: Vec<u8>) -> Option<Self> {
        let Extent { from, to, cut } = extent;
        let stdout = to.stdout.checked_sub(from.stdout)?;
        let stderr = to.stderr.checked_sub(from.stderr)?;
        let is_sound = from.stdout >= asked.stdout
            && from.stderr >= asked.stderr
            && stdout.checked_add(stderr)? == body.len() as u64;
        let batch = is_sound.then(|| Self {
            job,
            stderr: body.split_off(stdout as usize),
            stdout: body,
            next: to,
            gap: cut || from != asked,
        })?;
        // Otherwise its reader would ask for ever.
        (!batch.job.has_ended() || batch.is_last() || to != asked).then_some(batch)
    }

    /// Whether the job has ended, and has written nothing after this.
    pub fn is_last(&self) -> bool {
        self.job.has_ended()
            && self.next.stdout >= self.job.stdout_written
            && self.next.stderr >= self.job.stderr_written
    }
}
