use super::*;
use crate::ExecOutput;

/// In place of a request, it stands for a call of the agent document.
const START: &str = "a certificate";

fn vector(name: &str) -> String {
    let all: Value = serde_json::from_str(include_str!("vectors.json")).unwrap();
    all[name].as_str().unwrap().to_owned()
}

fn mailbox() -> Mailbox {
    Mailbox {
        key: HostKey::from_pem(&vector("key")),
        jobs: Vec::new(),
    }
}

fn reply_key() -> ContentKey {
    ContentKey::parse(&vector("reply_key")).unwrap()
}

fn open(mailbox: &Mailbox, request: &str) -> Opened {
    let (kind, parameter) = match request {
        START => ("agent", "certificate"),
        _ => ("exec", "request"),
    };
    mailbox.open(&Job {
        kind: kind.into(),
        sha256: String::new(),
        parameters: [(parameter.into(), request.into())].into(),
        script: String::new(),
        timeout: Default::default(),
    })
}

fn question(mailbox: &Mailbox, request: &str) -> String {
    open(mailbox, request).job.parameters["request"].clone()
}

type Way = fn(&mut Mailbox, &Opened, &str, &Outcome) -> Result<Outcome>;

fn pass(way: Way, mailbox: &mut Mailbox, request: &str, reply: &Value) -> Result<Value> {
    let output = ExecOutput {
        stdout: envelope::wrap(&reply.to_string(), "", "i-1").into(),
        ..ExecOutput::default()
    };
    let (call, timed_out) = (open(mailbox, request), false);
    let stdout = way(mailbox, &call, "i-1", &Outcome { output, timed_out })?
        .output
        .stdout;
    let json = envelope::unwrap(&String::from_utf8(stdout).unwrap(), "", "i-1");
    Ok(serde_json::from_str(&json.unwrap()).unwrap())
}

#[test]
fn a_question_is_the_task_less_what_differs_between_runs() {
    let wanted = r#"{"format":2,"task":{"body":"a","op":"run","wait_seconds":true}}"#;
    for name in ["run", "run again"] {
        assert_eq!(question(&mailbox(), &vector(name)), wanted);
    }
}

#[test]
fn each_replayed_host_has_a_key_of_its_own() {
    let run = vector("run");
    let with_another_tag = format!("{}.{}", run.rsplit_once('.').unwrap().0, "A".repeat(43));
    assert_eq!(question(&mailbox(), &with_another_tag), UNREADABLE);
    assert!(open(&mailbox(), START).job.parameters.is_empty());

    let given = json!({ "key": vector("public") });
    let with_certificate = json!({ "key": vector("public"), "certificate": "AAAA" });
    let recorded = pass(Mailbox::reveal, &mut mailbox(), START, &with_certificate).unwrap();
    assert_eq!(recorded, json!({ "key": ANY_KEY }));
    assert_eq!(
        pass(Mailbox::seal, &mut mailbox(), START, &recorded).unwrap(),
        given
    );

    let new = &mut Mailbox::default();
    let keys = [START; 2].map(|it| pass(Mailbox::seal, new, it, &recorded).unwrap());
    assert!(keys[0] == keys[1] && keys[0] != given);
    assert_eq!(question(new, &run), UNREADABLE);
}

#[test]
fn an_answer_is_recorded_in_the_clear_and_replayed_sealed() {
    let (run, given) = (vector("run"), json!({ "sealed": vector("reply") }));
    let recorded = pass(Mailbox::reveal, &mut mailbox(), &run, &given).unwrap();
    assert_eq!(recorded, json!({ "opened": { "done": "yes" } }));
    let played = pass(Mailbox::seal, &mut mailbox(), &run, &recorded).unwrap();
    let answer = reply_key().open(played["sealed"].as_str().unwrap());
    assert_eq!(answer, Some(json!({ "done": "yes" })));
}

#[test]
fn a_job_is_known_by_its_command() {
    let listing = |id: &str| {
        let inline = BASE64_STANDARD.encode(json!([{ "id": id }]).to_string());
        json!({ "done": { "body": { "inline": inline } } })
    };
    let (then, now) = (&mut mailbox(), &mut mailbox());
    let ran = pass(
        Mailbox::reveal,
        then,
        &vector("run"),
        &json!({ "sealed": vector("reply") }),
    )
    .unwrap();
    let given = json!({ "sealed": reply_key().seal(&listing("job-1")) });
    let listed = pass(Mailbox::reveal, then, &vector("jobs"), &given).unwrap();
    assert!(!listed.to_string().contains("job-1"));

    let names = ["run again", "run another", "job"];
    let is_of_a_job =
        |it: &Mailbox| names.map(|name| question(it, &vector(name)).contains(r#""job":"a""#));
    assert_eq!(is_of_a_job(now), [false; 3]);
    pass(Mailbox::seal, now, &vector("run again"), &ran).unwrap();
    assert_eq!(is_of_a_job(now), [false, true, true]);
    let played = pass(Mailbox::seal, now, &vector("jobs"), &listed).unwrap();
    let answer = reply_key().open(played["sealed"].as_str().unwrap());
    assert_eq!(answer, Some(listing("job-2")));

    let other = &mut mailbox();
    pass(Mailbox::seal, other, &vector("run another"), &ran).unwrap();
    assert!(pass(Mailbox::seal, other, &vector("jobs"), &listed).is_err());
}
