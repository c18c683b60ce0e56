//! The checks of the account, on the evidence of a healthy fleet in the lab with one thing changed.

mod hosts;
mod network;
mod roles;
mod trust;

use std::collections::BTreeSet;

use jiff::SignedDuration;
use onehost_core::audit::Status::{self, Fail, Pass, Unknown};
use onehost_core::audit::survey::{
    Attachment, CommandRun, Fingerprint, Leftover, Principal, Route,
};
use onehost_core::audit::{self, Evidence, Report, Scope, Seen};
use onehost_core::model::checks::Check;
use onehost_core::model::instance::Instance;
use onehost_core::model::ledger::{Host, HostState, Power};
use onehost_core::provision::resource::{Kind, LaunchTemplate, Spec};
use serde_json::{Value, json};

const FLEET: &str = include_str!("../../../../../tests/fixtures/account/fleet.json");

fn healthy() -> Evidence {
    serde_json::from_str(FLEET).unwrap()
}

fn selected() -> Evidence {
    let mut evidence = Evidence {
        config: None,
        intended: None,
        ..healthy()
    };
    evidence.subject.fleet = None;
    evidence
        .hosts
        .iter_mut()
        .for_each(|host| host.records = Seen::default());
    evidence
}

fn seen<T>(part: &mut Seen<T>) -> &mut T {
    match part {
        Seen::Value(value) => value,
        Seen::Gap(gap) => panic!("{gap}"),
    }
}

fn instance(evidence: &mut Evidence) -> &mut Instance {
    seen(&mut evidence.hosts[0].instance).as_mut().unwrap()
}

fn record(evidence: &mut Evidence) -> &mut Host {
    &mut seen(&mut evidence.hosts[0].records)[0]
}

fn host_role(evidence: &mut Evidence) -> &mut Principal {
    let principals = &mut seen(&mut evidence.survey.directory).principals;
    principals
        .iter_mut()
        .find(|it| it.name.ends_with("-host"))
        .unwrap()
}

fn sent(evidence: &mut Evidence, document: &str, version: &str) {
    let instance = evidence.hosts[0].name();
    let runs = seen(&mut evidence.survey.history.as_mut().unwrap().commands);
    runs.push(CommandRun {
        instance,
        document: document.into(),
        version: version.into(),
        ..runs[0].clone()
    });
}

/// The worst that the control plane says, with its words.
fn worst(report: &Report, check: Check) -> (Status, String) {
    let mut findings = report
        .findings
        .iter()
        .filter(|it| it.check == check && it.basis == audit::Basis::ControlPlane);
    let finding = findings
        .next()
        .unwrap_or_else(|| panic!("{check} said nothing"));
    (finding.status, finding.message.clone())
}

fn judged(
    mut evidence: Evidence,
    check: Check,
    change: impl FnOnce(&mut Evidence),
) -> (Status, String) {
    change(&mut evidence);
    worst(&audit::judge(&evidence), check)
}

type Change = fn(&mut Evidence);

