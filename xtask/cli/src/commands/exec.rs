//! `sandbox exec` and `shell`.

use std::future::{pending, ready};
use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use futures::{StreamExt, stream};
use onehost_core::model::ids::{JobId, RequestId, SandboxId};
use onehost_core::sandbox::work::{
    self, BadRequest, DEFAULT_TIMEOUT_SECONDS, Job, MAX_INPUT_BYTES, Signal, TerminalSize,
};
use onehost_engine::Error;
use onehost_engine::sandbox::commands::GRACE;

use super::output::{self, FollowEnd};
use crate::backend::Backend;
use crate::context::Context;
use crate::exit::{CommandResult, Exit, Failure};
use crate::system::{Stream, System, Window};

/// The size of a terminal when there is no window here to follow.
const DEFAULT_SIZE: TerminalSize = TerminalSize {
    rows: 24,
    columns: 80,
};
/// The most pieces of input that go in one request, which makes 8 MiB.
const PIECES_AT_ONCE: usize = 128;
/// How long the exit waits to tell a terminal's program that its user has gone.
const HANGUP_TIME: Duration = Duration::from_secs(6);

/// Where a command runs, and as whom.
#[derive(Args)]
pub(crate) struct Setting {
    id: SandboxId,
    /// Who runs it [default: root]
    #[arg(long, short, value_name = "NAME|UID[:GROUP|GID]")]
    user: Option<String>,
    /// Its working folder [default: /workspace]
    #[arg(long, value_name = "PATH")]
    cwd: Option<String>,
    /// Set a variable. A name alone passes on your own value, and keeps it off the command line
    #[arg(long, short, value_name = "NAME[=VALUE]", value_parser = |text: &str| variable(text, |_| None))]
    env: Vec<(String, String)>,
}

#[derive(Args)]
pub(crate) struct Exec {
    #[command(flatten)]
    setting: Setting,
    /// Pass standard input on to it, up to 100 MiB
    #[arg(long, short = 'i')]
    stdin: bool,
    /// Give it a terminal. This needs a manager, in ONEHOST_URL and ONEHOST_TOKEN
    #[arg(long, short, conflicts_with = "detach")]
    tty: bool,
    /// Print the job's id and return, and leave the command running
    #[arg(long, short)]
    detach: bool,
    /// How long the command may run [default: 300, or no limit with --detach or --tty]
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<u32>,
    /// Makes it safe to repeat: the same key gives the first run's result, and runs nothing
    #[arg(long, value_name = "KEY")]
    request_id: Option<RequestId>,
    /// The program and its arguments. No shell reads them, unless the program is one
    #[arg(last = true, required = true, value_name = "CMD")]
    command: Vec<String>,
}

fn variable(text: &str, own: impl Fn(&str) -> Option<String>) -> Result<(String, String), String> {
    match text.split_once('=') {
        Some((name, value)) => Ok((name.into(), value.into())),
        None => (own(text).map(|value| (text.into(), value)))
            .ok_or_else(|| "it is not set here, or is not UTF-8; give NAME=VALUE".into()),
    }
}

/// Has `--env NAME` take its value from `system`, which a derived parser cannot reach.
pub(crate) fn with_variables_of(
    system: &Arc<dyn System>,
    mut root: clap::Command,
) -> clap::Command {
    for name in ["exec", "shell"] {
        let command = (root.find_subcommand_mut("sandbox"))
            .and_then(|sandbox| sandbox.find_subcommand_mut(name))
            .expect("it is defined");
        let system = system.clone();
        let parser = move |text: &str| variable(text, |name| system.variable(name));
        *command = std::mem::take(command).mut_args(|arg| match arg.get_id() == "env" {
            true => arg.value_parser(parser.clone()),
            false => arg,
        });
    }
    root
}

pub(super) async fn shell(context: &Context, setting: Setting) -> CommandResult {
    let options = Exec {
        setting,
        stdin: true,
        tty: true,
        detach: false,
        timeout: None,
        request_id: None,
        command: ["sh", "-c", r#"exec "$(command -v bash || echo sh)""#]
            .map(Into::into)
            .into(),
    };
    exec(context, options).await
}

pub(super) async fn exec(context: &Context, options: Exec) -> CommandResult {
    let Exec {
        setting,
        stdin,
        tty,
        detach,
        ..
    } = options;
    if tty && context.is_json() {
        return Err(Failure::usage("a terminal has no result as JSON").hint("leave out --format"));
    }
    if stdin && context.system.stdin_waiting() > MAX_INPUT_BYTES {
        return Err(Error::from(BadRequest::InputTooLarge).into());
    }
    let window = tty.then(|| context.system.window()).flatten();
    let random = || RequestId::from_random(context.system.world().random());
    let request = options.request_id.unwrap_or_else(random);
    let run = Run {
        context,
        backend: match tty {
            true => Backend::for_terminal(context)?,
            false => Backend::for_commands(context, &setting.id).await?,
        },
        id: setting.id,
        job: JobId::of(&request),
        request,
        command: work::Command {
            argv: options.command,
            cwd: setting.cwd,
            env: setting.env.into_iter().collect(),
            timeout_seconds: options
                .timeout
                .or((!detach && !tty).then_some(DEFAULT_TIMEOUT_SECONDS)),
            user: setting.user,
            stdin: Vec::new(),
            open_stdin: stdin,
            terminal: tty.then(|| window.as_ref().map_or(DEFAULT_SIZE, |it| it.size)),
        },
    };
    let Run {
        id, job, request, ..
    } = &run;
    let result = tokio::select! {
        // Boxed, since it is large, and an unoptimised build copies it onto the stack of every caller.
        result = Box::pin(run.until_done(detach, window)) => result,
        () = context.interruption() => {
            let hint = format!("end it with `onehost sandbox kill {id} {job}`");
            Err(Failure::failed("interrupted; the command may still be running").hint(hint))
        }
    };
    if !stdin && context.system.stdin_waiting() > 0 {
        tracing::info!("standard input was not passed on to the command; give --stdin for that");
    }
    match &result {
        Err(_) if tty => {
            drop(tokio::time::timeout(HANGUP_TIME, run.backend.kill(id, job, Signal::Hup)).await)
        }
        // The command may have started, and this key is the only way back to it.
        Err(failure) if failure.is_uncertain => {
            let key = shlex::try_quote(request.as_str()).unwrap_or_default();
            tracing::info!("to repeat this without running it twice, pass --request-id={key}");
        }
        _ => {}
    }
    result
}

/// One command on its way.
struct Run<'a> {
    context: &'a Context,
    backend: Backend,
    id: SandboxId,
    request: RequestId,
    job: JobId,
    command: work::Command,
}

