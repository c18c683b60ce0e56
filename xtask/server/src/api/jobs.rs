//! Commands in a sandbox.

use std::collections::BTreeMap;
use std::time::Duration;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use onehost_core::sandbox::work::{self, Offsets};
use onehost_engine::sandbox::commands;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::Api;
use super::error::{ApiError, Reply};
use super::extract::{AsRunner, InSandbox, Key, Object, OfJob, Query};
use super::gate::{Caller, abandoned};
use super::wire::{self, Job, Output, Signal};

const LONGEST_WAIT_SECONDS: u32 = 60;

pub fn routes() -> OpenApiRouter<Api> {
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
}

impl From<Command> for work::Command {
    fn from(
        Command {
            argv,
            cwd,
            env,
            timeout_seconds,
        }: Command,
    ) -> Self {
        Self {
            argv,
            cwd,
            env,
            timeout_seconds,
        }
    }
}

/// Run a command to its end.
///
/// It is a job like any other, and goes on if the connection is lost. A repeat with the same key gives the same result and runs nothing.
#[utoipa::path(post, path = "/v1/sandboxes/{id}/exec", params(InSandbox, Key), request_body = Command, responses((status = 200, description = "It has ended, whatever its exit code", body = Output)))]
async fn exec(
    Extension(caller): Extension<Caller>,
    AsRunner(fleet): AsRunner,
    InSandbox(id): InSandbox,
    Key(request): Key,
    Object(command): Object<Command>,
) -> Reply<Response> {
    let mut command = work::Command::from(command);
    command
        .timeout_seconds
        .get_or_insert(work::DEFAULT_TIMEOUT_SECONDS);
    match caller
        .while_there(commands::exec(&fleet, &id, &request, &command))
        .await
    {
        Some(output) => Ok(Output::from(output?).into_response()),
        None => {
            // Whether or not it had reached the host, it now has, and once.
            commands::start(&fleet, &id, &request, &command).await?;
            Ok(abandoned())
        }
    }
}

/// Start a command, and return at once.
///
/// It outlives the connection and the manager.
#[utoipa::path(post, path = "/v1/sandboxes/{id}/jobs", params(InSandbox, Key), request_body = Command, responses((status = 201, description = "The job, or the one that this key has started before", body = Job)))]
async fn start_job(
    AsRunner(fleet): AsRunner,
    InSandbox(id): InSandbox,
    Key(request): Key,
    Object(command): Object<Command>,
) -> Reply<(StatusCode, Json<Job>)> {
    let job = commands::start(&fleet, &id, &request, &command.into()).await?;
    Ok((StatusCode::CREATED, Json(job.into())))
}

#[derive(Serialize, ToSchema)]
struct JobList {
    jobs: Vec<Job>,
}

/// List the jobs that the sandbox still keeps.
#[utoipa::path(get, path = "/v1/sandboxes/{id}/jobs", params(InSandbox), responses((status = 200, description = "Oldest first", body = JobList)))]
async fn list_jobs(AsRunner(fleet): AsRunner, InSandbox(id): InSandbox) -> Reply<Json<JobList>> {
    let jobs = wire::all(commands::list(&fleet, &id).await?);
    Ok(Json(JobList { jobs }))
}

fn wait(seconds: u32) -> Reply<Duration> {
    match seconds {
        ..=LONGEST_WAIT_SECONDS => Ok(Duration::from_secs(seconds.into())),
        _ => Err(ApiError::invalid(format!(
            "wait_seconds may be at most {LONGEST_WAIT_SECONDS}"
        ))),
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct Waiting {
    /// How long to wait for it to end.
    #[serde(default)]
    #[param(maximum = 60)]
    wait_seconds: u32,
}

/// Show a job, or wait for its end.
#[utoipa::path(get, path = "/v1/sandboxes/{id}/jobs/{job}", params(InSandbox, OfJob, Waiting), responses((status = 200, description = "The job, ended or not", body = Job)))]
async fn get_job(
    Extension(caller): Extension<Caller>,
    AsRunner(fleet): AsRunner,
    InSandbox(id): InSandbox,
    OfJob(job): OfJob,
    Query(asked): Query<Waiting>,
) -> Reply<Response> {
    let waiting = commands::wait(&fleet, &id, &job, Some(wait(asked.wait_seconds)?));
    let job = caller.while_there(waiting).await.transpose()?;
    Ok(job.map_or_else(abandoned, |job| Json(Job::from(job)).into_response()))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct Reading {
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

/// Read a job's output.
///
/// To follow it, ask again from the job's `stdout_bytes` and `stderr_bytes` until it is no longer running.
#[utoipa::path(get, path = "/v1/sandboxes/{id}/jobs/{job}/logs", params(InSandbox, OfJob, Reading), responses((status = 200, description = "The output so far", body = Output)))]
async fn get_logs(
    Extension(caller): Extension<Caller>,
    AsRunner(fleet): AsRunner,
    InSandbox(id): InSandbox,
    OfJob(job): OfJob,
    Query(asked): Query<Reading>,
) -> Reply<Response> {
    let from = Offsets {
        stdout: asked.stdout_from.into(),
        stderr: asked.stderr_from.into(),
    };
    if from.stdout.max(from.stderr) > work::MAX_OUTPUT_BYTES {
        return Err(ApiError::invalid(format!(
            "an offset may be at most {}",
            work::MAX_OUTPUT_BYTES
        )));
    }
    let waiting = commands::logs(&fleet, &id, &job, from, wait(asked.wait_seconds)?);
    let output = caller.while_there(waiting).await.transpose()?;
    Ok(output.map_or_else(abandoned, |output| Output::from(output).into_response()))
}

/// The default signal is `KILL`.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Kill {
    signal: Option<Signal>,
}

/// Signal a job, and give it a few seconds to end.
#[utoipa::path(post, path = "/v1/sandboxes/{id}/jobs/{job}/kill", params(InSandbox, OfJob), request_body = Option<Kill>, responses((status = 200, description = "The job, ended or not", body = Job)))]
async fn kill_job(
    AsRunner(fleet): AsRunner,
    InSandbox(id): InSandbox,
    OfJob(job): OfJob,
    Object(asked): Object<Kill>,
) -> Reply<Json<Job>> {
    let signal = asked.signal.map(Into::into).unwrap_or_default();
    Ok(Json(
        commands::kill(&fleet, &id, &job, signal).await?.into(),
    ))
}
