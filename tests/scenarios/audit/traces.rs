//! What was done to a host fails the audit, even once the host has gone.

use onehost_core::audit::survey::{CommandRun, SsmSession};
use onehost_core::model::ledger::Control;
use onehost_core::model::tags::{self, Tags};
use onehost_engine::cloud::PowerAction;

use onehost_fake::Effect;

use crate::harness::{BOOT_ID, Site, assert_failures, findings, fleet_tags, minutes, text};
use crate::resources::instance;

#[test]
fn a_host_that_is_gone_or_retagged_fails() {
    let site = Site::filled("pool: {warm: 3}");
    let hosts = site.hosts("ready");
    site.account()
        .force(PowerAction::Terminate, &instance(&hosts[0]));
    site.machine(&hosts[1], |it| it.description.tags.remove(tags::FLEET));
    site.set_owner_tag(&hosts[2], "sb-00000000000000000001");
    assert_failures(
        &site.json("audit --cloud-only", 1),
        &[
            (
                "ledger-complete",
                &hosts[0],
                "the ledger has it as ready, but EC2 as",
            ),
            ("tags-agree", &hosts[1], "lacks the tag onehost:fleet"),
            ("tags-agree", &hosts[2], "gives it to nobody"),
        ],
    );
}

#[test]
fn what_was_done_to_a_sandboxs_host_fails_after_it_has_gone() {
    let site = Site::filled("pool: {warm: 1}");
    let (sandbox, host) = site.claim();
    let (session, at) = ("ada-0123456789abcdef0", Some(site.account().now()));
    site.account().resources.open_sessions.push(SsmSession {
        id: session.into(),
        instance: host.clone(),
        owner: "arn:aws:iam::123456789012:user/ada".into(),
        at,
    });
    // A version that was added, run and deleted again.
    site.account().resources.foreign_commands.push(CommandRun {
        id: "11111111-2222-3333-4444-555555555555".into(),
        instance: host.clone(),
        document: "onehost-demo-probe".into(),
        version: "2".into(),
        at,
        status: "Success".into(),
        ..CommandRun::default()
    });
    site.ok(&format!("sandbox stop {sandbox}"));
    assert_eq!(site.state_of(&host), "stopped");
    let compute = site.fake().process("somebody").cloud().compute;
    let image = site.block_on(compute.create_image(&instance(&host), "copy", &Tags::new()));
    let image = image.unwrap().to_string();
    site.ok(&format!("sandbox delete {sandbox}"));
    site.ok("pool run --once");
    // As when EC2 no longer lists it.
    site.machine(&host, |it| it.description.tags.remove(tags::FLEET));
    let report = site.json("audit --cloud-only", 1);
    for trace in [session, "probe, version 2"] {
        assert_failures(
            &report,
            &[
                ("no-promotion", &image, &sandbox),
                ("no-foreign-access", &host, trace),
            ],
        );
    }
}

#[test]
fn a_copy_of_a_disk_fails_after_its_sandbox_is_deleted_and_so_does_a_copy_of_that() {
    let site = Site::filled("pool: {warm: 1}");
    let (sandbox, host) = site.claim();
    let shared = site.snapshot(&host, |it| it.shared_with.push("111122223333".into()));
    let copy = site.snapshot(&host, |it| {
        (it.volume, it.copy_of) = (Some("vol-ffffffff".into()), Some(shared.clone()))
    });
    let mut restored = site.account().volumes.values().next().unwrap().clone();
    (restored.id, restored.source) = ("vol-0123456789abcdef0".into(), Some(copy.clone()));
    (restored.instances, restored.fleet) = (Vec::new(), None);
    site.account()
        .volumes
        .insert(restored.id.clone(), restored.clone());
    site.ok(&format!("sandbox delete {sandbox}"));
    site.sleep(minutes(3 * 60));
    site.ok("pool run --once");
    assert_failures(
        &site.json("audit", 1),
        &[
            ("nothing-shared", &shared, "111122223333"),
            ("no-promotion", &shared, &sandbox),
            ("no-promotion", &copy, &sandbox),
            ("no-promotion", &restored.id, &sandbox),
        ],
    );
    // It is no fault of the next sandbox's.
    site.claim();
}

#[test]
fn a_host_that_cannot_be_terminated_fails_and_raises_an_alert() {
    let site = Site::filled("pool: {warm: 1}");
    let (sandbox, host) = site.claim();
    site.machine(&host, |it| it.protected = true);
    let manager = site.manager("first");
    site.run(&format!("sandbox delete {sandbox}"));
    site.sleep(minutes(16));
    assert_failures(
        &site.json("audit", 1),
        &[("hosts-end-on-time", &host, "termination protection")],
    );
    assert_failures(
        &site.json("check", 1),
        &[("pool-healthy", "fleet/demo", "have not (1)")],
    );
    let alerts = manager.events("waiting");
    assert!(
        alerts
            .iter()
            .any(|it| it["level"] == "ERROR" && it.to_string().contains("have not (1)")),
        "{alerts:?}"
    );

    site.machine(&host, |it| it.protected = false);
    site.eventually("it has gone", || site.state_of(&host) == "terminated");
    site.ok("check");
}

