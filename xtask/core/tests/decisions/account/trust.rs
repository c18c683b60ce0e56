//! Who may assume a role.

use onehost_core::audit::Status::{self, Fail, Pass, Unknown};
use onehost_core::audit::{self, Evidence};
use onehost_core::model::checks::Check;
use serde_json::{Value, json};

use super::{healthy, judged, seen, set_trust, trust_in};

const GITHUB: &str = "token.actions.githubusercontent.com";

fn status_with(statements: &Value) -> Status {
    let change = |it: &mut Evidence| set_trust(it, statements.clone());
    judged(healthy(), Check::WhoCanGetIn, change).0
}

fn statement(effect: &str, principal: &Value, action: &str) -> Value {
    json!({ "Effect": effect, "Principal": principal, "Action": action })
}

fn github() -> Value {
    json!({ "Federated": format!("arn:aws:iam::123456789012:oidc-provider/{GITHUB}") })
}

#[test]
fn a_role_is_anybodys_unless_its_conditions_name_somebody() {
    #[rustfmt::skip]
    let wrong = [
        ("aws:PrincipalOrgID", "o-1", Pass),
        ("aws:PrincipalOrgID", "*", Fail),
        ("aws:PrincipalArn", "arn:aws:iam::111122223333:role/*", Pass),
        ("aws:PrincipalArn", "arn:aws:iam::*:role/deploy", Fail),
        ("aws:PrincipalArn", "*/deploy", Fail),
        ("aws:PrincipalOrgID", "o-*", Fail),
        ("aws:PrincipalAccount", "1111*", Fail),
        ("aws:PrincipalOrgPaths", "o-1/*", Pass),
        ("aws:PrincipalOrgPaths", "o-*/*", Fail),
        ("aws:userid", "AROAEXAMPLE:*", Pass),
        ("aws:userid", "AROA*", Fail),
        ("aws:SourceArn", "arn:aws:s3:::acme", Pass),
        ("aws:SourceArn", "arn:aws:s3:::acme/*", Pass),
        ("aws:SourceArn", "arn:aws:s3:::acme*", Fail),
        ("aws:SourceArn", "arn:aws:route53:::hostedzone/*", Fail),
        ("aud", "sts.amazonaws.com", Fail),
        ("sub", "repo:acme/*", Pass),
        ("sub", "repo:acme*", Fail),
        ("sub", "repo:*", Fail),
        ("sub", "repo:acme/infra:environment:production", Pass),
        ("sub", "repo:acme@1/*", Pass),
        ("sub", "environment:production", Fail),
        ("sub", "environment:production:*", Fail),
        ("sub", "ref:refs/heads/*", Fail),
        ("sub", "environment:repository_owner:ref:refs/heads/main", Fail),
        ("sub", "job_workflow_ref:acme/ci/.github/workflows/a.yml@refs/heads/main", Fail),
        ("sub", "environment:production:repository_owner:acme", Pass),
        ("sub", "repository_owner:acme:*", Pass),
        ("sub", "repository_owner:acme*", Fail),
        ("aws:PrincipalOrgID", "${aws:ResourceOrgID}", Pass),
        ("aws:PrincipalAccount", "${aws:ResourceAccount}", Pass),
        ("aws:PrincipalAccount", "${aws:PrincipalTag/home}", Fail),
        ("repository_owner_id", "1", Pass),
        ("repository_owner_id", "1*", Fail),
        ("repository", "acme/*", Pass),
        ("repository", "acme*", Fail),
    ]
    .into_iter()
    .filter(|(key, value, expected)| {
        let (principal, key) = match key.starts_with("aws:") {
            true => (json!("*"), (*key).to_owned()),
            false => (
                json!({ "Federated": format!("arn:aws:iam::123456789012:oidc-provider/{GITHUB}") }),
                format!("{GITHUB}:{key}"),
            ),
        };
        let change =
            |it: &mut Evidence| trust_in(it, principal, json!({ "StringLike": { key: value } }));
        judged(healthy(), Check::WhoCanGetIn, change).0 != *expected
    });
    assert_eq!(Vec::from_iter(wrong), []);
}

