//! A folder to work in, a fake account, and a paused clock. Time passes only inside these calls.

mod agents;
mod client;
mod command;
mod fixtures;
mod hosts;
mod intrusions;
mod keys;
mod manager;
mod network;
#[path = "../../support/output.rs"]
mod output;
mod receiver;
#[path = "../../support/results.rs"]
mod results;
mod system;
mod witness;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, MutexGuard};
use std::time::Duration;

use onehost_fake::{Account, Call, Effect, Fake, Rule};
use serde_json::Value;
use tempfile::TempDir;
use tokio::runtime::{Builder, Runtime};
use tokio::task::{JoinSet, LocalSet};
use tokio::time::{sleep, timeout};

pub use self::client::{Answer, Client};
pub use self::command::{Command, Running};
pub use self::hosts::fleet_tags;
pub use self::intrusions::VISITOR;
pub use self::manager::Manager;
use self::network::MemoryNetwork;
pub use self::output::{Run, assert_failures, findings, items, text};
pub use self::receiver::Receiver;
pub use self::results::assert_keeps_format_1;

pub const FLEET: &str = "version: 1\nname: demo\nregion: us-east-1\n";
pub const REGION: &str = "us-east-1";
pub const BOOT_ID: &str = "cat /proc/sys/kernel/random/boot_id";

/// Simulated time after which a wait fails its test. It is more than an image build's limits together.
const LONGEST_WAIT: Duration = Duration::from_secs(6 * 3600);

pub struct Site {
    fake: Fake,
    network: Arc<MemoryNetwork>,
    /// Commands run here, since their futures need not be `Send`.
    tasks: LocalSet,
    runtime: Runtime,
    folder: TempDir,
}

impl Site {
    /// With `account` as it is, and a fleet.yaml of the defaults.
    pub fn of(mut account: Account) -> Self {
        account.agent_certificate = agents::certificate();
        let mut runtime = Builder::new_current_thread();
        let runtime = runtime.enable_all().start_paused(true).build().unwrap();
        let fake = runtime.block_on(async { Fake::new(account) });
        let site = Self {
            network: Arc::new(MemoryNetwork::new(fake.clone())),
            fake,
            tasks: LocalSet::new(),
            runtime,
            folder: tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap(),
        };
        site.configure("");
        site
    }

    /// Another site with the account and the fleet.yaml as they are now.
    pub fn copy(&self) -> Self {
        let copy = Self::of(self.account().clone());
        copy.write("fleet.yaml", self.read("fleet.yaml"));
        copy
    }

    pub fn dir(&self) -> &Path {
        self.folder.path()
    }

    pub fn fake(&self) -> &Fake {
        &self.fake
    }

    /// Where its managers listen.
    pub fn network(&self) -> &MemoryNetwork {
        &self.network
    }

