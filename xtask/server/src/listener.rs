//! The TCP listeners: where they may be, their TLS, and how long a client may dawdle.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::ConnectInfo;
use hyper::server::conn::http1;
use hyper::service::{Service as _, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::sync::{Semaphore, watch};
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

use super::connection::Connection;
use onehost_engine::Error;

const CONNECTIONS: u32 = 2048;
const HANDSHAKE: Duration = Duration::from_secs(10);
/// For a request's head, and so for an idle connection too.
const HEAD: Duration = Duration::from_secs(30);
const HEAD_BYTES: usize = 64 << 10;

#[derive(clap::Args)]
pub struct Options {
    /// Serve the HTTP API, /healthz, /readyz and /metrics. A port alone is on loopback
    #[arg(long, value_name = "ADDR", num_args = 0..=1, default_missing_value = "9464", value_parser = address)]
    pub listen: Option<SocketAddr>,
    /// Serve previews. A port alone is on loopback
    #[arg(long, value_name = "ADDR", num_args = 0..=1, default_missing_value = "9466", value_parser = address)]
    pub preview_listen: Option<SocketAddr>,
    /// Speak TLS on both, with this chain of certificates in PEM
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// A proxy of yours ends TLS, so plain HTTP may be served beyond loopback
    #[arg(long)]
    pub behind_tls_proxy: bool,
}

fn address(text: &str) -> Result<SocketAddr, String> {
    let port = text.strip_prefix("localhost:").unwrap_or(text);
    (port.parse().map(|port| (Ipv4Addr::LOCALHOST, port).into()))
        .or_else(|_| text.parse())
        .map_err(|_| "give a port, or an IP address and a port such as 127.0.0.1:9464".into())
}

impl Options {
    /// Whatever can be refused without AWS is refused here.
    pub async fn bind(&self) -> Result<Listeners, Error> {
        let tls = match self.tls_cert.as_ref().zip(self.tls_key.as_ref()) {
            Some(_) if self.listen.or(self.preview_listen).is_none() => {
                return Err(Error::usage(
                    "--tls-cert is for a listener, and there is none",
                    "add --listen or --preview-listen",
                ));
            }
            Some((chain, key)) => Some(acceptor(chain, key)?),
            None => None,
        };
        let bind = async |flag: &str, address: Option<SocketAddr>| {
            let Some(address) = address else {
                return Ok(None);
            };
            if !address.ip().to_canonical().is_loopback() && tls.is_none() && !self.behind_tls_proxy
            {
                return Err(Error::usage(
                    format!(
                        "{flag} {address} would carry credentials over the network in the clear"
                    ),
                    "give --tls-cert and --tls-key, or --behind-tls-proxy if a proxy ends TLS",
                ));
            }
            let cannot = |error| {
                Error::usage(
                    format!("cannot listen on {address}: {error}"),
                    format!("give {flag} another address"),
                )
            };
            let socket = TcpListener::bind(address).await.map_err(cannot)?;
            let address = socket.local_addr().map_err(cannot)?;
            Ok(Some(Listener {
                socket,
                address,
                tls: tls.clone(),
            }))
        };
        Ok(Listeners {
            api: bind("--listen", self.listen).await?,
            previews: bind("--preview-listen", self.preview_listen).await?,
            behind_proxy: self.behind_tls_proxy,
        })
    }
}

fn acceptor(chain: &Path, key: &Path) -> Result<TlsAcceptor, Error> {
    let unusable = |path: &Path, what: &str, why: &dyn std::fmt::Display| {
        Error::usage(
            format!("cannot read {what} from {}: {why}", path.display()),
            "give a file in PEM, with no passphrase",
        )
    };
    let certificates: Vec<_> = (CertificateDer::pem_file_iter(chain).and_then(Iterator::collect))
        .map_err(|error| unusable(chain, "a certificate", &error))?;
    if certificates.is_empty() {
        return Err(unusable(chain, "a certificate", &"it holds none"));
    }
    let private = PrivateKeyDer::from_pem_file(key)
        .map_err(|error| unusable(key, "a private key", &error))?;
    let mut config = ServerConfig::builder_with_provider(Arc::new(default_provider()))
        .with_safe_default_protocol_versions()
        .and_then(|it| {
            it.with_no_client_auth()
                .with_single_cert(certificates, private)
        })
        .map_err(|error| {
            let (chain, key) = (chain.display(), key.display());
            Error::usage(
                format!("{chain} and {key} do not make a TLS server: {error}"),
                "put the server's own certificate first, and give the key that it was made for",
            )
        })?;
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(Arc::new(config).into())
}

pub struct Listeners {
    pub(super) api: Option<Listener>,
    pub(super) previews: Option<Listener>,
    pub(super) behind_proxy: bool,
}

pub(super) struct Listener {
    socket: TcpListener,
    pub address: SocketAddr,
    tls: Option<TlsAcceptor>,
}

impl Listener {
    pub fn has_tls(&self) -> bool {
        self.tls.is_some()
    }

    pub fn url(&self) -> String {
        let scheme = if self.has_tls() { "https" } else { "http" };
        format!("{scheme}://{}", self.address)
    }

    /// Returns once it is `stopping` and its last connection has closed.
    pub async fn serve(self, routes: Router, mut stopping: watch::Receiver<bool>) {
        let room = Arc::new(Semaphore::new(CONNECTIONS as usize));
        loop {
            let accept = async {
                let place = room
                    .clone()
                    .acquire_owned()
                    .await
                    .map_err(std::io::Error::other)?;
                self.socket.accept().await.map(|accepted| (accepted, place))
            };
            let accepted = tokio::select! {
                accepted = accept => accepted,
                _ = stopping.wait_for(|stopping| *stopping) => break,
            };
            let ((stream, peer), place) = match accepted {
                Ok(accepted) => accepted,
                // Such as having no file descriptor left.
                Err(error) => {
                    tracing::warn!("cannot accept a connection on {}: {error}", self.address);
                    tokio::time::sleep(Duration::from_secs(1)).await;
                    continue;
                }
            };
            let (tls, routes, stopping) = (self.tls.clone(), routes.clone(), stopping.clone());
            let connection = Connection::new(stream, place);
            tokio::spawn(async move {
                match tls {
                    None => converse(connection, peer, routes, stopping).await,
                    Some(tls) => match timeout(HANDSHAKE, tls.accept(connection)).await {
                        Ok(Ok(secured)) => converse(secured, peer, routes, stopping).await,
                        Ok(Err(error)) => tracing::debug!("no TLS with {peer}: {error}"),
                        Err(_) => tracing::debug!("no TLS with {peer}: it was too slow"),
                    },
                }
            });
        }
        drop(self.socket);
        let _ = room.acquire_many(CONNECTIONS).await;
    }
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    peer: SocketAddr,
    routes: Router,
    mut stopping: watch::Receiver<bool>,
) {
    let routes = TowerToHyperService::new(routes);
    let service = service_fn(move |mut request: hyper::Request<hyper::body::Incoming>| {
        request.extensions_mut().insert(ConnectInfo(peer));
        routes.call(request)
    });
    let conversation = (http1::Builder::new().timer(TokioTimer::new()))
        .header_read_timeout(HEAD)
        .max_buf_size(HEAD_BYTES)
        .serve_connection(TokioIo::new(stream), service)
        .with_upgrades();
    let mut conversation = std::pin::pin!(conversation);
    tokio::select! {
        _ = conversation.as_mut() => return,
        _ = stopping.wait_for(|stopping| *stopping) => {}
    }
    conversation.as_mut().graceful_shutdown();
    let _ = conversation.await;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_port_alone_is_on_loopback() {
        for text in ["80", "localhost:80", "127.0.0.1:80"] {
            assert_eq!(address(text).unwrap().to_string(), "127.0.0.1:80");
        }
        assert_eq!(address("[::]:80").unwrap().to_string(), "[::]:80");
        for text in ["", ":80", "65536", "example.com:80", "127.0.0.1"] {
            assert!(address(text).is_err(), "{text}");
        }
    }
}
