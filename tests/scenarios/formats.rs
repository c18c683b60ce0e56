//! What this version does with the formats of earlier and later ones. See docs/reference/formats.md.

use std::fs;

use onehost_core::model::tags::Tags;
use onehost_core::provision::resource::Kind;

use crate::harness::{Site, assert_keeps_format_1, findings, repository, text};

const FORMAT_TAG: &str = "onehost:format";
const UPGRADE: &str = "upgrade onehost";

/// Over a fleet's life. The tests of `sandbox preview`, `pool install` and `trial` check theirs.
#[test]
fn results_keep_every_field_of_format_1() {
    let site = Site::empty();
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
    site.ok(&format!("sandbox cp fleet.yaml {id}:hello.txt"));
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
    site.intrude(&host);
    keep("audit", "--save-evidence after.json", 1);
    keep("audit diff", "before.json after.json", 1);
    keep("audit explain", "one-container", 0);
    keep("host quarantine", &host, 0);
    keep("host retire", &format!("{host} --yes"), 0);
    let vpc = site.account().resources.id("vpc/hosts");
    tag(&site, &vpc, "team", "other");
    keep("drift", "", 1);
    keep("destroy", "--yes --delete-sandboxes", 0);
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

/// Changes the tags of anything in EC2, behind onehost's back.
fn retag(site: &Site, id: &str, change: impl FnOnce(&mut Tags)) {
    let mut account = site.account();
    change(match id.split_once('-').unwrap().0 {
        "i" => &mut account.machine(&id.parse().unwrap()).description.tags,
        "ami" => &mut account.image(&id.parse().unwrap()).description.tags,
        "vpc" => account.resources.tags_mut(Kind::Vpc, id),
        "sg" => account.resources.tags_mut(Kind::SecurityGroup, id),
        _ => account.resources.tags_mut(Kind::LaunchTemplate, id),
    });
}

fn tag(site: &Site, id: &str, key: &str, value: &str) {
    retag(site, id, |tags| drop(tags.insert(key.into(), value.into())));
}

/// Runs `work` while `resource` has a newer format, and requires that nothing was changed.
fn while_newer(site: &Site, resource: &str, work: impl FnOnce()) {
    tag(site, resource, FORMAT_TAG, "2");
    assert_eq!(site.writes_during(work), [""; 0], "{resource}");
    retag(site, resource, |tags| drop(tags.remove(FORMAT_TAG)));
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

    let [vpc, group, template] = ["vpc/hosts", "security-group/hosts", "launch-template/host"]
        .map(|address| site.account().resources.id(address));
    for resource in [&vpc, &group, &blank] {
        while_newer(&site, resource, || {
            site.run("plan").exits(3).prints(UPGRADE);
            refuses(resource, &["apply --yes", destroy]);
        });
    }
    for resource in [&vpc, &template, &blank] {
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
        tag(&site, resource, FORMAT_TAG, "2");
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

    tag(&site, &blank, FORMAT_TAG, "1");
    site.ok("pool run --once");
    assert_ne!(site.state_of(&blank), "running");

    let while_parameter_is_newer = |name: &str, cause: &str, lines: &[&str]| {
        let name = format!("/onehost/demo/{name}");
        let put = |value: &str| site.account().resources.put_parameter(&name, value);
        let before = site.account().resources.parameters[&name].0.clone();
        put(r#"{"schema": 2}"#);
        site.assert_no_writes(|| refuses(cause, lines));
        put(&before);
    };
    let promote = format!("image promote {image}");
    let lines = [&promote, "image rollback", destroy];
    while_parameter_is_newer("image-history", "image-history", &lines);
    while_parameter_is_newer("config", "a newer onehost", &["apply --yes", destroy]);

    let stop = format!("sandbox stop {sandbox}");
    refuses_after_writing_the_ledger(&owned, &[&stop, "pool recover --yes"]);
}
