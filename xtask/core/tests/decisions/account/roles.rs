//! What roles may do, and who may assume them.

use onehost_core::audit::Evidence;
use onehost_core::audit::Status::{self, Fail, Pass, Unknown};
use onehost_core::model::checks::Check;
use serde_json::{Value, json};

use super::{allow, fence, healthy, host_role, judged, selected, trust_in};

#[test]
fn a_role_is_judged_however_its_policy_is_written() {
    for (statement, in_selection) in [
        (json!({ "Action": "*" }), Fail),
        (json!({ "Action": ["s3:GetObject", "EC2:*"] }), Fail),
        (json!({ "NotAction": "iam:*" }), Fail),
        (json!({ "Action": "s3:Get*" }), Pass),
        (json!({}), Unknown),
    ] {
        let judge = |evidence| {
            judged(evidence, Check::RolePolicies, |it| {
                allow(it, statement.clone())
            })
            .0
        };
        assert_eq!(
            (judge(selected()), judge(healthy())),
            (in_selection, Fail),
            "{statement}"
        );
    }
    let attached = |it: &mut Evidence| {
        host_role(it)
            .attached
            .push("arn:aws:iam::aws:policy/Unread".into())
    };
    assert_eq!(judged(healthy(), Check::RolePolicies, attached).0, Unknown);
}

#[test]
fn a_side_door_is_a_way_in() {
    let unnoticed = [
        "ec2:AssociateIamInstanceProfile",
        "ec2:CopyVolumes",
        "ec2:RequestSpotInstances",
        "iam:PutRolePermissionsBoundary",
        "iam:PutUserPermissionsBoundary",
        "s3:GetObjectVersion",
        "s3:PutBucketPolicy",
        "ssm:RegisterTargetWithMaintenanceWindow",
        "ssm:UpdateMaintenanceWindowTask",
    ]
    .into_iter()
    .filter(|action| {
        let change = |it: &mut Evidence| allow(it, json!({ "Action": action }));
        let (status, message) = judged(healthy(), Check::WhoCanGetIn, change);
        status != Fail || !message.contains(action)
    });
    assert_eq!(Vec::from_iter(unnoticed), [""; 0]);
    let fenced = |it: &mut Evidence| fence(it, "ec2:CopyVolumes", "aws:ResourceTag/onehost:fleet");
    assert_eq!(judged(healthy(), Check::WhoCanGetIn, fenced).0, Fail);
}

#[test]
fn a_fence_by_tag_holds_where_the_tag_is_seen() {
    for key in [
        "aws:ResourceTag/onehost:fleet",
        "ssm:resourceTag/onehost:fleet",
    ] {
        let fenced = |it: &mut Evidence| fence(it, "ssm:SendCommand", key);
        assert_eq!(
            judged(healthy(), Check::WhoCanGetIn, fenced).0,
            Pass,
            "{key}"
        );
    }
}

#[test]
fn a_role_is_anybodys_unless_its_conditions_name_somebody() {
    const GITHUB: &str = "token.actions.githubusercontent.com";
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
