//! One request, or one WebSocket, carried to a sandbox over a connection of its own.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use axum::http::{StatusCode, Version};
use axum::response::Response;
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use onehost_core::model::ledger::Grant;
use tokio::net::TcpStream;
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout};

use super::directory::{Directory, FRESH};
use super::{Refusal, headers};
use crate::seats::Seat;

const CONNECT: Duration = Duration::from_secs(10);
const HEAD_BYTES: usize = 128 << 10;

/// An address passes to another host only after a termination and a launch, which take far longer
/// than twice [`FRESH`]. If EC2's word is older than that, nothing is sent until it has been given again.
async fn connect(directory: &Directory, grant: &Grant) -> Result<(TcpStream, SocketAddr), Refusal> {
    let (address, described) = directory.locate(grant, Instant::now()).await?;
    let Ok(Ok(stream)) = timeout(CONNECT, TcpStream::connect(address)).await else {
        return Err(Refusal::Silent);
    };
    if described.elapsed() > 2 * FRESH
        && directory.locate(grant, Instant::now()).await?.0 != address
    {
        return Err(Refusal::Ended);
    }
    let _ = stream.set_nodelay(true);
    Ok((stream, address))
}

/// `request` has been scrubbed.
pub async fn relay(
    directory: Arc<Directory>,
    grant: Grant,
    seat: Seat,
    mut request: Request,
) -> Result<Response, Refusal> {
    let (stream, address) = connect(&directory, &grant).await?;
    let handshake = http1::Builder::new()
        .max_buf_size(HEAD_BYTES)
        .handshake(TokioIo::new(stream))
        .await;
    let (mut sender, connection) = handshake.map_err(|_| Refusal::Silent)?;

    // This task owns all that is open towards the sandbox, so its end is the end of the exchange.
    let (upgraded, upgrades) = oneshot::channel();
    tokio::spawn(async move {
        let _seat = seat;
        let carry = async {
            connection.with_upgrades().await.ok()?;
            let (client, sandbox): (hyper::upgrade::OnUpgrade, hyper::upgrade::OnUpgrade) =
                upgrades.await.ok()?;
            let (client, sandbox) = tokio::try_join!(client, sandbox).ok()?;
            tokio::io::copy_bidirectional(&mut TokioIo::new(client), &mut TokioIo::new(sandbox))
                .await
                .ok()
        };
        tokio::select! {
            _ = carry => {}
            () = directory.ended(&grant, address) => {}
        }
    });

    let client = headers::is_websocket(request.headers()).then(|| hyper::upgrade::on(&mut request));
    *request.version_mut() = Version::HTTP_11;
    let mut response = sender
        .send_request(request)
        .await
        .map_err(|_| Refusal::Silent)?;
    let switches = response.status() == StatusCode::SWITCHING_PROTOCOLS;
    if switches {
        // Any other protocol could carry further requests, cookies and all, past the scrubbing.
        let client = client
            .filter(|_| headers::is_websocket(response.headers()))
            .ok_or(Refusal::Silent)?;
        let _ = upgraded.send((client, hyper::upgrade::on(&mut response)));
    }
    headers::scrub_response(response.headers_mut(), switches);
    *response.version_mut() = Version::HTTP_11;
    Ok(response.map(Body::new))
}
