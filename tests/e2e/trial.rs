//! `trial`. A recorded host cannot use the bucket, so the large file is left out, or is the step that fails.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::time::Duration;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use onehost_lab::Effect;
use serde_json::{Value, json};

use crate::harness::{Run, Site, action, eventually, items, text};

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

fn kept_files(site: &Site) -> Vec<String> {
    let entries = fs::read_dir(site.dir()).unwrap();
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names.filter(|name| name.starts_with("trial-")).collect()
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
fn it_borrows_a_neighbours_settings_and_leaves_the_account_as_it_was() {
    let site = Site::applied("tags: {team: blue}\npool: {warm: 9}");
    let before = site.inventory();
    let mut calls = site.calls_during(|| {
        site.ok(&format!("{TRIAL} --config fleet.yaml"))
            .says("=> the two sandboxes are on different kernels")
            .says("=> the 6 bytes came back as they were sent")
            .prints("passed. Nothing is left.");
    });
    assert_eq!(site.inventory(), before);
    assert_eq!(kept_files(&site), [""; 0]);
    // `doctor` names any subnet in these, and that may be the neighbour's.
    calls.retain(|call| call["error"] != "DryRunOperation");
    assert!(!json!(calls).to_string().contains("onehost-demo"));
    for deletion in ["DeleteVpc", "DeregisterImage", "TerminateInstances"] {
        let calls = calls.iter().filter(|call| call["action"] == deletion);
        let deleted = calls.flat_map(|call| call["resources"].as_object().unwrap().values());
        let teams: BTreeSet<_> = deleted.map(|it| it["tags"]["team"].as_str()).collect();
        assert_eq!(teams, [Some("blue")].into(), "{deletion}");
    }
    site.ok("drift");
}

#[test]
fn it_states_the_cost_and_writes_nothing_without_consent() {
    let site = Site::replay();
    site.write(
        "elsewhere.yaml",
        "version: 1\nname: demo\nregion: us-east-1\naccount: '111122223333'",
    );
    let writes = site.writes_during(|| {
        let run = site.run("trial --instance-type m6i.xlarge").exits(2);
        run.says("in account 123456789012, region us-east-1")
            .says("2 × warm m6i.xlarge host")
            .says("$0.384")
            .says("1 × m6i.xlarge builder")
            .says("Cost: about $0.65 an hour")
            .says("pass --yes");
        site.run("trial --instance-type c5.large")
            .exits(2)
            .says("Cost: more than");
        site.run("trial --yes --base plan9")
            .exits(2)
            .says("debian-12");
        site.run("trial --yes --fleet demo")
            .exits(2)
            .says("a fleet of its own");
        site.run("trial --yes --config elsewhere.yaml")
            .exits(2)
            .says("111122223333");
    });
    assert_eq!(writes, [""; 0]);
    assert_eq!(kept_files(&site), [""; 0]);
}

#[test]
fn a_failed_step_ends_it_and_the_fleet_is_still_removed() {
    let site = Site::replay();
    let empty = site.inventory();
    site.inject("ec2:CreateImage", None, Effect::Deny);
    let result = site.json(TRIAL, 4);
    assert_eq!(exceptions(&result)[..2], ["image failed", "pool not-run"]);
    assert!(result["passed"] == false && result["cleaned_up"] == true);
    assert_eq!(site.inventory(), empty);
    assert_eq!(kept_files(&site), [""; 0]);
}

#[test]
fn an_interrupted_one_removes_its_builder_and_its_fleet() {
    let site = Site::replay();
    let empty = site.inventory();
    // It holds the build, so that the signal cannot come too late.
    let held = Effect::DelayResult {
        reads: u32::MAX,
        millis: 0,
    };
    site.inject("ssm:SendCommand", Some(1), held);
    let run = trial_with_cue(&site, "launched the builder", |process| {
        eventually("the recipe is sent", || {
            let calls = site.lab().calls().unwrap();
            calls.iter().any(|call| call["action"] == "SendCommand")
        });
        // As a terminal sends it, to the whole group, and as often as an impatient user does.
        let group = Pid::from_raw(process.cast_signed());
        std::thread::spawn(move || {
            while killpg(group, Signal::SIGINT).is_ok() {
                std::thread::sleep(Duration::from_millis(300));
            }
        });
    });
    let result = run.exits(4).says("terminated the builder").json();
    assert_eq!(exceptions(&result)[0], "image interrupted");
    assert_eq!(site.inventory(), empty);
}

#[test]
fn if_it_cannot_clean_up_it_gives_the_command_that_does() {
    let site = Site::replay();
    let empty = site.inventory();
    site.inject("ssm:PutParameter", None, Effect::Deny);
    site.inject("ec2:DescribeSnapshots", None, Effect::Deny);
    let run = site.run(&format!("{TRIAL} --format json")).exits(4);
    let result = run.says("may still cost money").json();
    assert_eq!(exceptions(&result).last().unwrap(), "clean-up failed");
    crate::formats::assert_keeps_format_1("trial", &result);
    assert_eq!(kept_files(&site), [text(&result["fleet"]) + ".yaml"]);

    site.heal();
    assert_ne!(site.inventory(), empty);
    site.ok(text(&result["finish_with"])
        .strip_prefix("onehost ")
        .unwrap());
    assert_eq!(site.inventory(), empty);
}

#[test]
fn the_life_cycle_survives_every_fault_at_once() {
    let site = Site::replay();
    let empty = site.inventory();
    let every = |actions: &str, first, period, effect: Effect| {
        site.inject(
            actions,
            None,
            Effect::Every {
                first,
                period,
                effect: effect.into(),
            },
        );
    };
    // So each action's first request is throttled, and the reply to its second is lost.
    every("*", 1, 13, Effect::Throttle);
    let services = "dynamodb: ec2: iam: logs: route53resolver: s3: servicequotas: sts:";
    let ssm = "ssm:Create ssm:De ssm:Get ssm:List ssm:Put ssm:Update";
    for prefix in services.split(' ').chain(ssm.split(' ')) {
        every(&format!("{prefix}*"), 2, 13, Effect::LoseReply);
    }
    every("*", 3, 5, Effect::PageSize(0));
    site.inject("*", None, Effect::PageSize(1));
    site.inject("ec2:*", None, Effect::Lag { listings: 2 });

    // A build gives up rather than risk running a command twice, so its commands' replies are spared.
    let mut run = None;
    let calls = site.calls_during(|| {
        run = Some(trial_with_cue(&site, "Fill the pool", |_| {
            every("ssm:SendCommand", 1, 4, Effect::LoseReply);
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
