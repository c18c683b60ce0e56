//! Claims through a running manager, over a Unix socket that only its user can open.

use std::fs::{self, Permissions};
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::{Path, PathBuf};

use axum::extract::rejection::JsonRejection;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::StatusCode;
use axum::routing::post;
use axum::{Json, Router};
use onehost_core::sandbox::View;
use onehost_engine::Error;
use onehost_engine::sandbox::ClaimRequest;
use serde::{Deserialize, Serialize};
use tokio::net::UnixListener;

use super::Service;

const ROUTE: &str = "/v1/sandboxes";

#[derive(Serialize, Deserialize)]
struct Refusal {
    error: String,
    hint: Option<String>,
}

/// Removes the socket when it is dropped.
pub(super) struct SocketFile(PathBuf);

impl Drop for SocketFile {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

/// Replaces the socket of a manager that was killed, and nothing else.
pub(super) fn bind(path: &Path) -> Result<(UnixListener, SocketFile), Error> {
    let refuse = |why: &dyn std::fmt::Display| {
        Error::usage(
            format!("cannot serve on {}: {why}", path.display()),
            "give --socket another path, of under 100 bytes",
        )
    };
    match fs::symlink_metadata(path) {
        Ok(found) if !found.file_type().is_socket() => {
            return Err(refuse(&"it exists, and is not a socket"));
        }
        Ok(_) if std::os::unix::net::UnixStream::connect(path).is_ok() => {
            return Err(refuse(&"something is listening there"));
        }
        _ => {}
    }
    // Made in a private folder, so that it is never open to others, whatever the umask.
    let bind = || {
        let folder = tempfile::Builder::new()
            .prefix(".")
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(path.parent().unwrap_or(path))?;
        // By its name alone, since the folder's absolute path may be too long for a socket.
        let private = path
            .with_file_name(folder.path().file_name().unwrap_or_default())
            .join("s");
        let listener = UnixListener::bind(&private)?;
        fs::set_permissions(&private, Permissions::from_mode(0o600))?;
        fs::rename(&private, path).map(|()| listener)
    };
    Ok((
        bind().map_err(|error| refuse(&error))?,
        SocketFile(path.into()),
    ))
}

pub(super) fn routes() -> Router<Service> {
    Router::new()
        .route(ROUTE, post(create))
        .layer(DefaultBodyLimit::max(4096))
}

async fn create(
    State(service): State<Service>,
    order: Result<Json<ClaimRequest>, JsonRejection>,
) -> Result<Json<View>, (StatusCode, Json<Refusal>)> {
    let refuse = |status, error, hint| (status, Json(Refusal { error, hint }));
    let Json(order) =
        order.map_err(|problem| refuse(StatusCode::BAD_REQUEST, problem.body_text(), None))?;
    service
        .claim(None, &order)
        .await
        .map(Json)
        .map_err(|error| {
            let status = match error {
                Error::Usage { .. } => StatusCode::BAD_REQUEST,
                _ => StatusCode::SERVICE_UNAVAILABLE,
            };
            refuse(status, error.to_string(), error.hint())
        })
}

/// The client's side.
pub async fn claim(path: &Path, order: &ClaimRequest) -> Result<View, Error> {
    let unanswered = |error: reqwest::Error| {
        let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| {
            error.source()
        });
        let cause = causes.last().map(ToString::to_string).unwrap_or_default();
        Error::failed(
            format!("the manager at {} did not answer: {cause}", path.display()),
            "",
        )
    };
    let client = reqwest::Client::builder()
        .unix_socket(path)
        .no_proxy()
        .build()
        .map_err(unanswered)?;
    let reply = client
        .post(format!("http://localhost{ROUTE}"))
        .json(order)
        .send()
        .await
        .map_err(unanswered)?;
    let status = reply.status();
    if status.is_success() {
        return reply.json().await.map_err(unanswered);
    }
    let Refusal { error, hint } = reply.json().await.map_err(unanswered)?;
    let hint = hint.unwrap_or_default();
    Err(match status {
        StatusCode::BAD_REQUEST => Error::usage(error, hint),
        _ => Error::failed(error, hint),
    })
}
