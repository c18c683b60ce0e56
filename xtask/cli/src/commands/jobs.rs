//! `sandbox exec`, `jobs`, `logs`, `wait` and `kill`.

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use clap::{Args, Subcommand};
use onehost_core::model::ids::{JobId, RequestId, SandboxId};
use onehost_core::sandbox::work::{self, Job, JobState, Offsets, Output, Signal};
use onehost_engine::Fleet;
use onehost_engine::sandbox::commands;
use serde_json::json;

use crate::context::Context;
use crate::exit::{CommandResult, Exit, Failure};
use crate::system::System;
use crate::terminal;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Run a command in a sandbox, and exit with its code
    Exec(Exec),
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

#[derive(Args)]
pub(crate) struct Exec {
    id: SandboxId,
    /// Print the job's id and return, and leave the command running
    #[arg(long, short)]
    detach: bool,
    /// How long the command may run [default: 300, or no limit with --detach]
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<u32>,
    /// Its working folder [default: /workspace]
    #[arg(long, value_name = "PATH")]
    cwd: Option<String>,
    /// Set a variable. A name alone passes on your own value, and keeps it off the command line
    #[arg(long, short, value_name = "NAME[=VALUE]", value_parser = |text: &str| variable(text, |_| None))]
    env: Vec<(String, String)>,
    /// Makes it safe to repeat: the same key gives the first run's result, and runs nothing
    #[arg(long, value_name = "KEY")]
    request_id: Option<RequestId>,
    /// The program and its arguments. No shell reads them, unless the program is one
    #[arg(last = true, required = true, value_name = "CMD")]
    command: Vec<String>,
}

fn signal(text: &str) -> Result<Signal, String> {
    let name = text.to_uppercase();
    name.trim_start_matches("SIG")
        .parse()
        .map_err(|_| "give KILL, TERM, INT or HUP".into())
}

fn variable(text: &str, own: impl Fn(&str) -> Option<String>) -> Result<(String, String), String> {
    match text.split_once('=') {
        Some((name, value)) => Ok((name.into(), value.into())),
        None => (own(text).map(|value| (text.into(), value)))
            .ok_or_else(|| "it is not set here, or is not UTF-8; give NAME=VALUE".into()),
    }
}

/// Has `sandbox exec --env NAME` take its value from `system`, which a derived parser cannot reach.
pub(crate) fn with_variables_of(
    system: &Arc<dyn System>,
    mut root: clap::Command,
) -> clap::Command {
    let exec = (root.find_subcommand_mut("sandbox"))
        .and_then(|sandbox| sandbox.find_subcommand_mut("exec"))
        .expect("it is defined above");
    let system = system.clone();
    let parser = move |text: &str| variable(text, |name| system.variable(name));
    *exec = std::mem::take(exec).mut_args(|arg| match arg.get_id() == "env" {
        true => arg.value_parser(parser.clone()),
        false => arg,
    });
    root
}

pub(crate) async fn run(context: &Context, command: Command) -> CommandResult {
    context.show_notice();
    let fleet = &context.connect().await?;
    match command {
        Command::Exec(options) => return exec(context, fleet, options).await,
        Command::Jobs { id } => {
            let jobs = commands::list(fleet, &id).await?;
            context.print(&json!({ "jobs": jobs }), || table(&jobs))?;
        }
        Command::Logs { id, job, follow } => logs(context, fleet, &id, &job, follow).await?,
        Command::Wait { id, job, timeout } => {
            let limit = timeout.map(|seconds| Duration::from_secs(seconds.into()));
            let job = commands::wait(fleet, &id, &job, limit).await?;
            context.print(&job, String::new)?;
            return exit_of(&job);
        }
        Command::Kill { id, job, signal } => {
            let job = commands::kill(fleet, &id, &job, signal).await?;
            context.print(&job, || table(std::slice::from_ref(&job)))?;
        }
    }
    Ok(Exit::SUCCESS)
}

async fn exec(context: &Context, fleet: &Fleet, options: Exec) -> CommandResult {
    let id = &options.id;
    let request = (options.request_id)
        .unwrap_or_else(|| RequestId::from_random(context.system.world().random()));
    let command = work::Command {
        argv: options.command,
        cwd: options.cwd,
        env: options.env.into_iter().collect(),
        timeout_seconds: options.timeout,
    };
    let job = JobId::of(&request);
    // The command may have started, and this key is the only way back to it.
    let unsure = |error: onehost_engine::Error| {
        if let onehost_engine::Error::Failed { .. }
        | onehost_engine::Error::Unanswered { .. }
        | onehost_engine::Error::Aws(_) = error
        {
            let key = shlex::try_quote(request.as_str()).unwrap_or_default();
            tracing::info!("to repeat this without running it twice, pass --request-id={key}");
        }
        error
    };
    if options.detach {
        let started = commands::start(fleet, id, &request, &command).await;
        context.print(&started.map_err(unsure)?, || format!("{job}\n"))?;
        return Ok(Exit::SUCCESS);
    }
    let output = tokio::select! {
        output = commands::exec(fleet, id, &request, &command) => output.map_err(unsure)?,
        () = context.interruption() => {
            let hint = format!("end it with `onehost sandbox kill {id} {job}`");
            return Err(Failure::failed("interrupted; the command may still be running").hint(hint));
        }
    };
    show(context, &output)?;
    match (exit_of(&output.job)?, require_whole(&output.job)) {
        (Exit::SUCCESS, Err(cut)) => Err(cut),
        (exit, cut) => {
            if let Err(cut) = cut {
                tracing::warn!("{}", cut.cause);
            }
            Ok(exit)
        }
    }
}

async fn logs(
    context: &Context,
    fleet: &Fleet,
    id: &SandboxId,
    job: &JobId,
    follow: bool,
) -> Result<(), Failure> {
    let wait = if follow {
        Duration::MAX
    } else {
        Duration::ZERO
    };
    let mut output = commands::logs(fleet, id, job, Offsets::default(), wait).await?;
    while follow && !output.job.has_ended() {
        if !context.is_json() {
            let (stdout, stderr) = (output.stdout.split_off(0), output.stderr.split_off(0));
            context.terminal.relay(&stdout, &stderr)?;
            if context.terminal.reader_has_gone() {
                return Ok(());
            }
        }
        let more = commands::logs(fleet, id, job, output.job.offsets(), wait).await?;
        output.stdout.extend(more.stdout);
        output.stderr.extend(more.stderr);
        output.job = more.job;
    }
    show(context, &output)?;
    require_whole(&output.job)
}

/// Output that was cut must not pass for all of it.
fn require_whole(job: &Job) -> Result<(), Failure> {
    if !job.truncated {
        return Ok(());
    }
    let limit = work::MAX_OUTPUT_BYTES >> 20;
    let cause =
        format!("the output was cut short: a host keeps at most {limit} MiB of each stream");
    Err(Failure::failed(cause)
        .hint("have the command write to a file, and fetch that with `onehost sandbox cp`"))
}

fn show(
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

fn exit_of(job: &Job) -> CommandResult {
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