/// A check, a word of its message, and what makes it fail.
#[rustfmt::skip]
const FAILURES: &[(Check, &str, Change)] = &[
    (Check::NeverReused, "owner tag", |it| drop(instance(it).tags.insert("onehost:sandbox".into(), "sb-0".into()))),
    (Check::LedgerComplete, "does not hold it", |it| it.hosts[0].records = Seen::Value(Vec::new())),
    (Check::LedgerComplete, "stands in vpc-2", |it| instance(it).vpc = Some("vpc-2".into())),
    (Check::LedgerComplete, "does not list it", |it| {
        it.hosts[0].instance = Seen::Value(None);
        it.finished_at += SignedDuration::from_hours(1);
    }),
    (Check::LedgerComplete, "now of ami-0000000a", |it| instance(it).image = "ami-0000000a".parse().ok()),
    (Check::TagsAgree, "\"builder\"", |it| drop(instance(it).tags.insert("onehost:name".into(), "builder".into()))),
    (Check::HostsEndOnTime, "termination protection", |it| {
        record(it).state = HostState::Retiring;
        it.finished_at += SignedDuration::from_mins(16);
    }),
    (Check::HostsEndOnTime, "still running", |it| {
        record(it).power = Power::Off;
        it.finished_at += SignedDuration::from_mins(16);
    }),
    (Check::NoLeftovers, "will outlive it", |it| instance(it).kept_devices = vec!["eni-1".into()]),
    (Check::NoLeftovers, "attached to nothing", |it| seen(&mut it.survey.remains).leftovers.push(Leftover { id: "vol-1".into(), host: None, attached_to: None, is_in_recycle_bin: false })),
    (Check::NoInterception, "it mirrors", |it| seen(&mut it.survey.network_attachments).push(attachment("it mirrors"))),
    (Check::PrivateStores, "it grants", |it| seen(&mut it.survey.store_attachments).push(attachment("it grants"))),
    (Check::NothingShared, "and has vol-1", |it| instance(it).volumes.push("vol-1".into())),
    (Check::NothingShared, "and has eni-1", |it| instance(it).interfaces = vec!["eni-1".into()]),
    (Check::WhoCanGetIn, "ec2:AttachVolume", |it| allow(it, json!({ "Action": "ec2:AttachVolume" }))),
    (Check::WhoCanGetIn, "ec2:CreateFleet", |it| allow(it, json!({ "Action": "ec2:CreateFleet" }))),
    (Check::WhoCanGetIn, "ec2:GetConsoleScreenshot", |it| allow(it, json!({ "Action": "ec2:GetConsoleScreenshot" }))),
    (Check::Imdsv2, "hop limit is 2", |it| instance(it).metadata.hop_limit = Some(2)),
    (Check::NoPublicAddress, "2600:1f18::1", |it| seen(&mut it.survey.interfaces).iter_mut().for_each(|it| it.addresses.push("2600:1f18::1".into()))),
    (Check::NoPublicAddress, "gives new instances", |it| seen(&mut it.survey.subnets).iter_mut().for_each(|it| { it.assigns_ipv6 = true; it.ranges.push("2600:1f18::/64".into()) })),
    (Check::NoPublicAddress, "IPv6", |it| template(it).other_settings.push(LaunchTemplate::IPV6.into())),
    (Check::SecurityGroups, "2 network interfaces", |it| { let all = seen(&mut it.survey.interfaces); all.extend(all.clone()) }),
    (Check::DefaultSecurityGroup, "allows", |it| seen(&mut it.survey.groups).iter_mut().for_each(|it| it.name = if it.name == "default" { "x" } else { "default" }.into())),
    (Check::Routes, "pcx-1", |it| route(it, "10.9.0.0/16", "pcx-1")),
    (Check::Endpoints, "no policy", |it| seen(&mut it.survey.endpoints)[0].policy = None),
    (Check::Endpoints, "not onehost's", |it| seen(&mut it.survey.endpoints)[0].policy = Some("not JSON".into())),
    (Check::FlowLogs, "accepted traffic is not", |it| seen(&mut it.survey.flow_logs)[0].traffic = "REJECT".into()),
    (Check::FlowLogs, "no flow log", |it| seen(&mut it.survey.flow_logs).clear()),
    (Check::FlowLogs, "Access error", |it| seen(&mut it.survey.flow_logs)[0].trouble = Some("Access error".into())),
    (Check::EncryptedDisks, "not encrypted", |it| seen(&mut it.survey.volumes)[0].encrypted = false),
    (Check::EncryptedDisks, "no encrypted disk", |it| template(it).disks.clear()),
    (Check::NothingShared, "belongs to account 111122223333", |it| seen(&mut it.survey.images)[0].owner = "111122223333".into()),
    (Check::NothingShared, "other instances", |it| seen(&mut it.survey.volumes)[0].multi_attach = true),
    (Check::NothingShared, "i-0000000a too", |it| seen(&mut it.survey.volumes)[0].instances.push("i-0000000a".parse().unwrap())),
    (Check::NoPromotion, "was made from it", |it| seen(&mut it.survey.images)[0].source = Some(it.hosts[0].name())),
    (Check::ImageAge, "the limit is 30 days", |it| it.finished_at += SignedDuration::from_hours(31 * 24)),
    (Check::UserData, "0 bytes", |it| it.hosts[0].user_data = Seen::Value(Fingerprint::of(""))),
    (Check::Documents, "was edited", |it| seen(&mut it.survey.documents)[0].content = Fingerprint::of("")),
    (Check::RolePolicies, "lacks the boundary", |it| it.intended.as_mut().unwrap().roles.values_mut().for_each(|it| it.boundary = Some("b".into()))),
    (Check::RolePolicies, "and not onehost-demo", |it| instance(it).profile = instance(it).profile.as_ref().map(|it| it.replace("-host", "-builder"))),
    (Check::DefaultHostManagement, "service-role/x", |it| it.survey.default_host_role = Seen::Value(Some("service-role/x".into()))),
    (Check::WhoCanGetIn, "grant permissions", |it| allow(it, json!({ "Action": "IAM:putrole*" }))),
    (Check::WhoCanGetIn, "change what hosts run", |it| allow(it, json!({ "Action": "ssm:UpdateDocument" }))),
    (Check::WhoCanGetIn, "ssm:CreateAssociationBatch", |it| allow(it, json!({ "Action": "ssm:CreateAssociationBatch" }))),
    (Check::WhoCanGetIn, "grant permissions", |it| fence(it, "iam:*", "aws:ResourceTag/onehost:fleet")),
    (Check::WhoCanGetIn, "command hosts", |it| fence(it, "ssm:SendCommand", "ec2:ResourceTag/onehost:fleet")),
    (Check::WhoCanGetIn, "anybody can assume", |it| trust(it, json!({ "Bool": { "aws:SecureTransport": true } }))),
    (Check::WhoCanGetIn, "anybody can assume", |it| trust(it, json!({ "StringNotEquals": { "aws:PrincipalAccount": "1" } }))),
    (Check::NoForeignAccess, "version 1", |it| seen(&mut it.survey.documents).iter_mut().for_each(|it| it.version = "3".into())),
    (Check::NoForeignAccess, "onehost-demo-bake", |it| sent(it, "onehost-demo-bake", "1")),
    (Check::NoForeignAccess, "version 2", |it| sent(it, "onehost-demo-probe", "2")),
    (Check::NoForeignAccess, "$LATEST", |it| sent(it, "onehost-demo-probe", "$LATEST")),
    (Check::NoForeignAccess, "111122223333", |it| sent(it, "arn:aws:ssm:us-east-1:111122223333:document/onehost-demo-probe", "1")),
];

