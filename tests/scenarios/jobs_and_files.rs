//! Jobs and files, as far as the command line has a part in them. The guest tests run the real scripts.

use std::time::Duration;

use onehost_fake::Program;

use crate::harness::{Site, text};

fn with_sandbox() -> (Site, String, String) {
    let site = Site::filled("pool: {warm: 1}");
    let (id, host) = site.claim();
    (site, id, host)
}

#[test]
fn a_job_is_followed_killed_timed_out_or_interrupted() {
    let (site, id, _) = with_sandbox();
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
    let (site, id, _) = with_sandbox();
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
    let (site, id, host) = with_sandbox();
    site.machine(&host, |it| it.guest.owner = Some(format!("sb-{:020}", 0)));
    site.run(&format!("sandbox exec {id} -- touch file"))
        .exits(4)
        .says("belongs to another sandbox");
    assert!(site.machine(&host, |it| it.guest.files.is_empty()));
}
