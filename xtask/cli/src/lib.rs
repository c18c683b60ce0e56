//! The commands and their output.

mod cli;
mod commands;
mod context;
mod exit;
mod files;
mod role;
mod terminal;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches};

use crate::cli::{Cli, Command, Format};
use crate::context::Context;
use crate::exit::{Exit, Outcome};

/// Runs the command that the process was started with.
pub async fn run() -> ExitCode {
    let matches = Cli::command().get_matches();
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let is_manager = matches!(
        cli.command,
        Command::Pool(commands::pool::Command::Run { .. })
    );
    terminal::start_logging(is_manager && cli.global.format == Format::Json);
    let exit = dispatch(cli, role::command_of(&matches))
        .await
        .unwrap_or_else(|failure| failure.report());
    exit.into()
}

async fn dispatch(cli: Cli, words: Vec<String>) -> Outcome {
    let context = Context::new(cli.global, words);
    let (context, command) = match (context, cli.command) {
        // It posts its own errors, this one too.
        (Err(failure), Command::Check(args)) => {
            return commands::check::run(Err(failure), args).await;
        }
        (context, command) => (context?, command),
    };
    match command {
        Command::Check(args) => commands::check::run(Ok(context), args).await,
        Command::Init(args) => commands::config::init(&context, args),
        Command::Config(command) => commands::config::run(&context, command).await,
        Command::Generate(args) => commands::generate::run(&context, args).await,
        Command::Doctor => commands::doctor::run(&context).await,
        Command::Plan => commands::provision::plan(&context).await,
        Command::Apply(args) => commands::provision::apply(&context, args).await,
        Command::Drift => commands::provision::drift(&context).await,
        Command::Destroy(args) => commands::provision::destroy(&context, args).await,
        Command::Image(command) => commands::image::run(&context, command).await,
        Command::Pool(command) => commands::pool::run(&context, command).await,
        Command::Host(command) => commands::host::run(&context, command).await,
        Command::Sandbox(command) => commands::sandbox::run(&context, command).await,
        Command::Token(command) => commands::token::run(&context, command).await,
        Command::Openapi => {
            terminal::out(onehost_server::api::document::render()).map(|()| Exit::FINE)
        }
        Command::Audit(args) => commands::audit::run(&context, args).await,
        Command::BlastRadius(args) => commands::blast::run(&context, args).await,
        Command::Help(command) => commands::help::run(command),
        Command::Lab(command) => commands::lab::run(command).await,
        Command::Demo(args) => commands::demo::run(args).await,
        Command::Trial(args) => commands::trial::run(&context, args).await,
    }
}
