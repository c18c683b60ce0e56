//! `usage`, and sandboxes by owner.

use onehost_core::model::ledger::day_of;
use serde_json::json;

use crate::harness::{Site, items, minutes, text};

fn create(site: &Site, options: &str) -> String {
    site.claim_with(&format!("--lifetime 90d {options}")).0
}

#[test]
fn hours_and_cost_are_given_by_owner_in_each_format() {
    let site = Site::baked("pool: {warm: 0}");
    let first_day = day_of(site.account().now());
    let (deleted, stopped) = (create(&site, "--owner ann"), create(&site, "--owner bob"));
    create(&site, "");
    site.ok(&format!("sandbox stop {stopped}"));
    // Past the end of a month, so that the record of the deleted one is under another.
    site.sleep(minutes(1000 * 60));
    site.ok(&format!("sandbox delete {deleted}"));
    site.sleep(minutes(100 * 60));

    let line = format!("usage --since {first_day}");
    let usage = site.json(&line, 0);
    let whole = |it: &serde_json::Value| it.as_f64().unwrap().round();
    let rows = items(&usage["owners"]).map(|it| {
        json!([
            it["owner"],
            whole(&it["running_hours"]),
            whole(&it["stopped_hours"]),
            whole(&it["usd"])
        ])
    });
    // An m7i.large is $0.1008 an hour, and 30 GiB are $2.40 for 730 hours.
    assert_eq!(
        Vec::from_iter(rows),
        [
            json!([null, 1100.0, 0.0, 115.0]),
            json!(["ann", 1000.0, 0.0, 104.0]),
            json!(["bob", 0.0, 1100.0, 4.0])
        ]
    );
    assert_eq!(
        (&usage["total"]["hosts"], &usage["blank"]["hosts"]),
        (&json!(3), &json!(3))
    );
    site.ok(&line).prints("(no owner)").prints("$104.09");

    let day = first_day.tomorrow().unwrap();
    let table = site
        .ok(&format!("usage --since {day} --until {day} --format csv"))
        .stdout;
    assert_eq!(
        Vec::from_iter(
            table
                .split_terminator("\r\n")
                .map(|it| it.replace(&format!("{day},"), ""))
        ),
        [
            "since,until,kind,owner,hosts,running_hours,stopped_hours,usd",
            "sandboxes,,1,24.000,0.000,2.50",
            "sandboxes,ann,1,24.000,0.000,2.50",
            "sandboxes,bob,1,0.000,24.000,0.08",
            "blank,,0,0.000,0.000,0.00",
        ]
    );
}

#[test]
fn a_type_with_no_price_is_named_and_a_bad_period_is_refused() {
    let site = Site::baked("pool: {warm: 0}\nhost: {instance_types: [c7i.large]}");
    let today = day_of(site.account().now());
    create(&site, "");
    site.sleep(minutes(60));
    site.ok(&format!("usage --since {today}"))
        .says("no price for c7i.large");
    for (period, why) in [
        ("2999-01-01".to_owned(), "is after today"),
        (format!("{today} --until 2001-01-01"), "is after --until"),
        ("1970-01-01".into(), "more than 10 years ago"),
        ("2026-02-30".into(), "a day that exists"),
        (format!("{today}T12:00"), "YYYY-MM-DD"),
    ] {
        site.run(&format!("usage --since {period}"))
            .exits(2)
            .says(why);
    }
}

#[test]
fn sandboxes_are_listed_with_their_owners_and_by_them() {
    let site = Site::baked("pool: {warm: 0}");
    let (anns, _, _) = (
        create(&site, "--owner ann"),
        create(&site, "--owner bob"),
        create(&site, ""),
    );
    let listing = site.ok("sandbox list").stdout;
    assert_eq!(
        Vec::from_iter(
            listing
                .lines()
                .map(|it| it.split_whitespace().nth_back(1).unwrap())
        ),
        ["OWNER", "ann", "bob", "-"]
    );
    let listed = site.json("sandbox list --owner ann", 0);
    let [only] = Vec::from_iter(items(&listed["sandboxes"]))
        .try_into()
        .unwrap();
    assert_eq!(only["id"], anns);
    let tag = site.machine(&text(&only["instance_id"]), |it| {
        it.description.tags["onehost:owner"].clone()
    });
    assert_eq!(tag, "ann");
}
