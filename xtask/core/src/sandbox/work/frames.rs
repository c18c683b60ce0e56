//! A task on a manager's own connection to an agent, as `direct.py` has it.
//!
//! A request is the length of a JSON object, the object, and the body. An answer is frames, each a letter and a length.
//! Root on the host chooses those, so [`Answer`] checks every one before any of its bytes is read.

use serde_json::json;

use super::wire::{Envelope, Task, TaskReply};
use crate::model::ids::SandboxId;

/// The length of what begins a frame.
pub const HEADER_BYTES: usize = 5;
/// `transfer.py` reads in pieces of this size.
const MAX_DATA_BYTES: u32 = 1024 * 1024;
/// A result has one job, with 200 characters of its command, or one short message.
const MAX_RESULT_BYTES: u32 = 16 * 1024;
/// Each frame costs a read, so a host may not send a body in very many small ones. A folder has three for each file.
const SPARE_FRAMES: u64 = 16;
const BYTES_PER_FRAME: u64 = 64;

/// All of a request but its body, which has `bytes`. `version` is that of the agent which is to take it.
pub fn request(
    task: &Task,
    envelope: Envelope,
    sandbox: Option<&SandboxId>,
    version: &str,
    bytes: u64,
) -> Vec<u8> {
    let mut request = task.request(envelope);
    (request["sandbox"], request["version"]) = (json!(sandbox), json!(version));
    request["bytes"] = bytes.into();
    let json = request.to_string();
    [&(json.len() as u32).to_be_bytes(), json.as_bytes()].concat()
}

/// What a frame's header says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Frame {
    /// A body of this length is to come. Nothing follows this header.
    Body(u64),
    /// This many bytes of the body follow.
    Data(usize),
    /// This many bytes of JSON follow, for [`Answer::finish`].
    Result(usize),
}

/// One answer, while it is read.
pub struct Answer {
    limit: u64,
    /// How many bytes of the body are still to come, once it has been announced.
    awaited: Option<u64>,
    frames_left: u64,
}

impl Answer {
    /// One whose body may have up to `limit` bytes.
    pub fn new(limit: u64) -> Self {
        Self {
            limit,
            awaited: None,
            frames_left: 0,
        }
    }

    /// Takes the next header. No error quotes the host.
    pub fn next(&mut self, header: [u8; HEADER_BYTES]) -> Result<Frame, &'static str> {
        let [kind, length @ ..] = header;
        let length = u32::from_be_bytes(length);
        match (kind, self.awaited) {
            (b'B', None) if u64::from(length) <= self.limit => {
                self.awaited = Some(length.into());
                self.frames_left = SPARE_FRAMES + u64::from(length) / BYTES_PER_FRAME;
                Ok(Frame::Body(length.into()))
            }
            (b'B', None) => Err("its body is over the limit"),
            (b'D', Some(awaited)) if (1..=MAX_DATA_BYTES).contains(&length) => {
                let left = awaited.checked_sub(length.into());
                self.awaited = Some(left.ok_or("its body is longer than it announced")?);
                let frames_left = self.frames_left.checked_sub(1);
                self.frames_left = frames_left.ok_or("its body comes in too many pieces")?;
                Ok(Frame::Data(length as usize))
            }
            (b'R', _) if length <= MAX_RESULT_BYTES => Ok(Frame::Result(length as usize)),
            _ => Err("a frame is malformed, or out of its place"),
        }
    }

    /// Parses the result. Only a task that failed may leave its body unfinished, or have none when there is a limit.
    pub fn finish(&self, json: &[u8]) -> Result<TaskReply, &'static str> {
        let reply = serde_json::from_slice(json).map_err(|_| "its result is malformed")?;
        let is_whole = self.awaited.map_or(self.limit == 0, |left| left == 0);
        match reply {
            TaskReply::Done(_) if !is_whole => Err("its body is missing or cut short"),
            reply => Ok(reply),
        }
    }
}
