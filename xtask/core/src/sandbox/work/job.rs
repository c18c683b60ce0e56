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
    pub stdout_bytes: u64,
    pub stderr_bytes: u64,
    /// The end of a stream was dropped.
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

/// A job, and its output from some offsets to the sizes that it gives.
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

    /// Where the next read starts.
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
