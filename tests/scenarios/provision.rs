//! `plan` and `apply`.

use onehost_core::model::tags::Tags;
use onehost_core::provision::resource::{Direction, Kind, NatGateway, Spec, Table};
use onehost_fake::{Effect, Rule};
use serde_json::json;

use crate::harness::{Site, error, fleet_tags};
use crate::resources::{add_template_version, change, changes, id, other_network, spec, untag};

const FULL: &str = "tags: {team: platform, cost-centre: 0042}
network: {egress: internet, zones: [us-east-1b, us-east-1c, us-east-1d], allow_cidrs: [10.9.0.0/24]}
host:
  instance_types: [m7g.large]
  kms_key: arn:aws:kms:us-east-1:123456789012:key/0b9c3f5e-1111-2222-3333-444455556666";

#[track_caller]
fn assert_settled(site: &Site) {
    let plan = site.json("plan", 0);
    assert_eq!(
        (&plan["changes"], &plan["foreign"]),
        (&json!([]), &json!([]))
    );
}

#[test]
fn a_second_plan_is_empty_in_both_egress_modes_and_after_switching() {
    let site = Site::empty();
    site.assert_no_writes(|| {
        site.ok("plan")
            .prints("+ create  vpc/hosts")
            .prints("+ metadata[hop_limit]: 1")
            .prints("Standing cost: about $196.77");
    });
    site.ok("apply --yes")
        .says("account 123456789012, region us-east-1");
    assert_settled(&site);
    site.assert_no_writes(|| site.ok("apply --yes").prints("No changes"));
    let closed = site.counts();

    site.configure("network: {egress: internet}");
    site.ok("apply --yes");
    assert_settled(&site);
    assert_eq!(
        (
            site.counts()["nat-gateway"],
            site.counts()["dns-association"]
        ),
        (1, 0)
    );

    site.configure("");
    site.ok("apply --yes");
    assert_settled(&site);
    assert_eq!(site.counts(), closed);
}

#[test]
fn the_account_holds_what_was_promised() {
    let site = Site::empty();
    site.configure(FULL);
    site.ok("apply --yes");
    assert_settled(&site);
    let (
        Spec::DefaultSecurityGroup(default),
        Spec::SecurityGroup(hosts),
        Spec::LaunchTemplate(template),
        Spec::Table(table),
    ) = (
        spec(&site, "default-security-group/hosts"),
        spec(&site, "security-group/hosts"),
        spec(&site, "launch-template/host"),
        spec(&site, "table/ledger"),
    )
    else {
        unreachable!()
    };
    assert_eq!(default.rules, []);
    assert!(
        hosts
            .rules
            .iter()
            .all(|it| it.direction == Direction::Egress)
    );
    let is_open = |range: &str| hosts.rules.iter().any(|it| it.peer == range);
    assert_eq!(
        ["10.9.0.0/24", "8.0.0.0/7", "0.0.0.0/0"].map(is_open),
        [true, true, false]
    );

    let (metadata, disk) = (&template.metadata, &template.disks[0]);
    assert_eq!(
        (metadata.tokens.as_deref(), metadata.hop_limit),
        (Some("required"), Some(1))
    );
    assert_eq!(
        (
            template.public_address,
            disk.encrypted,
            disk.volume_type.as_deref()
        ),
        (Some(false), true, Some("gp3"))
    );
    assert!(disk.kms_key.as_ref().unwrap().ends_with("444455556666"));
    assert_eq!(template.other_settings, [""; 0]);

    let resources = site.account().resources.clone();
    let tagged = (resources.of_kind(Kind::Subnet))
        .filter(|it| it.tags.get("cost-centre").is_some_and(|it| it == "0042"));
    let public = tagged.map(|it| resources.subnet(&it.id).unwrap().public_addresses);
    assert_eq!(Vec::from_iter(public), [false; 5]);
    assert!(table.deletion_protection);

    // The file is no longer needed.
    assert_eq!(
        site.json("config show --fleet demo", 0),
        site.json("config show", 0)
    );
    site.ok("drift --fleet demo");
    site.run("drift --fleet other")
        .exits(2)
        .says("no fleet called other");
}

