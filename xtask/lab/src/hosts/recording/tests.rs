use std::time::Duration;

use serde_json::json;

use super::*;

fn job(kind: &str, parameters: &[(&str, &str)]) -> Job {
    let parameters = parameters.iter().map(|&(k, v)| (k.into(), v.into()));
    Job {
        kind: kind.into(),
        sha256: "first".into(),
        parameters: parameters.collect(),
        script: String::new(),
        timeout: Duration::ZERO,
    }
}

fn host(instance: &str, builder: bool, position: usize) -> (Place<'_>, History) {
    let place = Place {
        instance,
        builder,
        position,
    };
    (place, History::default())
}

fn tamper() -> Vec<String> {
    vec!["touch".into(), "/a b".into()]
}

/// A builder and two hosts. The first host is claimed, and then tampered with.
fn recorded() -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("hosts.json");
    let mut recorder = Recorder::new(file.clone()).unwrap();
    let mut record = |(place, history): &mut (Place, History), asked: Asked, facts: Value| {
        let exchange = history.exchange(*place, asked);
        let output = ExecOutput {
            stdout: envelope::wrap(&facts.to_string(), exchange.nonce, place.instance).into(),
            ..ExecOutput::default()
        };
        let timed_out = false;
        recorder
            .record(&exchange, &Outcome { output, timed_out })
            .unwrap();
        history.advance(&exchange);
    };
    let probe = job("probe", &[("nonce", "then")]);
    let probe = Asked::Document(&probe);
    let exec = job("exec", &[("sandbox", "sb-then"), ("request", "id")]);

    record(&mut host("i-b", false, 1), probe, json!("second"));
    record(&mut host("i-c", true, 0), probe, json!("builder"));
    let first = &mut host("i-a", false, 0);
    record(first, probe, json!("booting"));
    record(first, probe, json!("first"));
    record(first, Asked::Document(&exec), json!("bound"));
    let later = job("exec", &[("sandbox", "sb-then"), ("request", "pwd")]);
    record(first, Asked::Document(&later), json!("later"));
    record(first, probe, json!({"owner": "sb-then", "host": "i-a"}));
    record(first, Asked::Command(&tamper()), json!("done"));
    record(first, probe, json!("tampered"));
    std::fs::read(file).unwrap()
}

fn play((place, history): &mut (Place, History), asked: Asked) -> Result<Value> {
    let exchange = history.exchange(*place, asked);
    let outcome = Recording::parse(&recorded())?.play(&exchange)?;
    history.advance(&exchange);
    let stdout = String::from_utf8(outcome.output.stdout).unwrap();
    let json = envelope::unwrap(&stdout, exchange.nonce, place.instance).unwrap();
    Ok(serde_json::from_str(&json).unwrap())
}

fn probe(host: &mut (Place, History)) -> Value {
    play(host, Asked::Document(&job("probe", &[("nonce", "now")]))).unwrap()
}

fn exec(host: &mut (Place, History), sandbox: &str, request: &str) -> Result<Value> {
    let job = job("exec", &[("sandbox", sandbox), ("request", request)]);
    play(host, Asked::Document(&job))
}

#[test]
fn hosts_take_tracks_in_rotation_and_builders_their_own() {
    let answers = [0, 1, 2].map(|position| probe(&mut host("i-new", false, position)));
    assert_eq!(answers, ["first", "second", "first"]);
    assert_eq!(probe(&mut host("i-new", true, 1)), "builder");
}

#[test]
fn answers_follow_the_scene_and_name_this_host_and_its_owner() {
    let host = &mut host("i-new", false, 0);
    assert_eq!(exec(host, "sb-now", "pwd").unwrap(), "later");
    assert_eq!(exec(host, "sb-now", "id").unwrap(), "bound");
    assert_eq!(probe(host), json!({"owner": "sb-now", "host": "i-new"}));
    play(host, Asked::Command(&tamper())).unwrap();
    assert_eq!(probe(host), "tampered");
}

#[test]
fn a_second_owner_does_not_get_the_first_ones_answer() {
    let host = &mut host("i-new", false, 0);
    exec(host, "sb-now", "id").unwrap();
    assert!(exec(host, "sb-other", "id").is_err());
}

#[test]
fn what_was_not_recorded_fails_and_says_why() {
    let host = &mut host("i-new", false, 0);
    let other_request = exec(host, "sb-now", "ls").unwrap_err().to_string();
    assert!(other_request.contains("the exec document was not recorded"));

    let too_early = play(host, Asked::Command(&tamper())).unwrap_err();
    let expected = "`touch '/a b'` was not recorded for it (with no owner)";
    assert!(too_early.to_string().contains(expected), "{too_early}");

    let mut changed = job("probe", &[]);
    changed.sha256 = "second".into();
    let changed = play(host, Asked::Document(&changed)).unwrap_err();
    assert!(changed.to_string().contains("probe document has changed"));
}

#[test]
fn the_file_holds_readable_facts_and_nothing_of_the_run() {
    let text = String::from_utf8(recorded()).unwrap();
    assert!(text.contains(r#""owner": "<owner>""#));
    assert!(!text.contains("then") && !text.contains("i-a") && !text.contains("booting"));
}

#[test]
fn an_empty_file_and_the_embedded_one_load() {
    assert!(Recording::parse(b"\n").unwrap().tracks.is_empty());
    assert!(Recording::parse(br#"{"schema": 2, "tracks": []}"#).is_err());
    Recording::embedded().unwrap();
}
