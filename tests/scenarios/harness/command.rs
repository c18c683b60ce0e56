//! One command: how it is set up, and what can be done to it while it runs.

use std::sync::Arc;

use onehost_engine::cloud::Connector;
use onehost_fake::Process;
use serde_json::Value;
use tokio::task::JoinHandle;

use super::system::{Setup, TestSystem};
use super::{REGION, Run, Site};

/// A command that has not started yet.
#[must_use]
pub struct Command<'a> {
    site: &'a Site,
    line: String,
    setup: Setup,
}

impl<'a> Command<'a> {
    pub(super) fn new(site: &'a Site, line: &str) -> Self {
        let setup = Setup {
            fake: site.fake.clone(),
            network: site.network.clone(),
            name: line.into(),
            connector: Arc::new(|process| Arc::new(process.clone())),
            dir: site.dir().into(),
            variables: [("AWS_REGION".into(), REGION.into())].into(),
            executable: site.dir().join("onehost"),
            stdin: Vec::new(),
            stdin_fails: false,
            stdout: Default::default(),
            stderr: Default::default(),
            is_terminal: false,
        };
        Self {
            site,
            line: line.into(),
            setup,
        }
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.setup.variables.insert(name.into(), value.into());
        self
    }

    pub fn stdin(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.setup.stdin = bytes.into();
        self
    }

    pub fn stdin_failing(mut self) -> Self {
        self.setup.stdin_fails = true;
        self
    }

    /// Makes all three streams terminals.
    pub fn terminal(mut self) -> Self {
        self.setup.is_terminal = true;
        self
    }

    /// As when its reader has gone.
    pub fn stdout_closed(mut self) -> Self {
        self.setup.stdout.is_closed = true;
        self
    }

    pub fn stderr_closed(mut self) -> Self {
        self.setup.stderr.is_closed = true;
        self
    }

    /// Its name in the call log and for `Rule::from`. It is otherwise its line.
    pub fn named(mut self, name: &str) -> Self {
        self.setup.name = name.into();
        self
    }

    /// Gives it other credentials, or puts something between it and the account.
    pub fn connector(
        mut self,
        connector: impl Fn(&Process) -> Arc<dyn Connector> + Send + Sync + 'static,
    ) -> Self {
        self.setup.connector = Arc::new(connector);
        self
    }

    #[track_caller]
    pub fn run(self) -> Run {
        self.start().wait()
    }

    /// It first runs when the site next lets time pass.
    pub fn start(self) -> Running<'a> {
        let system = TestSystem::new(self.setup);
        let args = shlex::split(&self.line).unwrap();
        Running {
            task: self.site.tasks.spawn_local(system.clone().run(args)),
            site: self.site,
            line: self.line,
            system,
        }
    }
}

/// A command in the background. Dropping it kills the command.
#[must_use]
pub struct Running<'a> {
    site: &'a Site,
    line: String,
    system: Arc<TestSystem>,
    task: JoinHandle<Option<i32>>,
}

impl Running<'_> {
    /// What it has printed so far.
    pub fn stdout(&self) -> String {
        self.system.setup.stdout.text()
    }

    /// What it has said so far.
    pub fn stderr(&self) -> String {
        self.system.setup.stderr.text()
    }

    /// The lines of its stderr that are JSON.
    pub fn logs(&self) -> Vec<Value> {
        let stderr = self.stderr();
        let lines = stderr.lines().map(serde_json::from_str);
        lines.filter_map(Result::ok).collect()
    }

    pub fn process(&self) -> &Process {
        &self.system.process
    }

    pub fn has_ended(&self) -> bool {
        self.task.is_finished()
    }

    /// Lets time pass until `text` is on its stderr or its stdout.
    #[track_caller]
    pub fn wait_for(&self, text: &str) {
        let is_there = || self.stderr().contains(text) || self.stdout().contains(text);
        let what = format!("`{}` writes {text:?}", self.line);
        (self.site).eventually(&what, || is_there() || self.has_ended());
        let transcript = self.so_far(None).transcript();
        assert!(is_there(), "it ended without {text:?}:{transcript}");
    }

    /// As Ctrl-C or SIGTERM does: it kills a command that is not listening for it.
    pub fn interrupt(&self) {
        self.system.interrupt();
    }

    #[track_caller]
    pub fn wait(mut self) -> Run {
        let ended = self.site.block_on(&mut self.task);
        self.so_far(ended.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic())))
    }

    /// Interrupts it, and waits for it.
    #[track_caller]
    pub fn stop(self) -> Run {
        self.interrupt();
        self.wait()
    }

    /// As SIGKILL does.
    #[track_caller]
    pub fn kill(self) -> Run {
        self.system.process.kill();
        self.wait()
    }

    fn so_far(&self, code: Option<i32>) -> Run {
        Run {
            line: self.line.clone(),
            code,
            stdout: self.stdout(),
            stderr: self.stderr(),
        }
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.system.process.kill();
        if std::thread::panicking() && !self.has_ended() {
            eprintln!("still running:{}", self.so_far(None).transcript());
        }
    }
}
