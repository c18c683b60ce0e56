//! The routes for files and folders. Each body is held whole in a temporary file before any of it is passed on.

use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::extract::{FromRequestParts, State};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use onehost_core::model::ids::SandboxId;
use onehost_engine::Fleet;
use onehost_engine::sandbox;
use onehost_engine::sandbox::files::{self, At};
use serde::{Deserialize, Serialize};
use tempfile::TempPath;
use tokio::fs::File;
use tokio::time::timeout;
use tokio_util::io::ReaderStream;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::Api;
use super::access::Caller;
use super::error::{ApiError, ApiResult, RETRY_AFTER};
use super::extract::{self, Query, RunnerFleet, SandboxPath};
use super::wire::{self, Bytes, Entry};
use crate::semaphore::{Limits, Permit};

/// How long a transfer waits for a permit before it gets a 429. The client's body waits unread meanwhile.
const QUEUE_TIMEOUT: Duration = Duration::from_secs(20);
/// Each read of a file is a trip to tokio's blocking pool, so reads are large.
const CHUNK_BYTES: usize = 256 << 10;

pub(crate) fn routes() -> OpenApiRouter<Api> {
    OpenApiRouter::new()
        .routes(routes!(write_file, read_file))
        .routes(routes!(list_files))
        .routes(routes!(put_folder, get_folder))
}

/// A temporary file for one transfer, with the permit that bounds how many there are.
pub(super) struct Spool {
    pub fleet: Fleet,
    pub id: SandboxId,
    pub file: TempPath,
    _permit: Permit,
}

impl Spool {
    pub(super) async fn open(
        api: &Api,
        SandboxAccess { caller, fleet, id }: SandboxAccess,
    ) -> ApiResult<Self> {
        sandbox::require(&fleet, &id).await?;
        let total = fleet.config().api.concurrent_transfers;
        let per_key = total.div_ceil(2);
        let permit = api
            .transfers
            .acquire(caller.owner.as_str(), Limits { per_key, total });
        let permit = timeout(QUEUE_TIMEOUT, permit).await;
        let permit = permit
            .map_err(|_| ApiError::limited("too many transfers are under way", RETRY_AFTER))?;
        let file = tempfile::Builder::new()
            .prefix("onehost-")
            .tempfile()?
            .into_temp_path();
        Ok(Self {
            fleet,
            id,
            file,
            _permit: permit,
        })
    }

    /// Receives the body, and then waits for exclusive use of `path`. A write goes on after its client has gone, and a
    /// repeat of it must not finish first.
    async fn fill(&self, api: &Api, body: Body, path: &str) -> ApiResult<Permit> {
        let max_bytes = u64::from(self.fleet.config().api.upload_mib) << 20;
        extract::receive(body, max_bytes, &mut File::create(&self.file).await?).await?;
        let key = format!("{}:{path}", self.id);
        Ok(api.writes.acquire(&key, Limits::per_key(1)).await)
    }

    /// Streams the file. A client that is too slow gets less than `Content-Length`, and so an error.
    async fn send(self, media: &'static str) -> ApiResult<Response> {
        let file = File::open(&self.file).await?;
        let length = file.metadata().await?.len();
        let (mut near, far) = tokio::io::duplex(CHUNK_BYTES);
        tokio::spawn(async move {
            let mut file = tokio::io::BufReader::with_capacity(CHUNK_BYTES, file);
            let _ = timeout(
                extract::transfer_timeout(length),
                tokio::io::copy_buf(&mut file, &mut near),
            )
            .await;
            drop(self);
        });
        let headers = [
            (header::CONTENT_TYPE, media.to_owned()),
            (header::CONTENT_LENGTH, length.to_string()),
            (header::CONTENT_DISPOSITION, "attachment".to_owned()),
        ];
        Ok((
            headers,
            Body::from_stream(ReaderStream::with_capacity(far, CHUNK_BYTES)),
        )
            .into_response())
    }
}

/// The sandbox that a request is for, with who asks and the runner's credentials.
pub(super) struct SandboxAccess {
    caller: Caller,
    pub fleet: Fleet,
    pub id: SandboxId,
}

