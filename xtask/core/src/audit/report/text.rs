//! For a terminal: the verdict, what needs attention, and then the rest in brief.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use super::Options;
use super::escape::plain;
use super::wording::{self, count_of, number};
use crate::audit::{Basis, Counts, Finding, Report, Status, Subject};
use crate::model::checks::Check;

/// The most that is listed of anything, short of `--all`, so that one list does not fill the screen.
const MAX_LISTED: usize = 20;
/// The same for resources that share their findings, and for deferrals, where a few stand for all.
const MAX_NAMES: usize = 3;

/// What one or more checks say of a resource.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Statement<'a> {
    status: Status,
    lines: &'a [String],
    qualifiers: Vec<String>,
    checks: Vec<(Check, Basis)>,
}

struct Printer<'a> {
    report: &'a Report,
    options: &'a Options,
    out: &'a mut dyn Write,
}

pub(super) fn write_fleets(fleets: &[(&Report, &Options)], out: &mut dyn Write) -> io::Result<()> {
    let verdicts = Vec::from_iter(fleets.iter().map(|(it, _)| (it.verdict, &it.subject)));
    overview(&verdicts, out)?;
    for (report, options) in fleets {
        writeln!(out, "{RULE}")?;
        write(report, options, out)?;
    }
    Ok(())
}

/// What comes before each fleet's part of a result.
pub(crate) const RULE: &str = "\n----------------------------------------\n";

/// The verdict on all fleets, and a line for each.
pub(crate) fn overview(fleets: &[(Status, &Subject)], out: &mut dyn Write) -> io::Result<()> {
    let verdicts = Vec::from_iter(fleets.iter().map(|(verdict, _)| *verdict));
    writeln!(out, "{}", wording::fleets_headline(&verdicts))?;
    (fleets.iter())
        .try_for_each(|(verdict, subject)| writeln!(out, "  {:<8} {subject}", verdict.to_string()))
}

pub(super) fn write(report: &Report, options: &Options, out: &mut dyn Write) -> io::Result<()> {
    let mut printer = Printer {
        report,
        options,
        out,
    };
    let verdict = printer.paint(report.verdict, &wording::uppercase(report.verdict));
    writeln!(printer.out, "{verdict}: {}", wording::tally(report.counts))?;
    writeln!(printer.out, "{}", plain(&wording::coverage(report)))?;
    for caution in wording::cautions(report) {
        writeln!(printer.out, "{}", printer.bold(&caution))?;
    }
    printer.resources()?;
    printer.fixes()?;
    printer.passes()?;
    printer.section("Waivers", &wording::waivers(report))?;
    printer.access()?;
    let mut limits = wording::limits(report);
    if report.findings.iter().any(|it| it.basis == Basis::Guest) {
        limits.push("A * marks a check that rests on the host's own word.".into());
    }
    printer.section("Limits", &limits)
}

/// Resources of which the same is said stand together, so that one cause is told once.
fn blocks(report: &Report, all: bool) -> Vec<(Vec<Statement<'_>>, Vec<String>)> {
    let mut resources: BTreeMap<&str, Vec<&Finding>> = BTreeMap::new();
    for finding in report
        .findings
        .iter()
        .filter(|it| all || it.status != Status::Pass)
    {
        resources
            .entry(&finding.resource)
            .or_default()
            .push(finding);
    }
    let mut blocks: BTreeMap<_, Vec<String>> = BTreeMap::new();
    for findings in resources.into_values() {
        let mut statements: Vec<Statement> = Vec::new();
        for finding in &findings {
            let (status, lines) = (finding.status, wording::lines(finding));
            let (qualifiers, check) = (
                wording::qualifiers(finding, report),
                (finding.check, finding.basis),
            );
            match (statements.iter_mut())
                .find(|it| (it.status, it.lines, &it.qualifiers) == (status, lines, &qualifiers))
            {
                Some(same) => same.checks.push(check),
                None => statements.push(Statement {
                    status,
                    lines,
                    qualifiers,
                    checks: vec![check],
                }),
            }
        }
        blocks
            .entry(statements)
            .or_default()
            .push(wording::resource(findings[0]));
    }
    let mut blocks = Vec::from_iter(blocks);
    blocks.sort_by_cached_key(|(statements, names)| {
        let said = statements
            .iter()
            .flat_map(|it| it.checks.iter().map(|(check, _)| (it.status, *check)));
        (wording::worst_first(said), names[0].clone())
    });
    blocks
}

fn starred(check: Check, basis: Basis) -> String {
    format!("{check}{}", if basis == Basis::Guest { "*" } else { "" })
}

/// Joined by commas, in lines that fit a terminal.
fn wrapped(words: &[String], indent: usize) -> String {
    let (mut text, mut column) = (String::new(), indent);
    for word in words {
        if !text.is_empty() && column + word.len() > 100 {
            text += &format!(",\n{:indent$}", "");
            column = indent;
        } else if !text.is_empty() {
            text += ", ";
        }
        text += &plain(word);
        column += word.len() + 2;
    }
    text
}

