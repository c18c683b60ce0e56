//! `image`.

use std::process::Stdio;

use onehost_lab::Effect;
use serde_json::json;

use crate::harness::{Run, Site, eventually, signal, text};

#[test]
fn a_build_runs_its_steps_in_order_and_leaves_only_the_image() {
    let site = Site::applied("");
    site.run("pool run --once")
        .exits(4)
        .says("image build --promote");
    let mut built = json!(null);
    let writes = site.writes_during(|| built = site.json("image build", 0));
    let steps = [
        "RunInstances",
        "SendCommand",
        "SendCommand",
        "SendCommand",
        "StopInstances",
        "CreateImage",
        "ModifyImageAttribute",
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
    site.call("ssm:PutParameter", json!({ "Name": "/onehost/demo/image", "Type": "String", "Value": vendors, "Overwrite": true }));
    site.configure("pool: {warm: 3}");
    site.run("pool run --once")
        .exits(4)
        .says("is not one of this fleet's");
}

#[test]
fn a_failed_build_leaves_no_builder_image_or_snapshot() {
    let site = Site::applied("pool: {admission_seconds: 10}");
    let before = site.inventory();
    for denied in ["ssm:SendCommand", "ec2:ModifyImageAttribute"] {
        site.inject(denied, None, Effect::Deny);
        site.run("image build --promote").exits(4).says(denied);
        site.heal();
        assert_eq!(site.inventory(), before);
    }
    let every_probe = onehost_lab::Fault {
        action: "ssm:*".into(),
        skip: 1,
        times: None,
        effect: Effect::TruncateOutput(300),
    };
    site.runtime
        .block_on(site.lab().inject(every_probe))
        .unwrap();
    site.run("image build --promote")
        .exits(4)
        .says("the builder failed the audit");
    assert_eq!(site.inventory(), before);
}

#[test]
fn an_interrupted_build_terminates_its_builder() {
    let site = Site::applied("");
    site.inject("ssm:GetCommandInvocation", None, Effect::Throttle);
    let build = site
        .command("image build")
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    eventually("the builder is up", || !site.running_instances().is_empty());
    signal(build.id(), "INT");
    Run::of("image build", build.wait_with_output().unwrap())
        .exits(4)
        .says("interrupted");
    assert_eq!(site.running_instances(), [""; 0]);
}
