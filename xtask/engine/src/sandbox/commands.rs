//! Commands in a sandbox. Each is a job that its host keeps, so no process here has to outlive it.

use std::time::Duration;

use onehost_core::model::ids::{JobId, RequestId, SandboxId};
use onehost_core::sandbox::work::wire::{Task, Watch};
use onehost_core::sandbox::work::{
    Command, DEFAULT_TIMEOUT_SECONDS, Job, MAX_OUTPUT_BYTES, Offsets, Output, Signal,
};
use tokio::time::{Instant, sleep_until};

use super::channel::{Channel, unusable};
use crate::{Error, Fleet, Result};

/// How long a host holds one request. The agent runs five commands at once, so no wait may keep the audit's probe out
/// for long.
const MAX_WAIT: Duration = Duration::from_secs(25);
/// A host that answers without waiting as it was told must not set the rate of requests.
const MIN_POLL_INTERVAL: Duration = Duration::from_secs(1);
/// How long a host may take to end a command whose time has run out. It covers a poll's delivery and its wait.
const GRACE: Duration = Duration::from_secs(120);

/// Runs a command to its end. A repeat with the same `request` gives the same result, and runs nothing.
pub async fn exec(
    fleet: &Fleet,
    id: &SandboxId,
    request: &RequestId,
    command: &Command,
) -> Result<Output> {
    let seconds = command.timeout_seconds.unwrap_or(DEFAULT_TIMEOUT_SECONDS);
    let command = Command {
        timeout_seconds: Some(seconds),
        ..command.clone()
    };
    let job = JobId::of(request);
    let for_its_end = watch(&job, MAX_WAIT, Some(Offsets::default()));
    let mut output = run(fleet, id, &command, for_its_end.clone()).await?;
    let deadline = Instant::now() + Duration::from_secs(seconds.into()) + GRACE;
    while !output.job.has_ended() {
        if Instant::now() > deadline {
            return Err(Error::failed(
                format!("{job} in {id} is still running, past its time limit"),
                format!("run `onehost sandbox kill {id} {job}`"),
            ));
        }
        output = poll(fleet, id, for_its_end.clone()).await?;
    }
    Ok(output)
}

/// Starts a command, and returns at once. A repeat with the same `request` gives the same job.
pub async fn start(
    fleet: &Fleet,
    id: &SandboxId,
    request: &RequestId,
    command: &Command,
) -> Result<Job> {
    let watch = watch(&JobId::of(request), Duration::ZERO, None);
    Ok(run(fleet, id, command, watch).await?.job)
}

/// The jobs that the host still keeps, oldest first.
pub async fn list(fleet: &Fleet, id: &SandboxId) -> Result<Vec<Job>> {
    let channel = Channel::open(fleet, id).await?;
    let (done, staged) = channel.ask("the jobs", &Task::Jobs).await?;
    let text = staged.unpack(done.body, MAX_OUTPUT_BYTES).await?;
    serde_json::from_slice(&text).map_err(|_| unusable(id, "its list of jobs is malformed"))
}

/// The output from `from` on. If there is none yet, it waits for some, for up to `wait` and at most 25 seconds.
pub async fn logs(
    fleet: &Fleet,
    id: &SandboxId,
    job: &JobId,
    from: Offsets,
    wait: Duration,
) -> Result<Output> {
    let watch = Watch {
        follow: true,
        ..watch(job, wait, Some(from))
    };
    poll(fleet, id, watch).await
}

/// The job once it has ended, or as it is after `limit`.
pub async fn wait(
    fleet: &Fleet,
    id: &SandboxId,
    job: &JobId,
    limit: Option<Duration>,
) -> Result<Job> {
    let begun = Instant::now();
    let left = || limit.map_or(Duration::MAX, |limit| limit.saturating_sub(begun.elapsed()));
    loop {
        let job = poll(fleet, id, watch(job, left(), None)).await?.job;
        if job.has_ended() || left() < MIN_POLL_INTERVAL {
            return Ok(job);
        }
    }
}

/// Signals a job, and gives it a few seconds to end. One that has ended is left as it is.
pub async fn kill(fleet: &Fleet, id: &SandboxId, job: &JobId, signal: Signal) -> Result<Job> {
    let seconds = if signal == Signal::Kill { 20 } else { 5 };
    let watch = watch(job, Duration::from_secs(seconds), None);
    let task = Task::Kill {
        signal,
        watch: watch.clone(),
    };
    let channel = Channel::open(fleet, id).await?;
    Ok(ask(channel, id, &task, &watch).await?.job)
}

fn watch(job: &JobId, wait: Duration, from: Option<Offsets>) -> Watch {
    Watch {
        id: job.clone(),
        wait_seconds: wait.min(MAX_WAIT).as_secs_f32().round() as u32,
        from,
        follow: false,
    }
}

async fn run(fleet: &Fleet, id: &SandboxId, command: &Command, watch: Watch) -> Result<Output> {
    let encoded = command.encode()?;
    let channel = Channel::open(fleet, id).await?;
    let staged = channel.stage();
    let body = staged.pack(encoded).await?;
    let task = Task::Run {
        body: body.clone(),
        watch: watch.clone(),
    };
    let output = ask(channel, id, &task, &watch).await;
    staged.discard(&body).await;
    output
}

async fn poll(fleet: &Fleet, id: &SandboxId, watch: Watch) -> Result<Output> {
    let earliest = Instant::now() + MIN_POLL_INTERVAL;
    let channel = Channel::open(fleet, id).await?;
    let output = ask(channel, id, &Task::Job(watch.clone()), &watch).await?;
    if watch.wait_seconds > 0 && !output.job.has_ended() {
        sleep_until(earliest).await;
    }
    Ok(output)
}

async fn ask(channel: Channel<'_>, id: &SandboxId, task: &Task, watch: &Watch) -> Result<Output> {
    let (done, staged) = channel.ask(watch.id.as_str(), task).await?;
    let job = done.job(&watch.id);
    let body = staged.unpack(done.body, 2 * MAX_OUTPUT_BYTES).await?;
    let output = job.and_then(|job| {
        let from = watch.from.filter(|_| watch.follow || job.has_ended());
        let from = from.unwrap_or(job.offsets());
        Output::split(job, from, body)
    });
    output.ok_or_else(|| unusable(id, "its account of the job is malformed"))
}
