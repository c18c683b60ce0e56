//! `init` and `config`.

use std::fs::OpenOptions;
use std::io::{ErrorKind, Write};

use clap::{Args, Subcommand};
use onehost_core::model::config;
use onehost_core::model::ids::{FleetName, Region};
use serde_json::json;

use crate::context::Context;
use crate::exit::{CommandResult, Exit, Failure};

#[derive(Args)]
pub(crate) struct Init {
    /// The fleet's name [default: sandboxes]
    #[arg(long)]
    name: Option<FleetName>,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Check the configuration, and print it as JSON with every default filled in
    Show,
    /// Print the JSON Schema of fleet.yaml, for editors
    Schema,
    /// Print the reference of fleet.yaml, as Markdown
    Reference,
}

pub(crate) fn init(context: &Context, args: Init) -> CommandResult {
    let name = args
        .name
        .or(context.fleet_name().cloned())
        .unwrap_or_else(|| "sandboxes".parse().expect("a fleet name"));
    let from_environment = ["AWS_REGION", "AWS_DEFAULT_REGION"]
        .iter()
        .find_map(|name| context.system.variable(name)?.parse().ok());
    let region: Region = context
        .region()
        .cloned()
        .or(from_environment)
        .unwrap_or_else(|| "us-east-1".parse().expect("a region"));
    let path = context.config_path();
    let file = OpenOptions::new()
        .write(true)
        .create_new(true)
        .open(context.resolve(path));
    file.and_then(|mut file| file.write_all(config::starter(&name, &region).as_bytes()))
        .map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists => {
                Failure::usage(format!("{} already exists", path.display()))
                    .hint("edit it, or name another file with --config")
            }
            _ => Failure::io("write", path, &error),
        })?;
    context.print(&json!({ "path": path.to_string_lossy(), "fleet": name, "region": region }), || {
        format!("Wrote {} for the fleet {name} in {region}. Next: `onehost doctor`, then `onehost plan`.\n", path.display())
    })?;
    Ok(Exit::SUCCESS)
}

pub(crate) async fn run(context: &Context, command: Command) -> CommandResult {
    match command {
        Command::Show => {
            let config = json!(context.config().await?);
            context.print(&json!({ "config": config }), || {
                onehost_core::audit::report::escape::json(&format!("{config:#}\n"))
            })?;
        }
        Command::Schema => context
            .terminal
            .out(format!("{:#}\n", config::json_schema()))?,
        Command::Reference => context.terminal.out(config::reference())?,
    }
    Ok(Exit::SUCCESS)
}
