//! `host examine`.

use std::collections::BTreeMap;
use std::io::Read;

use tar::{Archive, Builder, EntryType, Header};

use crate::harness::{Site, minutes};

/// A sandbox that has written /workspace/notes. Returns its id and its host's.
fn with_a_file(site: &Site) -> (String, String) {
    let (sandbox, host) = site.claim();
    site.command(&format!("sandbox cp - {sandbox}:notes"))
        .stdin("left behind")
        .run()
        .exits(0);
    (sandbox, host)
}

fn members(site: &Site, name: &str) -> BTreeMap<String, String> {
    let mut archive = Archive::new(std::fs::File::open(site.dir().join(name)).unwrap());
    let member = |mut entry: tar::Entry<_>| {
        assert!(
            entry.header().entry_type().is_file() && entry.header().mode().unwrap() & 0o7111 == 0
        );
        let mut contents = String::new();
        entry.read_to_string(&mut contents).unwrap();
        (entry.path().unwrap().display().to_string(), contents)
    };
    archive
        .entries()
        .unwrap()
        .map(|it| member(it.unwrap()))
        .collect()
}

#[test]
fn a_stopped_host_is_started_held_and_read_and_is_stopped_again_beside_a_manager() {
    let site = Site::filled("pool: {warm: 1, audit_minutes: 5}");
    let (_, host) = with_a_file(&site);
    site.run(&format!("host examine {host}"))
        .exits(2)
        .says("has never been quarantined");
    let (since, _manager) = (site.account().now(), site.start("pool run"));
    site.intrude(&host);
    site.sleep(minutes(10));
    assert_eq!(site.state_of(&host), "stopped");
    assert!(site.machine(&host, |it| it.guest.is_held));

    site.ok(&format!("host examine {host}"))
        .prints("1 of its container's changed files");
    assert_eq!(site.state_of(&host), "stopped");
    let archive = members(&site, &format!("{host}.tar"));
    assert_eq!(
        Vec::from_iter(archive.keys()),
        [
            "changes.jsonl",
            "evidence.json",
            "files/workspace/notes",
            "host.json"
        ]
    );
    assert_eq!(archive["files/workspace/notes"], "left behind");
    site.write("evidence.json", &archive["evidence.json"]);
    site.run("audit --evidence evidence.json")
        .exits(1)
        .prints("one-container");
    site.run(&format!("host examine {host}"))
        .exits(2)
        .says("exists already");

    // Its commands are onehost's own.
    site.sleep(minutes(6));
    assert!(
        !site
            .run(&format!("report --since {since}"))
            .exits(1)
            .stdout
            .contains("no-foreign-access")
    );
    site.ok(&format!("host retire {host} --yes"));
    site.sleep(minutes(5));
    site.run(&format!("host examine {host} --output late.tar"))
        .exits(3)
        .prints("terminated");
    assert_eq!(
        Vec::from_iter(members(&site, "late.tar").into_keys()),
        ["evidence.json", "host.json"]
    );
}

#[test]
fn a_host_that_would_start_its_container_is_not_started_without_force() {
    let site = Site::filled("pool: {warm: 1}");
    let (sandbox, host) = with_a_file(&site);
    site.ok(&format!("sandbox stop {sandbox}"));
    assert!(!site.machine(&host, |it| it.guest.is_held));
    site.ok(&format!("host quarantine {host}"));
    site.assert_no_writes(|| {
        site.run(&format!("host examine {host}"))
            .exits(3)
            .prints("--force")
    });
    site.ok(&format!("host examine {host} --force --output forced.tar"));
    assert_eq!(site.state_of(&host), "stopped");
}

#[test]
fn a_host_that_the_breaker_kept_from_quarantine_is_not_called_terminated() {
    let site = Site::filled("pool: {warm: 1, audit_minutes: 5}");
    let hosts = [(); 4].map(|()| site.claim().1);
    let _manager = site.start("pool run");
    hosts.iter().for_each(|it| site.intrude(it));
    site.sleep(minutes(10));
    let spared = site.hosts("assigned").remove(0);
    site.run(&format!("host examine {spared}"))
        .exits(3)
        .prints(&format!("host quarantine {spared}"));
}

#[test]
fn nothing_that_a_host_puts_in_its_archive_leads_out_of_it() {
    let site = Site::filled("pool: {warm: 1}");
    let (_, host) = with_a_file(&site);
    site.ok(&format!("host quarantine {host} --keep-running"));
    let mut forged = Builder::new(Vec::new());
    for (kind, name) in [
        (EntryType::Symlink, "files/link"),
        (EntryType::Link, "files/hard"),
        (EntryType::Char, "files/device"),
        (EntryType::Regular, "files/../../escape"),
        (EntryType::Regular, "/etc/absolute"),
        (EntryType::Regular, "evidence.json"),
        (EntryType::Regular, "files/setuid"),
    ] {
        let mut header = Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_entry_type(kind);
        header.set_mode(0o4755);
        header.set_size(0);
        header.set_cksum();
        forged.append(&header, &[][..]).unwrap();
    }
    site.machine(&host, |it| {
        it.guest.forged_changes = Some(forged.into_inner().unwrap().into())
    });
    site.run(&format!("host examine {host} --output out.tar"))
        .exits(3)
        .prints("6 entries");
    let archive = members(&site, "out.tar");
    assert_eq!(
        Vec::from_iter(archive.keys()),
        ["evidence.json", "files/setuid", "host.json"]
    );
    assert!(archive["evidence.json"].contains(&host));
    assert_eq!(site.state_of(&host), "running");
}
