//! `network.allow_domains`: the proxy, what `apply` makes for it, and the record of its use.

mod fleet;
mod network;
mod proxy;

use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex};

use onehost_server::network::{Network, Stream};
use rustls::{ClientConfig, ClientConnection, RootCertStore};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::task::JoinSet;

use crate::harness::{Running, Site};

const ADDRESS: &str = "127.0.0.1:3128";
const SERVER: &str = "203.0.113.10";
const PRIVATE: &str = "10.9.0.10";

fn allowing(domains: &str) -> String {
    let kind = if cfg!(target_arch = "aarch64") {
        "t4g"
    } else {
        "t3"
    };
    format!(
        "pool: {{warm: 1}}\nproxy: {{instance_type: {kind}.small}}\nnetwork: {{allow_domains: [{domains}]}}"
    )
}

fn settings() -> String {
    allowing("a.example, '*.b.example'")
}

/// The first message of a TLS client that asks for `name`. For an address it has no server name.
fn hello(name: &str) -> Vec<u8> {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let config = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(RootCertStore::empty())
        .with_no_client_auth();
    let mut client =
        ClientConnection::new(config.into(), name.to_owned().try_into().unwrap()).unwrap();
    let mut bytes = Vec::new();
    client.write_tls(&mut bytes).unwrap();
    bytes
}

/// What each connection to a server began with, after the server's address.
type Received = Arc<Mutex<Vec<(String, Vec<u8>)>>>;

/// A running proxy, and servers at a public and a private address.
struct Scene<'a> {
    site: &'a Site,
    proxy: Running<'a>,
    received: Received,
    _servers: JoinSet<()>,
}

impl<'a> Scene<'a> {
    /// On port 80 a server gives one answer, and on 443 it sends back what it gets.
    fn of(site: &'a Site) -> Self {
        let received = Received::default();
        let servers = site.block_on(async {
            let mut servers = JoinSet::new();
            for address in [SERVER, PRIVATE]
                .map(|it| [80, 443].map(|port| format!("{it}:{port}")))
                .concat()
            {
                let (mut acceptor, _) = site
                    .network()
                    .listen(address.parse().unwrap())
                    .await
                    .unwrap();
                let received = received.clone();
                servers.spawn(async move {
                    loop {
                        let (stream, _) = acceptor.accept().await.unwrap();
                        tokio::spawn(answer(stream, address.clone(), received.clone()));
                    }
                });
            }
            servers
        });
        let line = format!(
            "--fleet demo --region us-east-1 --format json proxy run --listen {ADDRESS} --health-listen 127.0.0.1:9000"
        );
        let scene = Self {
            site,
            proxy: site.start(&line),
            received,
            _servers: servers,
        };
        for name in ["a.example", "x.b.example", "other.example"] {
            scene.point(name, SERVER);
        }
        scene.proxy.wait_for("serving sandboxes");
        scene
    }

    fn point(&self, name: &str, addresses: &str) {
        let addresses = addresses.split(' ').map(|it| it.parse().unwrap()).collect();
        (self.site.network().names.lock().unwrap()).insert(format!("{name}."), addresses);
    }

    /// Sends `head` as the load balancer would for the host at `source`. Returns the stream after the answer's head.
    async fn send(&self, source: Ipv4Addr, head: &str) -> (Box<dyn Stream>, String) {
        let mut stream = self.site.network().open(ADDRESS).unwrap();
        let header = [
            b"\r\n\r\n\0\r\nQUIT\n\x21\x11\0\x0c".as_slice(),
            &source.octets(),
            &[198, 19, 0, 132, 200, 1, 12, 56],
        ];
        stream.write_all(&header.concat()).await.unwrap();
        let answer = exchange(&mut stream, head).await;
        (stream, answer)
    }

    /// The head of the answer to `head`.
    fn ask(&self, source: Ipv4Addr, head: &str) -> String {
        self.site.block_on(self.send(source, head)).1
    }

    /// A tunnel to `name` that has carried a ClientHello for it.
    async fn tunnel(&self, source: Ipv4Addr, name: &str) -> Box<dyn Stream> {
        let (mut stream, answer) = self
            .send(source, &format!("CONNECT {name}:443 HTTP/1.1"))
            .await;
        assert!(answer.starts_with("HTTP/1.1 200"), "{answer}");
        echoes(&mut stream, &hello(name)).await;
        stream
    }
}

/// Sends a head, whose lines end in `\n`, and reads the head of the answer.
async fn exchange(stream: &mut Box<dyn Stream>, head: &str) -> String {
    let _ = stream
        .write_all(format!("{head}\n\n").replace('\n', "\r\n").as_bytes())
        .await;
    let mut answer = Vec::new();
    while !answer.ends_with(b"\r\n\r\n")
        && let Ok(byte) = stream.read_u8().await
    {
        answer.push(byte);
    }
    String::from_utf8(answer).unwrap()
}

async fn echoes(stream: &mut Box<dyn Stream>, bytes: &[u8]) {
    let ((mut from, mut to), mut back) = (tokio::io::split(stream), vec![0; bytes.len()]);
    tokio::try_join!(to.write_all(bytes), from.read_exact(&mut back)).unwrap();
    assert!(back == bytes);
}

async fn answer(mut stream: Box<dyn Stream>, address: String, received: Received) {
    let mut first = Vec::with_capacity(1 << 16);
    if stream.read_buf(&mut first).await.unwrap_or(0) == 0 {
        return;
    }
    received
        .lock()
        .unwrap()
        .push((address.clone(), first.clone()));
    if address.ends_with(":80") {
        let _ = stream
            .write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\nX-From: server\r\n\r\n")
            .await;
    } else if stream.write_all(&first).await.is_ok() {
        let (mut from, mut to) = tokio::io::split(stream);
        let _ = tokio::io::copy(&mut from, &mut to).await;
    }
}