#[test]
fn a_shared_issuer_is_anybody_until_its_customer_is_named() {
    const COGNITO: &str = "cognito-identity.amazonaws.com";
    const POOL: (&str, &str) = ("aud", "us-east-1:1");
    const AUDIT_LOG: &str = "oidc-configuration.audit-log.githubusercontent.com";
    type Claims = &'static [(&'static str, &'static str)];
    #[rustfmt::skip]
    let cases: &[(&str, Claims, Status)] = &[
        (COGNITO, &[], Fail),
        (COGNITO, &[("amr", "authenticated")], Fail),
        (COGNITO, &[POOL], Fail),
        (COGNITO, &[POOL, ("amr", "unauthenticated")], Fail),
        (COGNITO, &[POOL, ("amr", "*authenticated")], Fail),
        (COGNITO, &[POOL, ("amr", "authenticated")], Pass),
        (COGNITO, &[("aud", "us-east-1:*"), ("amr", "authenticated")], Fail),
        (COGNITO, &[("sub", "us-east-1:2")], Pass),
        (COGNITO, &[("sub", "us-east-1:*")], Fail),
        ("accounts.google.com", &[("oaud", "acme")], Fail),
        ("accounts.google.com", &[("aud", "1234")], Pass),
        ("accounts.google.com", &[("sub", "1*")], Fail),
        ("graph.facebook.com", &[], Fail),
        ("graph.facebook.com", &[("app_id", "1")], Pass),
        ("www.amazon.com", &[("user_id", "amzn1.account.1")], Pass),
        ("api.pulumi.com/oidc", &[("sub", "pulumi:deploy:*")], Fail),
        ("api.pulumi.com/oidc", &[("aud", "acme")], Pass),
        ("scalr.io", &[("aud", "acme")], Fail),
        ("scalr.io", &[("sub", "account:*")], Fail),
        ("scalr.io", &[("sub", "account:acme:*")], Pass),
        (AUDIT_LOG, &[("sub", "https://github.com/*")], Fail),
        (AUDIT_LOG, &[("sub", "https://github.com/acme")], Pass),
        ("login.acme.example", &[], Pass),
    ];
    let wrong = cases.iter().filter(|(issuer, claims, expected)| {
        let built_in = [
            COGNITO,
            "accounts.google.com",
            "graph.facebook.com",
            "www.amazon.com",
        ];
        let name = match built_in.contains(issuer) {
            true => (*issuer).to_owned(),
            false => format!("arn:aws:iam::123456789012:oidc-provider/{issuer}"),
        };
        let keys = claims
            .iter()
            .map(|(claim, value)| (format!("{issuer}:{claim}"), *value));
        let condition = json!({ "ForAnyValue:StringLike": Value::from_iter(keys) });
        let change = |it: &mut Evidence| trust_in(it, json!({ "Federated": name }), condition);
        judged(healthy(), Check::WhoCanGetIn, change).0 != *expected
    });
    let wrong: Vec<_> = wrong.collect();
    assert!(wrong.is_empty(), "{wrong:?}");
}

#[test]
fn an_optional_condition_binds_only_a_key_that_is_never_absent() {
    let issuer = json!({ "Federated": "arn:aws:iam::123456789012:oidc-provider/gitlab.com" });
    let condition =
        json!({ "ForAllValues:StringLike": { "gitlab.com:sub": "project_path:acme/*" } });
    for (principal, expected) in [(issuer, Pass), (json!("*"), Fail)] {
        let change = |it: &mut Evidence| trust_in(it, principal, condition.clone());
        assert_eq!(judged(healthy(), Check::WhoCanGetIn, change).0, expected);
    }
}

