//! What a trial does, and how it cleans up.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::time::Duration;

use onehost_core::model::fault::Fault;
use serde::Serialize;
use serde_json::Value;
use tokio::time::Instant;

use crate::commands::tour::{DESTROY, Entry, Tour};
use crate::exit::{Exit, Failure};

/// How often `destroy` is run before the rest is left to the user: once to remove the fleet, once to
/// confirm that, and twice more for what listings showed late.
const DESTROY_ATTEMPTS: u32 = 4;
/// Lets EC2's listings, which usually trail by seconds, catch up between two runs of it.
const DESTROY_PAUSE: Duration = Duration::from_secs(3);
/// How long a new role may take to be usable. IAM is eventually consistent, and gives no bound.
const ROLE_LAG: Duration = Duration::from_secs(60);
/// How long AWS gets to answer again after a step has given up on it. Together they stay within two minutes.
const SILENCE_GRACE: Duration = Duration::from_secs(20);
const SMALL_FILE: (&str, &[u8]) = ("hello.txt", b"hello\n");

#[derive(Clone, Copy, PartialEq, Eq)]
enum Step {
    Doctor,
    Apply,
    Roles,
    Drift,
    Reapply,
    Image,
    Pool,
    Claim,
    Command,
    SmallFile,
    LargeFile,
    Resume,
    Audit,
    BlastRadius,
    Delete,
}

/// Each with its name in the result, and its heading.
#[rustfmt::skip]
const STEPS: [(Step, &str, &str); 15] = [
    (Step::Doctor, "doctor", "Check that the account can hold the fleet"),
    (Step::Apply, "apply", "Apply the fleet"),
    (Step::Roles, "roles", "Assume the fleet's roles, under which the later steps run"),
    (Step::Drift, "drift", "Compare the account with the configuration"),
    (Step::Reapply, "apply-again", "Apply it again"),
    (Step::Image, "image", "Bake the host image"),
    (Step::Pool, "pool", "Fill the pool"),
    (Step::Claim, "claim", "Claim two sandboxes, and ask each for its kernel's boot id"),
    (Step::Command, "command", "Run a command"),
    (Step::SmallFile, "small-file", "Copy a small file there and back"),
    (Step::LargeFile, "large-file", "Copy a large file there and back, through the bucket"),
    (Step::Resume, "stop-resume", "Stop a sandbox, and resume it"),
    (Step::Audit, "audit", "Audit the fleet"),
    (Step::BlastRadius, "blast-radius", "Work out what a compromise reaches"),
    (Step::Delete, "delete", "Delete the sandboxes"),
];

impl Step {
    /// Whether the later steps are worth taking only if this one worked.
    fn is_needed(self) -> bool {
        !matches!(
            self,
            Self::Drift | Self::LargeFile | Self::Audit | Self::BlastRadius
        )
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(super) enum StepStatus {
    Passed,
    /// It found nothing wrong, but could not see everything.
    Incomplete,
    Failed,
    Interrupted,
    NotRun,
}

#[derive(Serialize)]
pub(super) struct StepResult {
    pub step: &'static str,
    pub status: StepStatus,
    pub seconds: Option<u64>,
    pub message: Option<String>,
}

impl StepResult {
    fn new(step: &'static str, started: Instant, result: Result<StepStatus, Failure>) -> Self {
        let status = *result.as_ref().unwrap_or(&StepStatus::Failed);
        Self {
            step,
            status,
            seconds: (status != StepStatus::NotRun).then(|| started.elapsed().as_secs()),
            message: result.err().map(|failure| failure.cause),
        }
    }
}

pub(super) struct Trial<'a> {
    tour: Tour<'a>,
    large_file_mib: u16,
    sandboxes: [String; 2],
    has_begun_to_create: bool,
}

impl<'a> Trial<'a> {
    pub(super) fn new(tour: Tour<'a>, large_file_mib: u16) -> Self {
        Self {
            tour,
            large_file_mib,
            sandboxes: Default::default(),
            has_begun_to_create: false,
        }
    }

