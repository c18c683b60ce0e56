//! Tasks and their answers: what is refused, what is hidden, and what a host cannot forge.

use std::cell::Cell;

use onehost_core::model::ids::JobId;
use onehost_core::model::jwe::{self, Key, PublicKey};
use onehost_core::sandbox::work::wire::{
    Body, Envelope, HostKeys, MAX_INLINE_BYTES, Task, TaskReply, Watch,
};
use onehost_core::sandbox::work::{
    BadRequest, BodyKey, Command, Job, MAX_REQUEST_CHARACTERS, Offsets, Output,
};
use proptest::prelude::*;
use proptest::sample::Index;
use serde_json::{Value, json};

use crate::replies::{open, reply};
use crate::seeded;

const SECRET: [u8; 32] = [7; 32];

fn job_id() -> JobId {
    JobId::of(&"request".parse().unwrap())
}

fn sealed(command: Vec<u8>, link: &str) -> (String, Key) {
    let watch = Watch {
        id: job_id(),
        wait_seconds: 25,
        from: Some(Offsets::default()),
        follow: false,
        reader: None,
    };
    let count = Cell::new(0);
    let (task, body) = (Task::Run(watch), Body::Inline(command));
    let envelope = Envelope {
        sent_at: "2026-06-01T00:00:00Z".parse().unwrap(),
        deadline: 1_780_300_000,
    };
    task.seal(
        envelope,
        Some(&body),
        Some(link),
        PublicKey::of(SECRET),
        || count.replace(count.get() + 1) << 8,
    )
}

#[test]
fn a_message_from_another_implementation_opens() {
    // Made by jwcrypto 1.6.4.
    let message = "eyJhbGciOiJFQ0RILUVTIiwiZW5jIjoiQTI1NkNCQy1IUzUxMiIsImVwayI6eyJjcnYiOiJYMjU1MTkiLCJrdHkiOiJPS1AiLCJ4IjoidFhWc2hGUU1NaXZOVUpzbHl0TDYzeHFvdU4xeFRmQ1liSk8yNEMwNlRpSSJ9fQ\
        ..0aFhaynHsPU-oxXjMT941Q.xLhVaqCiAkyQFuEBD6JUPQ.O4ffXUCalMEnnaJtixXTHbbZQ2NxDR0ERKv3n57YdAg";
    assert_eq!(jwe::open(SECRET, message).unwrap(), b"a secret");
    assert_eq!(jwe::open([8; 32], message), None);
}

/// sealed_tasks.py has the same bytes, from openssl.
#[test]
fn a_body_is_encrypted_with_aes_256_ctr_whatever_its_chunks() {
    let (mut cipher, mut body) = (BodyKey::from_random([0; 2]).cipher(), [0; 32]);
    body.chunks_mut(5).for_each(|chunk| cipher.encrypt(chunk));
    assert_eq!(
        hex::encode(body),
        "dc95c078a2408989ad48a21492842087530f8afbc74536b9a963b4f1c4cb738b"
    );
}

#[test]
fn a_key_that_would_hide_nothing_is_refused() {
    let key = |text: String| open::<HostKeys>(&reply(&json!({ "key": text }))).map(|it| it.key);
    let sound = PublicKey::of(SECRET);
    assert_eq!(key(sound.into()), Ok(sound));
    for weak in [
        "A".repeat(43),
        format!("AQ{}", "A".repeat(41)),
        "short".into(),
    ] {
        assert!(key(weak).is_err());
    }
}

#[test]
fn the_largest_inline_command_fits_beside_a_long_link() {
    let (request, _) = sealed(vec![b'x'; MAX_INLINE_BYTES], &"l".repeat(4000));
    assert!(request.len() <= MAX_REQUEST_CHARACTERS, "{}", request.len());
}

