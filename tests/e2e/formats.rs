//! What this version does with the formats of earlier and later ones. See docs/reference/formats.md.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::harness::{INTRUDER, Site, findings, repository, text};

const UPGRADE: &str = "upgrade onehost";

/// Adds each field's path, alone and with its type. A null says nothing of the type.
fn fields(path: &str, value: &Value, found: &mut BTreeSet<String>) {
    found.insert(path.into());
    let kind = match value {
        Value::Null => return,
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(items) => {
            for item in items {
                fields(&format!("{path}[]"), item, found);
            }
            "array"
        }
        Value::Object(members) => {
            for (key, member) in members {
                // Which zones have hosts is left to chance.
                let key = if path.ends_with(".zones") { "*" } else { key };
                fields(&format!("{path}.{key}"), member, found);
            }
            "object"
        }
    };
    found.insert(format!("{path}: {kind}"));
}

/// Over a fleet's life. The tests of `sandbox preview`, `pool install` and `trial` check theirs.
#[test]
fn results_keep_every_field_of_format_1() {
    let site = Site::replay();
    site.configure("pool: {warm: 2, max: 2}");
    let keep = |command: &str, arguments: &str, code: i32| {
        let result = site.json(&format!("{command} {arguments}"), code);
        assert_keeps_format_1(command, &result);
        result
    };
    keep("plan", "", 0);
    keep("apply", "--yes", 0);
    keep("doctor", "", 0);
    let image = text(&keep("image build", "--promote", 0)["id"]);
    keep("image list", "", 0);
    keep("image packages", &image, 0);
    keep("image promote", &image, 0);
    keep("image prune", "--yes", 0);
    keep("pool run", "--once", 0);
    let sandbox = keep("sandbox create", "", 0);
    let (id, host) = (text(&sandbox["id"]), text(&sandbox["instance_id"]));
    keep("sandbox exec", &format!("{id} -- echo hello"), 0);
    keep("sandbox jobs", &id, 0);
    keep("sandbox cp", &format!("{id}:hello.txt hello.txt"), 0);
    keep("sandbox ls", &id, 0);
    keep("sandbox list", "", 0);
    let token = text(&keep("token create", "--owner red --note build --expires 1h", 0)["id"]);
    keep("token revoke", &token, 0);
    keep("token list", "", 0);
    keep("pool status", "", 0);
    keep("host list", "", 0);
    keep("blast-radius", "", 0);
    site.ok("audit --save-evidence before.json");
    site.ok("audit --save-evidence again.json");
    site.ok("audit diff before.json again.json")
        .prints("Nothing changed");
    site.ok(&format!("lab exec {host} -- {INTRUDER}"));
    keep("audit", "--save-evidence after.json", 1);
    keep("audit diff", "before.json after.json", 1);
    keep("audit explain", "one-container", 0);
    keep("host quarantine", &host, 0);
    keep("host retire", &format!("{host} --yes"), 0);
    tag(&site, &site.vpc(), "team", "other");
    keep("drift", "", 1);
    keep("destroy", "--yes --delete-sandboxes", 0);
}

/// Requires that `today` has every field of the fixture's result of `command`.
#[track_caller]
pub fn assert_keeps_format_1(command: &str, today: &Value) {
    // What the fixture of a later format is copied from.
    let copies = Path::new(env!("CARGO_TARGET_TMPDIR")).join("results");
    fs::create_dir_all(&copies).unwrap();
    fs::write(
        copies.join(format!("{command}.json")),
        format!("{today:#}\n"),
    )
    .unwrap();
    let fixture = fs::read(repository().join("tests/fixtures/formats/results-1.json")).unwrap();
    let fixture: Value = serde_json::from_slice(&fixture).unwrap();
    let [mut promised, mut given] = [BTreeSet::new(), BTreeSet::new()];
    fields("", &fixture[command], &mut promised);
    fields("", today, &mut given);
    assert!(
        promised.contains(".schema: number"),
        "the fixture lacks {command}"
    );
    let lost: Vec<_> = promised.difference(&given).collect();
    assert!(
        lost.is_empty(),
        "the result of {command} has lost {lost:#?}"
    );
}

