//! `check`, and what it posts.

use std::time::Duration;

use onehost_fake::Effect;
use serde_json::json;

use crate::harness::{Receiver, Run, Site, error, findings, items, minutes, text};
use crate::resources::tag;

impl Site {
    /// With the most that it can be made to say, none of which may be a URL.
    fn check(&self, line: &str, variables: &[(&str, &str)]) -> Run {
        let mut command = self
            .command(&format!("check {line}"))
            .env("ONEHOST_LOG", "trace");
        for (name, value) in variables {
            command = command.env(name, value);
        }
        let run = command.run();
        assert!(
            !format!("{}{}", run.stdout, run.stderr).contains("s3cret"),
            "{run:?}"
        );
        run
    }
}

#[test]
fn check_judges_drift_the_manager_and_the_hosts_and_tells_of_each_result() {
    let site = Site::filled("pool: {warm: 1}");
    let receiver = Receiver::start(&site);
    let url = receiver.url("200");
    let both = [("ONEHOST_WEBHOOK", url.as_str()), ("ONEHOST_PING", &url)];
    let report = site.check("--format json", &both).exits(1).json();
    let [post, ping] = receiver.received().try_into().unwrap();
    assert_eq!(
        (ping.method.as_str(), &post.json()["verdict"]),
        ("GET", &json!("fail"))
    );
    let absent = &findings(&report, "manager-alive", "fail")[0]["id"];
    assert_eq!(
        Vec::from_iter(items(&post.json()["findings"]).map(|it| &it["id"])),
        [absent]
    );

    let manager = site.start("pool run");
    site.eventually("it leads", || {
        !site.json("pool status", 0)["manager"].is_null()
    });
    let report = site
        .check("--format json --save-evidence saved.json", &both)
        .exits(0)
        .json();
    assert_eq!(&findings(&report, "manager-alive", "pass")[0]["id"], absent);
    assert!(
        ["no-drift", "one-container"]
            .iter()
            .all(|it| findings(&report, it, "pass").len() == 1)
    );
    assert_eq!(site.rejudged("saved.json", 0), report);
    assert_eq!(receiver.received()[0].json()["verdict"], "pass");

    let (refusing, missing) = (receiver.url("403"), receiver.url("404"));
    site.check(&format!("--cloud-only --webhook {refusing}"), &both)
        .exits(4)
        .prints("PASS")
        .says("403");
    assert_eq!(receiver.methods(), ["POST"]);
    site.check(&format!("--cloud-only --ping {missing}"), &both)
        .exits(4)
        .says("--ping");
    assert_eq!(receiver.methods(), ["POST", "GET"]);
    site.check("--cloud-only --output missing/report", &both)
        .exits(4);
    let [post] = receiver.received().try_into().unwrap();
    assert!(text(&post.json()["error"]["cause"]).contains("cannot write"));

    site.inject(
        "ec2:DescribeFlowLogs",
        None,
        error("UnauthorizedOperation", "no", 403),
    );
    assert_eq!(
        findings(&site.json("check --cloud-only", 3), "no-drift", "unknown").len(),
        1
    );
    site.heal();
    manager.stop().exits(0);
    tag(&site, "vpc/hosts", "by", "hand");
    let report = site
        .check(&format!("--format json --webhook {refusing}"), &[])
        .exits(1)
        .json();
    assert!(text(&findings(&report, "no-drift", "fail")[0]["message"]).contains("tags[by]"));
    assert_eq!(findings(&report, "manager-alive", "fail").len(), 1);
}

#[test]
fn its_own_errors_are_posted_and_no_ping_follows() {
    let site = Site::empty();
    site.inject("*", None, error("InvalidClientTokenId", "who?", 403));
    let receiver = Receiver::start(&site);
    let url = receiver.url("200");
    site.write("bad.yaml", "version: 1\nname: demo\nregion: mars");
    for (line, code, cause) in [
        ("--config bad.yaml", 2, "is not a region"),
        ("--assume-role=runner", 2, "the runner cannot run"),
        ("--waivers none.yaml", 2, "cannot read none.yaml"),
        ("--ping s3cret", 2, "--ping is not an HTTP"),
        ("", 3, "credentials"),
    ] {
        let variables = [("ONEHOST_WEBHOOK", url.as_str()), ("ONEHOST_PING", &url)];
        site.check(line, &variables).exits(code).says(cause);
        let [post] = receiver.received().try_into().unwrap();
        assert_eq!(post.json()["verdict"], "error");
        assert!(
            text(&post.json()["error"]["cause"]).contains(cause),
            "{post:?}"
        );
    }
    for bad in [
        "ftp://127.0.0.1/s3cret",
        "http://127.0.0.1:s3cret/",
        "'http://127.0.0.1/a s3cret'",
        "http:127.0.0.1/s3cret",
        "http:///127.0.0.1/s3cret",
    ] {
        site.check(&format!("--webhook {bad}"), &[])
            .exits(2)
            .says("--webhook is not an HTTP");
    }
    site.check("--help", &[("ONEHOST_WEBHOOK", &url)])
        .prints("ONEHOST_WEBHOOK");
    site.check("--config bad.yaml", &[("ONEHOST_WEBHOOK", "")])
        .says("is not a region");
}

