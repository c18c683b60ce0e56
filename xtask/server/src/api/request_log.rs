//! The line that the log gets for each request.

use std::net::IpAddr;
use std::sync::{Arc, OnceLock};

use axum::response::Response;
use onehost_core::model::ids::{OwnerName, SandboxId, TokenId};
use tokio::time::Instant;

use super::error::ApiError;

/// What is logged of one request. Of the client's own text it holds only what has parsed as an id.
pub(super) struct LogEntry {
    pub begun: Instant,
    pub peer: IpAddr,
    pub operation: String,
    pub owner: Option<OwnerName>,
    pub token: Option<TokenId>,
    pub sandbox_id: Arc<OnceLock<SandboxId>>,
}

impl LogEntry {
    pub(super) fn write(&self, response: &Response) {
        let error = response.extensions().get::<ApiError>();
        let code = error.map(|error| <&str>::from(error.code()));
        let cause = error.and_then(|error| error.cause.as_deref());
        let (operation, status) = (self.operation.as_str(), response.status().as_u16());
        // A line for each would record the rhythm of somebody's typing.
        if operation.ends_with("/stdin") && error.is_none() {
            return;
        }
        let owner = self.owner.as_ref().map(OwnerName::as_str);
        let token = self.token.as_ref().map(TokenId::as_str);
        let sandbox = self.sandbox_id.get().map(SandboxId::as_str);
        tracing::info!(
            event = "request",
            operation,
            owner,
            token,
            sandbox,
            status,
            code,
            peer = self.peer.to_string(),
            milliseconds = self.begun.elapsed().as_millis() as u64,
            hint = cause,
            "{} ({}): {}: {status}",
            owner.unwrap_or("nobody"),
            token.unwrap_or("no token"),
            operation.replace("{id}", sandbox.unwrap_or("{id}")),
        );
    }
}
