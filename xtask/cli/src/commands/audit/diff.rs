//! `audit diff`.

use std::path::PathBuf;

use onehost_core::audit::Provenance;
use onehost_core::audit::report::diff::Diff;

use super::collect;
use crate::context::Context;
use crate::exit::{CommandResult, Exit, Failure};

#[derive(clap::Args)]
#[command(
    after_help = "Exits with 1 if AFTER has a new failure, or else with 3 if it saw less than BEFORE."
)]
pub(super) struct Args {
    /// A file from --save-evidence
    before: PathBuf,
    /// A later one
    after: PathBuf,
    /// Refuse the files unless this public key has signed them
    #[arg(long = "key", value_name = "PEM")]
    keys: Vec<PathBuf>,
    /// List every change, however many
    #[arg(long)]
    all: bool,
}

pub(super) fn run(context: &Context, args: Args) -> CommandResult {
    let (before, after) = (
        collect::load(context, &args.before, &args.keys)?,
        collect::load(context, &args.after, &args.keys)?,
    );
    let (first, second) = (args.before.display(), args.after.display());
    if before.subject != after.subject {
        let cause = format!(
            "{first} is about {}, and {second} about {}",
            before.subject, after.subject
        );
        return Err(Failure::usage(cause).hint("compare two audits of the same thing"));
    }
    if after.finished_at < before.finished_at {
        tracing::warn!("{second} is older than {first}, so the changes read backwards");
    }
    for (path, evidence) in [(first, &before), (second, &after)] {
        match evidence.provenance {
            Some(Provenance::Verified { .. }) => {}
            Some(Provenance::Unverified { .. }) => {
                tracing::warn!("the signer of {path} is not verified; give --key")
            }
            _ => tracing::warn!("{path} is not signed, so anybody who had it could have edited it"),
        }
    }
    let diff = Diff::between(&before, &after);
    context.terminal.stream(|out| match context.is_json() {
        true => diff.write_json(out),
        false => diff.write_text(args.all, out),
    })?;
    Ok(Exit::of(diff.new_failures, diff.new_gaps))
}
