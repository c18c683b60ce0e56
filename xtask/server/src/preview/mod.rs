//! The proxy behind preview URLs. It has a listener of its own, so no page of a sandbox shares an origin with the API.

mod error;
mod headers;
mod relay;
mod resolver;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{ConnectInfo, Request, State};
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use onehost_core::sandbox::preview::Origin;
use tokio::time::Instant;

use self::error::ProxyError;
use self::resolver::Resolver;
use crate::Service;
use crate::network::Network;
use crate::semaphore::{KeyedSemaphore, Limits};

/// Open requests and WebSockets. It is an eighth of the listener's connections, so that one owner cannot take them all.
const MAX_OPEN_PER_OWNER: u32 = 256;

#[derive(Clone)]
struct Proxy {
    resolver: Arc<Resolver>,
    network: Arc<dyn Network>,
    open: KeyedSemaphore,
    https: bool,
}

pub(super) fn routes(service: Service, network: Arc<dyn Network>, https: bool) -> Router {
    let resolver = Arc::new(Resolver::new(service));
    Router::new().fallback(serve).with_state(Proxy {
        resolver,
        network,
        open: KeyedSemaphore::default(),
        https,
    })
}

async fn serve(
    State(proxy): State<Proxy>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    mut request: Request,
) -> Result<Response, ProxyError> {
    let (fleet, https) = (proxy.resolver.fleet(), proxy.https);
    let settings = &fleet.config().previews;
    let authority = headers::text(request.headers(), "host").unwrap_or_default();
    let origin = Origin::of(authority, &settings.domain)
        .filter(|origin| settings.ports.contains(&origin.port));
    let origin = origin.ok_or(ProxyError::NoSuchPreview)?;
    let own = format!(
        "{}://{}",
        if https { "https" } else { "http" },
        authority.to_ascii_lowercase()
    );
    let target = request.uri().path_and_query().map(ToString::to_string);
    let target = target
        .filter(|it| it.starts_with('/') && request.method() != Method::CONNECT)
        .ok_or(ProxyError::NoSuchPreview)?;

    // A service worker would see every later URL before the proxy does, and serve its pages after the sandbox had gone.
    if request.headers().contains_key("service-worker") {
        return Err(ProxyError::ServiceWorker);
    }
    let (target, signature) = headers::split_signature(&target);
    let is_cross_origin = headers::is_cross_origin(request.headers(), &own);
    let tokens = match signature {
        Some(signature) => signature.parse().into_iter().collect(),
        None if is_cross_origin => return Err(ProxyError::CrossOrigin),
        None => headers::url_tokens(request.headers(), https),
    };
    // In a task, so that hanging up does not keep a failure from being counted.
    let (resolver, wanted) = (proxy.resolver.clone(), origin.clone());
    let authorized =
        crate::spawn(async move { resolver.authorize(&wanted, tokens, peer.ip()).await });
    let (token, grant) = authorized.await.map_err(|_| ProxyError::Unavailable)??;
    let (sandbox, port) = (origin.sandbox.as_str(), origin.port);
    let cookie = signature.and_then(|_| {
        tracing::info!(
            event = "previewed",
            sandbox,
            port,
            peer = peer.ip().to_string(),
            "a preview URL of {sandbox}, port {port}, was opened"
        );
        let left = fleet.now().duration_until(token.expires_at).as_secs() + 1;
        HeaderValue::try_from(headers::cookie(&token, left, https)).ok()
    });

    let navigates = request.method() == Method::GET
        && headers::text(request.headers(), "sec-fetch-mode") == Some("navigate");
    let mut response = if signature.is_some() && navigates {
        proxy.resolver.locate(&grant, Instant::now()).await?;
        redirect(&format!("{own}{target}"), is_cross_origin)
    } else {
        let holder = grant.owner.as_ref().map_or(sandbox, |owner| owner.as_str());
        let permit = proxy
            .open
            .try_acquire(holder, Limits::per_key(MAX_OPEN_PER_OWNER))
            .ok_or(ProxyError::RateLimited(Duration::ZERO))?;
        *request.uri_mut() = target.parse().map_err(|_| ProxyError::NoSuchPreview)?;
        headers::scrub_request(request.headers_mut(), https);
        relay::relay(&*proxy.network, proxy.resolver, grant, permit, request).await?
    };
    if let Some(cookie) = cookie {
        response.headers_mut().append(header::SET_COOKIE, cookie);
    }
    Ok(response)
}

/// Sends the browser to `url`, to take the signature out of the address bar, where the sandbox's scripts could read it.
/// A redirect that follows a link on another site still counts as cross-site, so that case gets a refresh.
fn redirect(url: &str, is_cross_origin: bool) -> Response {
    let private = [
        (header::CACHE_CONTROL, "no-store"),
        (header::REFERRER_POLICY, "no-referrer"),
    ];
    match is_cross_origin {
        true => (
            private,
            [(header::REFRESH, format!("0; url={url}"))],
            axum::response::Html("<!doctype html><title>Preview</title>"),
        )
            .into_response(),
        false => (StatusCode::SEE_OTHER, private, [(header::LOCATION, url)]).into_response(),
    }
}
