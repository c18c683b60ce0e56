//! The egress proxy. Sandboxes reach it through a load balancer, and it connects them to the names that the fleet allows.
//!
//! It keeps no content, and nothing that one sandbox could leave for another. It does not open TLS.

mod exchange;
mod heartbeat;
mod log;
mod lookup;
mod metered;
mod reach;
mod request;
mod rules;
mod shares;
#[cfg(target_os = "linux")]
mod splice;
mod target;
mod tunnel;

use std::collections::VecDeque;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::StatusCode;
use axum::routing::get;
use onehost_core::model::ids::{FleetName, Region};
use onehost_core::sandbox::egress::Outcome;
use onehost_engine::cloud::Cloud;
use tokio::io::AsyncWriteExt;
use tokio::sync::{oneshot, watch};
use tokio::time::{sleep, timeout};

use self::log::{AttemptLog, Caller};
use self::lookup::Lookups;
use self::rules::CurrentRules;
use self::shares::{Share, Shares};
use crate::endpoint::read_caller;
use crate::network::{Acceptor, Network, Stream};
use crate::serve::{Preamble, serve};

/// For the load balancer's header, and for each step of reaching a name.
const STEP_TIMEOUT: Duration = Duration::from_secs(10);
/// How often systemd is told that the proxy is alive.
const WATCHDOG_INTERVAL: Duration = Duration::from_secs(10);
/// Only the instance's own status check connects to the health listener.
const HEALTH_CONNECTIONS: u32 = 16;
/// The load balancer names a caller only with its first byte, so a silent connection counts towards nobody's share. It
/// is closed once this many newer ones have come.
const MAX_UNNAMED: usize = 2048;

/// Where a proxy listens, and whose it is.
pub struct Settings {
    pub fleet: FleetName,
    pub region: Region,
    pub listen: SocketAddr,
    pub health_listen: Option<SocketAddr>,
}

/// What all of a proxy's connections share.
struct Proxy {
    network: Arc<dyn Network>,
    cloud: Cloud,
    rules: watch::Receiver<CurrentRules>,
    shares: Shares,
    lookups: Lookups,
}

/// One connection of a sandbox's.
struct Client {
    proxy: Arc<Proxy>,
    caller: Caller,
    share: Share,
}

/// Runs the proxy until it is dropped, or cannot listen. `alive` is called every few seconds.
pub async fn run(
    settings: Settings,
    cloud: Cloud,
    network: Arc<dyn Network>,
    alive: impl Fn(),
) -> io::Result<()> {
    let (current, mut rules) = watch::channel(None);
    let proxy = Arc::new(Proxy {
        network: network.clone(),
        cloud: cloud.clone(),
        rules: rules.clone(),
        shares: Shares::default(),
        lookups: Lookups::default(),
    });
    // It also raises the process's limit on descriptors.
    network.max_connections();
    let (_running, stopping) = watch::channel(false);
    let health = async {
        let Some(address) = settings.health_listen else {
            return Ok(());
        };
        let (acceptor, address) = network.listen(address).await?;
        let rules = proxy.rules.clone();
        let ready = async move || match rules.borrow().is_some() {
            true => StatusCode::OK,
            false => StatusCode::SERVICE_UNAVAILABLE,
        };
        let (name, routes) = (
            address.to_string(),
            Router::new().route("/readyz", get(ready)),
        );
        serve(
            name,
            acceptor,
            Preamble::None,
            routes,
            HEALTH_CONNECTIONS,
            stopping,
        )
        .await;
        io::Result::Ok(())
    };
    let listening = async {
        // The port is closed while there are no rules, so that the load balancer turns to another proxy.
        while rules.wait_for(Option::is_some).await.is_ok() {
            let (acceptor, address) = network.listen(settings.listen).await?;
            let address = address.to_string();
            tracing::info!(
                event = "proxying",
                address,
                "serving sandboxes on {address}"
            );
            tokio::select! {
                _ = async { rules.wait_for(Option::is_none).await.is_ok() } => {}
                () = accept(&proxy, acceptor) => {}
            }
        }
        io::Result::Ok(())
    };
    let reporting = async {
        loop {
            alive();
            sleep(WATCHDOG_INTERVAL).await;
        }
    };
    tokio::select! {
        result = async { tokio::try_join!(health, listening) } => result.map(drop),
        () = rules::follow(&settings, &cloud, &*network, current) => Ok(()),
        () = reporting => Ok(()),
        () = heartbeat::write_heartbeats(&cloud) => Ok(()),
    }
}

async fn accept(proxy: &Arc<Proxy>, mut acceptor: Box<dyn Acceptor>) {
    let mut newest = VecDeque::new();
    loop {
        match acceptor.accept().await {
            Ok((stream, _)) => {
                let (place, displaced) = oneshot::channel();
                newest.push_front(place);
                newest.truncate(MAX_UNNAMED);
                crate::spawn(identify_and_serve(proxy.clone(), stream, displaced));
            }
            // Such as having no file descriptor left. The pause avoids spinning until one is free.
            Err(error) => {
                tracing::warn!("cannot accept a connection: {error}");
                sleep(Duration::from_secs(1)).await;
            }
        }
    }
}

/// Learns from the load balancer which host is calling, and serves it if it is within its share.
async fn identify_and_serve(
    proxy: Arc<Proxy>,
    mut stream: Box<dyn Stream>,
    displaced: oneshot::Receiver<()>,
) {
    let opened = proxy.cloud.world.now();
    let header = tokio::select! {
        biased;
        header = timeout(STEP_TIMEOUT, read_caller(&mut stream)) => header,
        _ = displaced => return,
    };
    // One that names no caller is the load balancer's own health check.
    let Ok(Ok(Some(address))) = header else {
        return;
    };
    let source = address.ip();
    let caller = Caller { source, opened };
    match proxy.shares.take(source) {
        Some(share) => {
            let client = Client {
                proxy,
                caller,
                share,
            };
            request::serve(Arc::new(client), stream, None).await;
        }
        None => {
            if proxy.shares.may_request(source).is_ok() {
                AttemptLog::begin(&proxy, caller, "-", None).record(Outcome::TooMany);
            }
            let reply = b"HTTP/1.1 429 onehost: this sandbox has too many connections open\r\nConnection: close\r\nContent-Length: 0\r\n\r\n";
            let _ = timeout(Duration::from_secs(1), stream.write_all(reply)).await;
        }
    }
}
