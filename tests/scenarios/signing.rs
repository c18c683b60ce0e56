//! Signed evidence and reports, `verify`, and files that have been edited.

use base64::prelude::{BASE64_STANDARD, Engine};
use onehost_core::audit::survey::Fingerprint;
use serde_json::{Value, json};

use crate::harness::{Site, error, findings, items, text};

type Edit<'a> = &'a dyn Fn(&mut Value);

/// Evidence of two hosts, of which one fails. Returns that one.
fn failing_evidence(site: &Site) -> String {
    let host = site.hosts("ready").remove(0);
    site.intrude(&host);
    site.run("audit --save-evidence real.json").exits(1);
    site.write("fleet.pem", site.ok("public-key").stdout);
    host
}

/// Writes forged.json: real.json after `edit`, with its digest computed again.
fn forge(site: &Site, is_signed: bool, edit: impl FnOnce(&mut Value)) {
    let mut file: Value = serde_json::from_str(&site.read("real.json")).unwrap();
    edit(&mut file["evidence"]);
    file["sha256"] = Fingerprint::of_json(&file["evidence"]).sha256.into();
    let is_kept = |key: &str| is_signed || ["evidence", "schema", "sha256"].contains(&key);
    file.as_object_mut().unwrap().retain(|key, _| is_kept(key));
    site.write("forged.json", file.to_string());
}

fn cut(evidence: &mut Value, host: &str) {
    evidence["hosts"]
        .as_array_mut()
        .unwrap()
        .retain(|it| it["id"] != host);
}

fn redate(evidence: &mut Value) {
    (evidence["started_at"], evidence["finished_at"]) =
        (json!("2026-06-01T00:00:00Z"), json!("2026-06-01T00:00:09Z"));
}

#[test]
fn evidence_with_its_failing_host_cut_and_its_date_and_account_changed_is_refused() {
    let site = Site::filled("pool: {warm: 2}");
    let host = failing_evidence(&site);
    let signer = &site.json("verify real.json --key fleet.pem", 0)["signer"];
    assert_eq!(
        (&signer["account"], &signer["onehost_version"]),
        (&json!("123456789012"), &json!(env!("CARGO_PKG_VERSION")))
    );
    assert!(text(&signer["collector"]).starts_with("arn:aws:"));
    let edit = |evidence: &mut Value| {
        cut(evidence, &host);
        redate(evidence);
        evidence["account"] = "210987654321".into();
    };

    forge(&site, true, edit);
    site.run("verify forged.json --key fleet.pem")
        .exits(1)
        .prints("REFUSED")
        .prints("changed since it was signed");
    site.run("audit --evidence forged.json")
        .exits(2)
        .says("changed since it was signed");
    site.run("audit diff real.json forged.json")
        .exits(2)
        .says("changed since it was signed");
    forge(&site, false, edit);
    site.run("verify forged.json --key fleet.pem")
        .exits(1)
        .prints("it is not signed");
    site.run("audit --evidence forged.json --key fleet.pem")
        .exits(2)
        .says("it is not signed");
    let run = site.run("audit --evidence forged.json");
    assert!(
        run.code != Some(0) && run.stdout.lines().nth(2).unwrap().starts_with("NOT SIGNED"),
        "{run:?}"
    );
}

#[test]
fn each_contradiction_in_an_unsigned_file_is_unknown() {
    let site = Site::filled("pool: {warm: 2}");
    site.ok("audit --save-evidence real.json");
    let host = site.hosts("ready").remove(0);
    let edits: [(&str, Edit); 4] = [
        ("and not that host", &|it| cut(it, &host)),
        ("has a fact from", &redate),
        ("are of the account 123456789012", &|it| {
            it["account"] = "210987654321".into()
        }),
        ("it has a host in us-east-1", &|it| {
            it["region"] = "eu-west-1".into()
        }),
    ];
    for (expected, edit) in edits {
        forge(&site, false, edit);
        let report = site
            .run("--format json audit --evidence forged.json")
            .json();
        let doubts = findings(&report, "evidence-consistent", "unknown");
        assert!(
            report["verdict"] != "pass" && text(&doubts[0]["message"]).contains(expected),
            "{doubts:?}"
        );
    }
    forge(&site, false, |_| ());
    for format in ["text", "html", "csv", "junit", "sarif", "asff", "ocsf"] {
        site.ok(&format!("--format {format} audit --evidence forged.json"))
            .prints("NOT SIGNED");
    }
    assert_eq!(
        site.json("audit --evidence forged.json", 0)["signature"]["state"],
        "unsigned"
    );
}

#[test]
fn only_the_key_that_is_given_is_trusted_and_no_byte_can_change() {
    let site = Site::filled("pool: {warm: 2}");
    failing_evidence(&site);
    site.make_key("own");
    site.run("audit --save-evidence own.json --sign-key own.key")
        .exits(1);
    site.run("verify own.json --key fleet.pem")
        .exits(1)
        .prints("signed by another key");
    site.ok("verify own.json --key fleet.pem --key own.pem");
    site.run("audit --evidence own.json")
        .exits(1)
        .prints("SIGNER NOT VERIFIED");
    assert_eq!(
        site.json("audit --evidence own.json --key own.pem", 1)["signature"]["state"],
        "verified"
    );

    let file: Value = serde_json::from_str(&site.read("own.json")).unwrap();
    for pointer in ["/payload", "/signatures/0/sig"] {
        let bytes = BASE64_STANDARD
            .decode(text(file.pointer(pointer).unwrap()))
            .unwrap();
        for at in (0..bytes.len()).step_by(29) {
            let (mut changed, mut file) = (bytes.clone(), file.clone());
            changed[at] ^= 1;
            *file.pointer_mut(pointer).unwrap() = BASE64_STANDARD.encode(changed).into();
            site.write("changed.json", file.to_string());
            site.run("verify changed.json --key own.pem").exits(1);
        }
    }

    for (line, cause) in [
        ("verify own.json --key own.key", "BEGIN PUBLIC KEY"),
        (
            "audit --save-evidence a.json --sign-key own.pem",
            "no private key",
        ),
        (
            "audit --save-evidence own.key --sign-key own.key",
            "both name",
        ),
        ("audit --sign-key own.key", "none is saved"),
    ] {
        site.run(line).exits(2).says(cause);
    }
}

#[test]
fn evidence_is_saved_unsigned_and_says_so_if_the_fleets_key_cannot_be_used() {
    let site = Site::filled("pool: {warm: 1}");
    site.inject(
        "kms:Sign",
        None,
        error("DisabledException", "disabled", 400),
    );
    site.ok("audit --save-evidence saved.json")
        .says("saved.json is not signed");
    site.ok("audit --evidence saved.json").prints("NOT SIGNED");
}

#[test]
fn a_reports_signature_covers_its_file() {
    let site = Site::filled("pool: {warm: 1}");
    site.write("fleet.pem", site.ok("public-key").stdout);
    site.run("--format html report --since 2026-01-01 --output q1.html --signature q1.sig")
        .exits(3);
    let statement = site.json("verify q1.sig --key fleet.pem", 0);
    assert_eq!(statement["content"]["verdict"], "unknown");
    assert_eq!(items(&statement["content"]["fleets"]).count(), 1);
    site.write("moved.html", site.read("q1.html"));
    site.write("q1.html", site.read("q1.html").replace("UNKNOWN", "PASS"));
    site.run("verify q1.sig --key fleet.pem")
        .exits(1)
        .prints("is not the report that was signed");
    site.ok("verify q1.sig --key fleet.pem --report moved.html");
}
