//! Checks a preview URL's token, and finds the address of its sandbox.

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use onehost_core::model::ids::{SandboxId, TokenId};
use onehost_core::model::ledger::PreviewGrant;
use onehost_core::sandbox::preview::{Origin, UrlToken};
use onehost_engine::Fleet;
use onehost_engine::sandbox::preview::{self, Location};
use tokio::time::{Instant, sleep, timeout};

use super::ProxyError;
use crate::rate_limit::FailureLimiter;
use crate::{Service, lock};

/// How long EC2's reply is relied on, and how often an open connection is checked. A preview outlives a change made
/// outside onehost by a few times this. onehost's own changes show at once: it writes the ledger before it
/// stops or terminates a host, and the ledger is read for every request.
pub(crate) const LOCATION_LIFETIME: Duration = Duration::from_secs(5);
/// The engine would retry for two minutes. A connection whose sandbox cannot be checked must close sooner.
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(30);
/// A cache is emptied at this size, which bounds its memory. Refilling costs one read for each entry in use.
const MAX_CACHED: usize = 10_000;

pub(crate) struct Resolver {
    service: Service,
    failures: FailureLimiter,
    /// By signature.
    grants: Mutex<HashMap<String, PreviewGrant>>,
    lookups: Mutex<HashMap<(SandboxId, Option<TokenId>), SharedLookup>>,
}

type SharedLookup = Arc<tokio::sync::Mutex<Option<Lookup>>>;

#[derive(Clone, Copy)]
struct Lookup {
    /// When the reading of the ledger began, and that of EC2.
    read: Instant,
    described: Instant,
    found: Option<Location>,
}

impl Resolver {
    pub(crate) fn new(service: Service) -> Self {
        Self {
            service,
            failures: FailureLimiter::default(),
            grants: Mutex::default(),
            lookups: Mutex::default(),
        }
    }

    pub(crate) fn fleet(&self) -> Fleet {
        self.service.manager().fleet().clone()
    }

    /// The first of `tokens` that was made for `origin`, and has not expired.
    pub(crate) async fn authorize(
        &self,
        origin: &Origin,
        mut tokens: Vec<UrlToken>,
        peer: IpAddr,
    ) -> Result<(UrlToken, PreviewGrant), ProxyError> {
        let fleet = self.fleet();
        let offered = tokens.len();
        tokens.retain(|token| fleet.now() < token.expires_at);
        if tokens.is_empty() {
            return Err(if offered == 0 {
                ProxyError::Unsigned
            } else {
                ProxyError::Ended
            });
        }
        for token in &tokens {
            if let Some(grant) = lock(&self.grants).get(&token.sign(origin)) {
                return Ok((token.clone(), grant.clone()));
            }
        }
        for token in tokens {
            let _permit = self
                .failures
                .permit_lookup(peer)
                .await
                .map_err(ProxyError::RateLimited)?;
            if let Some(grant) = preview::grant(&fleet, origin, &token).await? {
                let mut grants = lock(&self.grants);
                if grants.len() >= MAX_CACHED {
                    grants.clear();
                }
                grants.insert(grant.signature.clone(), grant.clone());
                return Ok((token, grant));
            }
            (self
                .failures
                .record(peer, fleet.config().api.failures_per_minute))
            .map_err(ProxyError::RateLimited)?;
        }
        Err(ProxyError::Unsigned)
    }

    /// The address that `grant` leads to, by a lookup that began no earlier than `since`, and when EC2 last gave it.
    pub(crate) async fn locate(
        &self,
        grant: &PreviewGrant,
        since: Instant,
    ) -> Result<(SocketAddr, Instant), ProxyError> {
        let fleet = self.fleet();
        let lookup = timeout(LOOKUP_TIMEOUT, self.look_up(&fleet, grant, since)).await;
        let lookup = lookup.map_err(|_| ProxyError::Unavailable)??;
        let settings = &fleet.config().previews;
        let is_open = fleet.now() < grant.expires_at
            && settings.ports.contains(&grant.port)
            && self
                .service
                .gateway
                .is_some_and(|it| it.suits(&settings.domain));
        match lookup.found {
            Some(found) if is_open && found.switched_at == grant.switched_at => {
                Ok(((found.address, grant.port).into(), lookup.described))
            }
            _ => Err(ProxyError::Ended),
        }
    }

    /// Requests that wait at the same time share one lookup, as a page's resources do.
    async fn look_up(
        &self,
        fleet: &Fleet,
        grant: &PreviewGrant,
        since: Instant,
    ) -> Result<Lookup, ProxyError> {
        let entry = {
            let mut lookups = lock(&self.lookups);
            if lookups.len() >= MAX_CACHED {
                lookups.clear();
            }
            lookups
                .entry((grant.sandbox.clone(), grant.token.clone()))
                .or_default()
                .clone()
        };
        let mut last = entry.lock().await;
        if let Some(recent) = last.filter(|last| last.read >= since) {
            return Ok(recent);
        }
        let now = Instant::now();
        let known =
            last.filter(|last| last.found.is_some() && now - last.described < LOCATION_LIFETIME);
        let found = preview::locate(
            fleet,
            &grant.sandbox,
            grant.token.as_ref(),
            known.and_then(|known| known.found),
        )
        .await?;
        let described = known.map_or(now, |known| known.described);
        Ok(*last.insert(Lookup {
            read: now,
            described,
            found,
        }))
    }

    /// Completes when a connection that `grant` opened must close, or when that cannot be checked.
    pub(crate) async fn ended(&self, grant: &PreviewGrant, address: SocketAddr) {
        let gone = async {
            loop {
                let since = Instant::now();
                sleep(LOCATION_LIFETIME).await;
                if !self
                    .locate(grant, since)
                    .await
                    .is_ok_and(|(now, _)| now == address)
                {
                    return;
                }
            }
        };
        let left = self.fleet().now().duration_until(grant.expires_at);
        tokio::select! {
            () = gone => {}
            () = sleep(left.try_into().unwrap_or_default()) => {}
            () = self.service.clone().stopped() => {}
        }
    }
}
