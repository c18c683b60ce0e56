//! Requests to the user's own URLs. A URL is a secret, so nothing here can print one.

use std::error::Error;
use std::time::Duration;

use axum::body::Bytes;
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE, RETRY_AFTER, USER_AGENT};
use axum::http::{Method, Request, Response, StatusCode, Uri};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http_body_util::Full;
use hyper_rustls::HttpsConnectorBuilder;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::legacy::connect::{Connect, HttpConnector};
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::TokioExecutor;
use percent_encoding::percent_decode_str;
use rustls::crypto::aws_lc_rs::default_provider;

use crate::exit::Failure;

const TIMEOUT: Duration = Duration::from_secs(10);
/// The seconds before each further attempt.
const PAUSES: [u64; 3] = [1, 2, 4];
const LONGEST_PAUSE: u64 = 30;

pub struct Endpoint {
    option: &'static str,
    uri: Uri,
}

impl Endpoint {
    /// Empty text is none, since that is what a CI system gives for a secret that is not set.
    pub fn parse(option: &'static str, text: Option<&str>) -> Result<Option<Self>, Failure> {
        let Some(text) = text.map(str::trim).filter(|text| !text.is_empty()) else {
            return Ok(None);
        };
        let uri = text.parse().ok().filter(is_usable).ok_or_else(|| {
            Failure::usage(format!("the value of {option} is not an HTTP or HTTPS URL")).hint(
                "it is not shown, being a secret; look for quotes, spaces or a missing https://",
            )
        })?;
        Ok(Some(Self { option, uri }))
    }

    /// A POST of `json`, or without it a GET. Only a 2xx counts: a redirect could lead the result anywhere.
    pub async fn deliver(&self, json: Option<String>) -> Result<(), Failure> {
        let json = json.map(Bytes::from);
        let mut pauses = PAUSES.into_iter();
        loop {
            let attempt = tokio::time::timeout(TIMEOUT, self.attempt(json.clone())).await;
            let (why, asked) = match attempt {
                Ok(Ok(reply)) if reply.status().is_success() => return Ok(()),
                Ok(Ok(reply)) => (format!("it answered {}", reply.status()), pause_for(&reply)),
                Ok(Err(why)) => (why, Some(0)),
                Err(_) => (format!("it did not answer in {TIMEOUT:?}"), Some(0)),
            };
            let why = format!("the URL of {} was not reached: {why}", self.option);
            let Some((asked, pause)) = asked.zip(pauses.next()) else {
                return Err(Failure::failed(why));
            };
            tracing::debug!("{why}; trying again");
            tokio::time::sleep(Duration::from_secs(asked.clamp(pause, LONGEST_PAUSE))).await;
        }
    }

    async fn attempt(&self, json: Option<Bytes>) -> Result<Response<()>, String> {
        let request = self.request(json);
        if self.uri.scheme_str() == Some("http") {
            return self.send(HttpConnector::new(), request).await;
        }
        let tls = (HttpsConnectorBuilder::new().with_provider_and_native_roots(default_provider()))
            .map_err(|error| format!("this machine trusts no certificate authority: {error}"))?
            .https_only()
            .enable_http1();
        let Some(proxy) = Matcher::from_env().intercept(&self.uri) else {
            return self.send(tls.build(), request).await;
        };
        let mut tunnel = Tunnel::new(proxy.uri().clone(), HttpConnector::new());
        if let Some(credentials) = proxy.basic_auth() {
            tunnel = tunnel.with_auth(credentials.clone());
        }
        self.send(tls.wrap_connector(tunnel), request).await
    }

    fn request(&self, json: Option<Bytes>) -> Request<Full<Bytes>> {
        let mut request = Request::builder()
            .uri(&self.uri)
            .header(USER_AGENT, concat!("onehost/", env!("CARGO_PKG_VERSION")));
        if json.is_some() {
            request = (request.method(Method::POST)).header(CONTENT_TYPE, "application/json");
        }
        if let Some((user, _)) = (self.uri.authority()).and_then(|it| it.as_str().rsplit_once('@'))
        {
            let (name, password) = user.split_once(':').unwrap_or((user, ""));
            let pair: Vec<u8> = percent_decode_str(&format!("{name}:{password}")).collect();
            request = request.header(
                AUTHORIZATION,
                format!("Basic {}", BASE64_STANDARD.encode(pair)),
            );
        }
        (request.body(Full::new(json.unwrap_or_default()))).expect("each part is valid")
    }

    /// The reply's body is never read, so it can be of any length.
    async fn send(
        &self,
        connector: impl Connect + Clone + Send + Sync + 'static,
        request: Request<Full<Bytes>>,
    ) -> Result<Response<()>, String> {
        let client = Client::builder(TokioExecutor::new()).build(connector);
        let reply = client.request(request).await.map_err(|error| {
            let causes = std::iter::successors(Some(&error as &dyn Error), |it| (*it).source());
            let cause = causes.last().map(ToString::to_string).unwrap_or_default();
            // A certificate's error names the host, which for some services is the secret part.
            let host = self.uri.host().unwrap_or_default();
            cause
                .replace(host, "<host>")
                .replace(&host.to_lowercase(), "<host>")
        })?;
        Ok(reply.map(drop))
    }
}

fn is_usable(uri: &Uri) -> bool {
    let (Some(authority), Some("http" | "https")) = (uri.authority(), uri.scheme_str()) else {
        return false;
    };
    // A port that is not a number would be taken for the default one.
    let has_port = !authority.as_str().ends_with(authority.host());
    !authority.host().is_empty() && has_port == authority.port_u16().is_some()
}

/// The seconds that a refusal asks for, or `None` if asking again would not help.
fn pause_for(reply: &Response<()>) -> Option<u64> {
    let status = reply.status();
    let passing = [StatusCode::REQUEST_TIMEOUT, StatusCode::TOO_MANY_REQUESTS];
    let asked = || {
        reply
            .headers()
            .get(RETRY_AFTER)?
            .to_str()
            .ok()?
            .parse()
            .ok()
    };
    (status.is_server_error() || passing.contains(&status)).then(|| asked().unwrap_or(0))
}
