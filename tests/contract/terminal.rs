//! What only a real process shows: a terminal, a closed pipe and a hangup.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::harness::{Run, Site, signal};

const PROGRAM: &str = env!("CARGO_BIN_EXE_onehost");

#[test]
fn no_color_turns_colour_off_on_a_terminal() {
    let site = Site::offline();
    let is_coloured = |line: &str, no_color: bool| {
        let mut python = site.program("python3");
        python.args(["-c", "import pty, sys; pty.spawn(sys.argv[1:])", PROGRAM]);
        python
            .args(line.split(' '))
            .env("TERM", "xterm")
            .env_remove("NO_COLOR");
        python.envs(no_color.then_some(("NO_COLOR", "1")));
        python.output().unwrap().stdout.contains(&0x1b)
    };
    for line in ["--help", "--config absent plan", "blast-radius --design"] {
        assert_eq!(
            [false, true].map(|set| is_coloured(line, set)),
            [true, false],
            "{line}"
        );
    }
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let site = Site::offline();
    for line in [
        "--help",
        "completions zsh",
        "man",
        "config schema",
        "audit explain",
        "blast-radius --design",
    ] {
        let (_, closed) = std::io::pipe().unwrap();
        let output = site.command(line).stdout(closed).output().unwrap();
        assert_eq!(Run::of(line, output).exits(0).stderr, "", "{line}");
    }
    let (_, closed) = std::io::pipe().unwrap();
    let output = site
        .command("--config absent plan")
        .stderr(closed)
        .output()
        .unwrap();
    Run::of("plan", output).exits(2);
}

#[test]
fn under_nohup_a_hangup_ends_nothing() {
    let site = Site::applied("");
    let mut command = site.program("nohup");
    command.args([PROGRAM, "pool", "status", "--watch"]);
    let mut watcher = command.stdout(Stdio::piped()).spawn().unwrap();
    let mut shown = BufReader::new(watcher.stdout.take().unwrap()).lines();
    shown.next().unwrap().unwrap();
    signal(watcher.id(), "HUP");
    site.ok("pool pause --reason drill");
    assert!(shown.any(|line| line.unwrap().contains("drill")));
    signal(watcher.id(), "TERM");
    assert!(watcher.wait().unwrap().success());
}
