//! `trial` with real signals, and through the SDK's paging and errors. A recorded host cannot use the
//! bucket, so the large file is left out.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::time::Duration;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use onehost_lab::Effect;
use serde_json::Value;

use crate::harness::{Run, Site, action, items, text};

const TRIAL: &str = "trial --yes --base debian-12 --large-file-mib 0";

/// The steps that did not pass, each with its status.
fn exceptions(result: &Value) -> Vec<String> {
    items(&result["steps"])
        .filter(|step| step["status"] != "passed")
        .map(|step| format!("{} {}", text(&step["step"]), text(&step["status"])))
        .collect()
}

fn is_deletion(call: &Value) -> bool {
    let verbs = ["Delete", "Deregister", "Terminate"];
    verbs
        .iter()
        .any(|verb| text(&call["action"]).starts_with(verb))
}

/// Runs a trial, and calls `then` with its process id when its progress first shows `cue`.
fn trial_with_cue(site: &Site, cue: &str, then: impl FnOnce(u32)) -> Run {
    let mut command = site.command(&format!("{TRIAL} --format json"));
    let piped = command.stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = piped.process_group(0).spawn().unwrap();
    let (mut then, mut stderr) = (Some(then), String::new());
    for line in BufReader::new(child.stderr.take().unwrap()).lines() {
        stderr += &(line.unwrap() + "\n");
        if let Some(then) = then.take_if(|_| stderr.contains(cue)) {
            then(child.id());
        }
    }
    let run = Run::of(TRIAL, child.wait_with_output().unwrap());
    Run { stderr, ..run }
}

#[test]
fn ctrl_c_does_not_reach_the_commands_that_clean_up() {
    let site = Site::replay();
    let empty = site.inventory();
    let run = trial_with_cue(&site, "Compare the account", |process| {
        // As a terminal sends it, to the whole group, and so often that one meets each command as it starts.
        let group = Pid::from_raw(process.cast_signed());
        std::thread::spawn(move || {
            while killpg(group, Signal::SIGINT).is_ok() {
                std::thread::sleep(Duration::from_millis(1));
            }
        });
    });
    let result = run.exits(4).json();
    assert!(exceptions(&result)[0].ends_with(" interrupted"), "{result}");
    assert_eq!(result["cleaned_up"], true);
    assert_eq!(site.inventory(), empty);
}

#[test]
fn the_life_cycle_survives_every_fault_at_once() {
    let site = Site::replay();
    let empty = site.inventory();
    site.inject_every_fault();
    // And the account is a new one.
    site.inject("*", None, Effect::FreePlan);
    site.inject("*", None, Effect::VcpuQuota(5));

    // A build gives up rather than risk running a command twice, so its commands' replies are spared.
    let mut run = None;
    let calls = site.calls_during(|| {
        run = Some(trial_with_cue(&site, "Fill the pool", |_| {
            site.inject_every("ssm:SendCommand", 1, 4, Effect::LoseReply);
        }));
    });
    let result = run.unwrap().exits(0).json();
    assert_eq!(exceptions(&result), ["large-file not-run"]);

    let struck = |hit: &dyn Fn(&Value) -> bool| -> BTreeSet<String> {
        calls.iter().filter(|call| hit(call)).map(action).collect()
    };
    let error = |call: &Value, part| call["error"].as_str().is_some_and(|it| it.contains(part));
    let token = |call: &Value| call["params"]["NextToken"].as_str().map(str::len);
    let first_page = "after:".len();
    for (fault, actions, expected) in [
        (
            "throttling",
            struck(&|it| error(it, "RequestLimitExceeded")),
            "ec2:CreateVpc ec2:RunInstances",
        ),
        (
            "a lost reply",
            struck(&|it| error(it, "Internal")),
            "ec2:CreateVpc ec2:CreateImage ec2:RunInstances ec2:TerminateInstances dynamodb:TransactWriteItems ssm:SendCommand",
        ),
        (
            "a stale listing",
            struck(&|it| it["stale"] == true),
            "ec2:DescribeVpcs ec2:DescribeInstances ec2:DescribeImages",
        ),
        (
            "the Free plan",
            struck(&|it| error(it, "InvalidParameterCombination")),
            "ec2:RunInstances",
        ),
        (
            "a bucket that stays listed",
            struck(&|it| it["error"] == "NoSuchBucket"),
            "s3:ListObjectVersions",
        ),
        (
            "an empty page",
            struck(&|it| token(it) == Some(first_page)),
            "ec2:DescribeSubnets",
        ),
        (
            "a short page",
            struck(&|it| token(it) > Some(first_page)),
            "ec2:DescribeSubnets",
        ),
    ] {
        for action in expected.split(' ') {
            assert!(
                actions.contains(action),
                "{fault} struck only {actions:?}, and not {action}"
            );
        }
    }

    let stale = struck(&|it| it["stale"] == true);
    let services = BTreeSet::from_iter(stale.iter().map(|it| it.split(':').next().unwrap()));
    assert!(services.len() >= 5, "reads were stale only in {services:?}");

    // Which request meets lag varies. A deletion gets the same code when it is sent again.
    let unknown = struck(&|it| error(it, ".NotFound") && !is_deletion(it));
    assert!(!unknown.is_empty(), "nothing was named while it lagged");

    site.heal();
    assert_eq!(site.inventory(), empty);
    // Nothing is left, so whatever was made twice was also deleted twice.
    let mut deleted = BTreeMap::<String, BTreeSet<&String>>::new();
    for call in calls.iter().filter(|call| is_deletion(call)) {
        for (id, resource) in call["resources"].as_object().unwrap() {
            let kind = id.rsplit_once('-').unwrap().0;
            if let Some(name) = resource["tags"][onehost_core::model::tags::NAME].as_str() {
                deleted
                    .entry(format!("{kind} {name}"))
                    .or_default()
                    .insert(id);
            }
        }
    }
    assert_eq!(deleted.remove("i host").unwrap().len(), 2);
    for name in ["i builder", "ami image", "vpc hosts", "lt host"] {
        assert!(deleted.contains_key(name), "{name} is not in {deleted:?}");
    }
    deleted.retain(|_, ids| ids.len() > 1);
    assert_eq!(deleted, BTreeMap::new());
}
