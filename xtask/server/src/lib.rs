//! `pool run` as a standing service: the manager, its listeners, and its end.

mod api;
mod connection;
mod health;
pub mod listener;
mod metrics;
mod preview;
mod rates;
mod seats;
pub mod socket;

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use onehost_core::model::ids::OwnerName;
use onehost_core::model::ledger::Gateway;
use onehost_core::sandbox::View;
use onehost_engine::cloud::Cloud;
use onehost_engine::pool::Manager;
use onehost_engine::sandbox::{self, ClaimRequest};
use onehost_engine::{Error, Fleet};

use tokio::sync::watch;
use tokio::task::JoinSet;

use self::api::Api;
pub use self::api::document::openapi;
use self::listener::Listeners;
use self::metrics::Claims;

/// Gives the credentials with which a manager works in sandboxes, which differ from its own.
#[async_trait::async_trait]
pub trait Runner: Send + Sync {
    /// The cloud as the fleet's `runner` role sees it, or why that role cannot be assumed.
    async fn cloud(&self, fleet: &Fleet) -> Result<Cloud, String>;
}

/// How long requests in flight get to finish at the end. One that takes longer is picked up by its retry.
const DRAINING: Duration = Duration::from_secs(10);
const RELOAD_EVERY: Duration = Duration::from_secs(60);

/// What the listeners see of the service.
#[derive(Clone)]
struct Service {
    /// Replaced when another configuration is published.
    manager: watch::Receiver<Arc<Manager>>,
    stopping: watch::Receiver<bool>,
    claims: Claims,
    /// How browsers reach its previews, if it serves any.
    gateway: Option<Gateway>,
}

impl Service {
    fn manager(&self) -> Arc<Manager> {
        self.manager.borrow().clone()
    }

    async fn claim(&self, owner: Option<&OwnerName>, order: &ClaimRequest) -> Result<View, Error> {
        let (begun, manager) = (Instant::now(), self.manager());
        let (result, request) = match owner {
            Some(owner) => (
                manager.claim_for(owner, order).await,
                order.request_id.scoped_to(owner),
            ),
            None => (manager.claim(order).await, order.request_id.clone()),
        };
        let outcome = match &result {
            Ok(view) if view.warm => "warm",
            Ok(_) => "cold",
            Err(Error::NoHostReady) => "empty",
            // The caller's doing, and no measure of the pool.
            Err(Error::OverQuota { .. } | Error::Usage { .. }) if owner.is_some() => return result,
            Err(_) => "failed",
        };
        self.claims.record(outcome, begun.elapsed());
        let request = request.as_str();
        match &result {
            Ok(view) => {
                let (sandbox, subject) = (view.id.as_str(), view.instance_id.as_str());
                tracing::info!(
                    event = "claimed",
                    subject,
                    sandbox,
                    request,
                    outcome,
                    "{subject} belongs to {sandbox}"
                );
            }
            Err(error) => tracing::warn!(
                event = "refused",
                request,
                outcome,
                "a claim failed: {error}"
            ),
        }
        result
    }

    async fn stopped(mut self) {
        let _ = self.stopping.wait_for(|stopping| *stopping).await;
    }
}

pub struct Options<'a> {
    pub listeners: Listeners,
    pub runner: Arc<dyn Runner>,
    pub socket: Option<&'a Path>,
    /// Whether the configuration came from the account, and so follows `apply`.
    pub follows_published: bool,
}

