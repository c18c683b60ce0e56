//! Blank hosts that are no longer what a new one would be.

use crate::harness::{Site, text};

const POOL: &str = "pool: {warm: 1, standby: 1}";

#[test]
fn a_change_of_type_disk_or_tags_replaces_them_and_no_claim_gets_an_old_one() {
    for change in [
        "host: {instance_types: [m6i.xlarge]}",
        "host: {disk_gib: 40}",
        "tags: {team: blue}",
    ] {
        let site = Site::filled(POOL);
        let old = site.hosts("ready");
        site.configure(&format!("{POOL}\n{change}"));
        site.ok("apply --yes");
        assert!(!old.contains(&site.claim().1), "{change}");
        site.ok("pool run --once");
        for host in &old {
            assert_eq!(site.state_of(host), "terminated", "{change}");
        }
    }
}

#[test]
fn a_change_that_does_not_shape_a_host_replaces_none() {
    let site = Site::filled(POOL);
    let old = site.hosts("ready");
    site.configure(&format!(
        "{POOL}\nhost: {{instance_types: [m7i.large, m5.large]}}\napi: {{quota: 3}}"
    ));
    site.ok("apply --yes");
    site.ok("pool run --once");
    assert_eq!(site.hosts("ready"), old);
}

#[test]
fn after_a_rollback_nobody_gets_the_withdrawn_image() {
    for through in ["", "--manager manager.sock"] {
        let site = Site::baked("pool: {warm: 1}");
        site.ok("image build --promote");
        site.ok("pool run --once");
        let withdrawn = site.hosts("ready").remove(0);
        let _manager = (!through.is_empty()).then(|| site.manager("manager"));
        let restored = text(&site.json("image rollback", 0)["id"]);

        let warm = site.run(&format!(
            "--format json sandbox create --warm-only {through}"
        ));
        assert!(!warm.stdout.contains(&withdrawn), "{warm:?}");
        let host = site.claim_with(through).1;
        assert_eq!(
            site.machine(&host, |it| it.description.image.clone()),
            restored.parse().ok()
        );
    }
}
