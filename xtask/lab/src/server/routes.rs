//! The routes that control the lab. Any other request is for AWS.

use std::net::SocketAddrV4;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tokio_util::sync::CancellationToken;

use crate::client::ExecOutput;
use crate::error::{Error, Result};
use crate::fault::Fault;
use crate::front::Front;
use crate::hosts::Rack;

#[derive(Serialize, Deserialize)]
pub struct ExecRequest {
    pub instance: String,
    pub command: Vec<String>,
}

/// What the routes work with.
pub struct Server {
    pub front: Arc<Front>,
    pub rack: Arc<Rack>,
    pub token: String,
    pub stop: CancellationToken,
}

pub fn router(server: Arc<Server>) -> Router {
    Router::new()
        .route("/_lab/exec", post(exec))
        .route("/_lab/faults", post(inject).delete(clear_faults))
        .route("/_lab/servers", post(add_server))
        .route("/_lab/targets", post(serve_target_group))
        .route("/_lab/down", post(down))
        .route_layer(middleware::from_fn_with_state(server.clone(), authorise))
        .fallback(aws)
        .with_state(server)
}

type Shared = State<Arc<Server>>;

async fn authorise(State(server): Shared, request: Request, next: Next) -> Response {
    let given = request.headers().get(header::AUTHORIZATION);
    // Digests are compared, so that the time taken says nothing about the token.
    if given.map(Sha256::digest) == Some(Sha256::digest(format!("Bearer {}", server.token))) {
        return next.run(request).await;
    }
    let message = "this route needs the token in the lab's state folder";
    (StatusCode::UNAUTHORIZED, message).into_response()
}

async fn aws(State(server): Shared, request: Request) -> Response {
    // A task of its own, so that a client that hangs up cannot leave a request half done.
    tokio::spawn(async move { server.front.serve(request).await })
        .await
        .unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
}

fn refused(error: Error) -> (StatusCode, String) {
    (StatusCode::BAD_REQUEST, error.to_string())
}

async fn exec(
    State(server): Shared,
    Json(request): Json<ExecRequest>,
) -> Result<Json<ExecOutput>, (StatusCode, String)> {
    let output = server.rack.exec(&request.instance, &request.command).await;
    output.map(Json).map_err(refused)
}

async fn inject(
    State(server): Shared,
    Json(fault): Json<Fault>,
) -> Result<(), (StatusCode, String)> {
    server.front.faults().await.add(fault).map_err(refused)
}

async fn clear_faults(State(server): Shared) {
    server.front.faults().await.clear();
}

async fn add_server(
    State(server): Shared,
    Json((address, loopback_port)): Json<(SocketAddrV4, u16)>,
) -> Result<(), (StatusCode, String)> {
    let added = server.rack.servers().add(address, loopback_port);
    added.map_err(refused)
}

async fn serve_target_group(State(server): Shared, Json((name, port)): Json<(String, u16)>) {
    server.rack.servers().serve_target_group(name, port);
}

async fn down(State(server): Shared) {
    server.stop.cancel();
}
