//! The real process: the AWS SDK, the standard streams, signals and child processes.

use std::any::Any;
use std::io::{self, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;

use async_trait::async_trait;
use futures::future::BoxFuture;
use futures::stream::BoxStream;
use jiff::Timestamp;
use nix::sys::signal::{SigSet, SigmaskHow, Signal, kill};
use nix::unistd::Pid;
use onehost_aws::AwsConnector;
use onehost_cli::{Child, ChildCommand, ChildOutput, Stream, System, Window};
use onehost_engine::cloud::{Connector, World};
use onehost_server::network::{Network, SystemNetwork};
use tokio::io::AsyncReadExt;
use tokio::process::Command;
use tokio::signal::unix::{SignalKind, signal};

use crate::terminal;

pub struct OsSystem;

impl World for OsSystem {
    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    fn random(&self) -> u128 {
        let mut bytes = [0; 16];
        getrandom::fill(&mut bytes).expect("the system has a source of randomness");
        u128::from_le_bytes(bytes)
    }
}

impl System for OsSystem {
    fn connector(&self) -> Arc<dyn Connector> {
        Arc::new(AwsConnector::new(Arc::new(Self)))
    }

    fn network(&self) -> Arc<dyn Network> {
        Arc::new(SystemNetwork)
    }

    fn world(&self) -> &dyn World {
        self
    }

    /// Empty, since the absolute form of a socket's path may be too long to bind.
    fn working_dir(&self) -> &Path {
        Path::new("")
    }

    fn variable(&self, name: &str) -> Option<String> {
        std::env::var(name).ok()
    }

    fn stdin(&self) -> Box<dyn Read + Send> {
        Box::new(io::stdin())
    }

    fn stdin_pieces(&self) -> BoxStream<'static, io::Result<Vec<u8>>> {
        terminal::stdin_pieces()
    }

    fn stdin_waiting(&self) -> u64 {
        terminal::stdin_waiting().unwrap_or(0)
    }

    fn raw_keyboard(&self) -> io::Result<Box<dyn Any>> {
        Ok(Box::new(terminal::RawKeyboard::enter()?))
    }

    fn window(&self) -> Option<Window> {
        terminal::window()
    }

    fn stdout(&self) -> Box<dyn Write> {
        Box::new(io::stdout())
    }

    fn stderr(&self) -> Box<dyn Write> {
        Box::new(io::stderr())
    }

    fn is_terminal(&self, stream: Stream) -> bool {
        match stream {
            Stream::Stdin => io::stdin().is_terminal(),
            Stream::Stdout => io::stdout().is_terminal(),
            Stream::Stderr => io::stderr().is_terminal(),
        }
    }

    /// Ctrl-C, SIGTERM or, unless under `nohup`, SIGHUP.
    fn interruption(&self) -> BoxFuture<'static, ()> {
        let hangup = (!ignores_hangups()).then(SignalKind::hangup);
        let kinds = [SignalKind::interrupt(), SignalKind::terminate()]
            .into_iter()
            .chain(hangup);
        let mut signals: Vec<_> = kinds
            .map(|kind| signal(kind).expect("these signals can be caught"))
            .collect();
        Box::pin(async move {
            futures::future::select_all(signals.iter_mut().map(|it| Box::pin(it.recv()))).await;
        })
    }

    fn executable(&self) -> io::Result<PathBuf> {
        std::env::current_exe()
    }

    fn spawn(&self, child: ChildCommand) -> io::Result<Box<dyn Child>> {
        let mut command = Command::new(self.executable()?);
        for (name, value) in child.variables {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        (command.args(child.args).current_dir(child.dir))
            .stdin(child.stdin.map_or_else(Stdio::null, Stdio::from))
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        // A child inherits this thread's blocked signals, so they never reach it. A process group of its own would do
        // that too, but a credential helper could not prompt there.
        let mut blocked = SigSet::empty();
        if child.ignores_ctrl_c {
            blocked.extend([Signal::SIGINT, Signal::SIGHUP]);
        }
        let before = blocked.thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        let process = command.spawn();
        before.thread_set_mask()?;
        Ok(Box::new(OsChild(process?)))
    }
}

/// Only Linux tells this without unsafe code.
fn ignores_hangups() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    // Its lowest bit stands for signal 1.
    mask.is_some_and(|mask| u64::from_str_radix(mask.trim(), 16).is_ok_and(|it| it & 1 == 1))
}

struct OsChild(tokio::process::Child);

#[async_trait(?Send)]
impl Child for OsChild {
    async fn wait(&mut self) -> io::Result<ChildOutput> {
        let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
        // The pipes stay open if this is cancelled, so that a command which is being stopped can go on writing.
        if let Some((out, err)) = self.0.stdout.as_mut().zip(self.0.stderr.as_mut()) {
            let relay = async {
                while let read @ 1.. = err.read_buf(&mut stderr).await? {
                    let _ = io::stderr().write_all(&stderr[stderr.len() - read..]);
                }
                Ok(())
            };
            tokio::try_join!(out.read_to_end(&mut stdout), relay)?;
        }
        let code = self.0.wait().await?.code();
        Ok(ChildOutput {
            code,
            stdout,
            stderr,
        })
    }

    fn terminate(&mut self) {
        if let Some(id) = self.0.id() {
            let _ = kill(Pid::from_raw(id.cast_signed()), Signal::SIGTERM);
        }
    }

    fn kill(&mut self) {
        let _ = self.0.start_kill();
    }
}
