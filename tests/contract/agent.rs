//! Commands that are not delivered, and agents that never register, as SSM and EC2 report them.

use std::process::Stdio;

use onehost_lab::Effect;

use crate::harness::{BOOT_ID, Run, Site, eventually};

const COMPLAINT: &str = "its console says: SSM Agent unable to acquire credentials";

#[test]
fn an_undelivered_command_is_cancelled_and_a_silent_agent_is_explained() {
    let site = Site::applied("pool: {warm: 1, admission_seconds: 10}");
    let cancels = |line: &str, code| {
        site.inject("ssm:SendCommand", Some(1), Effect::Undeliverable);
        let writes = site.writes_during(|| drop(site.run(line).exits(code)));
        assert!(
            writes.contains(&"ssm:CancelCommand".into()),
            "{line}: {writes:?}"
        );
    };
    cancels("image build --promote", 0);
    site.ok("pool run --once");
    let (sandbox, host) = site.claim();
    cancels(&format!("sandbox extend {sandbox} --lifetime 48h"), 4);
    cancels(&format!("sandbox exec {sandbox} -- {BOOT_ID}"), 4);

    site.inject("ec2:RunInstances", None, Effect::DenyAgent { starts: 1 });
    site.run("pool run --once").exits(4).says(COMPLAINT);
    let mut build = site.command("image build");
    let build = build.stderr(Stdio::piped()).spawn();
    let builder = || site.running_instances().into_iter().find(|it| *it != host);
    let sends = || {
        site.lab()
            .calls()
            .unwrap()
            .iter()
            .filter(|it| it["action"] == "SendCommand")
            .count()
    };
    let earlier = sends();
    eventually("the builder is greeted", || sends() > earlier);
    site.ec2(&format!(
        "TerminateInstances InstanceId.1={}",
        builder().unwrap()
    ));
    Run::of("image build", build.unwrap().wait_with_output().unwrap())
        .exits(4)
        .says(COMPLAINT);
}
