//! Calls of the exec document, and of the agent document that gives the key for them.
//!
//! No two are sealed alike, so a recording holds them in the clear, without what differs between runs. A replay host
//! seals each answer anew.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::jwe::{ContentKey, HostKey};
use super::{Job, Outcome, envelope};
use crate::error::{Error, Result};

/// Where a host keeps its private key.
pub const KEY_FILE: &str = "/var/lib/onehost/key.pem";
/// Stands for any request that the host cannot open.
const UNREADABLE: &str = "unreadable";
const ANY_KEY: &str = "<key>";

/// What the lab knows of one host's end.
#[derive(Default)]
pub struct Mailbox {
    pub key: Option<HostKey>,
    /// Each job's id and its command, which a recording knows it by. The oldest is first.
    jobs: Vec<(Value, Value)>,
}

pub struct Opened {
    /// With the task in place of its request.
    pub job: Job,
    task: Value,
    reply_key: Option<ContentKey>,
}

pub fn is_sealed(job: &Job) -> bool {
    let request = job.parameters.get("request").filter(|_| job.kind == "exec");
    job.kind == "agent" || request.is_some_and(|it| it.contains('.'))
}

impl Mailbox {
    pub fn open(&self, job: &Job) -> Opened {
        let message = job.parameters.get("request");
        let request = self.key.zip(message).and_then(|(key, it)| key.open(it));
        let mut request = request.unwrap_or_default();
        if request["task"]["op"] == "run"
            && let Some(mut command) = inline_json(&request["task"]["body"])
        {
            // These depend on the host's zone, and on whether its fleet has an egress proxy.
            if let Some(Value::Object(env)) = command.get_mut("env") {
                env.retain(|name, _| !name.to_lowercase().ends_with("_proxy"));
            }
            request["task"]["body"] = command;
        }
        let reply_key = request["reply_key"].as_str().and_then(ContentKey::parse);
        let mut job = job.clone();
        let clear = match reply_key {
            Some(_) => self.question(&request).to_string(),
            None => UNREADABLE.to_owned(),
        };
        job.parameters
            .entry("request".into())
            .and_modify(|it| *it = clear);
        // A recorded host takes no connections, whichever manager asks.
        job.parameters.remove("certificate");
        let task = request["task"].clone();
        Opened {
            job,
            task,
            reply_key,
        }
    }

    fn command_of(&self, id: &Value) -> Option<&Value> {
        self.jobs.iter().find(|it| it.0 == *id).map(|it| &it.1)
    }

    fn question(&self, request: &Value) -> Value {
        let mut task = request["task"].as_object().cloned().unwrap_or_default();
        task.retain(|name, value| !value.is_null() && name != "link" && name != "once");
        task.entry("reader").and_modify(|it| *it = true.into());
        // A run that repeats its own id is the same question. One that takes another's is not.
        let earlier = task.remove("id").and_then(|id| self.command_of(&id));
        if let Some(command) = earlier.filter(|it| Some(*it) != task.get("body")) {
            task.insert("job".into(), command.clone());
        }
        // It is what was left until some deadline.
        if let Some(seconds) = task.get_mut("wait_seconds") {
            *seconds = (seconds.as_f64() > Some(0.0)).into();
        }
        let mut question = json!({ "format": request["format"], "task": task });
        question.sort_all_objects();
        question
    }

    /// A guest's outcome as it is recorded. One that does not open stays as it is, and fails when replayed.
    pub fn reveal(&mut self, call: &Opened, instance: &str, outcome: &Outcome) -> Result<Outcome> {
        rewrite(call, instance, outcome, |reply| {
            if reply.get("key").is_some() {
                *reply = json!({ "key": ANY_KEY });
            }
            let sealed = reply["sealed"].as_str().zip(call.reply_key.as_ref());
            if let Some(mut answer) = sealed.and_then(|(message, key)| key.open(message)) {
                self.note(call, &answer);
                if let Some(body) = job_list(call, &mut answer) {
                    *body = self.by_command(body).ok_or_else(|| {
                        Error::Refused("a list of jobs is too long to record".into())
                    })?;
                }
                *reply = json!({ "opened": answer });
            }
            Ok(())
        })
    }

    /// A recorded outcome as this host gives it to this call.
    pub fn seal(&mut self, call: &Opened, instance: &str, outcome: &Outcome) -> Result<Outcome> {
        rewrite(call, instance, outcome, |reply| {
            if let Some(key) = reply.get_mut("key") {
                *key = self.key.get_or_insert_with(HostKey::random).public().into();
            }
            if let Some((answer, key)) = reply.get_mut("opened").zip(call.reply_key.as_ref()) {
                self.note(call, answer);
                if let Some(body) = job_list(call, answer) {
                    *body = self.by_id(body).ok_or_else(|| {
                        let why = "this host is a recording, and a list with these jobs was not recorded for it";
                        Error::Refused(why.into())
                    })?;
                }
                *reply = json!({ "sealed": key.seal(answer) });
            }
            Ok(())
        })
    }

    fn note(&mut self, Opened { task, .. }: &Opened, answer: &Value) {
        let has_run = task["op"] == "run" && answer.get("done").is_some();
        if has_run && self.command_of(&task["id"]).is_none() {
            self.jobs.push((task["id"].clone(), task["body"].clone()));
        }
    }

    fn by_command(&self, body: &Value) -> Option<Value> {
        let mut jobs = inline_json(body)?;
        for job in jobs.as_array_mut()? {
            job["id"] = self.command_of(&job["id"]).cloned().into();
        }
        Some(jobs)
    }

    /// Of the recorded jobs, those that this host has run.
    fn by_id(&self, recorded: &Value) -> Option<Value> {
        let jobs = self.jobs.iter().map(|(id, command)| {
            let mut all = recorded.as_array()?.iter();
            let mut job = all.find(|it| it["id"] == *command)?.clone();
            job["id"] = id.clone();
            Some(job)
        });
        let json = jobs.collect::<Option<Value>>()?.to_string();
        Some(json!({ "inline": BASE64_STANDARD.encode(json) }))
    }
}

fn inline_json(body: &Value) -> Option<Value> {
    serde_json::from_slice(&BASE64_STANDARD.decode(body["inline"].as_str()?).ok()?).ok()
}

fn job_list<'a>(call: &Opened, answer: &'a mut Value) -> Option<&'a mut Value> {
    answer
        .pointer_mut("/done/body")
        .filter(|_| call.task["op"] == "jobs")
}

/// Edits the JSON of a sound reply, and leaves any other outcome alone.
fn rewrite(
    call: &Opened,
    instance: &str,
    outcome: &Outcome,
    edit: impl FnOnce(&mut Value) -> Result<()>,
) -> Result<Outcome> {
    let nonce = call.job.parameters.get("nonce").map_or("", String::as_str);
    let mut outcome = outcome.clone();
    let json = envelope::unwrap(
        &String::from_utf8_lossy(&outcome.output.stdout),
        nonce,
        instance,
    );
    if let Some(mut reply) = json.and_then(|it| serde_json::from_str::<Value>(&it).ok()) {
        edit(&mut reply)?;
        outcome.output.stdout = envelope::wrap(&reply.to_string(), nonce, instance).into();
    }
    Ok(outcome)
}

#[cfg(test)]
mod tests;
