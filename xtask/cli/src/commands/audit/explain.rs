//! `audit explain`.

use onehost_core::audit::report::explain::{self, Explanation};
use onehost_core::model::checks::Check;
use onehost_core::model::config;
use serde_json::json;

use crate::context::Context;
use crate::exit::{CommandResult, Exit, Failure};
use crate::terminal;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Such as one-container. Without it, all are listed
    check: Option<String>,
    /// Print all of them as the manual's page
    #[arg(long, conflicts_with = "check")]
    markdown: bool,
}

pub(super) fn run(context: &Context, args: Args) -> CommandResult {
    if args.markdown {
        let page = explain::reference();
        context.print(&json!({ "markdown": page }), || page.clone())?;
    } else if let Some(name) = args.check {
        let check = config::check_named(&name)
            .map_err(|problem| Failure::usage(problem.cause).hint(problem.hint))?;
        let explanation = Explanation::of(check);
        context.print(&explanation, || {
            let parts = explanation
                .parts()
                .into_iter()
                .map(|(label, text)| format!("{label:<13}{text}\n"));
            format!(
                "{check}: {}\n\n{}",
                check.entry().title,
                String::from_iter(parts)
            )
        })?;
    } else {
        let all: Vec<_> = Check::ALL.iter().copied().map(Explanation::of).collect();
        context.print(&json!({ "checks": all }), || {
            let row = |it: &Explanation| {
                vec![
                    it.check.to_string(),
                    it.entry.severity.to_string(),
                    it.entry.title.clone(),
                ]
            };
            terminal::table(&["CHECK", "SEVERITY", "TITLE"], all.iter().map(row))
        })?;
    }
    Ok(Exit::SUCCESS)
}
