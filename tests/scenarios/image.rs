//! `image`.

use std::time::Duration;

use onehost_core::model::ids::ImageId;
use onehost_core::model::tags::Tags;
use onehost_engine::cloud::PowerAction;
use onehost_fake::{Effect, Rule};
use serde_json::{Value, json};

use crate::harness::{Running, Site, error, items, text};

const LOG: &str = "builder | == Installing packages";

#[test]
fn a_build_runs_its_steps_in_order_and_leaves_only_the_image() {
    let site = Site::applied("");
    site.run("pool run --once")
        .exits(4)
        .says("image build --promote");
    // Otherwise the recipe is sent again and again until the agent has registered.
    site.account().timing.agent = Duration::ZERO;
    let mut built = json!(null);
    let mut writes = site.writes_during(|| built = site.json("image build", 0));
    // The package list has several parts.
    writes.dedup_by(|a, b| a == b && a.ends_with("PutParameter"));
    let steps = [
        "RunInstances",
        // A greeting, the recipe, the probe, the package list, the log and the seal.
        "SendCommand",
        "SendCommand",
        "SendCommand",
        "SendCommand",
        "SendCommand",
        "SendCommand",
        "StopInstances",
        "CreateImage",
        "ModifyImageAttribute",
        "PutParameter",
        "DeleteTags",
        "TerminateInstances",
    ];
    assert_eq!(
        writes
            .iter()
            .map(|write| write.split_once(':').unwrap().1)
            .collect::<Vec<_>>(),
        steps
    );
    assert_eq!(site.running_instances(), [""; 0]);
    let listed = &site.json("image list", 0)["images"][0];
    assert_eq!(
        (&listed["id"], &listed["imdsv2_only"], &listed["current"]),
        (&built["id"], &json!(true), &json!(false))
    );

    site.ok(&format!("image promote {}", text(&built["id"])));
    assert_eq!(
        site.json("image build --reuse --promote", 0)["id"],
        built["id"]
    );
    let rebuilt = site.json("image build --promote", 0);
    assert_ne!(rebuilt["id"], built["id"]);
    assert_eq!(
        site.json("pool run --once", 0)["hosts"][0]["image"],
        rebuilt["id"]
    );

    // The pointer is only a parameter, so what it names is checked at every launch.
    let vendors = text(&listed["base"]);
    site.run(&format!("image promote {vendors}"))
        .exits(4)
        .says("is not one of this fleet's");
    site.account()
        .resources
        .put_parameter("/onehost/demo/image", &vendors);
    site.configure("pool: {warm: 3}");
    site.run("pool run --once")
        .exits(4)
        .says("is not one of this fleet's");
}

#[test]
fn the_package_list_is_kept_and_never_shown_in_part() {
    let site = Site::applied("");
    let image = build(&site, "");
    let listed = site.json(&format!("image packages {image}"), 0);
    for (place, name) in [
        ("host", "docker.io"),
        ("sandbox", "npm"),
        ("image", "debian:12-slim"),
    ] {
        let is_it = |it: &&Value| it["place"] == place && it["name"] == name;
        let package = items(&listed["packages"]).find(is_it).expect(name);
        assert_ne!(text(&package["version"]), "");
    }
    let part = format!("/onehost/demo/image-packages/{image}/2");
    site.account().resources.parameters.remove(&part).unwrap();
    site.run(&format!("image packages {image}"))
        .exits(4)
        .says("is missing");
    site.run("image packages ami-00000000")
        .exits(4)
        .says("keeps no package list");
}

#[test]
fn a_failed_build_shows_its_log_and_leaves_nothing() {
    let site = Site::applied("pool: {admission_seconds: 10}");
    let before = site.inventory();
    site.account().timing.agent = Duration::ZERO;
    // The fourth of these fails with one part of the package list already written.
    for (denied, skip, shown) in [
        ("ssm:SendCommand", 1, "log could not be read"),
        ("ec2:CreateImage", 0, LOG),
        ("ec2:ModifyImageAttribute", 0, LOG),
        ("ssm:PutParameter", 1, LOG),
        ("ec2:DeleteTags", 0, LOG),
    ] {
        inject_after(&site, denied, skip, Effect::Deny);
        site.run("image build --promote")
            .exits(4)
            .says(denied)
            .says(shown);
        site.heal();
        assert_eq!(site.inventory(), before);
    }
    inject_after(&site, "ssm:*", 2, Effect::TruncateOutput(300));
    site.run("image build --promote")
        .exits(4)
        .says("the builder failed the audit");
    assert_eq!(site.inventory(), before);
}

