//! The proxy behind preview URLs. It has a listener of its own, so no page of a sandbox shares an origin with the API.

mod directory;
mod headers;
mod relay;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{ConnectInfo, Request, State};
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use onehost_core::sandbox::preview::Origin;
use tokio::time::Instant;

use self::directory::Directory;
use super::seats::Seats;
use super::{Service, rates};

/// Requests and WebSockets, so that one owner cannot take all of the listener's connections.
const OPEN_TO_AN_OWNER: u32 = 256;

#[derive(Clone)]
struct Proxy {
    directory: Arc<Directory>,
    open: Seats,
    https: bool,
}

pub(super) fn routes(service: Service, https: bool) -> Router {
    let directory = Arc::new(Directory::new(service));
    Router::new().fallback(serve).with_state(Proxy {
        directory,
        open: Seats::default(),
        https,
    })
}

async fn serve(
    State(proxy): State<Proxy>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    mut request: Request,
) -> Result<Response, Refusal> {
    let (fleet, https) = (proxy.directory.fleet(), proxy.https);
    let settings = &fleet.config().previews;
    let authority = headers::text(request.headers(), "host").unwrap_or_default();
    let origin = Origin::of(authority, &settings.domain)
        .filter(|origin| settings.ports.contains(&origin.port));
    let origin = origin.ok_or(Refusal::Nowhere)?;
    let own = format!(
        "{}://{}",
        if https { "https" } else { "http" },
        authority.to_ascii_lowercase()
    );
    let target = request.uri().path_and_query().map(ToString::to_string);
    let target = target
        .filter(|it| it.starts_with('/') && request.method() != Method::CONNECT)
        .ok_or(Refusal::Nowhere)?;

    // It would see every later URL before the proxy does, and serve its pages after the sandbox had gone.
    if request.headers().contains_key("service-worker") {
        return Err(Refusal::Worker);
    }
    let (target, signature) = headers::unsigned(&target);
    let is_foreign = headers::is_foreign(request.headers(), &own);
    let passes = match signature {
        Some(signature) => signature.parse().into_iter().collect(),
        None if is_foreign => return Err(Refusal::Foreign),
        None => headers::passes(request.headers(), https),
    };
    // In a task, so that hanging up does not keep a failure from being counted.
    let (directory, wanted) = (proxy.directory.clone(), origin.clone());
    let admission = tokio::spawn(async move { directory.admit(&wanted, passes, peer.ip()).await });
    let (pass, grant) = admission.await.map_err(|_| Refusal::Unknown)??;
    let (sandbox, port) = (origin.sandbox.as_str(), origin.port);
    let cookie = signature.and_then(|_| {
        tracing::info!(
            event = "previewed",
            sandbox,
            port,
            peer = peer.ip().to_string(),
            "a preview URL of {sandbox}, port {port}, was opened"
        );
        let left = fleet.now().duration_until(pass.expires_at).as_secs() + 1;
        HeaderValue::try_from(headers::cookie(&pass, left, https)).ok()
    });

    let navigates = request.method() == Method::GET
        && headers::text(request.headers(), "sec-fetch-mode") == Some("navigate");
    let mut response = if signature.is_some() && navigates {
        proxy.directory.locate(&grant, Instant::now()).await?;
        onward(&format!("{own}{target}"), is_foreign)
    } else {
        let holder = grant.owner.as_ref().map_or(sandbox, |owner| owner.as_str());
        let seat = proxy
            .open
            .take(holder, OPEN_TO_AN_OWNER, u32::MAX)
            .ok_or(Refusal::Limited(Duration::ZERO))?;
        *request.uri_mut() = target.parse().map_err(|_| Refusal::Nowhere)?;
        headers::scrub_request(request.headers_mut(), https);
        relay::relay(proxy.directory, grant, seat, request).await?
    };
    if let Some(cookie) = cookie {
        response.headers_mut().append(header::SET_COOKIE, cookie);
    }
    Ok(response)
}

/// Takes the signature out of the address bar, where the sandbox's scripts could read it. After a
/// link on another site a redirect would still count as that site's, and a refresh does not.
fn onward(url: &str, is_foreign: bool) -> Response {
    let private = [
        (header::CACHE_CONTROL, "no-store"),
        (header::REFERRER_POLICY, "no-referrer"),
    ];
    match is_foreign {
        true => (
            private,
            [(header::REFRESH, format!("0; url={url}"))],
            axum::response::Html("<!doctype html><title>Preview</title>"),
        )
            .into_response(),
        false => (StatusCode::SEE_OTHER, private, [(header::LOCATION, url)]).into_response(),
    }
}

enum Refusal {
    Nowhere,
    Unsigned,
    Foreign,
    Worker,
    Ended,
    Limited(Duration),
    Silent,
    Unknown,
}

impl From<onehost_engine::Error> for Refusal {
    fn from(error: onehost_engine::Error) -> Self {
        tracing::warn!(
            event = "unpreviewed",
            "a preview cannot be checked: {error}"
        );
        Self::Unknown
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let (status, why) = match self {
            Self::Nowhere => (
                StatusCode::NOT_FOUND,
                "There is no preview at this address.",
            ),
            Self::Unsigned => (
                StatusCode::FORBIDDEN,
                "This preview needs its signed URL, whole.",
            ),
            Self::Foreign => (
                StatusCode::FORBIDDEN,
                "Another page may not use this preview. Open its signed URL.",
            ),
            Self::Worker => (
                StatusCode::FORBIDDEN,
                "A preview may not have a service worker.",
            ),
            Self::Ended => (
                StatusCode::GONE,
                "This preview has ended: its URL has expired, or its sandbox has stopped.",
            ),
            Self::Limited(_) => (
                StatusCode::TOO_MANY_REQUESTS,
                "There are too many requests.",
            ),
            Self::Silent => (
                StatusCode::BAD_GATEWAY,
                "Nothing in the sandbox gave an HTTP answer on this port. It must listen on 0.0.0.0.",
            ),
            Self::Unknown => (
                StatusCode::SERVICE_UNAVAILABLE,
                "The manager cannot tell whether this preview stands. Try again.",
            ),
        };
        let mut response = (
            status,
            [(header::CACHE_CONTROL, "no-store")],
            format!("{why}\n"),
        )
            .into_response();
        if let Self::Limited(wait) = self {
            response
                .headers_mut()
                .insert(header::RETRY_AFTER, rates::seconds(wait).into());
        }
        response
    }
}
