//! One page with no script and no outside resource. Its markup is in `templates/report`.

pub(crate) mod controls;
mod diagram;
mod map;
pub(crate) mod page;

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde_json::{Value, json};

use self::page::Page;
use super::Options;
use super::wording::{self, count_of, number};
use crate::audit::{Basis, Counts, Finding, Report, Status};
use crate::model::checks::Check;

/// A check's further findings are folded away, so that the next check stays near.
const UNFOLDED_FINDINGS: usize = 10;
/// Longer lists of names are folded away, so that a row stays a few lines high.
const UNFOLDED_NAMES: usize = 3;
/// The header names only these, so that the verdict stands out. "Limits" lists them all.
const OMISSIONS_IN_HEADER: usize = 3;
/// Passes are most of a large fleet's page. Above this they are only counted, short of `--all`.
const MAX_LISTED_PASSES: usize = 2000;

pub(super) fn write(report: &Report, options: &Options, out: &mut dyn Write) -> io::Result<()> {
    let title = format!(
        "{}: onehost audit of {}",
        wording::uppercase(report.verdict),
        report.subject
    );
    let mut page = Page::begin(&title, out)?;
    of_fleet(report, options, &mut page)?;
    page.end()
}

pub(super) fn write_fleets(fleets: &[(&Report, &Options)], out: &mut dyn Write) -> io::Result<()> {
    let verdicts = Vec::from_iter(fleets.iter().map(|(it, _)| (it.verdict, &it.subject)));
    let mut page = Page::of_fleets(&verdicts, out)?;
    for (index, (report, options)) in fleets.iter().enumerate() {
        page.begin_fleet(index);
        of_fleet(report, options, &mut page)?;
    }
    page.end()
}

/// Renders one check at a time, so that the whole page is never in memory.
fn of_fleet(report: &Report, options: &Options, page: &mut Page) -> io::Result<()> {
    page.render("top", top(report, options))?;
    let lists_passes = options.all || report.counts.pass <= MAX_LISTED_PASSES;
    let mut checks = Vec::from_iter(wording::by_check(report));
    checks.sort_by_key(|(check, findings)| (findings[0].status, check.entry().severity));
    let mut section = "";
    for (id, findings) in checks {
        let heading = match findings[0].status {
            Status::Pass => "Checks that passed everywhere",
            _ => "Findings",
        };
        let mut values = check(id, &findings, report, lists_passes);
        values["heading"] = json!((heading != section).then_some(heading));
        section = heading;
        page.render("check", values)?;
    }
    let worst = wording::by_check(report)
        .into_iter()
        .map(|(check, all)| (check, all[0].status));
    page.render("controls", controls::values(&worst.collect()))?;
    page.render("bottom", bottom(report))
}

fn top(report: &Report, options: &Options) -> Value {
    json!({
        "verdict": report.verdict,
        "heading": wording::uppercase(report.verdict),
        "counts": report.counts,
        "badges": badges(report.counts),
        "coverage": wording::coverage(report),
        "cautions": wording::cautions(report),
        "not_examined": Vec::from_iter(report.not_examined.iter().take(OMISSIONS_IN_HEADER)),
        "map": map::values(report),
        "blast_radius": options.blast_radius.as_ref().map(diagram::values),
    })
}

fn bottom(report: &Report) -> Value {
    let access = wording::principals(report).into_iter().map(
        |it| json!({ "principal": it.principal, "own": it.own, "lines": wording::access_lines(it) }),
    );
    json!({
        "waivers": wording::waivers(report),
        "access": Value::from_iter(access),
        "limits": wording::limits(report),
    })
}

fn badges(counts: Counts) -> Value {
    let all = [
        (Status::Fail, counts.fail, "failed"),
        (Status::Unknown, counts.unknown, "unknown"),
        (Status::Waived, counts.waived, "waived"),
        (Status::Deferred, counts.deferred, "deferred"),
        (Status::Pass, counts.pass, "passed"),
    ];
    (all.into_iter().filter(|(_, count, _)| *count > 0))
        .map(|(status, count, word)| json!({ "status": status, "count": number(count), "word": word }))
        .collect()
}

/// Each name is split before its parenthesis, where a line may break.
fn names(names: &[impl AsRef<str>], noun: &str) -> Value {
    let spans = |name: &str| {
        let mut parts = name.split(" (");
        let first = parts.next().map(str::to_owned);
        Value::from_iter(first.into_iter().chain(parts.map(|it| format!("({it}"))))
    };
    json!({
        "summary": (names.len() > UNFOLDED_NAMES).then(|| count_of(names.len(), noun)),
        "names": Value::from_iter(names.iter().map(|it| spans(it.as_ref()))),
    })
}

/// `findings` are the check's own, worst first.
fn check(id: Check, findings: &[&Finding], report: &Report, lists_passes: bool) -> Value {
    let (entry, worst) = (id.entry(), findings[0].status);
    let counts = Counts::of(findings.iter().copied());
    let (others, passes) = findings.split_at(findings.len() - counts.pass);
    let needs_fix = counts.fail + counts.waived > 0;
    let terms = [
        (
            "Fix",
            if needs_fix {
                id.fix(report.subject.mode())
            } else {
                ""
            },
        ),
        ("Why", &entry.why),
        ("Passes when", &entry.passes),
        ("Controls", &wording::controls_in_brief(id)),
    ];
    let terms = (terms.iter().filter(|(_, text)| !text.is_empty()))
        .map(|(term, text)| json!({ "term": term, "spans": code_spans(text) }));
    json!({
        "id": id,
        "title": entry.title,
        "severity": entry.severity,
        "worst": worst,
        "open": worst < Status::Deferred,
        "badges": badges(counts),
        "others": grouped(others, report),
        "passed": (counts.pass > 0).then(|| number(counts.pass)),
        "passes": (counts.pass > 0 && lists_passes).then(|| grouped(passes, report)),
        "terms": Value::from_iter(terms),
    })
}

/// Splits the catalogue's text at its backticks, which mark code.
fn code_spans(text: &str) -> Value {
    let parts = text.split('`').enumerate();
    parts
        .map(|(index, text)| json!({ "text": text, "code": index % 2 == 1 }))
        .collect()
}

/// Findings that say the same are shown once, with all their resources.
fn grouped(findings: &[&Finding], report: &Report) -> Value {
    let mut groups: BTreeMap<_, Vec<String>> = BTreeMap::new();
    for finding in findings {
        let (lines, qualifiers) = (
            wording::lines(finding),
            wording::qualifiers(finding, report),
        );
        let key = (finding.status, lines, finding.basis, qualifiers);
        groups
            .entry(key)
            .or_default()
            .push(wording::resource(finding));
    }
    let mut groups = groups.into_iter().map(|(key, resources)| {
        let (status, lines, basis, mut qualifiers) = key;
        qualifiers.extend(match (status, basis) {
            (Status::Unknown | Status::Deferred, _) => None,
            (_, Basis::Guest) => Some("rests on the host's own word".into()),
            (_, Basis::ControlPlane) => Some("rests on the control plane".into()),
        });
        json!({
            "status": status,
            "resources": names(&resources, "resource"),
            "lines": lines,
            "aside": qualifiers.join(" · "),
        })
    });
    let shown = Value::from_iter(groups.by_ref().take(UNFOLDED_FINDINGS));
    let folded_count = number(groups.len());
    json!({ "shown": shown, "folded_count": folded_count, "folded": Value::from_iter(groups) })
}
