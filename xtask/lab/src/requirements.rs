//! What the lab needs from the machine that it runs on.

use std::env;
use std::process::{Command, Stdio};

use nix::unistd::{User, geteuid};

use crate::cache::GuestFiles;
use crate::error::{Doing, Error, Result};
use crate::options::Hosts;

pub(crate) const QEMU: &str = "qemu-system-x86_64";
const QEMU_PACKAGE: &str = "qemu-system-x86";
const QEMU_IMG_PACKAGE: &str = "qemu-utils";
/// The oldest Python that every pin in `moto/requirements.txt` supports.
const OLDEST_PYTHON: (u32, u32) = (3, 11);

/// Something that is not installed, and the Debian package that has it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Requirement {
    pub what: String,
    pub package: String,
}

/// What has to be installed before a lab with these hosts can start.
pub fn missing(hosts: Hosts) -> Vec<Requirement> {
    let mut missing: Vec<Requirement> = Vec::new();
    let mut need = |what: &str, package: &str| {
        if missing.iter().all(|known| known.package != package) {
            missing.push(Requirement {
                what: what.to_owned(),
                package: package.to_owned(),
            });
        }
    };
    if !python(&["-V"]).is_some_and(|version| recent_enough(&version)) {
        let (major, minor) = OLDEST_PYTHON;
        need(&format!("Python {major}.{minor} or later"), "python3");
    }
    // Debian ships venv with Python, but keeps the ensurepip that it calls in another package.
    if python(&["-m", "ensurepip", "--version"]).is_none() {
        need("Python's venv module", "python3-venv");
    }
    if hosts == Hosts::Vm {
        let listed = GuestFiles::get("requirements.txt").map(|file| file.data);
        let listed = String::from_utf8_lossy(listed.as_deref().unwrap_or_default());
        let tools = [(QEMU, QEMU_PACKAGE), ("qemu-img", QEMU_IMG_PACKAGE)]
            .into_iter()
            .chain(listed.lines().filter_map(|line| line.split_once(' ')));
        for (tool, package) in tools.filter(|(tool, _)| !installed(tool)) {
            need(tool, package.trim());
        }
    }
    missing
}

/// Why these hosts cannot run on this machine, whatever is installed.
pub fn unsupported(hosts: Hosts) -> Option<String> {
    if hosts == Hosts::Replay {
        return None;
    }
    let (os, arch) = (env::consts::OS, env::consts::ARCH);
    if (os, arch) != ("linux", "x86_64") {
        return Some(format!(
            "their disk is built on x86_64 Linux, and this is {arch} {os}"
        ));
    }
    if !installed("apt-get") {
        return Some("their disk is built with apt, which this machine lacks".to_owned());
    }
    let user = User::from_uid(geteuid()).ok().flatten()?;
    let ranges = std::fs::read_to_string("/etc/subuid").unwrap_or_default();
    let has_range = ranges
        .lines()
        .any(|line| line.split(':').next() == Some(&user.name));
    (!user.uid.is_root() && !has_range).then(|| {
        format!(
            "building their disk takes root or a range in /etc/subuid, and {} has neither",
            user.name
        )
    })
}

/// Installs the packages with apt, through sudo unless this is root. apt's output goes to stderr.
pub async fn install(requirements: &[Requirement]) -> Result<()> {
    if requirements.is_empty() {
        return Ok(());
    }
    let root = geteuid().is_root();
    if !installed("apt-get") || !(root || installed("sudo")) {
        return Err(Error::Missing(format!(
            "{}, and can install only with apt-get, as root or through sudo",
            describe(requirements)
        )));
    }
    for arguments in apt_runs(requirements) {
        let mut command = tokio::process::Command::new(if root { "env" } else { "sudo" });
        if !root {
            command.arg("env");
        }
        let status = command
            .args(["DEBIAN_FRONTEND=noninteractive", "apt-get"])
            .args(&arguments)
            .stdout(std::io::stderr())
            .status()
            .await
            .doing("run apt-get")?;
        if !status.success() {
            return Err(Error::Refused(format!(
                "`apt-get {}` failed ({status})",
                arguments.join(" ")
            )));
        }
    }
    Ok(())
}

fn apt_runs(requirements: &[Requirement]) -> Vec<Vec<&str>> {
    let install = ["install", "--yes", "--no-install-recommends", "--"];
    let packages: Vec<_> = requirements.iter().map(|it| it.package.as_str()).collect();
    let mut runs = vec![vec!["update"], [&install[..], &packages].concat()];
    // Installing the emulator removes a qemu-utils that came from a newer release.
    if packages.contains(&QEMU_PACKAGE) {
        runs.push([&install[..], &[QEMU_IMG_PACKAGE]].concat());
    }
    runs
}

pub(crate) fn describe(requirements: &[Requirement]) -> String {
    let names: Vec<_> = requirements
        .iter()
        .map(|it| format!("{} (Debian package {})", it.what, it.package))
        .collect();
    names.join(", ")
}

/// What `python3` prints for these arguments, if it is there and succeeds.
pub(crate) fn python(arguments: &[&str]) -> Option<String> {
    let mut command = Command::new("python3");
    let output = command.args(arguments).stdin(Stdio::null()).output().ok()?;
    let text = String::from_utf8_lossy(&output.stdout).into_owned();
    output.status.success().then_some(text)
}

fn recent_enough(version: &str) -> bool {
    let mut numbers = version.split([' ', '.']).filter_map(|it| it.parse().ok());
    numbers.next().zip(numbers.next()) >= Some(OLDEST_PYTHON)
}

/// An ordinary user's PATH leaves out sbin, where some of the disk tools are.
fn installed(tool: &str) -> bool {
    which::which(tool).is_ok() || which::which_in(tool, Some("/usr/sbin:/sbin"), "/").is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn python_versions_compare_as_numbers() {
        assert!(recent_enough("Python 3.11.2\n"));
        assert!(recent_enough("Python 3.14.0rc1\n"));
        assert!(!recent_enough("Python 3.9.18\n"));
        assert!(!recent_enough(""));
    }

    #[test]
    fn qemu_utils_is_installed_again_after_the_emulator() {
        let last_installed = |package: &str| {
            let requirements = [Requirement {
                what: String::new(),
                package: package.to_owned(),
            }];
            apt_runs(&requirements).concat().pop().map(str::to_owned)
        };
        assert_eq!(last_installed("qemu-system-x86").unwrap(), "qemu-utils");
        assert_eq!(last_installed("python3").unwrap(), "python3");
    }
}