/// Their failing cases are with the blast radius, and the last one's with the scenarios of a fleet that has a proxy.
const OF_REACH: [&str; 4] = [
    "no-neighbours",
    "nothing-to-take",
    "blast-radius",
    "egress-proxy",
];

fn of_account() -> impl Iterator<Item = Check> {
    (Check::ALL.iter().copied()).filter(|it| {
        it.entry().scope == Scope::Account && !OF_REACH.contains(&it.to_string().as_str())
    })
}

fn attachment(what: &str) -> Attachment {
    Attachment {
        kind: "attachment".into(),
        id: "a".into(),
        resource: "b".into(),
        what: what.into(),
    }
}

fn route(evidence: &mut Evidence, destination: &str, target: &str) {
    for table in seen(&mut evidence.survey.route_tables) {
        table.routes.push(Route {
            destination: destination.into(),
            target: target.into(),
            blackhole: false,
        });
    }
}

/// Lets anybody assume every role, on this condition.
fn trust(evidence: &mut Evidence, condition: Value) {
    trust_in(evidence, json!("*"), condition);
}

fn trust_in(evidence: &mut Evidence, principal: Value, condition: Value) {
    let action = match principal.get("Federated") {
        Some(_) => "sts:AssumeRoleWithWebIdentity",
        None => "sts:AssumeRole",
    };
    let statement = json!({ "Effect": "Allow", "Principal": principal, "Action": action, "Condition": condition });
    set_trust(evidence, statement);
}

fn set_trust(evidence: &mut Evidence, statement: Value) {
    for role in &mut seen(&mut evidence.survey.directory).principals {
        role.trust = Some(json!({ "Version": "2012-10-17", "Statement": statement }));
    }
}

fn allow(evidence: &mut Evidence, mut statement: Value) {
    statement["Effect"] = "Allow".into();
    statement["Resource"] = "*".into();
    host_role(evidence).inline.insert(
        "more".into(),
        json!({ "Version": "2012-10-17", "Statement": statement }),
    );
}

/// Allows `action`, and denies everything where `key` names the fleet.
fn fence(evidence: &mut Evidence, action: &str, key: &str) {
    allow(evidence, json!({ "Action": action }));
    let statement = json!({ "Effect": "Deny", "Action": "*", "Resource": "*", "Condition": { "StringEquals": { key: "demo" } } });
    let policy = json!({ "Version": "2012-10-17", "Statement": statement });
    host_role(evidence).inline.insert("fence".into(), policy);
}

fn template(evidence: &mut Evidence) -> &mut LaunchTemplate {
    match seen(&mut evidence.resources).get_mut(&Kind::LaunchTemplate.named("host")) {
        Some(Spec::LaunchTemplate(template)) => template,
        other => panic!("{other:?}"),
    }
}