pub async fn run(
    fleet: Fleet,
    options: Options<'_>,
    interruption: impl Future<Output = ()>,
) -> Result<(), Error> {
    let (current, manager) = watch::channel(Arc::new(Manager::new(fleet)));
    let (stop, stopping) = watch::channel(false);
    let Listeners {
        api,
        previews,
        behind_proxy,
    } = options.listeners;
    let gateway = previews.as_ref().map(|listener| match behind_proxy {
        true => Gateway {
            https: true,
            port: 443,
        },
        false => Gateway {
            https: listener.has_tls(),
            port: listener.address.port(),
        },
    });
    let service = Service {
        manager,
        stopping,
        claims: Claims::default(),
        gateway,
    };

    let mut listeners = JoinSet::new();
    if let Some(listener) = api {
        let (address, url) = (listener.address.to_string(), listener.url());
        tracing::info!(
            event = "listening",
            address,
            "serving the API, health and metrics on {url}"
        );
        let (api, stopping) = (
            Api::new(service.clone(), options.runner),
            service.stopping.clone(),
        );
        listeners.spawn(async move {
            listener.serve(api.routes(), stopping).await;
            api.idle().await;
        });
    }
    if let Some((listener, gateway)) = previews.zip(gateway) {
        let (address, url) = (listener.address.to_string(), listener.url());
        tracing::info!(
            event = "previewing",
            address,
            "serving previews, if the fleet has any, on {url}"
        );
        listeners.spawn(listener.serve(
            preview::routes(service.clone(), gateway.https),
            service.stopping.clone(),
        ));
    }
    let mut _socket_file = None;
    if let Some(path) = options.socket {
        let (listener, file) = socket::bind(path)?;
        _socket_file = Some(file);
        tracing::info!(event = "serving", "serving claims on {}", path.display());
        let server = axum::serve(
            listener,
            socket::routes()
                .merge(health::routes())
                .with_state(service.clone()),
        );
        let server = server.with_graceful_shutdown(service.clone().stopped());
        listeners.spawn(async move { drop(server.await) });
    }

    let signalled = async {
        interruption.await;
        stop.send_replace(true);
    };
    tokio::join!(
        signalled,
        manage(&service, &current, options.follows_published)
    );
    let _ = tokio::time::timeout(DRAINING, listeners.join_all()).await;
    tracing::info!(event = "ended", "stopped; the hosts stay as they are");
    Ok(())
}

async fn manage(service: &Service, current: &watch::Sender<Arc<Manager>>, follows_published: bool) {
    loop {
        let manager = service.manager();
        let config = manager.fleet().config();
        let (name, pool) = (&config.name, &config.pool);
        tracing::info!(
            event = "began",
            "keeping {} warm and {} standby hosts of fleet {name}",
            pool.warm,
            pool.standby
        );
        let mut next = None;
        let end = async {
            tokio::select! {
                () = service.clone().stopped() => {}
                never = announce(manager.fleet(), service.gateway) => match never {},
                fleet = republished(manager.fleet()), if follows_published => next = Some(fleet),
            }
        };
        manager.run(end).await;
        match next {
            Some(fleet) => drop(current.send_replace(Arc::new(Manager::new(fleet)))),
            None => return,
        }
    }
}

/// So that `sandbox preview`, wherever it is run, gives URLs that lead here.
async fn announce(fleet: &Fleet, gateway: Option<Gateway>) -> std::convert::Infallible {
    if let Some(gateway) = gateway.filter(|_| fleet.config().previews.enabled()) {
        let domain = &fleet.config().previews.domain;
        if !gateway.https && domain.rsplit('.').next() != Some("localhost") {
            tracing::warn!(
                hint = "give --tls-cert or --behind-tls-proxy, or use the domain localhost",
                "without TLS, browsers do not say which page under {domain} made a request, so one preview can load another's pages"
            );
        }
        while let Err(error) = sandbox::preview::announce(fleet, gateway).await {
            tracing::warn!("`sandbox preview` has not been told of this manager yet: {error}");
            tokio::time::sleep(RELOAD_EVERY).await;
        }
        tracing::info!(
            event = "announced",
            "preview URLs lead to this manager's port"
        );
    }
    std::future::pending().await
}

async fn republished(fleet: &Fleet) -> Fleet {
    loop {
        tokio::time::sleep(RELOAD_EVERY).await;
        match fleet.republished().await {
            Ok(Some(fleet)) => return fleet,
            Ok(None) => {}
            Err(error) => tracing::warn!("the configuration stays as it is: {error}"),
        }
    }
}
