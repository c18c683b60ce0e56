//! One owner's sandbox from start to end, with what that costs and what is logged.

use base64::prelude::{BASE64_STANDARD, Engine};
use onehost_fake::Effect;
use onehost_server::network::Stream;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{as_runner, id_in, token_lookups};
use crate::harness::{Client, Site, text};

/// Sends the head and as much body as is given, and leaves the connection open.
fn raw(client: &Client, line: &str, rest: &str) -> Box<dyn Stream> {
    let token = &client.headers[0].1;
    let request = format!("{line} HTTP/1.1\r\nHost: api\r\nAuthorization: {token}\r\n{rest}");
    client.site.block_on(async {
        let mut stream = client.connect().await.unwrap();
        stream.write_all(request.as_bytes()).await.unwrap();
        stream
    })
}

fn status_of(site: &Site, stream: &mut Box<dyn Stream>) -> String {
    let mut start = [0; 12];
    site.block_on(stream.read_exact(&mut start)).unwrap();
    String::from_utf8_lossy(&start[9..]).into()
}

#[test]
fn a_command_runs_as_the_runner_at_its_stated_cost_and_is_logged_without_its_secrets() {
    let grants = "access: {principals: [{principal: 123456789012, roles: [manager]}]}";
    let site = Site::filled(&format!("pool: {{warm: 1, max: 1}}\n{grants}"));
    let manager = site.manager_with("api", "--assume-role");
    let made = site.json("--assume-role token create --owner red", 0);
    let token = text(&made["token"]);
    let red = Client::holding(&site, &manager, &token);
    let sandbox = red.create();
    let (exec, hello) = (
        format!("{sandbox}/exec"),
        json!({ "argv": ["echo", "hello"] }),
    );
    red.post(&exec, hello.clone()).is(200);

    site.inject(
        "ssm:SendCommand",
        None,
        Effect::DelayResult {
            reads: 3,
            millis: 0,
        },
    );
    let calls = site.calls_during(|| {
        let output = red.post(&exec, hello.clone()).is(200).json();
        assert_eq!(
            (&output["stdout"], &output["job"]["exit_code"]),
            (&json!(BASE64_STANDARD.encode("hello\n")), &json!(0))
        );
    });
    site.heal();
    let mut work = as_runner(&calls);
    work.retain(|action| *action != "ssm:GetCommandInvocation");
    assert_eq!(work, ["ec2:DescribeInstances", "ssm:SendCommand"]);
    assert_eq!(token_lookups(&calls), 1);

    // One fails on its way back from the host, and the other is refused with a message that quotes it.
    let secret = json!({ "argv": ["secret-argument"], "env": { "KEY": "secret-value" } });
    site.inject("ssm:SendCommand", None, Effect::TruncateOutput(100));
    red.post(&exec, secret).refused(502, "failed");
    site.heal();
    assert!(
        red.post(&exec, json!({ "argv": "secret-argument" }))
            .is(400)
            .body
            .contains("secret-argument")
    );
    site.inject("ssm:SendCommand", None, Effect::Deny);
    assert!(
        !red.post(&exec, hello.clone())
            .refused(503, "unavailable")
            .body
            .contains("arn:")
    );
    site.heal();

    assert_eq!(
        red.send(&format!("POST {sandbox}/stop"), "").is(200).json()["state"],
        "stopped"
    );
    red.post(&exec, hello).refused(409, "conflict");
    assert_eq!(
        red.send(&format!("POST {sandbox}/resume"), "")
            .is(200)
            .json()["state"],
        "running"
    );
    let before = text(&red.get(&sandbox).json()["expires_at"]);
    let extended = red.post(
        &format!("{sandbox}/extend"),
        json!({ "lifetime_seconds": 31_622_400 }),
    );
    assert!(text(&extended.is(200).json()["expires_at"]) > before);
    for _ in 0..2 {
        assert_eq!(
            red.send(&format!("DELETE {sandbox}"), "").is(200).json()["state"],
            "deleted"
        );
    }

    let lines = manager.events("request");
    assert_eq!(lines.len(), 13);
    for line in &lines {
        assert_eq!(
            (&line["owner"], &line["token"], &line["sandbox"]),
            (&json!("red"), &made["id"], &json!(id_in(&sandbox)))
        );
    }
    assert_eq!(
        (&lines[1]["operation"], &lines[1]["status"]),
        (&json!("POST /v1/sandboxes/{id}/exec"), &json!(200))
    );
    let log = manager.command.stderr();
    for secret in ["secret-", "X-Amz-Signature", &token[token.len() - 64..]] {
        assert!(!log.contains(secret), "{secret} is in {log}");
    }
}

