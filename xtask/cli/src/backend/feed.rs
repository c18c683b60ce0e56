//! A job's output as it is written.

use std::time::Duration;

use onehost_core::model::ids::{JobId, SandboxId};
use onehost_core::sandbox::work::{Batch, Offsets};
use onehost_engine::sandbox::Follower;
use reqwest::{Method, Response};
use serde::Deserialize;
use tokio::time::{sleep, timeout};

use super::jobs::{POLL, Written, job_call};
use crate::api_client::{ApiClient, parse};
use crate::exit::Failure;

/// A stream has a line at least as often as [`POLL`], so one that is silent for this long is dead.
const SILENCE: Duration = Duration::from_secs(90);
/// Before a stream is opened again.
const PAUSE: Duration = Duration::from_millis(200);

pub(crate) enum Feed {
    Account(Box<Follower>),
    Manager(Box<Lines>),
}

impl Feed {
    /// The next batch, which is empty if nothing was written for a while.
    pub(crate) async fn next(&mut self) -> Result<Batch, Failure> {
        match self {
            Self::Account(follower) => Ok(follower.next(POLL).await?),
            Self::Manager(lines) => lines.next().await,
        }
    }
}

/// A manager's stream of a job, which is opened again wherever it breaks off.
pub(crate) struct Lines {
    client: ApiClient,
    id: SandboxId,
    job: JobId,
    reader: String,
    from: Offsets,
    response: Option<Response>,
    unread: Vec<u8>,
}

impl Lines {
    pub(super) fn of(client: &ApiClient, id: &SandboxId, job: &JobId, reader: &str) -> Self {
        Self {
            client: client.clone(),
            id: id.clone(),
            job: job.clone(),
            reader: reader.into(),
            from: Offsets::default(),
            response: None,
            unread: Vec::new(),
        }
    }

    async fn next(&mut self) -> Result<Batch, Failure> {
        #[derive(Deserialize)]
        struct Line {
            #[serde(flatten)]
            written: Written,
            stdout_next: u64,
            stderr_next: u64,
            gap: bool,
        }
        let line: Line = parse(&self.line().await?)?;
        self.from = Offsets {
            stdout: line.stdout_next,
            stderr: line.stderr_next,
        };
        let Written {
            job,
            stdout,
            stderr,
        } = line.written;
        Ok(Batch {
            job,
            stdout,
            stderr,
            next: self.from,
            gap: line.gap,
        })
    }

    async fn line(&mut self) -> Result<Vec<u8>, Failure> {
        let mut searched = 0;
        loop {
            if let Some(end) = self.unread[searched..].iter().position(|it| *it == b'\n') {
                let rest = self.unread.split_off(searched + end + 1);
                return Ok(std::mem::replace(&mut self.unread, rest));
            }
            searched = self.unread.len();
            let mut response = match self.response.take() {
                Some(response) => response,
                None => self.open().await?,
            };
            if let Ok(Ok(Some(piece))) = timeout(SILENCE, response.chunk()).await {
                self.unread.extend(piece);
                self.response = Some(response);
            } else {
                (self.unread, searched) = (Vec::new(), 0);
                sleep(PAUSE).await;
            }
        }
    }

    async fn open(&self) -> Result<Response, Failure> {
        let call = job_call(Method::GET, &self.id, &self.job, "/stream")
            .query("reader", Some(&self.reader))
            .query("stdout_from", Some(self.from.stdout))
            .query("stderr_from", Some(self.from.stderr));
        self.client.open(call).await
    }
}
