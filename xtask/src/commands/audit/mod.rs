//! `audit`.

pub mod collect;

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use console::style;
use onehost_core::audit::{self, Basis, Finding, Report, Status};

use crate::context::Context;
use crate::exit::{Exit, Failure, Outcome};
use crate::terminal::{self, plain};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    source: collect::Source,
    /// Also write the evidence to this file
    #[arg(long, value_name = "FILE", conflicts_with = "evidence")]
    save_evidence: Option<PathBuf>,

    /// Write the report to this file, and not to stdout
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub async fn run(context: &Context, args: Args) -> Outcome {
    let evidence = collect::evidence(context, &args.source).await?;
    let report = audit::judge(&evidence);
    let rendered = context.render(&report, || text(&report));
    match &args.output {
        Some(path) => save(path, &console::strip_ansi_codes(&rendered))?,
        None => terminal::out(rendered)?,
    }
    if let Some(path) = &args.save_evidence {
        save(path, &evidence.save())?;
    }
    Ok(Exit::of(
        report.verdict == Status::Fail,
        report.verdict != Status::Pass,
    ))
}

/// Whole or not at all, so that a failure leaves an earlier file as it was.
pub(super) fn save(path: &Path, text: &str) -> Result<(), Failure> {
    let write = || {
        if fs::symlink_metadata(path).is_ok_and(|existing| !existing.is_file()) {
            return fs::write(path, text);
        }
        let mut file =
            tempfile::NamedTempFile::new_in(std::path::absolute(path)?.parent().unwrap_or(path))?;
        file.write_all(text.as_bytes())?;
        file.persist(path).map(drop).map_err(|error| error.error)
    };
    write().map_err(|error| Failure::io("write", path, &error))
}

fn label(status: Status) -> console::StyledObject<&'static str> {
    match status {
        Status::Fail => style("FAIL").red().bold(),
        Status::Unknown => style("UNKNOWN").yellow().bold(),
        Status::Waived => style("waived").cyan(),
        Status::Deferred => style("deferred").cyan(),
        Status::Pass => style("pass").green(),
    }
}

fn text(report: &Report) -> String {
    let verdict = if report.verdict == Status::Pass {
        style("PASS").green().bold()
    } else {
        label(report.verdict)
    };
    let counts = report.counts;
    let mut text = format!(
        "{verdict}: {} passed, {} failed, {} unknown, {} deferred\nAudit of {}: {} host{}, seen from {:.0} to {:.0}\n",
        counts.pass,
        counts.fail,
        counts.unknown,
        counts.deferred,
        plain(&report.subject.to_string()),
        report.hosts,
        if report.hosts == 1 { "" } else { "s" },
        report.started_at,
        report.finished_at,
    );
    text.extend(
        report
            .notice
            .iter()
            .map(|notice| format!("{}\n", style(plain(notice)).bold())),
    );

    // Findings come worst first, so the hosts that need attention lead.
    let mut shown = BTreeSet::new();
    for first in report
        .findings
        .iter()
        .filter(|finding| shown.insert(&finding.resource))
    {
        let sandbox = first
            .sandbox
            .as_ref()
            .map(|sandbox| format!(" ({sandbox})"))
            .unwrap_or_default();
        text += &format!("\n{}{sandbox}\n", style(plain(&first.resource)).bold());
        text.extend(
            report
                .findings
                .iter()
                .filter(|finding| finding.resource == first.resource)
                .map(line),
        );
    }

    let failed: BTreeSet<_> = report
        .findings
        .iter()
        .filter(|it| it.status == Status::Fail)
        .map(|it| it.check)
        .collect();
    text.extend(failed.into_iter().map(|check| {
        format!(
            "\n{}: {}\n  Fix: {}\n",
            style(check).bold(),
            check.entry().why,
            check.entry().fix
        )
    }));
    if report
        .findings
        .iter()
        .any(|finding| finding.basis == Basis::Guest)
    {
        text += "\n* rests on the host's own word, which root on that host could forge. The rest is from EC2 and the fleet's ledger.\n";
    }
    text.extend(
        report
            .not_examined
            .iter()
            .map(|what| format!("Not examined: {}.\n", plain(what))),
    );
    text
}

fn line(finding: &Finding) -> String {
    let check = format!(
        "{}{}",
        finding.check,
        if finding.basis == Basis::Guest {
            "*"
        } else {
            ""
        }
    );
    format!(
        "  {:<9}{check:<26}{}\n",
        label(finding.status),
        plain(&finding.message)
    )
}
