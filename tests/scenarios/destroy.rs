//! `destroy`.

use onehost_core::model::tags::Tags;
use onehost_core::provision::resource::{
    DnsAssociation, ElasticIp, FlowLog, Kind, SecurityGroup, Spec,
};
use onehost_engine::cloud::PowerAction;
use onehost_fake::Effect;
use serde_json::json;

use crate::harness::{Site, fleet_tags, text};
use crate::resources::{HOST_ROLE, id, launch, lend_profile, other_network, spec};

#[test]
fn it_leaves_a_neighbouring_fleet_and_untagged_resources_as_they_were() {
    let site = Site::empty();
    // Its name starts with the other's, and it has the same addresses.
    site.write(
        "neighbour.yaml",
        "version: 1\nname: demo-host\nregion: us-east-1\npool: {warm: 1}",
    );
    for line in ["apply --yes", "image build --promote", "sandbox create"] {
        site.ok(&format!("--config neighbour.yaml {line}"));
    }
    let Spec::LaunchTemplate(mut template) = spec(&site, "launch-template/host") else {
        unreachable!()
    };
    template.name = "onehost-demo-other".into();
    let name = "onehost-demo-hosts".to_owned();
    let named = Tags::from([("Name".into(), name.clone())]);
    let group = SecurityGroup {
        vpc: site.account().resources.add_vpc("10.80.0.0/16", named),
        name,
        description: "untagged".into(),
        rules: Vec::new(),
    };
    for spec in [
        Spec::SecurityGroup(group),
        Spec::LaunchTemplate(template),
        Spec::ElasticIp(ElasticIp {}),
    ] {
        site.account().resources.add(spec, Tags::new());
    }
    let before = site.inventory();

    site.configure("network: {egress: internet}");
    for line in [
        "apply --yes",
        "image build --promote",
        "pool run --once",
        "sandbox create",
    ] {
        site.ok(line);
    }
    site.ok("destroy --yes --delete-sandboxes --delete-ledger");

    assert_eq!(site.inventory(), before);
    site.ok("--config neighbour.yaml drift");
    site.ok("--config neighbour.yaml audit");
    site.ok("destroy --yes").prints("nothing to destroy");
}

#[test]
fn it_spares_sandboxes_and_the_ledger_unless_told_otherwise() {
    let site = Site::filled("");
    let (sandbox, host) = site.claim();
    let writes = site.writes_during(|| {
        site.run("destroy --yes")
            .exits(4)
            .says(&sandbox)
            .says("--delete-sandboxes");
        site.run("destroy --delete-sandboxes")
            .exits(2)
            .says(&format!("instance/{host}: it holds {sandbox}"))
            .says("pass --yes");
    });
    assert_eq!(writes, [""; 0]);

    site.ok("token create --owner red");
    site.ok("destroy --yes --delete-sandboxes --fleet demo")
        .prints("is kept");
    assert_eq!(site.json("token list", 0)["tokens"][0]["state"], "revoked");
    // As when a stack was deleted, and left only the ledger.
    let token = text(&site.json("token create --owner red", 0)["id"]);
    let asked = site.run("destroy").exits(2);
    asked.says(&format!("- revoke  token/{token}"));
    site.ok("destroy --yes");
    assert_eq!(site.json("token list", 0)["tokens"][1]["state"], "revoked");
    assert_eq!(site.inventory()["table"], ["onehost-demo-ledger"]);
    assert_eq!(
        site.json(&format!("sandbox show {sandbox}"), 0)["state"],
        "deleted"
    );

    // The kept ledger serves the next fleet of that name.
    for line in [
        "apply --yes",
        "image build --promote",
        "pool run --once",
        "audit",
    ] {
        site.ok(line);
    }
}

#[test]
fn an_owner_tag_protects_a_host_that_the_ledger_has_forgotten() {
    let site = Site::filled("pool: {warm: 1}");
    let backup = site.ledger();
    let (sandbox, host) = site.claim();
    site.account().ledger = backup;
    site.run("destroy --yes").exits(4).says(&sandbox);
    assert_eq!(site.state_of(&host), "running");
}

#[test]
fn it_names_what_blocks_it_and_deletes_nothing_meanwhile() {
    let site = Site::applied("");
    let stranger = site.launch_stranger("hosts-1", Tags::new());
    let writes = site.writes_during(|| {
        drop(
            site.run("destroy --yes")
                .exits(4)
                .says(&format!("instance {stranger}")),
        )
    });
    assert_eq!(writes, [""; 0]);
    site.force(PowerAction::Terminate, &stranger);

    for listing in [
        "ec2:DescribeInstances",
        "ec2:DescribeSubnets",
        "dynamodb:Query",
        "ec2:DescribeVpcPeeringConnections",
    ] {
        site.inject(listing, None, Effect::Deny);
        assert_eq!(
            site.writes_during(|| drop(site.run("destroy --yes").exits(4).says(listing))),
            [""; 0]
        );
        site.heal();
    }
}

