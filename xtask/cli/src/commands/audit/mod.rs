//! `audit`.

pub(crate) mod collect;
mod diff;
mod explain;
mod local;
pub(crate) mod output;

use onehost_engine::Fleet;
use onehost_engine::audit::AuditScope;
use onehost_engine::signing::Author;

use crate::context::Context;
use crate::exit::{CommandResult, Failure};

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    source: collect::Source,
    #[command(flatten)]
    output: output::Args,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the checks, or say what one looks for and how to fix its failure
    Explain(explain::Args),
    /// Show what changed between two evidence files
    Diff(diff::Args),
}

pub(crate) async fn run(context: &Context, args: Args) -> CommandResult {
    match args.command {
        Some(Command::Explain(args)) => explain::run(context, args),
        Some(Command::Diff(args)) => diff::run(context, args),
        None if args.source.evidence.is_some() && args.output.save_evidence.is_some() => Err(
            Failure::usage("--save-evidence cannot be used with --evidence").hint("copy the file"),
        ),
        None => audit(context, &args.source, &args.output).await,
    }
}

async fn audit(
    context: &Context,
    source: &collect::Source,
    output: &output::Args,
) -> CommandResult {
    if output.key.sign_key.is_some() && output.save_evidence.is_none() {
        return Err(
            Failure::usage("--sign-key signs the saved evidence, and none is saved")
                .hint("add --save-evidence FILE"),
        );
    }
    if output.fleets.is_some()
        && (source.local || source.evidence.is_some() || !source.select.is_empty())
    {
        return Err(Failure::usage(
            "--fleets cannot be used with --evidence, --select or --local",
        ));
    }
    let keys = source.keys.iter().map(|it| ("--key", Some(it.as_path())));
    let reporter = output.prepare(
        context,
        &Vec::from_iter(keys.chain([("--evidence", source.evidence.as_deref())])),
    )?;
    let key = reporter.key.as_ref();
    let Some(fleets) = &reporter.fleets else {
        let (mut evidence, collector) = collect::evidence(context, source).await?;
        let author = collector.author(&evidence, key).await?;
        return reporter.write(&[reporter.judge(&mut evidence, author).await]);
    };
    let one = async |fleet: &Fleet| {
        let scope = AuditScope::of(fleet, source.cloud_only, source.stored);
        let mut evidence = collect::of_fleet(context, fleet, scope).await;
        Ok(reporter
            .judge(&mut evidence, Some(Author::InFleet(fleet, key)))
            .await)
    };
    reporter.write(
        &fleets
            .each(one, |subject, why| reporter.unreached(subject, why))
            .await,
    )
}