#[test]
fn a_check_that_is_stopped_says_so() {
    let site = Site::empty();
    let receiver = Receiver::start(&site);
    site.inject("*", None, Effect::PauseBefore(Duration::from_secs(3600)));
    let check = site.start(&format!("check --webhook {}", receiver.url("200")));
    site.sleep(Duration::from_secs(1));
    check.stop().exits(4);
    let [post] = receiver.received().try_into().unwrap();
    assert!(text(&post.json()["text"]).contains("fleet demo did not finish"));
}

#[test]
fn a_post_is_tried_again_only_where_that_may_help() {
    let site = Site::offline();
    let receiver = Receiver::start(&site);
    for (answers, attempts, refusal) in [
        ("503,drop,429,204", 4, ""),
        ("hang,200", 2, ""),
        ("500", 4, "500"),
        ("400", 1, "400"),
        ("307", 1, "307"),
    ] {
        let url = receiver.url(answers);
        let run = site
            .check("--config none.yaml", &[("ONEHOST_WEBHOOK", &url)])
            .exits(2);
        let complaint =
            (run.stderr.lines()).find(|it| it.starts_with("error: the URL of --webhook"));
        assert_eq!(
            complaint.map(|it| it.contains(refusal)),
            (!refusal.is_empty()).then_some(true),
            "{run:?}"
        );
        assert_eq!(receiver.methods().len(), attempts, "{answers}");
    }
}

#[test]
fn with_changes_only_a_result_is_posted_until_it_is_delivered_and_then_no_more() {
    let site = Site::filled("pool: {warm: 1}");
    let receiver = Receiver::start(&site);
    let check = |answer: &str, code: i32| {
        let urls = [receiver.url(answer), receiver.url("200")];
        let both = [("ONEHOST_WEBHOOK", &*urls[0]), ("ONEHOST_PING", &urls[1])];
        site.check("--changes-only last.json", &both).exits(code);
        receiver.received()
    };
    let methods =
        |answer, code| Vec::from_iter(check(answer, code).into_iter().map(|it| it.method));
    assert_eq!(methods("403", 1), ["POST"]);
    assert_eq!(methods("200", 1), ["POST", "GET"]);
    assert_eq!(methods("200", 1), ["GET"]);

    let host = site.hosts("ready").remove(0);
    site.intrude(&host);
    let said = text(&check("200", 1)[0].json()["text"]);
    for part in [
        "one-container: 1 failed",
        &host,
        "Severity: critical",
        "exactly one container",
        "What to do: Run `onehost host quarantine`",
    ] {
        assert!(said.contains(part), "{said}");
    }
    site.machine(&host, |it| it.guest.defect = None);
    assert_eq!(methods("200", 1), ["POST", "GET"]);

    for (contents, why) in [
        ("my notes", "holds something else"),
        (r#"{"schema": 2}"#, "newer format"),
    ] {
        site.write("last.json", contents);
        assert!(text(&check("200", 2)[0].json()["text"]).contains(why));
        assert_eq!(site.read("last.json"), contents);
    }
    site.check("--changes-only other.json", &[])
        .exits(2)
        .says("there is none");
}

#[test]
fn a_sandbox_that_has_long_been_stopped_is_named_with_its_cost_and_is_no_failure() {
    let site = Site::filled("pool: {warm: 0}");
    let [stopped, expired, running] =
        ["--owner ann", "--lifetime 2d", "--lifetime 30d"].map(|it| site.claim_with(it).0);
    site.ok(&format!("sandbox stop {stopped}"));
    let named = || {
        Vec::from_iter(
            site.json("check", 1)["long_stopped"]
                .as_array()
                .into_iter()
                .flatten()
                .map(|it| text(&it["sandbox"])),
        )
    };
    site.sleep(minutes(6 * 24 * 60));
    assert_eq!(named(), [""; 0]);
    site.sleep(minutes(4 * 24 * 60));
    assert_eq!(named(), [&*stopped, &expired], "{running} runs");
    site.check("", &[]).prints(&format!(
        "cost $4.80 a month until they are deleted: {stopped} (ann, 10 days), {expired} (8 days)."
    ));
    assert_eq!(
        findings(&site.json("check", 1), "pool-healthy", "pass").len(),
        1
    );
}