#[test]
fn one_that_failed_halfway_is_finished_by_the_next() {
    let site = Site::empty();
    let empty = site.inventory();
    site.ok("apply --yes");
    site.inject("ec2:DeleteSubnet", None, Effect::Deny);
    site.run("destroy --yes --delete-ledger")
        .exits(4)
        .says("ec2:DeleteSubnet");
    site.heal();
    site.inject("ec2:Delete*", None, Effect::LoseReply);
    site.ok("destroy --yes --delete-ledger --fleet demo");
    assert_eq!(site.inventory(), empty);
}

#[test]
fn nothing_that_others_use_or_that_only_looks_like_the_fleets_is_touched() {
    let site = Site::applied("");
    let (vpc, subnet) = other_network(&site);
    let association = Spec::DnsAssociation(DnsAssociation {
        name: "theirs".into(),
        vpc: vpc.clone(),
        rule_group: id(&site, "dns-rule-group/resolver"),
        priority: 200,
        fail_open: false,
    });
    let flow_log = Spec::FlowLog(FlowLog {
        vpc: vpc.clone(),
        traffic: "ALL".into(),
        log_group: "/onehost/demo/flowlogs".into(),
        role: "arn:aws:iam::123456789012:role/theirs".into(),
    });
    for spec in [association, flow_log] {
        site.account().resources.add(spec, Tags::new());
    }
    site.account()
        .resources
        .add_profile("theirs", Some(HOST_ROLE));
    let copy = launch(&site, &subnet, fleet_tags("host"));
    let borrower = launch(&site, &subnet, Tags::new());
    lend_profile(&site, &borrower, "builder");
    let writes = site.writes_during(|| {
        site.run("destroy --yes")
            .exits(4)
            .says(&format!("instance {borrower}"))
            .says(&format!("a flow log of {vpc}"))
            .says("keeps dns-rule-group/resolver from being deleted")
            .says("instance-profile theirs")
            .says("keeps role/host from being deleted")
            .says(&format!("{copy} has the fleet's tags, but is in {vpc}"));
        site.run("drift")
            .exits(1)
            .prints("dns-association/rslvr-")
            .prints("instance-profile/theirs");
    });
    assert_eq!(writes, [""; 0]);
}

#[test]
fn what_has_the_name_but_not_the_tags_is_left_and_listed() {
    let site = Site::applied("");
    site.account()
        .resources
        .put_parameter("/onehost/demo/image", "theirs");
    site.ok("destroy --yes").prints("? foreign parameter/image");
    assert_eq!(site.inventory()["parameter"], ["/onehost/demo/image"]);
}

#[test]
fn an_instance_profile_of_that_name_is_not_the_fleets_for_its_name_alone() {
    let site = Site::applied("");
    site.account()
        .resources
        .add_profile("onehost-demo-us-east-1-manager", None);
    site.ok("apply --yes");
    site.ok("destroy --yes")
        .prints("? foreign instance-profile/manager");
    assert_eq!(
        site.inventory()["instance-profile"],
        ["onehost-demo-us-east-1-manager"]
    );

    // Nor for holding a role of that name, which is somebody else's too.
    site.account()
        .resources
        .add_role(HOST_ROLE, json!({ "Statement": [] }));
    site.account()
        .resources
        .add_profile(HOST_ROLE, Some(HOST_ROLE));
    let writes = site.writes_during(|| {
        site.ok("destroy --yes")
            .prints("? foreign instance-profile/host");
    });
    assert_eq!(writes, [""; 0]);
}

#[test]
fn a_profile_is_kept_while_borrowed_and_a_stacks_is_not_lost_halfway() {
    let site = Site::applied("manager: {enabled: true}");
    let borrower = launch(&site, &other_network(&site).1, Tags::new());
    lend_profile(&site, &borrower, "manager");
    site.configure("");
    site.run("apply --yes").exits(4).says(&borrower);
    site.force(PowerAction::Terminate, &borrower);

    let profile = id(&site, "instance-profile/manager");
    (site
        .account()
        .resources
        .tags_mut(Kind::InstanceProfile, &profile))
    .retain(|key, _| !key.starts_with("onehost:"));
    site.run("destroy --yes")
        .exits(4)
        .says("keeps role/manager from being deleted");

    site.configure("manager: {enabled: true}");
    site.inject("iam:DeleteInstanceProfile", None, Effect::Deny);
    site.run("destroy --yes")
        .exits(4)
        .says("iam:DeleteInstanceProfile");
    site.heal();
    site.ok("destroy --yes");
    assert_eq!(site.inventory()["instance-profile"], [""; 0]);
}

#[test]
fn it_removes_hosts_that_were_launched_together() {
    let site = Site::filled("pool: {warm: 6}");
    site.ok("destroy --yes");
    assert_eq!(site.running_instances(), [""; 0]);
}
