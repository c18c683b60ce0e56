//! The fleet's roles: choosing and assuming them, and their boundary.

use std::collections::BTreeSet;
use std::sync::Arc;

use async_trait::async_trait;
use onehost_core::provision::resource::Kind;
use onehost_engine::cloud::{AssumeRole, ConnectOptions, Connector, Reply, Session};
use onehost_fake::{Call, Effect, Process};
use serde_json::json;

use crate::harness::{BOOT_ID, Client, Run, Site, error, items, text};
use crate::resources::allowing;

const ROLES: &str = "arn:aws:iam::123456789012:role/onehost-demo-us-east-1-";
const BOUNDARY: &str = "arn:aws:iam::123456789012:policy/boundary";
const KEY: &str = "arn:aws:kms:us-east-1:123456789012:key/1234abcd-12ab-34cd-56ef-1234567890ab";
const GRANTS: &str = "
access:
  principals:
    - {principal: 123456789012, roles: [applier, imager, manager, runner, reader]}
    - {principal: 111122223333, roles: [auditor], external_id: acme-42}
";

/// The credentials of one of the fleet's roles, as an instance or a CI job has them.
struct InRole(Process, &'static str);

#[async_trait]
impl Connector for InRole {
    async fn connect(&self, target: &ConnectOptions) -> Reply<Arc<dyn Session>> {
        let request = AssumeRole {
            role_arn: format!("{ROLES}{}", self.1),
            session_name: "given".into(),
            external_id: None,
        };
        let own = Connector::connect(&self.0, target).await?;
        Ok(own.assume_role(&request).await)
    }
}

impl Site {
    /// With the applier's role, which an administrator sets up.
    fn bootstrapped(settings: &str) -> Self {
        let site = Self::empty();
        site.configure(settings);
        let policy = json!({ "Action": "ec2:*", "Resource": "*" });
        let trust = json!({ "Action": "sts:AssumeRole", "Principal": { "AWS": "123456789012" } });
        site.account()
            .resources
            .add_policy("boundary", allowing(policy));
        site.account()
            .resources
            .add_role("onehost-demo-us-east-1-applier", allowing(trust));
        site
    }

    /// The roles that signed the requests of `work`, those to STS aside.
    fn roles_during(&self, work: impl FnOnce()) -> Vec<String> {
        let mut calls = self.calls_during(work);
        calls.retain(|call| !call.action.starts_with("sts:"));
        let role = |call: &Call| {
            call.role
                .as_deref()
                .unwrap_or("the caller")
                .replace(ROLES, "")
        };
        BTreeSet::from_iter(calls.iter().map(role))
            .into_iter()
            .collect()
    }

    fn run_as(&self, role: &'static str, line: &str) -> Run {
        let command = self.command(line);
        command
            .connector(move |process| Arc::new(InRole(process.clone(), role)))
            .run()
    }

    fn boundary_of(&self, role: &str) -> String {
        let name = format!("onehost-demo-us-east-1-{role}");
        let boundary = self.account().resources.role_mut(&name).boundary.clone();
        boundary.map(|it| it.to_string()).unwrap_or_default()
    }
}

#[test]
fn each_command_takes_its_own_role() {
    let site = Site::bootstrapped(&format!(
        "pool: {{warm: 1, max: 2}}\nhost: {{instance_types: [t3.small], kms_key: '{KEY}'}}{GRANTS}  permissions_boundary: {BOUNDARY}"
    ));
    let by = |role: &str, line: &str| {
        let roles = site.roles_during(|| drop(site.ok(&format!("--assume-role {line}"))));
        assert_eq!(roles, [role], "{line}");
    };
    let fleet = "--fleet demo --region us-east-1";
    by("applier", "apply --yes");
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
    let status = || drop(site.run_as("manager", "--assume-role pool status").exits(0));
    let assumed = |call: &Call| call.action == "sts:AssumeRole" && call.role.is_some();
    assert!(!site.calls_during(status).iter().any(assumed));
    let line = format!("--assume-role sandbox exec {sandbox} -- {BOOT_ID}");
    assert_eq!(
        site.roles_during(|| drop(site.run_as("manager", &line).exits(0))),
        ["runner"]
    );

    by("manager", &format!("sandbox delete {sandbox}"));
    by("applier", "destroy --yes --delete-ledger");
    let roles = site.account().resources.inventory()[&Kind::Role].clone();
    assert_eq!(roles, ["onehost-demo-us-east-1-applier"]);
}

#[test]
fn a_role_that_cannot_be_assumed_stops_the_command_and_says_why() {
    let site = Site::applied(&GRANTS.replace("imager, ", ""));
    let roles = site.roles_during(|| {
        for (line, code) in [
            ("audit", 3),
            ("audit --external-id acme-43", 3),
            ("image list", 4),
            ("apply --yes", 4),
            ("pool status --account 999999999999", 4),
        ] {
            site.run(&format!("--assume-role {line}"))
                .exits(code)
                .says("may not assume")
                .says("access.principals");
        }
        site.run("--assume-role apply --yes")
            .exits(4)
            .says("access/bootstrap.json");
        site.run("--assume-role image list")
            .exits(4)
            .says("use --assume-role=reader or auditor");
        site.run("--assume-role=reader apply --yes")
            .exits(2)
            .says("the reader cannot run `apply`");
        site.run("--assume-role=root drift")
            .exits(2)
            .says("is not a role");
        site.run("--assume-role lab env")
            .exits(2)
            .says("has no role");
        site.run("--external-id acme-42 audit")
            .exits(2)
            .says("add --assume-role");
        site.configure("account: 123456789012");
        site.run("--assume-role drift --account 999999999999")
            .exits(2)
            .says("the file says 123456789012");
    });
    assert_eq!(
        roles, [""; 0],
        "nothing falls back on the caller's own credentials"
    );
}

#[test]
fn a_boundary_is_put_on_every_role_and_put_back_and_never_taken_off() {
    let site = Site::bootstrapped("");
    site.ok("apply --yes");
    site.configure(&format!(
        "access: {{permissions_boundary: '{BOUNDARY}', host_credentials: strict}}"
    ));
    site.ok("apply --yes");
    for role in [
        "host", "builder", "flowlogs", "manager", "imager", "runner", "auditor", "reader",
    ] {
        assert_eq!(site.boundary_of(role), BOUNDARY, "{role}");
    }
    site.ok("drift");

    site.account()
        .resources
        .role_mut("onehost-demo-us-east-1-manager")
        .boundary = None;
    let changes = &site.json("drift", 1)["changes"];
    assert_eq!(
        json!([
            items(changes).count(),
            changes[0]["resource"],
            changes[0]["fields"][0]["field"]
        ]),
        json!([1, "role/manager", "boundary"])
    );
    site.ok("apply --yes");
    assert_eq!(site.boundary_of("manager"), BOUNDARY);

    site.configure("");
    site.ok("apply --yes");
    assert_eq!(site.boundary_of("manager"), BOUNDARY);
    let report = site.json("drift", 1);
    assert!(
        items(&report["changes"])
            .all(|it| text(&it["resource"]).starts_with("permissions-boundary/"))
    );
}

#[test]
fn doctor_does_not_blame_a_role_for_staying_inside_the_fleet() {
    let site = Site::empty();
    site.configure("pool: {warm: 0, max: 1}");
    for action in ["ec2:RunInstances", "ec2:CreateSubnet"] {
        site.inject(action, None, Effect::Deny);
    }
    site.ok("doctor")
        .prints("ec2:RunInstances was not checked")
        .prints("ec2:CreateSubnet was not checked");

    site.heal();
    site.ok("apply --yes");
    site.inject("ec2:CreateSubnet", None, Effect::Deny);
    let denial = "with an explicit deny in a service control policy";
    site.inject(
        "ec2:RunInstances",
        None,
        error("UnauthorizedOperation", denial, 403),
    );
    site.run("doctor")
        .exits(1)
        .prints("lack ec2:CreateSubnet")
        .prints("denies ec2:RunInstances");
}

#[test]
fn no_role_is_made_for_a_subject_that_any_repository_can_have() {
    let site = Site::applied("");
    let grant = |subject: &str| {
        site.configure(&format!(
            "access: {{oidc: [{{issuer: 'https://token.actions.githubusercontent.com', provider: existing, \
             audience: aws, subjects: ['{subject}'], roles: [manager]}}]}}"
        ));
    };
    grant("environment:production");
    site.ok("config show");
    let writes = site.writes_during(|| {
        for (line, code) in [("apply --yes", 4), ("generate --out out", 2)] {
            let run = site.run(line).exits(code);
            assert!(run.transcript().contains("names no repository"), "{run:?}");
        }
    });
    assert!(
        !writes.iter().any(|it| it.starts_with("iam:")),
        "{writes:?}"
    );
    assert!(!site.dir().join("out").exists());

    grant("repo:acme/infra:environment:production");
    site.ok("apply --yes");
    site.ok("generate --out out");
}

#[test]
fn the_api_is_served_with_the_callers_own_credentials_only_if_that_is_asked_for() {
    let site = Site::filled("pool: {warm: 1}");
    site.inject("sts:AssumeRole", None, Effect::Deny);
    site.run("pool run --listen 0")
        .exits(2)
        .says("may not assume")
        .says("--own-credentials");
    let manager = site.manager_with("api", "--own-credentials");
    let red = Client::holding(&site, &manager, &site.token_of("red"));
    red.post(
        &format!("{}/exec", red.create()),
        json!({ "argv": ["true"] }),
    )
    .is(200);
}
