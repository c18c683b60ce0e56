//! For a terminal: the verdict, what needs attention, and a few of the sandboxes.

use std::io::{self, Write};

use super::{cautions, coverage, headline, limits, meaning, what, when};
use crate::audit::report::escape::plain;
use crate::audit::report::wording::number;
use crate::period::{Actor, HostRow, PeriodFinding, PeriodReport};

/// The most that is listed of anything, short of `--all`, so that one list does not fill the screen.
const MAX_LISTED: usize = 20;

pub(super) fn write(report: &PeriodReport, all: bool, out: &mut dyn Write) -> io::Result<()> {
    writeln!(
        out,
        "{}\n{}\n{}",
        headline(report),
        plain(&coverage(report)),
        meaning(report)
    )?;
    for caution in cautions(report) {
        writeln!(out, "{}", plain(&caution))?;
    }
    let most = if all { usize::MAX } else { MAX_LISTED };
    section("Incidents", &report.incidents, finding, most, out)?;
    section("Gaps", &report.gaps, finding, most, out)?;
    section("Waived failures", &report.waivers, finding, most, out)?;
    let mut sandboxes = Vec::from_iter(&report.sandboxes);
    sandboxes.sort_by_key(|it| it.status);
    section("Sandboxes", &sandboxes, |it| sandbox(it), most, out)?;
    section(
        "Who acted on hosts, by CloudTrail",
        &report.actors,
        actor,
        most,
        out,
    )?;
    section("Limits", &limits(report), |it| plain(it), usize::MAX, out)
}

fn section<T>(
    title: &str,
    items: &[T],
    line: impl Fn(&T) -> String,
    most: usize,
    out: &mut dyn Write,
) -> io::Result<()> {
    if items.is_empty() {
        return Ok(());
    }
    writeln!(out, "\n{title}")?;
    for item in items.iter().take(most) {
        writeln!(out, "  {}", line(item))?;
    }
    match items.len().saturating_sub(most) {
        0 => Ok(()),
        more => writeln!(
            out,
            "  and {} more, which --all and the other formats list",
            number(more)
        ),
    }
}

fn finding(it: &PeriodFinding) -> String {
    let sandbox = it
        .sandbox
        .as_ref()
        .map(|id| format!(" ({id})"))
        .unwrap_or_default();
    let by = it
        .by
        .as_ref()
        .map(|by| format!("\n    by {}", plain(by)))
        .unwrap_or_default();
    format!(
        "{}{sandbox}: {}, {}\n    {}{by}",
        plain(&it.resource),
        what(it),
        when(it),
        plain(&it.message)
    )
}

fn sandbox(it: &HostRow) -> String {
    let id = it.sandbox.as_ref().map_or("", |it| it.as_str());
    let end = it
        .ended_at
        .map_or_else(|| "now".into(), |at| format!("{at:.0}"));
    let owner = it
        .owner
        .as_ref()
        .map(|it| format!("  {it}"))
        .unwrap_or_default();
    format!(
        "{:<7}  {id}  {}  {:.0} to {end}{owner}",
        it.status.to_string(),
        it.instance_id,
        it.span().from
    )
}

fn actor(it: &Actor) -> String {
    let counts = it.counts().into_iter().zip([
        "launches",
        "tags",
        "terminations",
        "onehost's commands",
        "other acts",
    ]);
    let counts = counts
        .filter(|(count, _)| *count > 0)
        .map(|(count, of)| format!("{of} {}", number(count as usize)));
    format!(
        "{}: {}",
        plain(it.principal.as_str()),
        Vec::from_iter(counts).join(", ")
    )
}