    /// The account's state, to read or to change. Do not hold it while a command runs.
    pub fn account(&self) -> MutexGuard<'_, Account> {
        self.fake.account()
    }

    /// Writes fleet.yaml: the fleet `demo`, with these further lines.
    pub fn configure(&self, settings: &str) {
        self.write("fleet.yaml", format!("{FLEET}{settings}\n"));
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.dir().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.dir().join(name)).unwrap()
    }

    /// `line` is split as a shell would split it.
    pub fn command(&self, line: &str) -> Command<'_> {
        Command::new(self, line)
    }

    /// Starts `line` in the background.
    pub fn start(&self, line: &str) -> Running<'_> {
        self.command(line).start()
    }

    #[track_caller]
    pub fn run(&self, line: &str) -> Run {
        self.command(line).run()
    }

    /// Starts every line at once.
    pub fn race(&self, lines: &[impl AsRef<str>]) -> Vec<Run> {
        let all: Vec<_> = lines.iter().map(|it| self.start(it.as_ref())).collect();
        all.into_iter().map(Running::wait).collect()
    }

    #[track_caller]
    pub fn ok(&self, line: &str) -> Run {
        self.run(line).exits(0)
    }

    #[track_caller]
    pub fn json(&self, line: &str, code: i32) -> Value {
        self.run(&format!("--format json {line}"))
            .exits(code)
            .json()
    }

    /// The report from an evidence file, without what it says of the file's signature.
    #[track_caller]
    pub fn rejudged(&self, file: &str, code: i32) -> Value {
        let mut report = self.json(&format!("audit --evidence {file}"), code);
        let members = report.as_object_mut().unwrap();
        assert!(members.remove("signature").is_some());
        report
    }

    /// Claims a sandbox, and returns its id and its host's.
    #[track_caller]
    pub fn claim(&self) -> (String, String) {
        self.claim_with("")
    }

    /// As [`Self::claim`], with options of `sandbox create`.
    #[track_caller]
    pub fn claim_with(&self, options: &str) -> (String, String) {
        let sandbox = self.json(format!("sandbox create {options}").trim_end(), 0);
        (text(&sandbox["id"]), text(&sandbox["instance_id"]))
    }

    /// The instances that the ledger has in `state`.
    pub fn hosts(&self, state: &str) -> Vec<String> {
        let status = self.json("pool status", 0);
        items(&status["hosts"])
            .filter(|host| host["state"] == state)
            .map(|host| text(&host["instance_id"]))
            .collect()
    }

    /// Applies `effect` to the next `times` requests that match `action`, or to all of them.
    pub fn inject(&self, action: &str, times: Option<u32>, effect: Effect) {
        let rule = Rule::new(action, effect);
        self.fake.inject(match times {
            Some(times) => rule.times(times),
            None => rule,
        });
    }

    /// Removes every fault.
    pub fn heal(&self) {
        self.fake.heal();
    }

    /// The requests that the account served during `work`.
    pub fn calls_during(&self, work: impl FnOnce()) -> Vec<Call> {
        let before = self.account().calls.len();
        work();
        self.account().calls[before..].to_vec()
    }

    /// The actions of those requests that could change something.
    pub fn writes_during(&self, work: impl FnOnce()) -> Vec<String> {
        let writes = self.calls_during(work).into_iter().filter(Call::is_write);
        writes.map(|call| call.action.to_string()).collect()
    }

    /// Fails if `work` makes a request that could change something.
    #[track_caller]
    pub fn assert_no_writes<T>(&self, work: impl FnOnce() -> T) {
        assert_eq!(self.writes_during(|| drop(work())), [""; 0]);
    }

    /// Runs `work`, and with it whatever is in the background.
    #[track_caller]
    pub fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        let work = Box::pin(work);
        let limited = async { timeout(LONGEST_WAIT, work).await };
        (self.tasks.block_on(&self.runtime, limited)).expect("it should end in simulated time")
    }

    /// Lets simulated time pass.
    pub fn sleep(&self, time: Duration) {
        (self.tasks).block_on(&self.runtime, async { sleep(time).await });
    }

    /// Lets simulated time pass until `holds`, which may run commands.
    #[track_caller]
    pub fn eventually(&self, what: &str, mut holds: impl FnMut() -> bool) {
        let mut waited = Duration::ZERO;
        while !holds() {
            assert!(waited < LONGEST_WAIT, "gave up waiting until {what}");
            // It overshoots by a tenth at most, and a long wait takes few tries.
            let pause = (waited / 10).max(Duration::from_millis(250));
            self.sleep(pause);
            waited += pause;
        }
    }

    /// For tests with real sockets. A paused clock jumps to the next timer whenever all tasks wait,
    /// even for I/O. While the result is held, the next timer is never far off.
    #[must_use]
    pub fn slow_clock(&self) -> JoinSet<()> {
        let mut ticker = JoinSet::new();
        let tick = async {
            loop {
                sleep(Duration::from_millis(10)).await;
            }
        };
        ticker.spawn_on(tick, self.runtime.handle());
        ticker
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        // What a command drops may need the runtime.
        let _runtime = self.runtime.enter();
        drop(std::mem::take(&mut self.tasks));
        if !std::thread::panicking() {
            self.testify();
        }
    }
}

pub fn minutes(count: u64) -> Duration {
    Duration::from_secs(count * 60)
}

/// AWS's refusal of a request.
pub fn error(code: &str, message: &str, status: u16) -> Effect {
    Effect::error(code, message, status)
}

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}
