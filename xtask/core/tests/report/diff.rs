use onehost_core::audit::report::diff::Diff;
use onehost_core::audit::survey::History;
use onehost_core::audit::{Evidence, Seen};
use serde_json::{Value, json};

/// The running hosts of a fleet that was saved from the lab.
fn saved() -> Evidence {
    let mut evidence = Evidence::load(include_bytes!(
        "../../../../tests/fixtures/formats/evidence-1.json"
    ))
    .unwrap();
    evidence.hosts.retain(|host| host.probe.get().is_ok());
    evidence
}

fn edited(edit: impl FnOnce(&mut Value)) -> Evidence {
    let mut evidence = json!(saved());
    edit(&mut evidence);
    serde_json::from_value(evidence).unwrap()
}

fn with_hop_limit(hops: u32) -> Evidence {
    edited(|it| it["hosts"][0]["instance"]["value"]["metadata"]["hop_limit"] = hops.into())
}

fn told(before: &Evidence, after: &Evidence) -> ((bool, bool), String) {
    let (diff, mut text) = (Diff::between(before, after), Vec::new());
    diff.write_text(true, &mut text).unwrap();
    (
        (diff.new_failures, diff.new_gaps),
        String::from_utf8(text).unwrap(),
    )
}

#[test]
fn a_new_failure_is_shown_with_the_fact_behind_it() {
    let (worse, text) = told(&saved(), &with_hop_limit(2));
    let host = saved().hosts[0].name();
    assert_eq!(worse, (true, false));
    assert!(
        text.contains(&format!("{host} imdsv2: pass -> fail")),
        "{text}"
    );
    assert!(
        text.ends_with(&format!(
            "1 fact changed\n  {host} instance.metadata.hop_limit: 1 -> 2\n"
        )),
        "{text}"
    );
}

#[test]
fn only_a_change_for_the_worse_counts() {
    let mut silent = saved();
    silent
        .hosts
        .iter_mut()
        .for_each(|host| host.probe = Seen::Gap("silent".into()));
    let cloud_only = Evidence {
        cloud_only: true,
        ..saved()
    };
    let mut with_history = saved();
    with_history.survey.history = Some(History {
        since: with_history.started_at,
        sessions_only: false,
        commands: Seen::Value(Vec::new()),
        sessions: Seen::Value(Vec::new()),
    });
    for (before, after, expected) in [
        (with_history, saved(), (false, true)),
        (with_hop_limit(2), with_hop_limit(2), (false, false)),
        (with_hop_limit(2), saved(), (false, false)),
        (with_hop_limit(2), with_hop_limit(3), (true, false)),
        (saved(), silent.clone(), (false, true)),
        (silent.clone(), silent, (false, false)),
        (saved(), cloud_only, (false, true)),
    ] {
        let (worse, text) = told(&before, &after);
        assert_eq!(worse, expected, "{text}");
    }
}

#[test]
fn hosts_come_and_go_and_order_is_no_change() {
    let (mut fewer, mut reversed) = (saved(), saved());
    let gone = fewer.hosts.remove(0).name();
    assert!(
        told(&saved(), &fewer)
            .1
            .contains(&format!("1 host went\n  {gone}\n"))
    );
    assert!(
        told(&fewer, &saved())
            .1
            .contains(&format!("1 host came\n  {gone}\n"))
    );
    reversed.hosts.reverse();
    assert!(told(&saved(), &reversed).1.ends_with("Nothing changed.\n"));
}

#[test]
fn members_of_lists_are_matched_by_name_or_by_value_and_stay_text() {
    let after = edited(|it| {
        let facts = &mut it["hosts"][0]["probe"]["value"];
        let mounts = facts["host_mounts"]["ok"]["items"].as_array_mut().unwrap();
        mounts.reverse();
        mounts.pop();
        facts["containers"]["ok"]["items"][0]["name"] = "\u{9b}2J".into();
        it["hosts"][0]["instance"]["value"]["tags"]["history"] = "new".into();
    });
    let facts = Diff::between(&saved(), &after).facts;
    let paths: Vec<_> = facts
        .iter()
        .map(|it| {
            (
                it.path.split('[').next().unwrap(),
                it.before.is_some(),
                it.after.is_some(),
            )
        })
        .collect();
    assert_eq!(
        paths,
        [
            ("instance.tags.history", false, true),
            ("probe.containers", true, true),
            ("probe.host_mounts", true, false)
        ]
    );
    assert!(facts[1].path.ends_with("].name") && facts[1].path.len() > 64);
    assert!(told(&saved(), &after).1.contains(r"\u{9b}2J"));
}
