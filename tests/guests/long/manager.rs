//! This onehost, installed on a guest, where it runs under systemd and keeps a pool of one.

use onehost_lab::Effect;
use serde_json::Value;

use crate::harness::{Run, Site, eventually, text};

const UNIT: &str = "onehost-manager";

struct Manager<'a> {
    site: &'a Site,
    id: String,
}

impl Manager<'_> {
    fn run(&self, command: &str) -> Run {
        self.site.run(&format!("lab exec {} -- {command}", self.id))
    }

    fn process(&self) -> String {
        let shown = self.run(&format!("systemctl show --value -p MainPID {UNIT}"));
        shown.exits(0).stdout.trim().into()
    }

    fn has_logged(&self, words: &str) -> bool {
        let log = self.site.manager_log(&self.id);
        log.iter().any(|line| line.contains(words))
    }
}

#[test]
#[ignore = "needs guests"]
fn an_installed_manager_that_is_killed_comes_back_and_refills_the_pool() {
    let site =
        Site::on_guests("pool: {warm: 1, max: 1}\nmanager: {enabled: true, base: debian-12}");
    // An emulated processor takes long to unpack and hash debug symbols.
    let mut strip = site.program("strip");
    strip.args(["-o", "first", env!("CARGO_BIN_EXE_onehost")]);
    Run::of("strip", strip.output().unwrap()).exits(0);

    let installed = site.json("pool install --binary first", 0);
    assert_eq!(installed["outcome"], "installed");
    assert_eq!(installed["logs_shipped"], true);
    let (site, id) = (&site, text(&installed["instance_id"]));
    let manager = Manager { site, id };
    it_is_confined(&manager);
    an_upgrade_takes_over_only_if_it_works(&manager);
    it_starts_with_its_instance_and_ships_what_had_waited(&manager);

    eventually("the pool is full", || site.hosts("ready").len() == 1);
    let host = site.hosts("ready").remove(0);
    // Both reach the lab, and only the manager is given credentials for it.
    let find_a_key = "printenv AWS_ACCESS_KEY_ID";
    manager.run(find_a_key).exits(0);
    site.run(&format!("lab exec {host} -- {find_a_key}"))
        .exits(1);

    let program = manager.run(&format!("readlink /proc/{}/exe", manager.process()));
    super::local::a_machine_audits_itself(site, &manager.id, program.stdout.trim());

    let killed = manager.process();
    manager
        .run(&format!("sh -c 'kill -KILL {killed}'"))
        .exits(0);
    site.ec2(&format!("TerminateInstances InstanceId.1={host}"));
    eventually(
        "the pool is full again",
        || matches!(&site.hosts("ready")[..], [new] if *new != host),
    );
    assert_ne!(manager.process(), killed);
    assert!(manager.has_logged("status=9/KILL"));

    // It launches a host for every one that goes, unless `destroy` ends it first.
    site.ok("destroy --yes");
    assert_eq!(site.running_instances(), [""; 0]);
}

fn it_is_confined(manager: &Manager) {
    manager.site.ok("generate --out out");
    let unit = manager.run(&format!("cat /etc/systemd/system/{UNIT}.service"));
    assert_eq!(
        unit.stdout,
        manager.site.read(&format!("out/systemd/{UNIT}.service"))
    );

    let status = manager.run(&format!("cat /proc/{}/status", manager.process()));
    let status = status
        .prints("CapBnd:\t0000000000000000")
        .prints("NoNewPrivs:\t1")
        .prints("Seccomp:\t2");
    assert!(!status.stdout.contains("Uid:\t0\t"));
    eventually("a line of JSON has been shipped", || {
        let log = manager.site.manager_log(&manager.id);
        log.iter()
            .any(|line| serde_json::from_str::<Value>(line).is_ok())
    });
}

fn an_upgrade_takes_over_only_if_it_works(manager: &Manager) {
    let site = manager.site;
    let mut second = std::fs::read(site.dir().join("first")).unwrap();
    second.push(0);
    site.write("second", second);
    let old = manager.process();

    // `pool install` asks who it is before the manager on trial does.
    let fault = onehost_lab::Fault {
        action: "sts:GetCallerIdentity".into(),
        skip: 1,
        times: None,
        effect: Effect::Deny,
    };
    site.runtime.block_on(site.lab().inject(fault)).unwrap();
    let failed = site.run("pool install --binary second").exits(4);
    failed
        .says("on trial, the manager exited")
        .says("sts:GetCallerIdentity");
    site.heal();
    assert_eq!(manager.process(), old);

    let upgraded = site.json("pool install --binary second", 0);
    crate::harness::assert_keeps_format_1("pool install", &upgraded);
    assert_eq!(upgraded["outcome"], "upgraded");
    let program = manager.run(&format!("readlink /proc/{}/exe", manager.process()));
    program.prints(&text(&upgraded["sha256"]));
}

fn it_starts_with_its_instance_and_ships_what_had_waited(manager: &Manager) {
    let (site, id) = (manager.site, &manager.id);
    manager.run("systemctl stop onehost-logs").exits(0);
    manager
        .run("systemd-run --wait --unit onehost-trial echo from the last boot")
        .exits(0);
    site.ec2(&format!("StopInstances InstanceId.1={id}"));
    eventually("it has stopped", || site.state_of(id) == "stopped");
    site.ec2(&format!("StartInstances InstanceId.1={id}"));
    eventually("it runs again", || manager.process() != "0");
    eventually("the line is shipped", || {
        site.manager_log(id)
            .iter()
            .any(|line| line == "from the last boot")
    });
}
