//! Work in a sandbox: commands and files as their user sees them, and as they travel to the host.
//!
//! The limits are the ones that `ami/scripts/` keeps to.

mod body_cipher;
mod command;
mod entry;
pub mod frames;
mod job;
pub mod wire;

pub use self::body_cipher::{BodyCipher, BodyKey};
pub use self::command::{Command, Signal, TerminalSize, check_user};
pub use self::entry::{Entry, EntryKind, absolute};
pub use self::job::{Batch, Extent, Job, JobState, Offsets, Output};

/// How much of a command's stdout is kept, and of its stderr: half from its start, and half from its end. It bounds
/// what one reply takes of a manager's memory, and is twice `END_BYTES` in `streams.py`.
pub const MAX_OUTPUT_BYTES: u64 = 16 * 1024 * 1024;
/// The largest file, or folder as a tar archive. It goes in one request to S3 and lies whole on a
/// disk at each end, and equals `MAX_BYTES` in `transfer.py`.
pub const MAX_TRANSFER_BYTES: u64 = 1024 * 1024 * 1024;
/// The most that a command's arguments and environment take together, which is Linux's own limit by default.
pub const MAX_COMMAND_BYTES: usize = 2 * 1024 * 1024;
/// All of a command's input. It waits on the host's disk, and equals `MAX_BYTES` in `stdin.py`.
pub const MAX_INPUT_BYTES: u64 = 100 * 1024 * 1024;
/// The input that may come as a part of the command itself.
pub const MAX_INLINE_INPUT_BYTES: usize = 1024 * 1024;
/// The most of both streams that one [`Batch`] has: twice the larger `batch_bytes` of the agent's.
pub const MAX_BATCH_BYTES: u64 = 8 * 1024 * 1024;
/// The longest path, which has to fit in a request beside an inline body and a signed link.
pub const MAX_PATH_BYTES: usize = 1024;
/// The time limit of a command that is waited for, so that one which hangs does not hold its caller
/// for long. A detached one has none unless it is given one.
pub const DEFAULT_TIMEOUT_SECONDS: u32 = 300;
/// The longest time limit: a week. A command that needs more runs detached, with none.
pub const MAX_TIMEOUT_SECONDS: u32 = 7 * 24 * 3600;
/// How long a host has for one task, and so how long a signed link lasts: enough for the largest
/// transfer at 1.2 MB/s.
pub const TRANSFER_SECONDS: u32 = 900;
/// The longest sealed request. Every audit reads them all from Run Command's history, so larger bodies go elsewhere.
pub const MAX_REQUEST_CHARACTERS: usize = 14_000;
/// Where relative paths start.
pub const WORKSPACE: &str = "/workspace";

/// A request that no host would take. No message quotes an argument or a value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadRequest {
    #[error("the command is empty")]
    NoCommand,
    #[error("{0} holds a NUL character, which Linux does not allow there")]
    Nul(&'static str),
    #[error("the name of an environment variable is empty, or holds =")]
    VariableName,
    #[error("the command is {0} bytes with its environment, and the limit is {MAX_COMMAND_BYTES}")]
    CommandTooLarge(usize),
    #[error("the time limit must be from 1 to {MAX_TIMEOUT_SECONDS} seconds, not {0}")]
    Timeout(u32),
    #[error("a path must be from 1 to {MAX_PATH_BYTES} bytes long")]
    PathLength,
    #[error("a file's mode must be from 0 to 777 in octal")]
    Mode,
    #[error(
        "a user is a name or a number, and then perhaps a colon and a group, in at most 100 bytes"
    )]
    User,
    #[error(
        "input that comes with the command may have {MAX_INLINE_INPUT_BYTES} bytes; send more to its open stdin"
    )]
    InlineInput,
    #[error("a command's input may have {MAX_INPUT_BYTES} bytes")]
    InputTooLarge,
    #[error("a terminal must have from 1 to 65535 rows and columns")]
    TerminalSize,
}