impl Printer<'_> {
    fn styled(&self, code: &str, text: &str) -> String {
        match self.options.colour {
            true => format!("\x1b[{code}m{text}\x1b[0m"),
            false => text.to_owned(),
        }
    }

    fn bold(&self, text: &str) -> String {
        self.styled("1", &plain(text))
    }

    fn paint(&self, status: Status, text: &str) -> String {
        let code = match status {
            Status::Fail => "1;31",
            Status::Unknown => "1;33",
            Status::Waived => "35",
            Status::Deferred => "36",
            Status::Pass => "32",
        };
        self.styled(code, text)
    }

    fn at_most(&self, most: usize, items: &[String]) -> Vec<String> {
        match self.options.all || items.len() <= most + 1 {
            true => items.to_vec(),
            false => [
                &items[..most],
                &[format!(
                    "and {} more (--all lists them)",
                    number(items.len() - most)
                )],
            ]
            .concat(),
        }
    }

    fn resources(&mut self) -> io::Result<()> {
        let blocks = blocks(self.report, self.options.all);
        for alike in blocks.chunk_by(|a, b| a.0[0].status == b.0[0].status) {
            let status = alike[0].0[0].status;
            let most = match status {
                _ if self.options.all => usize::MAX,
                Status::Deferred => MAX_NAMES,
                _ => MAX_LISTED,
            };
            for (statements, names) in alike.iter().take(most) {
                writeln!(
                    self.out,
                    "\n{}",
                    self.styled("1", &wrapped(&self.at_most(MAX_NAMES, names), 0))
                )?;
                statements.iter().try_for_each(|it| self.statement(it))?;
            }
            let left: usize = alike.iter().skip(most).map(|(_, names)| names.len()).sum();
            if left > 0 {
                writeln!(
                    self.out,
                    "\nAnd {} with the status {status} (--all lists them).",
                    count_of(left, "more resource")
                )?;
            }
        }
        Ok(())
    }

    fn statement(&mut self, statement: &Statement) -> io::Result<()> {
        let label = match statement.status {
            Status::Fail | Status::Unknown => wording::uppercase(statement.status),
            status => status.to_string(),
        };
        let label = self.paint(statement.status, &format!("{label:<9}"));
        let checks: Vec<_> = statement
            .checks
            .iter()
            .map(|&(check, basis)| starred(check, basis))
            .collect();
        let lines = self.at_most(MAX_LISTED, statement.lines);
        // Each line of one check is whole, for `grep`.
        let (lead, indent) = match checks.as_slice() {
            [check] => (format!("  {label}{check:<25} "), 37),
            _ => {
                writeln!(self.out, "  {label}{}", wrapped(&checks, 11))?;
                (" ".repeat(13), 13)
            }
        };
        lines
            .iter()
            .try_for_each(|line| writeln!(self.out, "{lead}{}", plain(line)))?;
        (statement.qualifiers.iter())
            .try_for_each(|it| writeln!(self.out, "{:indent$}({})", "", plain(it)))
    }

    fn fixes(&mut self) -> io::Result<()> {
        let mut checks = Vec::from_iter(wording::by_check(self.report));
        checks.sort_by_key(|(check, _)| check.entry().severity);
        for (check, findings) in checks {
            let (entry, failed) = (check.entry(), Counts::of(findings).fail);
            if failed > 0 {
                let name = self.bold(&check.to_string());
                writeln!(
                    self.out,
                    "\n{name} ({}, {}): {}",
                    entry.severity,
                    count_of(failed, "failure"),
                    entry.why
                )?;
                writeln!(self.out, "  Fix: {}", check.fix(self.report.subject.mode()))?;
            }
        }
        Ok(())
    }

    fn passes(&mut self) -> io::Result<()> {
        let (mut wholly, mut partly) = (Vec::new(), Vec::new());
        for (check, findings) in wording::by_check(self.report) {
            let name = starred(
                check,
                findings
                    .iter()
                    .map(|it| it.basis)
                    .max()
                    .unwrap_or(Basis::ControlPlane),
            );
            let resources = |passed: bool| -> BTreeSet<_> {
                let these = findings
                    .iter()
                    .filter(|it| passed || it.status != Status::Pass);
                these.map(|it| &it.resource).collect()
            };
            let (all, others) = (resources(true).len(), resources(false).len());
            match all - others {
                0 => {}
                _ if others == 0 => wholly.push(name),
                passed => partly.push(format!("{name} ({} of {})", number(passed), number(all))),
            }
        }
        for (heading, checks) in [
            ("Passed everywhere", wholly),
            ("Passed only in part", partly),
        ] {
            if !checks.is_empty() {
                writeln!(
                    self.out,
                    "\n{}\n  {}",
                    self.bold(heading),
                    wrapped(&checks, 2)
                )?;
            }
        }
        Ok(())
    }

    fn access(&mut self) -> io::Result<()> {
        let principals = wording::principals(self.report);
        let most = if self.options.all {
            usize::MAX
        } else {
            MAX_LISTED
        };
        let mut lines = Vec::new();
        for access in principals.iter().take(most) {
            let own = if access.own { " (the fleet's own)" } else { "" };
            lines.push(format!("{}{own}", access.principal));
            let ways = wording::access_lines(access);
            // The fleet's own roles can do what they were made for, so what matters is whom they trust.
            let known = if access.own && !self.options.all {
                access.can.len()
            } else {
                0
            };
            lines.extend(ways.iter().skip(known).map(|way| format!("  {way}")));
        }
        if principals.len() > most {
            lines.push(format!(
                "and {} more (--all lists them)",
                number(principals.len() - most)
            ));
        }
        self.section("Who else can get in", &lines)
    }

    fn section(&mut self, heading: &str, lines: &[String]) -> io::Result<()> {
        if !lines.is_empty() {
            writeln!(self.out, "\n{}", self.bold(heading))?;
        }
        lines
            .iter()
            .try_for_each(|line| writeln!(self.out, "  {}", plain(line)))
    }
}
