//! The routes for a job while it runs: its output as it is written, its input, and the size of its terminal.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::State;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use futures::{StreamExt, stream};
use onehost_core::model::ids::RequestId;
use onehost_core::sandbox::work::{self, MAX_INPUT_BYTES, Offsets};
use onehost_engine::sandbox::Follower;
use onehost_engine::sandbox::commands::{self, Input};
use serde::Deserialize;
use tokio::fs::File;
use tokio::time::Instant;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::Api;
use super::access::{Caller, client_closed};
use super::error::{ApiError, ApiResult};
use super::extract::{self, JobPath, JsonObject, Query, RunnerFleet, SandboxPath};
use super::spool::{SandboxAccess, Spool};
use super::wire::{Batch, Bytes, Job, TerminalSize};

/// Input of up to this size is held in memory, so that typing waits for no transfer.
const SMALL_INPUT_BYTES: u64 = 64 << 10;
/// The longest that one stream lasts, and so how long it outlives a token that is revoked.
const MAX_SECONDS: u32 = 3600;

pub(crate) fn routes() -> OpenApiRouter<Api> {
    OpenApiRouter::new()
        .routes(routes!(stream_job))
        .routes(routes!(send_input))
        .routes(routes!(resize_terminal))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct StreamQuery {
    /// How many bytes of all that was written to stdout to skip.
    #[serde(default)]
    #[param(maximum = 9_007_199_254_740_991_u64)]
    stdout_from: u64,
    /// The same for stderr.
    #[serde(default)]
    #[param(maximum = 9_007_199_254_740_991_u64)]
    stderr_from: u64,
    /// A name of your choice. The host holds output for it, for two minutes after it last read.
    #[param(value_type = Option<String>, pattern = "^[!-~]{1,128}$", nullable = false)]
    reader: Option<RequestId>,
    /// After how long the stream ends, if the job has not.
    #[param(maximum = 3600, default = 3600, nullable = false)]
    seconds: Option<u32>,
}

/// Follow a job's output as it is written.
///
/// Each line is a `Batch`, and one comes at least every 25 seconds. If the stream ends before a line that is `last`, ask again from that line's offsets.
#[utoipa::path(get, path = "/v1/sandboxes/{id}/jobs/{job}/stream", params(SandboxPath, JobPath, StreamQuery),
    responses((status = 200, description = "Lines of JSON", body = inline(Bytes), content_type = "application/x-ndjson")))]
async fn stream_job(
    State(api): State<Api>,
    Extension(caller): Extension<Caller>,
    RunnerFleet(fleet): RunnerFleet,
    SandboxPath(id): SandboxPath,
    JobPath(job): JobPath,
    Query(query): Query<StreamQuery>,
) -> ApiResult<Response> {
    let seconds = query.seconds.unwrap_or(MAX_SECONDS);
    if seconds > MAX_SECONDS || query.stdout_from.max(query.stderr_from) >> 53 > 0 {
        return Err(ApiError::invalid(format!(
            "seconds may be at most {MAX_SECONDS}, and an offset must be below 2^53"
        )));
    }
    let end = Instant::now() + Duration::from_secs(seconds.into());
    let from = Offsets {
        stdout: query.stdout_from,
        stderr: query.stderr_from,
    };
    let reader = (query.reader).unwrap_or_else(|| RequestId::from_random(fleet.world().random()));
    let mut follower = Follower::of(&fleet, &id, &job, reader.as_str(), from);
    // Only an error before the first line can set the status. A later one ends the stream, and the client's next request
    // gets it.
    let Some(first) = caller
        .while_connected(follower.next(end - Instant::now()))
        .await
    else {
        return Ok(client_closed());
    };
    let first = first?;
    let rest = stream::unfold(
        (follower, first.is_last()),
        move |(mut follower, is_over)| async move {
            let left = end - Instant::now();
            if is_over || left.is_zero() {
                return None;
            }
            let batch = follower.next(left).await.ok()?;
            let is_over = batch.is_last();
            Some((batch, (follower, is_over)))
        },
    );
    let batches = stream::iter([first]).chain(rest.take_until(api.service.clone().stopped()));
    let lines = batches.map(|batch: work::Batch| {
        let mut line = serde_json::to_vec(&Batch::from(batch)).expect("a batch is JSON");
        line.push(b'\n');
        Ok::<_, Infallible>(line)
    });
    // `x-accel-buffering` stops nginx from buffering the lines.
    let headers = [
        (header::CONTENT_TYPE.as_str(), "application/x-ndjson"),
        ("x-accel-buffering", "no"),
    ];
    Ok((headers, Body::from_stream(lines)).into_response())
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct InputQuery {
    /// How many bytes have been sent to this route, or with the command, before these.
    #[serde(default)]
    #[param(maximum = 104_857_600)]
    offset: u32,
    /// Whether the input ends with these.
    #[serde(default)]
    close: bool,
}

/// Send input to a job that was started with `open_stdin`, up to 100 MiB in all.
///
/// Bytes that the job has already are passed over, so a repeat does no harm. Input for a job that has ended is dropped.
#[utoipa::path(put, path = "/v1/sandboxes/{id}/jobs/{job}/stdin", params(SandboxPath, JobPath, InputQuery),
    request_body(content = inline(Bytes), content_type = "application/octet-stream"),
    responses((status = 200, description = "The job, ended or not", body = Job)))]
async fn send_input(
    State(api): State<Api>,
    target: SandboxAccess,
    JobPath(job): JobPath,
    Query(query): Query<InputQuery>,
    body: Body,
) -> ApiResult<Json<Job>> {
    let (offset, close) = (query.offset.into(), query.close);
    if offset > MAX_INPUT_BYTES {
        return Err(ApiError::invalid(format!(
            "offset may be at most {MAX_INPUT_BYTES}"
        )));
    }
    let job = if body
        .size_hint()
        .exact()
        .is_some_and(|it| it <= SMALL_INPUT_BYTES)
    {
        let mut bytes = Vec::new();
        extract::receive(body, SMALL_INPUT_BYTES, &mut bytes).await?;
        let input = Input::Bytes(&bytes);
        commands::send_input(&target.fleet, &target.id, &job, offset, input, close).await?
    } else {
        let spool = Spool::open(&api, target).await?;
        extract::receive(body, MAX_INPUT_BYTES, &mut File::create(&spool.file).await?).await?;
        let input = Input::File(&spool.file);
        commands::send_input(&spool.fleet, &spool.id, &job, offset, input, close).await?
    };
    Ok(Json(job.into()))
}

/// Set the size of a job's terminal.
#[utoipa::path(post, path = "/v1/sandboxes/{id}/jobs/{job}/resize", params(SandboxPath, JobPath), request_body = TerminalSize,
    responses((status = 200, description = "The job, ended or not", body = Job)))]
async fn resize_terminal(
    RunnerFleet(fleet): RunnerFleet,
    SandboxPath(id): SandboxPath,
    JobPath(job): JobPath,
    JsonObject(size): JsonObject<TerminalSize>,
) -> ApiResult<Json<Job>> {
    Ok(Json(
        commands::resize(&fleet, &id, &job, size.into())
            .await?
            .into(),
    ))
}
