//! Child processes that cannot outlive this one.

use std::ffi::OsStr;
use std::path::Path;
use std::process::{ExitStatus, Stdio};

use tokio::process::{Child, ChildStdin, ChildStdout, Command};

use crate::error::{Doing, Result};

pub const SCRIPT: &str = include_str!("../scripts/tether.py");

/// A running command that ends when this value is dropped, or this process dies in any way.
pub struct Tethered {
    child: Child,
    tether: Option<ChildStdin>,
}

impl Tethered {
    /// A command to add arguments to and pass to [`Tethered::spawn`]. `script` holds [`SCRIPT`].
    pub fn command(python: &Path, script: &Path, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(python);
        command.args(["-I", "-S"]).arg(script).arg(program);
        command
    }

    pub fn spawn(command: &mut Command) -> Result<Self> {
        let mut child = command.stdin(Stdio::piped()).spawn().doing("run Python")?;
        // Waiting for a child closes its stdin, unless that has been taken.
        let tether = child.stdin.take();
        Ok(Self { child, tether })
    }

    pub fn stdout(&mut self) -> Option<ChildStdout> {
        self.child.stdout.take()
    }

    pub async fn wait(&mut self) -> Result<ExitStatus> {
        self.child.wait().await.doing("wait for a child process")
    }

    /// Ends the command, and returns when it is gone.
    pub async fn end(&mut self) -> Result<ExitStatus> {
        self.tether = None;
        self.wait().await
    }
}
