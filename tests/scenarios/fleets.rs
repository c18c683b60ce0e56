//! `--fleets`.

use serde_json::{Value, json};

use crate::harness::{Receiver, Site, items, minutes, text};

const FLEETS: &str = "\
fleets:
  - {name: demo, account: '123456789012', region: us-east-1}
  - {name: absent, account: '123456789012', region: us-east-1}
  - {name: demo, account: '210987654321', region: us-east-1}
";

fn verdicts(result: &Value) -> Vec<String> {
    let each = items(&result["fleets"]).map(|it| {
        format!(
            "{} {} {}",
            text(&it["fleet"]),
            text(&it["account"]),
            text(&it["verdict"])
        )
    });
    each.collect()
}

#[test]
fn a_fleet_that_cannot_be_reached_is_unknown_and_the_others_are_judged() {
    let site = Site::filled("pool: {warm: 1}");
    site.write("fleets.yaml", FLEETS);
    let since = site.account().now();
    site.sleep(minutes(1));
    let expected = [
        "demo 123456789012 pass",
        "absent 123456789012 unknown",
        "demo 210987654321 unknown",
    ];
    let audit = site.json("audit --fleets fleets.yaml --save-evidence saved", 3);
    assert_eq!(verdicts(&audit), expected);
    assert!(
        audit["fleets"][2]["findings"]
            .to_string()
            .contains("the credentials are for the account 123456789012")
    );
    site.ok("audit --evidence saved/demo-123456789012-us-east-1.json");
    let report = format!("report --since {since} --fleets fleets.yaml");
    assert_eq!(verdicts(&site.json(&report, 3)), expected);

    site.intrude(&site.hosts("ready")[0]);
    for format in ["text", "html", "csv", "junit", "sarif", "asff", "ocsf"] {
        let run = site
            .run(&format!("--format {format} audit --fleets fleets.yaml"))
            .exits(1);
        run.prints("one-container")
            .prints("no fleet called absent")
            .prints("210987654321");
    }
    for format in ["text", "html", "csv"] {
        site.run(&format!("--format {format} {report}"))
            .exits(3)
            .prints("no fleet called absent");
    }
    site.make_key("own");
    site.run(&format!("{report} --output all.txt --signature all.sig"))
        .exits(2)
        .says("--sign-key");
    site.run(&format!(
        "{report} --output all.txt --signature all.sig --sign-key own.key"
    ))
    .exits(3);
    site.ok("verify all.sig --key own.pem");
}

#[test]
fn check_posts_one_result_for_all_and_stores_each_in_its_fleet() {
    let site = Site::filled("pool: {warm: 1}");
    site.write("fleets.yaml", FLEETS);
    let receiver = Receiver::start(&site);
    site.command("check --fleets fleets.yaml")
        .env("ONEHOST_WEBHOOK", &receiver.url("200"))
        .run()
        .exits(1);
    let [post] = receiver.received().try_into().unwrap();
    let post = post.json();
    assert_eq!(
        (&post["verdict"], items(&post["fleets"]).count()),
        (&json!("fail"), 3)
    );
    let findings = Vec::from_iter(
        items(&post["findings"]).map(|it| format!("{} {}", text(&it["fleet"]), text(&it["check"]))),
    );
    assert_eq!(
        findings,
        [
            "demo manager-alive",
            "absent fleet-reached",
            "demo fleet-reached"
        ]
    );
    assert_eq!(site.account().locked_objects.len(), 1);
}

#[test]
fn each_fleet_is_reached_in_its_own_role() {
    let site = Site::filled(
        "pool: {warm: 1}\naccess: {principals: [{principal: '123456789012', roles: [reader], external_id: acme}]}",
    );
    site.write("fleets.yaml", "fleets: [{name: demo, account: 123456789012, region: us-east-1, role: reader, external_id: acme}]");
    let calls = site.calls_during(|| drop(site.ok("audit --fleets fleets.yaml")));
    assert!(calls.iter().all(|it| it.action.starts_with("sts:")
        || it.role.as_ref().is_some_and(|it| it.ends_with("-reader"))));
}

#[test]
fn a_bad_list_is_refused_before_any_request() {
    let site = Site::offline();
    let entry = "{name: a, account: '123456789012', region: us-east-1";
    for (file, cause) in [
        (String::new(), "not a map"),
        ("fleets: []".into(), "the list is empty"),
        ("fleets: [{name: a, region: us-east-1}]".into(), "account"),
        (format!("fleets: [{entry}}}, {entry}}}]"), "listed twice"),
        (
            format!("fleets: [{entry}, role: manager}}]"),
            "cannot audit",
        ),
        (format!("fleets: [{entry}, rolle: reader}}]"), "rolle"),
        (
            format!("version: 2\nfleets: [{entry}}}]"),
            "upgrade onehost",
        ),
    ] {
        site.write("fleets.yaml", file);
        site.run("audit --fleets fleets.yaml").exits(2).says(cause);
    }
    site.write("fleets.yaml", FLEETS);
    site.run("--fleet demo audit --fleets fleets.yaml")
        .exits(2)
        .says("leave out");
    site.run("audit --fleets fleets.yaml --local").exits(2);
    assert_eq!(site.account().calls, []);
}
