//! `trial`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::time::Duration;

use onehost_core::model::tags::{self, Tags};
use onehost_core::provision::resource::Kind;
use onehost_fake::{Call, Effect, Rule};
use serde_json::Value;

use crate::harness::{Site, assert_keeps_format_1, error, items, text};

const TRIAL: &str = "trial --yes --base debian-12 --large-file-mib 0";

/// The steps that did not pass, each with its status.
fn exceptions(result: &Value) -> Vec<String> {
    items(&result["steps"])
        .filter(|step| step["status"] != "passed")
        .map(|step| format!("{} {}", text(&step["step"]), text(&step["status"])))
        .collect()
}

fn kept_files(site: &Site) -> Vec<String> {
    let entries = fs::read_dir(site.dir()).unwrap();
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names.filter(|name| name.starts_with("trial-")).collect()
}

#[test]
fn it_borrows_a_neighbours_settings_and_leaves_the_account_as_it_was() {
    let site = Site::applied("tags: {team: blue}\npool: {warm: 9}");
    let before = site.inventory();
    let mut calls = site.calls_during(|| {
        let trial = site.start("trial --yes --large-file-mib 1 --config fleet.yaml");
        trial.wait_for("Run a command");
        let account = site.account();
        let vpcs = account.resources.of_kind(Kind::Vpc).map(|it| &it.tags);
        let images = account.images.values().map(|it| &it.description.tags);
        let instances = account.machines.values().map(|it| &it.description.tags);
        let is_the_trials = |tags: &&Tags| tags.get(tags::FLEET).is_some_and(|it| it != "demo");
        for all in [Vec::from_iter(vpcs), images.collect(), instances.collect()] {
            let own = all.into_iter().filter(is_the_trials);
            let teams: BTreeSet<_> = own.map(|tags| tags["team"].as_str()).collect();
            assert_eq!(teams, ["blue"].into());
        }
        drop(account);
        (trial.wait().exits(0))
            .says("=> the two sandboxes are on different kernels")
            .says("=> the 6 bytes came back as they were sent")
            .says("=> the 1048576 bytes came back as they were sent")
            .prints("passed. Nothing is left.");
    });
    assert_eq!(site.inventory(), before);
    assert_eq!(kept_files(&site), [""; 0]);
    // `doctor` names any subnet in these, and that may be the neighbour's.
    calls.retain(|call| !call.dry_run);
    let is_the_neighbours = |call: &&Call| {
        let is_its_id = before.values().flatten().any(|id| *id == call.subject);
        call.subject.contains("onehost-demo") || (call.is_write() && is_its_id)
    };
    assert_eq!(calls.iter().find(is_the_neighbours), None);
    site.ok("drift");
}

