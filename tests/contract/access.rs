//! The fleet's roles: assuming them, and their boundary. `tests/proof` judges what they may do.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use onehost_lab::Effect;
use serde_json::{Value, json};

use crate::harness::{BOOT_ID, Run, Site, action, error};

const ROLES: &str = "arn:aws:iam::123456789012:role/onehost-demo-us-east-1-";
const BOUNDARY: &str = "arn:aws:iam::123456789012:policy/boundary";
const KEY: &str = "arn:aws:kms:us-east-1:123456789012:key/1234abcd-12ab-34cd-56ef-1234567890ab";
const GRANTS: &str = "
access:
  principals:
    - {principal: 123456789012, roles: [applier, imager, manager, runner, reader]}
    - {principal: 111122223333, roles: [auditor], external_id: acme-42}
";

impl Site {
    /// What an administrator sets up. moto lacks much of CloudFormation, so the role is made by hand.
    fn bootstrapped(settings: &str) -> Self {
        let site = Self::replay();
        site.configure(settings);
        let policy = r#"{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"ec2:*","Resource":"*"}]}"#;
        let trust = policy.replace(
            r#""ec2:*","Resource":"*""#,
            r#""sts:AssumeRole","Principal":{"AWS":"123456789012"}"#,
        );
        site.iam(&format!(
            "CreatePolicy PolicyName=boundary 'PolicyDocument={policy}'"
        ));
        site.iam(&format!(
            "CreateRole RoleName=onehost-demo-us-east-1-applier 'AssumeRolePolicyDocument={trust}'"
        ));
        site
    }

    /// The roles that signed the requests of `work`, those to STS aside.
    fn roles_during(&self, work: impl FnOnce()) -> Vec<String> {
        let calls = self.calls_during(work);
        let role = |call: &Value| {
            call["role"]
                .as_str()
                .unwrap_or("the caller")
                .replace(ROLES, "")
        };
        let roles: BTreeSet<_> = calls
            .iter()
            .filter(|call| call["service"] != "sts")
            .map(role)
            .collect();
        roles.into_iter().collect()
    }

    /// Runs `line` with the credentials of one of the fleet's roles, as an instance or a CI job would.
    fn run_as(&self, role: &str, line: &str) -> Run {
        let session = self.form(
            "sts",
            &format!("AssumeRole RoleArn={ROLES}{role} RoleSessionName=test"),
        );
        let mut command = self.command(line);
        command.env("AWS_ACCESS_KEY_ID", session.one("AccessKeyId"));
        Run::of(line, command.output().unwrap())
    }
}

#[test]
fn a_fleets_whole_life_runs_in_its_own_roles() {
    let site = Site::bootstrapped(&format!(
        "pool: {{warm: 1, max: 2}}\nhost: {{instance_types: [t3.small], kms_key: '{KEY}'}}{GRANTS}  permissions_boundary: {BOUNDARY}"
    ));
    let by = |role: &str, line: &str| {
        let roles = site.roles_during(|| drop(site.ok(&format!("--assume-role {line}"))));
        assert_eq!(roles, [role], "{line}");
    };
    let fleet = "--fleet demo --region us-east-1";
    by("applier", "apply --yes");
    site.iam("DeleteRolePermissionsBoundary RoleName=onehost-demo-us-east-1-manager");
    let writes = site.writes_during(|| by("applier", "apply --yes"));
    assert!(writes.contains(&"iam:PutRolePermissionsBoundary".into()));
    by("applier", "doctor");
    by("reader", &format!("{fleet} drift"));
    by("imager", "image build --promote");
    by("manager", &format!("{fleet} pool run --once"));
    let (sandbox, _) = site.claim();
    by(
        "runner",
        &format!("{fleet} sandbox exec {sandbox} -- {BOOT_ID}"),
    );
    by(
        "auditor",
        &format!("{fleet} audit --external-id acme-42 --account 123456789012"),
    );
    let roles = site.roles_during(|| drop(site.ok("audit --cloud-only --assume-role=reader")));
    assert_eq!(roles, ["reader"]);
    // No manager is standing.
    let check = || {
        site.run("check --assume-role=reader")
            .exits(1)
            .prints("FAIL     manager-alive")
            .prints("evidence stored by")
    };
    assert_eq!(
        site.writes_during(|| drop(check())),
        ["sts:AssumeRole", "s3:PutObject"]
    );

    // The manager stays itself for its own commands, and becomes the runner for work.
    let calls =
        site.calls_during(|| drop(site.run_as("manager", "--assume-role pool status").exits(0)));
    assert!(
        calls
            .iter()
            .all(|call| action(call) != "sts:AssumeRole" || call["app"].is_null())
    );
    let line = format!("--assume-role sandbox exec {sandbox} -- {BOOT_ID}");
    assert_eq!(
        site.roles_during(|| drop(site.run_as("manager", &line).exits(0))),
        ["runner"]
    );

    let token = crate::harness::text(&site.json("token create --owner red", 0)["id"]);
    by("manager", &format!("token revoke {token}"));
    by("manager", &format!("sandbox delete {sandbox}"));
    by("applier", "destroy --yes --delete-ledger");
    assert_eq!(
        site.iam("ListRoles").all("RoleName"),
        ["onehost-demo-us-east-1-applier"]
    );
}

