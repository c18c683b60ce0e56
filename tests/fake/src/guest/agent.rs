//! The resident agent: `start_agent.py`, and `direct.py` less its TLS.

use std::io;
use std::net::IpAddr;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use onehost_core::model::ids::InstanceId;
use onehost_core::model::instance::InstanceState;
use onehost_core::provision::documents::AgentBundle;
use serde::Deserialize;
use serde_json::json;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::Step;
use super::exec::PUBLIC_KEY;
use super::tasks::{Answer, Progress, Request};
use crate::{Account, Event, Fake, Guest};

/// The most of each stream that goes in one batch, and of a body in one frame.
const PIECE_BYTES: usize = 1 << 20;
/// How often a task that waits looks at its job.
const POLL: Duration = Duration::from_millis(50);

/// An agent that is running.
#[derive(Clone, Default)]
pub struct Agent {
    /// The certificates that it takes connections from, in DER. With none it does not listen.
    pub managers: Vec<Vec<u8>>,
}

/// What goes wrong on the way to a host's agent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LinkFault {
    /// No packet arrives.
    Unreachable,
    /// Each task is done, and its connection closes before the answer.
    LostAnswers,
    /// Each task is done, and these bytes come in place of the answer.
    Answers(Vec<u8>),
}

/// What a request has only when it comes this way.
#[derive(Deserialize)]
struct Addressed {
    version: String,
    sandbox: Option<String>,
    bytes: usize,
}

impl Guest {
    pub(super) fn agent_listens(&self) -> bool {
        (self.agent.as_ref()).is_some_and(|it| !it.managers.is_empty())
    }
}

impl Account {
    pub(super) fn start_agent(&mut self, id: &InstanceId, certificate: &str) -> Step {
        let mut keys = json!({ "key": *PUBLIC_KEY });
        let own = BASE64_STANDARD.encode(&self.agent_certificate);
        let agent = self.machine(id).guest.agent.get_or_insert_default();
        if certificate != "none" {
            agent
                .managers
                .push(BASE64_STANDARD.decode(certificate).expect("it is base64"));
            keys["certificate"] = own.into();
        }
        Step::Replies(keys.to_string())
    }

    /// The host that a connection to the agent's port at `address` reaches.
    pub fn reach_agent(&self, address: IpAddr) -> io::Result<InstanceId> {
        let mut machines = self.machines.iter();
        let found =
            machines.find(|(_, it)| it.description.address.map(IpAddr::V4) == Some(address));
        let found = found.filter(|(id, it)| {
            self.state(id) == Some(InstanceState::Running)
                && it.user_data.contains("agent_port=")
                && it.guest.link_fault != Some(LinkFault::Unreachable)
        });
        let (id, machine) = found.ok_or(io::ErrorKind::TimedOut)?;
        (machine.guest.agent_listens())
            .then(|| id.clone())
            .ok_or(io::ErrorKind::ConnectionRefused.into())
    }

    fn begin_direct(
        &mut self,
        id: &InstanceId,
        head: Addressed,
        request: Request,
        body: Vec<u8>,
    ) -> Progress {
        if head.version != AgentBundle::get().version {
            return Progress::Answered(Answer::without_body(json!({ "absent": {} })));
        }
        if let Some(sandbox) = &head.sandbox {
            self.announce(Event::Exec(id, sandbox));
            if let Err(why) = self.machine(id).guest.enter(sandbox) {
                return Progress::Answered(Answer::refusal(why));
            }
        }
        self.begin_task(id, request, Ok(body.into()), PIECE_BYTES as u64)
    }
}

impl Fake {
    /// Serves a connection to the agent of `host`, from the holder of `certificate`, until either end closes it.
    pub async fn serve_agent(
        &self,
        host: &InstanceId,
        certificate: &[u8],
        mut stream: impl AsyncRead + AsyncWrite + Unpin,
    ) -> io::Result<()> {
        loop {
            let mut text = vec![0; stream.read_u32().await? as usize];
            stream.read_exact(&mut text).await?;
            let head: Addressed = serde_json::from_slice(&text)?;
            let mut body = vec![0; head.bytes];
            stream.read_exact(&mut body).await?;

            let guest = |account: &mut Account| {
                let guest = &account.machine(host).guest;
                let is_trusted =
                    (guest.agent.iter().flat_map(|it| &it.managers)).any(|it| it == certificate);
                (is_trusted, guest.link_fault.clone())
            };
            let (is_trusted, fault) = guest(&mut self.account());
            if !is_trusted
                || fault == Some(LinkFault::Unreachable)
                || self.account().state(host) != Some(InstanceState::Running)
            {
                return Ok(());
            }
            let request = serde_json::from_slice(&text).expect("the fake knows every task");
            let mut progress = self.account().begin_direct(host, head, request, body);
            let answer = loop {
                match progress {
                    Progress::Answered(answer) => break answer,
                    Progress::Down => return Ok(()),
                    Progress::Waiting(wait) => {
                        tokio::time::sleep(POLL).await;
                        progress = self.account().resume_task(host, wait);
                    }
                }
            };
            match fault {
                None => stream.write_all(&frames(&answer)).await?,
                Some(LinkFault::Answers(bytes)) => stream.write_all(&bytes).await?,
                Some(_) => return Ok(()),
            }
            stream.flush().await?;
        }
    }
}

fn frames(answer: &Answer) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut frame = |kind: u8, length: usize, contents: &[u8]| {
        bytes.push(kind);
        bytes.extend((length as u32).to_be_bytes());
        bytes.extend(contents);
    };
    if let Some(body) = &answer.body {
        frame(b'B', body.len(), &[]);
        body.chunks(PIECE_BYTES)
            .for_each(|it| frame(b'D', it.len(), it));
    }
    let result = answer.result.to_string();
    frame(b'R', result.len(), result.as_bytes());
    bytes
}
