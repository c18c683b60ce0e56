//! What was done to a host fails the audit, even once the host has gone.

use onehost_core::audit::survey::{CommandRun, SsmSession};
use onehost_core::model::tags::{self, Tags};
use onehost_engine::cloud::PowerAction;

use crate::harness::{Site, assert_failures};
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