#[test]
fn an_interrupted_build_shows_its_log_and_leaves_nothing() {
    let site = Site::applied("");
    let before = site.inventory();
    // It is held up while the recipe runs, and then while the image is made.
    let (reads, millis) = (0, 3_600_000);
    for (stalled, effect) in [
        ("ssm:SendCommand", Effect::DelayResult { reads, millis }),
        ("ec2:DescribeImages", Effect::Throttle),
    ] {
        site.account().timing.agent = Duration::ZERO;
        inject_after(&site, stalled, 1, effect);
        let build = site.start("image build");
        site.sleep(Duration::from_secs(90));
        build.interrupt();
        site.heal();
        build.wait().exits(4).says("interrupted").says(LOG);
        assert_eq!(site.inventory(), before);
    }
}

#[test]
fn the_image_of_a_killed_build_is_not_promoted_reused_or_spared() {
    let site = Site::applied("");
    let finished = build(&site, "");
    inject_after(&site, "ec2:DescribeImages", 1, Effect::Throttle);
    build_until(&site, "CreateImage").kill();
    site.heal();
    let listed = || {
        let all = site.json("image list", 0);
        items(&all["images"])
            .find(|it| it["id"] != finished)
            .cloned()
            .unwrap()
    };
    site.eventually("the image is available", || {
        listed()["state"] == "available"
    });
    let left = text(&listed()["id"]);
    // It would have inherited this from a base that has it.
    site.account()
        .image(&image_id(&left))
        .description
        .imdsv2_only = true;

    site.run(&format!("image promote {left}"))
        .exits(4)
        .says("has not finished");
    assert_eq!(listed()["finished"], false);
    assert_eq!(build(&site, "--reuse"), finished);
    site.ok("image prune").prints("a builder still exists");
    let builder = site.account().alive().remove(0).to_string();
    assert_eq!(site.state_of(&builder), "stopped");
    site.force(PowerAction::Terminate, &builder);
    site.eventually("the image is pruned", || {
        site.json("image prune --yes", 0)["images"] == json!([left])
    });
    site.ok(&format!("image promote {finished}"));
}

#[test]
fn an_interrupted_build_leaves_an_image_that_another_run_promoted() {
    let site = Site::applied("pool: {warm: 1}");
    // Its last write takes effect, and it never learns that.
    inject_after(&site, "ec2:DeleteTags", 0, Effect::LoseReply);
    let first = build_until(&site, "DeleteTags");
    first.process().pause(Duration::from_secs(600));
    let second = site.run("image build --reuse --promote");
    assert!(first.process().is_paused());
    let first = first.stop();
    second.exits(0).says("nothing is built");
    first.exits(4).says("is kept, because new hosts boot it");
    let image = text(&site.json("pool run --once", 0)["hosts"][0]["image"]);
    site.ok(&format!("image packages {image}"));
}

#[test]
fn prune_leaves_a_disabled_image_its_snapshot_and_its_list() {
    let site = Site::applied("");
    let disabled = build(&site, "");
    site.account().image(&image_id(&disabled)).description.state = "disabled".into();
    site.assert_no_writes(|| {
        site.ok("image prune --yes").prints("it is disabled");
    });
    site.run(&format!("image promote {disabled}"))
        .exits(4)
        .says("is disabled");
}

#[test]
fn rollback_goes_back_one_promotion_at_a_time() {
    let site = Site::applied("pool: {warm: 1}");
    let [first, second, third] = ["--promote"; 3].map(|options| build(&site, options));
    let listed = site.json("image list", 0);
    let target = items(&listed["images"]).find(|it| it["rollback_target"] == true);
    assert_eq!(target.unwrap()["id"], second);

    // A repeated write must not go back twice.
    site.inject("ssm:PutParameter", Some(2), Effect::LoseReply);
    assert_eq!(site.json("image rollback", 0)["id"], second);
    assert_eq!(site.json("image rollback", 0)["id"], first);
    site.run("image rollback")
        .exits(4)
        .says("promoted before the current one");
    assert_eq!(site.json("pool run --once", 0)["hosts"][0]["image"], first);

    let history = "/onehost/demo/image-history";
    site.account().resources.put_parameter(history, "?");
    site.run("image rollback").exits(4).says(history);
    site.run("image prune --yes").exits(4).says(history);
    site.ok(&format!("image promote {third}"))
        .says("starts afresh");
    assert_eq!(site.json("image rollback", 0)["id"], first);
}