#[test]
fn a_failure_with_the_breaker_open_stops_work_and_outlasts_a_stop() {
    let site = Site::filled("pool: {warm: 1, audit_minutes: 5}");
    let (sandbox, host) = site.claim();
    let now = site.account().now().to_string();
    site.account()
        .edit_ledger(&Control::key().partition, |record| {
            if record.get("quarantines").is_some() {
                record["audit_breaker"] = now.as_str().into();
            }
        });
    site.intrude(&host);
    let manager = site.manager("first");
    site.eventually("it has failed", || {
        !manager.events("audit-failed").is_empty()
    });
    assert_eq!(site.hosts("assigned"), [host.as_str()]);
    site.run(&format!("sandbox exec {sandbox} -- {BOOT_ID}"))
        .exits(4)
        .says("gets no work")
        .says("intruder");
    assert_failures(
        &site.json("check", 1),
        &[("pool-healthy", "fleet/demo", "pool resume")],
    );

    site.ok(&format!("sandbox stop {sandbox}"));
    assert_failures(
        &site.json("audit", 1),
        &[("one-container", &host, "intruder")],
    );
}

#[test]
fn a_session_or_a_command_fails_for_as_long_as_its_host_exists_and_for_the_reader_too() {
    let site = Site::filled("access: {principals: [{principal: 123456789012, roles: [reader]}]}");
    let [(_, visited), (_, commanded)] = [site.claim(), site.claim()];
    let session = site.open_session(&visited);
    site.send_foreign(&commanded, "AWS-RunShellScript");
    let reader = "audit --assume-role=reader";
    assert_failures(
        &site.json(reader, 1),
        &[("no-foreign-access", &visited, &session)],
    );

    // No manager has looked, and the history's window has passed.
    site.sleep(minutes(49 * 60));
    let both = [
        ("no-foreign-access", visited.as_str(), session.as_str()),
        ("no-foreign-access", &commanded, "AWS-RunShellScript"),
    ];
    assert_failures(&site.json("audit --cloud-only", 1), &both);
    let unknown = site.json(reader, 1);
    let unknown = findings(&unknown, "no-foreign-access", "unknown");
    assert!(text(&unknown[0]["message"]).contains("cannot list commands"));

    // Once one has, it makes no difference that Systems Manager forgets.
    site.run("pool run --once");
    site.account().resources.ended_sessions.clear();
    site.account().resources.foreign_commands.clear();
    for line in ["audit", reader] {
        assert_failures(&site.json(line, 1), &both);
    }
}

#[test]
fn a_session_on_the_manager_or_on_the_images_builder_fails_and_stops_claims() {
    let site = Site::filled("manager: {enabled: true}");
    let manager = site.launch_stranger("manager", fleet_tags("manager"));
    site.ok("audit");
    let builder = site
        .account()
        .images
        .values()
        .find_map(|it| it.source.clone());
    for instance in [manager, builder.unwrap().to_string()] {
        let session = site.open_session(&instance);
        assert_failures(
            &site.json("audit", 1),
            &[("no-foreign-access", &instance, &session)],
        );
    }
    site.run("sandbox create")
        .exits(4)
        .says("no-foreign-access");
    site.account().resources.ended_sessions.clear();
    assert_eq!(
        findings(&site.json("audit", 1), "no-foreign-access", "fail").len(),
        2
    );
}

#[test]
fn a_sandbox_that_runs_past_its_lifetime_fails() {
    let site = Site::filled("pool: {warm: 1}");
    // So its host never learns the deadline.
    site.inject("ssm:SendCommand", Some(1), Effect::Deny);
    let host = site.claim_with("--lifetime 1h").1;
    site.sleep(minutes(70));
    site.ok("audit");
    site.sleep(minutes(24 * 60));
    assert_failures(
        &site.json("audit", 1),
        &[("hosts-end-on-time", &host, "its sandbox expired")],
    );
    site.ok("pool run --once");
    site.ok("audit");
}

#[test]
fn a_strangers_use_of_the_fleets_own_exec_fails_even_with_a_copied_comment() {
    let site = Site::filled("pool: {warm: 3}");
    let [(sandbox, first), (_, second)] = [site.claim(), site.claim()];
    let blank = site.hosts("ready").remove(0);
    site.ok(&format!("sandbox exec {sandbox} -- {BOOT_ID}"));
    site.ok("audit");
    let comment = site
        .account()
        .commands
        .iter()
        .rfind(|it| it.document.ends_with("-exec"))
        .unwrap()
        .comment
        .clone();
    for host in [&first, &second, &blank] {
        site.send_foreign(host, "onehost-demo-exec");
        site.account()
            .resources
            .foreign_commands
            .last_mut()
            .unwrap()
            .comment = comment.clone();
        assert_failures(
            &site.json("audit", 1),
            &[("no-foreign-access", host, "did not sign")],
        );
    }
}