impl Run<'_> {
    async fn until_done(&self, detach: bool, window: Option<Window>) -> CommandResult {
        let Self {
            context,
            backend,
            id,
            request,
            job,
            command,
        } = self;
        if detach {
            let started = backend.start(id, request, command, None).await?;
            if let Err(failure) = self.send_input().await {
                return Err(self.abandon(failure).await);
            }
            context.print(&started, || format!("{job}\n"))?;
            return Ok(Exit::SUCCESS);
        }
        let (job, is_whole) = if context.is_json() {
            if command.open_stdin {
                backend.start(id, request, command, None).await?;
            }
            let output = self
                .beside_input(backend.exec(id, request, command))
                .await?;
            output::show(context, &output)?;
            let is_whole = !output.job.truncated;
            (output.job, is_whole)
        } else {
            self.attached(window).await?
        };
        match (output::exit_of(&job)?, output::require_whole(is_whole)) {
            (Exit::SUCCESS, Err(cut)) => Err(cut),
            (exit, cut) => {
                if let Err(cut) = cut {
                    tracing::warn!("{}", cut.cause);
                }
                Ok(exit)
            }
        }
    }

    /// Shows the output as it comes. Returns the job at its end, and whether all of the output came.
    async fn attached(&self, window: Option<Window>) -> Result<(Job, bool), Failure> {
        let Self {
            context,
            backend,
            id,
            request,
            job,
            command,
        } = self;
        let feed = backend
            .attach(id, request, command, &output::new_reader(context))
            .await?;
        let is_raw = command.terminal.is_some();
        let has_keyboard =
            is_raw && command.open_stdin && context.system.is_terminal(Stream::Stdin);
        let _keyboard = (has_keyboard
            .then(|| context.system.raw_keyboard())
            .transpose())
        .map_err(|error| Failure::failed(format!("cannot take over the terminal: {error}")))?;
        let changes = window.map_or_else(|| stream::empty().boxed(), |it| it.changes);
        let resizing = changes.for_each(async |size| drop(backend.resize(id, job, size).await));
        let limit = command
            .timeout_seconds
            .map(|it| Duration::from_secs(it.into()) + GRACE);
        let showing = async {
            match output::follow(context, feed, is_raw, limit).await? {
                FollowEnd::Ended { job, is_whole } => Ok((job, is_whole)),
                FollowEnd::Unwanted => Ok((backend.wait(id, job, limit).await?, true)),
                FollowEnd::Overdue => Err(Failure::failed(format!(
                    "{job} in {id} is still running, past its time limit"
                ))
                .hint(format!("run `onehost sandbox kill {id} {job}`"))),
            }
        };
        tokio::select! {
            biased;
            shown = self.beside_input(showing) => shown,
            never = async { resizing.await; pending().await } => never,
        }
    }

    /// Does `work`, and sends the input meanwhile. The command need not read all of that.
    async fn beside_input<T>(
        &self,
        work: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        tokio::select! {
            biased;
            Err(failure) = self.send_input() => Err(self.abandon(failure).await),
            result = work => result,
        }
    }

    /// An input that could not all be sent is never closed, so the command cannot take a part for the whole.
    async fn send_input(&self) -> Result<(), Failure> {
        if !self.command.open_stdin {
            return Ok(());
        }
        let Self {
            backend, id, job, ..
        } = self;
        let end = stream::once(ready(Ok(Vec::new())));
        let mut parts =
            (self.context.system.stdin_pieces().chain(end)).ready_chunks(PIECES_AT_ONCE);
        let mut offset = 0;
        while let Some(pieces) = parts.next().await {
            let pieces = (pieces.into_iter().collect::<Result<Vec<_>, _>>())
                .map_err(|error| Failure::failed(format!("cannot read standard input: {error}")))?;
            let (bytes, is_last) = (pieces.concat(), pieces.last().is_some_and(Vec::is_empty));
            if offset + bytes.len() as u64 > MAX_INPUT_BYTES {
                return Err(Error::from(BadRequest::InputTooLarge).into());
            }
            if backend
                .send_input(id, job, offset, &bytes, is_last)
                .await?
                .has_ended()
            {
                break;
            }
            offset += bytes.len() as u64;
        }
        Ok(())
    }

    /// Kills a command whose input failed, unless a repeat could take it up.
    async fn abandon(&self, why: Failure) -> Failure {
        if !why.is_uncertain
            && let Err(failure) = self.backend.kill(&self.id, &self.job, Signal::Kill).await
        {
            tracing::warn!("{} is still waiting for input: {}", self.job, failure.cause);
        }
        why
    }
}
