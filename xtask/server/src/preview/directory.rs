//! Whether a pass is good, and where its sandbox is now.

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use onehost_core::model::ids::SandboxId;
use onehost_core::model::ledger::Grant;
use onehost_core::sandbox::preview::{Origin, Pass};
use onehost_engine::Fleet;
use onehost_engine::sandbox::preview::{self, Location};
use tokio::time::{Instant, sleep, timeout};

use super::Refusal;
use crate::Service;
use crate::rates::{Failures, lock};

/// How long EC2's word is relied on, and how often an open connection is looked at. The ledger is
/// read for every request, and onehost writes there before it stops or terminates a host.
pub const FRESH: Duration = Duration::from_secs(5);
const PATIENCE: Duration = Duration::from_secs(30);
const REMEMBERED: usize = 10_000;

pub struct Directory {
    pub service: Service,
    failures: Failures,
    /// By signature.
    grants: Mutex<HashMap<String, Grant>>,
    sightings: Mutex<HashMap<SandboxId, Arc<tokio::sync::Mutex<Option<Sighting>>>>>,
}

#[derive(Clone, Copy)]
struct Sighting {
    /// When the reading of the ledger began, and that of EC2.
    read: Instant,
    described: Instant,
    found: Option<Location>,
}

impl Directory {
    pub fn new(service: Service) -> Self {
        Self {
            service,
            failures: Failures::default(),
            grants: Mutex::default(),
            sightings: Mutex::default(),
        }
    }

    pub fn fleet(&self) -> Fleet {
        self.service.manager().fleet().clone()
    }

    /// The first of `passes` that was made for `origin`, and has not expired.
    pub async fn admit(
        &self,
        origin: &Origin,
        mut passes: Vec<Pass>,
        peer: IpAddr,
    ) -> Result<(Pass, Grant), Refusal> {
        let fleet = self.fleet();
        let offered = passes.len();
        passes.retain(|pass| fleet.now() < pass.expires_at);
        if passes.is_empty() {
            return Err(if offered == 0 {
                Refusal::Unsigned
            } else {
                Refusal::Ended
            });
        }
        for pass in &passes {
            if let Some(grant) = lock(&self.grants).get(&pass.sign(origin)) {
                return Ok((pass.clone(), grant.clone()));
            }
        }
        for pass in passes {
            let _turn = self.failures.turn(peer).await.map_err(Refusal::Limited)?;
            if let Some(grant) = preview::grant(&fleet, origin, &pass).await? {
                let mut grants = lock(&self.grants);
                if grants.len() >= REMEMBERED {
                    grants.clear();
                }
                grants.insert(grant.signature.clone(), grant.clone());
                return Ok((pass, grant));
            }
            (self
                .failures
                .count(peer, fleet.config().api.failures_per_minute))
            .map_err(Refusal::Limited)?;
        }
        Err(Refusal::Unsigned)
    }

    /// Where `grant` leads, by a reading that began no earlier than `since`, and when EC2 last said so.
    pub async fn locate(
        &self,
        grant: &Grant,
        since: Instant,
    ) -> Result<(SocketAddr, Instant), Refusal> {
        let fleet = self.fleet();
        let sighting = timeout(PATIENCE, self.sight(&fleet, &grant.sandbox, since)).await;
        let sighting = sighting.map_err(|_| Refusal::Unknown)??;
        let is_open =
            fleet.now() < grant.expires_at && fleet.config().previews.ports.contains(&grant.port);
        match sighting.found {
            Some(found) if is_open && found.switched_at == grant.switched_at => {
                Ok(((found.address, grant.port).into(), sighting.described))
            }
            _ => Err(Refusal::Ended),
        }
    }

    /// All who wait at the same time share one reading, as a page's resources do.
    async fn sight(
        &self,
        fleet: &Fleet,
        id: &SandboxId,
        since: Instant,
    ) -> Result<Sighting, Refusal> {
        let entry = {
            let mut sightings = lock(&self.sightings);
            if sightings.len() >= REMEMBERED {
                sightings.clear();
            }
            sightings.entry(id.clone()).or_default().clone()
        };
        let mut last = entry.lock().await;
        if let Some(recent) = last.filter(|last| last.read >= since) {
            return Ok(recent);
        }
        let now = Instant::now();
        let known = last.filter(|last| last.found.is_some() && now - last.described < FRESH);
        let found = preview::locate(fleet, id, known.and_then(|known| known.found)).await?;
        let described = known.map_or(now, |known| known.described);
        Ok(*last.insert(Sighting {
            read: now,
            described,
            found,
        }))
    }

    /// Completes when a connection that `grant` opened must close. Doubt closes it too.
    pub async fn ended(&self, grant: &Grant, address: SocketAddr) {
        let gone = async {
            loop {
                let since = Instant::now();
                sleep(FRESH).await;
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
