//! What commands in a sandbox cost, and what they leave behind.

use onehost_fake::{Call, Effect};

use crate::harness::{Site, error};

fn count(calls: &[Call], name: &str) -> usize {
    calls.iter().filter(|call| call.action == name).count()
}

#[test]
fn a_short_command_is_one_send_and_at_most_four_other_requests() {
    let (site, id, _) = Site::with_sandbox();
    let hello = || {
        drop(
            site.ok(&format!("sandbox exec {id} -- echo hello"))
                .prints("hello"),
        )
    };
    hello();
    let (reads, millis) = (6, 0);
    site.inject(
        "ssm:SendCommand",
        None,
        Effect::DelayResult { reads, millis },
    );
    let calls = site.calls_during(hello);
    let polls = count(&calls, "ssm:GetCommandInvocation");
    let actions: Vec<_> = calls.iter().map(|call| call.action).collect();
    assert_eq!(count(&calls, "ssm:SendCommand"), 1);
    assert!(polls >= 6 && calls.len() - polls - 1 <= 4, "{actions:?}");

    // Polls that did not back off would number 40 or more.
    site.heal();
    let (reads, millis) = (0, 5000);
    site.inject(
        "ssm:SendCommand",
        None,
        Effect::DelayResult { reads, millis },
    );
    assert!(count(&site.calls_during(hello), "ssm:GetCommandInvocation") <= 12);
}

#[test]
fn a_lost_reply_is_made_good_and_silence_names_the_way_back() {
    let (site, id, _) = Site::with_sandbox();
    let line = format!("sandbox exec {id} --request-id once -- echo hello");
    site.ok(&line);
    site.inject("ssm:SendCommand", Some(1), Effect::LoseReply);
    let calls = site.calls_during(|| assert_eq!(site.ok(&line).stdout, "hello\n"));
    assert_eq!(count(&calls, "ssm:SendCommand"), 2);

    site.inject("ssm:SendCommand", None, Effect::LoseReply);
    site.run(&line)
        .exits(4)
        .says("may or may not")
        .says("--request-id=once");
}

#[test]
fn a_result_is_not_lost_for_want_of_the_ledger_or_of_a_document_version() {
    let (site, id, _) = Site::with_sandbox();
    let line = format!("sandbox exec {id} -- echo hello");
    // The fleet's very first command has to store the key that signs the agent document.
    site.ok(&format!("sandbox exec {} -- true", site.claim().0));
    site.inject("dynamodb:PutItem", None, Effect::Deny);
    site.ok(&line)
        .prints("hello")
        .says("ask for the host's key again");
    site.heal();
    site.ok(&line);
    site.inject(
        "ssm:SendCommand",
        Some(1),
        error("InvalidDocumentVersion", "gone", 400),
    );
    let calls = site.calls_during(|| drop(site.ok(&line).prints("hello")));
    assert_eq!(count(&calls, "ssm:GetDocument"), 1);
}

#[test]
fn bad_requests_are_refused_before_anything_is_sent() {
    let (site, id, _) = Site::with_sandbox();
    site.write("folder/file", "");
    std::os::unix::fs::symlink("folder/file", site.dir().join("link")).unwrap();
    site.assert_no_writes(|| {
        for (line, cause) in [
            ("exec ID --timeout 0 -- true", "time limit"),
            (
                "exec ID --env =x -- true",
                "name of an environment variable",
            ),
            ("exec ID --env NOT_SET_HERE -- true", "not set here"),
            ("exec ID -- ''", "command is empty"),
            ("logs ID ../job", "is not a job id"),
            ("cp a b", "exactly one of"),
            ("cp ID:a ID:b", "exactly one of"),
            ("cp sb-1:a b", "is not a sandbox id"),
            ("cp absent ID:a", "cannot read absent"),
            ("cp folder ID:a", "is a folder"),
            ("cp -r folder/file ID:a", "is not a folder"),
            ("cp ID:a /dev/null", "not a regular file"),
            ("cp ID:a link", "it is a symbolic link"),
        ] {
            site.run(&format!("sandbox {}", line.replace("ID", &id)))
                .exits(2)
                .says(cause);
        }
    });
}

#[test]
fn a_large_body_leaves_the_bucket_when_its_command_cannot_be_sent() {
    let (site, id, _) = Site::with_sandbox();
    site.ok(&format!("sandbox exec {id} -- echo hello"));
    site.write("large", [7; 100_000]);
    site.inject("ssm:SendCommand", None, Effect::Deny);
    let writes = site.writes_during(|| {
        site.run(&format!("sandbox cp large {id}:large"))
            .exits(4)
            .says("ssm:SendCommand");
    });
    assert!(writes.contains(&"s3:PutObject".into()), "{writes:?}");
    assert_eq!(site.objects(), [""; 0]);
}
