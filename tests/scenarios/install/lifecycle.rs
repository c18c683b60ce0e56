//! Refusals, upgrades and installs that do not finish.

use onehost_engine::cloud::PowerAction;
use onehost_fake::{Effect, Installer};

use super::{ENABLED, binary, install, managers, start_and_hang, try_install};
use crate::harness::{Site, error};

#[test]
fn what_cannot_run_is_refused_before_any_request() {
    let site = Site::empty();
    let sound = binary(&site, "sound");
    site.write("script", "#!/bin/sh\n# ship-logs");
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
    let writes = site.writes_during(|| {
        site.run("pool install --binary sound")
            .exits(4)
            .says("run `onehost apply`");
    });
    assert_eq!(writes, [""; 0]);
}

#[test]
fn a_repeat_changes_nothing_and_an_upgrade_keeps_the_instance() {
    let key = "arn:aws:kms:us-east-1:123456789012:key/1234abcd-12ab-34cd-56ef-1234567890ab";
    let site = &Site::baked(&format!("{ENABLED}\nhost: {{kms_key: '{key}'}}"));
    let (outcome, id) = install(site, "one");
    assert_eq!(outcome, "installed");
    let link = site.account().commands.last().unwrap().parameters["source"].clone();
    assert_eq!(site.account().fetch(&link).unwrap_err().code, "NoSuchKey");

    let writes = site.writes_during(|| assert_eq!(install(site, "one").0, "unchanged"));
    let beyond_the_lock = writes.iter().filter(|it| !it.starts_with("dynamodb:"));
    assert_eq!(Vec::from_iter(beyond_the_lock), ["ssm:SendCommand"]);

    site.account().installer = Installer::Fails;
    for line in ["two", "two --replace"] {
        try_install(site, line).exits(4).says("the manager exited");
        assert_eq!((managers(site), site.objects()), (vec![id.clone()], vec![]));
    }
    site.account().installer = Installer::Succeeds;
    assert_eq!(install(site, "two"), ("upgraded".into(), id.clone()));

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
        assert!(last("ssm:GetCommandInvocation") < last("ec2:TerminateInstances"));
    };
    moves("one --replace", &|_| {});
    moves("one", &|id| site.force(PowerAction::Stop, id));
    for change in ["medium", "medium, base: debian-12"] {
        moves("one", &|_| {
            site.configure(&ENABLED.replace("small", change));
            site.ok("apply --yes");
        });
    }
}

#[test]
fn an_install_that_does_not_finish_leaves_nothing_that_the_next_does_not_clear() {
    let site = &Site::applied(ENABLED);
    let left = || (managers(site).len(), site.objects().len());

    start_and_hang(site, "one")
        .stop()
        .exits(4)
        .says("interrupted");
    assert_eq!(left(), (0, 0));
    site.account().installer = Installer::Fails;
    try_install(site, "one").exits(4).says("the manager exited");
    site.account().installer = Installer::Succeeds;
    assert_eq!(left(), (0, 0));
    site.inject("ec2:RunInstances", None, Effect::LoseReply);
    try_install(site, "one").exits(4);
    assert_eq!(left(), (0, 0));
    site.heal();
    site.inject("s3:PutObject", Some(1), Effect::Deny);
    try_install(site, "one").exits(4).says("s3:PutObject");
    assert_eq!(left(), (0, 0));

    start_and_hang(site, "one").kill();
    assert_eq!(left(), (1, 1));
    site.inject(
        "ssm:SendCommand",
        Some(3),
        error("InvalidInstanceId", "not yet", 400),
    );
    for lost in [
        "ec2:RunInstances",
        "s3:PutObject",
        "s3:DeleteObject",
        "ssm:SendCommand",
    ] {
        site.inject(lost, Some(1), Effect::LoseReply);
    }
    assert_eq!(install(site, "one").0, "installed");
}
