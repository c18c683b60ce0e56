//! `--local`: the probe, run on this machine with no AWS.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use onehost_core::audit::host::{Facts, open_reply};
use onehost_core::audit::{Evidence, HostEvidence, Subject};
use onehost_core::provision::documents::{DocumentKind, standalone_probe};
use onehost_engine::cloud::World;
use tokio::process::Command;

/// What a reply names in place of an instance.
const THIS_MACHINE: &str = "local";
/// It need not be random: the reply comes through this process's own pipe.
const NONCE: &str = "0";
/// The probe runs as root, so it takes no program from the caller's own folders.
const PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
/// As in `ami/scripts/dockerd.py`.
const DOCKER_SOCKET: &str = "/run/docker.sock";

pub(super) async fn evidence(world: &dyn World) -> Evidence {
    let name = std::fs::read_to_string("/proc/sys/kernel/hostname");
    let subject = Subject {
        machine: Some(name.map_or("localhost".into(), |name| name.trim().into())),
        ..Subject::default()
    };
    let mut evidence = Evidence::of(subject, world.now());
    evidence.hosts.push(HostEvidence {
        probe: probe().await.into(),
        ..HostEvidence::default()
    });
    evidence.finished_at = world.now();
    evidence
}

async fn probe() -> Result<Facts, String> {
    if !cfg!(target_os = "linux") {
        return Err("the probe reads Linux's /proc, which this machine does not have".into());
    }
    if !nix::unistd::geteuid().is_root() {
        return Err(
            "only root can read the kernel's view of a container; run this with sudo".into(),
        );
    }
    let python = run(&[
        "python3",
        "-ISc",
        "import sys; sys.exit(sys.version_info < (3, 9))",
    ]);
    if python.await.is_err() {
        return Err(format!("the probe needs python3, 3.9 or later, in {PATH}"));
    }
    if !Path::new(DOCKER_SOCKET).exists() {
        return Err(format!(
            "Docker is not running: there is no {DOCKER_SOCKET}"
        ));
    }
    let stdout = run(&["sh", "-c", &standalone_probe(NONCE).join("\n")]).await?;
    open_reply(&stdout, NONCE, THIS_MACHINE).map_err(|error| error.to_string())
}

async fn run(words: &[&str]) -> Result<String, String> {
    let seconds = DocumentKind::Probe.timeout_seconds();
    let output = Command::new(words[0])
        .args(&words[1..])
        .env_clear()
        .envs([("PATH", PATH), ("AWS_SSM_INSTANCE_ID", THIS_MACHINE)])
        .stdin(Stdio::null())
        .kill_on_drop(true)
        .output();
    let output = tokio::time::timeout(Duration::from_secs(seconds.into()), output)
        .await
        .map_err(|_| format!("the probe did not end within {seconds} s"))?
        .map_err(|error| format!("could not run {}: {error}", words[0]))?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
    }
    let stderr = String::from_utf8_lossy(&output.stderr);
    let cause = stderr.lines().last().unwrap_or_default();
    Err(format!("the probe failed ({}): {cause}", output.status))
}
