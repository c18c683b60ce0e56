//! `pool install` and what it stands on. The fake runs a model of the installer, and no manager.

mod account;
mod lifecycle;

use std::process::Command;

use onehost_core::model::tags;
use onehost_fake::Installer;

use crate::harness::{Run, Running, Site, text};

const BUCKET: &str = "onehost-demo-123456789012-us-east-1";
const ENABLED: &str = match cfg!(target_arch = "aarch64") {
    true => "manager: {enabled: true, instance_type: t4g.small}",
    false => "manager: {enabled: true, instance_type: t3.small}",
};

/// Makes the file `name`: a small program that passes for onehost until it is run.
fn binary(site: &Site, name: &str) -> Vec<u8> {
    let path = site.dir().join(name);
    if !path.exists() {
        let source = format!(r#"const char *a = "ship-logs {name}"; void _start(void) {{}}"#);
        let mut cc = Command::new("cc");
        cc.args(["-nostdlib", "-static", "-o"]).arg(&path);
        assert!(
            cc.arg(site.write("main.c", source))
                .status()
                .unwrap()
                .success()
        );
    }
    std::fs::read(path).unwrap()
}

/// The instances that have the manager's name and are alive.
fn managers(site: &Site) -> Vec<String> {
    let mut alive = site.inventory().remove("instance").unwrap();
    alive.retain(|id| site.machine(id, |it| it.description.tags[tags::NAME] == tags::MANAGER));
    alive
}

/// `line` is the name of a binary, and perhaps `--replace`.
fn start_install<'a>(site: &'a Site, line: &str) -> Running<'a> {
    binary(site, line.split(' ').next().unwrap());
    site.start(&format!("--format json pool install --binary {line}"))
}

fn try_install(site: &Site, line: &str) -> Run {
    start_install(site, line).wait()
}

/// Returns an install whose instance has fetched the binary, and will never answer.
fn start_and_hang<'a>(site: &'a Site, line: &str) -> Running<'a> {
    site.account().installer = Installer::Hangs;
    let earlier = site.account().commands.len();
    let install = start_install(site, line);
    site.eventually("the binary is fetched", || {
        let sent = &site.account().commands[earlier..];
        sent.iter().any(|it| it.parameters["source"] != "none")
    });
    site.account().installer = Installer::Succeeds;
    install
}

/// Returns the outcome and the instance, which is then the only manager.
#[track_caller]
fn install(site: &Site, line: &str) -> (String, String) {
    let installed = try_install(site, line).exits(0).json();
    let id = text(&installed["instance_id"]);
    assert_eq!(managers(site), [id.as_str()]);
    let running = site.machine(&id, |it| it.guest.manager.clone());
    assert_eq!(running, Some(text(&installed["sha256"])));
    let objects = site.objects();
    assert!(
        !objects.iter().any(|key| key.starts_with("manager/")),
        "{objects:?}"
    );
    (text(&installed["outcome"]), id)
}
