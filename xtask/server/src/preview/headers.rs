//! What may cross the proxy in each direction, and which pages may use a preview's cookie.

use axum::http::{HeaderMap, HeaderValue, header};
use onehost_core::sandbox::preview::{PARAMETER, UrlToken};

use crate::hop_by_hop::remove_hop_by_hop;

/// How many cookies are tried. Each may cost a ledger read, but a stray one of the same name must not hide the real
/// one.
const MAX_TOKENS: usize = 4;

/// A browser lets no other host set a cookie with this prefix, but takes one only over TLS.
fn cookie_name(https: bool) -> String {
    format!("{}{PARAMETER}", if https { "__Host-" } else { "" })
}

pub(crate) fn cookie(token: &UrlToken, seconds: i64, https: bool) -> String {
    let (name, secure) = (cookie_name(https), if https { "; Secure" } else { "" });
    format!(
        "{name}={}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Strict{secure}",
        token.reveal()
    )
}

/// Cookies need not be ASCII, or even UTF-8.
fn pieces(value: &HeaderValue) -> impl Iterator<Item = &[u8]> {
    value
        .as_bytes()
        .split(|byte| *byte == b';')
        .map(<[u8]>::trim_ascii)
}

fn cookies(headers: &HeaderMap) -> impl Iterator<Item = &[u8]> {
    headers.get_all(header::COOKIE).iter().flat_map(pieces)
}

fn joined<'a>(pieces: impl Iterator<Item = &'a [u8]>) -> Option<HeaderValue> {
    let text = pieces.collect::<Vec<_>>().join(b"; ".as_slice());
    HeaderValue::from_bytes(&text)
        .ok()
        .filter(|value| !value.is_empty())
}

fn names_our_cookie(bytes: &[u8]) -> bool {
    bytes
        .windows(PARAMETER.len())
        .any(|part| part == PARAMETER.as_bytes())
}

pub(crate) fn url_tokens(headers: &HeaderMap, https: bool) -> Vec<UrlToken> {
    let start = cookie_name(https) + "=";
    let read = |cookie| {
        str::from_utf8(cookie)
            .ok()?
            .strip_prefix(&start)?
            .parse()
            .ok()
    };
    cookies(headers).filter_map(read).take(MAX_TOKENS).collect()
}

/// Splits a URL or a request's target into the rest of it and its signature, if it has one.
pub(crate) fn split_signature(target: &str) -> (String, Option<&str>) {
    let Some((path, query)) = target.split_once('?') else {
        return (target.into(), None);
    };
    let start = format!("{PARAMETER}=");
    let (ours, others): (Vec<_>, Vec<_>) =
        query.split('&').partition(|pair| pair.starts_with(&start));
    let target = match others.is_empty() {
        true => path.into(),
        false => format!("{path}?{}", others.join("&")),
    };
    (target, ours.first().map(|pair| &pair[start.len()..]))
}

pub(crate) fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers
        .get(name)
        .map(|value| value.to_str().unwrap_or_default())
}

/// Whether another origin's page caused the request. Previews are all one site to a browser, so
/// `SameSite` does not keep them apart. WebSockets send only `Origin`, and old browsers only `Referer`.
pub(crate) fn is_cross_origin(headers: &HeaderMap, own: &str) -> bool {
    let is_own = |url: &str| {
        url.strip_prefix(own)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    };
    match text(headers, "sec-fetch-site") {
        Some(site) => !["same-origin", "none"].contains(&site),
        None => {
            (text(headers, "origin").or(text(headers, "referer"))).is_some_and(|url| !is_own(url))
        }
    }
}

pub(crate) fn is_websocket(headers: &HeaderMap) -> bool {
    text(headers, "upgrade").is_some_and(|protocol| protocol.eq_ignore_ascii_case("websocket"))
}

pub(crate) fn scrub_request(headers: &mut HeaderMap, https: bool) {
    let upgrades = is_websocket(headers);
    remove_hop_by_hop(headers, upgrades);
    let kept = joined(cookies(headers).filter(|cookie| !names_our_cookie(cookie)));
    let referer = text(headers, "referer").and_then(|url| split_signature(url).0.try_into().ok());
    for (name, value) in [(header::COOKIE, kept), (header::REFERER, referer)] {
        headers.remove(&name);
        headers.extend(value.map(|value| (name, value)));
    }
    // A proxy in front may have copied the URL to any header, and added its own idea of who is calling.
    let unwanted = |name: &str| {
        [
            "authorization",
            "proxy-authorization",
            "forwarded",
            "x-real-ip",
        ]
        .contains(&name)
            || ["x-forwarded-", "x-amzn-", "x-auth-request-", "cf-access-"]
                .iter()
                .any(|start| name.starts_with(start))
    };
    let names: Vec<_> = (headers.iter())
        .filter(|(name, value)| unwanted(name.as_str()) || names_our_cookie(value.as_bytes()))
        .map(|(name, _)| name.clone())
        .collect();
    for name in names {
        headers.remove(name);
    }
    headers.insert(
        "x-forwarded-proto",
        HeaderValue::from_static(if https { "https" } else { "http" }),
    );
}

pub(crate) fn scrub_response(headers: &mut HeaderMap, upgrades: bool) {
    remove_hop_by_hop(headers, upgrades);
    let is_domain = |attribute: &[u8]| {
        let name = attribute
            .split(|byte| *byte == b'=')
            .next()
            .unwrap_or_default();
        name.trim_ascii().eq_ignore_ascii_case(b"domain")
    };
    let host_only: Vec<_> = (headers.get_all(header::SET_COOKIE).iter())
        .filter(|cookie| !names_our_cookie(cookie.as_bytes()))
        .filter_map(|cookie| {
            joined(
                pieces(cookie)
                    .take(1)
                    .chain(pieces(cookie).skip(1).filter(|it| !is_domain(it))),
            )
        })
        .collect();
    // `clear-site-data` would clear every preview's cookies, and `alt-svc` would bypass this proxy. The last ones
    // control a proxy in front of it.
    for name in [
        "set-cookie",
        "clear-site-data",
        "alt-svc",
        "x-accel-redirect",
        "x-accel-expires",
        "surrogate-control",
        "cdn-cache-control",
    ] {
        headers.remove(name);
    }
    for cookie in host_only {
        headers.append(header::SET_COOKIE, cookie);
    }
    // No cache may answer for a preview that has ended, or to somebody without its cookie.
    let unstored = text(headers, "cache-control").is_some_and(|it| it.contains("no-store"));
    headers.insert(
        header::CACHE_CONTROL,
        HeaderValue::from_static(if unstored {
            "no-store"
        } else {
            "private, no-cache"
        }),
    );
    // Keeps two previews from becoming one origin through `document.domain`.
    headers.insert("origin-agent-cluster", HeaderValue::from_static("?1"));
}
