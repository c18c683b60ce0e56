//! Shows what a command in a sandbox wrote, and how it ended.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use onehost_core::model::ids::RequestId;
use onehost_core::sandbox::work::{Job, JobState, MAX_OUTPUT_BYTES, Output};
use serde_json::json;
use tokio::time::Instant;

use crate::backend::Feed;
use crate::context::Context;
use crate::exit::{CommandResult, Exit, Failure};

/// Why [`follow`] returned.
pub(super) enum FollowEnd {
    Ended {
        job: Job,
        is_whole: bool,
    },
    /// Nobody reads stdout any more.
    Unwanted,
    /// The host has not ended the job in the time that it was given.
    Overdue,
}

/// A name under which a host holds output for this command.
pub(super) fn new_reader(context: &Context) -> String {
    RequestId::from_random(context.system.world().random()).to_string()
}

/// Passes output on as it comes. What a job writes to its own terminal `is_raw`: it is meant to steer the one here.
pub(super) async fn follow(
    context: &Context,
    mut feed: Feed,
    is_raw: bool,
    limit: Option<Duration>,
) -> Result<FollowEnd, Failure> {
    let (terminal, begun) = (&context.terminal, Instant::now());
    let (mut stdout, mut stderr, mut is_whole) = (Vec::new(), Vec::new(), true);
    loop {
        let is_overdue = limit.is_some_and(|limit| begun.elapsed() > limit);
        let batch = feed.next().await?;
        is_whole &= !batch.gap;
        stderr.extend(&batch.stderr);
        match is_raw {
            true => terminal.out(&batch.stdout)?,
            false => stdout.extend(&batch.stdout),
        }
        terminal.relay_part(&mut stdout, &mut stderr)?;
        if batch.is_last() {
            terminal.relay(&stdout, &stderr)?;
            return Ok(FollowEnd::Ended {
                job: batch.job,
                is_whole,
            });
        }
        if terminal.reader_has_gone() {
            return Ok(FollowEnd::Unwanted);
        }
        if is_overdue && !batch.job.has_ended() {
            return Ok(FollowEnd::Overdue);
        }
    }
}

/// Output that was cut must not pass for all of it.
pub(super) fn require_whole(is_whole: bool) -> Result<(), Failure> {
    let end = MAX_OUTPUT_BYTES >> 21;
    let cause = format!(
        "the output was cut: a host keeps the first {end} MiB and the last {end} MiB of each stream"
    );
    let hint =
        "stay attached to `sandbox exec` with text output, or have the command write to a file";
    is_whole
        .then_some(())
        .ok_or_else(|| Failure::failed(cause).hint(hint))
}

/// Prints a stored copy.
pub(super) fn show(
    context: &Context,
    Output {
        job,
        stdout,
        stderr,
    }: &Output,
) -> Result<(), Failure> {
    if context.is_json() {
        let mut result = json!(job);
        for (name, bytes) in [("stdout", stdout), ("stderr", stderr)] {
            result[name] = String::from_utf8_lossy(bytes).into();
            result[format!("{name}_base64")] = BASE64_STANDARD.encode(bytes).into();
        }
        result["timed_out"] = (job.state == JobState::TimedOut).into();
        context.print(&result, String::new)?;
    } else {
        context.terminal.relay(stdout, stderr)?;
    }
    Ok(())
}

pub(super) fn exit_of(job: &Job) -> CommandResult {
    if job.state == JobState::TimedOut {
        tracing::warn!("the command was stopped at its time limit");
    }
    match (job.exit_code, job.state) {
        (Some(code), _) => Ok(Exit::from_remote(code)),
        (None, JobState::Running) => Err(Failure::failed(format!("{} is still running", job.id))),
        (None, _) => Err(Failure::failed(format!(
            "{} has no exit code: it was interrupted, as when its host stops",
            job.id
        ))),
    }
}
