//! `sandbox jobs`, `logs`, `wait` and `kill`.

use std::time::Duration;

use clap::Subcommand;
use onehost_core::model::ids::{JobId, SandboxId};
use onehost_core::sandbox::work::{Job, Signal};
use serde_json::json;

use super::output::{self, FollowEnd};
use crate::backend::Backend;
use crate::context::Context;
use crate::exit::{CommandResult, Exit, Failure};
use crate::terminal;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// List a sandbox's commands, running or ended
    Jobs { id: SandboxId },
    /// Print what a command has written so far
    Logs {
        id: SandboxId,
        job: JobId,
        /// Go on until it ends
        #[arg(long, short)]
        follow: bool,
    },
    /// Wait for a command to end, and exit with its code
    Wait {
        id: SandboxId,
        job: JobId,
        /// Give up after this long, and leave it running
        #[arg(long, value_name = "SECONDS")]
        timeout: Option<u32>,
    },
    /// Signal a command, and every process that it started
    Kill {
        id: SandboxId,
        job: JobId,
        #[arg(long, value_name = "KILL|TERM|INT|HUP", default_value = "KILL", value_parser = signal)]
        signal: Signal,
    },
}

fn signal(text: &str) -> Result<Signal, String> {
    let name = text.to_uppercase();
    name.trim_start_matches("SIG")
        .parse()
        .map_err(|_| "give KILL, TERM, INT or HUP".into())
}

pub(crate) async fn run(context: &Context, command: Command) -> CommandResult {
    let (Command::Jobs { id }
    | Command::Logs { id, .. }
    | Command::Wait { id, .. }
    | Command::Kill { id, .. }) = &command;
    let backend = &Backend::for_commands(context, id).await?;
    match command {
        Command::Jobs { id } => {
            let jobs = backend.jobs(&id).await?;
            context.print(&json!({ "jobs": jobs }), || table(&jobs))?;
        }
        Command::Logs { id, job, follow } => logs(context, backend, &id, &job, follow).await?,
        Command::Wait { id, job, timeout } => {
            let limit = timeout.map(|seconds| Duration::from_secs(seconds.into()));
            let job = backend.wait(&id, &job, limit).await?;
            context.print(&job, String::new)?;
            return output::exit_of(&job);
        }
        Command::Kill { id, job, signal } => {
            let job = backend.kill(&id, &job, signal).await?;
            context.print(&job, || table(std::slice::from_ref(&job)))?;
        }
    }
    Ok(Exit::SUCCESS)
}

async fn logs(
    context: &Context,
    backend: &Backend,
    id: &SandboxId,
    job: &JobId,
    follow: bool,
) -> Result<(), Failure> {
    if follow && !context.is_json() {
        let feed = backend.follow(id, job, &output::new_reader(context));
        return match output::follow(context, feed, false, None).await? {
            FollowEnd::Ended { is_whole, .. } => output::require_whole(is_whole),
            FollowEnd::Unwanted | FollowEnd::Overdue => Ok(()),
        };
    }
    if follow {
        backend.wait(id, job, None).await?;
    }
    let stored = backend.logs(id, job).await?;
    output::show(context, &stored)?;
    output::require_whole(!stored.job.truncated)
}

fn table(jobs: &[Job]) -> String {
    let quoting = shlex::Quoter::new().allow_nul(true);
    let rows = jobs.iter().map(|job| {
        vec![
            job.id.to_string(),
            job.state.to_string(),
            terminal::or_dash(job.exit_code),
            format!("{:.0}", job.started_at),
            (quoting.join(job.argv.iter().map(String::as_str))).unwrap_or_default(),
        ]
    });
    terminal::table(&["JOB", "STATE", "CODE", "STARTED", "COMMAND"], rows)
}
