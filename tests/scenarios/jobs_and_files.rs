//! Jobs and files, as far as the command line has a part in them. The guest tests run the real scripts.

use std::collections::BTreeSet;
use std::time::Duration;

use onehost_fake::{Effect, Program};

use crate::harness::{Site, text};

#[test]
fn a_job_is_followed_killed_timed_out_or_interrupted() {
    let (site, id, _) = Site::with_sandbox();
    let start = || {
        let line = format!(
            "sandbox exec {id} --detach -- sh -c 'echo one; sleep 60; echo two; sleep 600'"
        );
        site.ok(&line).stdout.trim().to_owned()
    };
    let job = start();
    assert_eq!(site.ok(&format!("sandbox logs {id} {job}")).stdout, "one\n");
    let follower = site.start(&format!("sandbox logs {id} {job} --follow"));
    follower.wait_for("two");
    site.ok(&format!("sandbox kill {id} {job}"));
    assert_eq!(follower.wait().stdout, "one\ntwo\n");
    site.run(&format!("sandbox wait {id} {job}")).exits(137);

    site.run(&format!("sandbox exec {id} --timeout 5 -- sleep 60"));
    start();
    site.ok(&format!("sandbox stop {id}"));
    site.ok(&format!("sandbox resume {id}"));
    site.sleep(Duration::from_secs(3600));
    let jobs = site.json(&format!("sandbox jobs {id}"), 0);
    let states = [0, 1, 2].map(|index| text(&jobs["jobs"][index]["state"]));
    assert_eq!(states, ["killed", "timed_out", "interrupted"]);
}

#[test]
fn large_bodies_go_through_the_bucket_both_ways_and_leave_it_empty() {
    let (site, id, _) = Site::with_sandbox();
    let large = "0123456789".repeat(2000);
    site.write("tree/inner/large", &large);
    site.write("tree/small", "small");
    let program = Program::printing(large.clone());
    site.account().programs.insert("report".into(), program);
    let calls = site.calls_during(|| {
        site.ok(&format!("sandbox cp -r tree {id}:copy"));
        site.ok(&format!("sandbox ls {id} copy"))
            .prints("inner")
            .prints("small");
        site.ok(&format!("sandbox cp -r {id}:copy back"));
        site.ok(&format!("sandbox cp {id}:copy/inner/large one"));
        assert!(site.ok(&format!("sandbox exec {id} -- report")).stdout == large);
    });
    assert!(site.read("back/inner/large") == large && site.read("one") == large);
    assert_eq!(site.read("back/small"), "small");
    let count = |action| calls.iter().filter(|it| it.action == action).count();
    assert_eq!((count("s3:PutObject"), count("s3:GetObject")), (1, 3));
    assert_eq!(site.objects(), [""; 0]);
}

#[test]
fn never_reused_a_host_that_has_another_owner_refuses_the_command() {
    let (site, id, host) = Site::with_sandbox();
    site.machine(&host, |it| it.guest.owner = Some(format!("sb-{:020}", 0)));
    site.run(&format!("sandbox exec {id} -- touch file"))
        .exits(4)
        .says("belongs to another sandbox");
    assert!(site.machine(&host, |it| it.guest.files.is_empty()));
}

#[test]
fn the_bucket_holds_no_plain_text_during_a_transfer() {
    const SECRET: &str = "a secret ";
    let (site, id, _) = Site::with_sandbox();
    let large = SECRET.repeat(2000);
    site.write("tree/large", &large);
    // So that every object can be looked at afterwards.
    site.inject("s3:DeleteObject", None, Effect::Deny);
    for line in [
        "cp tree/large ID:large",
        "cp -r tree ID:tree",
        "cp ID:large back",
        "cp -r ID:tree copy",
        &format!("exec ID --env 'A={large}' -- printenv A"),
    ] {
        site.ok(&format!("sandbox {}", line.replace("ID", &id)));
    }
    assert!(site.read("back") == large && site.read("copy/large") == large);
    let objects = BTreeSet::from_iter(site.account().objects.values().cloned());
    assert_eq!(objects.len(), 6);
    assert!(
        objects
            .iter()
            .all(|it| !String::from_utf8_lossy(it).contains(SECRET))
    );
}

