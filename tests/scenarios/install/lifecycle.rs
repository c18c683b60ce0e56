//! Refusals, upgrades and installs that do not finish.

use onehost_engine::cloud::PowerAction;
use onehost_fake::{Effect, Startup};

use super::{
    ENABLED, binary, install, install_all, managers, release_on, start_and_hang, try_install,
};
use crate::harness::{Site, error, fleet_tags, minutes};

#[test]
fn what_cannot_run_is_refused_before_any_request() {
    let site = Site::empty();
    let sound = binary(&site, "sound");
    site.write("script", "#!/bin/sh\n# NOTIFY_SOCKET");
    site.write("half", &sound[..sound.len() / 2]);
    let refused = |binary: &str| {
        site.run(&format!("pool install --binary {binary}"))
            .exits(2)
    };
    let calls = site.calls_during(|| {
        refused("sound").says("add `manager: {enabled: true}`");
        site.configure(ENABLED);
        refused("script").says("script cannot run as the manager, because it is not an ELF");
        refused("half").says("cut short");
        refused("absent").says("cannot read absent");
        refused("/dev/zero").says("it is not a file");
        // This onehost itself, on the other architecture.
        site.write("onehost", &sound);
        let other = ["t4g", "t3"][usize::from(cfg!(target_arch = "aarch64"))];
        site.configure(&format!(
            "manager: {{enabled: true, instance_type: {other}.small}}"
        ));
        site.run("pool install")
            .exits(2)
            .says("set manager.instance_type to");
    });
    assert_eq!(calls.len(), 0);

    site.configure("");
    site.ok("apply --yes");
    site.configure(ENABLED);
    site.assert_no_writes(|| {
        site.run("pool install --binary sound")
            .exits(4)
            .says("run `onehost apply`");
    });
}

#[test]
fn a_repeat_changes_nothing_and_an_upgrade_that_fails_costs_no_manager() {
    let key = "arn:aws:kms:us-east-1:123456789012:key/1234abcd-12ab-34cd-56ef-1234567890ab";
    let site = &Site::baked(&format!("{ENABLED}\nhost: {{kms_key: '{key}'}}"));
    let (outcome, id) = install(site, "one");
    assert_eq!(outcome, "installed");
    let files = site.objects();

    let writes = site.writes_during(|| assert_eq!(install(site, "one").0, "unchanged"));
    let beyond_the_lock = writes.iter().filter(|it| !it.starts_with("dynamodb:"));
    assert_eq!(Vec::from_iter(beyond_the_lock), ["ssm:SendCommand"]);

    for (startup, why) in [
        (Startup::Exits, "it cannot go on"),
        (Startup::Hangs, "was not ready within"),
    ] {
        site.account().startup = startup;
        for line in ["two", "one --replace"] {
            try_install(site, line).exits(4).says(why);
            assert_eq!(
                (managers(site), site.objects()),
                (vec![id.clone()], files.clone())
            );
        }
    }
    site.account().startup = Startup::Succeeds;
    let (outcome, id) = install(site, "two");
    assert_eq!(outcome, "upgraded");

    // It is the fleet's own to every other command, and no host to any.
    site.ok("pool run --once");
    site.ok("drift");
    assert_eq!(site.json("audit", 0)["hosts"], 2);
    assert_eq!(
        site.json("pool status", 0)["unknown_instances"],
        serde_json::json!([])
    );
    assert_eq!(managers(site), [id]);
}

#[test]
fn an_instance_that_will_not_do_goes_only_after_its_successor_is_ready() {
    let site = &Site::applied(ENABLED);
    let mut id = install(site, "one").1;
    let mut moves = |line: &str, prepare: &dyn Fn(&str)| {
        prepare(&id);
        let old = id.clone();
        let calls = site.calls_during(|| id = install(site, line).1);
        assert_ne!(id, old);
        let last = |name| calls.iter().rposition(|call| call.action == name).unwrap();
        assert!(
            last("ssm:GetCommandInvocation")
                < last("autoscaling:TerminateInstanceInAutoScalingGroup")
        );
    };
    moves("one --replace", &|_| {});
    for change in ["medium", "medium, base: debian-12"] {
        moves("one", &|_| {
            site.configure(&ENABLED.replace("small", change));
            site.ok("apply --yes");
        });
    }
}

