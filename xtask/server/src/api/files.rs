//! Files and folders in a sandbox. Each passes through a temporary file, whole, before any of it goes on.

use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::extract::{FromRequestParts, State};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use onehost_core::model::ids::SandboxId;
use onehost_engine::Fleet;
use onehost_engine::sandbox::{self, files};
use serde::{Deserialize, Serialize};
use tempfile::TempPath;
use tokio::fs::File;
use tokio::time::timeout;
use tokio_util::io::ReaderStream;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::Api;
use super::error::{ApiError, Reply};
use super::extract::{self, AsRunner, InSandbox, Query};
use super::gate::Caller;
use super::wire::{self, Entry};
use crate::seats::Seat;

const QUEUE: Duration = Duration::from_secs(20);
const CHUNK: usize = 256 << 10;

pub fn routes() -> OpenApiRouter<Api> {
    OpenApiRouter::new()
        .routes(routes!(write_file, read_file))
        .routes(routes!(list_files))
        .routes(routes!(put_folder, get_folder))
}

/// MemoryBudget on the manager's disk for one body of one sandbox.
struct Spool {
    fleet: Fleet,
    id: SandboxId,
    file: TempPath,
    _seat: Seat,
}

impl Spool {
    async fn open(api: &Api, Work { caller, fleet, id }: Work) -> Reply<Self> {
        sandbox::require(&fleet, &id).await?;
        let all = fleet.config().api.concurrent_transfers;
        let seat = timeout(
            QUEUE,
            api.transfers
                .wait_for(caller.owner.as_str(), all.div_ceil(2), all),
        )
        .await;
        let seat = seat.map_err(|_| {
            ApiError::limited("too many transfers are under way", Duration::from_secs(4))
        })?;
        let file = tempfile::Builder::new()
            .prefix("onehost-")
            .tempfile()?
            .into_temp_path();
        Ok(Self {
            fleet,
            id,
            file,
            _seat: seat,
        })
    }

    /// Also takes the turn to write `path`. A write whose client has gone goes on, and its repeat must not finish before it.
    async fn fill(&self, api: &Api, body: Body, path: &str) -> Reply<Seat> {
        let most = u64::from(self.fleet.config().api.upload_mib) << 20;
        extract::receive(body, most, &mut File::create(&self.file).await?).await?;
        Ok(api
            .writing
            .wait_for(&format!("{}:{path}", self.id), 1, u32::MAX)
            .await)
    }

    /// A client that is too slow gets less than `Content-Length`, and so an error.
    async fn send(self, media: &'static str) -> Reply<Response> {
        let file = File::open(&self.file).await?;
        let length = file.metadata().await?.len();
        let (mut near, far) = tokio::io::duplex(CHUNK);
        tokio::spawn(async move {
            let mut file = tokio::io::BufReader::with_capacity(CHUNK, file);
            let _ = timeout(
                extract::allowance(length),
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
            Body::from_stream(ReaderStream::with_capacity(far, CHUNK)),
        )
            .into_response())
    }
}

struct Work {
    caller: Caller,
    fleet: Fleet,
    id: SandboxId,
}

impl FromRequestParts<Api> for Work {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, api: &Api) -> Reply<Self> {
        Ok(Self {
            caller: Caller::of(parts).clone(),
            fleet: AsRunner::from_request_parts(parts, api).await?.0,
            id: InSandbox::from_request_parts(parts, api).await?.0,
        })
    }
}

/// Bytes as they are.
#[derive(ToSchema)]
#[schema(value_type = String, format = Binary)]
struct Bytes(#[expect(dead_code, reason = "only the schema is used")] Vec<u8>);

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct Place {
    /// A path in the sandbox, of at most 1,024 bytes. A relative one starts at /workspace.
    #[param(min_length = 1, max_length = 1024, pattern = "^[^\\x00]+$")]
    path: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct Destination {
    /// A path in the sandbox, of at most 1,024 bytes. A relative one starts at /workspace.
    #[param(min_length = 1, max_length = 1024, pattern = "^[^\\x00]+$")]
    path: String,
    /// The permission bits, in decimal: 493 is 755 in octal. Without it a file keeps its own, and a new one gets 644.
    #[param(maximum = 511, nullable = false)]
    mode: Option<u32>,
}

/// Write a file, and make its folders.
///
/// It is replaced whole or not at all.
#[utoipa::path(put, path = "/v1/sandboxes/{id}/file", params(InSandbox, Destination),
    request_body(content = inline(Bytes), content_type = "application/octet-stream"),
    responses((status = 204, description = "It is written")))]
async fn write_file(
    State(api): State<Api>,
    work: Work,
    Query(to): Query<Destination>,
    body: Body,
) -> Reply<StatusCode> {
    let spool = Spool::open(&api, work).await?;
    let _turn = spool.fill(&api, body, &to.path).await?;
    files::write(&spool.fleet, &spool.id, &to.path, &spool.file, to.mode).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Read a file of up to 1 GiB.
#[utoipa::path(get, path = "/v1/sandboxes/{id}/file", params(InSandbox, Place),
    responses((status = 200, description = "The file", body = inline(Bytes), content_type = "application/octet-stream")))]
async fn read_file(
    State(api): State<Api>,
    work: Work,
    Query(from): Query<Place>,
) -> Reply<Response> {
    let spool = Spool::open(&api, work).await?;
    files::read(&spool.fleet, &spool.id, &from.path, &spool.file).await?;
    spool.send("application/octet-stream").await
}

#[derive(Serialize, ToSchema)]
struct Listing {
    entries: Vec<Entry>,
}

/// List a folder.
#[utoipa::path(get, path = "/v1/sandboxes/{id}/files", params(InSandbox, Place), responses((status = 200, description = "What it holds", body = Listing)))]
async fn list_files(work: Work, Query(of): Query<Place>) -> Reply<Json<Listing>> {
    let entries = wire::all(files::list(&work.fleet, &work.id, &of.path).await?);
    Ok(Json(Listing { entries }))
}

/// Unpack a tar archive into a folder, which is made if need be.
#[utoipa::path(put, path = "/v1/sandboxes/{id}/folder", params(InSandbox, Place),
    request_body(content = inline(Bytes), content_type = "application/x-tar"),
    responses((status = 204, description = "It is unpacked")))]
async fn put_folder(
    State(api): State<Api>,
    work: Work,
    Query(to): Query<Place>,
    body: Body,
) -> Reply<StatusCode> {
    let spool = Spool::open(&api, work).await?;
    let _turn = spool.fill(&api, body, &to.path).await?;
    files::put_folder(&spool.fleet, &spool.id, &to.path, &spool.file).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Fetch what a folder holds, as a tar archive of up to 1 GiB.
///
/// The sandbox chose its names and links, so whoever unpacks it must trust none of them.
#[utoipa::path(get, path = "/v1/sandboxes/{id}/folder", params(InSandbox, Place),
    responses((status = 200, description = "The archive", body = inline(Bytes), content_type = "application/x-tar")))]
async fn get_folder(
    State(api): State<Api>,
    work: Work,
    Query(from): Query<Place>,
) -> Reply<Response> {
    let spool = Spool::open(&api, work).await?;
    files::get_folder(&spool.fleet, &spool.id, &from.path, &spool.file).await?;
    spool.send("application/x-tar").await
}
