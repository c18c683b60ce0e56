//! The log shipper, on a `journalctl` that plays a file.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use onehost_lab::Effect;
use serde_json::json;

use super::ENABLED;
use crate::harness::{Run, Site, eventually, repository, signal};

fn shipper(site: &Site) -> Command {
    let line = "--fleet demo --region us-east-1 pool ship-logs --stream i-1 --cursor cursor unit";
    let mut command = site.command(line);
    let path = std::env::var("PATH").unwrap();
    command.env("PATH", format!("{}:{path}", site.dir().display()));
    command
}

#[test]
fn no_line_is_lost_to_an_outage_or_to_a_stop() {
    let site = Site::applied(ENABLED);
    let script = std::fs::read(repository().join("tests/fixtures/journalctl.sh")).unwrap();
    let journalctl = site.write("journalctl", script);
    std::fs::set_permissions(journalctl, PermissionsExt::from_mode(0o755)).unwrap();
    let journal = std::fs::File::create(site.dir().join("journal")).unwrap();
    let log = |number: u32| {
        let now = jiff::Timestamp::now().as_microsecond().to_string();
        let (cursor, message) = (number.to_string(), format!("line {number}"));
        let line = json!({ "__CURSOR": cursor, "__REALTIME_TIMESTAMP": now, "MESSAGE": message });
        std::io::Write::write_all(&mut &journal, format!("{line}\n").as_bytes()).unwrap();
    };

    log(1);
    let mut running = shipper(&site);
    let running = running
        .stderr(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    eventually("a line is shipped", || site.dir().join("cursor").exists());
    site.inject("logs:PutLogEvents", Some(1), Effect::Deny);
    log(2);
    let ended = Run::of("ship-logs", running.wait_with_output().unwrap());
    ended.exits(4).says("logs:PutLogEvents");

    let mut running = shipper(&site).spawn().unwrap();
    eventually("it has caught up", || site.read("cursor") == "2");
    log(3);
    signal(running.id(), "TERM");
    assert!(running.wait().unwrap().success());
    assert_eq!(site.manager_log("i-1"), ["line 1", "line 2", "line 3"]);
}
