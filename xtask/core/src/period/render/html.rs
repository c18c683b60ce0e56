//! One page with a timeline, and with no script or outside resource. Its markup is in `templates/report`.

use std::collections::BTreeMap;
use std::io::{self, Write};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{cautions, coverage, limits, meaning, sandboxes, timeline, what};
use crate::audit::report::html::page::Page;
use crate::audit::report::wording::{count_of, number, uppercase};
use crate::audit::{Framework, MODEL_LABELLED, Status, Subject};
use crate::period::{HostRow, PeriodFinding, PeriodReport};

/// A long table is folded into parts of this many rows. A browser lays out only those that are open.
const ROWS_IN_A_PART: usize = 250;
/// A first part that is longer starts folded too, so that what comes after it stays near.
const UNFOLDED_ROWS: usize = 40;

pub(super) fn write(report: &PeriodReport, out: &mut dyn Write) -> io::Result<()> {
    let title = format!(
        "{}: onehost report on {}",
        uppercase(report.verdict),
        report.subject
    );
    let mut page = Page::begin(&title, out)?;
    of_fleet(report, &mut page)?;
    page.end()
}

pub(super) fn write_fleets(
    reports: &[PeriodReport],
    verdicts: &[(Status, &Subject)],
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut page = Page::of_fleets(verdicts, out)?;
    for (index, report) in reports.iter().enumerate() {
        page.begin_fleet(index);
        of_fleet(report, &mut page)?;
    }
    page.end()
}

fn of_fleet(report: &PeriodReport, page: &mut Page) -> io::Result<()> {
    let lists = [
        ("Incidents", "incident", Status::Fail, &report.incidents),
        ("Gaps", "gap", Status::Unknown, &report.gaps),
        (
            "Waived failures",
            "waived failure",
            Status::Waived,
            &report.waivers,
        ),
    ];
    let badges = (lists.iter().filter(|(.., all)| !all.is_empty())).map(
        |(_, noun, status, all)| json!({ "status": status, "text": count_of(all.len(), noun) }),
    );
    let top = json!({
        "verdict": report.verdict,
        "heading": uppercase(report.verdict),
        "meaning": meaning(report),
        "badges": Value::from_iter(badges),
        "sandboxes": sandboxes(report.sandboxes.len()),
        "coverage": coverage(report),
        "cautions": cautions(report),
        "timeline": timeline::values(report),
    });
    page.render("period", top)?;
    for (heading, _, status, findings) in lists {
        let place = json!({ "heading": heading, "id": status });
        table(
            page,
            "period-findings",
            place,
            findings,
            |it| it.began_at,
            finding,
        )?;
    }
    let place = json!({ "heading": "Sandboxes", "id": "sandboxes" });
    table(
        page,
        "period-sandboxes",
        place,
        &report.sandboxes,
        |it| it.span().from,
        sandbox,
    )?;
    let actors = (report.actors.iter()).map(|it| json!({ "principal": it.principal, "counts": it.counts().map(|it| number(it as usize)) }));
    let bottom = json!({
        "actors": Value::from_iter(actors),
        "controls": by_control(report),
        "caveat": MODEL_LABELLED,
        "limits": limits(report),
    });
    page.render("period-bottom", bottom)
}

/// Renders one part at a time, so that the whole page is never in memory.
fn table<T>(
    page: &mut Page,
    template: &str,
    place: Value,
    items: &[T],
    date: fn(&T) -> Timestamp,
    row: fn(&T) -> Value,
) -> io::Result<()> {
    for (index, part) in items.chunks(ROWS_IN_A_PART).enumerate() {
        let (first, rows) = (
            index * ROWS_IN_A_PART + 1,
            Vec::from_iter(part.iter().map(row)),
        );
        let troubled = rows.iter().filter(|it| it["status"] != "pass").count();
        let values = json!({
            "place": (index == 0).then_some(&place),
            "summary": format!("{} to {}, from {}", number(first), number(first + part.len() - 1), time(date(&part[0]))),
            "troubled": (troubled > 0).then_some(troubled),
            "is_folded": items.len() > UNFOLDED_ROWS,
            "rows": rows,
        });
        page.render(template, values)?;
    }
    Ok(())
}

fn time(at: Timestamp) -> String {
    at.strftime("%F %T").to_string()
}

fn finding(it: &PeriodFinding) -> Value {
    json!({
        "status": it.status,
        "what": what(it),
        "resource": it.resource,
        "sandbox": it.sandbox,
        "began": time(it.began_at),
        "ended": it.ended_at.map(time),
        "message": it.message,
        "by": it.by,
        "source": it.source,
    })
}

fn sandbox(it: &HostRow) -> Value {
    json!({
        "status": it.status,
        "fleet_status": (it.fleet_status != Status::Pass).then_some(it.fleet_status),
        "sandbox": it.sandbox,
        "instance": it.instance_id,
        "owner": it.owner,
        "class": it.class,
        "began": time(it.span().from),
        "ended": it.ended_at.map(time),
        "audits": it.audits,
        "audits_in_use": it.audits_in_use,
    })
}

/// The controls that the period's findings bear on, with how many there are of each status.
fn by_control(report: &PeriodReport) -> Value {
    let mut controls: BTreeMap<_, BTreeMap<_, usize>> = BTreeMap::new();
    for (finding, check) in report.findings().filter_map(|it| Some((it, it.check?))) {
        for (framework, ids) in &check.entry().controls {
            for id in ids {
                *controls
                    .entry((*framework, id))
                    .or_default()
                    .entry((finding.status, check))
                    .or_default() += 1;
            }
        }
    }
    let row = |((framework, id), counts): ((Framework, &String), BTreeMap<(Status, _), usize>)| {
        let counts = (counts.into_iter()).map(|((status, check), count)| json!({ "status": status, "check": check, "count": number(count) }));
        json!({ "framework": framework, "id": id, "title": framework.title_of(id), "counts": Value::from_iter(counts) })
    };
    controls.into_iter().map(row).collect()
}
