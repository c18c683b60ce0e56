//! `destroy`.

use std::time::Duration;

use onehost_core::model::tags::Tags;
use onehost_core::provision::resource::{
    DnsAssociation, ElasticIp, Endpoint, FlowLog, Json, Kind, SecurityGroup, Spec,
};
use onehost_engine::cloud::PowerAction;
use onehost_fake::{Effect, Rule};
use serde_json::json;

use crate::harness::{Site, fleet_tags, items, minutes, text};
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
    site.ok("destroy --yes --delete-sandboxes --delete-ledger --delete-logs");

    assert_eq!(site.inventory(), before);
    site.ok("--config neighbour.yaml drift");
    site.ok("--config neighbour.yaml audit");
    site.ok("destroy --yes").prints("nothing to destroy");
}

#[test]
fn it_spares_sandboxes_and_the_ledger_unless_told_otherwise() {
    let site = Site::filled("");
    let (sandbox, host) = site.claim();
    site.assert_no_writes(|| {
        site.run("destroy --yes")
            .exits(4)
            .says(&sandbox)
            .says("--delete-sandboxes");
        site.run("destroy --delete-sandboxes")
            .exits(2)
            .says(&format!("instance/{host}: it holds {sandbox}"))
            .says("pass --yes");
    });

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
fn a_stranger_in_the_network_keeps_only_what_it_holds_and_nothing_that_is_billed() {
    let site = Site::filled("network: {egress: internet}");
    let stranger = site.launch_stranger("hosts-1", Tags::new());
    let run = site.run("--format json destroy --yes").exits(4);
    let result = run.says(&format!("instance {stranger}")).json();
    let mut left = Vec::from_iter(items(&result["left"]).map(|it| text(&it["resource"])));
    left.sort();
    assert_eq!(
        left,
        [
            "default-security-group/hosts",
            "internet-gateway/nat",
            "parameter/config",
            "route-table/hosts",
            "subnet/hosts-1",
            "vpc/hosts"
        ]
    );
    let counts = site.counts();
    assert_eq!(
        ["endpoint", "nat-gateway", "elastic-ip", "role"].map(|kind| counts[kind]),
        [0; 4]
    );
    assert_eq!(site.inventory()["instance"], [stranger.as_str()]);

    site.force(PowerAction::Terminate, &stranger);
    assert_eq!(site.json("destroy --yes", 0)["left"], json!([]));
    assert_eq!(site.counts()["vpc"], 1);
}

/// Adds what Runtime Monitoring puts into a VPC.
fn add_guardduty(site: &Site, vpc: String, subnet: String) {
    let tags = Tags::from([("GuardDutyManaged".into(), "true".into())]);
    let group = SecurityGroup {
        name: format!("GuardDutyManagedSecurityGroup-{vpc}"),
        vpc: vpc.clone(),
        description: "GuardDuty".into(),
        rules: Vec::new(),
    };
    let resources = &mut site.account().resources;
    let endpoint = Endpoint {
        vpc,
        service: "com.amazonaws.us-east-1.guardduty-data".into(),
        subnets: vec![subnet],
        security_groups: vec![resources.add(Spec::SecurityGroup(group), tags.clone())],
        private_dns: true,
        policy: Json::Policy(json!({})),
    };
    resources.add(Spec::Endpoint(endpoint), tags);
}

#[test]
fn guarddutys_endpoint_and_group_go_with_the_fleets_vpc_and_with_no_other() {
    let site = Site::empty();
    let (vpc, subnet) = other_network(&site);
    add_guardduty(&site, vpc, subnet);
    let before = site.inventory();
    site.ok("apply --yes");
    let enrol = || add_guardduty(&site, id(&site, "vpc/hosts"), id(&site, "subnet/hosts-1"));
    enrol();
    site.configure("network: {cidr: 10.81.0.0/16}");
    site.ok("apply --yes");
    enrol();
    site.run("destroy").exits(2).says("GuardDuty made it");
    site.ok("destroy --yes --delete-ledger --delete-logs");
    assert_eq!(site.inventory(), before);
}

#[test]
fn logs_stay_unless_they_are_asked_for() {
    let site = Site::applied("manager: {enabled: true}");
    let logs = site.inventory()["log-group"].clone();
    site.configure("");
    site.ok("apply --yes");
    site.ok("destroy --yes").prints("stay for their retention");
    assert_eq!((logs.len(), &site.inventory()["log-group"]), (2, &logs));
    site.ok("destroy --yes --delete-logs");
    assert_eq!(site.counts()["log-group"], 0);
}

#[test]
fn a_quarantined_sandbox_is_deleted_only_by_retiring_its_host() {
    let site = Site::filled("pool: {warm: 1}");
    let (sandbox, host) = site.claim();
    site.ok(&format!("host quarantine {host}"));
    site.run(&format!("sandbox delete {sandbox}"))
        .exits(4)
        .says(&format!("onehost host retire {host}"));
    assert_eq!(site.state_of(&host), "stopped");
}

#[test]
fn one_that_was_held_up_deletes_nothing_of_the_fleet_that_was_made_meanwhile() {
    let site = Site::applied("pool: {warm: 1}");
    let line = "destroy --yes --delete-ledger --delete-logs";
    let mut writes = site.writes_during(|| drop(site.ok(line)));
    writes.retain(|it| {
        [
            "dynamodb:UpdateTable",
            "dynamodb:DeleteTable",
            "ec2:DeleteVpc",
            "ec2:DeleteVpcEndpoints",
        ]
        .contains(&it.as_str())
    });
    writes.dedup();
    assert_eq!(writes.len(), 4);
    for action in writes {
        let site = Site::applied("pool: {warm: 1}");
        let pause = Rule::new(&action, Effect::PauseBefore(minutes(120)));
        site.fake().inject(pause.times(1).from("late"));
        let late = site.command(line).named("late").start();
        site.eventually("it is held up", || late.process().is_paused());
        site.ok("apply --yes");
        site.ok("image build --promote");
        let (sandbox, _) = site.claim();
        let before = site.counts();
        late.wait().exits(4);
        site.ok(&format!("sandbox show {sandbox}"));
        // An id that was on its way can still be deleted, and the next apply makes that good.
        site.ok("apply --yes");
        assert_eq!(site.counts(), before, "{action}");
    }
}

#[test]
fn losing_the_lock_with_the_ledger_that_it_deleted_is_no_failure() {
    let site = Site::empty();
    let empty = site.inventory();
    site.ok("apply --yes");
    let pause = Effect::PauseBefore(Duration::from_secs(2));
    site.inject("dynamodb:DeleteTable", None, pause);
    site.inject("dynamodb:DeleteTable", None, Effect::LoseReply);
    let line = "destroy --yes --delete-ledger --delete-logs";
    let destroy = site.command(line).start();
    site.eventually("only the ledger is left", || destroy.process().is_paused());
    // The lock is due for renewal before the run learns that the ledger has gone.
    site.inject("dynamodb:DescribeTable", Some(8), Effect::Throttle);
    let run = destroy.wait().exits(0).says("deleted table/ledger");
    assert!(!run.stderr.contains("the lock"), "{}", run.stderr);
    assert_eq!(site.inventory(), empty);
}

#[test]
fn a_ledger_that_cannot_be_deleted_is_a_failure() {
    let site = Site::applied("");
    site.inject("dynamodb:DeleteTable", None, Effect::Deny);
    site.run("destroy --yes --delete-ledger --delete-logs")
        .exits(4)
        .says("dynamodb:DeleteTable");
}

#[test]
fn it_deletes_nothing_while_it_cannot_see_everything() {
    let site = Site::applied("");
    for listing in [
        "ec2:DescribeInstances",
        "ec2:DescribeSubnets",
        "dynamodb:Query",
        "ec2:DescribeVpcPeeringConnections",
    ] {
        site.inject(listing, None, Effect::Deny);
        site.assert_no_writes(|| site.run("destroy --yes").exits(4).says(listing));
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
    site.ok("destroy --yes --delete-ledger --delete-logs --fleet demo");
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
    site.run("drift")
        .exits(1)
        .prints("dns-association/rslvr-")
        .prints("instance-profile/theirs");
    let rules = id(&site, "dns-rule-group/resolver");
    site.run("destroy --yes --delete-logs")
        .exits(4)
        .prints(&format!("instance {borrower}"))
        .prints(&format!("a flow log of {vpc}"))
        .prints("keeps dns-rule-group/resolver from being deleted")
        .prints("instance-profile theirs")
        .prints("keeps role/host from being deleted")
        .prints(&format!("{copy} has the fleet's tags, but is in {vpc}"));
    let left = site.inventory();
    assert_eq!(left["instance"], [copy, borrower]);
    assert_eq!(left["dns-rule-group"], [rules]);
    assert_eq!(left["log-group"], ["/onehost/demo/flowlogs"]);
    assert_eq!(left["role"], ["onehost-demo-us-east-1-builder", HOST_ROLE]);
    assert_eq!(
        left["instance-profile"],
        ["onehost-demo-us-east-1-builder", "theirs"]
    );
    assert_eq!(
        ["dns-association", "flow-log"].map(|kind| left[kind].len()),
        [1, 1]
    );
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
    site.assert_no_writes(|| {
        site.ok("destroy --yes")
            .prints("? foreign instance-profile/host");
    });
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
