//! One page with no script and no outside resource.

use std::collections::BTreeMap;
use std::io::{self, Write};

use super::Options;
use super::escape::markup;
use super::map::{Cell, Column, Map};
use super::wording::{self, many, number};
use crate::audit::{Basis, Counts, Finding, Report, Status};
use crate::model::assets;
use crate::model::checks::Check;

/// More than this of anything is folded away.
const UNFOLDED: usize = 10;
const NAMES: usize = 3;
/// With more passes than this, they are only counted, short of `--all`.
const MOST_PASSES: usize = 2000;

pub fn write(report: &Report, options: &Options, out: &mut dyn Write) -> io::Result<()> {
    writeln!(
        out,
        r#"<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{}: onehost audit of {}</title>
<style>{}</style></head><body>"#,
        wording::loud(report.verdict),
        markup(&report.subject.to_string()),
        assets::template("report/page.css"),
    )?;
    verdict(report, out)?;
    writeln!(out, "<main>")?;
    map(&Map::of(report), out)?;
    if let Some(diagram) = &options.blast_radius {
        writeln!(
            out,
            r#"<h2>Blast radius</h2><figure class="scroll">{diagram}</figure>"#
        )?;
    }
    checks(
        report,
        options.all || report.counts.pass <= MOST_PASSES,
        out,
    )?;
    list("Waivers", &wording::waivers(report), out)?;
    access(report, out)?;
    list("Limits", &wording::limits(report), out)?;
    writeln!(
        out,
        "</main><footer>onehost {}</footer></body></html>",
        wording::VERSION
    )
}

