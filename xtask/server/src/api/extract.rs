//! Reads a request. axum's own extractors are wrapped, so that their rejections are the API's errors.

use std::time::Duration;

use axum::body::Body;
use axum::extract::{FromRequest, FromRequestParts, RawPathParams, Request};
use axum::http::request::Parts;
use http_body_util::BodyExt;
use hyper::body::Body as _;
use onehost_core::model::ids::{JobId, RequestId, SandboxId};
use onehost_engine::Fleet;
use onehost_engine::sandbox::MemoryBudget;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::time::{Instant, timeout_at};

use super::Api;
use super::access::Caller;
use super::error::{ApiError, ApiResult, Code};

/// The largest JSON body is a command, with 2 MiB of arguments and 1 MiB of input, which JSON makes longer.
pub(crate) const MAX_JSON_BYTES: u64 = 8 << 20;
pub(crate) const KEY_HEADER: &str = "Idempotency-Key";
/// How long a transfer may take to begin, and may pause. It is the same as a request's head gets.
const GRACE: Duration = Duration::from_secs(30);
/// Low enough for a poor link. With no minimum, a client could keep a transfer's permit by sending a byte now and then.
const MIN_BYTES_PER_SECOND: u64 = 32 << 10;

/// How long a client gets to send or read this many bytes.
pub(crate) fn transfer_timeout(bytes: u64) -> Duration {
    GRACE + Duration::from_secs(bytes / MIN_BYTES_PER_SECOND)
}

/// Copies a body to `into`. It fails if the body is too large, too slow or cut short.
pub(crate) async fn receive(
    mut body: Body,
    max_bytes: u64,
    into: &mut (impl AsyncWrite + Unpin),
) -> ApiResult<()> {
    let too_large = || {
        ApiError::new(
            Code::TooLarge,
            format!("the body may have at most {max_bytes} bytes"),
        )
    };
    if body.size_hint().lower() > max_bytes {
        return Err(too_large());
    }
    let (begun, mut received) = (Instant::now(), 0);
    loop {
        let deadline = (begun + transfer_timeout(received)).min(Instant::now() + GRACE);
        let frame = (timeout_at(deadline, body.frame()).await)
            .map_err(|_| ApiError::new(Code::TooSlow, "the body stopped, or came too slowly"))?;
        let Some(frame) = frame else {
            return Ok(into.flush().await?);
        };
        let frame = frame.map_err(|_| ApiError::invalid("the body was cut short"))?;
        let bytes = frame.into_data().unwrap_or_default();
        received += bytes.len() as u64;
        if received > max_bytes {
            return Err(too_large());
        }
        into.write_all(&bytes).await?;
    }
}

/// A JSON object, whatever the `Content-Type`. No body is an empty object.
pub(crate) struct JsonObject<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequest<S> for JsonObject<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> ApiResult<Self> {
        if let Some(memory) = request
            .extensions()
            .get()
            .map(|it: &Caller| it.memory.clone())
        {
            let length = request.body().size_hint().exact();
            memory
                .reserve(length.unwrap_or(u64::MAX).min(MAX_JSON_BYTES))
                .await;
        }
        let mut bytes = Vec::new();
        receive(request.into_body(), MAX_JSON_BYTES, &mut bytes).await?;
        let bytes: &[u8] = if bytes.is_empty() { b"{}" } else { &bytes };
        // By itself serde would take a list for a struct.
        let object: serde_json::Map<_, _> = serde_json::from_slice(bytes).map_err(|error| {
            ApiError::invalid(format!("the body is not a JSON object: {error}"))
        })?;
        (serde_path_to_error::deserialize(serde_json::Value::Object(object)).map(Self))
            .map_err(|error| ApiError::invalid(format!("the body is wrong: {error}")))
    }
}

pub(crate) struct Query<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> ApiResult<Self> {
        // axum would replace the bytes, and so name another file.
        (percent_encoding::percent_decode_str(parts.uri.query().unwrap_or_default()).decode_utf8())
            .map_err(|_| ApiError::invalid("the query is not UTF-8"))?;
        match axum::extract::Query::try_from_uri(&parts.uri) {
            Ok(query) => Ok(Self(query.0)),
            Err(rejection) => Err(ApiError::invalid(rejection.body_text())),
        }
    }
}

/// Parses a path parameter. An id of the wrong form is `not_found`, since nothing has it.
async fn path_id<T: std::str::FromStr<Err: ToString>>(
    parts: &mut Parts,
    name: &str,
) -> ApiResult<T> {
    let missing = |why: String| ApiError::new(Code::NotFound, why);
    let parameters = (RawPathParams::from_request_parts(parts, &()).await)
        .map_err(|rejection| missing(rejection.body_text()))?;
    let text = parameters
        .iter()
        .find(|(key, _)| *key == name)
        .unwrap_or_default()
        .1;
    text.parse()
        .map_err(|error: T::Err| missing(error.to_string()))
}

pub(crate) struct SandboxPath(pub SandboxId);

impl<S: Sync> FromRequestParts<S> for SandboxPath {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> ApiResult<Self> {
        path_id(parts, "id").await.map(Self)
    }
}

pub(crate) struct JobPath(pub JobId);

impl<S: Sync> FromRequestParts<S> for JobPath {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> ApiResult<Self> {
        path_id(parts, "job").await.map(Self)
    }
}

/// The request's `Idempotency-Key`, or a random one if it has none.
pub(crate) struct IdempotencyKey(pub RequestId);

impl<S: Sync> FromRequestParts<S> for IdempotencyKey {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> ApiResult<Self> {
        let Some(given) = parts.headers.get(KEY_HEADER) else {
            let world = Caller::of(parts).fleet.world();
            return Ok(Self(RequestId::from_random(world.random())));
        };
        (String::from_utf8_lossy(given.as_bytes()).parse().map(Self))
            .map_err(|error| ApiError::invalid(format!("{KEY_HEADER}: {error}")))
    }
}

/// The caller's view of the fleet, with the credentials for work in a sandbox.
pub(crate) struct RunnerFleet(pub Fleet);

impl FromRequestParts<Api> for RunnerFleet {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, api: &Api) -> ApiResult<Self> {
        let fleet = &Caller::of(parts).fleet;
        let cloud = api.runner.cloud(fleet).await.map_err(|cause| {
            ApiError::unavailable("the manager cannot take the runner's role; its log says why")
                .because(cause)
        })?;
        Ok(Self(fleet.with_cloud(cloud)))
    }
}

#[cfg(test)]
mod tests {
    use tokio_util::io::ReaderStream;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_body_that_trickles_is_given_up_and_one_that_keeps_pace_is_not() {
        for (each_second, refusal) in [(1, Some(Code::TooSlow)), (MIN_BYTES_PER_SECOND, None)] {
            let (mut client, server) = tokio::io::duplex(1 << 20);
            tokio::spawn(async move {
                for _ in 0..100 {
                    let _ = client.write_all(&vec![0; each_second as usize]).await;
                    tokio::time::sleep(Duration::from_secs(1)).await;
                }
            });
            let body = Body::from_stream(ReaderStream::new(server));
            let result = receive(body, u64::MAX, &mut Vec::new()).await;
            assert_eq!(result.err().map(|error| error.code()), refusal);
        }
    }
}
