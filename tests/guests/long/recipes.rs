//! A fleet's own steps and sandbox image. Each case takes a builder, so they run two at a time.

use std::collections::BTreeSet;
use std::process::Stdio;
use std::thread;

use serde_json::{Value, json};

use crate::harness::{FLEET, Run, Site, eventually, items, signal, text};

/// A database as apk keeps it, too large for one reply.
const MANY_PACKAGES: &str = r#"mkdir -p /lib/apk/db
head -c 40000 /dev/urandom | xxd -p -c 16 | awk '{ print "P:p" NR "\nV:" $0 }' >/lib/apk/db/installed"#;

#[test]
#[ignore = "needs guests"]
fn a_fleets_own_steps_and_image() {
    let site = Site::with_lab("--hosts vm");
    site.configure("pool: {warm: 1, max: 1}");
    site.ok("apply --yes");
    let before = site.inventory();

    let [busybox, database] = an_interrupted_build_shows_its_log(&site);
    assert_eq!(site.inventory(), before);

    let image = thread::scope(|scope| {
        scope.spawn(|| {
            failing(&site, json!({ "sandbox": database })).says(
                "declares a volume, which would be a writable mount of the host: /var/lib/data",
            );
            let steps = ["echo because", "false; true", "echo too late"];
            let run = failing(&site, json!({ "sandbox": busybox, "sandbox_steps": steps }))
                .says("builder | because")
                .says("step 2 of image.sandbox_steps ended with exit code 1");
            assert!(!run.stderr.contains("too late"));
        });
        let image = steps_shape_the_host_and_the_sandbox(&site, &busybox);
        // The first makes the log too long for a reply.
        let steps = [
            "head -c 50000 /dev/urandom | base64",
            "echo >>/etc/docker/daemon.json",
        ];
        failing(&site, json!({ "host_steps": steps }))
            .says("/etc/docker/daemon.json: FAILED")
            .says("hold onehost's own settings");
        image
    });
    let after = site.inventory();
    assert_eq!(after["images"], [image]);
    assert_eq!((after["snapshots"].len(), after["instances"].len()), (1, 0));
}

/// Writes a file of its own, and returns the option that names it.
fn configured(site: &Site, image: &Value) -> String {
    let name = format!("{:?}.yaml", thread::current().id());
    site.write(
        &name,
        format!("{FLEET}pool: {{warm: 1, max: 1}}\nimage: {image}\n"),
    );
    format!("--config '{name}'")
}

fn failing(site: &Site, image: Value) -> Run {
    let config = configured(site, &image);
    site.run(&format!("{config} image build --promote"))
        .exits(4)
}

/// Returns the two small images in the guests' registry, whose digests only a guest knows.
fn an_interrupted_build_shows_its_log(site: &Site) -> [String; 2] {
    let step = r"printf '\033[2Jstill here\n'; touch /run/reached; sleep 1000";
    let config = configured(site, &json!({ "host_steps": [step] }));
    let mut build = site.command(&format!("{config} image build"));
    let build = build
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    eventually("the builder is up", || !site.running_instances().is_empty());
    let exec = format!("lab exec {} --", site.running_instances()[0]);
    site.ok(&format!(
        "{exec} timeout 600 sh -c 'until [ -e /run/reached ]; do sleep 1; done'"
    ));
    // A builder has no host's user data, so it shows what is closed if that never runs.
    let rules = "nft --file /etc/onehost/firewall.nft && nft list set inet onehost fleet";
    site.ok(&format!("{exec} sh -c '{rules}'"))
        .prints("10.0.0.0/8, 100.64.0.0/10");
    let pinned = ["lab/busybox", "lab/database"].map(|name| {
        let digest = site.ok(&format!(
            "{exec} readlink /srv/registry/v2/{name}/manifests/latest"
        ));
        format!("{name}@{}", digest.stdout.trim())
    });
    signal(build.id(), "INT");
    Run::of("image build", build.wait_with_output().unwrap())
        .exits(4)
        .says("interrupted")
        .says(r"builder | \u{1b}[2Jstill here");
    pinned
}

fn steps_shape_the_host_and_the_sandbox(site: &Site, busybox: &str) -> String {
    let awkward = "{{ ssm:/secret }} $(id) \"é\" END_OF_ONEHOST_FILE";
    let image = json!({
        "sandbox": busybox,
        "host_steps": ["echo first >/etc/made", format!("echo '{awkward}' >>/etc/made")],
        "sandbox_steps": ["awk '{ print $2 }' /proc/self/uid_map >built-as", MANY_PACKAGES],
    });
    // From the published configuration, so the steps have been through Parameter Store.
    site.ok(&format!("{} apply --yes", configured(site, &image)));
    let fleet = "--fleet demo --region us-east-1";
    let id = text(&site.json(&format!("{fleet} image build --promote"), 0)["id"]);
    let listed = site.json(&format!("image packages {id}"), 0);
    let source = items(&listed["packages"])
        .find(|it| it["place"] == "image")
        .unwrap();
    assert_eq!(
        format!("{}@{}", text(&source["name"]), text(&source["version"])),
        busybox
    );

    let in_the_sandbox = items(&listed["packages"]).filter(|it| it["place"] == "sandbox");
    let names: BTreeSet<_> = in_the_sandbox.map(|it| text(&it["name"])).collect();
    assert_eq!(names, (1..=2500).map(|n| format!("p{n}")).collect());

    site.ok("pool run --once");
    let (sandbox, host) = site.claim();
    let made = site.ok(&format!("lab exec {host} -- cat /etc/made"));
    assert_eq!(made.stdout, format!("first\n{awkward}\n"));
    let inside = site.ok(&format!(
        "sandbox exec {sandbox} -- busybox sh -c 'id -u; pwd; cat built-as'"
    ));
    assert_eq!(inside.stdout, "0\n/workspace\n1000000\n");
    site.ec2(&format!("TerminateInstances InstanceId.1={host}"));
    id
}