#[test]
fn output_that_was_cut_never_ends_in_exit_0() {
    let (site, id, _) = Site::with_sandbox();
    let flood = Program {
        stderr: vec![b'e'; 17_000_000],
        ..Program::default()
    };
    site.account().programs.insert("flood".into(), flood);
    let run = |line: &str| {
        let run = site.run(&format!("sandbox {}", line.replace("ID", &id)));
        (run.code, run.stderr.contains("the output was cut"))
    };
    assert_eq!(run("exec ID --request-id one -- flood"), (Some(0), false));
    // These two have only the stored copy.
    assert_eq!(run("exec ID --request-id one -- flood"), (Some(4), true));
    assert_eq!(
        run("exec ID --format json -- sh -c 'flood; exit 7'"),
        (Some(7), true)
    );
    let job = text(&site.json(&format!("sandbox jobs {id}"), 0)["jobs"][0]["id"]);
    assert_eq!(run(&format!("logs ID {job}")), (Some(4), true));
}

#[test]
fn a_link_out_of_a_copied_folder_is_left_out_and_named() {
    let (site, id, _) = Site::with_sandbox();
    site.write("tree/file", "kept");
    for (name, target) in [("inner", "file"), ("outer", "/root/.aws/credentials")] {
        std::os::unix::fs::symlink(target, site.dir().join("tree").join(name)).unwrap();
    }
    site.ok(&format!("sandbox cp -r tree {id}:tree"));
    let run = site.ok(&format!("--format json sandbox cp -r {id}:tree back"));
    assert_eq!(
        run.says("outer was left out").json()["left_out"][0],
        "outer"
    );
    assert!(site.read("back/inner") == "kept" && !site.dir().join("back/outer").is_symlink());
}

#[test]
fn input_is_passed_on_only_when_that_is_asked_for() {
    let (site, id, _) = Site::with_sandbox();
    let cat = |options: &str, input: &str| {
        let command = site.command(&format!("sandbox exec {id} {options} -- cat"));
        command.stdin(input).run().exits(0)
    };
    for input in [String::new(), "42\n".into(), "0123456789".repeat(30_000)] {
        let ran = cat("--stdin", &input);
        assert!(ran.stdout == input && !ran.stderr.contains("--stdin"));
    }
    assert_eq!(cat("-i --format json", "42").json()["stdout"], "42");
    let job = cat("-i --detach", "42").stdout;
    assert_eq!(site.ok(&format!("sandbox logs {id} {job}")).stdout, "42");
    assert_eq!(cat("", "42").says("give --stdin").stdout, "");
}

#[test]
fn a_part_of_the_input_never_passes_for_the_whole() {
    let (site, id, _) = Site::with_sandbox();
    let cat = || site.command(&format!("sandbox exec {id} --stdin -- cat"));
    site.assert_no_writes(|| {
        cat()
            .stdin(vec![0; (100 << 20) + 1])
            .run()
            .exits(2)
            .says("input may have")
    });
    let ran = cat().stdin("the start").stdin_failing().run();
    assert!(ran.exits(4).says("the disk failed").stdout.is_empty());
    site.ok(&format!("sandbox jobs {id}")).prints("killed");
}

#[test]
fn output_comes_as_it_is_written_and_stays_after_ctrl_c() {
    let (site, id, _) = Site::with_sandbox();
    let running = site.start(&format!(
        "sandbox exec {id} -- sh -c 'echo one; sleep 200; echo two'"
    ));
    running.wait_for("one");
    assert_eq!(
        running.stop().exits(4).says("may still be running").stdout,
        "one\n"
    );
}

#[test]
fn commands_and_files_take_a_user_and_a_terminal_takes_a_manager() {
    let (site, id, _) = Site::with_sandbox();
    let run = |line: &str| site.run(&format!("sandbox {}", line.replace("ID", &id)));
    assert_eq!(run("exec ID -u user -- whoami").exits(0).stdout, "user\n");
    run("cp --user user - ID:mine").exits(0);
    for line in [
        "cp -u user - ID:/etc/passwd",
        "cp -u user ID:/root/a -",
        "ls -u user ID /root",
    ] {
        run(line).exits(2).says("Permission denied");
    }
    run("exec ID -u nobody -- true")
        .exits(2)
        .says("no user called nobody");
    for line in ["shell ID", "exec ID -it -- sh"] {
        run(line).exits(2).says("a terminal needs a manager");
    }
}
