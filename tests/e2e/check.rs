//! `check`, and what it posts.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::harness::{Run, Site, error, eventually, findings, items, signal, text};

impl Site {
    /// With the most that it can be made to say, none of which may be a URL.
    fn check(&self, line: &str, variables: &[(&str, &str)]) -> Run {
        let mut command = self.command(&format!("check {line}"));
        for name in ["https_proxy", "all_proxy", "no_proxy", "ssl_cert_dir"] {
            command.env_remove(name).env_remove(name.to_uppercase());
        }
        command
            .env("ONEHOST_LOG", "trace")
            .envs(variables.iter().copied());
        let run = Run::of(line, command.output().unwrap());
        assert!(
            !format!("{}{}", run.stdout, run.stderr).contains("s3cret"),
            "{run:?}"
        );
        run
    }

    fn methods(&self) -> Vec<String> {
        self.received()
            .iter()
            .map(|it| text(&it["method"]))
            .collect()
    }
}

fn body(request: &Value) -> Value {
    assert_eq!(request["headers"]["content-type"], "application/json");
    serde_json::from_str(&text(&request["body"])).unwrap()
}

#[test]
fn check_judges_drift_the_manager_and_the_hosts_and_tells_of_each_result() {
    let site = Site::filled("pool: {warm: 1}");
    let receiver = site.receiver();
    let url = receiver.url("200");
    let both = [("ONEHOST_WEBHOOK", url.as_str()), ("ONEHOST_PING", &url)];
    let report = site.check("--format json", &both).exits(1).json();
    let [post, ping] = site.received().try_into().unwrap();
    assert_eq!(
        (&ping["method"], &body(&post)["verdict"]),
        (&json!("GET"), &json!("fail"))
    );
    let absent = &findings(&report, "manager-alive", "fail")[0]["id"];
    assert_eq!(
        Vec::from_iter(items(&body(&post)["findings"]).map(|it| &it["id"])),
        [absent]
    );

    let mut manager = site.manager("only");
    eventually("it leads", || manager.metric("leader", "") == 1.0);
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
    assert_eq!(site.json("audit --evidence saved.json", 0), report);
    assert_eq!(body(&site.received()[0])["verdict"], "pass");

    let (refusing, missing) = (receiver.url("403"), receiver.url("404"));
    site.check(&format!("--cloud-only --webhook {refusing}"), &both)
        .exits(4)
        .prints("PASS")
        .says("403");
    assert_eq!(site.methods(), ["POST"]);
    site.check(&format!("--cloud-only --ping {missing}"), &both)
        .exits(4)
        .says("--ping");
    assert_eq!(site.methods(), ["POST", "GET"]);
    site.check("--cloud-only --output missing/report", &both)
        .exits(4);
    let [post] = site.received().try_into().unwrap();
    assert!(text(&body(&post)["error"]["cause"]).contains("cannot write"));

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
    assert!(manager.stop().success());
    site.ec2(&format!(
        "CreateTags ResourceId.1={} Tag.1.Key=by Tag.1.Value=hand",
        site.vpc()
    ));
    let report = site
        .check(&format!("--format json --webhook {refusing}"), &[])
        .exits(1)
        .json();
    assert!(text(&findings(&report, "no-drift", "fail")[0]["message"]).contains("tags[by]"));
    assert_eq!(findings(&report, "manager-alive", "fail").len(), 1);
}

#[test]
fn its_own_errors_are_posted_and_no_ping_follows() {
    let site = Site::offline();
    let receiver = site.receiver();
    let url = receiver.url("200");
    site.write("bad.yaml", "version: 1\nname: demo\nregion: mars");
    for (line, keys, code, cause) in [
        ("--config bad.yaml", "dummy", 2, "is not a region"),
        ("--assume-role=runner", "dummy", 2, "the runner cannot run"),
        ("--waivers none.yaml", "dummy", 2, "cannot read none.yaml"),
        ("--ping s3cret", "dummy", 2, "--ping is not an HTTP"),
        ("", "", 3, "credentials"),
    ] {
        let variables = [
            ("ONEHOST_WEBHOOK", url.as_str()),
            ("ONEHOST_PING", &url),
            ("AWS_ACCESS_KEY_ID", keys),
            ("AWS_SECRET_ACCESS_KEY", keys),
        ];
        site.check(line, &variables).exits(code).says(cause);
        let [post] = site.received().try_into().unwrap();
        assert_eq!(body(&post)["verdict"], "error");
        assert!(
            text(&body(&post)["error"]["cause"]).contains(cause),
            "{post}"
        );
    }
    for bad in [
        "ftp://127.0.0.1/s3cret",
        "http://127.0.0.1:s3cret/",
        "'http://127.0.0.1/a s3cret'",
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
    let site = Site::offline();
    let receiver = site.receiver();
    let mut command = site.command(&format!("check --webhook {}", receiver.url("200")));
    command
        .env("AWS_ENDPOINT_URL", receiver.url("hang"))
        .stderr(Stdio::null());
    let mut check = command.spawn().unwrap();
    eventually("it waits for AWS", || {
        site.dir().join("received.jsonl").exists()
    });
    signal(check.id(), "TERM");
    assert_eq!(check.wait().unwrap().code(), Some(4));
    assert!(
        text(&body(site.received().last().unwrap())["text"]).contains("fleet demo did not finish")
    );
}

#[test]
fn a_post_is_tried_again_only_where_that_may_help() {
    let cases = [
        ("503,drop,429,204", 4, ""),
        ("hang,200", 2, ""),
        ("500", 4, "500"),
        ("400", 1, "400"),
        ("307", 1, "307"),
    ];
    std::thread::scope(|scope| {
        for (answers, attempts, refusal) in cases {
            scope.spawn(move || {
                let site = Site::offline();
                let receiver = site.receiver();
                let run = site
                    .check(
                        "--config none.yaml",
                        &[("ONEHOST_WEBHOOK", &receiver.url(answers))],
                    )
                    .exits(2);
                let complaint = run
                    .stderr
                    .lines()
                    .find(|it| it.starts_with("error: the URL of --webhook"));
                assert_eq!(
                    complaint.map(|it| it.contains(refusal)),
                    (!refusal.is_empty()).then_some(true),
                    "{run:?}"
                );
                assert_eq!(site.methods().len(), attempts, "{answers}");
            });
        }
    });
}

#[test]
fn https_needs_a_trusted_certificate_and_goes_through_a_proxy() {
    let site = Site::offline();
    let (receiver, stranger, proxy) = (
        site.secure_receiver("own"),
        site.secure_receiver("other"),
        site.receiver(),
    );
    let post = |port, proxy: &[(&str, &str)]| {
        let url = format!("https://me:s3cret%21@127.0.0.1:{port}/200");
        site.check(
            "--config none.yaml",
            &[
                &[
                    ("ONEHOST_WEBHOOK", url.as_str()),
                    ("SSL_CERT_FILE", "own.pem"),
                ],
                proxy,
            ]
            .concat(),
        )
    };
    post(receiver.port, &[]);
    let [request] = site.received().try_into().unwrap();
    assert_eq!(
        request["headers"]["authorization"],
        "Basic bWU6czNjcmV0IQ=="
    );
    assert_eq!(
        request["headers"]["host"],
        format!("127.0.0.1:{}", receiver.port)
    );
    post(
        receiver.port,
        &[("HTTPS_PROXY", &format!("http://127.0.0.1:{}", proxy.port))],
    );
    assert_eq!(site.methods(), ["CONNECT", "POST"]);
    post(stranger.port, &[]).says("invalid peer certificate");
    assert!(site.received().is_empty());
}
