//! Input, users and output as it is written. Each is the same on a manager's own connection and by Run Command.

use base64::prelude::{BASE64_STANDARD, Engine};
use http_body_util::BodyExt;
use onehost_fake::Program;
use serde_json::{Value, json};

use super::direct::{DIRECT, connected};
use crate::harness::{Client, Site, text};

fn both_ways(test: impl Fn(&Site, &Client, &str)) {
    for settings in [DIRECT, "pool: {warm: 1}"] {
        let site = Site::filled(settings);
        let (_manager, client) = connected(&site);
        test(&site, &client, &client.create());
    }
}

fn start(client: &Client, sandbox: &str, query: &str, command: Value) -> String {
    let job = client
        .post(&format!("{sandbox}/jobs{query}"), command)
        .is(201);
    format!("{sandbox}/jobs/{}", text(&job.json()["id"]))
}

fn stdout(answer: &Value) -> Vec<u8> {
    BASE64_STANDARD.decode(text(&answer["stdout"])).unwrap()
}

#[test]
fn a_line_comes_while_its_command_still_runs() {
    both_ways(|site, client, sandbox| {
        let job = start(
            client,
            sandbox,
            "",
            json!({ "argv": ["sh", "-c", "echo one; sleep 600; echo two"] }),
        );
        let first = site.block_on(async {
            let stream = client.begin(&format!("GET {job}/stream"), "").await;
            stream
                .unwrap()
                .frame()
                .await
                .unwrap()
                .unwrap()
                .into_data()
                .unwrap()
        });
        let first: Value = serde_json::from_slice(&first).unwrap();
        assert_eq!(
            (stdout(&first), &first["job"]["state"]),
            (b"one\n".into(), &json!("running"))
        );

        let rest = client.get(&format!("{job}/stream?stdout_from=4")).body;
        let last: Value = serde_json::from_str(rest.lines().last().unwrap()).unwrap();
        assert_eq!(
            (stdout(&last), &last["last"]),
            (b"two\n".into(), &json!(true))
        );
    });
}

#[test]
fn a_late_reader_is_told_of_the_gap_and_an_attached_one_has_none() {
    let site = Site::filled(DIRECT);
    let (_manager, client) = connected(&site);
    site.account()
        .programs
        .insert("long".into(), Program::printing(vec![0; 17 << 20]));
    let job = start(
        &client,
        &client.create(),
        "?reader=first",
        json!({ "argv": ["long"] }),
    );
    for (reader, gap) in [("first", false), ("late", true)] {
        let line = client.get(&format!(
            "{job}/stream?reader={reader}&seconds=0&stdout_from={}",
            8 << 20
        ));
        assert_eq!(line.json()["gap"], gap);
    }
}

#[test]
fn input_arrives_once_however_often_it_is_sent() {
    both_ways(|_, client, sandbox| {
        let job = start(
            client,
            sandbox,
            "",
            json!({ "argv": ["cat"], "stdin": "YWI=", "open_stdin": true }),
        );
        let send =
            |query: &str, input: &str| client.send(&format!("PUT {job}/stdin?{query}"), input);
        let large = "c".repeat(100_000);
        send("offset=3", "x").refused(409, "conflict");
        send("offset=104857600", "x").refused(413, "too_large");
        send("offset=2", &large).is(200);
        send("offset=2", &large).is(200).says("running");
        send("offset=100002&close=true", "d").is(200);
        assert!(
            stdout(&client.get(&format!("{job}/logs")).json()) == format!("ab{large}d").as_bytes()
        );
    });
}

#[test]
fn errors_about_files_and_users_have_codes_of_their_own() {
    both_ways(|_, client, sandbox| {
        client
            .send(&format!("PUT {sandbox}/file?path=a&user=user"), "")
            .is(204);
        for (line, status, code, errno) in [
            ("GET /file?path=absent", 404, "not_found", Some("ENOENT")),
            ("GET /file?path=/tmp", 400, "is_a_folder", Some("EISDIR")),
            ("GET /files?path=a", 400, "not_a_folder", Some("ENOTDIR")),
            (
                "PUT /file?path=/etc/a&user=user",
                403,
                "permission_denied",
                Some("EACCES"),
            ),
            ("GET /folder?path=.&user=nobody", 400, "no_such_user", None),
            ("GET /file?path=a&user=a:b:c", 400, "invalid_request", None),
        ] {
            let answer = client.send(&line.replacen('/', &format!("{sandbox}/"), 1), "");
            assert_eq!(
                answer.refused(status, code).json()["error"]["errno"].as_str(),
                errno
            );
        }
        let ran = client.post(
            &format!("{sandbox}/exec"),
            json!({ "argv": ["whoami"], "user": "1000" }),
        );
        assert_eq!(stdout(&ran.json()), b"user\n");
    });
}