    /// A record of every step. The last is of the cleaning up, which nothing here skips or cuts short.
    pub(super) async fn run(&mut self, interruption: impl Future<Output = ()>) -> Vec<StepResult> {
        let mut interruption = std::pin::pin!(interruption);
        let (mut records, mut goes_on) = (Vec::new(), true);
        for (step, name, heading) in STEPS {
            let started = Instant::now();
            let result = if goes_on && (step != Step::LargeFile || self.large_file_mib > 0) {
                tokio::select! {
                    biased;
                    () = &mut interruption => Ok(StepStatus::Interrupted),
                    result = self.perform(step, heading) => result,
                }
            } else {
                Ok(StepStatus::NotRun)
            };
            let record = StepResult::new(name, started, result);
            if record.status == StepStatus::Interrupted {
                tracing::info!("interrupted; cleaning up once the current command has stopped");
                self.tour.stop_command().await;
                goes_on = false;
            }
            goes_on &= record.status != StepStatus::Failed || !step.is_needed();
            goes_on &= !self.met_silence();
            records.push(record);
        }
        let started = Instant::now();
        let cleaned = self.clean_up().await.map(|()| StepStatus::Passed);
        records.push(StepResult::new("clean-up", started, cleaned));
        records
    }

    async fn perform(&mut self, step: Step, heading: &str) -> Result<StepStatus, Failure> {
        self.tour.heading(heading)?;
        let [first, second] = self.sandboxes.clone();
        let tour = &mut self.tour;
        match step {
            Step::Doctor => return self.inspect("doctor").await,
            Step::Roles => return self.assume_roles().await,
            Step::Drift => return self.inspect("drift").await,
            Step::Audit => return self.inspect("audit").await,
            Step::BlastRadius => return self.inspect("blast-radius").await,
            Step::Apply => {
                self.has_begun_to_create = true;
                tour.show(&["apply", "--yes"]).await?;
            }
            Step::Reapply => {
                let applied = tour.json(&["apply", "--yes"]).await?;
                tour.expect(is_empty(&applied["changes"]), "nothing had to change")?;
            }
            Step::Image => drop(tour.show(&["image", "build", "--promote"]).await?),
            Step::Pool => drop(tour.show(&["pool", "run", "--once"]).await?),
            Step::Claim => self.sandboxes = tour.claim_two().await?,
            Step::Command => tour.run_a_command(&first).await?,
            Step::SmallFile => self.round_trip(&first, SMALL_FILE).await?,
            Step::LargeFile => {
                let mut bytes = vec![0; usize::from(self.large_file_mib) << 20];
                getrandom::fill(&mut bytes).expect("the system has a source of randomness");
                self.round_trip(&first, ("large.bin", &bytes)).await?;
            }
            Step::Resume => {
                tour.show(&["sandbox", "stop", &first]).await?;
                tour.show(&["sandbox", "resume", &first]).await?;
                self.fetch(&first, SMALL_FILE).await?;
            }
            Step::Delete => {
                for id in [&first, &second] {
                    tour.show(&["sandbox", "delete", id]).await?;
                    let shown = tour.json(&["sandbox", "show", id]).await?;
                    let is_gone = shown["instance_state"] == "terminated";
                    tour.expect(is_gone, "its host is terminated")?;
                }
            }
        }
        Ok(StepStatus::Passed)
    }

    /// An account's root user can assume no role. The other steps are still worth running, with the caller's own permissions.
    async fn assume_roles(&mut self) -> Result<StepStatus, Failure> {
        let deadline = Instant::now() + ROLE_LAG;
        self.tour.assumes_roles = true;
        while !self
            .tour
            .attempt(&["pool", "status"])
            .await?
            .is(Exit::SUCCESS)
        {
            if self.met_silence() {
                return Err(Failure::failed("AWS is not answering"));
            }
            if Instant::now() >= deadline {
                self.tour.assumes_roles = false;
                tracing::warn!(
                    "the roles cannot be used, as by an account's root user, so the later steps do not test them"
                );
                return Ok(StepStatus::Incomplete);
            }
            tokio::time::sleep(ROLE_LAG / 4).await;
        }
        Ok(StepStatus::Passed)
    }

