//! `completions` and `man`, both made from the command line's own definition.

use std::path::PathBuf;

use clap::{CommandFactory, Subcommand};
use clap_complete::Shell;

use crate::cli::Cli;
use crate::context::Context;
use crate::exit::{CommandResult, Exit, Failure};

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Print the completion script for a shell
    Completions {
        #[arg(ignore_case = true)]
        shell: Shell,
    },
    /// Print the man page
    Man {
        /// Write a page for every command into this folder instead, such as ~/.local/share/man/man1
        #[arg(long, value_name = "DIR")]
        out: Option<PathBuf>,
    },
}

pub(crate) fn run(context: &Context, command: Command) -> CommandResult {
    match command {
        Command::Completions { shell } => {
            // The library panics if its output is closed.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "onehost", &mut script);
            context.terminal.out(script)?;
        }
        Command::Man { out: None } => context
            .terminal
            .stream(|out| clap_mangen::Man::new(Cli::command()).render(out))?,
        Command::Man { out: Some(folder) } => std::fs::create_dir_all(context.resolve(&folder))
            .and_then(|()| clap_mangen::generate_to(Cli::command(), context.resolve(&folder)))
            .map_err(|error| Failure::io("write to", &folder, &error))?,
    }
    Ok(Exit::SUCCESS)
}