#[test]
fn it_states_the_cost_and_writes_nothing_without_consent() {
    let site = Site::empty();
    site.write(
        "elsewhere.yaml",
        "version: 1\nname: demo\nregion: us-east-1\naccount: '111122223333'",
    );
    site.assert_no_writes(|| {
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
    assert_eq!(kept_files(&site), [""; 0]);
}

#[test]
fn a_failed_step_ends_it_and_the_fleet_is_still_removed() {
    let site = Site::empty();
    let empty = site.inventory();
    site.inject("ec2:CreateImage", None, Effect::Deny);
    let result = site.json(TRIAL, 4);
    assert_eq!(exceptions(&result)[..2], ["image failed", "pool not-run"]);
    assert!(result["passed"] == false && result["cleaned_up"] == true);
    assert_eq!(site.inventory(), empty);
    assert_eq!(kept_files(&site), [text(&result["report"])]);
}

#[test]
fn a_failure_leaves_one_file_that_is_enough_for_a_report_and_holds_no_secret() {
    let site = Site::empty();
    site.configure("tags: {project: moonshot}\nimage: {host_steps: ['echo hunter2']}");
    let message = "arn:aws:sts::123456789012:assumed-role/admin/ada with AKIAIOSFODNN7EXAMPLE may not fetch \
        https://s3.test/a?X-Amz-Signature=abc123 for moonshot";
    site.inject(
        "ec2:CreateImage",
        None,
        error("UnauthorizedOperation", message, 403),
    );
    let result = site.json(&format!("{TRIAL} --config fleet.yaml"), 4);
    let report = site.read(&text(&result["report"]));
    for needed in [
        env!("CARGO_PKG_VERSION"),
        "us-east-1",
        "m7i.large",
        "image build",
        "ec2:CreateImage",
    ] {
        assert!(report.contains(needed), "{needed} is not in {report}");
    }
    for secret in [
        "123456789012",
        "/ada",
        "AKIAIOS",
        "abc123",
        "moonshot",
        "hunter2",
    ] {
        assert!(!report.contains(secret), "{secret} is in {report}");
    }
}

#[test]
fn its_steps_run_under_the_fleets_roles_or_it_is_incomplete() {
    let site = Site::empty();
    let calls = site.calls_during(|| drop(site.ok(TRIAL)));
    let roles_of = |action: &str| {
        let own = calls.iter().filter(|it| it.action == action && !it.dry_run);
        BTreeSet::from_iter(own.map(|it| {
            it.role
                .as_deref()
                .unwrap_or("-caller")
                .rsplit('-')
                .next()
                .unwrap()
        }))
    };
    assert_eq!(roles_of("ec2:RunInstances"), ["imager", "manager"].into());
    assert_eq!(
        roles_of("ssm:SendCommand"),
        ["auditor", "imager", "manager", "runner"].into()
    );

    site.inject("sts:AssumeRole", None, Effect::Deny);
    assert_eq!(
        exceptions(&site.json(TRIAL, 3)),
        ["roles incomplete", "large-file not-run"]
    );
}

#[test]
fn an_interrupted_one_removes_its_builder_and_its_fleet() {
    let site = Site::empty();
    let empty = site.inventory();
    let trial = site.start(&format!("{TRIAL} --format json"));
    site.eventually("the recipe is sent", || !site.account().commands.is_empty());
    // As often as an impatient user does.
    while !trial.has_ended() {
        trial.interrupt();
        site.sleep(Duration::from_millis(300));
    }
    let result = trial.wait().exits(4).says("terminated the builder").json();
    assert_eq!(exceptions(&result)[0], "image interrupted");
    assert_eq!(site.inventory(), empty);
}

#[test]
fn if_it_cannot_clean_up_it_gives_the_command_that_does() {
    let site = Site::empty();
    let empty = site.inventory();
    site.inject("ssm:PutParameter", None, Effect::Deny);
    site.inject("ec2:DescribeSnapshots", None, Effect::Deny);
    let run = site.run(&format!("{TRIAL} --format json")).exits(4);
    let result = run.says("may still cost money").json();
    assert_eq!(exceptions(&result).last().unwrap(), "clean-up failed");
    assert_keeps_format_1("trial", &result);
    assert!(kept_files(&site).contains(&(text(&result["fleet"]) + ".yaml")));

    site.heal();
    assert_ne!(site.inventory(), empty);
    site.ok(text(&result["finish_with"])
        .strip_prefix("onehost ")
        .unwrap());
    assert_eq!(site.inventory(), empty);
}

#[test]
fn the_life_cycle_survives_every_fault_at_once() {
    let site = Site::empty();
    let empty = site.inventory();
    let every = |actions: &str, first, period, effect| {
        (site.fake()).inject(Rule::new(actions, effect).every(first, period));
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
    let trial = site.start(&format!("{TRIAL} --format json"));
    trial.wait_for("Fill the pool");
    every("ssm:SendCommand", 1, 4, Effect::LoseReply);
    trial.wait_for("Delete the sandboxes");

    let account = site.account();
    let resources = Kind::ALL.iter().flat_map(|&kind| {
        account
            .resources
            .of_kind(kind)
            .map(move |it| (kind.as_str(), &it.tags))
    });
    let images = account
        .images
        .values()
        .map(|it| ("image", &it.description.tags));
    let instances = account
        .machines
        .values()
        .map(|it| ("instance", &it.description.tags));
    let mut made = BTreeMap::<String, u32>::new();
    for (kind, tags) in resources.chain(images).chain(instances) {
        if let Some(name) = tags.get(tags::NAME) {
            *made.entry(format!("{kind}/{name}")).or_default() += 1;
        }
    }
    drop(account);
    for name in [
        "instance/builder",
        "image/image",
        "vpc/hosts",
        "launch-template/host",
    ] {
        assert!(made.contains_key(name), "{name} is not in {made:?}");
    }
    made.retain(|_, count| *count > 1);
    assert_eq!(
        made,
        [("instance/host".into(), 2)].into(),
        "nothing is made twice"
    );

    let result = trial.wait().exits(0).json();
    assert_eq!(exceptions(&result), ["large-file not-run"]);
    assert_eq!(site.inventory(), empty);
    let calls = site.account().calls.clone();
    let failed = |call: &Call, code| call.error.as_ref().is_some_and(|it| it.contains(code));
    for (code, actions) in [
        ("RequestLimitExceeded", "ec2:CreateVpc ec2:RunInstances"),
        (
            "Internal",
            "ec2:CreateVpc ec2:CreateImage ec2:RunInstances ec2:TerminateInstances dynamodb:TransactWriteItems ssm:SendCommand",
        ),
    ] {
        for action in actions.split(' ') {
            let is_struck = calls
                .iter()
                .any(|it| it.action == action && failed(it, code));
            assert!(is_struck, "{action} never met {code}");
        }
    }
    // A deletion gets the same code when it is sent again.
    let lagged = |it: &Call| {
        failed(it, ".NotFound")
            && !["ec2:Delete", "ec2:Deregister", "ec2:Terminate"]
                .iter()
                .any(|verb| it.action.starts_with(verb))
    };
    assert!(
        calls.iter().any(lagged),
        "nothing was named while it lagged"
    );
}
