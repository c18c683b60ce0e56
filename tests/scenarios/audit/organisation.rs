//! An ordinary account raises no false alarm, and what an organisation's services do is explained.

use onehost_core::audit::survey::Principal;
use onehost_core::model::tags::Tags;
use onehost_core::provision::resource::{Json, Spec};
use onehost_engine::cloud::PowerAction;
use onehost_fake::Effect;
use serde_json::{Value, json};

use crate::harness::{Site, VISITOR, assert_failures, findings, items, minutes, text};
use crate::resources::{allowing, change, id, replace_probe, spec};

const SELECT: &str = "audit --region us-east-1 --select tag:onehost:fleet=demo";
const INSPECTOR: &str = "AmazonInspector2-InvokeInspectorSsmPlugin";

/// Adds an administrator's role at `path`, and returns its ARN.
fn add_administrator(site: &Site, path: &str, trust: Value) -> String {
    let arn = format!("arn:aws:iam::123456789012:role/{path}");
    let everything = allowing(json!({ "Action": "*", "Resource": "*" }));
    site.account().resources.extras.principals.push(Principal {
        name: path.rsplit('/').next().unwrap().into(),
        arn: arn.clone(),
        trust: Some(allowing(
            json!({ "Principal": trust, "Action": "sts:AssumeRole" }),
        )),
        inline: [("all".into(), everything)].into(),
        ..Principal::default()
    });
    arn
}

/// Adds an endpoint for `service` in `group`, and returns its id.
fn add_endpoint(site: &Site, service: &str, group: &str) -> String {
    let Spec::Endpoint(mut endpoint) = spec(site, "endpoint/ssm") else {
        unreachable!()
    };
    (endpoint.service, endpoint.security_groups) = (service.into(), vec![group.into()]);
    endpoint.policy = Json::Policy(allowing(
        json!({ "Principal": "*", "Action": "*", "Resource": "*" }),
    ));
    site.account()
        .resources
        .add(Spec::Endpoint(endpoint), Tags::new())
}

/// Adds a group that admits HTTPS from the VPC, and returns its id.
fn add_group(site: &Site, name: &str) -> String {
    let Spec::SecurityGroup(mut group) = spec(site, "security-group/endpoints") else {
        unreachable!()
    };
    group.name = name.into();
    group
        .rules
        .iter_mut()
        .for_each(|it| it.peer = "10.80.0.0/16".into());
    site.account()
        .resources
        .add(Spec::SecurityGroup(group), Tags::new())
}

#[test]
fn an_audit_of_a_selection_is_no_break_in() {
    let site = Site::filled("");
    assert_eq!(
        findings(&site.json(SELECT, 0), "one-container", "pass").len(),
        2
    );
    site.ok("audit");
    assert_eq!(site.json("sandbox create", 0)["warm"], true);

    // A manager that is running would still take a script for one.
    (site.account().resources.parameters).remove("/onehost/demo/config");
    site.assert_no_writes(|| site.run(SELECT).exits(3));
}

#[test]
fn commands_of_a_documents_earlier_version_are_still_onehosts_own() {
    let site = Site::filled("");
    // Terraform adds a version, and keeps the old one.
    replace_probe(&site, |_| ());
    site.ok("audit");
    assert_eq!(site.json("sandbox create", 0)["warm"], true);
}

#[test]
fn a_host_that_ran_an_edited_document_is_not_handed_out_after_the_repair() {
    let site = Site::filled("pool: {warm: 1}");
    let host = site.hosts("ready").remove(0);
    let _manager = site.start("pool run");
    site.sleep(minutes(12));
    let edited = Json::Plain(json!({ "edited": true }));
    let version = replace_probe(&site, |it| it.content = edited);
    site.send_foreign(&host, &id(&site, "document/probe"));
    site.account().resources.foreign_commands[0].version = version;
    site.sleep(minutes(20));
    site.ok("apply --yes");
    site.sleep(minutes(10));
    assert_ne!(site.claim().1, host);
}

