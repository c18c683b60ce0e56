//! Reports against their formats' schemas.

#[allow(dead_code, reason = "core's tests use the rest")]
#[path = "../../../xtask/core/tests/report/samples.rs"]
mod samples;

use onehost_core::audit::report::Format;
use onehost_core::audit::{Evidence, Status};

use crate::harness::tools::folder;
use crate::harness::{Run, Site, repository};

/// With `good.json`, and `bad.json`, which differs in that one host's hop limit is 2.
fn with_evidence() -> Site {
    let site = Site::offline();
    let good = std::fs::read(repository().join("tests/fixtures/formats/evidence-1.json")).unwrap();
    let mut bad = serde_json::json!(Evidence::load(&good).unwrap());
    bad["hosts"][2]["instance"]["value"]["metadata"]["hop_limit"] = 2.into();
    site.write("good.json", good);
    site.write(
        "bad.json",
        serde_json::from_value::<Evidence>(bad).unwrap().save(),
    );
    site
}

fn validate(site: &Site, files: &[String]) -> Run {
    let mut command = site.program(folder().join("validators/bin/python"));
    command.arg(repository().join("tests/reports/validate.py"));
    command
        .arg(folder().join("schemas/node_modules"))
        .args(files);
    Run::of("validate.py", command.output().unwrap())
}

#[test]
fn every_format_is_valid_and_a_damaged_report_is_not() {
    let site = with_evidence();
    let reports = [
        samples::saying("<a href=\"x\">]]>&\0\x1b\r\n\u{ffff}{0}[a](b)=1,"),
        samples::saying(&"é".repeat(5000)),
        samples::of_fleet(60, |index| {
            [Status::Fail, Status::Unknown, Status::Pass][index % 3]
        }),
        samples::of_fleet(0, |_| Status::Pass),
    ];
    let mut files = Vec::new();
    for (format, name, from, to) in [
        (
            Format::Sarif,
            "sarif",
            r#""level":"warning""#,
            r#""level":"bad""#,
        ),
        (Format::Junit, "junit", "<error ", "<mistake "),
        (
            Format::Asff,
            "asff",
            r#""Description":""#,
            &format!(r#""Description":"{}"#, "x".repeat(1024)),
        ),
        (
            Format::Ocsf,
            "ocsf",
            r#""class_uid":2003"#,
            r#""class_uid":2002"#,
        ),
        (Format::Csv, "csv", "\r\nfinding,", "\r\n"),
        (Format::Html, "html", "</table>", "</table></table>"),
    ] {
        for (index, report) in reports.iter().enumerate() {
            files.push(format!("{index}.{name}"));
            site.write(
                &format!("{index}.{name}"),
                samples::render(format, report, true),
            );
        }
        files.push(format!("saved.{name}"));
        site.run(&format!(
            "audit --evidence bad.json --format {name} --output saved.{name}"
        ))
        .exits(1);
        let damaged = format!("damaged.{name}");
        site.write(&damaged, site.read(&format!("0.{name}")).replace(from, to));
        validate(&site, &[damaged]).exits(1);
    }
    validate(&site, &files).exits(0);
}

#[test]
fn a_report_of_several_fleets_and_a_report_of_a_period_are_valid() {
    let site = Site::filled("pool: {warm: 1, max: 1}");
    site.claim();
    let entry = |name| format!("{{name: {name}, account: '123456789012', region: us-east-1}}");
    site.write(
        "fleets.yaml",
        format!("fleets: [{}, {}]", entry("demo"), entry("absent")),
    );
    let mut files = Vec::new();
    for (command, formats) in [
        ("audit", "sarif junit asff ocsf csv html"),
        ("report --since 2026-01-01", "csv html"),
    ] {
        for format in formats.split(' ') {
            let file = format!("{}.{format}", files.len());
            site.run(&format!(
                "{command} --fleets fleets.yaml --format {format} --output {file}"
            ))
            .exits(3);
            files.push(file);
        }
    }
    validate(&site, &files).exits(0);
}