/// A word and a sign as well as a colour.
fn badge(status: Status, text: &str) -> String {
    format!(r#"<span class="badge {status}">{text}</span>"#)
}

fn badges(counts: Counts) -> String {
    let all = [
        (Status::Fail, counts.fail, "failed"),
        (Status::Unknown, counts.unknown, "unknown"),
        (Status::Waived, counts.waived, "waived"),
        (Status::Deferred, counts.deferred, "deferred"),
        (Status::Pass, counts.pass, "passed"),
    ];
    (all.into_iter().filter(|(_, count, _)| *count > 0))
        .map(|(status, count, word)| badge(status, &format!("{} {word}", number(count))) + " ")
        .collect()
}

fn verdict(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let counts = report.counts;
    let meaning = match report.verdict {
        Status::Fail => "At least one check failed.",
        Status::Pass if counts.deferred + counts.waived == 0 => "Every check that was run passed.",
        Status::Pass => "Nothing else failed. What is waived or deferred has not passed.",
        _ => "No failure was seen, but the evidence is incomplete. This is not a pass.",
    };
    writeln!(
        out,
        r#"<header class="{}"><div><h1>{}</h1><p class="meaning">{meaning}</p><p>{}</p><p>{}.</p>"#,
        report.verdict,
        wording::loud(report.verdict),
        badges(counts),
        markup(&wording::coverage(report)),
    )?;
    let unexamined = report
        .not_examined
        .iter()
        .map(|what| format!("Not examined: {what}."));
    for caution in wording::cautions(report)
        .into_iter()
        .chain(unexamined.take(NAMES))
    {
        writeln!(out, r#"<p class="caution">{}</p>"#, markup(&caution))?;
    }
    writeln!(out, "</div></header>")
}

fn names(names: &[impl AsRef<str>], noun: &str) -> String {
    // A line may break between a host's id and its sandbox's, and should not inside either.
    let words = |name: &str| markup(name).replace(" (", "</span> <span>(");
    let each: String = names
        .iter()
        .map(|it| format!("<code><span>{}</span></code> ", words(it.as_ref())))
        .collect();
    match names.len() {
        ..=NAMES => format!(r#"<div class="names">{each}</div>"#),
        count => format!(
            r#"<details><summary>{}</summary><div class="names">{each}</div></details>"#,
            many(count, noun)
        ),
    }
}

fn map(map: &Map, out: &mut dyn Write) -> io::Result<()> {
    write!(
        out,
        r#"<h2>Hosts and promises</h2><div class="scroll"><table class="map"><thead><tr><td></td>"#
    )?;
    for column in &map.columns {
        let name = column.map_or("other checks".into(), |it| it.to_string());
        write!(out, r#"<th scope="col"><span>{name}</span></th>"#)?;
    }
    writeln!(out, "</tr></thead><tbody>")?;
    let mut row = |name: &str, cells: &BTreeMap<Column, Cell>| {
        write!(out, r#"<tr><th scope="row">{name}</th>"#)?;
        for column in &map.columns {
            match cells.get(column) {
                None => write!(
                    out,
                    r#"<td><span class="none" title="no finding">–</span></td>"#
                ),
                Some(cell) if cell.status == Status::Pass && map.unproven.contains(column) => {
                    write!(
                        out,
                        r#"<td><span class="none unproven">unproven</span></td>"#
                    )
                }
                Some(Cell { status, check }) => {
                    write!(
                        out,
                        r##"<td><a class="badge {status}" href="#{check}">{status}</a></td>"##
                    )
                }
            }?;
        }
        writeln!(out, "</tr>")
    };
    row("<b>Overall</b>", &map.overall)?;
    if !map.shared.is_empty() {
        row("What the hosts share", &map.shared)?;
    }
    for alike in &map.rows {
        row(&names(&alike.hosts, "host"), &alike.cells)?;
    }
    writeln!(
        out,
        r#"</tbody></table></div><p class="aside">Each cell is the worst finding of the checks behind that promise, and hosts
with the same cells share a row. A dash means that there is no finding, which is not a pass. Unproven (○) means that some of the promise's checks were not run.</p>"#
    )
}

fn checks(report: &Report, with_passes: bool, out: &mut dyn Write) -> io::Result<()> {
    let mut checks = Vec::from_iter(wording::by_check(report));
    checks.sort_by_key(|(check, findings)| (findings[0].status, check.entry().severity));
    let is_clean = |findings: &[&Finding]| findings[0].status == Status::Pass;
    for alike in checks.chunk_by(|a, b| is_clean(&a.1) == is_clean(&b.1)) {
        let heading = if is_clean(&alike[0].1) {
            "Checks that passed everywhere"
        } else {
            "Findings"
        };
        writeln!(out, "<h2>{heading}</h2>")?;
        for (check, findings) in alike {
            self::check(*check, findings, report, with_passes, out)?;
        }
    }
    Ok(())
}

fn check(
    check: Check,
    findings: &[&Finding],
    report: &Report,
    with_passes: bool,
    out: &mut dyn Write,
) -> io::Result<()> {
    let (entry, worst) = (check.entry(), findings[0].status);
    writeln!(
        out,
        r#"<details class="check {worst}" id="{check}"{}><summary><span class="title">{} <small><code>{check}</code> {}</small></span><span>{}</span></summary>"#,
        if worst < Status::Deferred {
            " open"
        } else {
            ""
        },
        markup(&entry.title),
        entry.severity,
        badges(Counts::of(findings.iter().copied())),
    )?;
    let (others, passes) =
        findings.split_at(findings.partition_point(|it| it.status != Status::Pass));
    evidence(others, report, out)?;
    if with_passes && !passes.is_empty() {
        let open = if others.is_empty() { " open" } else { "" };
        writeln!(
            out,
            r#"<details class="more"{open}><summary>{} passed</summary>"#,
            number(passes.len())
        )?;
        evidence(passes, report, out)?;
        writeln!(out, "</details>")?;
    } else if !passes.is_empty() {
        writeln!(
            out,
            r#"<p class="aside">{} passed. <code>--all</code> lists them.</p>"#,
            number(passes.len())
        )?;
    }
    let is_broken = findings
        .iter()
        .any(|it| matches!(it.status, Status::Fail | Status::Waived));
    let fix = if is_broken { entry.fix.as_str() } else { "" };
    let controls = wording::controls_in_brief(check);
    write!(out, "<dl>")?;
    for (term, text) in [
        ("Fix", fix),
        ("Why", &entry.why),
        ("Passes when", &entry.passes),
        ("Controls", &controls),
    ] {
        if !text.is_empty() {
            write!(out, "<dt>{term}</dt><dd>{}</dd>", prose(text))?;
        }
    }
    writeln!(out, "</dl></details>")
}

/// The catalogue's own text, whose backticks mark code.
fn prose(text: &str) -> String {
    let part = |(index, part)| match index % 2 {
        0 => markup(part),
        _ => format!("<code>{}</code>", markup(part)),
    };
    text.split('`').enumerate().map(part).collect()
}

/// Findings that say the same stand together.
fn evidence(findings: &[&Finding], report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let mut alike: BTreeMap<_, Vec<String>> = BTreeMap::new();
    for finding in findings {
        let said = (
            finding.status,
            wording::lines(finding),
            finding.basis,
            wording::asides(finding, report),
        );
        alike
            .entry(said)
            .or_default()
            .push(wording::resource(finding));
    }
    let total = alike.len();
    for (index, ((status, lines, basis, asides), resources)) in alike.into_iter().enumerate() {
        if index == UNFOLDED {
            writeln!(
                out,
                r#"<details class="more"><summary>{} more</summary>"#,
                number(total - index)
            )?;
        }
        let (badge, names) = (
            badge(status, &status.to_string()),
            names(&resources, "resource"),
        );
        write!(
            out,
            r#"<div class="finding"><div>{badge}</div>{names}<div>"#
        )?;
        for line in lines {
            write!(out, "<p>{}</p>", markup(line))?;
        }
        let word = match (status, basis) {
            (Status::Unknown | Status::Deferred, _) => None,
            (_, Basis::Guest) => Some("rests on the host's own word".into()),
            (_, Basis::ControlPlane) => Some("rests on the control plane".into()),
        };
        let asides = [asides, Vec::from_iter(word)].concat().join(" · ");
        writeln!(
            out,
            r#"<p class="aside">{}</p></div></div>"#,
            markup(&asides)
        )?;
    }
    if total > UNFOLDED {
        writeln!(out, "</details>")?;
    }
    Ok(())
}

fn access(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let mut entrants = Vec::from_iter(&report.access);
    entrants.sort_by_key(|it| it.own);
    if !entrants.is_empty() {
        writeln!(out, "<h2>Who else can get in</h2>")?;
    }
    for entrant in entrants {
        let (open, whose) = if entrant.own {
            ("", "the fleet's own")
        } else {
            (" open", "")
        };
        let principal = markup(&entrant.principal);
        write!(
            out,
            r#"<details class="check"{open}><summary><code class="title">{principal}</code><small>{whose}</small></summary>"#
        )?;
        items(&wording::ways_in(entrant), out)?;
        writeln!(out, "</details>")?;
    }
    Ok(())
}

fn list(heading: &str, lines: &[String], out: &mut dyn Write) -> io::Result<()> {
    if lines.is_empty() {
        return Ok(());
    }
    writeln!(out, "<h2>{heading}</h2>")?;
    items(lines, out)
}

fn items(lines: &[String], out: &mut dyn Write) -> io::Result<()> {
    let items: String = lines
        .iter()
        .map(|line| format!("<li>{}</li>", markup(line)))
        .collect();
    writeln!(out, "<ul>{items}</ul>")
}