#[test]
fn nothing_is_written_without_consent_the_right_account_and_a_whole_view() {
    let site = Site::empty();
    (site.account().resources).add_role("onehost-taken-us-east-1-host", json!({ "Statement": [] }));
    site.assert_no_writes(|| {
        site.run("apply")
            .exits(2)
            .says("account 123456789012, region us-east-1")
            .says("pass --yes");

        site.configure("account: 012345678901");
        site.run("apply --yes")
            .exits(2)
            .says("belongs in account 012345678901");

        site.write("taken.yaml", "version: 1\nname: taken\nregion: us-east-1");
        site.run("apply --yes --config taken.yaml")
            .exits(4)
            .says("is not tagged as this fleet's");
        site.ok("destroy --yes --config taken.yaml")
            .prints("nothing to destroy");

        site.configure("");
        site.inject("ec2:DescribeVpcs", None, Effect::Deny);
        site.run("apply --yes").exits(4).says("ec2:DescribeVpcs");
        assert!(!changes(&site.json("plan", 3), "create").contains(&"vpc/hosts".into()));
    });
}

#[test]
fn two_at_once_make_one_fleet() {
    let (alone, site) = (Site::applied(""), Site::empty());
    for run in site.race(&["apply --yes"; 3]) {
        run.exits(0);
    }
    assert_settled(&site);
    assert_eq!(site.counts(), alone.counts());
}

#[test]
fn small_pages_empty_pages_and_throttling_change_nothing() {
    let site = Site::applied("");
    site.inject("*", Some(12), Effect::Throttle);
    site.inject("ec2:Describe*", Some(20), Effect::PageSize(0));
    site.inject("ec2:Describe*", None, Effect::PageSize(1));
    assert_settled(&site);
}

#[test]
fn what_aws_says_while_it_catches_up_is_waited_out() {
    let site = Site::empty();
    for (action, code, message) in [
        (
            "ec2:CreateFlowLogs",
            "InvalidParameter",
            "Unable to assume given IAM role.",
        ),
        (
            "ec2:CreateSubnet",
            "InvalidVpcID.NotFound",
            "The vpc ID does not exist",
        ),
        (
            "ec2:CreateVpcEndpoint",
            "InvalidParameter",
            "private-dns-enabled cannot be set because there is already a conflicting DNS domain",
        ),
        (
            "iam:AddRoleToInstanceProfile",
            "LimitExceeded",
            "Cannot exceed quota for InstanceSessionsPerInstanceProfile: 1",
        ),
        (
            "dynamodb:UpdateContinuousBackups",
            "ContinuousBackupsUnavailableException",
            "Backups are being enabled for the table",
        ),
        (
            "dynamodb:TagResource",
            "LimitExceededException",
            "Subscriber limit exceeded: Table tags are being updated",
        ),
        (
            "ec2:ReleaseAddress",
            "AuthFailure",
            "You do not have permission to access the specified resource.",
        ),
        (
            "ec2:DeleteSubnet",
            "DependencyViolation",
            "The subnet has dependencies and cannot be deleted.",
        ),
    ] {
        site.inject(action, Some(2), error(code, message, 400));
    }
    for settings in ["network: {egress: internet}", "tags: {team: platform}"] {
        site.configure(settings);
        site.ok("apply --yes");
        assert_settled(&site);
    }
    assert!(site.account().rules.iter().all(Rule::is_spent));
}

#[test]
fn a_new_network_takes_blank_hosts_with_it_but_never_assigned_ones() {
    let site = Site::filled("");
    let (sandbox, host) = site.claim();
    site.configure("network: {cidr: 10.81.0.0/16, egress: internet}");
    site.assert_no_writes(|| {
        site.run("plan")
            .exits(1)
            .prints("~ cidr: 10.80.0.0/16 -> 10.81.0.0/16 (forces replacement)");
        site.run("apply --yes")
            .exits(4)
            .says(&format!("would destroy {host}, which holds {sandbox}"));
    });

    site.ok(&format!("sandbox delete {sandbox}"));
    assert!(changes(&site.json("apply --yes", 0), "replace").contains(&"subnet/hosts-1".into()));
    assert_eq!(site.running_instances(), [""; 0]);
    assert_settled(&site);
    site.ok("pool run --once");
    site.ok("audit");
}

