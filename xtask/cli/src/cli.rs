//! The top of the command line. Each command's own options are beside its code.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{ArgMatches, Args, Parser, Subcommand};
use onehost_core::audit::report::Format;
use onehost_core::model::ids::{FleetName, Region};
use strum::VariantNames;

use crate::commands::{
    audit, blast, check, config, demo, generate, help, host, image, lab, pool, provision, proxy,
    report, sandbox, token, trial, usage, verify,
};
use crate::role;

const EXIT_CODES: &str = "\
Exit codes:
  0  fine
  1  a violation, or drift
  2  bad usage or configuration
  3  incomplete evidence, and no violation
  4  the operation failed";

/// Runs untrusted code on AWS with one EC2 instance per sandbox, never shared and never reused
#[derive(Parser)]
#[command(name = "onehost", version, after_help = EXIT_CODES)]
pub(crate) struct Cli {
    #[command(flatten)]
    pub global: Global,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Global options")]
pub(crate) struct Global {
    /// The fleet's file [default: fleet.yaml]
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Use the configuration that `apply` published for this fleet, and no file
    #[arg(long, global = true, value_name = "NAME")]
    pub fleet: Option<FleetName>,
    /// The AWS profile
    #[arg(long, global = true)]
    pub profile: Option<String>,
    /// Where to look for --fleet. With a file, it must be the file's region
    #[arg(long, global = true)]
    pub region: Option<Region>,
    #[command(flatten)]
    pub role: role::Options,
    /// The form of the result. `usage` also has csv, `report` csv and html, and `audit` and `check` have all
    #[arg(long, global = true, value_parser = format_parser(), ignore_case = true, default_value = "text")]
    pub format: Format,
}

fn format_parser() -> impl TypedValueParser<Value = Format> {
    PossibleValuesParser::new(Format::VARIANTS).try_map(|name| name.parse::<Format>())
}

/// The words by which `policies/commands.yaml` knows a command, such as `pool`, `run`.
pub(crate) fn command_words(mut matches: &ArgMatches) -> Vec<String> {
    let mut words = Vec::new();
    while let Some((word, inner)) = matches.subcommand() {
        words.push(word.to_owned());
        matches = inner;
    }
    words
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Write a fleet.yaml to start from
    Init(config::Init),
    /// Show the configuration, its schema or its reference
    #[command(subcommand)]
    Config(config::Command),
    /// Write the fleet as files to review, and as CloudFormation and Terraform
    Generate(generate::Args),
    /// Check that the account can hold the fleet
    Doctor,
    /// Show what `apply` would change, and what the fleet costs
    Plan,
    /// Make the account match the configuration
    Apply(provision::Apply),
    /// Report how the account differs from the configuration
    Drift,
    /// Remove the fleet
    Destroy(provision::Destroy),
    /// Build and choose the image that hosts boot
    #[command(subcommand)]
    Image(image::Command),
    /// Keep blank hosts ready
    #[command(subcommand)]
    Pool(pool::Command),
    /// Run the egress proxy that `network.allow_domains` calls for
    #[command(subcommand)]
    Proxy(proxy::Command),
    /// Look at, quarantine and retire single hosts
    #[command(subcommand)]
    Host(host::Command),
    /// Claim, use and delete sandboxes
    #[command(subcommand)]
    Sandbox(sandbox::Command),
    /// Make and revoke the tokens of the HTTP API
    #[command(subcommand)]
    Token(token::Command),
    /// Show hours and cost by owner
    Usage(usage::Args),
    /// Print the HTTP API's OpenAPI document
    Openapi,
    /// Prove that each host has one container, no writable host mount and one owner
    Audit(audit::Args),
    /// Run `drift` and `audit` as one scheduled job, and post the result
    Check(check::Args),
    /// Say whether every sandbox was isolated for a whole period, by the ledger and CloudTrail
    Report(report::Args),
    /// Check the signature of evidence, a report or a receipt, with no account
    Verify(verify::Args),
    /// Print the public key that verifies what the fleet signs
    PublicKey(crate::keys::SignKey),
    /// Work out what a compromise of one sandbox reaches
    BlastRadius(blast::Args),
    /// Run a local stand-in for AWS
    #[command(subcommand)]
    Lab(lab::Command),
    /// Take a tour of a whole fleet's life, in the lab
    Demo(demo::Args),
    /// Run a whole fleet's life in your own account, in a fleet that is then removed
    Trial(trial::Args),
    #[command(flatten)]
    Help(help::Command),
}
