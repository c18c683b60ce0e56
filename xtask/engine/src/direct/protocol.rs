//! One task and its answer, on a connection to a host's agent that is already open.

use std::io::{self, ErrorKind};
use std::time::Duration;

use jiff::SignedDuration;
use onehost_core::model::ids::SandboxId;
use onehost_core::provision::documents::AgentBundle;
use onehost_core::sandbox::work::frames::{self, Answer, Frame, HEADER_BYTES};
use onehost_core::sandbox::work::wire::{Envelope, Task, TaskReply};
use tokio::fs::File;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;

use super::Stream;
use crate::sandbox::{Payload, Sink, local};
use crate::{Error, Fleet};

/// More than a host waits for its container to start and then for a job, together.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(100);
const CHUNK_BYTES: usize = 256 * 1024;

/// One task, with all that goes with it.
#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    pub task: &'a Task,
    pub sandbox: Option<&'a SandboxId>,
    pub deadline: i64,
    pub payload: Payload<'a>,
    pub sink: Sink<'a>,
}

/// Sends one task and reads its answer. `clock_offset` is how far the host's clock is ahead.
pub(super) async fn exchange(
    fleet: &Fleet,
    stream: &mut Box<dyn Stream>,
    request: Request<'_>,
    clock_offset: SignedDuration,
) -> Result<(TaskReply, Vec<u8>), Failure> {
    let now = fleet.now();
    let envelope = Envelope {
        sent_at: now.checked_add(clock_offset).unwrap_or(now),
        deadline: request.deadline,
    };
    let (version, length) = (&AgentBundle::get().version, request.payload.length().await?);
    let mut message = frames::request(request.task, envelope, request.sandbox, version, length);
    if let Payload::Bytes(bytes) = request.payload {
        message.extend(bytes);
    }
    timeout(SILENCE_TIMEOUT, stream.write_all(&message)).await??;
    if let Payload::File(path) = request.payload {
        let cannot = |error| local("read", path, &error);
        let mut file = File::open(path).await.map_err(cannot)?.take(length);
        message.resize(CHUNK_BYTES, 0);
        while let count @ 1.. = file.read(&mut message).await.map_err(cannot)? {
            timeout(SILENCE_TIMEOUT, stream.write_all(&message[..count])).await??;
        }
    }
    timeout(SILENCE_TIMEOUT, stream.flush()).await??;
    read_answer(fleet, stream, request.sink).await
}

async fn read_answer(
    fleet: &Fleet,
    stream: &mut Box<dyn Stream>,
    sink: Sink<'_>,
) -> Result<(TaskReply, Vec<u8>), Failure> {
    let (mut answer, mut body) = (Answer::new(sink.limit()), Vec::new());
    let mut file = match sink {
        Sink::File(path) => {
            let created = File::create(path).await;
            Some((created.map_err(|error| local("write", path, &error))?, path))
        }
        _ => None,
    };
    loop {
        let mut header = [0; HEADER_BYTES];
        timeout(SILENCE_TIMEOUT, stream.read_exact(&mut header)).await??;
        let frame = answer.next(header).map_err(Failure::Protocol)?;
        let start = body.len();
        let length = match frame {
            Frame::Body(length) => {
                if let (Some(budget), None) = (&fleet.memory_budget, &file) {
                    budget.reserve(length).await;
                }
                continue;
            }
            Frame::Data(length) | Frame::Result(length) => length,
        };
        body.reserve(length);
        let mut contents = stream.take(length as u64);
        if timeout(SILENCE_TIMEOUT, contents.read_to_end(&mut body)).await?? < length {
            return Err(io::Error::from(ErrorKind::UnexpectedEof).into());
        }
        let reply = match frame {
            Frame::Result(_) => Some(
                answer
                    .finish(&body.split_off(start))
                    .map_err(Failure::Protocol)?,
            ),
            _ => None,
        };
        if let Some((file, path)) = &mut file
            && (reply.is_some() || body.len() >= CHUNK_BYTES)
        {
            let cannot = |error| local("write", path, &error);
            file.write_all(&body).await.map_err(cannot)?;
            file.flush().await.map_err(cannot)?;
            body.clear();
        }
        if let Some(reply) = reply {
            return Ok((reply, body));
        }
    }
}

/// Why one connection brought no answer.
pub(super) enum Failure {
    Network(io::Error),
    Protocol(&'static str),
    Local(Error),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Network(error)
    }
}

impl From<tokio::time::error::Elapsed> for Failure {
    fn from(late: tokio::time::error::Elapsed) -> Self {
        Self::Network(late.into())
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Local(error)
    }
}