impl FromRequestParts<Api> for SandboxAccess {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, api: &Api) -> ApiResult<Self> {
        Ok(Self {
            caller: Caller::of(parts).clone(),
            fleet: RunnerFleet::from_request_parts(parts, api).await?.0,
            id: SandboxPath::from_request_parts(parts, api).await?.0,
        })
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct PathQuery {
    /// A path in the sandbox, of at most 1,024 bytes. A relative one starts at /workspace.
    #[param(min_length = 1, max_length = 1024, pattern = "^[^\\x00]+$")]
    path: String,
    /// Whose permissions apply: a name or a number, and then perhaps a colon and a group. The default is root.
    #[param(
        max_length = 100,
        pattern = "^[^:\\x00]+(:[^:\\x00]+)?$",
        nullable = false
    )]
    user: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct WriteQuery {
    /// A path in the sandbox, of at most 1,024 bytes. A relative one starts at /workspace.
    #[param(min_length = 1, max_length = 1024, pattern = "^[^\\x00]+$")]
    path: String,
    /// Whose permissions apply: a name or a number, and then perhaps a colon and a group. The default is root.
    #[param(
        max_length = 100,
        pattern = "^[^:\\x00]+(:[^:\\x00]+)?$",
        nullable = false
    )]
    user: Option<String>,
    /// The permission bits, in decimal: 493 is 755 in octal. Without it a file keeps its own, and a new one gets 644.
    #[param(maximum = 511, nullable = false)]
    mode: Option<u32>,
}

fn at<'a>(sandbox: &'a SandboxId, path: &'a str, user: &'a Option<String>) -> At<'a> {
    let user = user.as_deref();
    At {
        sandbox,
        path,
        user,
    }
}

/// Write a file, and make its folders.
///
/// It is replaced whole or not at all, unless an ordinary user writes it and does not own both it and its folder.
#[utoipa::path(put, path = "/v1/sandboxes/{id}/file", params(SandboxPath, WriteQuery),
    request_body(content = inline(Bytes), content_type = "application/octet-stream"),
    responses((status = 204, description = "It is written")))]
async fn write_file(
    State(api): State<Api>,
    target: SandboxAccess,
    Query(to): Query<WriteQuery>,
    body: Body,
) -> ApiResult<StatusCode> {
    let spool = Spool::open(&api, target).await?;
    let _permit = spool.fill(&api, body, &to.path).await?;
    files::write(
        &spool.fleet,
        at(&spool.id, &to.path, &to.user),
        &spool.file,
        to.mode,
    )
    .await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Read a file of up to 1 GiB.
#[utoipa::path(get, path = "/v1/sandboxes/{id}/file", params(SandboxPath, PathQuery),
    responses((status = 200, description = "The file", body = inline(Bytes), content_type = "application/octet-stream",
        headers(("Onehost-Mode" = u32, description = "Its permission bits, in decimal")))))]
async fn read_file(
    State(api): State<Api>,
    target: SandboxAccess,
    Query(from): Query<PathQuery>,
) -> ApiResult<Response> {
    let spool = Spool::open(&api, target).await?;
    let mode = files::read(
        &spool.fleet,
        at(&spool.id, &from.path, &from.user),
        &spool.file,
    )
    .await?;
    let mut response = spool.send("application/octet-stream").await?;
    response.headers_mut().insert("onehost-mode", mode.into());
    Ok(response)
}

#[derive(Serialize, ToSchema)]
struct Listing {
    entries: Vec<Entry>,
}

/// List a folder.
#[utoipa::path(get, path = "/v1/sandboxes/{id}/files", params(SandboxPath, PathQuery), responses((status = 200, description = "What it holds", body = Listing)))]
async fn list_files(
    target: SandboxAccess,
    Query(of): Query<PathQuery>,
) -> ApiResult<Json<Listing>> {
    let entries = wire::all(files::list(&target.fleet, at(&target.id, &of.path, &of.user)).await?);
    Ok(Json(Listing { entries }))
}

/// Unpack a tar archive into a folder, which is made if need be.
#[utoipa::path(put, path = "/v1/sandboxes/{id}/folder", params(SandboxPath, PathQuery),
    request_body(content = inline(Bytes), content_type = "application/x-tar"),
    responses((status = 204, description = "It is unpacked")))]
async fn put_folder(
    State(api): State<Api>,
    target: SandboxAccess,
    Query(to): Query<PathQuery>,
    body: Body,
) -> ApiResult<StatusCode> {
    let spool = Spool::open(&api, target).await?;
    let _permit = spool.fill(&api, body, &to.path).await?;
    files::put_folder(&spool.fleet, at(&spool.id, &to.path, &to.user), &spool.file).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Fetch what a folder holds, as a tar archive of up to 1 GiB.
///
/// The sandbox chose its names and links, so whoever unpacks it must trust none of them.
#[utoipa::path(get, path = "/v1/sandboxes/{id}/folder", params(SandboxPath, PathQuery),
    responses((status = 200, description = "The archive", body = inline(Bytes), content_type = "application/x-tar")))]
async fn get_folder(
    State(api): State<Api>,
    target: SandboxAccess,
    Query(from): Query<PathQuery>,
) -> ApiResult<Response> {
    let spool = Spool::open(&api, target).await?;
    files::get_folder(
        &spool.fleet,
        at(&spool.id, &from.path, &from.user),
        &spool.file,
    )
    .await?;
    spool.send("application/x-tar").await
}
