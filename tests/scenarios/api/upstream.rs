//! A server in a sandbox's place, at its host's address.

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::{AppendHeaders, IntoResponse};
use axum::routing::get;
use futures::{SinkExt, StreamExt, stream};
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use onehost_server::network::Network;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::Role;

use crate::harness::Site;

pub const PORT: u16 = 28431;

/// It ends with the site's runtime.
pub fn serve(site: &Site, instance: &str) {
    let instance = site.account().instance(&instance.parse().unwrap()).unwrap();
    let address = (instance.address.unwrap(), PORT).into();
    let routes = Router::new()
        .route("/endless", get(endless))
        .route("/cookies", get(cookies))
        .route("/socket", get(socket))
        .fallback(echo);
    site.block_on(async {
        let (mut acceptor, _) = site.network().listen(address).await.unwrap();
        tokio::spawn(async move {
            while let Ok((stream, _)) = acceptor.accept().await {
                let (stream, routes) = (
                    TokioIo::new(stream),
                    TowerToHyperService::new(routes.clone()),
                );
                tokio::spawn(
                    http1::Builder::new()
                        .serve_connection(stream, routes)
                        .with_upgrades(),
                );
            }
        });
    });
}

fn head(request: &Request) -> String {
    let line = |(name, value): (_, &axum::http::HeaderValue)| {
        format!("{name}: {}\n", String::from_utf8_lossy(value.as_bytes()))
    };
    let headers: String = request.headers().iter().map(line).collect();
    format!("{} {}\n{headers}\n", request.method(), request.uri())
}

async fn echo(request: Request) -> String {
    let head = head(&request);
    let body = axum::body::to_bytes(request.into_body(), usize::MAX)
        .await
        .unwrap();
    head + &String::from_utf8_lossy(&body)
}

async fn endless() -> Body {
    let first = stream::iter([Ok::<_, std::io::Error>(Bytes::from("first"))]);
    Body::from_stream(first.chain(stream::pending()))
}

async fn cookies() -> impl IntoResponse {
    AppendHeaders([
        ("set-cookie", "wide=1; Path=/;  DOMAIN =localhost; HttpOnly"),
        ("set-cookie", "domain=2"),
        ("set-cookie", "onehost_preview=mine"),
        ("clear-site-data", "\"cookies\""),
        ("cache-control", "public, max-age=600"),
    ])
}

/// Says what it was asked with, and then repeats every message.
async fn socket(mut request: Request) -> impl IntoResponse {
    let accept = derive_accept_key(request.headers()["sec-websocket-key"].as_bytes());
    let (head, upgrade) = (head(&request), hyper::upgrade::on(&mut request));
    tokio::spawn(async move {
        let stream = TokioIo::new(upgrade.await.unwrap());
        let mut socket = WebSocketStream::from_raw_socket(stream, Role::Server, None).await;
        socket.send(head.into()).await.unwrap();
        let (outgoing, incoming) = socket.split();
        let _ = incoming.forward(outgoing).await;
    });
    let headers = [("connection", "upgrade"), ("upgrade", "websocket")];
    (
        StatusCode::SWITCHING_PROTOCOLS,
        headers,
        [("sec-websocket-accept", accept)],
    )
}