#[test]
fn a_command_that_cannot_run_is_refused() {
    let refusal = |edit: &dyn Fn(&mut Command)| {
        let mut command = Command::of(["true"]);
        edit(&mut command);
        command.encode().unwrap_err()
    };
    let variable =
        |name: &str, value: &str| refusal(&|it| it.env = [(name.into(), value.into())].into());
    assert_eq!(refusal(&|it| it.argv.clear()), BadRequest::NoCommand);
    assert_eq!(refusal(&|it| it.argv[0].clear()), BadRequest::NoCommand);
    assert_eq!(
        refusal(&|it| it.argv.push("\0".into())),
        BadRequest::Nul("an argument")
    );
    assert_eq!(
        refusal(&|it| it.cwd = Some("a\0".into())),
        BadRequest::Nul("a path")
    );
    assert_eq!(
        refusal(&|it| it.cwd = Some(String::new())),
        BadRequest::PathLength
    );
    assert_eq!(
        refusal(&|it| it.timeout_seconds = Some(0)),
        BadRequest::Timeout(0)
    );
    for user in ["", "a:", ":b", "a:b:c", "a\0"] {
        assert_eq!(refusal(&|it| it.user = Some(user.into())), BadRequest::User);
    }
    assert_eq!(
        refusal(&|it| it.stdin = vec![0; (1 << 20) + 1]),
        BadRequest::InlineInput
    );
    assert_eq!(variable("A=B", ""), BadRequest::VariableName);
    assert_eq!(
        variable("A", "\0"),
        BadRequest::Nul("an environment variable")
    );
    assert!(matches!(
        variable("A", &"x".repeat(2 << 20)),
        BadRequest::CommandTooLarge(_)
    ));
}

/// A host knows a repeat by these bytes, so a job that 0.1.0 started must still be found by its request id.
#[test]
fn a_plain_command_is_encoded_as_it_always_was() {
    assert_eq!(
        String::from_utf8(Command::of(["true"]).encode().unwrap()).unwrap(),
        r#"{"argv":["true"],"cwd":"/workspace","env":{},"timeout_seconds":null}"#
    );
}

#[test]
fn output_is_split_only_as_the_job_accounts_for_it() {
    let split = |stdout_bytes: u64, body: &[u8]| {
        let job: Job = serde_json::from_value(json!({
            "id": job_id(), "argv": [], "state": "running", "started_at": "2026-01-01T00:00:00Z",
            "stdout_bytes": stdout_bytes, "stderr_bytes": 2, "truncated": false,
            "stdout_written": stdout_bytes, "stderr_written": 2,
        }))
        .unwrap();
        let output = Output::split(
            job,
            Offsets {
                stdout: 4,
                stderr: 1,
            },
            body.into(),
        );
        output.map(|it| (it.stdout, it.stderr))
    };
    assert_eq!(split(6, b"abc"), Some((b"ab".into(), b"c".into())));
    assert_eq!(split(3, b"c"), Some((vec![], b"c".into())));
    for (claimed, body) in [(6, &b"ab"[..]), (6, b"abcd"), (u64::MAX, b"")] {
        assert_eq!(split(claimed, body), None);
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_command_reaches_the_host_whole_in_characters_that_the_document_accepts(
        argv in prop::collection::vec("[^\\x00]{1,20}", 1..5),
    ) {
        let command = Command::of(argv).encode().unwrap();
        let (request, key) = sealed(command.clone(), "link");
        prop_assert!(request.chars().all(|it| it.is_ascii_alphanumeric() || "_.-".contains(it)));
        let opened: Value = serde_json::from_slice(&jwe::open(SECRET, &request).unwrap()).unwrap();
        prop_assert_eq!(&opened["task"]["body"], &json!(Body::Inline(command)));
        prop_assert_eq!(&opened["reply_key"], &json!(key));
    }

    #[test]
    fn an_altered_answer_does_not_open(at: Index, replacement in "[A-Za-z0-9_.-]?") {
        let key = Key([[1; 32], [2; 32]]);
        let message = key.seal([3; 16], br#"{"done":{}}"#);
        prop_assert!(TaskReply::open(&message, &key).is_ok());
        let (mut altered, at) = (message.clone(), at.index(message.len()));
        altered.replace_range(at..=at, &replacement);
        prop_assert_eq!(TaskReply::open(&altered, &key).is_ok(), altered == message);
    }
}

#[test]
fn the_hosts_scripts_pass_their_own_tests() {
    crate::python::unittest(
        "../../ami/scripts",
        &[
            "tests/host/job_records.py",
            "tests/host/idle_time.py",
            "tests/host/file_tasks.py",
            "tests/host/sealed_tasks.py",
            "tests/host/job_streams.py",
            "tests/host/direct_tasks.py",
            "tests/host/examination.py",
        ],
    );
}
