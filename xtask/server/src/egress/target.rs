//! Which host and port a sandbox's request is for, and whether its target and its Host headers agree.

use axum::http::uri::Authority;
use axum::http::{HeaderMap, Method, Request, header};
use onehost_core::model::domain::Domain;
use onehost_core::sandbox::egress::Outcome;

pub(super) const HTTP_PORT: u16 = 80;

pub(super) struct Target {
    pub host: String,
    pub port: Option<u16>,
    /// Why the request is refused, if its form alone decides that.
    pub refused: Option<Outcome>,
}

/// `tunnel_domain` is the name that a CONNECT to port 80 has asked for, if `request` comes inside that.
pub(super) fn target<B>(request: &Request<B>, tunnel_domain: Option<&Domain>) -> Target {
    let (uri, is_connect) = (request.uri(), request.method() == Method::CONNECT);
    let (host, port) = match (tunnel_domain, uri.authority()) {
        (Some(domain), _) => (domain.as_str(), Some(HTTP_PORT)),
        (None, Some(it)) if is_connect => (it.host(), it.port_u16()),
        (None, Some(it)) => (
            it.host(),
            it.port().map_or(Some(HTTP_PORT), |_| it.port_u16()),
        ),
        (None, None) => ("-", None),
    };
    let names_it = |it: &Authority| {
        let has_port = it.port().is_none() || it.port_u16() == port;
        it.host().parse::<Domain>() == host.parse() && has_port && !it.as_str().contains('@')
    };
    let named = Vec::from_iter(hosts(request.headers()).chain(uri.authority().cloned().map(Some)));
    let is_plain = uri.scheme_str().is_none_or(|it| it == "http");
    let refused = if (is_connect && tunnel_domain.is_some()) || !is_plain || named.is_empty() {
        Some(Outcome::BadRequest)
    } else if port.is_some() && !named.iter().all(|it| it.as_ref().is_some_and(names_it)) {
        Some(Outcome::NameMismatch)
    } else if !is_connect && port.is_some_and(|it| it != HTTP_PORT) {
        Some(Outcome::ClosedPort)
    } else {
        None
    };
    Target {
        host: host.into(),
        port,
        refused,
    }
}

/// Each Host header, or `None` for one that is no host.
fn hosts(headers: &HeaderMap) -> impl Iterator<Item = Option<Authority>> {
    let all = headers.get_all(header::HOST).iter();
    all.map(|it| Authority::try_from(it.as_bytes()).ok())
}
