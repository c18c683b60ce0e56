//! `check`: drift and the audit in one report. Every result is posted, failures too, and each report is kept in its account.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use onehost_core::audit::Report;
use onehost_core::audit::report::webhook::{self, Summary};
use onehost_core::model::text;
use onehost_engine::audit::AuditScope;
use onehost_engine::signing::Author;
use onehost_engine::{Fleet, period};

use super::audit::{collect, output};
use crate::context::Context;
use crate::exit::{CommandResult, Exit, Failure};
use crate::files;
use crate::system::System;
use crate::terminal::Terminal;
use crate::webhook::SecretUrl;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Send no command to any host, and judge only what AWS says
    #[arg(long)]
    cloud_only: bool,
    /// Send no command, and judge what a manager last saw in each host. The reader's role always does
    #[arg(long, conflicts_with = "cloud_only")]
    stored: bool,
    #[command(flatten)]
    output: output::Args,
    /// Do not keep the signed result in the account. `report` then has no record of this run
    #[arg(long)]
    no_store: bool,
    /// POST every result here as JSON, errors too. Other users can read a command line, so prefer the variable [env: ONEHOST_WEBHOOK]
    #[arg(long, value_name = "URL")]
    webhook: Option<String>,
    /// GET this once a report has been made and delivered, whatever its verdict [env: ONEHOST_PING]
    #[arg(long, value_name = "URL")]
    ping: Option<String>,
    /// Post a result only if it differs from the last one posted, which is kept in this file
    #[arg(long, value_name = "FILE")]
    changes_only: Option<PathBuf>,
}

/// It takes a context that could not be made, since that too is a result to post.
pub(crate) async fn run(
    system: Arc<dyn System>,
    context: Result<&Context, Failure>,
    args: Args,
) -> CommandResult {
    let terminal = Terminal::new(system.clone());
    let hook = SecretUrl::webhook(&*system, args.webhook.as_deref())?;
    let fleet = context
        .as_ref()
        .ok()
        .filter(|_| args.output.fleets.is_none())
        .and_then(|it| it.intended_fleet());
    let interruption = system.interruption();
    let memory = match (&context, &args.changes_only) {
        (Ok(context), Some(path)) => {
            last_post(context, path).map(|last| Some((context, path, last)))
        }
        _ => Ok(None),
    };
    let work = async {
        let ping = SecretUrl::ping(&*system, args.ping.as_deref())?;
        let context = context.as_ref().map_err(Failure::clone)?;
        memory.as_ref().map_err(Failure::clone)?;
        if args.changes_only.is_some() && hook.is_none() {
            return Err(
                Failure::usage("--changes-only is about the webhook, and there is none")
                    .hint("set ONEHOST_WEBHOOK"),
            );
        }
        let (reports, written) = Box::pin(check_fleets(context, &args)).await?;
        Ok((reports, written, ping))
    };
    let done = tokio::select! {
        done = work => done,
        () = interruption => Err(Failure::failed("the check was stopped before it had finished")),
    };
    let (body, summary, outcome, ping) = match done {
        Ok((reports, written, ping)) => {
            let error = written.failure().map(|it| it.cause.as_str());
            let body = match (&reports[..], &args.output.fleets) {
                ([report], None) => webhook::of_report(report, error),
                _ => webhook::of_fleets(&reports, error),
            };
            let summary = Summary::of(&reports, error);
            (body, summary, written, ping)
        }
        Err(failure) => {
            let fleet = fleet.as_ref().map(|it| it.as_str());
            let body = webhook::of_error(fleet, &failure.cause, failure.hint.as_deref());
            (
                body,
                Summary::of(&[], Some(&failure.cause)),
                Outcome {
                    written: Err(failure),
                    unstored: None,
                },
                None,
            )
        }
    };
    let ping = ping.filter(|_| outcome.written.is_ok());
    let exit = outcome
        .written
        .unwrap_or_else(|failure| failure.report(&terminal));
    let exit = match outcome.unstored.map(|it| it.report(&terminal)) {
        Some(failed) if exit == Exit::SUCCESS => failed,
        _ => exit,
    };
    let memory = memory.ok().flatten();
    let is_new = memory
        .as_ref()
        .is_none_or(|(.., last)| last.as_ref() != Some(&summary));
    let deliveries = async {
        if let Some(hook) = hook.filter(|_| is_new) {
            hook.deliver(Some(body)).await?;
            if let Some((context, path, _)) = memory {
                files::save(
                    context,
                    path,
                    &format!("{:#}\n", serde_json::json!(summary)),
                )?;
            }
        }
        // No ping follows a post that failed, so that the silence raises the alarm instead.
        match ping {
            Some(ping) => ping.deliver(None).await,
            None => Ok(()),
        }
    };
    match deliveries
        .await
        .map_err(|failure| failure.report(&terminal))
    {
        Err(failed) if exit == Exit::SUCCESS => Ok(failed),
        _ => Ok(exit),
    }
}

