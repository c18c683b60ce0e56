//! The HTTP API. A handler only translates: what it does is the engine's, as it is for the commands.

pub mod document;
mod error;
mod extract;
mod files;
mod gate;
mod jobs;
mod piecemeal;
mod sandboxes;
mod share;
mod wire;

use std::future::ready;
use std::sync::Arc;

use axum::body::Bytes;
use axum::http::header;
use axum::routing::get;
use axum::{Router, middleware};
use utoipa_axum::router::OpenApiRouter;

use self::error::{ApiError, Code};
use self::gate::Gate;
use super::seats::Seats;
use super::{Service, health};
use crate::Runner;

#[derive(Clone)]
pub(super) struct Api {
    service: Service,
    runner: Arc<dyn Runner>,
    gate: Arc<Gate>,
    claiming: Seats,
    memory: Seats,
    transfers: Seats,
    writing: Seats,
}

/// Everything here is behind the gate, and in the document.
fn operations() -> OpenApiRouter<Api> {
    sandboxes::routes()
        .merge(jobs::routes())
        .merge(files::routes())
}

impl Api {
    pub fn new(service: Service, runner: Arc<dyn Runner>) -> Self {
        Self {
            service,
            runner,
            gate: Arc::default(),
            claiming: Seats::default(),
            memory: Seats::default(),
            transfers: Seats::default(),
            writing: Seats::default(),
        }
    }

    pub fn routes(&self) -> Router {
        let document = (
            [(header::CONTENT_TYPE, "application/json")],
            Bytes::from(document::openapi()),
        );
        Router::from(operations())
            .route_layer(middleware::from_fn_with_state(self.clone(), gate::guard))
            .route("/openapi.json", get(move || ready(document)))
            .with_state(self.clone())
            .merge(health::routes().with_state(self.service.clone()))
            .fallback(async || {
                ApiError::new(Code::NotFound, "there is no such route").hint("see /openapi.json")
            })
            .method_not_allowed_fallback(async || {
                ApiError::new(Code::MethodNotAllowed, "the route has no such method")
                    .hint("see /openapi.json")
            })
    }

    /// Completes when no request is being worked on, whether or not its client is still there.
    pub async fn idle(&self) {
        self.gate.working.emptied().await;
    }
}