#[test]
fn newer_evidence_is_neither_judged_nor_compared() {
    let site = Site::offline();
    let old = fs::read(repository().join("tests/fixtures/formats/evidence-1.json")).unwrap();
    site.write("old.json", old);
    site.write("new.json", r#"{"schema": 2, "sealed": "?"}"#);
    site.ok("audit diff old.json old.json");
    for line in [
        "audit diff old.json new.json",
        "audit diff new.json old.json",
        "audit --evidence new.json",
        "blast-radius --evidence new.json",
    ] {
        site.run(line).exits(2).says("new.json").says(UPGRADE);
    }
}

fn tag(site: &Site, resource: &str, key: &str, value: &str) {
    site.ec2(&format!(
        "CreateTags ResourceId.1={resource} Tag.1.Key={key} Tag.1.Value={value}"
    ));
}

/// Runs `work` while `resource` has a newer format, and requires that nothing was changed.
fn while_newer(site: &Site, resource: &str, work: impl FnOnce()) {
    tag(site, resource, "onehost:format", "2");
    assert_eq!(site.writes_during(work), [""; 0], "{resource}");
    site.ec2(&format!(
        "DeleteTags ResourceId.1={resource} Tag.1.Key=onehost:format"
    ));
}

#[test]
fn what_a_newer_onehost_has_written_is_left_alone() {
    let site = Site::filled("pool: {warm: 2, max: 2}");
    let (sandbox, owned) = site.claim();
    site.ok(&format!("sandbox exec {sandbox} -- echo hello"));
    let blank = site.hosts("ready").remove(0);
    let image = text(&site.json("pool status", 0)["image"]);
    // From here on, the pool would terminate the blank host, and `apply` would tag everything.
    site.configure("pool: {warm: 0, max: 2}\ntags: {team: platform}");
    let refuses = |resource: &str, lines: &[&str]| {
        for line in lines {
            site.run(line).exits(4).says(resource).says(UPGRADE);
        }
    };
    let destroy = "destroy --yes --delete-sandboxes";

    for resource in [&site.vpc(), &site.group("onehost-demo-hosts"), &blank] {
        while_newer(&site, resource, || {
            site.run("plan").exits(3).prints(UPGRADE);
            refuses(resource, &["apply --yes", destroy]);
        });
    }
    for resource in [&site.vpc(), &site.template(), &blank] {
        while_newer(&site, resource, || {
            site.run("audit --cloud-only").exits(3).prints(UPGRADE);
        });
    }
    while_newer(&site, &blank, || {
        let retire = format!("host retire {blank} --yes");
        refuses(&blank, &["sandbox create", &retire]);
    });
    while_newer(&site, &owned, || {
        refuses(&owned, &[&format!("sandbox delete {sandbox}")]);
    });
    while_newer(&site, &image, || {
        refuses(&image, &["image prune --yes", destroy])
    });

    let refuses_after_writing_the_ledger = |resource: &str, lines: &[&str]| {
        tag(&site, resource, "onehost:format", "2");
        let writes = site.writes_during(|| refuses(resource, lines));
        assert!(
            writes.iter().all(|it| it.starts_with("dynamodb:")),
            "{writes:?}"
        );
    };
    // A manager writes its lease before it looks.
    refuses_after_writing_the_ledger(&blank, &["pool run --once"]);
    let report = site.json("audit", 3);
    assert!(
        findings(&report, "never-reused", "pass")
            .iter()
            .all(|it| it["resource"] != *blank)
    );

    tag(&site, &blank, "onehost:format", "1");
    site.ok("pool run --once");
    assert_ne!(site.state_of(&blank), "running");

    let while_parameter_is_newer = |name: &str, cause: &str, lines: &[&str]| {
        let name = format!("/onehost/demo/{name}");
        let put = |value: &str| {
            let request =
                json!({"Name": name, "Value": value, "Type": "String", "Overwrite": true});
            site.call("ssm:PutParameter", request);
        };
        let before = site.call("ssm:GetParameter", json!({ "Name": name }));
        put(r#"{"schema": 2}"#);
        assert_eq!(site.writes_during(|| refuses(cause, lines)), [""; 0]);
        put(&text(&before["Parameter"]["Value"]));
    };
    let promote = format!("image promote {image}");
    let lines = [&promote, "image rollback", destroy];
    while_parameter_is_newer("image-history", "image-history", &lines);
    while_parameter_is_newer("config", "a newer onehost", &["apply --yes", destroy]);

    let stop = format!("sandbox stop {sandbox}");
    refuses_after_writing_the_ledger(&owned, &[&stop, "pool recover --yes"]);
}
