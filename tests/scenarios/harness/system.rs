//! A command's process, in memory.

use std::any::Any;
use std::collections::BTreeMap;
use std::io::{self, Cursor, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Once};

use async_trait::async_trait;
use futures::future::BoxFuture;
use futures::stream::{self, BoxStream};
use onehost_cli::{Child, ChildCommand, ChildOutput, Invocation, Stream, System, Window};
use onehost_engine::cloud::{ConnectOptions, Connector, Reply, Session, World};
use onehost_fake::{Fake, Process};
use onehost_server::network::Network;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tracing::instrument::WithSubscriber;
use tracing::subscriber::NoSubscriber;

/// What has been written to a stream.
#[derive(Clone, Default)]
pub(super) struct Pipe {
    bytes: Arc<Mutex<Vec<u8>>>,
    pub is_closed: bool,
}

impl Pipe {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes.lock().unwrap()).into_owned()
    }
}

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self.is_closed {
            true => Err(io::ErrorKind::BrokenPipe.into()),
            false => self.bytes.lock().unwrap().write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

type MakeConnector = dyn Fn(&Process) -> Arc<dyn Connector> + Send + Sync;

/// What a process starts with.
#[derive(Clone)]
pub(super) struct Setup {
    pub fake: Fake,
    pub network: Arc<dyn Network>,
    pub name: String,
    pub connector: Arc<MakeConnector>,
    pub dir: PathBuf,
    pub variables: BTreeMap<String, String>,
    pub executable: PathBuf,
    pub stdin: Vec<u8>,
    /// Whether reading it ends in an error.
    pub stdin_fails: bool,
    pub stdout: Pipe,
    pub stderr: Pipe,
    pub is_terminal: bool,
}

pub(super) struct TestSystem {
    pub setup: Setup,
    pub process: Process,
    interruptions: watch::Sender<()>,
    catches_interruptions: AtomicBool,
}

impl TestSystem {
    pub fn new(setup: Setup) -> Arc<Self> {
        static ONCE: Once = Once::new();
        ONCE.call_once(|| {
            // They would otherwise depend on whether the tests run on a terminal.
            console::set_colors_enabled(false);
            console::set_colors_enabled_stderr(false);
            // While `tracing` knows of one subscriber, it asks the current thread's whether an event
            // is ever wanted, and keeps that answer for every thread. This one makes it two.
            tracing::subscriber::set_global_default(NoSubscriber::new()).unwrap();
        });
        let process = setup.fake.process(&setup.name);
        Arc::new(Self {
            process,
            setup,
            interruptions: watch::Sender::new(()),
            catches_interruptions: AtomicBool::new(false),
        })
    }

    /// What `main` does. Returns the exit code, or `None` if the process was killed.
    pub async fn run(self: Arc<Self>, args: Vec<String>) -> Option<i32> {
        let args = ["onehost".to_owned()].into_iter().chain(args);
        let exit = match Invocation::parse(self.clone(), args.map(Into::into)) {
            Ok(invocation) => {
                let logger = invocation.logger();
                let command = Box::pin(invocation.run()).with_subscriber(logger);
                self.process.run(command).await
            }
            Err(exit) => Some(exit),
        };
        // The tasks that it spawned end with it.
        self.process.kill();
        exit.map(|exit| exit.0.into())
    }

    pub fn interrupt(&self) {
        match self.catches_interruptions.load(Ordering::Relaxed) {
            true => self.interruptions.send_replace(()),
            false => self.process.kill(),
        }
    }
}

impl System for TestSystem {
    fn connector(&self) -> Arc<dyn Connector> {
        Arc::new(WithDefaultRegion {
            inner: (self.setup.connector)(&self.process),
            region: self.variable("AWS_REGION"),
        })
    }

    fn network(&self) -> Arc<dyn Network> {
        self.setup.network.clone()
    }

    fn world(&self) -> &dyn World {
        &self.process
    }

    fn working_dir(&self) -> &Path {
        &self.setup.dir
    }

    fn variable(&self, name: &str) -> Option<String> {
        self.setup.variables.get(name).cloned()
    }

    fn stdin(&self) -> Box<dyn Read + Send> {
        Box::new(Cursor::new(self.setup.stdin.clone()))
    }

    fn stdin_pieces(&self) -> BoxStream<'static, io::Result<Vec<u8>>> {
        let pieces = self.setup.stdin.chunks(1024).map(|it| Ok(it.to_vec()));
        let error = self
            .setup
            .stdin_fails
            .then(|| Err(io::Error::other("the disk failed")));
        Box::pin(stream::iter(Vec::from_iter(pieces.chain(error))))
    }

    /// As a file tells it.
    fn stdin_waiting(&self) -> u64 {
        self.setup.stdin.len() as u64
    }

    fn raw_keyboard(&self) -> io::Result<Box<dyn Any>> {
        Ok(Box::new(()))
    }

    fn window(&self) -> Option<Window> {
        None
    }

    fn stdout(&self) -> Box<dyn Write> {
        Box::new(self.setup.stdout.clone())
    }

    fn stderr(&self) -> Box<dyn Write> {
        Box::new(self.setup.stderr.clone())
    }

    fn is_terminal(&self, _: Stream) -> bool {
        self.setup.is_terminal
    }

    fn interruption(&self) -> BoxFuture<'static, ()> {
        self.catches_interruptions.store(true, Ordering::Relaxed);
        let mut interruptions = self.interruptions.subscribe();
        Box::pin(async move { interruptions.changed().await.unwrap_or_default() })
    }

    fn executable(&self) -> io::Result<PathBuf> {
        Ok(self.setup.executable.clone())
    }

    fn spawn(&self, command: ChildCommand) -> io::Result<Box<dyn Child>> {
        let mut setup = Setup {
            dir: self.setup.dir.join(command.dir),
            stdin: Vec::new(),
            stdout: Pipe::default(),
            is_terminal: false,
            ..self.setup.clone()
        };
        if let Some(mut file) = command.stdin {
            file.read_to_end(&mut setup.stdin)?;
        }
        for (name, value) in command.variables {
            setup.variables.remove(&name);
            setup.variables.extend(value.map(|value| (name, value)));
        }
        let stderr_from = setup.stderr.bytes.lock().unwrap().len();
        let system = Self::new(setup);
        let task = tokio::task::spawn_local(system.clone().run(command.args));
        Ok(Box::new(TestChild {
            system,
            task,
            stderr_from,
        }))
    }
}