/// Reads the file of `--changes-only`. Any other file is refused, since it would be overwritten.
fn last_post(context: &Context, path: &Path) -> Result<Option<Summary>, Failure> {
    // A few times what 2,400 hosts that fail every check would take.
    const MAX_BYTES: u64 = 16 << 20;
    let refusal = |why: &str| {
        Failure::usage(format!(
            "{} cannot be the file of --changes-only: {why}",
            path.display()
        ))
    };
    let foreign =
        || refusal("it holds something else").hint("name another file, or remove this one");
    let resolved = context.resolve(path);
    match resolved.metadata() {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(None),
        Ok(found) if !found.is_file() || found.len() > MAX_BYTES => return Err(foreign()),
        _ => {}
    }
    let bytes = std::fs::read(resolved).map_err(|error| refusal(&error.to_string()))?;
    let text = text::decode(&bytes).map_err(|_| foreign())?;
    if text.trim().is_empty() {
        return Ok(None);
    }
    let value: serde_json::Value = serde_json::from_str(&text).map_err(|_| foreign())?;
    if value["schema"].as_u64() > Some(Summary::SCHEMA.into()) {
        return Err(refusal("it has a newer format").hint("upgrade onehost"));
    }
    serde_json::from_value(value)
        .map(Some)
        .map_err(|_| foreign())
}

/// How a run that made a report ended.
struct Outcome {
    written: CommandResult,
    /// Why a result was not kept in its account. Like a failed delivery, it hides no worse exit code.
    unstored: Option<Failure>,
}

impl Outcome {
    fn failure(&self) -> Option<&Failure> {
        self.written.as_ref().err().or(self.unstored.as_ref())
    }
}

async fn check_fleets(context: &Context, args: &Args) -> Result<(Vec<Report>, Outcome), Failure> {
    let reporter = args
        .output
        .prepare(context, &[("--changes-only", args.changes_only.as_deref())])?;
    let one = async |fleet: &Fleet| {
        let health = onehost_engine::audit::collect_operations(fleet).await;
        let scope = AuditScope::of(fleet, args.cloud_only, args.stored);
        let mut evidence = collect::of_fleet(context, fleet, scope).await;
        evidence.started_at = evidence.started_at.min(health.lease_read_at);
        evidence.health = Some(health);
        let key = reporter.key.as_ref();
        let judged = reporter
            .judge(&mut evidence, Some(Author::InFleet(fleet, key)))
            .await;
        let stored = match args.no_store {
            true => Ok(()),
            false => Box::pin(period::store_check(fleet, key, &evidence, &judged.report)).await,
        };
        Ok((judged, stored.err().map(|it| unstored(fleet, it.into()))))
    };
    let results = match &reporter.fleets {
        Some(fleets) => {
            fleets
                .each(one, |subject, why| (reporter.unreached(subject, why), None))
                .await
        }
        None => vec![one(&context.connect().await.map_err(Failure::into_incomplete)?).await?],
    };
    let (judged, unstored): (Vec<_>, Vec<_>) = results.into_iter().unzip();
    let outcome = Outcome {
        written: reporter.write(&judged),
        unstored: unstored.into_iter().flatten().next(),
    };
    Ok((judged.into_iter().map(|it| it.report).collect(), outcome))
}

fn unstored(fleet: &Fleet, Failure { cause, hint, .. }: Failure) -> Failure {
    let cause = format!(
        "the result of {} was not stored in full: {cause}",
        fleet.subject()
    );
    let hint = hint
        .filter(|it| !it.is_empty())
        .map(|it| it + "; ")
        .unwrap_or_default();
    Failure::failed(cause).hint(format!("{hint}--no-store does without"))
}
