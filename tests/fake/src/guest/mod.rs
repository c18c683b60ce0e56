//! What runs on an instance: a model of the scripts in `ami/`, which the fleet's documents carry.

mod agent;
mod builder;
mod exec;
mod files;
mod jobs;
mod probe;
mod service;
mod shell;
mod tasks;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::GzEncoder;
use jiff::SignedDuration;
use onehost_core::model::ids::InstanceId;
use onehost_core::provision::service::Release;
use sha2::{Digest, Sha256};

pub use self::agent::{Agent, LinkFault};
pub(crate) use self::exec::Waiter;
pub use self::files::File;
pub(crate) use self::probe::sandbox_image;
pub use self::service::Startup;
pub use self::shell::Program;
use crate::{Account, StoredImage};

/// What is wrong inside an instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Defect {
    /// A second container, which the audit must catch.
    Intruder,
    /// A second container, with a name as long as a reply can hold.
    HugeReply,
    /// Its container never starts.
    NoContainer,
    /// Its agent takes commands and never answers.
    Silent,
    /// Its agent is refused its credentials, and so never registers.
    AgentDenied,
}

/// How far onehost's recipe has got with a disk.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Disk {
    #[default]
    Vendor,
    /// A builder that has run the recipe.
    Built,
    /// A builder that was wiped, ready to be imaged.
    Sealed,
    /// Booted from a baked image.
    Host,
}

/// The operating system and the container of an instance.
#[derive(Clone, Default)]
pub struct Guest {
    pub defect: Option<Defect>,
    /// The JSON that its probe reports, in place of what its state would give.
    pub facts: Option<Arc<str>>,
    /// When it last answered a probe with nothing wrong, by the account's clock.
    pub last_clean_probe: Option<Duration>,
    /// The first sandbox that sent it a command. It refuses any other.
    pub owner: Option<String>,
    /// What is in its container, by absolute path. `/workspace` and `/tmp` exist without an entry.
    pub files: BTreeMap<String, File>,
    /// Whether its shutdown takes so long that EC2 cuts the power, which loses files that were not synced.
    pub hangs_at_shutdown: bool,
    /// Whether it has been told to start no container again.
    pub is_held: bool,
    /// What it answers an examination with, in place of an archive of its files.
    pub forged_changes: Option<Arc<[u8]>>,
    /// What it has fetched, if it is an instance of a standing service.
    pub release: Option<Release>,
    pub startup: Startup,
    /// Its resident agent, from when that is started until the host shuts down.
    pub agent: Option<Agent>,
    pub link_fault: Option<LinkFault>,
    disk: Disk,
    /// The paths that were written since the last sync.
    unsynced: Vec<String>,
    /// The ids of the writes that it has performed.
    writes: Vec<String>,
    jobs: Vec<jobs::Job>,
    /// The latest deadline that it has been told since it started, and when it then powers off by the account's clock.
    deadline: Option<(i64, Duration)>,
    /// When its last task came, by the account's clock.
    used_at: Duration,
    /// How far its clock is ahead of the true time.
    pub skew: SignedDuration,
    /// How many times it has been shut down.
    shutdowns: u32,
}

/// What comes of a document's step.
pub(crate) enum Step {
    /// With this JSON.
    Replies(String),
    /// With this on stderr.
    Fails(String),
    Waits(Box<Waiter>),
}

impl Guest {
    pub(crate) fn booted_from(image: &StoredImage) -> Self {
        Self {
            defect: image.defect,
            disk: if image.baked {
                Disk::Host
            } else {
                Disk::Vendor
            },
            ..Self::default()
        }
    }

    pub(crate) fn is_sealed(&self) -> bool {
        self.disk == Disk::Sealed
    }

    pub(crate) fn powers_off_at(&self) -> Option<Duration> {
        Some(self.deadline?.1)
    }

