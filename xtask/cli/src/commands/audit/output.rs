//! From evidence to a report in a file or on stdout, for `audit` and `check`.

use std::path::{Path, PathBuf};

use onehost_core::audit::blast::Radius;
use onehost_core::audit::report::{Format, Options};
use onehost_core::audit::{self, Evidence, Mode, Report, Status};
use onehost_core::model::config::{self, AuditWaiver};

use crate::context::Context;
use crate::exit::{CommandResult, Exit, Failure};
use crate::files;

#[derive(clap::Args)]
#[group(id = "reporting")]
pub(crate) struct Args {
    /// Accept the failures that this file names, besides those in the fleet's configuration
    #[arg(long, value_name = "FILE")]
    waivers: Option<PathBuf>,
    /// List every finding, passes too, where text, HTML and SARIF would summarise
    #[arg(long)]
    all: bool,
    /// Write the report to this file, and not to stdout
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Also write the evidence to this file
    #[arg(long, value_name = "FILE")]
    pub save_evidence: Option<PathBuf>,
}

impl Args {
    /// Finds the mistakes that need no evidence, before time is spent on that. Returns the file's waivers.
    pub(crate) fn prepare(
        &self,
        context: &Context,
        evidence: Option<&Path>,
    ) -> Result<Vec<AuditWaiver>, Failure> {
        let inputs = [
            ("--evidence", evidence),
            ("--waivers", self.waivers.as_deref()),
        ];
        let outputs = [
            ("--save-evidence", self.save_evidence.as_deref()),
            ("--output", self.output.as_deref()),
        ];
        for path in outputs.iter().filter_map(|(_, path)| *path) {
            files::refuse_configuration(context, path)?;
        }
        let given: Vec<_> = (inputs.into_iter().chain(outputs))
            .filter_map(|(option, path)| Some((option, files::identity(&context.resolve(path?))?)))
            .collect();
        for (index, (option, path)) in given.iter().enumerate() {
            if let Some((other, _)) = given[..index].iter().find(|(_, it)| it == path) {
                let cause = format!("{option} and {other} both name {}", path.display());
                return Err(Failure::usage(cause).hint("give each a file of its own"));
            }
        }
        let Some(path) = &self.waivers else {
            return Ok(Vec::new());
        };
        files::parse(
            context,
            path,
            "check the path given to --waivers",
            config::parse_waivers,
        )
    }

    /// Writes both files if it can: the failure of one must not cost the other.
    pub(crate) fn write(
        &self,
        context: &Context,
        evidence: &Evidence,
        report: &Report,
    ) -> CommandResult {
        let saved = (self.save_evidence.as_deref())
            .map_or(Ok(()), |path| files::save(context, path, &evidence.save()));
        let format = context.format();
        if let Some(why) = format.objection(report) {
            return Err(Failure::usage(why).hint("choose another --format"));
        }
        let options = Options {
            all: self.all,
            colour: self.output.is_none() && console::colors_enabled(),
            blast_radius: (format == Format::Html && evidence.subject.mode() != Mode::Local)
                .then(|| Radius::of(evidence)),
        };
        match &self.output {
            Some(path) => {
                files::save_with(context, path, |out| format.write(report, &options, out))?
            }
            None => context
                .terminal
                .stream(|out| format.write(report, &options, out))?,
        }
        saved.map(|()| {
            Exit::of(
                report.verdict == Status::Fail,
                report.verdict != Status::Pass,
            )
        })
    }
}

pub(crate) fn judge(evidence: &mut Evidence, mut waivers: Vec<AuditWaiver>) -> Report {
    waivers.retain(|waiver| !evidence.waivers.contains(waiver));
    evidence.waivers.extend(waivers);
    audit::judge(evidence)
}