#[test]
fn every_check_passes_a_healthy_fleet_and_has_a_failing_case() {
    let report = audit::judge(&healthy());
    for check in of_account() {
        assert_eq!(worst(&report, check).0, Pass, "{check}");
        assert!(
            FAILURES.iter().any(|it| it.0 == check),
            "{check} has no failing case"
        );
    }
    let wrong = FAILURES.iter().filter_map(|(check, words, change)| {
        let (status, message) = judged(healthy(), *check, change);
        (status != Fail || !message.contains(words))
            .then(|| format!("{check}, {words}: {status} {message}\n"))
    });
    let wrong: String = wrong.collect();
    assert!(wrong.is_empty(), "{wrong}");
}

#[test]
fn unknown_is_not_pass_whichever_part_of_the_survey_is_a_gap() {
    // Each leaves out what is not asked for in that mode. No role here trusts another account.
    assert_eq!(
        unnoticed_gaps(healthy()),
        ["management_account", "templates"]
    );
    assert_eq!(
        unnoticed_gaps(selected()),
        [
            "current_image",
            "documents",
            "history/commands",
            "history/sessions",
            "management_account",
            "network_attachments",
            "remains",
            "store_attachments",
        ]
    );
}

fn unnoticed_gaps(evidence: Evidence) -> Vec<String> {
    let whole = json!(Evidence {
        cloud_only: true,
        ..evidence
    });
    let verdict =
        |evidence: Value| audit::judge(&serde_json::from_value(evidence).unwrap()).verdict;
    assert_eq!(verdict(whole.clone()), Pass);
    let mut parts = BTreeSet::new();
    for (name, part) in whole["survey"].as_object().unwrap() {
        let inner = part
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(_, it)| it.get("value").is_some());
        parts.extend(inner.map(|(key, _)| format!("/survey/{name}/{key}")));
        parts.extend(part.get("value").map(|_| format!("/survey/{name}")));
    }
    assert!(parts.len() > 20, "{parts:?}");
    parts.retain(|part| {
        let mut evidence = whole.clone();
        *evidence.pointer_mut(part).unwrap() = json!({ "gap": "denied" });
        verdict(evidence) != Unknown
    });
    parts.iter().map(|it| it.replace("/survey/", "")).collect()
}

#[test]
fn a_finding_keeps_its_id_whatever_it_says() {
    let id = |evidence: &Evidence| {
        let report = audit::judge(evidence);
        assert_eq!(
            report
                .findings
                .iter()
                .map(|it| &it.id)
                .collect::<BTreeSet<_>>()
                .len(),
            report.findings.len()
        );
        report
            .findings
            .into_iter()
            .find(|it| it.check == Check::FlowLogs)
            .unwrap()
            .id
    };
    let mut failing = healthy();
    seen(&mut failing.survey.flow_logs).clear();
    assert_eq!(id(&healthy()), id(&failing));
    assert_ne!(id(&healthy()), id(&selected()));
}

#[test]
fn an_evidence_file_may_be_laid_out_again() {
    let saved = healthy().save();
    let pretty = format!("{:#}", serde_json::from_str::<Value>(&saved).unwrap());
    assert_eq!(Evidence::load(pretty.as_bytes()).unwrap().save(), saved);
    let marked = format!("\u{feff}{pretty}");
    let utf16 = Vec::from_iter(marked.encode_utf16().flat_map(u16::to_le_bytes));
    assert_eq!(Evidence::load(&utf16).unwrap().save(), saved);
    assert!(Evidence::load(&utf16[2..]).is_err_and(|it| it.contains("byte order mark")));
    assert!(
        Evidence::load(pretty.replace("required", "optional").as_bytes())
            .unwrap_err()
            .contains("digest")
    );
}

#[test]
fn admission_requires_the_firewall_to_close_the_fleets_own_range() {
    let evidence = healthy();
    let (mut config, mut host) = (evidence.config.clone().unwrap(), evidence.hosts[0].clone());
    let facts = include_str!("../../../../../tests/fixtures/hosts/blank.json");
    host.probe = Seen::Value(serde_json::from_str(facts).unwrap());
    let fails = |config: &_| {
        let notes = onehost_core::audit::objections(config, &host, evidence.finished_at);
        notes.iter().any(|it| it.check == Check::HostFirewall)
    };
    assert!(!fails(&config));
    config.network.cidr = "10.81.0.0/16".parse().unwrap();
    assert!(fails(&config));
}
