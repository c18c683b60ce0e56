//! `check`: drift and the audit in one report. Every result is posted, failures too.

mod delivery;

use std::sync::Arc;

use onehost_core::audit::Report;
use onehost_core::audit::report::webhook;
use onehost_engine::audit::AuditScope;

use self::delivery::SecretUrl;
use super::audit::{collect, output};
use crate::context::Context;
use crate::exit::{CommandResult, Exit, Failure};
use crate::system::System;
use crate::terminal::Terminal;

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
    /// POST every result here as JSON, errors too. Other users can read a command line, so prefer the variable [env: ONEHOST_WEBHOOK]
    #[arg(long, value_name = "URL")]
    webhook: Option<String>,
    /// GET this once a report has been made and delivered, whatever its verdict [env: ONEHOST_PING]
    #[arg(long, value_name = "URL")]
    ping: Option<String>,
}

/// It takes a context that could not be made, since that too is a result to post.
pub(crate) async fn run(
    system: Arc<dyn System>,
    context: Result<Context, Failure>,
    args: Args,
) -> CommandResult {
    let terminal = Terminal::new(system.clone());
    let url = |option, given: &Option<String>, variable| {
        let text = given.clone().or_else(|| system.variable(variable));
        SecretUrl::parse(option, text.as_deref())
    };
    let hook = url("--webhook", &args.webhook, "ONEHOST_WEBHOOK")?;
    let fleet = context.as_ref().ok().and_then(Context::intended_fleet);
    let interruption = system.interruption();
    let work = async {
        let ping = url("--ping", &args.ping, "ONEHOST_PING")?;
        let context = context?;
        let (report, written) = examine(&context, &args).await?;
        Ok((report, written, ping))
    };
    let done = tokio::select! {
        done = work => done,
        () = interruption => Err(Failure::failed("the check was stopped before it had finished")),
    };
    let (body, outcome, ping) = match done {
        Ok((report, written, ping)) => {
            let error = written.as_ref().err().map(|it| it.cause.as_str());
            (webhook::of_report(&report, error), written, ping)
        }
        Err(failure) => {
            let fleet = fleet.as_ref().map(|it| it.as_str());
            (
                webhook::of_error(fleet, &failure.cause, failure.hint.as_deref()),
                Err(failure),
                None,
            )
        }
    };
    let ping = ping.filter(|_| outcome.is_ok());
    let exit = outcome.unwrap_or_else(|failure| failure.report(&terminal));
    // No ping follows a post that failed, so that the silence raises the alarm instead.
    for (url, body) in [(hook, Some(body)), (ping, None)] {
        if let Some(url) = url
            && let Err(failure) = url.deliver(body).await
        {
            let failed = failure.report(&terminal);
            return Ok(if exit == Exit::SUCCESS { failed } else { exit });
        }
    }
    Ok(exit)
}

async fn examine(context: &Context, args: &Args) -> Result<(Report, CommandResult), Failure> {
    let waivers = args.output.prepare(context, None)?;
    let fleet = context.connect().await.map_err(Failure::into_incomplete)?;
    let upkeep = onehost_engine::audit::collect_operations(&fleet).await;
    let scope = AuditScope::of(&fleet, args.cloud_only, args.stored);
    let mut evidence = collect::of_fleet(context, &fleet, scope).await;
    evidence.started_at = evidence.started_at.min(upkeep.lease_read_at);
    evidence.health = Some(upkeep);
    let report = output::judge(&mut evidence, waivers);
    let written = args.output.write(context, &evidence, &report);
    Ok((report, written))
}
