//! A held host: while it still runs, and after a power cut.

use crate::harness::{Run, Site, eventually};

const INTRUDE: &str =
    "docker run --detach --restart always --name intruder onehost-sandbox sleep infinity";
const UNITS: &str = "systemctl is-system-running --wait >/dev/null || true
    systemctl is-active onehost-firewall onehost-sandbox docker docker.socket containerd || true";
const CUT_POWER: &str =
    "sync; systemd-run --on-active=2 --timer-property=AccuracySec=1 systemctl poweroff -ff";
const CHECKSUM: &str = "cksum /var/lib/onehost/container.disk";

#[test]
#[ignore = "needs guests"]
fn a_held_host_boots_without_docker_and_its_disk_stays_as_it_was() {
    let site = Site::on_guests("pool: {warm: 1, max: 1}");
    let (sandbox, host) = site.claim();
    let as_root = |script: &str| {
        let mut command = site.command(&format!("lab exec {host} -- sh -ec"));
        let output = command.arg(script).output().unwrap();
        Run::of(script, output).exits(0).stdout
    };
    let examined = |archive: &str| {
        site.ok(&format!("host examine {host} --output {archive}"));
        let mut tar = site.program("tar");
        tar.args(["-xOf", archive, "files/workspace/note"]);
        Run::of("tar", tar.output().unwrap()).exits(0).stdout
    };

    site.ok(&format!(
        "sandbox exec {sandbox} -- sh -c 'echo kept >note'"
    ));
    as_root(INTRUDE);
    site.ok(&format!("host quarantine {host} --keep-running"));
    assert_eq!(examined("running.tar"), "kept\n");
    assert_eq!(as_root(UNITS), "active\n".repeat(5));

    as_root(CUT_POWER);
    eventually("the host has stopped", || site.state_of(&host) == "stopped");
    site.ec2(&format!("StartInstances InstanceId.1={host}"));
    eventually("the host has booted", || {
        let mut command = site.command(&format!("lab exec {host} -- true"));
        command.output().unwrap().status.success()
    });
    assert_eq!(
        as_root(UNITS),
        "active\ninactive\ninactive\ninactive\ninactive\n"
    );
    as_root("dumpe2fs -h /var/lib/onehost/container.disk | grep needs_recovery");
    let before = as_root(CHECKSUM);
    assert_eq!(examined("cut.tar"), "kept\n");
    assert_eq!(as_root(CHECKSUM), before);
}
