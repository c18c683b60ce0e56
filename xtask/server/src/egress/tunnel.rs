//! A tunnel for TLS. The proxy reads the server name in the client's first message, and nothing after that.

use std::io;
use std::sync::Arc;

use onehost_core::model::domain::Domain;
use onehost_core::sandbox::egress::Outcome;
use rustls::server::Acceptor;
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional};
use tokio::time::timeout;

use super::exchange::{Direction, Exchange};
use super::log::AttemptLog;
use super::metered::Metered;
use super::{Client, STEP_TIMEOUT};
use crate::network::Stream;

/// The room for each read of a ClientHello.
const HELLO_BYTES: usize = 2 << 10;
/// TLS's fatal alert `access_denied`, as a record.
const ACCESS_DENIED: [u8; 7] = [21, 3, 3, 0, 2, 2, 49];

/// Joins `sandbox` to `server`, if its first message is a ClientHello for `domain`. Until then the server gets no byte.
/// `early` is what the sandbox sent with its request.
pub(super) async fn carry(
    client: Arc<Client>,
    mut logged: AttemptLog,
    domain: Domain,
    mut sandbox: Box<dyn Stream>,
    early: Vec<u8>,
    mut server: Box<dyn Stream>,
) {
    let hello = match timeout(STEP_TIMEOUT * 3, read_hello(&mut sandbox, early)).await {
        Ok(Some((hello, Some(name)))) if name == domain => hello,
        // A browser opens tunnels that it may never use.
        Ok(None) | Err(_) => return,
        Ok(Some(_)) => {
            logged.record(Outcome::NameMismatch);
            let _ = timeout(STEP_TIMEOUT, sandbox.write_all(&ACCESS_DENIED)).await;
            return;
        }
    };
    let exchange = Exchange::begin(client, logged, domain);
    let both_ways = async {
        exchange.moved(Direction::Sent, hello.len());
        server.write_all(&{ hello }).await?;
        join(sandbox, server, &exchange).await
    };
    tokio::select! {
        _ = both_ways => {}
        () = exchange.revoked_or_idle() => {}
    }
}

/// Moves bytes both ways until both have ended.
async fn join(
    mut sandbox: Box<dyn Stream>,
    server: Box<dyn Stream>,
    exchange: &Arc<Exchange>,
) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    if let Some(sockets) = super::splice::Sockets::of(&*sandbox, &*server) {
        return sockets.join(|way, bytes| exchange.moved(way, bytes)).await;
    }
    let mut server = Metered::new(server, exchange.clone());
    copy_bidirectional(&mut sandbox, &mut server)
        .await
        .map(drop)
}

/// `bytes` and what follows them up to the end of a ClientHello, with its server name if it is one and has one. `None` if
/// the stream ends first.
async fn read_hello(
    stream: &mut Box<dyn Stream>,
    mut bytes: Vec<u8>,
) -> Option<(Vec<u8>, Option<Domain>)> {
    // It refuses a message of more than 64 KB.
    let (mut acceptor, mut start) = (Box::<Acceptor>::default(), 0);
    loop {
        let mut unread = &bytes[start..];
        while !unread.is_empty() {
            let read = acceptor.read_tls(&mut unread);
            let name = match (read, acceptor.accept()) {
                (Ok(1..), Ok(None)) => continue,
                (_, Ok(Some(it))) => it
                    .client_hello()
                    .server_name()
                    .and_then(|it| it.parse().ok()),
                _ => None,
            };
            return Some((bytes, name));
        }
        start = bytes.len();
        bytes.reserve(HELLO_BYTES);
        let length = stream.read_buf(&mut bytes).await;
        length.ok().filter(|it| *it > 0)?;
    }
}
