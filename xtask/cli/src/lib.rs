//! The commands and their output. They reach the cloud and their process only through [`System`],
//! so many can run in one process. `lab`, `demo`, `audit --local` and the log shipper are the
//! exceptions: they are about the machine itself.

#![warn(unreachable_pub)]

mod api_client;
mod archive;
mod backend;
mod cli;
mod commands;
mod context;
mod exit;
mod files;
mod fleets;
mod http;
mod keys;
mod logging;
mod registry;
mod role;
mod system;
mod terminal;
mod watchdog;
mod webhook;

use std::ffi::OsString;
use std::sync::Arc;

use clap::{CommandFactory, FromArgMatches};
use futures::future::LocalBoxFuture;
use onehost_core::audit::report::Format;

use crate::cli::{Cli, Command};
use crate::context::Context;
use crate::exit::CommandResult;
pub use onehost_core::sandbox::work::TerminalSize;

pub use crate::exit::Exit;
pub use crate::system::{Child, ChildCommand, ChildOutput, Stream, System, Window};
use crate::terminal::Terminal;

/// A command line that has been parsed, and the system that it will run on.
pub struct Invocation {
    system: Arc<dyn System>,
    cli: Cli,
    words: Vec<String>,
}

impl Invocation {
    /// Parses `args`, of which the first is the program's name. If they ask for help or are wrong,
    /// it prints that and returns the exit code.
    pub fn parse(
        system: Arc<dyn System>,
        args: impl IntoIterator<Item = OsString>,
    ) -> Result<Self, Exit> {
        let parser = commands::exec::with_variables_of(&system, Cli::command());
        let parsed = parser.try_get_matches_from(args).and_then(|matches| {
            let cli = Cli::from_arg_matches(&matches)?;
            Ok((cli, cli::command_words(&matches)))
        });
        match parsed {
            Ok((cli, words)) => Ok(Self { system, cli, words }),
            Err(error) => Err(Terminal::new(system).show_usage(&error)),
        }
    }

    /// Writes the command's progress to its stderr. The caller makes it the default around [`Self::run`].
    pub fn logger(&self) -> tracing::Dispatch {
        let is_service = matches!(
            self.cli.command,
            Command::Pool(commands::pool::Command::Run { .. })
                | Command::Proxy(commands::proxy::Command::Run { .. })
        );
        let format = match is_service {
            true => self.cli.global.format,
            false => Format::Text,
        };
        logging::logger(self.system.clone(), format)
    }

    /// Runs the command, and prints its result or its failure.
    pub async fn run(self) -> Exit {
        let terminal = Terminal::new(self.system.clone());
        let result = dispatch(self).await;
        result.unwrap_or_else(|failure| failure.report(&terminal))
    }
}

async fn dispatch(Invocation { system, cli, words }: Invocation) -> CommandResult {
    let context = Context::new(system.clone(), cli.global, words);
    let (context, command) = match (context, cli.command) {
        // It posts its own errors, this one too.
        (Err(failure), Command::Check(args)) => {
            return Box::pin(commands::check::run(system, Err(failure), args)).await;
        }
        (context, command) => (context?, command),
    };
    start(&context, command).await
}

/// It returns before the command runs, so that the stack has to hold the state of that command alone.
fn start(context: &Context, command: Command) -> LocalBoxFuture<'_, CommandResult> {
    match command {
        Command::Check(args) => Box::pin(commands::check::run(
            context.system.clone(),
            Ok(context),
            args,
        )),
        Command::Init(args) => Box::pin(async { commands::config::init(context, args) }),
        Command::Config(command) => Box::pin(commands::config::run(context, command)),
        Command::Generate(args) => Box::pin(commands::generate::run(context, args)),
        Command::Doctor => Box::pin(commands::doctor::run(context)),
        Command::Plan => Box::pin(commands::provision::plan(context)),
        Command::Apply(args) => Box::pin(commands::provision::apply(context, args)),
        Command::Drift => Box::pin(commands::provision::drift(context)),
        Command::Destroy(args) => Box::pin(commands::provision::destroy(context, args)),
        Command::Image(command) => Box::pin(commands::image::run(context, command)),
        Command::Pool(command) => Box::pin(commands::pool::run(context, command)),
        Command::Proxy(command) => Box::pin(commands::proxy::run(context, command)),
        Command::Host(command) => Box::pin(commands::host::run(context, command)),
        Command::Sandbox(command) => Box::pin(commands::sandbox::run(context, command)),
        Command::Token(command) => Box::pin(commands::token::run(context, command)),
        Command::Usage(args) => Box::pin(commands::usage::run(context, args)),
        Command::Openapi => Box::pin(async {
            (context.terminal.out(onehost_server::openapi())).map(|()| Exit::SUCCESS)
        }),
        Command::Audit(args) => Box::pin(commands::audit::run(context, args)),
        Command::Report(args) => Box::pin(commands::report::run(context, args)),
        Command::Verify(args) => Box::pin(async { commands::verify::run(context, args) }),
        Command::PublicKey(key) => Box::pin(commands::public_key::run(context, key)),
        Command::BlastRadius(args) => Box::pin(commands::blast::run(context, args)),
        Command::Help(command) => Box::pin(async { commands::help::run(context, command) }),
        Command::Lab(command) => Box::pin(commands::lab::run(context, command)),
        Command::Demo(args) => Box::pin(commands::demo::run(context, args)),
        Command::Trial(args) => Box::pin(commands::trial::run(context, args)),
    }
}
