//! `trial`: a fleet's whole life in the caller's own account, in a fleet made for the purpose.

mod proposal;
mod report;
mod steps;

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use onehost_core::model::config::Config;
use onehost_core::model::ids::InstanceType;
use serde_json::json;

use self::proposal::Proposal;
use self::steps::{StepResult, StepStatus, Trial};
use super::tour::{self, Narration, Tour};
use crate::context::Context;
use crate::exit::{CommandResult, Exit, Failure};
use crate::{files, terminal};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
    /// The vendor's image to build on, as in image.base
    #[arg(long, value_name = "NAME")]
    base: Option<String>,
    /// The instance type of the hosts and the builder
    #[arg(long, value_name = "TYPE")]
    instance_type: Option<InstanceType>,
    /// The size of the file that goes through the bucket. 0 leaves that step out
    #[arg(long, value_name = "MIB", default_value_t = 8, value_parser = clap::value_parser!(u16).range(..=256))]
    large_file_mib: u16,
}

pub(crate) async fn run(context: &Context, args: Args) -> CommandResult {
    let proposal = Proposal::new(context, &args).await?;
    let config = &proposal.blueprint.config;
    context.show_notice();
    context.terminal.say(proposal.to_text());
    context.terminal.confirm("Run the trial?", args.yes)?;

    let file = format!("{}.yaml", config.name);
    let file = std::path::absolute(context.resolve(&file))
        .map_err(|error| Failure::io("find", Path::new(&file), &error))?;
    let mut tour = Tour::new(context, ".".into(), Narration::Stderr)?;
    tour.ignores_ctrl_c = true;
    tour.options = vec!["--config".into(), file.to_string_lossy().into()];
    if let Some(profile) = context.profile() {
        tour.options.extend(["--profile".into(), profile.into()]);
    }
    let options: Vec<&str> = tour.options.iter().map(String::as_str).collect();
    let finish = format!(
        "onehost {}",
        tour::line(&[&options, tour::DESTROY].concat())
    );

    let interruption = context.interruption();
    write(&file, config)?;
    context.terminal.say(format!(
        "If this process is killed, remove the fleet with: {finish}"
    ));
    let mut trial = Trial::new(tour, args.large_file_mib);
    let records = trial.run(interruption).await;
    let is_clean = records
        .last()
        .is_some_and(|it| it.status == StepStatus::Passed);
    if is_clean && let Err(error) = fs::remove_file(&file) {
        tracing::warn!("cannot remove {}: {error}", file.display());
    }

    let any = |status| records.iter().any(|it| it.status == status);
    let (verdict, exit) = if any(StepStatus::Interrupted) {
        ("was interrupted", Exit::FAILED)
    } else if any(StepStatus::Failed) {
        ("failed", Exit::FAILED)
    } else if any(StepStatus::Incomplete) {
        ("could not check everything", Exit::INCOMPLETE)
    } else {
        ("passed", Exit::SUCCESS)
    };
    let report = (exit != Exit::SUCCESS && !any(StepStatus::Interrupted)).then(|| {
        let name = format!("{}-report.txt", config.name);
        let text = report::text(
            config,
            &proposal.caller,
            &summary(&records),
            trial.transcript(),
        );
        let saved = files::save(context, Path::new(&name), &text);
        saved
            .map(|()| name)
            .map_err(|failure| tracing::warn!("{}", failure.cause))
    });
    let report = report.and_then(Result::ok);
    if let Some(name) = &report {
        context.terminal.say(format!(
            "To report this, send {name}. It holds no credentials and no account id."
        ));
    }
    let result = json!({
        "report": report,
        "fleet": config.name,
        "account": config.account,
        "region": config.region,
        "hourly_usd": proposal.hourly_usd(),
        "passed": exit == Exit::SUCCESS,
        "steps": records,
        "cleaned_up": is_clean,
        "finish_with": (!is_clean).then_some(&finish),
    });
    let printed = context.print(&result, || {
        let left = if is_clean { "Nothing" } else { "Something" };
        let notice = (context.notice.iter()).map(|it| format!("{}\n", terminal::plain(it)));
        format!(
            "\nThe trial of {} {verdict}. {left} {} left.\n{}\n{}",
            proposal.describe_fleet(),
            if is_clean { "is" } else { "may be" },
            notice.collect::<String>(),
            summary(&records)
        )
    });
    if !is_clean {
        let cause = format!("{} may still cost money", proposal.describe_fleet());
        return Err(Failure::failed(cause).hint(format!("remove it with: {finish}")));
    }
    printed.map(|()| exit)
}

/// JSON is YAML too.
fn write(file: &Path, config: &Config) -> Result<(), Failure> {
    File::create_new(file)
        .and_then(|mut it| writeln!(it, "{:#}", json!(config)))
        .map_err(|error| {
            Failure::io("write", file, &error).hint("run it in a folder that you can write to")
        })
}

fn summary(records: &[StepResult]) -> String {
    let row = |record: &StepResult| {
        vec![
            record.step.to_owned(),
            record.status.to_string(),
            terminal::or_dash(record.seconds.map(tour::minutes_and_seconds)),
            record.message.clone().unwrap_or_default(),
        ]
    };
    terminal::table(&["STEP", "RESULT", "TIME", ""], records.iter().map(row))
}
