//! Changes made behind onehost's back.

use std::collections::BTreeSet;

use onehost_core::model::tags::Tags;
use onehost_core::provision::resource::{Endpoint, Json, Kind, Spec};
use onehost_fake::Effect;
use serde_json::json;

use crate::harness::{Site, items, text};
use crate::resources::{HOST_ROLE, allowing, change, id, tag};

#[test]
fn a_change_in_aws_is_told_from_one_not_yet_applied() {
    let site = Site::applied("");
    change!(&site, Vpc, "hosts", |it| it.dns_hostnames = false);
    site.configure("host: {disk_gib: 40}");
    let drift = site.json("drift", 1);
    let causes: Vec<String> = items(&drift["changes"])
        .map(|change| format!("{} {}", text(&change["resource"]), text(&change["cause"])))
        .collect();
    assert_eq!(
        causes,
        [
            "vpc/hosts changed-in-aws",
            "launch-template/host not-yet-applied",
            "parameter/config not-yet-applied"
        ]
    );
}

#[test]
fn rewriting_and_reordering_are_not_drift() {
    let site = Site::applied("");
    let trust = r#"{"Statement":{"Sid":"","Action":["sts:AssumeRole"],"Principal":{"Service":["ec2.amazonaws.com"]},"Effect":"Allow"},"Version":"2012-10-17"}"#;
    let trust = serde_json::from_str(trust).unwrap();
    change!(&site, Role, "host", |it| it.trust = Json::Policy(trust));
    change!(&site, SecurityGroup, "endpoints", |it| {
        it.rules[0].why = "reworded".into();
        it.rules.reverse();
    });
    site.ok("drift").prints("No drift");
}

#[test]
fn ignored_tags_and_waivers_are_respected_until_they_expire() {
    let settings = |expires: &str, team: &str| {
        format!(
            "tags: {{team: {team}}}\ndrift:\n  ignore_tag_prefixes: ['org:']\n  waivers:\n\
             \x20 - {{resource: role/host, field: 'attached_policies[*/baseline]', reason: 'ours {{{{x}}}}', expires: {expires}}}\n\
             \x20 - {{resource: endpoint/*, field: '*.logs*', reason: theirs, expires: {expires}}}"
        )
    };
    let site = Site::applied(&settings("2999-01-01", "a"));
    let vpc = id(&site, "vpc/hosts");
    let everything = allowing(json!({ "Action": "*", "Resource": "*" }));
    let baseline = site
        .account()
        .resources
        .add_policy("baseline", everything.clone());
    change!(&site, Role, "host", |it| it
        .attached_policies
        .push(baseline.clone()));
    tag(&site, "vpc/hosts", "org:unit", "7");
    let endpoint = Spec::Endpoint(Endpoint {
        vpc: vpc.clone(),
        service: "com.amazonaws.us-east-1.logs".into(),
        subnets: Vec::new(),
        security_groups: Vec::new(),
        private_dns: false,
        policy: Json::Policy(everything),
    });
    site.account().resources.add(endpoint, Tags::new());
    assert_eq!(items(&site.json("drift", 0)["waived"]).count(), 2);

    // An apply that edits the very resources that carry them.
    site.configure(&settings("2999-01-01", "b"));
    site.ok("apply --yes");
    assert_eq!(
        site.account()
            .resources
            .role_mut(HOST_ROLE)
            .attached_policies,
        [baseline]
    );
    let tags = site.account().resources.tags(Kind::Vpc, &vpc).clone();
    assert_eq!([&tags["org:unit"], &tags["team"]], ["7", "b"]);
    site.ok("drift --fleet demo").prints("ours {{x}}");

    site.configure(&settings("2020-01-01", "b"));
    site.run("drift")
        .exits(1)
        .prints("attached_policies[")
        .prints("us-east-1.logs")
        .prints("have expired");
}

#[test]
fn a_signing_key_that_is_to_be_deleted_is_recovered_before_it_is_tagged() {
    let site = Site::applied("");
    change!(&site, SigningKey, "evidence", |it| {
        (it.enabled, it.is_to_be_deleted) = (false, true)
    });
    tag(&site, "signing-key/evidence", "by", "hand");
    site.configure("tags: {team: platform}");
    let mut writes = site.writes_during(|| drop(site.ok("apply --yes")));
    writes.retain(|it| it.starts_with("kms:"));
    assert_eq!(
        writes,
        [
            "kms:CancelKeyDeletion",
            "kms:EnableKey",
            "kms:UntagResource",
            "kms:TagResource"
        ]
    );
    site.ok("drift");
}

#[test]
fn it_only_reads_and_no_denied_read_looks_like_no_drift() {
    let site = Site::applied("");
    site.assert_no_writes(|| site.ok("drift"));
    let reads: BTreeSet<String> = site
        .calls_during(|| drop(site.ok("drift")))
        .iter()
        .map(|call| call.action.to_string())
        .collect();
    assert!(reads.len() > 30, "{reads:?}");
    for read in reads {
        site.inject(&read, None, Effect::Deny);
        let run = site.run("drift").exits(3);
        assert!(
            format!("{}{}", run.stdout, run.stderr).contains(&read),
            "{run:?}"
        );
        site.heal();
    }
}