#[test]
fn bad_requests_and_lost_clients_reach_no_host_and_leave_nothing_half_done() {
    let site =
        Site::filled("pool: {warm: 1, max: 1}\napi: {upload_mib: 1, concurrent_requests: 2}");
    let manager = site.manager("api");
    let red = Client::holding(&site, &manager, &site.token_of("red"));
    let sandbox = red.create();
    let huge = "x".repeat((1 << 20) + 1);
    let calls = site.calls_during(|| {
        for (line, body) in [
            ("POST /v1/sandboxes", "[]"),
            ("POST /v1/sandboxes", "{"),
            ("POST /v1/sandboxes", r#"{"size": 2}"#),
            ("POST /v1/sandboxes", r#"{"lifetime_seconds": 0}"#),
            ("POST @/extend", r#"{"lifetime_seconds": 4294967295}"#),
            ("POST @/exec", ""),
            ("POST @/exec", r#"{"argv": []}"#),
            ("POST @/jobs", r#"{"argv": ["a\u0000"]}"#),
            (
                "POST @/jobs/job-00000000000000000000/kill",
                r#"{"signal": "STOP"}"#,
            ),
            ("GET @/jobs/job-00000000000000000000?wait_seconds=61", ""),
            (
                "GET @/jobs/job-00000000000000000000/logs?stdout_from=16777217",
                "",
            ),
            ("GET @/file", ""),
            ("GET @/file?path=%FF", ""),
            ("GET @/files?path=a%00", ""),
            ("PUT @/file?path=a&mode=512", ""),
            ("POST @/previews", r#"{"port": 3000, "expires_seconds": 0}"#),
            ("DELETE @?wait=perhaps", ""),
        ] {
            red.send(&line.replace('@', &sandbox), body)
                .refused(400, "invalid_request");
        }
        red.with("idempotency-key", "a b")
            .send("POST /v1/sandboxes", "")
            .refused(400, "invalid_request");
        for path in [
            "/",
            "/v1/sandboxes/%FF",
            "/v1/sandboxes/sb-1",
            &format!("{sandbox}/jobs/1"),
        ] {
            red.get(path).refused(404, "not_found");
        }
        assert!(
            red.send("PATCH /v1/sandboxes", "")
                .refused(405, "method_not_allowed")
                .header("allow")
                .contains("POST")
        );
        assert!(
            red.post(&format!("{sandbox}/previews"), json!({ "port": 3000 }))
                .refused(409, "conflict")
                .body
                .contains("previews are off")
        );

        let put = format!("PUT {sandbox}/file?path=a");
        red.send(&format!("POST {sandbox}/exec"), &huge.repeat(8))
            .refused(413, "too_large");
        red.send(&put, &huge.repeat(16)).refused(413, "too_large");
        let chunked = format!(
            "Transfer-Encoding: chunked\r\n\r\n{:x}\r\n{huge}\r\n0\r\n\r\n",
            huge.len()
        );
        assert_eq!(status_of(&site, &mut raw(&red, &put, &chunked)), "413");

        // The server asks for a body only once the request has its permit.
        let mut halves = [(); 2].map(|()| {
            raw(
                &red,
                &put,
                "Content-Length: 10\r\nExpect: 100-continue\r\n\r\n",
            )
        });
        assert_eq!(
            halves.each_mut().map(|half| status_of(&site, half)),
            ["100", "100"]
        );
        assert!(
            red.get(&sandbox)
                .refused(429, "rate_limited")
                .body
                .contains("2 requests under way")
        );
        let logged = manager.events("request").len();
        for mut half in halves {
            site.block_on(half.write_all(b"half")).unwrap();
        }
        site.eventually("both are given up", || {
            manager.events("request").len() == logged + 2
        });
        assert!(
            manager.events("request")[logged..]
                .iter()
                .all(|line| line["status"] == 400)
        );
    });
    assert!(
        as_runner(&calls)
            .iter()
            .all(|action| *action == "dynamodb:BatchGetItem")
    );

    site.eventually("their permits are free", || red.get(&sandbox).status == 200);

    // A command whose result never comes keeps no permit once its client has gone, and is still started.
    let hello = json!({ "argv": ["echo", "hello"] });
    red.post(&format!("{sandbox}/exec"), hello.clone()).is(200);
    let sent = || {
        as_runner(&site.account().calls)
            .iter()
            .filter(|it| **it == "ssm:SendCommand")
            .count()
    };
    let (before, logged, hello) = (sent(), manager.events("request").len(), hello.to_string());
    site.inject(
        "ssm:SendCommand",
        None,
        Effect::DelayResult {
            reads: u32::MAX,
            millis: 0,
        },
    );
    let waiting = raw(
        &red,
        &format!("POST {sandbox}/exec"),
        &format!("Content-Length: {}\r\n\r\n{hello}", hello.len()),
    );
    site.eventually("it is sent", || sent() > before);
    site.heal();
    drop(waiting);
    site.eventually("it is given up", || {
        manager.events("request").len() > logged
    });
    assert_eq!(sent(), before + 2);

    // It hangs up while the deletion is held up, and the deletion is finished and logged all the same.
    site.inject("ec2:TerminateInstances", None, Effect::Throttle);
    let deleting = raw(&red, &format!("DELETE {sandbox}"), "\r\n");
    site.eventually("it has begun", || {
        red.get(&sandbox).json()["state"] == "deleting"
    });
    drop(deleting);
    site.heal();
    let is_done =
        |line: &Value| line["operation"] == "DELETE /v1/sandboxes/{id}" && line["status"] != 400;
    site.eventually("it is logged", || {
        manager.events("request").iter().any(is_done)
    });
    site.eventually("it is deleted", || {
        red.get(&sandbox).json()["state"] == "deleted"
    });
}

#[test]
fn jobs_and_files_are_the_engines_and_a_job_outlives_its_manager() {
    let site = Site::filled("pool: {warm: 1, max: 1}");
    let (first, token) = (site.manager("first"), site.token_of("red"));
    let red = Client::holding(&site, &first, &token);
    let sandbox = red.create();
    let started = red
        .post(
            &format!("{sandbox}/jobs"),
            json!({ "argv": ["echo", "hello"] }),
        )
        .is(201)
        .json();
    first.stop();

    let second = site.manager("second");
    let red = Client::holding(&site, &second, &token);
    let job = format!("{sandbox}/jobs/{}", text(&started["id"]));
    let ended = red.get(&format!("{job}?wait_seconds=20")).is(200).json();
    assert_eq!(
        (&ended["id"], &ended["state"], &ended["exit_code"]),
        (&started["id"], &json!("exited"), &json!(0))
    );
    assert_eq!(
        red.get(&format!("{job}/logs")).is(200).json()["stdout"],
        BASE64_STANDARD.encode("hello\n")
    );
    assert_eq!(
        red.send(&format!("POST {job}/kill"), "").is(200).json()["state"],
        "exited"
    );
    assert!(red.get(&format!("{sandbox}/jobs")).is(200).json()["jobs"][0]["argv"].is_array());
    red.get(&format!("{sandbox}/jobs/job-00000000000000000000/logs"))
        .refused(404, "not_found");

    let keyed = red.with("idempotency-key", "once");
    let exec = |argv: [&str; 2]| keyed.post(&format!("{sandbox}/exec"), json!({ "argv": argv }));
    assert_eq!(
        exec(["echo", "hello"]).is(200).json()["job"]["id"],
        exec(["echo", "hello"]).json()["job"]["id"]
    );
    exec(["uname", "-r"]).refused(409, "conflict");

    // More than there are permits for transfers, so each must give its own back.
    for _ in 0..3 {
        red.send(&format!("PUT {sandbox}/file?path=hello.txt"), "hello\n")
            .is(204);
        let file = red.get(&format!("{sandbox}/file?path=hello.txt")).is(200);
        assert_eq!(
            (file.body.as_str(), file.header("content-length")),
            ("hello\n", "6")
        );
        red.get(&format!("{sandbox}/file?path=absent"))
            .refused(404, "not_found");
    }
    assert!(
        red.get(&format!("{sandbox}/files?path=."))
            .is(200)
            .body
            .contains(r#""name":"hello.txt","kind":"file","bytes":6"#)
    );
}