/// Does what the SDK does with `AWS_REGION`.
struct WithDefaultRegion {
    inner: Arc<dyn Connector>,
    region: Option<String>,
}

#[async_trait]
impl Connector for WithDefaultRegion {
    async fn connect(&self, target: &ConnectOptions) -> Reply<Arc<dyn Session>> {
        let target = ConnectOptions {
            region: target.region.clone().or(self.region.clone()),
            ..target.clone()
        };
        self.inner.connect(&target).await
    }
}

struct TestChild {
    system: Arc<TestSystem>,
    task: JoinHandle<Option<i32>>,
    /// Where its own part begins of the stderr that it shares with its parent.
    stderr_from: usize,
}

#[async_trait(?Send)]
impl Child for TestChild {
    async fn wait(&mut self) -> io::Result<ChildOutput> {
        let code = (&mut self.task).await.unwrap();
        let stdout = self.system.setup.stdout.bytes.lock().unwrap().clone();
        let stderr = self.system.setup.stderr.bytes.lock().unwrap()[self.stderr_from..].to_vec();
        Ok(ChildOutput {
            code,
            stdout,
            stderr,
        })
    }

    fn terminate(&mut self) {
        self.system.interrupt();
    }

    fn kill(&mut self) {
        self.system.process.kill();
    }
}

impl Drop for TestChild {
    fn drop(&mut self) {
        self.kill();
    }
}
