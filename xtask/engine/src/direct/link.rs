//! The connections to one host's agent. Each carries one task at a time, so a long one holds up no other.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use jiff::SignedDuration;
use onehost_core::model::ids::InstanceId;
use onehost_core::sandbox::work::TRANSFER_SECONDS;
use onehost_core::sandbox::work::wire::{Task, TaskReply};
use tokio::time::{Instant, timeout};

use super::protocol::{self, Failure, Request};
use super::{Dialer, Stream};
use crate::sandbox::{Payload, Sink};
use crate::shared::lock;
use crate::{Error, Fleet};

/// Connecting takes a millisecond within a region. A manager with no route to hosts waits this long on each attempt.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// A host whose sandbox keeps it busy is slow to do its part.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(30);
/// Less than `IDLE_SECONDS` in `direct.py`.
const IDLE_LIFETIME: Duration = Duration::from_secs(120);
const MAX_IDLE: usize = 4;
/// The pause before a link that is down is tried again. It doubles with each failure.
const FIRST_RETRY_PAUSE: Duration = Duration::from_secs(10);
const MAX_RETRY_PAUSE: Duration = Duration::from_secs(600);

/// Why a task has no answer. It may have been done all the same.
pub(crate) enum LinkError {
    /// The agent is not running, or the two do not know each other's certificate, as after a restart of either.
    NeedsCertificates {
        why: String,
        /// How many times certificates had been exchanged when the task was sent.
        generation: u64,
    },
    /// The host cannot be reached, or does not keep to the protocol.
    Down(String),
    /// A file of this machine's failed.
    Local(Error),
}

/// When a link that is down is next tried, and the pause before that.
#[derive(Clone, Copy)]
struct Retry {
    at: Instant,
    pause: Duration,
}

#[derive(Default)]
struct State {
    /// The host's certificate, in DER.
    certificate: Option<Arc<[u8]>>,
    /// How many times certificates have been exchanged.
    generation: u64,
    /// Each with when it was last used.
    idle: Vec<(Instant, Box<dyn Stream>)>,
    down: Option<Retry>,
    was_prepared: bool,
    /// How far the host's clock is ahead.
    clock_offset: SignedDuration,
}

pub(crate) struct Link {
    dialer: Arc<dyn Dialer>,
    instance: InstanceId,
    address: SocketAddr,
    state: Mutex<State>,
    exchange_lock: tokio::sync::Mutex<()>,
}

impl Link {
    pub(super) fn new(dialer: Arc<dyn Dialer>, instance: InstanceId, address: SocketAddr) -> Self {
        Self {
            dialer,
            instance,
            address,
            state: Mutex::default(),
            exchange_lock: tokio::sync::Mutex::default(),
        }
    }

    pub(super) fn is_down(&self) -> bool {
        lock(&self.state).down.is_some()
    }

    pub(super) fn close_idle(&self) {
        (lock(&self.state).idle).retain(|(at, _)| at.elapsed() < IDLE_LIFETIME);
    }

    /// Whether a connection attempt is due. It returns true once for each attempt.
    pub(super) fn claim_connect_attempt(&self, is_ready: bool) -> bool {
        let state = &mut *lock(&self.state);
        match &mut state.down {
            Some(retry) if retry.at > Instant::now() => false,
            Some(retry) => {
                retry.at = Instant::now() + MAX_RETRY_PAUSE;
                true
            }
            None => is_ready && !std::mem::replace(&mut state.was_prepared, true),
        }
    }

    /// Tells the host when to power off, which binds it to no owner. It first connects and exchanges certificates if
    /// need be, and a `deadline` of 0 does only that. If it returns false, the link is down.
    pub(crate) async fn send_deadline(&self, fleet: &Fleet, deadline: i64) -> bool {
        for has_exchanged in [false, true] {
            let Err(error) = self.try_deadline(fleet, deadline).await else {
                return true;
            };
            if !self.reconnect(fleet, error, has_exchanged).await {
                break;
            }
        }
        false
    }

    async fn try_deadline(&self, fleet: &Fleet, deadline: i64) -> Result<(), LinkError> {
        let request = Request {
            task: &Task::Deadline,
            sandbox: None,
            deadline,
            payload: Payload::None,
            sink: Sink::None,
        };
        match self.ask(fleet, request).await? {
            (TaskReply::Done(_), _) => Ok(()),
            _ => Err(LinkError::Down("it did not take its deadline".into())),
        }
    }

