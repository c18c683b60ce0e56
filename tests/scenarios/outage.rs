//! An AWS that accepts connections and never answers. The times are those of the paused clock.

use std::time::Duration;

use onehost_fake::{Effect, Rule};

use crate::harness::{Client, Site, text};

/// Every command that talks to AWS in a fleet with no manager and no proxy, with its exit code.
const COMMANDS: [(&str, i32); 48] = [
    ("apply --yes", 4),
    ("audit", 3),
    ("blast-radius", 3),
    ("check", 3),
    ("config show --fleet demo", 4),
    ("destroy --yes --delete-sandboxes", 4),
    ("doctor", 3),
    ("drift", 3),
    ("host examine HOST --output held", 4),
    ("host list", 4),
    ("host quarantine HOST", 4),
    ("host retire HOST --yes", 4),
    ("host show HOST", 4),
    ("image build", 4),
    ("image list", 4),
    ("image packages IMAGE", 4),
    ("image promote IMAGE", 4),
    ("image prune --yes", 4),
    ("image rollback", 4),
    ("plan", 3),
    ("pool pause", 4),
    ("pool recover --yes", 4),
    ("pool resume", 4),
    ("pool run --once", 4),
    ("pool status", 4),
    ("public-key", 4),
    ("report --since 2026-05-01", 3),
    ("sandbox cp fleet.yaml ID:a", 4),
    ("sandbox create", 4),
    ("sandbox delete ID", 4),
    ("sandbox exec ID -- true", 4),
    ("sandbox extend ID", 4),
    ("sandbox jobs ID", 4),
    ("sandbox kill ID JOB", 4),
    ("sandbox list", 4),
    ("sandbox logs ID JOB", 4),
    ("sandbox ls ID", 4),
    ("sandbox preview ID --port 8080", 4),
    ("sandbox receipt ID", 4),
    ("sandbox resume ID", 4),
    ("sandbox show ID", 4),
    ("sandbox stop ID", 4),
    ("sandbox wait ID JOB", 4),
    ("token create --owner red", 4),
    ("token list", 4),
    ("token revoke tk-0000000000000000", 4),
    ("trial --yes", 4),
    ("usage --since 2026-05-01", 4),
];

/// Starts every command at once, with each request for one of `actions` hanging.
fn every_command_reports_and_ends(actions: &[&str]) {
    let site = Site::filled("pool: {warm: 1}");
    let (id, host) = site.claim();
    let image = text(&site.json("pool status", 0)["image"]);
    for action in actions {
        site.inject(action, None, Effect::Hang);
    }
    let started = COMMANDS.map(|(line, _)| {
        let line = line
            .replace("ID", &id)
            .replace("HOST", &host)
            .replace("IMAGE", &image);
        site.start(&line.replace("JOB", "job-00000000000000000000"))
    });
    site.sleep(Duration::from_secs(10));
    let quiet = (COMMANDS.iter().zip(&started))
        .filter(|(_, it)| !it.stderr().contains("still waiting for AWS"));
    assert_eq!(Vec::from_iter(quiet.map(|it| it.0)), [&("", 0); 0]);
    site.sleep(Duration::from_secs(110));
    let late = (COMMANDS.iter().zip(&started)).filter(|(_, it)| !it.has_ended());
    assert_eq!(Vec::from_iter(late.map(|it| it.0)), [&("", 0); 0]);
    let runs = COMMANDS
        .iter()
        .zip(started)
        .map(|((_, code), it)| (Some(*code), it.wait()));
    let wrong =
        runs.filter(|(code, run)| run.code != *code || !run.transcript().contains("not answer"));
    assert_eq!(
        String::from_iter(wrong.map(|(_, run)| run.transcript())),
        ""
    );
}

#[test]
fn every_command_shows_progress_within_10_seconds_and_ends_within_2_minutes() {
    every_command_reports_and_ends(&["*"]);
}

#[test]
fn so_it_does_if_only_sts_answers() {
    every_command_reports_and_ends(&[
        "autoscaling:*",
        "cloudtrail:*",
        "cloudwatch:*",
        "dynamodb:*",
        "ec2:*",
        "elasticloadbalancing:*",
        "iam:*",
        "kms:*",
        "logs:*",
        "organizations:*",
        "route53resolver:*",
        "s3:*",
        "servicequotas:*",
        "ssm:*",
    ]);
}

#[test]
fn a_command_ends_within_2_minutes_wherever_in_it_the_silence_begins() {
    for line in [
        "apply --yes",
        "audit",
        "check",
        "destroy --yes",
        "image build",
        "sandbox create",
        "pool run --once",
        "trial --yes --large-file-mib 0",
    ] {
        let settings = "pool: {warm: 1}";
        let site = || match line {
            "apply --yes" => Site::empty(),
            _ if line.starts_with("trial") => Site::empty(),
            "audit" | "check" | "destroy --yes" => Site::filled(settings),
            _ => Site::baked(settings),
        };
        let whole = site();
        let requests = whole.calls_during(|| drop(whole.run(line))).len() as u32;
        for answered in [requests / 4, requests / 2, requests * 3 / 4] {
            let site = site();
            site.fake()
                .inject(Rule::new("*", Effect::Hang).skip(answered));
            let command = site.start(line);
            command.wait_for("still waiting for AWS");
            site.sleep(Duration::from_secs(110));
            assert!(
                command.has_ended(),
                "{line}, after {answered}: {}",
                command.stderr()
            );
            assert_ne!(command.wait().code, Some(0), "{line}, after {answered}");
        }
    }
}

#[test]
fn a_manager_answers_503_raises_an_alert_and_recovers() {
    let site = Site::filled("pool: {warm: 1}");
    let manager = site.manager("api");
    let red = Client::holding(&site, &manager, &site.token_of("red"));
    site.inject("*", None, Effect::Hang);
    let began = site.account().elapsed();
    red.get("/v1/sandboxes").refused(503, "unavailable");
    site.eventually("it is not ready", || manager.get("/readyz").status == 503);
    site.eventually("it raises an alert", || {
        manager.command.logs().iter().any(|it| it["alert"] == true)
    });
    manager.get("/healthz").is(200);
    assert!(site.account().elapsed() - began < Duration::from_secs(120));

    site.heal();
    site.eventually("it is ready", || manager.get("/readyz").status == 200);
    site.sleep(Duration::from_secs(10));
    red.create();
}
