//! What the SDK's own failures become: no credentials, and no answer.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use onehost_lab::Effect;

use crate::harness::{Run, Site};

#[test]
fn missing_credentials_get_one_sentence() {
    let site = Site::offline();
    for (line, code) in [("apply --yes", 4), ("drift", 3), ("audit", 3)] {
        let output = site
            .command(line)
            .env_remove("AWS_ACCESS_KEY_ID")
            .env_remove("AWS_SECRET_ACCESS_KEY")
            .output()
            .unwrap();
        let run = Run::of(line, output)
            .exits(code)
            .says("no AWS credentials were found");
        assert_eq!(run.stderr.lines().count(), 1, "{}", run.stderr);
    }
}

#[test]
fn an_account_that_does_not_answer_is_not_a_pass() {
    let site = Site::offline();
    site.run("audit").exits(3).says("AWS did not answer");
}

/// The scenarios follow the same watchdog to its end, on a paused clock.
#[test]
fn a_request_that_is_never_answered_is_reported() {
    let site = Site::replay();
    site.inject("*", None, Effect::Hang);
    let mut drift = site
        .command("drift")
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let first = BufReader::new(drift.stderr.take().unwrap()).lines().next();
    drift.kill().and_then(|()| drift.wait()).unwrap();
    assert!(
        first
            .unwrap()
            .unwrap()
            .contains("still waiting for AWS to answer sts:GetCallerIdentity")
    );
}
