//! From evidence to a report in a file or on stdout, for `audit` and `check`.

use std::path::{Path, PathBuf};

use onehost_core::audit::blast::Radius;
use onehost_core::audit::report::{Format, Options};
use onehost_core::audit::{self, Evidence, Mode, Report, Subject, worst_verdict};
use onehost_core::model::config::{self, AuditWaiver};
use onehost_core::model::signing::{PrivateKey, Purpose};
use onehost_engine::signing::Author;

use crate::context::Context;
use crate::exit::{CommandResult, Exit, Failure};
use crate::files;
use crate::fleets::Fleets;
use crate::keys::SignKey;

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
    /// Also write the evidence to this file, signed. With --fleets it is a folder, which gets a file for each
    #[arg(long, value_name = "FILE")]
    pub save_evidence: Option<PathBuf>,
    #[command(flatten)]
    pub key: SignKey,
    /// Cover every fleet that this file lists, in one result
    #[arg(long, value_name = "FILE")]
    pub fleets: Option<PathBuf>,
}

/// The options, with the files that they name read.
pub(crate) struct Reporter<'a> {
    context: &'a Context,
    args: &'a Args,
    waivers: Vec<AuditWaiver>,
    pub key: Option<PrivateKey>,
    pub fleets: Option<Fleets>,
}

/// One subject's report, without the evidence, which is far larger.
pub(crate) struct Judged {
    pub report: Report,
    options: Options,
    /// What went wrong in keeping its evidence. It must not cost the report.
    pub failure: Option<Failure>,
}

impl Args {
    /// Finds the mistakes that need no evidence, before time is spent on that. `inputs` are the command's other files.
    pub(crate) fn prepare<'a>(
        &'a self,
        context: &'a Context,
        inputs: &[(&str, Option<&Path>)],
    ) -> Result<Reporter<'a>, Failure> {
        let own = [
            ("--waivers", self.waivers.as_deref()),
            ("--sign-key", self.key.sign_key.as_deref()),
            ("--fleets", self.fleets.as_deref()),
        ];
        let outputs = [
            ("--save-evidence", self.save_evidence.as_deref()),
            ("--output", self.output.as_deref()),
        ];
        files::refuse_overwriting(context, &[inputs, &own].concat(), &outputs)?;
        let waivers = |path| {
            files::parse(
                context,
                path,
                "check the path given to --waivers",
                config::parse_waivers,
            )
        };
        let reporter = Reporter {
            context,
            args: self,
            waivers: self
                .waivers
                .as_deref()
                .map(waivers)
                .transpose()?
                .unwrap_or_default(),
            key: self.key.load(context)?,
            fleets: self
                .fleets
                .as_deref()
                .map(|it| Fleets::read(context, it))
                .transpose()?,
        };
        if let Some(folder) = self.fleets.as_ref().and(self.save_evidence.as_ref()) {
            std::fs::create_dir_all(context.resolve(folder)).map_err(|error| {
                Failure::usage(format!(
                    "cannot make the folder {}: {error}",
                    folder.display()
                ))
                .hint("with --fleets, --save-evidence names a folder")
            })?;
        }
        Ok(reporter)
    }
}

impl Reporter<'_> {
    /// Judges the evidence, and saves it if that was asked for. Without an `author` it is saved unsigned.
    pub(crate) async fn judge(
        &self,
        evidence: &mut Evidence,
        author: Option<Author<'_>>,
    ) -> Judged {
        let new = self
            .waivers
            .iter()
            .filter(|it| !evidence.waivers.contains(it));
        evidence.waivers.extend(Vec::from_iter(new.cloned()));
        let has_diagram =
            self.context.format() == Format::Html && evidence.subject.mode() != Mode::Local;
        Judged {
            report: audit::judge(evidence),
            options: self.options(has_diagram.then(|| Radius::of(evidence))),
            failure: self.save(evidence, author).await.err(),
        }
    }

    /// The result of one of `--fleets` that could not be reached.
    pub(crate) fn unreached(&self, subject: Subject, why: &str) -> Judged {
        Judged {
            report: Report::unreached(subject, why, self.context.system.world().now()),
            options: self.options(None),
            failure: None,
        }
    }

    fn options(&self, blast_radius: Option<Radius>) -> Options {
        Options {
            all: self.args.all,
            colour: self.args.output.is_none() && console::colors_enabled(),
            blast_radius,
        }
    }

    /// A fleet whose key cannot be used is one that an auditor most wants the evidence of, so that is saved unsigned.
    async fn save(&self, evidence: &Evidence, author: Option<Author<'_>>) -> Result<(), Failure> {
        let Some(mut path) = self.args.save_evidence.clone() else {
            return Ok(());
        };
        if let (
            Some(_),
            Subject {
                fleet: Some(name),
                account: Some(account),
                region: Some(region),
                ..
            },
        ) = (&self.fleets, &evidence.subject)
        {
            path.push(format!("{name}-{account}-{region}.json"));
        }
        let text = evidence.text();
        let envelope = match author {
            Some(author) => (author.sign(Purpose::Evidence, text.attested(), &()).await)
                .inspect_err(|error| {
                    tracing::warn!(
                        hint = error.hint(),
                        "{} is not signed: {error}",
                        path.display()
                    )
                })
                .ok(),
            None => None,
        };
        files::save(self.context, &path, &text.file(envelope.as_ref()))
    }

    /// Writes the one result. A failure to keep evidence is reported after it.
    pub(crate) fn write(&self, judged: &[Judged]) -> CommandResult {
        let format = self.context.format();
        if let Some(why) = judged.iter().find_map(|it| format.objection(&it.report)) {
            return Err(Failure::usage(why).hint("choose another --format"));
        }
        files::write_result(self.context, self.args.output.as_deref(), |out| {
            match (judged, &self.fleets) {
                ([only], None) => format.write(&only.report, &only.options, out),
                _ => format.write_fleets(
                    &Vec::from_iter(judged.iter().map(|it| (&it.report, &it.options))),
                    out,
                ),
            }
        })?;
        match judged.iter().find_map(|it| it.failure.clone()) {
            Some(failure) => Err(failure),
            None => Ok(Exit::of_verdict(worst_verdict(
                judged.iter().map(|it| it.report.verdict),
            ))),
        }
    }
}
