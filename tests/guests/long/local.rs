//! `audit --local`, on a guest that onehost did not build as a host.

use serde_json::Value;

use crate::harness::{Run, Site, findings, items, text};

const START_CAREFULLY: &str = r#"
    systemctl stop ssh.socket ssh.service || true
    mkdir -p /etc/docker
    echo '{"userns-remap": "default", "no-new-privileges": true}' >/etc/docker/daemon.json
    systemctl start docker.service
    image=$(docker pull --quiet 127.0.0.1:5000/lab/busybox)
    digest=$(docker inspect --format '{{index .RepoDigests 0}}' "$image")
    docker run -d --memory 64m --pids-limit 50 --env TOKEN=hunter2 --entrypoint sleep "$digest" 86400
"#;

/// `program` is where the guest has onehost. It has Docker too, which has never been started.
pub fn a_machine_audits_itself(site: &Site, id: &str, program: &str) {
    let shell = |script: &str| {
        let mut command = site.command(&format!("lab exec {id} -- sh -ec"));
        Run::of(script, command.arg(script).output().unwrap())
    };
    let audit = format!("{program} --format json audit --local");
    let is_blind = |report: Value, cause: &str| {
        assert!(items(&report["findings"]).all(|it| it["status"] == "unknown"));
        let unknown = findings(&report, "one-container", "unknown");
        assert!(
            unknown
                .iter()
                .any(|it| text(&it["message"]).contains(cause)),
            "{report:#}"
        );
    };

    let as_nobody = format!("setpriv --reuid 65534 --regid 65534 --clear-groups {audit}");
    is_blind(shell(&as_nobody).exits(3).json(), "only root can");
    let without_python = format!(
        "unshare --mount sh -c 'for it in /usr/bin /usr/local/bin; do mount --bind /dev/null $it/python3; done; {audit}'"
    );
    is_blind(shell(&without_python).exits(3).json(), "needs python3");
    is_blind(shell(&audit).exits(3).json(), "Docker is not running");

    shell(&format!("{audit} --fleet demo"))
        .exits(2)
        .says("not about a fleet");

    shell(START_CAREFULLY).exits(0);
    let report = shell(&format!("{audit} --save-evidence /run/evidence"))
        .exits(0)
        .json();
    assert_eq!(report["counts"]["pass"], 10, "{report:#}");
    let again = format!(
        "grep -q hunter2 /run/evidence && exit 9; {program} --format json audit --evidence /run/evidence"
    );
    assert_eq!(
        shell(&again).exits(0).json()["findings"],
        report["findings"]
    );

    shell("docker create --volume /etc:/host-etc 127.0.0.1:5000/lab/busybox").exits(0);
    shell(&audit)
        .exits(1)
        .prints("is set to write to /etc on the host");
    shell("docker ps --all --quiet | xargs docker rm --force; systemctl stop docker.socket docker.service").exits(0);
}
