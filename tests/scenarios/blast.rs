//! `blast-radius`, on a generated fleet and on a conventional one.

use std::fs;

use onehost_core::audit::survey::Endpoint;
use onehost_core::audit::{Evidence, Seen};
use onehost_core::model::tags::Tags;
use onehost_core::provision::resource::{Kind, RouteTable, Spec};
use onehost_fake::Effect;
use serde_json::{Value, json};

use crate::harness::{Site, findings, items, repository, text};
use crate::resources::{allowing, instance, launch, open_the_group, other_network};

const INTERNET: &str = "network: {egress: internet}";

fn kinds(paths: &Value) -> String {
    let mut kinds: Vec<_> = items(paths).map(|it| text(&it["kind"])).collect();
    kinds.dedup();
    kinds.join(" ")
}

/// The count and the kinds of path, from the container and as root.
fn summary(radius: &Value) -> [String; 2] {
    ["container", "host_root"].map(|it| {
        format!(
            "{} {}",
            radius[it]["sandboxes"],
            kinds(&radius[it]["paths"])
        )
    })
}

/// The manual shows what the command prints.
#[track_caller]
fn is_in_the_manual(site: &Site, line: &str) {
    let printed = site.run(line).stdout;
    let table: Vec<_> = printed
        .lines()
        .skip_while(|it| !it.contains("IN THE CONTAINER"))
        .take(5)
        .collect();
    let manual = fs::read_to_string(repository().join("docs/security/blast-radius.md")).unwrap();
    assert!(
        table.len() == 5 && manual.contains(&table.join("\n")),
        "{printed}"
    );
}

#[test]
fn a_generated_fleet_reaches_no_other_sandbox_and_a_plan_says_when_it_widens() {
    let site = Site::filled("");
    site.claim();
    let closed = ["0 dns", "0 endpoint dns metadata agent signed-link"];
    assert_eq!(summary(&site.json("blast-radius --design", 0)), closed);
    assert_eq!(summary(&site.json("blast-radius", 0)), closed);
    assert_eq!(
        site.json("blast-radius --cloud-only", 0)["container"]["sandboxes"],
        0
    );
    assert!(!site.ok("plan").stdout.contains("widens"));
    is_in_the_manual(&site, "blast-radius");

    site.configure(&format!("{INTERNET}\nblast_radius: {{forbid: [internet]}}"));
    site.run("blast-radius --design")
        .exits(1)
        .prints("the budget forbids internet");
    site.run("plan")
        .exits(1)
        .prints("would not pass blast-radius");
    site.configure(INTERNET);
    site.ok("plan")
        .prints("This widens the blast radius")
        .prints("+ a container reaches the internet");
    assert_eq!(
        kinds(&site.json("plan", 0)["widens_blast_radius"]["container"]),
        "internet open-resolver"
    );
    site.ok("apply --yes");
    let open = [
        "0 internet open-resolver",
        "0 internet endpoint metadata agent signed-link open-resolver",
    ];
    assert_eq!(summary(&site.json("blast-radius --design", 0)), open);
    assert_eq!(summary(&site.json("blast-radius", 0)), open);

    site.inject("ec2:DescribeSecurityGroupRules", None, Effect::Deny);
    site.run("blast-radius")
        .exits(3)
        .prints("(unseen)")
        .prints("ec2:DescribeSecurityGroupRules");
    site.heal();

    let _ = open_the_group(&site);
    let report = site.json("audit --save-evidence evidence.json", 1);
    assert_eq!(findings(&report, "no-neighbours", "fail").len(), 3);
    assert_eq!(findings(&report, "blast-radius", "fail").len(), 1);
    let offline = Site::offline();
    offline.write("evidence.json", site.read("evidence.json"));
    assert_eq!(
        offline.json("blast-radius --evidence evidence.json", 1)["host_root"]["sandboxes"],
        1
    );
    offline.ok("blast-radius --evidence evidence.json --max-sandboxes 1");
    offline
        .run("audit --evidence evidence.json --format html")
        .prints("0 from the container, 1 as root on the host");
}

#[test]
fn a_design_needs_no_account() {
    let site = Site::offline();
    site.ok("blast-radius --design")
        .prints("Systems Manager ties a channel")
        .prints("the hypervisor");
    site.run("blast-radius --design --cloud-only")
        .exits(2)
        .says("cannot be used with");
    site.configure("blast_radius: {forbid: [intranet]}");
    site.run("blast-radius --design").exits(2).says("intranet");
}

