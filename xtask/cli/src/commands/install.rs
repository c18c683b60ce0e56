//! `pool install`, and the command that the installed instance ships its logs with.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::{Args, Subcommand};
use onehost_core::model::config::Manager;
use onehost_core::model::tags;
use onehost_core::provision::manager::{Binary, InstallOutcome as Effect, SHIP_LOGS};
use onehost_core::provision::resource::Kind;
use onehost_engine::manager::{self, InstallRequest, Installed};
use onehost_engine::provision::Timeouts;
use serde_json::json;

use super::ship_logs;
use crate::context::Context;
use crate::exit::{CommandResult, Exit, Failure};
use crate::terminal;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Run the manager on a small instance of its own, or upgrade it there
    Install(Install),
    #[command(name = SHIP_LOGS, hide = true)]
    ShipLogs(ship_logs::Args),
}

#[derive(Args)]
pub(crate) struct Install {
    /// The onehost to install [default: this one]
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,
    /// Move to a new instance, with the vendor's newest image, and then terminate the old one
    #[arg(long)]
    replace: bool,
}

pub(super) async fn run(context: &Context, command: Command) -> CommandResult {
    match command {
        Command::Install(args) => install(context, args).await,
        Command::ShipLogs(args) => ship_logs::run(context, args).await,
    }
}

async fn install(context: &Context, args: Install) -> CommandResult {
    let config = context.config().await?;
    manager::require_enabled(&config)?;
    let path = (args.binary.map_or_else(|| context.system.executable(), Ok)).map_err(|error| {
        Failure::usage(format!("cannot find this program's own file: {error}"))
            .hint("name it with --binary")
    })?;
    let request = InstallRequest {
        binary: Arc::new(read(context, &path, &config.manager)?),
        replace: args.replace,
        timeouts: Timeouts::default(),
    };
    let fleet = context.connect().await?;
    context.show_notice();
    let installed = manager::install(&fleet, request, context.interruption()).await?;

    let log_group = Kind::LogGroup.named(tags::MANAGER).aws_name(&config);
    if !installed.report.logs_shipped {
        tracing::warn!(
            "nothing has reached {log_group} yet; `onehost drift` checks the group and the role"
        );
    }
    let mut result = json!(installed);
    result["fleet"] = json!(config.name);
    result["log_group"] = json!(log_group);
    context.print(&result, || {
        format!("{}\nIts logs go to {log_group}.\n", to_text(&installed))
    })?;
    Ok(Exit::SUCCESS)
}

fn read(context: &Context, path: &Path, settings: &Manager) -> Result<Binary, Failure> {
    let (name, path) = (path.display(), context.resolve(path));
    let unreadable = |why: String| Failure::usage(format!("cannot read {name}: {why}"));
    // Opening a pipe would wait for ever.
    let metadata = path.metadata();
    if !metadata.map_err(|it| unreadable(it.to_string()))?.is_file() {
        return Err(unreadable("it is not a file".into()));
    }
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(Binary::MAX_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| unreadable(error.to_string()))?;
    Binary::check(bytes, settings).map_err(|unfit| {
        let cause = format!("{name} cannot run as the manager, because {}", unfit.cause);
        Failure::usage(cause).hint(unfit.hint)
    })
}

fn to_text(installed: &Installed) -> String {
    let (version, sha256) = (
        terminal::plain(&installed.report.version),
        &installed.sha256,
    );
    let (what, id) = (
        format!("{version} ({})", &sha256[..12]),
        &installed.instance_id,
    );
    match installed.report.outcome {
        Effect::Unchanged => format!("{what} is already running on {id}."),
        Effect::Restarted => format!("Restarted {what} on {id}."),
        Effect::Upgraded => format!("Upgraded the manager on {id} to {what}."),
        Effect::Installed | Effect::NeedsBinary => format!("Installed {what} on {id}."),
    }
}