#[test]
fn a_grant_on_one_template_or_a_deny_that_retagging_lifts_is_a_way_in() {
    let site = Site::applied("audit: {trusted_principals: []}");
    let template = format!(
        "arn:aws:ec2:us-east-1:123456789012:launch-template/{}",
        id(&site, "launch-template/builder")
    );
    let of_fleet = json!({ "StringEquals": { "aws:ResourceTag/onehost:fleet": "demo" } });
    let stop = "ec2:ModifyInstanceAttribute";
    for statements in [
        json!([{ "Effect": "Allow", "Action": "ec2:CreateLaunchTemplateVersion", "Resource": template }]),
        json!([
            { "Effect": "Allow", "Action": [stop, "ec2:DeleteTags"], "Resource": "*" },
            { "Effect": "Deny", "Action": stop, "Resource": "*", "Condition": of_fleet },
        ]),
    ] {
        let role = add_administrator(&site, "narrow", json!({ "AWS": "123456789012" }));
        let policy = json!({ "Version": "2012-10-17", "Statement": statements });
        let mut added = site.account().resources.extras.principals.pop().unwrap();
        added.inline = [("narrow".into(), policy)].into();
        site.account().resources.extras.principals = vec![added];
        assert_failures(&site.json("audit", 1), &[("who-can-get-in", &role, "")]);
    }
}

#[test]
fn guarddutys_endpoint_and_group_pass_and_are_listed_but_a_copy_of_its_name_does_not() {
    let site = Site::filled("");
    let group = add_group(&site, "GuardDutyManagedSecurityGroup-vpc-1");
    let endpoint = add_endpoint(&site, "com.amazonaws.us-east-1.guardduty-data", &group);
    site.ok("drift")
        .prints("harmless")
        .prints(&endpoint)
        .prints(&group);
    let report = site.json("audit", 0);
    assert!(
        findings(&report, "endpoints", "pass")
            .iter()
            .any(|it| it["resource"] == endpoint)
    );
    site.claim();

    let copy = add_endpoint(&site, "com.amazonaws.vpce.guardduty-data", &group);
    let reachable = add_endpoint(
        &site,
        "com.amazonaws.us-east-1.guardduty-data",
        &id(&site, "security-group/endpoints"),
    );
    let (drift, report) = (site.json("drift", 1), site.json("audit", 1));
    assert_eq!(
        Vec::from_iter(items(&drift["recognised"]).map(|it| text(&it["resource"]))),
        [format!("endpoint/{endpoint}")]
    );
    assert_failures(
        &report,
        &[
            ("endpoints", &copy, "no need of"),
            ("endpoints", &reachable, "no need of"),
        ],
    );
}

#[test]
fn a_waiver_of_one_document_or_one_principal_hides_nothing_else() {
    let site = Site::filled("pool: {warm: 1}");
    let host = site.hosts("ready").remove(0);
    let waive = |origins: &[&str]| {
        let waiver = |origin| {
            format!(
                "{{check: no-foreign-access, resource: '*', {origin}, reason: Meant, expires: 2099-01-01}}"
            )
        };
        let waivers = Vec::from_iter(origins.iter().map(waiver)).join(", ");
        site.configure(&format!(
            "pool: {{warm: 1}}\naudit: {{waivers: [{waivers}]}}"
        ));
    };
    site.send_foreign(&host, INSPECTOR);
    assert_failures(
        &site.json("audit", 1),
        &[(
            "no-foreign-access",
            &host,
            "Inspector: add `InspectorEc2Exclusion",
        )],
    );
    waive(&["document: AmazonInspector2-*"]);
    assert_eq!(
        findings(&site.json("audit", 0), "no-foreign-access", "waived")[0]["document"],
        INSPECTOR
    );
    assert_eq!(site.claim().1, host);

    let session = site.open_session(&host);
    let report = site.json("audit", 1);
    assert_failures(&report, &[("no-foreign-access", &host, &session)]);
    assert_eq!(
        findings(&report, "no-foreign-access", "fail")[0]["principal"],
        VISITOR
    );
    waive(&[
        "document: AmazonInspector2-*",
        "principal: '*:user/visitor'",
    ]);
    site.ok("audit");
    site.send_foreign(&host, "AWS-RunShellScript");
    assert_failures(
        &site.json("audit", 1),
        &[("no-foreign-access", &host, "AWS-RunShellScript")],
    );

    for (origin, cause) in [
        ("document: a, principal: b", "not both"),
        ("document: ' '", "is empty"),
    ] {
        waive(&[origin]);
        site.run("audit").exits(2).says(cause);
    }
}

