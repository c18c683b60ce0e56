//! What is expected of any command-line program.

use std::process::Command;

use crate::harness::Site;
use crate::resources::tag;

#[test]
fn it_has_a_version_completions_and_man_pages() {
    let site = Site::offline();
    let version = format!("onehost {}\n", env!("CARGO_PKG_VERSION"));
    assert_eq!(site.ok("--version").stdout, version);

    site.write("completions", site.ok("completions bash").stdout);
    let script = "source ./completions; COMP_WORDS=(onehost sandbox ex); COMP_CWORD=2; \
        _onehost onehost ex sandbox; echo ${COMPREPLY[*]}";
    let completed = Command::new("bash")
        .current_dir(site.dir())
        .args(["-c", script])
        .output()
        .unwrap();
    assert!(completed.status.success(), "{completed:?}");
    assert_eq!(completed.stdout, b"exec extend\n");

    site.ok("man")
        .prints(".TH onehost 1")
        .prints("incomplete evidence");
    site.ok("man --out man1");
    assert!(
        site.read("man1/onehost-sandbox-exec.1")
            .contains(r"\-\-detach")
    );
}

#[test]
fn only_yes_typed_on_a_terminal_is_consent() {
    let site = Site::empty();
    let apply = |answer: &str| site.command("apply").stdin(answer);
    site.assert_no_writes(|| {
        apply("yes\n").run().exits(2).says("no terminal to ask on");
        for answer in ["", "y\n", "no\nyes\n"] {
            let run = apply(answer).terminal().run().exits(4);
            run.says("Type yes to go on").says("nothing was changed");
        }
    });
    apply(" YES\n").terminal().run().exits(0).prints("Applied");
}

#[test]
fn a_watch_redraws_only_a_terminal_and_ends_with_its_reader() {
    let site = Site::applied("");
    let watch = || site.command("pool status --watch");
    let (on_terminal, in_pipe) = (watch().terminal().start(), watch().start());
    in_pipe.wait_for("of at most");
    site.ok("pool pause --reason drill");
    for (watcher, is_redrawn) in [(on_terminal, true), (in_pipe, false)] {
        watcher.wait_for("drill");
        let shown = watcher.stop().exits(0).stdout;
        assert_eq!(shown.contains("\x1b[2J"), is_redrawn, "{shown}");
    }
    watch().stdout_closed().run().exits(0);
    let mistake = site.command("--config absent plan");
    mistake.stderr_closed().run().exits(2);
}

#[test]
fn a_variable_is_passed_on_by_its_name_alone() {
    let site = Site::filled("pool: {warm: 1}");
    let (id, _) = site.claim();
    let exec = || site.command(&format!("sandbox exec {id} --env WORD -- printenv WORD"));
    assert_eq!(exec().env("WORD", "hello").run().exits(0).stdout, "hello\n");
    exec().run().exits(2).says("it is not set here");
}

#[test]
fn each_command_logs_to_its_own_stderr_in_its_own_format() {
    let site = Site::baked("pool: {warm: 1}");
    let manager = site.start("pool run --format json");
    site.eventually("a host is ready", || site.hosts("ready").len() == 1);
    let claim = site.ok("sandbox create").says("from a warm claim");
    assert_eq!(claim.stderr.lines().count(), 1, "{claim:?}");
    let logs = manager.logs();
    assert_eq!(logs.len(), manager.stderr().lines().count());
    assert_eq!(logs[0]["event"], "began");
    assert!(!manager.stop().exits(0).stderr.contains("from a warm claim"));
}

#[test]
fn json_holds_no_character_that_steers_a_terminal() {
    const TEXT: &str = "a\u{9b}2J\u{202e}b";
    let site = Site::filled("pool: {warm: 2}");
    let (id, host) = site.claim();
    tag(&site, "vpc/hosts", "note", TEXT);
    for line in [
        "drift",
        "plan",
        "pool pause --reason TEXT",
        "pool status",
        "token create --owner red --note TEXT",
        "token list",
        "sandbox exec ID -- echo TEXT",
        "sandbox jobs ID",
        "host quarantine HOST --reason TEXT",
        "host list",
        "host show HOST",
        "sandbox show ID",
        "sandbox list",
        "apply --yes",
    ] {
        let line = line
            .replace("TEXT", TEXT)
            .replace("ID", &id)
            .replace("HOST", &host);
        let run = site.run(&format!("--format json {line}"));
        let written = format!("{}{}", run.stdout, run.stderr);
        assert!(
            !written.contains(['\u{9b}', '\u{202e}']) && written.contains("202e"),
            "{run:?}"
        );
    }
}

#[test]
fn no_blank_host_costs_plain_zero() {
    let site = Site::filled("pool: {warm: 1}");
    site.claim();
    site.ok("pool status").prints("$0.00");
}
