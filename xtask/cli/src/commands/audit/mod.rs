//! `audit`.

pub(crate) mod collect;
mod diff;
mod explain;
mod local;
pub(crate) mod output;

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
        None => {
            let waivers = args
                .output
                .prepare(context, args.source.evidence.as_deref())?;
            let mut evidence = collect::evidence(context, &args.source).await?;
            let report = output::judge(&mut evidence, waivers);
            args.output.write(context, &evidence, &report)
        }
    }
}