#[test]
fn what_breaks_a_promise_names_its_service_and_the_way_out() {
    let site = Site::filled("pool: {warm: 3}\naudit: {trusted_principals: []}");
    let hosts = site.hosts("ready");
    site.snapshot(&hosts[0], |it| {
        drop(
            it.tags
                .insert("aws:backup:source-resource".into(), "i".into()),
        )
    });
    let group = add_group(&site, "FMManagedSecurityGroup1");
    site.machine(&hosts[1], |it| it.description.security_groups.push(group));
    site.send_foreign(&hosts[2], "AWS-GatherSoftwareInventory");
    let tower = add_administrator(
        &site,
        "aws-controltower-AdministratorExecutionRole",
        json!({ "AWS": "111122223333" }),
    );
    assert_failures(
        &site.json("audit", 1),
        &[
            ("no-promotion", &hosts[0], "AWS Backup: exclude"),
            ("security-groups", &hosts[1], "Firewall Manager: exclude"),
            ("no-foreign-access", &hosts[2], "Quick Setup: target"),
            ("who-can-get-in", &tower, "Control Tower: add"),
        ],
    );
}

#[test]
fn doctor_warns_of_the_services_that_it_can_see_coming() {
    let site = Site::empty();
    site.ok("doctor").prints("nothing shows a service");
    let service = json!({ "Service": "inspector2.amazonaws.com" });
    add_administrator(
        &site,
        "aws-service-role/inspector2.amazonaws.com/AWSServiceRoleForAmazonInspector2",
        service.clone(),
    );
    add_administrator(&site, "AWSServiceRoleForBackup", service);
    site.account()
        .resources
        .extras
        .associated_documents
        .push("AWS-UpdateSSMAgent".into());
    site.account().resources.default_host_role = Some("wide".into());
    let run = site
        .ok("doctor")
        .prints("InspectorEc2Exclusion")
        .prints("runs AWS-UpdateSSMAgent on every")
        .prints("the role wide");
    assert!(!run.stdout.contains("AWS Backup"), "{run:?}");
}

#[test]
fn with_no_list_of_trusted_principals_an_outsider_fails_and_the_rest_are_no_pass() {
    let site = Site::applied("");
    let of_access =
        |report: &Value| ["pass", "fail"].map(|it| findings(report, "who-can-get-in", it).len());
    add_administrator(
        &site,
        "aws-service-role/ssm.amazonaws.com/AWSServiceRoleForAmazonSSM",
        json!({ "Service": "ssm.amazonaws.com" }),
    );
    assert_eq!(of_access(&site.json("audit", 0)), [1, 0]);

    let role = add_administrator(
        &site,
        "OrganizationAccountAccessRole",
        json!({ "AWS": "arn:aws:iam::111122223333:root" }),
    );
    assert_failures(
        &site.json("audit", 1),
        &[("who-can-get-in", &role, "trusts account 111122223333")],
    );
    site.inject("organizations:*", Some(1), Effect::Deny);
    site.run("audit").exits(3).prints("DescribeOrganization");
    site.account().resources.extras.management_account = Some("111122223333".into());
    let report = site.json("audit", 0);
    assert_eq!(of_access(&report), [0, 0]);
    assert!(items(&report["access"]).any(|it| it["principal"] == role));
    assert!(items(&report["not_applicable"]).any(|it| it["check"] == "who-can-get-in"));
    let run = site.ok("audit").prints("OrganizationAccountAccessRole");
    assert!(!run.stdout.contains("Only trusted principals"), "{run:?}");

    site.configure("audit: {trusted_principals: ['*/OrganizationAccountAccessRole']}");
    assert_eq!(of_access(&site.json("audit", 0)), [1, 0]);
}

#[test]
fn the_flow_logs_of_a_vpc_that_another_account_owns_are_unknown() {
    let site = Site::filled("");
    let vpc = id(&site, "vpc/hosts");
    change!(&site, FlowLog, "hosts", |it| it.vpc = "vpc-0".into());
    assert_failures(&site.json(SELECT, 1), &[("flow-logs", &vpc, "no flow log")]);
    site.account()
        .resources
        .extras
        .vpc_owners
        .insert(vpc, "111122223333".into());
    let report = site.json(SELECT, 3);
    assert!(
        text(&findings(&report, "flow-logs", "unknown")[0]["message"]).contains("111122223333")
    );
}

#[test]
fn hosts_that_powered_themselves_off_for_want_of_a_manager_are_explained() {
    let site = Site::filled("pool: {warm: 1}");
    let host = site.hosts("ready").remove(0);
    site.force(PowerAction::Stop, &host);
    site.machine(&host, |it| {
        it.description.state_reason = Some("Client.InstanceInitiatedShutdown".into())
    });
    site.run("audit").exits(3);
    site.sleep(minutes(48 * 60));
    let report = site.json("audit", 0);
    assert!(
        text(&findings(&report, "one-container", "deferred")[0]["message"])
            .contains("powered itself off")
    );
}
