//! A manager's own connections to hosts' agents, and what it remembers so that a command needs no request to EC2.

mod link;
mod protocol;

use std::any::Any;
use std::collections::BTreeMap;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use futures::StreamExt;
use onehost_core::model::config::AGENT_PORT;
use onehost_core::model::ids::{InstanceId, SandboxId};
use onehost_core::model::instance::{Instance, InstanceState};
use onehost_core::model::ledger::{Host, HostState, Power};
use onehost_core::pool::Observation;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::watch;
use tokio::time::Instant;

pub(crate) use self::link::{Link, LinkError};
pub(crate) use self::protocol::Request;
use crate::shared::lock;
use crate::{Fleet, pool, tokens};

/// How long EC2's word on a host is relied on. It bounds how late a change behind onehost's back is noticed, since the
/// ledger is read for every task.
const HOST_CACHE_LIFETIME: Duration = pool::OFFER_LIFETIME;
/// How many hosts are prepared at once. Each may take one command of Run Command's.
const CONCURRENT_PREPARATIONS: usize = 16;

/// An open connection of any kind.
pub trait Stream: Any + AsyncRead + AsyncWrite + Unpin + Send {}

impl<S: Any + AsyncRead + AsyncWrite + Unpin + Send> Stream for S {}

/// Opens connections to agents, with a key that never leaves this process.
#[async_trait]
pub trait Dialer: Send + Sync {
    /// The certificate of that key, in DER.
    fn certificate(&self) -> &[u8];
    /// Makes a TCP connection.
    async fn connect(&self, address: SocketAddr) -> io::Result<Box<dyn Stream>>;
    /// Speaks TLS on it, with a peer that has exactly the certificate `pinned`.
    async fn secure(&self, stream: Box<dyn Stream>, pinned: &[u8]) -> io::Result<Box<dyn Stream>>;
}

/// A host that EC2 listed as running, and without the tag of a quarantine.
#[derive(Clone)]
pub(crate) struct CachedHost {
    pub address: Ipv4Addr,
    pub owner: Option<String>,
}

#[derive(Default)]
struct Cache {
    /// Each with when the read that found it began.
    hosts: BTreeMap<InstanceId, (Instant, Option<CachedHost>)>,
    slots: BTreeMap<SandboxId, (Instant, u32)>,
    links: BTreeMap<InstanceId, Arc<Link>>,
}

pub(crate) struct Direct {
    dialer: Arc<dyn Dialer>,
    cache: Mutex<Cache>,
    /// The hosts of the last survey that are in service and take connections.
    in_service: watch::Sender<Vec<(Arc<Link>, HostState)>>,
}

impl Direct {
    pub(crate) fn new(dialer: Arc<dyn Dialer>) -> Self {
        Self {
            dialer,
            cache: Mutex::default(),
            in_service: watch::Sender::default(),
        }
    }

    /// Takes note of a survey that began at `begun`, and forgets the hosts that have gone.
    pub(crate) fn surveyed(&self, observation: &Observation, begun: Instant) {
        for instance in &observation.instances {
            self.cache_instance(instance, begun);
        }
        let hosts = (observation.slots.iter()).filter_map(|slot| Some((slot, slot.host()?)));
        {
            let cache = &mut *lock(&self.cache);
            cache.hosts.retain(|_, (at, _)| *at >= begun);
            cache.links.retain(|id, _| cache.hosts.contains_key(id));
            cache.links.values().for_each(|link| link.close_idle());
            cache.slots.retain(|_, (at, _)| *at >= begun);
            for (slot, host) in hosts.clone() {
                let sandbox = host.sandbox.clone();
                (cache.slots).extend(sandbox.map(|id| (id, (begun, slot.record.index))));
            }
        }
        let in_service = hosts.filter_map(|(_, host)| {
            let is_up = matches!(host.state, HostState::Ready | HostState::Assigned)
                && host.power == Power::On;
            Some((self.link(host).filter(|_| is_up)?, host.state))
        });
        self.in_service.send_replace(in_service.collect());
    }

    /// Takes note of what a read that began at `begun` showed, unless a later one has.
    pub(crate) fn cache_instance(&self, instance: &Instance, begun: Instant) {
        let is_fit = instance.state == InstanceState::Running && instance.quarantine().is_none();
        let host = instance
            .address
            .filter(|_| is_fit)
            .map(|address| CachedHost {
                address,
                owner: instance.owner().map(str::to_owned),
            });
        let hosts = &mut lock(&self.cache).hosts;
        if hosts.get(&instance.id).is_none_or(|(at, _)| *at <= begun) {
            hosts.insert(instance.id.clone(), (begun, host));
        }
    }

    pub(crate) fn cached_host(&self, id: &InstanceId) -> Option<CachedHost> {
        let cache = lock(&self.cache);
        let (at, host) = cache.hosts.get(id)?;
        host.clone().filter(|_| at.elapsed() < HOST_CACHE_LIFETIME)
    }

    pub(crate) fn claimed(&self, sandbox: &SandboxId, slot: u32) {
        (lock(&self.cache).slots).insert(sandbox.clone(), (Instant::now(), slot));
    }

    /// Only a hint of what to read ahead.
    pub(crate) fn slot_of(&self, sandbox: &SandboxId) -> Option<u32> {
        Some(lock(&self.cache).slots.get(sandbox)?.1)
    }

    /// The link to a host that takes connections, unless it has been found to be down.
    pub(crate) fn link_to(&self, host: &Host) -> Option<Arc<Link>> {
        self.link(host).filter(|link| !link.is_down())
    }

    fn link(&self, host: &Host) -> Option<Arc<Link>> {
        let id = (host.instance.as_ref()).filter(|_| host.launch.agent_source.is_some())?;
        let address = (self.cached_host(id)?.address, AGENT_PORT).into();
        let new = || Arc::new(Link::new(self.dialer.clone(), id.clone(), address));
        Some(
            lock(&self.cache)
                .links
                .entry(id.clone())
                .or_insert_with(new)
                .clone(),
        )
    }
}

/// Never returns. After each survey it connects to the ready hosts that are new, so that a sandbox's first command does
/// not wait for Run Command, and tries again those that were down. While any host is in service, it also keeps the copy
/// of the tokens' revocations fresh, so that no request has to read it.
pub async fn keep_links(fleet: &Fleet) -> std::convert::Infallible {
    let direct = (fleet.direct.as_ref()).filter(|_| fleet.config().agent_source().is_some());
    let Some(direct) = direct else {
        return std::future::pending().await;
    };
    let after_each_survey = || {
        futures::stream::unfold(direct.in_service.subscribe(), |mut surveys| async {
            surveys.changed().await.ok()?;
            let hosts = surveys.borrow_and_update().clone();
            Some((hosts, surveys))
        })
    };
    let due = after_each_survey().flat_map(|hosts| {
        let due = (hosts.into_iter())
            .filter(|(link, state)| link.claim_connect_attempt(*state == HostState::Ready));
        futures::stream::iter(due)
    });
    let preparing = due.for_each_concurrent(CONCURRENT_PREPARATIONS, |(link, _)| async move {
        link.send_deadline(fleet, 0).await;
    });
    let refreshing = after_each_survey().for_each(|hosts| async move {
        if !hosts.is_empty()
            && let Err(error) = tokens::refresh_copy(fleet).await
        {
            tracing::debug!("the copy of the revocations was not read: {error}");
        }
    });
    tokio::join!(preparing, refreshing);
    std::future::pending().await
}