#[test]
fn a_refusal_by_sts_is_final_and_a_session_that_has_ended_is_renewed() {
    let site = Site::applied(GRANTS);
    site.inject("sts:AssumeRole", None, Effect::Deny);
    let denied = || {
        site.run("--assume-role pool status")
            .exits(4)
            .says("may not assume")
    };
    assert_eq!(site.roles_during(|| drop(denied())), [""; 0]);
    site.heal();
    // More often than the SDK tries by itself.
    site.inject(
        "sts:AssumeRole",
        Some(4),
        error("ServiceUnavailable", "try again", 503),
    );
    assert_eq!(
        site.roles_during(|| drop(site.ok("--assume-role pool status"))),
        ["manager"]
    );

    let assumed = Arc::new(AtomicUsize::new(0));
    let count = assumed.clone();
    // An STS whose first session has ended by the time that it is handed over.
    let sts = move |body: String| async move {
        if body.contains("Action=GetCallerIdentity") {
            return "<GetCallerIdentityResponse><GetCallerIdentityResult><Account>123456789012</Account>\
                <Arn>arn:aws:iam::123456789012:user/ada</Arn></GetCallerIdentityResult></GetCallerIdentityResponse>".into();
        }
        let year = if count.fetch_add(1, Ordering::SeqCst) == 0 {
            2001
        } else {
            2999
        };
        format!(
            "<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>k{year}</AccessKeyId>\
            <SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken>\
            <Expiration>{year}-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>"
        )
    };
    let listener = site
        .runtime
        .block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))
        .unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    site.runtime
        .spawn(async { axum::serve(listener, axum::Router::new().fallback(sts)).await });

    let line = "--assume-role pool status";
    let output = site
        .command(line)
        .env("AWS_ENDPOINT_URL_STS", endpoint)
        .output();
    Run::of(line, output.unwrap()).exits(0);
    assert_eq!(
        assumed.load(Ordering::SeqCst),
        2,
        "once more, and not for each request"
    );
}

/// Repairs that no other test calls for, so that the proof sees the applier make them.
#[test]
fn stray_tags_and_a_changed_priority_are_repaired() {
    let site = Site::applied("tags: {team: a}");
    let listed = site.call(
        "route53resolver:ListFirewallRuleGroupAssociations",
        json!({}),
    );
    let id = &listed["FirewallRuleGroupAssociations"][0]["Id"];
    site.call(
        "route53resolver:UpdateFirewallRuleGroupAssociation",
        json!({ "FirewallRuleGroupAssociationId": id, "Priority": 500 }),
    );
    site.configure("");
    let writes = site.writes_during(|| drop(site.ok("apply --yes")));
    for repair in [
        "dynamodb:UntagResource",
        "iam:UntagInstanceProfile",
        "iam:UntagRole",
        "kms:UntagResource",
        "logs:UntagResource",
        "route53resolver:UntagResource",
        "route53resolver:UpdateFirewallRuleGroupAssociation",
        "ssm:RemoveTagsFromResource",
    ] {
        assert!(writes.iter().any(|it| it == repair), "{repair}: {writes:?}");
    }
    site.ok("drift");
}