/// Version 2 of AmazonSSMManagedInstanceCore.
fn managed_instance_core() -> Value {
    let statement = |service: &str, actions: &str| {
        let actions: Vec<_> = actions
            .split_whitespace()
            .map(|it| format!("{service}:{it}"))
            .collect();
        json!({"Effect": "Allow", "Action": actions, "Resource": "*"})
    };
    json!({"Version": "2012-10-17", "Statement": [
        statement("ssm", "DescribeAssociation GetDeployablePatchSnapshotForInstance GetDocument DescribeDocument
            GetManifest GetParameter GetParameters ListAssociations ListInstanceAssociations PutInventory
            PutComplianceItems PutConfigurePackageResult UpdateAssociationStatus UpdateInstanceAssociationStatus
            UpdateInstanceInformation"),
        statement("ssmmessages", "CreateControlChannel CreateDataChannel OpenControlChannel OpenDataChannel"),
        statement("ec2messages", "AcknowledgeMessage DeleteMessage FailMessage GetEndpoint GetMessages SendReply"),
    ]})
}

/// Three hosts with two containers each, in a VPC of their own.
fn conventional_fleet(site: &Site) {
    let (vpc, subnet) = other_network(site);
    let profile = {
        let resources = &mut site.account().resources;
        let (routes, untagged) = (Default::default(), Tags::new());
        let table = Spec::RouteTable(RouteTable {
            vpc: vpc.clone(),
            routes,
        });
        let table = resources.add(table, untagged);
        if let Spec::Subnet(subnet) = resources.spec_mut(Kind::Subnet, &subnet) {
            subnet.route_table = Some(table.clone());
        }
        resources.gateway_endpoints.push(Endpoint {
            id: "vpce-0123456789abcdef0".into(),
            vpc: vpc.clone(),
            service: "com.amazonaws.us-east-1.s3".into(),
            kind: "gateway".into(),
            route_tables: vec![table],
            ..Endpoint::default()
        });

        let trust =
            json!({"Action": "sts:AssumeRole", "Principal": {"Service": "ec2.amazonaws.com"}});
        resources.add_role("workers", allowing(trust));
        let policy = resources.add_policy("AmazonSSMManagedInstanceCore", managed_instance_core());
        resources.role_mut("workers").attached_policies.push(policy);
        resources.add_profile("workers", Some("workers"))
    };
    for _ in 0..3 {
        let host = launch(site, &subnet, [("app".into(), "workers".into())].into());
        let mut account = site.account();
        let group = account.resources.default_group(&vpc).unwrap().to_owned();
        let machine = account.machine(&instance(&host));
        machine.description.security_groups = vec![group];
        machine.description.profile = Some(profile.clone());
        machine.description.metadata.tokens = Some("required".into());
        machine.description.metadata.hop_limit = Some(2);
        machine.guest.show("intruder");
    }
    site.sleep(std::time::Duration::from_secs(120));
}

#[test]
fn a_conventional_fleet_shows_each_of_its_paths() {
    let site = Site::empty();
    conventional_fleet(&site);
    let select = "--select tag:app=workers --region us-east-1";
    let everything =
        "5 same-kernel neighbour endpoint metadata agent permission open-endpoint open-resolver";
    // The recorded hosts have onehost's firewall, which keeps containers from metadata.
    let walled = "5 same-kernel neighbour endpoint open-endpoint open-resolver";
    assert_eq!(
        summary(&site.json(&format!("blast-radius {select}"), 1)),
        [walled, everything]
    );

    // A conventional host has none, like the guest that this was recorded on.
    site.run(&format!("audit {select} --save-evidence evidence.json"))
        .exits(1);
    let flushed =
        fs::read(repository().join("tests/fixtures/hosts/firewall-flushed.json")).unwrap();
    let flushed: Value = serde_json::from_slice(&flushed).unwrap();
    let mut evidence = Evidence::load(site.read("evidence.json").as_bytes()).unwrap();
    for host in &mut evidence.hosts {
        let mut facts = json!(host.probe.get().unwrap());
        facts["firewall"] = flushed["firewall"].clone();
        host.probe = Seen::Value(serde_json::from_value(facts).unwrap());
    }
    site.write("evidence.json", evidence.save());
    let line = "blast-radius --evidence evidence.json";
    assert_eq!(summary(&site.json(line, 1)), [everything; 2]);
    let mut run = site.run(line);
    for opening in [
        "2 containers",
        "(default)",
        "the hop limit of 2",
        "AmazonSSMManagedInstanceCore",
        "us-east-1.s3",
        "ssm:GetParameter",
    ] {
        run = run.prints(opening);
    }
    is_in_the_manual(&site, line);
    let report = site.json("audit --evidence evidence.json", 1);
    assert!(
        text(&findings(&report, "nothing-to-take", "fail")[0]["message"])
            .contains("hop limit of 2")
    );
    site.run("blast-radius --select tag:app=nothing --region us-east-1")
        .exits(3)
        .prints("no host to analyse");
}
