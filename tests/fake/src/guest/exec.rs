//! A task by Run Command: `relay.py` and `transfer.py`. It opens a sealed task and seals the answer.

use std::sync::{Arc, LazyLock};

use base64::prelude::{BASE64_STANDARD, Engine};
use onehost_core::model::ids::InstanceId;
use onehost_core::model::jwe::{self, Key, PublicKey};
use onehost_core::sandbox::work::BodyKey;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Step;
use super::tasks::{Answer, Problem, Progress, Request, Wait};
use crate::Account;

/// Every guest's private key.
const SECRET: [u8; 32] = [7; 32];
pub(super) static PUBLIC_KEY: LazyLock<PublicKey> = LazyLock::new(|| PublicKey::of(SECRET));
/// `transfer.py` sends a larger body through the bucket.
const INLINE_BYTES: usize = 10 * 1024;
/// The most of each stream that goes in one batch.
const BATCH_BYTES: u64 = 4 << 20;

/// What a request has only when it comes this way.
#[derive(Deserialize)]
struct Sealed {
    reply_key: Key,
    task: Carried,
}

#[derive(Deserialize)]
struct Carried {
    body: Option<Body>,
    /// Where a large answer goes.
    link: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Body {
    Inline(String),
    Stored {
        sha256: String,
        key: BodyKey,
        link: String,
    },
}

/// A step that waits for a job.
#[derive(Clone)]
pub(crate) struct Waiter {
    wait: Wait,
    link: String,
    reply_key: Key,
}

impl Account {
    pub(super) fn exec(&mut self, id: &InstanceId, sandbox: &str, message: &str) -> Step {
        let guest = &mut self.machine(id).guest;
        if guest.agent.is_none() {
            return Step::Replies(json!({ "absent": {} }).to_string());
        }
        let opened = guest.enter(sandbox).and_then(|()| {
            jwe::open(SECRET, message).ok_or("the request is not sealed to its key")
        });
        let text = match opened {
            Ok(text) => text,
            Err(why) => return Step::Replies(Answer::refusal(why).result.to_string()),
        };
        let request: Request = serde_json::from_slice(&text).expect("the fake knows every task");
        let Sealed { reply_key, task } = serde_json::from_slice(&text).expect("it is sealed");
        let body = task
            .body
            .map_or_else(|| Ok(Arc::default()), |it| self.receive(it));
        let progress = self.begin_task(id, request, body, BATCH_BYTES);
        self.step_of(progress, task.link.unwrap_or_default(), reply_key)
    }

    /// Answers a step that waits for a job, if its wait is over.
    pub(crate) fn resume_step(&mut self, id: &InstanceId, waiter: Waiter) -> Step {
        let progress = self.resume_task(id, waiter.wait);
        self.step_of(progress, waiter.link, waiter.reply_key)
    }

    fn step_of(&mut self, progress: Progress, link: String, reply_key: Key) -> Step {
        let Answer { mut result, body } = match progress {
            Progress::Down => return Step::Fails("the instance went down".into()),
            Progress::Waiting(wait) => {
                return Step::Waits(Box::new(Waiter {
                    wait,
                    link,
                    reply_key,
                }));
            }
            Progress::Answered(answer) => answer,
        };
        match body.map(|it| self.deliver(it, &link)) {
            Some(Ok(body)) => result["done"]["body"] = body,
            Some(Err(problem)) => result = Answer::from(problem).result,
            None => {}
        }
        let sealed = reply_key.seal([0; 16], result.to_string().as_bytes());
        Step::Replies(json!({ "sealed": sealed }).to_string())
    }

    fn receive(&self, body: Body) -> Result<Arc<[u8]>, Problem> {
        match body {
            Body::Inline(text) => Ok(BASE64_STANDARD.decode(text).expect("it is base64").into()),
            Body::Stored {
                sha256: hash,
                key,
                link,
            } => {
                let mut contents = self
                    .fetch(&link)
                    .map_err(|fault| s3_problem(&fault.code))?
                    .to_vec();
                let mut cipher = key.cipher();
                cipher.decrypt(&mut contents);
                let altered = "the contents were cut short or altered on the way";
                match cipher.finish().1 == hash {
                    true => Ok(contents.into()),
                    false => Err(Problem("failed", altered.into())),
                }
            }
        }
    }

    fn deliver(&mut self, body: Arc<[u8]>, link: &str) -> Result<Value, Problem> {
        if body.len() <= INLINE_BYTES {
            return Ok(json!({ "inline": BASE64_STANDARD.encode(body) }));
        }
        let key = BodyKey::from_random([self.rng.u128(..), self.rng.u128(..)]);
        let (mut cipher, mut body) = (key.cipher(), body.to_vec());
        cipher.encrypt(&mut body);
        (self.store(link, body.into())).map_err(|fault| s3_problem(&fault.code))?;
        let (bytes, sha256) = cipher.finish();
        Ok(json!({ "stored": { "bytes": bytes, "sha256": sha256, "key": key } }))
    }
}

fn s3_problem(code: &str) -> Problem {
    Problem("failed", format!("S3 answered {code}"))
}
