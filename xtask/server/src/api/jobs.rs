//! The routes for commands.

use std::collections::BTreeMap;
use std::time::Duration;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use base64::prelude::{BASE64_STANDARD, Engine};
use onehost_core::model::ids::RequestId;
use onehost_core::sandbox::work::{self, Offsets};
use onehost_engine::sandbox::commands;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::Api;
use super::access::{Caller, client_closed};
use super::error::{ApiError, ApiResult};
use super::extract::{IdempotencyKey, JobPath, JsonObject, Query, RunnerFleet, SandboxPath};
use super::wire::{self, Job, Output, Signal, TerminalSize};

/// The longest long poll. Proxies commonly drop a connection that is idle for longer.
const MAX_WAIT_SECONDS: u32 = 60;

pub(crate) fn routes() -> OpenApiRouter<Api> {
    OpenApiRouter::new()
        .routes(routes!(exec))
        .routes(routes!(start_job, list_jobs))
        .routes(routes!(get_job))
        .routes(routes!(get_logs))
        .routes(routes!(kill_job))
}

/// A program and its arguments. No shell reads them, unless the program is one. No text may hold NUL.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Command {
    /// The first must not be empty.
    #[schema(min_items = 1)]
    argv: Vec<String>,
    /// A relative path starts at /workspace, which is the default.
    #[schema(min_length = 1, max_length = 1024, pattern = "^[^\\x00]+$")]
    cwd: Option<String>,
    /// Added to the image's own. A name must not be empty, or hold `=`.
    #[serde(default)]
    env: BTreeMap<String, String>,
    /// The default is 300 for `exec`, and no limit for a job.
    #[schema(minimum = 1, maximum = 604_800)]
    timeout_seconds: Option<u32>,
    /// Who runs it: a name or a number, and then perhaps a colon and a group. The default is root.
    #[schema(max_length = 100, pattern = "^[^:\\x00]+(:[^:\\x00]+)?$")]
    user: Option<String>,
    /// Its input, of up to 1 MiB, in base64.
    #[serde(default)]
    #[schema(
        content_encoding = "base64",
        pattern = "^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/][AQgw]==|[A-Za-z0-9+/]{2}[AEIMQUYcgkosw048]=)?$"
    )]
    stdin: String,
    /// Keeps its input open, for more to be sent to the job's `stdin`.
    #[serde(default)]
    open_stdin: bool,
    /// Gives it a terminal of this size. All its output is then stdout.
    terminal: Option<TerminalSize>,
}

impl TryFrom<Command> for work::Command {
    type Error = ApiError;

    fn try_from(command: Command) -> ApiResult<Self> {
        Ok(Self {
            argv: command.argv,
            cwd: command.cwd,
            env: command.env,
            timeout_seconds: command.timeout_seconds,
            user: command.user,
            stdin: (BASE64_STANDARD.decode(command.stdin))
                .map_err(|_| ApiError::invalid("stdin is not base64"))?,
            open_stdin: command.open_stdin,
            terminal: command.terminal.map(Into::into),
        })
    }
}