#[test]
fn zones_come_and_go_without_moving_the_others() {
    let site = Site::applied("");
    let first = id(&site, "subnet/hosts-1");
    for (zones, action, subnet) in [
        (3, "create", "subnet/hosts-3"),
        (1, "delete", "subnet/hosts-2"),
    ] {
        site.configure(&format!("network: {{zones: {zones}}}"));
        let applied = site.json("apply --yes", 0);
        assert!(
            changes(&applied, action).contains(&subnet.into())
                && changes(&applied, "replace").is_empty()
        );
        assert_settled(&site);
    }
    assert_eq!(id(&site, "subnet/hosts-1"), first);

    site.launch_stranger("hosts-1", Tags::new());
    site.configure("network: {zones: [us-east-1f]}");
    site.run("plan")
        .exits(1)
        .prints("keeps subnet/hosts-1 from being deleted");
}

#[test]
fn a_duplicate_goes_and_the_one_in_use_stays() {
    let site = Site::applied("");
    let (vpc, before) = (id(&site, "vpc/hosts"), site.inventory());
    // Several, so that the right one is not kept by the luck of its id.
    for _ in 0..4 {
        site.account()
            .resources
            .add_vpc("10.80.0.0/16", fleet_tags("hosts"));
    }
    assert_eq!(
        changes(&site.json("apply --yes", 0), "delete"),
        ["vpc/hosts"; 4]
    );
    assert_eq!(
        (id(&site, "vpc/hosts"), &site.inventory()["vpc"]),
        (vpc, &before["vpc"])
    );
}

#[test]
fn a_vpc_that_lost_its_tags_does_not_cost_its_contents() {
    let site = Site::applied("");
    untag(&site, "vpc/hosts");
    site.assert_no_writes(|| site.run("apply --yes").exits(4).says("restore that VPC's"));
}

#[test]
fn a_strangers_nat_gateway_with_the_fleets_tags_is_not_deleted() {
    let site = Site::applied("");
    let (subnet, elastic_ip) = (other_network(&site).1, "eipalloc-1".into());
    let gateway = Spec::NatGateway(NatGateway { subnet, elastic_ip });
    let gateway = site.account().resources.add(gateway, fleet_tags("nat"));
    site.run("apply --yes").exits(4).says(&gateway);
    site.run("destroy --yes");
    assert_eq!(site.inventory()["nat-gateway"], [gateway]);
}

#[test]
fn the_ledger_is_never_replaced() {
    let site = Site::empty();
    let table = Spec::Table(Table {
        name: "onehost-demo-ledger".into(),
        partition_key: "id".into(),
        sort_key: String::new(),
        point_in_time_recovery: false,
        deletion_protection: false,
    });
    site.account().resources.add(table, fleet_tags("ledger"));
    site.assert_no_writes(|| {
        site.run("apply --yes")
            .exits(4)
            .says("would replace the ledger")
    });
}

#[test]
fn a_subnet_that_lost_its_tags_is_named_and_not_adopted() {
    let site = Site::applied("");
    untag(&site, "subnet/hosts-1");
    site.run("apply --yes")
        .exits(4)
        .says("tag it onehost:fleet=demo and onehost:name=hosts-1");
}

#[test]
fn a_template_with_a_waived_setting_can_still_be_changed() {
    let waiver = "drift: {waivers: [{resource: launch-template/host, field: 'other_settings[*]', reason: x, expires: 2999-01-01}]}";
    let site = Site::applied(waiver);
    let make_default = add_template_version(&site, |it| {
        it.other_settings.push("detailed monitoring".into())
    });
    make_default();
    site.ok("drift");
    site.configure(&format!("{waiver}\nhost: {{disk_gib: 40}}"));
    // A new version cannot keep it.
    site.ok("plan").prints("detailed monitoring");
    assert_eq!(
        site.writes_during(|| drop(site.ok("apply --yes")))
            .iter()
            .filter(|write| write.contains("Version"))
            .count(),
        1
    );
}

#[test]
fn a_waived_lifecycle_rule_that_a_repair_would_drop_is_in_the_plan() {
    let waiver = "drift: {waivers: [{resource: bucket/*, field: 'other_lifecycle_rules[*]', reason: x, expires: 2999-01-01}]}";
    let site = Site::applied(waiver);
    change!(&site, Bucket, "transfer", |it| it
        .other_lifecycle_rules
        .push("theirs".into()));
    assert_eq!(site.json("plan", 0)["changes"], json!([]));
    change!(&site, Bucket, "transfer", |it| it.expiry.clear());
    assert!(
        site.json("plan", 0)["changes"]
            .to_string()
            .contains("theirs")
    );
}
