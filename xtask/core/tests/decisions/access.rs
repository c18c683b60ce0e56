//! The `access` section, and what becomes of it. `tests/proof` judges what the policies allow.

use onehost_core::model::operator::Operator;
use onehost_core::provision::blueprint::Blueprint;
use onehost_core::provision::{generate, parse_config};
use serde_json::{Value, json};

use crate::samples::config;

const GITHUB: &str = "issuer: 'https://token.actions.githubusercontent.com', provider: new, audience: sts.amazonaws.com";

fn generated(settings: &str, path: &str) -> Value {
    let files = generate::files(&Blueprint::new(&config(settings)));
    serde_json::from_str(&files[path]).unwrap()
}

#[track_caller]
fn refused(access: &str, cause: &str) {
    let text = format!(
        "version: 1\nname: demo\nregion: us-east-1\naccount: 123456789012\naccess: {{{access}}}"
    );
    let problem = parse_config(&text).expect_err(access).to_string();
    assert!(problem.contains(cause), "{access}: {problem}");
}

#[test]
fn nothing_that_a_policy_or_an_export_would_interpret_gets_in() {
    for text in [
        "*",
        "a?",
        "${aws:username}",
        "{{resolve:ssm:a}}",
        "<account>",
        "a\"b",
    ] {
        let subjects = format!("subjects: ['repo:{text}'], roles: [reader]");
        refused(
            &format!("oidc: [{{{GITHUB}, {subjects}}}]"),
            "exact value of a claim",
        );
        let rest = "provider: new, audience: a, subjects: [a], roles: [reader]";
        refused(
            &format!("oidc: [{{issuer: 'https://a.example/{text}', {rest}}}]"),
            "an OIDC issuer",
        );
        let arn = format!("arn:aws:iam::111122223333:role/{text}");
        refused(
            &format!("principals: [{{principal: '{arn}', roles: [reader]}}]"),
            "a role or a user",
        );
        refused(
            &format!(
                "principals: [{{principal: 111122223333, roles: [reader], external_id: 'id{text}'}}]"
            ),
            "an external id",
        );
        refused(
            &format!("permissions_boundary: 'arn:aws:iam::123456789012:policy/{text}'"),
            "a managed policy",
        );
    }
    refused(
        "principals: [{principal: '*', roles: [reader]}]",
        "a role or a user",
    );
}

#[test]
fn a_grant_that_cannot_be_meant_is_refused() {
    let firm = "principal: 111122223333, roles: [auditor]";
    let job = "subjects: [a], roles: [reader]";
    let many: Vec<_> = (0..40)
        .map(|n| format!("'repo:acme/service-{n}:ref:refs/heads/a-long-branch-name'"))
        .collect();
    for (access, cause) in [
        (
            "principals: [{principal: 111122223333, roles: []}]".into(),
            "no role is listed",
        ),
        (
            "principals: [{principal: 111122223333, roles: [host]}]".into(),
            "is not a role",
        ),
        (
            format!("principals: [{{{firm}, external_id: ab}}, {{{firm}}}]"),
            "with and without",
        ),
        (
            format!("principals: [{{{firm}, external_id: }}]"),
            "not an external id",
        ),
        (
            "principals: [[111122223333, [reader]]]".into(),
            "must be a map",
        ),
        (
            format!("oidc: [{{{GITHUB}, subjects: [], roles: [reader]}}]"),
            "no subject is listed",
        ),
        (
            format!("oidc: [{{{GITHUB}, roles: [reader]}}]"),
            "`subjects` is missing",
        ),
        (
            format!(
                "oidc: [{{{GITHUB}, {job}}}, {{{}, {job}}}]",
                GITHUB.replace("new", "existing")
            ),
            "both new and existing",
        ),
        (
            format!(
                "oidc: [{{{GITHUB}, subjects: [{}], roles: [imager]}}]",
                many.join(", ")
            ),
            "the imager's trust policy would take",
        ),
        (
            "permissions_boundary: 'arn:aws:iam::111122223333:policy/b'".into(),
            "not in account 123456789012",
        ),
    ] {
        refused(&access, cause);
    }
}

#[test]
fn an_account_keeps_its_leading_zero_and_a_role_may_be_in_capitals() {
    let role = generated(
        "access: {principals: [{principal: 012345678901, roles: [Reader]}]}",
        "resources/role/reader.json",
    );
    assert_eq!(
        role["trust"]["Statement"],
        json!([{
            "Effect": "Allow",
            "Action": "sts:AssumeRole",
            "Principal": { "AWS": "arn:<partition>:iam::012345678901:root" },
        }])
    );
}

#[test]
fn the_bootstrap_stack_needs_no_bucket() {
    let every_key = include_str!("../../../../tests/fixtures/formats/fleet-1-every-key.yaml");
    let files = generate::files(&Blueprint::new(&parse_config(every_key).unwrap()));
    let bytes = files["access/bootstrap.json"].len();
    assert!(bytes <= 51_200, "{bytes}");
}

#[test]
fn the_bootstrap_stack_makes_one_lasting_provider_for_each_new_issuer() {
    let job = "subjects: [a], roles: [applier]";
    let second = GITHUB.replace("sts.amazonaws.com", "other");
    let existing = "issuer: 'https://gitlab.com', provider: existing, audience: a";
    let stack = generated(
        &format!(
            "access: {{oidc: [{{{GITHUB}, {job}}}, {{{second}, {job}}}, {{{existing}, {job}}}]}}"
        ),
        "access/bootstrap.json",
    );
    let resources = stack["Resources"].as_object().unwrap();
    let providers: Vec<_> = resources
        .iter()
        .filter(|(_, it)| it["Type"] == "AWS::IAM::OIDCProvider")
        .collect();
    let [(id, provider)] = providers[..] else {
        panic!("{providers:?}")
    };
    assert_eq!(
        provider["Properties"]["ClientIdList"],
        json!(["other", "sts.amazonaws.com"])
    );
    assert_eq!(provider["DeletionPolicy"], "Retain");
    assert_eq!(resources["Applier"]["DependsOn"], json!([id]));
    assert_eq!(
        resources["Applier"]["Properties"]["AssumeRolePolicyDocument"]["Statement"][2]["Condition"],
        json!({ "StringEquals": { "gitlab.com:aud": "a", "gitlab.com:sub": "a" } })
    );
}

#[test]
fn the_longest_entry_gives_a_command_its_role() {
    let own = |line: &str| {
        let words: Vec<String> = line.split(' ').map(Into::into).collect();
        Operator::for_command(&words).map(|roles| roles.first().copied())
    };
    assert_eq!(own("pool run"), Some(Some(Operator::Manager)));
    assert_eq!(own("pool install"), Some(Some(Operator::Applier)));
    assert_eq!(own("lab up"), Some(None));
    assert_eq!(own("juggle"), None);
}