#[test]
fn prune_spares_images_in_use_and_deletes_nothing_in_doubt() {
    let site = Site::applied("pool: {warm: 1}");
    let in_the_ledger = build(&site, "--promote");
    site.ok("pool run --once");
    let host = site.hosts("ready").remove(0);
    site.force(PowerAction::Terminate, &host);
    let [borrowed, unused, previous, current] = ["--promote"; 4].map(|it| build(&site, it));
    let stranger = site.launch_stranger("hosts-1", Tags::new());
    site.machine(&stranger, |it| {
        it.description.image = Some(image_id(&borrowed))
    });
    site.force(PowerAction::Stop, &stranger);
    let namesake = format!("/onehost/demo/image-packages/{unused}/9");
    site.account().resources.put_parameter(&namesake, "theirs");

    site.assert_no_writes(|| {
        site.run("image prune").exits(2).says(&unused).says("--yes");
        // The first listing of instances looks for builders, and the second for users.
        for (listing, skip) in [
            ("ec2:DescribeInstances", 0),
            ("ec2:DescribeInstances", 1),
            ("ec2:DescribeImages", 0),
            ("ec2:DescribeSnapshots", 0),
            ("dynamodb:Query", 0),
            ("ssm:GetParametersByPath", 0),
            ("ssm:GetParameter", 1),
        ] {
            inject_after(&site, listing, skip, Effect::Deny);
            site.run("image prune --yes").exits(4).says(listing);
            site.heal();
        }
    });

    // One that dies after the image is finished by the next.
    let before = site.counts();
    let parts = || {
        let mut names = site.inventory().remove("parameter").unwrap();
        names.retain(|name| name.contains(&unused));
        names
    };
    let own_parts = parts().len() - 1;
    site.inject("ec2:DeleteSnapshot", Some(1), error("Blocked", "no", 400));
    site.run("image prune --yes")
        .exits(4)
        .says(&format!("deregistered {unused}"));
    site.inject("ec2:Describe*", None, Effect::PageSize(1));
    let pruned = site.json("image prune --yes", 0);
    site.heal();
    let spared: Vec<_> = items(&pruned["spared"])
        .map(|it| format!("{}: {}", text(&it["id"]), text(&it["reason"])))
        .collect();
    for expected in [
        format!("{current}: new hosts boot it"),
        format!("{previous}: a rollback would return to it"),
        format!("{borrowed}: {stranger} uses it"),
        format!("{in_the_ledger}: a host that the ledger has as ready uses it"),
    ] {
        assert!(
            spared.contains(&expected),
            "{expected} is not in {spared:?}"
        );
    }
    let mut expected = before;
    for kind in ["image", "snapshot"] {
        *expected.get_mut(kind).unwrap() -= 1;
    }
    *expected.get_mut("parameter").unwrap() -= own_parts;
    assert_eq!(site.counts(), expected);
    assert_eq!(parts(), [namesake]);
    site.ok(&format!("image packages {previous}"));
    site.ok("image prune").prints("nothing to prune");
}

#[test]
fn an_image_that_is_listed_but_not_yet_known_by_its_id_is_waited_for() {
    let site = Site::applied("");
    // Listings of a pending image would use the lag up.
    site.account().timing.imaging = Duration::ZERO;
    site.inject("ec2:*", None, Effect::Lag { listings: 2 });
    let calls = site.calls_during(|| drop(site.ok("image build --promote")));
    assert!(
        calls
            .iter()
            .any(|it| it.error.as_deref() == Some("InvalidAMIID.NotFound"))
    );
    assert_eq!(site.json("image list", 0)["images"][0]["imdsv2_only"], true);
}

fn build(site: &Site, options: &str) -> String {
    let image = text(&site.json(&format!("image build {options}"), 0)["id"]);
    // Until its builder is gone, a build counts as under way.
    let shutting_down = site.account().timing.shutting_down;
    site.sleep(shutting_down);
    image
}

/// Starts a build, and returns once it has made the request `action`.
fn build_until<'a>(site: &'a Site, action: &str) -> Running<'a> {
    let earlier = site.account().calls.len();
    let build = site.start("image build");
    let is_held_up = || {
        let calls = &site.account().calls[earlier..];
        calls.iter().any(|call| {
            call.action.ends_with(action) && call.error.as_deref() != Some("InvalidInstanceId")
        })
    };
    // In short steps, so that it has not given up meanwhile.
    while !is_held_up() {
        assert!(!build.has_ended(), "{}", build.stderr());
        site.sleep(Duration::from_millis(250));
    }
    build
}

fn inject_after(site: &Site, action: &str, skip: u32, effect: Effect) {
    site.fake().inject(Rule::new(action, effect).skip(skip));
}

fn image_id(text: &str) -> ImageId {
    text.parse().unwrap()
}
