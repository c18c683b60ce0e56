//! `pool run` as a standing service: the manager, with the HTTP API, the preview proxy and the claims socket.
//!
//! It is given its cloud and its [`network`], and takes all its time from tokio and the cloud's `World`. So it also
//! runs in memory, on a paused clock.

mod api;
mod connection;
mod dialer;
pub mod egress;
mod endpoint;
mod guarded_body;
mod health;
mod hop_by_hop;
mod idle;
pub mod listener;
mod metrics;
pub mod network;
mod preview;
mod rate_limit;
mod semaphore;
mod serve;
mod service;
pub mod socket;

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::Router;
use onehost_engine::cloud::Cloud;
use onehost_engine::pool::Manager;
use onehost_engine::pool::alerts::Webhook;
use onehost_engine::{Error, Fleet};
use tokio::sync::watch;
use tokio::task::{JoinHandle, JoinSet};
use tracing::instrument::WithSubscriber;

use self::api::Api;
pub use self::api::openapi::openapi;
use self::listener::Listeners;
use self::serve::{Preamble, serve};
use self::service::Service;

/// How long requests in flight get to finish at shutdown. It is short because a client can repeat one that is cut off.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(10);

/// Gives the credentials with which a manager works in sandboxes, which differ from its own.
#[async_trait::async_trait]
pub trait Runner: Send + Sync {
    /// The cloud as the fleet's `runner` role sees it, or why that role cannot be assumed.
    async fn cloud(&self, fleet: &Fleet) -> Result<Cloud, String>;
}

/// What [`run`] serves besides keeping the pool.
pub struct Options<'a> {
    pub listeners: Listeners,
    pub runner: Arc<dyn Runner>,
    /// The path of the claims socket.
    pub socket: Option<&'a Path>,
    /// Whether the configuration came from the account, and so follows `apply`.
    pub follows_published: bool,
    pub webhook: Option<&'a dyn Webhook>,
    /// Tells a supervisor that the manager has not hung. With one, the manager also logs its heartbeat.
    pub watchdog: Option<&'a (dyn Fn() + Sync)>,
}

/// Keeps the pool and serves requests until `interruption` completes.
pub async fn run(
    mut fleet: Fleet,
    options: Options<'_>,
    interruption: impl Future<Output = ()>,
) -> Result<(), Error> {
    let listeners = options.listeners;
    let gateway = listeners.gateway();
    if let Some(gateway) = gateway {
        onehost_engine::sandbox::preview::require_safe(&fleet, gateway)?;
    }
    if listeners.api.is_some() {
        let dialer = dialer::TlsDialer::new(listeners.network.clone(), fleet.world().random());
        let dialer =
            dialer.map_err(|why| Error::failed(format!("cannot make a key: {why}"), ""))?;
        fleet = fleet.with_dialer(Arc::new(dialer));
    }
    let (current, manager) = watch::channel(Arc::new(Manager::new(fleet)));
    let (stop, stopping) = watch::channel(false);
    let limit = listeners.network.max_connections();
    let service = Service {
        manager,
        stopping: stopping.clone(),
        claims: Default::default(),
        gateway,
    };

    let mut servers = JoinSet::new();
    if let Some(listener) = listeners.api {
        let (address, url) = (listener.address.to_string(), listener.url());
        tracing::info!(
            event = "listening",
            address,
            "serving the API, health and metrics on {url}"
        );
        let api = Api::new(service.clone(), options.runner);
        if let Some(address) = listeners.endpoint {
            let https = true;
            let previews = preview::routes(service.clone(), listeners.network.clone(), https);
            let routes = endpoint::routes(service.clone(), api.routes(Router::new()), previews);
            let server = endpoint::serve(
                address,
                listeners.network.clone(),
                service.clone(),
                routes,
                limit,
            );
            servers.spawn(server.with_current_subscriber());
        }
        let health = health::routes().with_state(service.clone());
        let server = listener.serve(api.routes(health), limit, stopping.clone());
        let server = async move {
            server.await;
            api.idle().await;
        };
        servers.spawn(server.with_current_subscriber());
    }
    if let Some((listener, gateway)) = listeners.previews.zip(gateway) {
        let (address, url) = (listener.address.to_string(), listener.url());
        tracing::info!(
            event = "previewing",
            address,
            "serving previews, if the fleet has any, on {url}"
        );
        let routes = preview::routes(service.clone(), listeners.network.clone(), gateway.https);
        let server = listener.serve(routes, limit, stopping.clone());
        servers.spawn(server.with_current_subscriber());
    }
    if let Some(path) = options.socket {
        let name = path.display().to_string();
        let acceptor = listeners.network.listen_unix(path).await.map_err(|why| {
            let hint = "give --socket another path, of under 100 bytes";
            Error::usage(format!("cannot serve on {name}: {why}"), hint)
        })?;
        tracing::info!(event = "serving", "serving claims on {name}");
        let routes = socket::routes(service.clone());
        servers.spawn(
            serve(name, acceptor, Preamble::None, routes, limit, stopping)
                .with_current_subscriber(),
        );
    }

    let signalled = async {
        interruption.await;
        stop.send_replace(true);
    };
    let managing = service::manage(
        &service,
        &current,
        options.follows_published,
        options.webhook,
    );
    let serving = Box::pin(async {
        tokio::join!(signalled, managing);
        let _ = tokio::time::timeout(DRAIN_TIMEOUT, servers.join_all()).await;
    });
    tokio::select! {
        biased;
        () = serving => {}
        never = Box::pin(health::keep_reporting(&service, options.watchdog)) => match never {},
    }
    tracing::info!(event = "ended", "stopped; the hosts stay as they are");
    Ok(())
}

/// Starts a task that logs where its parent does.
fn spawn<T: Send + 'static>(task: impl Future<Output = T> + Send + 'static) -> JoinHandle<T> {
    tokio::spawn(task.with_current_subscriber())
}

/// Ignores poisoning: no lock here guards anything that a panic could leave half done.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
