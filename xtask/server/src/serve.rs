//! Serves HTTP/1.1 on a listening socket, with limits on how many clients it takes and how slow they may be.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::ConnectInfo;
use hyper::server::conn::http1;
use hyper::service::{Service as _, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::sync::{Semaphore, watch};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tracing::instrument::WithSubscriber;

use crate::connection::Connection;
use crate::guarded_body::GuardedBody;
use crate::idle::{IdleConnections, Tracked};
use crate::network::{Acceptor, Stream};

/// How soon a full listener looks again for an idle connection to close.
const ROOM_RETRY: Duration = Duration::from_millis(50);
/// Far more than a request of the API needs, since a browser sends a preview all of its cookies.
const MAX_HEAD_BYTES: usize = 64 << 10;
/// A handshake is a few round trips, and a client that stalls in one holds a connection.
const TLS_TIMEOUT: Duration = Duration::from_secs(10);
/// For a request's head, and so for an idle connection too. It is hyper's own default.
const HEAD_TIMEOUT: Duration = Duration::from_secs(30);

/// Returns once it is `stopping` and its last connection has closed. `name` is the socket's, for the log, and
/// `limit` how many connections it holds.
pub(crate) async fn serve(
    name: String,
    mut acceptor: Box<dyn Acceptor>,
    tls: Option<TlsAcceptor>,
    routes: Router,
    limit: u32,
    mut stopping: watch::Receiver<bool>,
) {
    let permits = Arc::new(Semaphore::new(limit as usize));
    let idle = Arc::<IdleConnections>::default();
    let mut connections = JoinSet::new();
    loop {
        let accept = async {
            let (stream, peer) = acceptor.accept().await?;
            let permit = loop {
                if permits.available_permits() == 0 {
                    idle.close_oldest();
                }
                if let Ok(permit) = timeout(ROOM_RETRY, permits.clone().acquire_owned()).await {
                    break permit.map_err(std::io::Error::other)?;
                }
            };
            std::io::Result::Ok((Connection::new(stream, permit), peer))
        };
        let accepted = tokio::select! {
            accepted = accept => accepted,
            _ = stopping.wait_for(|stopping| *stopping) => break,
        };
        let (connection, peer) = match accepted {
            Ok(accepted) => accepted,
            // Such as having no file descriptor left. The pause avoids spinning until one is free.
            Err(error) => {
                tracing::warn!("cannot accept a connection on {name}: {error}");
                sleep(Duration::from_secs(1)).await;
                continue;
            }
        };
        let (tls, routes, stopping) = (tls.clone(), routes.clone(), stopping.clone());
        let tracked = idle.track();
        let own = tracked.clone();
        let served = async move {
            match tls {
                None => serve_connection(connection, peer, routes, own, stopping).await,
                Some(tls) => match timeout(TLS_TIMEOUT, tls.accept(connection)).await {
                    Ok(Ok(secured)) => serve_connection(secured, peer, routes, own, stopping).await,
                    Ok(Err(error)) => tracing::debug!("no TLS with {peer}: {error}"),
                    Err(_) => tracing::debug!("no TLS with {peer}: it was too slow"),
                },
            }
        };
        let task = async move {
            tokio::select! {
                () = served => {}
                () = tracked.closing() => {}
            }
        };
        connections.spawn(task.with_current_subscriber());
        while connections.try_join_next().is_some() {}
    }
    drop(acceptor);
    // By the permits, because a WebSocket outlives its connection's task.
    let _ = permits.acquire_many(limit).await;
}

async fn serve_connection(
    stream: impl Stream + 'static,
    peer: SocketAddr,
    routes: Router,
    tracked: Arc<Tracked>,
    mut stopping: watch::Receiver<bool>,
) {
    let routes = TowerToHyperService::new(routes);
    let service = service_fn(move |mut request: hyper::Request<hyper::body::Incoming>| {
        request.extensions_mut().insert(ConnectInfo(peer));
        let (busy, response) = (tracked.busy(), routes.call(request));
        async move {
            response
                .await
                .map(|it| it.map(|body| GuardedBody::wrap(body, busy)))
        }
    });
    let connection = (http1::Builder::new().timer(TokioTimer::new()))
        .header_read_timeout(HEAD_TIMEOUT)
        .max_buf_size(MAX_HEAD_BYTES)
        .serve_connection(TokioIo::new(stream), service)
        .with_upgrades();
    let mut connection = std::pin::pin!(connection);
    tokio::select! {
        _ = connection.as_mut() => return,
        _ = stopping.wait_for(|stopping| *stopping) => {}
    }
    connection.as_mut().graceful_shutdown();
    let _ = connection.await;
}