/// Ends the only manager, and returns the release of the one that takes its place.
fn release_of_a_replacement(site: &Site, power: PowerAction) -> Option<String> {
    let old = managers(site).remove(0);
    site.force(power, &old);
    site.ok("drift");
    let [new] = managers(site).try_into().unwrap();
    assert_ne!(new, old);
    release_on(site, &new)
}

#[test]
fn a_manager_that_ends_is_replaced_by_the_last_release_that_was_ready() {
    let site = &Site::applied(ENABLED);
    let release = release_on(site, &install(site, "one").1);
    site.account().startup = Startup::Exits;
    try_install(site, "two").exits(4);
    site.account().startup = Startup::Succeeds;
    for power in [PowerAction::Stop, PowerAction::Terminate] {
        assert_eq!(release_of_a_replacement(site, power), release);
    }
    assert_eq!(install(site, "one").0, "unchanged");

    // An install that is killed leaves its untried release pinned for half an hour at most.
    let working = managers(site);
    start_and_hang(site, "two").kill();
    site.sleep(minutes(31));
    let untried = managers(site).into_iter().find(|it| !working.contains(it));
    site.force(PowerAction::Terminate, &untried.unwrap());
    site.ok("drift");
    assert!(
        managers(site)
            .iter()
            .all(|it| release_on(site, it) == release)
    );
    install(site, "one");
}

#[test]
fn an_install_that_does_not_finish_leaves_nothing_that_the_next_does_not_clear() {
    let site = &Site::applied(ENABLED);
    let left = || {
        site.ok("drift");
        (managers(site).len(), site.objects().len())
    };

    start_and_hang(site, "one")
        .stop()
        .exits(4)
        .says("interrupted");
    assert_eq!(left(), (0, 0));
    site.account().startup = Startup::Exits;
    try_install(site, "one").exits(4).says("exited");
    site.account().startup = Startup::Succeeds;
    assert_eq!(left(), (0, 0));
    for denied in [
        "s3:PutObject",
        "autoscaling:SetDesiredCapacity",
        "ssm:SendCommand",
    ] {
        site.inject(denied, Some(1), Effect::Deny);
        try_install(site, "one").exits(4).says(denied);
        assert_eq!(left(), (0, 0));
    }

    site.inject(
        "ssm:SendCommand",
        Some(3),
        error("InvalidInstanceId", "not yet", 400),
    );
    assert_eq!(install(site, "one").0, "installed");
}

#[test]
fn a_manager_of_the_last_release_is_taken_over_in_its_own_subnet() {
    let site = &Site::applied(ENABLED);
    let subnet = site.account().resources.id("subnet/manager");
    let old = site.launch_stranger("manager", fleet_tags("manager"));

    site.account().startup = Startup::Exits;
    try_install(site, "one").exits(4);
    assert_eq!(managers(site), [old.as_str()]);
    site.ok("drift");

    site.account().startup = Startup::Succeeds;
    assert_eq!(install_all(site, "one")["terminated"][0], old);
    let placed = site.machine(&managers(site)[0], |it| it.description.subnet.clone());
    assert_eq!(placed, Some(subnet));
    site.ok("drift");
}

#[test]
fn the_webhook_is_kept_until_it_is_taken_away_and_lies_only_in_the_bucket() {
    let site = &Site::applied(ENABLED);
    let with = |url: &str| format!("one --webhook {url}");
    try_install(site, &with("http://hooks.example.com/secret"))
        .exits(2)
        .says("HTTPS");
    let for_check = site
        .command("--format json pool install --binary one")
        .env("ONEHOST_WEBHOOK", "https://check.example.com");
    assert_eq!(for_check.run().json()["webhook"], false);
    let first = install_all(site, &with("https://hooks.example.com/$secret"));
    assert!(!first.to_string().contains("secret"));
    assert!(!format!("{:?}", site.account().resources.parameters).contains("secret"));

    assert_eq!(install_all(site, "two")["webhook"], true);
    let release = site.machine(&managers(site)[0], |it| it.guest.release.clone().unwrap());
    let file = site
        .account()
        .release_file(super::BUCKET, "manager", &release.environment.unwrap());
    let expected = br#"ONEHOST_WEBHOOK="https://hooks.example.com/\$secret""#;
    assert_eq!(file.unwrap().trim_ascii_end(), expected);

    let last = install_all(site, "two --no-webhook");
    assert_eq!(
        (&last["webhook"], &last["outcome"]),
        (&false.into(), &"restarted".into())
    );
}