    /// Whether the last command gave up on an AWS that did not answer.
    fn met_silence(&self) -> bool {
        self.transcript().last().is_some_and(|it| {
            it.code != Some(0)
                && [&it.stdout, &it.stderr]
                    .iter()
                    .any(|text| Fault::is_silence_in(text))
        })
    }

    /// After a silence, fails unless AWS soon answers again.
    async fn require_answers(&mut self) -> Result<(), Failure> {
        if !self.met_silence() {
            return Ok(());
        }
        let probe = tokio::time::timeout(SILENCE_GRACE, self.tour.attempt(&["image", "list"]));
        if probe.await.is_err() {
            self.tour.stop_command().await;
            return Err(Failure::failed("AWS is not answering"));
        }
        Ok(())
    }

    /// Every command that has been run.
    pub(super) fn transcript(&self) -> &[Entry] {
        &self.tour.transcript
    }

    async fn inspect(&mut self, command: &str) -> Result<StepStatus, Failure> {
        let ended = self.tour.attempt(&[command]).await?;
        match ended.is(Exit::INCOMPLETE) && !self.met_silence() {
            true => Ok(StepStatus::Incomplete),
            false => ended.expecting(Exit::SUCCESS).map(|_| StepStatus::Passed),
        }
    }

    async fn round_trip(&mut self, sandbox: &str, file: (&str, &[u8])) -> Result<(), Failure> {
        let (name, bytes) = file;
        let stdin = file_with(bytes)
            .map_err(|error| Failure::io("write in", &std::env::temp_dir(), &error))?;
        let remote = format!("{sandbox}:{name}");
        let copy = ["sandbox", "cp", "-", &remote];
        self.tour.pipe(&copy, Some(stdin)).await?;
        self.fetch(sandbox, file).await
    }

    async fn fetch(&mut self, sandbox: &str, (name, bytes): (&str, &[u8])) -> Result<(), Failure> {
        let remote = format!("{sandbox}:{name}");
        let copy = ["sandbox", "cp", &remote, "-"];
        let back = self.tour.pipe(&copy, None).await?;
        let claim = format!("the {} bytes came back as they were sent", bytes.len());
        self.tour.expect(back == bytes, &claim)
    }

    /// The first run of `destroy` proves nothing, even if it finds nothing: a listing can trail a
    /// create. Only a later one that reads the account whole and finds nothing does.
    async fn clean_up(&mut self) -> Result<(), Failure> {
        if !self.has_begun_to_create {
            return Ok(());
        }
        self.tour
            .heading("Destroy the fleet, and look for anything that is left")?;
        self.require_answers().await?;
        self.tour.attempt(DESTROY).await?;
        let mut problem = String::new();
        for _ in 1..DESTROY_ATTEMPTS {
            tokio::time::sleep(DESTROY_PAUSE).await;
            self.require_answers().await?;
            let tour = &mut self.tour;
            match tour.json(DESTROY).await.map(|result| leftovers(&result)) {
                Ok(found) if found.is_empty() => return tour.expect(true, "nothing is left"),
                Ok(found) => problem = format!("`destroy` still found {}", found.join(", ")),
                Err(failure) => problem = failure.cause,
            }
        }
        Err(Failure::failed(problem))
    }
}

/// What a run of `destroy` came across, whether it could remove it or not.
fn leftovers(result: &Value) -> Vec<String> {
    let lists = [
        "changes",
        "foreign",
        "hosts_to_terminate",
        "images",
        "snapshots",
        "left",
    ];
    let found = lists.into_iter().filter(|list| !is_empty(&result[list]));
    found.map(|list| list.replace('_', " ")).collect()
}

/// A list that is missing is not an empty one.
fn is_empty(list: &Value) -> bool {
    list.as_array().is_some_and(Vec::is_empty)
}

fn file_with(bytes: &[u8]) -> io::Result<File> {
    let mut file = tempfile::tempfile()?;
    file.write_all(bytes)?;
    file.rewind()?;
    Ok(file)
}