    /// Exchanges certificates, if that may help and has not just been done. Otherwise the link is down, and it returns
    /// false.
    pub(crate) async fn reconnect(
        &self,
        fleet: &Fleet,
        error: LinkError,
        has_exchanged: bool,
    ) -> bool {
        let why = match error {
            LinkError::NeedsCertificates { generation, .. } if !has_exchanged => {
                match self.exchange_certificates(fleet, generation).await {
                    Ok(()) => return true,
                    Err(error) => error.to_string(),
                }
            }
            LinkError::NeedsCertificates { why, .. } | LinkError::Down(why) => why,
            LinkError::Local(error) => error.to_string(),
        };
        let mut state = lock(&self.state);
        if state.down.is_none() {
            let subject = self.instance.as_str();
            tracing::warn!(
                event = "link_down",
                subject,
                "{subject} gets its work by Run Command: {why}"
            );
        }
        let pause = (state.down).map_or(FIRST_RETRY_PAUSE, |it| MAX_RETRY_PAUSE.min(it.pause * 2));
        let at = Instant::now() + pause;
        state.down = Some(Retry { at, pause });
        state.idle.clear();
        false
    }

    /// Tasks that fail together share one exchange.
    async fn exchange_certificates(&self, fleet: &Fleet, generation: u64) -> Result<(), Error> {
        let _turn = self.exchange_lock.lock().await;
        if lock(&self.state).generation == generation {
            let own = Some(self.dialer.certificate());
            let (keys, _) = fleet.start_agent(&self.instance, own).await?;
            let mut state = lock(&self.state);
            (state.certificate, state.generation) = (Some(keys.certificate.into()), generation + 1);
            state.idle.clear();
        }
        Ok(())
    }

    /// Returns the host's reply, and its body if the sink is memory.
    pub(crate) async fn ask(
        &self,
        fleet: &Fleet,
        request: Request<'_>,
    ) -> Result<(TaskReply, Vec<u8>), LinkError> {
        let mut has_set_clock = false;
        loop {
            self.close_idle();
            let (idle, generation) = {
                let mut state = lock(&self.state);
                (state.idle.pop(), state.generation)
            };
            let was_idle = idle.is_some();
            let exchange = async {
                let mut stream = match idle {
                    Some((_, stream)) => stream,
                    None => self.dial().await?,
                };
                let clock_offset = lock(&self.state).clock_offset;
                let answer = protocol::exchange(fleet, &mut stream, request, clock_offset).await?;
                Ok((stream, answer))
            };
            let limit = Duration::from_secs(TRANSFER_SECONDS.into());
            let exchanged = timeout(limit, exchange).await;
            let (stream, (reply, body)) = match exchanged.unwrap_or_else(|late| Err(late.into())) {
                Ok(answered) => answered,
                Err(Failure::Local(error)) => return Err(LinkError::Local(error)),
                Err(Failure::Protocol(why)) => return Err(LinkError::Down(why.into())),
                Err(Failure::Network(error)) if is_unreachable(&error) => {
                    return Err(LinkError::Down(error.to_string()));
                }
                // The others have probably been closed too.
                Err(Failure::Network(_)) if was_idle => {
                    lock(&self.state).idle.clear();
                    continue;
                }
                Err(Failure::Network(error)) => {
                    return Err(LinkError::NeedsCertificates {
                        why: error.to_string(),
                        generation,
                    });
                }
            };
            let mut state = lock(&self.state);
            match reply {
                TaskReply::Absent {} => {
                    return Err(LinkError::NeedsCertificates {
                        why: "its agent has another version".into(),
                        generation,
                    });
                }
                TaskReply::Late { .. } if has_set_clock => {
                    return Err(LinkError::Down("every task reaches it too late".into()));
                }
                TaskReply::Late { now } => {
                    (state.clock_offset, has_set_clock) = (now.duration_since(fleet.now()), true);
                }
                reply => {
                    if state.down.take().is_some() {
                        let subject = self.instance.as_str();
                        tracing::info!(
                            event = "link_up",
                            subject,
                            "{subject} takes connections again"
                        );
                    }
                    if state.idle.len() < MAX_IDLE {
                        state.idle.push((Instant::now(), stream));
                    }
                    return Ok((reply, body));
                }
            }
        }
    }

    /// Connects before it checks for a certificate, so that an unreachable host costs no Run Command.
    async fn dial(&self) -> Result<Box<dyn Stream>, Failure> {
        let stream = timeout(CONNECT_TIMEOUT, self.dialer.connect(self.address)).await??;
        let pinned = lock(&self.state).certificate.clone();
        let pinned = pinned.ok_or_else(|| io::Error::other("its certificate is not known"))?;
        Ok(timeout(HANDSHAKE_TIMEOUT, self.dialer.secure(stream, &pinned)).await??)
    }
}

fn is_unreachable(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::TimedOut | ErrorKind::HostUnreachable | ErrorKind::NetworkUnreachable
    )
}