#[test]
fn a_deny_counts_only_if_it_stops_every_stranger() {
    let (org, paths) = ("aws:PrincipalOrgID", "aws:PrincipalOrgPaths");
    let outside = json!({ "StringNotEquals": { org: "o-1" } });
    #[rustfmt::skip]
    let cases = [
        ("sts:AssumeRole", outside.clone(), Pass),
        ("*", outside.clone(), Pass),
        ("sts:TagSession", outside, Fail),
        ("*", json!({ "StringNotEqualsIfExists": { org: "o-1" }, "BoolIfExists": { "aws:PrincipalIsAWSService": "false" } }), Pass),
        ("*", json!({ "StringNotEquals": { org: "o-1", "aws:PrincipalTag/exempt": "yes" } }), Fail),
        ("*", json!({ "StringNotEquals": { org: "o-1" }, "Null": { org: "false" } }), Fail),
        ("*", json!({ "StringNotLike": { org: ["o-1", "o-*"] } }), Fail),
        ("*", json!({ "StringEquals": { org: "o-1" } }), Fail),
        ("*", json!({ "ForAllValues:StringNotLike": { paths: "o-1/*" } }), Pass),
        // An account in no organisation has no path for this to object to.
        ("*", json!({ "ForAnyValue:StringNotLike": { paths: "o-1/*" } }), Fail),
    ];
    let anybody = json!({ "AWS": "*" });
    for (action, condition, expected) in cases {
        let mut deny = statement("Deny", &anybody, action);
        deny["Condition"] = condition;
        let both = json!([statement("Allow", &anybody, "sts:AssumeRole"), deny]);
        assert_eq!(status_with(&both), expected, "{both}");
    }

    for (denied, expected) in [
        (github(), Pass),
        (anybody, Fail),
        (json!({ "AWS": "111122223333" }), Fail),
    ] {
        let mut deny = statement("Deny", &denied, "*");
        deny["Condition"] = json!({ "StringNotLike": { format!("{GITHUB}:sub"): "repo:acme/*" } });
        let both = json!([statement("Allow", &github(), "sts:*"), deny]);
        assert_eq!(status_with(&both), expected, "{both}");
    }
}

#[test]
fn a_statement_counts_only_with_an_action_that_assumes_the_role() {
    for (principal, action, expected) in [
        (json!("*"), "sts:TagSession", Pass),
        (json!("*"), "STS:Assume*", Fail),
        (json!("*"), "sts:AssumeRoleWithWebIdentity", Fail),
        (github(), "sts:AssumeRole", Pass),
        (github(), "*", Fail),
    ] {
        let allow = statement("Allow", &principal, action);
        assert_eq!(status_with(&allow), expected, "{allow}");
    }
    let all_but = json!({ "Effect": "Allow", "NotPrincipal": { "AWS": "111122223333" }, "NotAction": "sts:TagSession" });
    assert_eq!(status_with(&all_but), Fail);
}

#[test]
fn a_trust_policy_that_cannot_be_read_is_no_pass() {
    for unreadable in [
        json!({ "Effect": "Allow", "Principal": "*" }),
        statement("Allow", &json!({ "Novel": "*" }), "*"),
    ] {
        assert_eq!(status_with(&unreadable), Unknown, "{unreadable}");
    }
    let lose = |it: &mut Evidence| {
        let roles = seen(&mut it.survey.directory).principals.iter_mut();
        roles.for_each(|role| role.trust = None);
    };
    assert_eq!(judged(healthy(), Check::WhoCanGetIn, lose).0, Unknown);
}

#[test]
fn the_report_lists_only_the_principals_that_can_assume_a_role() {
    let account = |id: &str| json!({ "AWS": format!("arn:aws:iam::{id}:root") });
    let mut bound = statement("Allow", &json!("*"), "sts:AssumeRole");
    bound["Condition"] = json!({ "StringEquals": { "aws:PrincipalOrgID": "o-1" } });
    let statements = json!([
        bound,
        statement("Allow", &account("111111111111"), "sts:AssumeRole"),
        statement("Allow", &account("222222222222"), "sts:AssumeRole"),
        statement("Deny", &account("222222222222"), "*"),
        statement(
            "Allow",
            &json!({ "Service": "ec2.amazonaws.com" }),
            "sts:AssumeRole"
        ),
    ]);
    let mut evidence = healthy();
    set_trust(&mut evidence, statements);
    assert_eq!(
        audit::judge(&evidence).access[0].assumed_by,
        [
            "*, under conditions",
            "arn:aws:iam::111111111111:root",
            "ec2.amazonaws.com"
        ]
    );
}
