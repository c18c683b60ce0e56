//! The requests of a sandbox's connection: CONNECT for a tunnel, and plain HTTP that is passed on.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::http::{Method, StatusCode, Uri, Version, header};
use axum::response::{IntoResponse, Response};
use futures::FutureExt;
use futures::future::BoxFuture;
use hyper::body::Incoming;
use hyper::ext::ReasonPhrase;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use jiff::SignedDuration;
use onehost_core::model::domain::Domain;
use onehost_core::sandbox::egress::Outcome;

use super::exchange::Exchange;
use super::log::AttemptLog;
use super::metered::Metered;
use super::target::{HTTP_PORT, Target, target};
use super::{Client, tunnel};
use crate::connection::Connection;
use crate::hop_by_hop::remove_hop_by_hop;
use crate::network::Stream;

type Request = axum::http::Request<Incoming>;
type Io = TokioIo<Connection<Box<dyn Stream>, ()>>;

/// The limit on the head of a request or a response, and on what one connection buffers.
const MAX_HEAD_BYTES: usize = 64 << 10;
/// For a request's head, and so for an idle connection too.
const HEAD_TIMEOUT: Duration = Duration::from_secs(30);
/// An older connection ends with its next response, so that requests cannot be queued for long after their host's end.
const MAX_CONNECTION_AGE: SignedDuration = SignedDuration::from_mins(5);

/// Serves requests until the connection ends or becomes a tunnel. `tunnel_domain` is the name that a CONNECT to port 80
/// has asked for, if these requests come inside that.
pub(super) fn serve(
    client: Arc<Client>,
    stream: Box<dyn Stream>,
    tunnel_domain: Option<Domain>,
) -> BoxFuture<'static, ()> {
    let service = service_fn(move |request| {
        // Boxed, so that a connection which waits for a request does not hold the memory of one that is under way.
        Box::pin(answer(client.clone(), request, tunnel_domain.clone()).map(Ok::<_, Infallible>))
    });
    let connection = hyper::server::conn::http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEAD_TIMEOUT)
        .max_buf_size(MAX_HEAD_BYTES)
        .preserve_header_case(true)
        .serve_connection(Io::new(Connection::new(stream, ())), service);
    connection.with_upgrades().map(drop).boxed()
}

async fn answer(client: Arc<Client>, request: Request, tunnel_domain: Option<Domain>) -> Response {
    let (proxy, caller) = (&client.proxy, client.caller);
    while let Err(pause) = proxy.shares.may_request(caller.source) {
        tokio::time::sleep(pause).await;
    }
    let is_old = proxy.cloud.world.now().duration_since(caller.opened) > MAX_CONNECTION_AGE;
    let is_connect = request.method() == Method::CONNECT;
    let mut response = dispatch(client, request, tunnel_domain).await;
    if is_old && !(is_connect && response.status().is_success()) {
        let close = header::HeaderValue::from_static("close");
        response.headers_mut().insert(header::CONNECTION, close);
    }
    response
}

/// Refuses a request, passes it on, or opens its tunnel.
async fn dispatch(
    client: Arc<Client>,
    request: Request,
    tunnel_domain: Option<Domain>,
) -> Response {
    let Target {
        host,
        port,
        refused,
    } = target(&request, tunnel_domain.as_ref());
    let mut logged = AttemptLog::begin(&client.proxy, client.caller, &host, port);
    let reached = match (refused, port) {
        (None, Some(port)) => client.reach(&host, port, &mut logged).await,
        (refused, _) => Err(refused.unwrap_or(Outcome::BadRequest)),
    };
    let (domain, server) = match reached {
        Ok(reached) => reached,
        Err(outcome) => return refusal(logged, outcome),
    };
    if request.method() != Method::CONNECT {
        return forward(client, logged, domain, server, request).await;
    }
    let upgrade = hyper::upgrade::on(request);
    crate::spawn(async move {
        let Ok(upgraded) = upgrade.await else {
            return;
        };
        // Each request inside is checked, and makes its own connection.
        if port == Some(HTTP_PORT) {
            drop((server, logged));
            return serve(client, Box::new(TokioIo::new(upgraded)), Some(domain)).await;
        }
        let parts = upgraded
            .downcast::<Io>()
            .expect("`serve` gave it this type");
        let (sandbox, early) = (parts.io.into_inner().into_inner(), parts.read_buf.to_vec());
        // It would keep hyper's whole buffer.
        drop(parts.read_buf);
        tunnel::carry(client, logged, domain, sandbox, early, server).await;
    });
    StatusCode::OK.into_response()
}

/// Logs a refusal and says why. Most programs show only the status line of a proxy's answer, so that says it too.
fn refusal(mut logged: AttemptLog, outcome: Outcome) -> Response {
    logged.record(outcome);
    let status = match outcome {
        Outcome::Unreachable => StatusCode::BAD_GATEWAY,
        Outcome::BadRequest => StatusCode::BAD_REQUEST,
        _ => StatusCode::FORBIDDEN,
    };
    let why = format!("onehost: {} {}", logged.name, outcome.reason());
    let headers = [("x-onehost-refusal", why.clone())];
    let mut response = (status, headers, format!("{why}\n")).into_response();
    if let Ok(reason) = ReasonPhrase::try_from(why) {
        response.extensions_mut().insert(reason);
    }
    response
}

/// Sends one request to the server, and returns its response.
async fn forward(
    client: Arc<Client>,
    logged: AttemptLog,
    domain: Domain,
    server: Box<dyn Stream>,
    mut request: Request,
) -> Response {
    let no_answer = (
        StatusCode::BAD_GATEWAY,
        format!("onehost: {domain} did not answer\n"),
    );
    let path = request.uri().path_and_query().cloned();
    *request.uri_mut() = path.map_or_else(Uri::default, Uri::from);
    *request.version_mut() = Version::HTTP_11;
    let headers = request.headers_mut();
    remove_hop_by_hop(headers, false);
    headers.remove(header::PROXY_AUTHORIZATION);
    headers.insert(
        header::HOST,
        domain
            .as_str()
            .parse()
            .expect("a domain is a header's value"),
    );

    let exchange = Exchange::begin(client, logged, domain);
    let server = Metered::new(server, exchange.clone());
    let handshake = hyper::client::conn::http1::Builder::new()
        .max_buf_size(MAX_HEAD_BYTES)
        .preserve_header_case(true)
        .handshake(TokioIo::new(server));
    let Ok((mut sender, connection)) = handshake.await else {
        return no_answer.into_response();
    };
    crate::spawn(async move {
        tokio::select! {
            _ = connection => {}
            () = exchange.revoked_or_idle() => {}
        }
    });
    match sender.send_request(request).await {
        Ok(mut response) if response.status() != StatusCode::SWITCHING_PROTOCOLS => {
            remove_hop_by_hop(response.headers_mut(), false);
            *response.version_mut() = Version::HTTP_11;
            response.map(Body::new)
        }
        _ => no_answer.into_response(),
    }
}