    pub(crate) fn console(&self) -> &'static str {
        match self.defect {
            Some(Defect::AgentDenied) => {
                "[ 9.1] SSM Agent unable to acquire credentials: <error>AccessDeniedException</error>\r\nlogin:"
            }
            _ => "",
        }
    }

    /// How many commands it has started.
    pub fn job_count(&self) -> usize {
        self.jobs.len()
    }

    /// `idle_seconds` in `tend.py`.
    fn idle_time(&self, now: Duration) -> Duration {
        let last = self
            .jobs
            .iter()
            .map(|job| job.ends)
            .fold(self.used_at, Duration::max);
        now.saturating_sub(last)
    }

    pub(crate) fn sync(&mut self) {
        self.unsynced.clear();
    }

    pub(crate) fn shut_down(&mut self, now: Duration) {
        (self.deadline, self.agent) = (None, None);
        self.shutdowns += 1;
        self.jobs.iter_mut().for_each(|job| job.interrupt(now));
        for path in std::mem::take(&mut self.unsynced) {
            if self.hangs_at_shutdown {
                self.files.remove(&path);
            }
        }
    }
}

impl Account {
    /// What a guest's clock reads, in seconds since 1970.
    fn clock_of(&mut self, id: &InstanceId) -> i64 {
        (self.now() + self.machine(id).guest.skew).as_second()
    }

    /// `power_off_at` in `tend.py`.
    fn set_deadline(&mut self, id: &InstanceId, deadline: i64) {
        let at = self.elapsed + Duration::from_secs((deadline - self.clock_of(id)).max(30) as u64);
        let guest = &mut self.machine(id).guest;
        if deadline > guest.deadline.map_or(0, |it| it.0) {
            guest.deadline = Some((deadline, at));
            self.power_offs.insert((at, id.clone()));
        }
    }

    /// Runs the step of one of the fleet's documents on an instance that has been up for `uptime`.
    pub(crate) fn run_step(
        &mut self,
        step: &str,
        id: &InstanceId,
        uptime: Duration,
        parameters: &BTreeMap<&'static str, String>,
    ) -> Step {
        let (now, has_started) = (self.elapsed, uptime >= self.timing.container);
        let machine = self.machine(id);
        match step {
            "probe" => Step::Replies(machine.guest.probe(&machine.user_data, has_started, now)),
            "tend" => {
                machine.guest.sync();
                machine.guest.is_held |= parameters["hold"] == "yes";
                let (idle, held) = (
                    machine.guest.idle_time(now).min(uptime),
                    machine.guest.is_held,
                );
                self.set_deadline(id, parameters["deadline"].parse().expect("it is a number"));
                Step::Replies(format!(
                    r#"{{"idle_seconds": {}, "held": {held}}}"#,
                    idle.as_secs()
                ))
            }
            "bake" => machine.guest.bake(&parameters["request"]),
            "seal" => machine.guest.seal(),
            "agent" => self.start_agent(id, &parameters["certificate"]),
            "exec" => self.exec(id, &parameters["sandbox"], &parameters["request"]),
            "install" => self.service_status(id),
            _ => Step::Fails(format!("the fake does not know the step {step:?}")),
        }
    }
}

/// What `reply.py` prints.
pub(crate) fn envelope(nonce: &str, id: &InstanceId, json: String) -> String {
    thread_local! {
        /// The last JSON and what followed the instance's id. Most replies are one blank host's facts,
        /// and compressing them is the costliest thing that the fake does.
        static LAST: RefCell<(String, String)> = RefCell::default();
    }
    LAST.with_borrow_mut(|last| {
        if last.0 != json {
            let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
            let packed = gzip.write_all(json.as_bytes()).and_then(|()| gzip.finish());
            let body = BASE64_STANDARD.encode(packed.expect("memory takes any write"));
            *last = (json, format!("{}\n{body}\n", sha256(body.as_bytes())));
        }
        format!("onehost-reply 1 {nonce} {id} {}", last.1)
    })
}

fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}
