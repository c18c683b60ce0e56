//! An HTTP client on the site's network.

use std::sync::Arc;

use axum::BoxError;
use axum::body::Body;
use axum::http::{HeaderMap, Request, Response};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use onehost_server::network::Stream;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio_rustls::TlsConnector;

use super::{Manager, Site, text};

/// Somebody who talks to one listener, over a new connection each time.
#[derive(Clone)]
pub struct Client<'a> {
    pub site: &'a Site,
    /// An address, or the path of a Unix socket.
    pub address: String,
    pub headers: Vec<(String, String)>,
    tls: Option<TlsConnector>,
    /// What it sends before anything else.
    pub preamble: Vec<u8>,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
}

impl Site {
    pub fn token_of(&self, owner: &str) -> String {
        let made = self.ok(&format!("token create --owner {owner}"));
        made.stdout.trim_end().to_owned()
    }
}

impl<'a> Client<'a> {
    pub fn of(site: &'a Site, address: &str) -> Self {
        Self {
            site,
            address: address.into(),
            headers: Vec::new(),
            tls: None,
            preamble: Vec::new(),
        }
    }

    pub fn holding(site: &'a Site, manager: &Manager, token: &str) -> Self {
        Self::of(site, &manager.address).with("authorization", &format!("Bearer {token}"))
    }

    pub fn with(&self, name: &str, value: &str) -> Self {
        let mut client = self.clone();
        client.headers.push((name.into(), value.into()));
        client
    }

    /// Speaks TLS, and trusts only the certificate in this file of the site's.
    pub fn trusting(&self, file: &str) -> Self {
        let certificate = CertificateDer::from_pem_file(self.site.dir().join(file)).unwrap();
        let mut roots = RootCertStore::empty();
        roots.add(certificate).unwrap();
        let config = ClientConfig::builder_with_provider(Arc::new(default_provider()));
        let config = config.with_safe_default_protocol_versions().unwrap();
        let config = config.with_root_certificates(roots).with_no_client_auth();
        Self {
            tls: Some(Arc::new(config).into()),
            ..self.clone()
        }
    }

    pub async fn connect(&self) -> Result<Box<dyn Stream>, BoxError> {
        let mut stream = self.site.network().open(&self.address)?;
        stream.write_all(&self.preamble).await?;
        Ok(match &self.tls {
            Some(tls) => Box::new(tls.connect("127.0.0.1".try_into()?, stream).await?),
            None => stream,
        })
    }

    /// Returns once the head of the response has come. `line` is such as `GET /v1/sandboxes`.
    pub async fn begin(&self, line: &str, body: &str) -> Result<Response<Incoming>, BoxError> {
        let (method, target) = line.split_once(' ').unwrap();
        let mut request = Request::builder().method(method).uri(target);
        for (name, value) in &self.headers {
            request = request.header(name, value);
        }
        let mut request = request.body(Body::from(body.to_owned()))?;
        let host = request.headers_mut().entry("host");
        host.or_insert("localhost".parse()?);
        let stream = TokioIo::new(self.connect().await?);
        let (mut sender, connection) = hyper::client::conn::http1::handshake(stream).await?;
        tokio::spawn(connection);
        Ok(sender.send_request(request).await?)
    }

    pub async fn ask(&self, line: &str, body: &str) -> Result<Answer, BoxError> {
        let (head, body) = self.begin(line, body).await?.into_parts();
        Ok(Answer {
            status: head.status.as_u16(),
            headers: head.headers,
            body: String::from_utf8(body.collect().await?.to_bytes().into())?,
        })
    }

    #[track_caller]
    pub fn send(&self, line: &str, body: &str) -> Answer {
        self.site.block_on(self.ask(line, body)).expect(line)
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Answer {
        self.send(&format!("GET {path}"), "")
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: Value) -> Answer {
        self.send(&format!("POST {path}"), &body.to_string())
    }

    /// Creates a sandbox, and returns its path.
    #[track_caller]
    pub fn create(&self) -> String {
        let sandbox = self.post("/v1/sandboxes", json!({})).is(201).json();
        format!("/v1/sandboxes/{}", text(&sandbox["id"]))
    }

    /// The instance of the sandbox at this path.
    #[track_caller]
    pub fn host_of(&self, sandbox: &str) -> String {
        text(&self.get(sandbox).json()["instance_id"])
    }
}

impl Answer {
    #[track_caller]
    pub fn is(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{self:?}");
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.body.contains(text), "expected {text:?}: {self:?}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|_| panic!("expected JSON: {self:?}"))
    }

    /// Also checks the one shape that the API's errors have.
    #[track_caller]
    pub fn refused(self, status: u16, code: &str) -> Self {
        let error = &self.json()["error"];
        assert!(
            error["code"] == code && error["message"].is_string() && error.get("hint").is_some(),
            "{self:?}"
        );
        let may_retry = self.headers.contains_key("retry-after");
        assert_eq!(may_retry, [429, 503].contains(&status), "{self:?}");
        self.is(status)
    }

    #[track_caller]
    pub fn header(&self, name: &str) -> &str {
        let value = self.headers.get(name);
        let value = value.unwrap_or_else(|| panic!("no {name} in {self:?}"));
        value.to_str().unwrap()
    }
}
