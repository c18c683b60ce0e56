//! Run Command, and what a machine answers. A probe gets facts that were recorded on a real guest.

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::LazyLock;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use onehost_core::audit::host::Facts;
use onehost_core::model::ids::InstanceId;
use onehost_core::model::instance::InstanceState;
use onehost_core::sandbox::work::jwe::{self, Key, PublicKey};
use onehost_core::sandbox::work::wire::Body;
use onehost_engine::cloud::{Invocation, Reply};
use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::account::{Account, Ailment, Machine};
use crate::ec2::PENDING;
use crate::weather::fault;

/// From `running` until the agent has registered, and until the container runs.
const AGENT: Duration = Duration::from_secs(12);
const CONTAINER: Duration = Duration::from_secs(18);
const COMMAND: Duration = Duration::from_millis(1500);
/// From a launch to the earliest moment at which its host can have passed the audit.
pub(crate) const BOOT: Duration = Duration::from_secs(PENDING)
    .saturating_add(CONTAINER)
    .saturating_add(COMMAND);

fn compact(text: &str) -> String {
    serde_json::from_str::<Value>(text)
        .expect("a fixture is JSON")
        .to_string()
}

static BLANK: LazyLock<String> =
    LazyLock::new(|| compact(include_str!("../../fixtures/hosts/blank.json")));
static INTRUDER: LazyLock<String> =
    LazyLock::new(|| compact(include_str!("../../fixtures/hosts/intruder.json")));
static EMPTY: LazyLock<String> =
    LazyLock::new(|| compact(include_str!("../../fixtures/hosts/no-container.json")));

pub(crate) fn sandbox_image() -> String {
    static ID: LazyLock<Option<String>> = LazyLock::new(|| {
        Some(
            serde_json::from_str::<Facts>(&BLANK)
                .ok()?
                .sole_container()?
                .image,
        )
    });
    ID.clone().expect("the blank host has one container")
}

pub(crate) struct Command {
    done_at: Duration,
    /// `None` if it is never answered.
    stdout: Option<String>,
}

fn envelope(nonce: &str, id: &InstanceId, json: &str) -> String {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    let packed = packer
        .write_all(json.as_bytes())
        .and_then(|()| packer.finish())
        .expect("memory can be written to");
    let body = BASE64_STANDARD.encode(packed);
    format!(
        "onehost-reply 1 {nonce} {id} {}\n{body}\n",
        hex::encode(Sha256::digest(&body))
    )
}

/// Every command writes a file, named by its first word.
fn work(machine: &mut Machine, parameters: &BTreeMap<&'static str, String>) -> Value {
    const SECRET: [u8; 32] = [7; 32];
    machine
        .user
        .get_or_insert_with(|| parameters["sandbox"].clone());
    let Some(request) = jwe::open(SECRET, &parameters["request"]) else {
        return json!({ "key": PublicKey::of(SECRET) });
    };
    let request: Value = serde_json::from_slice(&request).expect("the request is JSON");
    let Ok(Body::Inline(command)) = Body::deserialize(&request["task"]["body"]) else {
        panic!("the task is not a short command");
    };
    let command: Value = serde_json::from_slice(&command).expect("the command is JSON");
    machine
        .in_cache
        .extend(command["argv"][0].as_str().map(str::to_owned));
    let job = json!({
        "argv": command["argv"], "state": "exited", "exit_code": 0, "started_at": "2026-01-01T00:00:00Z",
        "stdout_bytes": 0, "stderr_bytes": 0, "truncated": false,
    });
    let answer = json!({ "done": { "job": job, "body": { "inline": "" } } });
    let key = Key::deserialize(&request["reply_key"]).expect("the request has a key");
    json!({ "sealed": key.seal([0; 16], answer.to_string().as_bytes()) })
}

impl Account {
    pub(crate) fn send(
        &mut self,
        document: &str,
        id: &InstanceId,
        parameters: &BTreeMap<&'static str, String>,
    ) -> Reply<String> {
        let now = self.elapsed();
        let (state, up) = match self.machines.get(id).and_then(|machine| machine.at(now)) {
            Some((from, state)) => (state, now - from),
            None => (InstanceState::Terminated, Duration::ZERO),
        };
        let running = state == InstanceState::Running;
        // SSM takes a command for a stopped instance, and nothing comes of it.
        if !(matches!(state, InstanceState::Stopping | InstanceState::Stopped)
            || (running && up >= AGENT))
        {
            return Err(fault("ssm:SendCommand", 400, "InvalidInstanceId"));
        }
        let kind = document.rsplit('-').next().unwrap_or_default();
        if let Some(sandbox) = parameters.get("sandbox") {
            self.check_work(id, sandbox);
        }
        let answers = running && self.machine(id).ailment != Some(Ailment::Silent);
        let stdout = answers.then(|| {
            envelope(
                &parameters["nonce"],
                id,
                &self.answer(kind, id, up, parameters),
            )
        });
        let command = format!("command-{}", self.commands.len());
        self.commands.insert(
            command.clone(),
            Command {
                done_at: now + COMMAND,
                stdout,
            },
        );
        Ok(command)
    }

    fn answer(
        &mut self,
        kind: &str,
        id: &InstanceId,
        up: Duration,
        parameters: &BTreeMap<&'static str, String>,
    ) -> String {
        let now = self.elapsed();
        let machine = self.machine(id);
        match kind {
            "probe" => {
                let facts = match machine.ailment {
                    Some(Ailment::Intruder) => &INTRUDER,
                    Some(Ailment::Verbose) => {
                        return INTRUDER.replace("intruder", &"x".repeat(450_000));
                    }
                    ailment if ailment.is_some() || up < CONTAINER => &EMPTY,
                    _ => {
                        machine.vouched = Some(now);
                        &BLANK
                    }
                };
                facts.replace(
                    r#""owner":{"ok":null}"#,
                    &format!(r#""owner":{{"ok":{}}}"#, json!(machine.user)),
                )
            }
            "tend" => {
                machine.on_disk.append(&mut machine.in_cache);
                "{}".into()
            }
            _ => work(machine, parameters).to_string(),
        }
    }

    pub(crate) fn invocation(&self, command: &str) -> Invocation {
        let (command, now) = (&self.commands[command], self.elapsed());
        match &command.stdout {
            Some(stdout) if now >= command.done_at => Invocation::Succeeded {
                stdout: stdout.clone(),
            },
            None if now >= command.done_at + Duration::from_secs(60) => Invocation::Failed {
                status: "DeliveryTimedOut".into(),
                stderr: String::new(),
            },
            _ => Invocation::Running,
        }
    }
}
