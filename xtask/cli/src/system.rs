//! Everything that a command takes from its process. `main` gives it the real one.

use std::any::Any;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use futures::future::BoxFuture;
use futures::stream::BoxStream;
use onehost_core::sandbox::work::TerminalSize;
use onehost_engine::cloud::{Connector, World};
use onehost_server::network::Network;

/// One of the three standard streams.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Stdin,
    Stdout,
    Stderr,
}

/// The process that a command runs in: its cloud, clock, folder, variables, streams and signals.
pub trait System: Send + Sync {
    /// The way to AWS.
    fn connector(&self) -> Arc<dyn Connector>;
    /// The sockets on which a manager listens, and by which it is reached.
    fn network(&self) -> Arc<dyn Network>;
    /// The date, and randomness.
    fn world(&self) -> &dyn World;
    /// What relative paths are joined to. An empty path leaves them to the operating system.
    fn working_dir(&self) -> &Path;
    /// An environment variable, if it is set and is UTF-8.
    fn variable(&self, name: &str) -> Option<String>;
    /// Standard input.
    fn stdin(&self) -> Box<dyn Read + Send>;
    /// Standard input as it arrives, in pieces of at most 64 KiB. None is empty.
    fn stdin_pieces(&self) -> BoxStream<'static, io::Result<Vec<u8>>>;
    /// How many bytes of standard input are known to be there, without reading any.
    fn stdin_waiting(&self) -> u64;
    /// Passes every key on as it is typed, Ctrl-C too, until the result is dropped.
    fn raw_keyboard(&self) -> io::Result<Box<dyn Any>>;
    /// The terminal's window, if standard output is one.
    fn window(&self) -> Option<Window>;
    /// Standard output.
    fn stdout(&self) -> Box<dyn Write>;
    /// Standard error.
    fn stderr(&self) -> Box<dyn Write>;
    /// Whether `stream` is a terminal.
    fn is_terminal(&self, stream: Stream) -> bool;
    /// Completes at the next request to stop, such as Ctrl-C. After the first call, such a request
    /// no longer ends the process.
    fn interruption(&self) -> BoxFuture<'static, ()>;
    /// This program's own file.
    fn executable(&self) -> io::Result<PathBuf>;
    /// Starts another onehost command, whose stderr is passed on to this one's as it comes.
    fn spawn(&self, command: ChildCommand) -> io::Result<Box<dyn Child>>;
}

/// The window of a terminal.
pub struct Window {
    pub size: TerminalSize,
    /// Its size after each change.
    pub changes: BoxStream<'static, TerminalSize>,
}

/// How to start another onehost command.
pub struct ChildCommand {
    /// What follows the program's name.
    pub args: Vec<String>,
    /// Its working folder, which may be relative to this command's.
    pub dir: PathBuf,
    /// Variables to set, or to unset.
    pub variables: Vec<(String, Option<String>)>,
    /// Without a file, its input is empty.
    pub stdin: Option<File>,
    /// Whether Ctrl-C and hangups are kept from it, so that only its parent stops it.
    pub ignores_ctrl_c: bool,
}

/// A command that [`System::spawn`] started. Dropping it kills the command.
#[async_trait(?Send)]
pub trait Child {
    /// Waits for it to end. If this is cancelled, what it has printed is lost.
    async fn wait(&mut self) -> io::Result<ChildOutput>;
    /// Asks it to stop, as SIGTERM does.
    fn terminate(&mut self);
    /// Ends it at once.
    fn kill(&mut self);
}

/// What a [`Child`] ended with.
pub struct ChildOutput {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}