/// Run a command to its end.
///
/// It is a job like any other, and goes on if the connection is lost. A repeat with the same key gives the same result and runs nothing.
#[utoipa::path(post, path = "/v1/sandboxes/{id}/exec", params(SandboxPath, IdempotencyKey), request_body = Command, responses((status = 200, description = "It has ended, whatever its exit code", body = Output)))]
async fn exec(
    Extension(caller): Extension<Caller>,
    RunnerFleet(fleet): RunnerFleet,
    SandboxPath(id): SandboxPath,
    IdempotencyKey(request): IdempotencyKey,
    JsonObject(command): JsonObject<Command>,
) -> ApiResult<Response> {
    let mut command = work::Command::try_from(command)?;
    command
        .timeout_seconds
        .get_or_insert(work::DEFAULT_TIMEOUT_SECONDS);
    match caller
        .while_connected(commands::exec(&fleet, &id, &request, &command))
        .await
    {
        Some(output) => Ok(Output::from(output?).into_response()),
        None => {
            // The command may not have reached the host. If it has, starting it again does nothing.
            commands::start(&fleet, &id, &request, &command, None).await?;
            Ok(client_closed())
        }
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct StartQuery {
    /// Has the host hold all the output, from its first byte, for the stream that is read under this name.
    #[param(value_type = Option<String>, pattern = "^[!-~]{1,128}$", nullable = false)]
    reader: Option<RequestId>,
}

/// Start a command, and return at once.
///
/// It outlives the connection and the manager.
#[utoipa::path(post, path = "/v1/sandboxes/{id}/jobs", params(SandboxPath, IdempotencyKey, StartQuery), request_body = Command, responses((status = 201, description = "The job, or the one that this key has started before", body = Job)))]
async fn start_job(
    RunnerFleet(fleet): RunnerFleet,
    SandboxPath(id): SandboxPath,
    IdempotencyKey(request): IdempotencyKey,
    Query(query): Query<StartQuery>,
    JsonObject(command): JsonObject<Command>,
) -> ApiResult<(StatusCode, Json<Job>)> {
    let reader = query.reader.as_ref().map(RequestId::as_str);
    let job = commands::start(&fleet, &id, &request, &command.try_into()?, reader).await?;
    Ok((StatusCode::CREATED, Json(job.into())))
}

#[derive(Serialize, ToSchema)]
struct JobList {
    jobs: Vec<Job>,
}

/// List the jobs that the sandbox still keeps.
#[utoipa::path(get, path = "/v1/sandboxes/{id}/jobs", params(SandboxPath), responses((status = 200, description = "Oldest first", body = JobList)))]
async fn list_jobs(
    RunnerFleet(fleet): RunnerFleet,
    SandboxPath(id): SandboxPath,
) -> ApiResult<Json<JobList>> {
    let jobs = wire::all(commands::list(&fleet, &id).await?);
    Ok(Json(JobList { jobs }))
}

fn wait(seconds: u32) -> ApiResult<Duration> {
    match seconds {
        ..=MAX_WAIT_SECONDS => Ok(Duration::from_secs(seconds.into())),
        _ => Err(ApiError::invalid(format!(
            "wait_seconds may be at most {MAX_WAIT_SECONDS}"
        ))),
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct WaitQuery {
    /// How long to wait for it to end.
    #[serde(default)]
    #[param(maximum = 60)]
    wait_seconds: u32,
}

/// Show a job, or wait for its end.
#[utoipa::path(get, path = "/v1/sandboxes/{id}/jobs/{job}", params(SandboxPath, JobPath, WaitQuery), responses((status = 200, description = "The job, ended or not", body = Job)))]
async fn get_job(
    Extension(caller): Extension<Caller>,
    RunnerFleet(fleet): RunnerFleet,
    SandboxPath(id): SandboxPath,
    JobPath(job): JobPath,
    Query(query): Query<WaitQuery>,
) -> ApiResult<Response> {
    let waiting = commands::wait(&fleet, &id, &job, Some(wait(query.wait_seconds)?));
    let job = caller.while_connected(waiting).await.transpose()?;
    Ok(job.map_or_else(client_closed, |job| Json(Job::from(job)).into_response()))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct LogsQuery {
    /// How many bytes of stdout to skip.
    #[serde(default)]
    #[param(maximum = 16_777_216)]
    stdout_from: u32,
    /// How many bytes of stderr to skip.
    #[serde(default)]
    #[param(maximum = 16_777_216)]
    stderr_from: u32,
    /// How long to wait if there is nothing new. The answer may come sooner, and empty.
    #[serde(default)]
    #[param(maximum = 60)]
    wait_seconds: u32,
}

/// Read the stored copy of a job's output.
///
/// For more, ask again from the job's `stdout_bytes` and `stderr_bytes`. The job's `stream` has all of it, however long.
#[utoipa::path(get, path = "/v1/sandboxes/{id}/jobs/{job}/logs", params(SandboxPath, JobPath, LogsQuery), responses((status = 200, description = "The output so far", body = Output)))]
async fn get_logs(
    Extension(caller): Extension<Caller>,
    RunnerFleet(fleet): RunnerFleet,
    SandboxPath(id): SandboxPath,
    JobPath(job): JobPath,
    Query(query): Query<LogsQuery>,
) -> ApiResult<Response> {
    let from = Offsets {
        stdout: query.stdout_from.into(),
        stderr: query.stderr_from.into(),
    };
    if from.stdout.max(from.stderr) > work::MAX_OUTPUT_BYTES {
        return Err(ApiError::invalid(format!(
            "an offset may be at most {}",
            work::MAX_OUTPUT_BYTES
        )));
    }
    let waiting = commands::logs(&fleet, &id, &job, from, wait(query.wait_seconds)?);
    let output = caller.while_connected(waiting).await.transpose()?;
    Ok(output.map_or_else(client_closed, |output| Output::from(output).into_response()))
}

/// The default signal is `KILL`.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Kill {
    signal: Option<Signal>,
}

/// Signal a job, and give it a few seconds to end.
#[utoipa::path(post, path = "/v1/sandboxes/{id}/jobs/{job}/kill", params(SandboxPath, JobPath), request_body = Option<Kill>, responses((status = 200, description = "The job, ended or not", body = Job)))]
async fn kill_job(
    RunnerFleet(fleet): RunnerFleet,
    SandboxPath(id): SandboxPath,
    JobPath(job): JobPath,
    JsonObject(body): JsonObject<Kill>,
) -> ApiResult<Json<Job>> {
    let signal = body.signal.map(Into::into).unwrap_or_default();
    Ok(Json(
        commands::kill(&fleet, &id, &job, signal).await?.into(),
    ))
}
