//! The API's error type, and how the engine's errors map to it.

use std::time::Duration;

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use onehost_core::sandbox::work::wire::ProblemKind;
use onehost_engine::Error;
use serde::Serialize;
use utoipa::ToSchema;

use crate::rate_limit;

/// A message may quote the request, which can be a megabyte long.
const MAX_MESSAGE_CHARACTERS: usize = 1000;

/// How long a client is told to wait for a transfer to end or for a manager to restart.
pub(crate) const RETRY_AFTER: Duration = Duration::from_secs(4);

pub(crate) type ApiResult<T> = Result<T, ApiError>;

/// What went wrong, for programs. Each has one status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[schema(as = ErrorCode)]
pub(crate) enum Code {
    InvalidRequest,
    Unauthorized,
    QuotaExceeded,
    NotFound,
    MethodNotAllowed,
    TooSlow,
    Conflict,
    NoCapacity,
    TooLarge,
    RateLimited,
    Internal,
    Failed,
    Unavailable,
    IsAFolder,
    NotAFolder,
    NotAFile,
    PermissionDenied,
    NoSuchUser,
}

impl Code {
    pub(crate) fn status(self) -> StatusCode {
        match self {
            Self::InvalidRequest
            | Self::IsAFolder
            | Self::NotAFolder
            | Self::NotAFile
            | Self::NoSuchUser => StatusCode::BAD_REQUEST,
            Self::Unauthorized => StatusCode::UNAUTHORIZED,
            Self::QuotaExceeded | Self::PermissionDenied => StatusCode::FORBIDDEN,
            Self::NotFound => StatusCode::NOT_FOUND,
            Self::MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
            Self::TooSlow => StatusCode::REQUEST_TIMEOUT,
            Self::Conflict | Self::NoCapacity => StatusCode::CONFLICT,
            Self::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::RateLimited => StatusCode::TOO_MANY_REQUESTS,
            Self::Internal => StatusCode::INTERNAL_SERVER_ERROR,
            Self::Failed => StatusCode::BAD_GATEWAY,
            Self::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        }
    }
}

#[derive(Serialize, ToSchema)]
pub(crate) struct ErrorBody {
    error: Problem,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub(crate) struct Problem {
    pub code: Code,
    pub message: String,
    /// What to do about it.
    #[schema(required)]
    pub hint: Option<String>,
    /// Linux's name for an error about a path in the sandbox, such as `ENOENT`. It tells a missing file from a missing sandbox.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub errno: Option<&'static str>,
}

/// The code and the errno of what a sandbox's own files or users did not allow.
fn in_sandbox(kind: ProblemKind) -> (Code, Option<&'static str>) {
    match kind {
        ProblemKind::NoSuchFile => (Code::NotFound, Some("ENOENT")),
        ProblemKind::NoSpace => (Code::TooLarge, Some("ENOSPC")),
        ProblemKind::IsAFolder => (Code::IsAFolder, Some("EISDIR")),
        ProblemKind::NotAFolder => (Code::NotAFolder, Some("ENOTDIR")),
        ProblemKind::NotAFile => (Code::NotAFile, Some("EINVAL")),
        ProblemKind::PermissionDenied => (Code::PermissionDenied, Some("EACCES")),
        ProblemKind::NoSuchUser => (Code::NoSuchUser, None),
        _ => (Code::Failed, None),
    }
}

#[derive(Clone, Debug)]
pub(crate) struct ApiError {
    pub problem: Problem,
    retry_after: Option<Duration>,
    /// For the log alone. The message is never logged, since it may quote the request.
    pub cause: Option<String>,
}

impl ApiError {
    pub(crate) fn new(code: Code, message: impl AsRef<str>) -> Self {
        let message = message.as_ref().into();
        Self {
            problem: Problem {
                code,
                message,
                hint: None,
                errno: None,
            },
            retry_after: None,
            cause: None,
        }
    }

    pub(crate) fn invalid(message: impl AsRef<str>) -> Self {
        Self::new(Code::InvalidRequest, message).hint("see /openapi.json")
    }

    pub(crate) fn limited(message: impl AsRef<str>, wait: Duration) -> Self {
        Self {
            retry_after: Some(wait),
            ..Self::new(Code::RateLimited, message).hint("wait for as long as Retry-After says")
        }
    }

    pub(crate) fn unavailable(message: &str) -> Self {
        Self {
            retry_after: Some(RETRY_AFTER),
            ..Self::new(Code::Unavailable, message).hint("try again, with the same Idempotency-Key")
        }
    }

    pub(crate) fn hint(mut self, hint: impl Into<String>) -> Self {
        self.problem.hint = Some(hint.into());
        self
    }

    pub(crate) fn because(self, cause: impl ToString) -> Self {
        Self {
            cause: Some(cause.to_string()),
            ..self
        }
    }

    /// `error` in full, as the fleet's operator may see it.
    pub(crate) fn unredacted(error: &Error) -> Self {
        let (own_code, errno) = match error {
            Error::InSandbox { kind, .. } => in_sandbox(*kind),
            _ => (Code::Unavailable, None),
        };
        let code = match error {
            Error::Usage { .. } => Code::InvalidRequest,
            Error::Missing { .. } => Code::NotFound,
            Error::Conflict { .. } => Code::Conflict,
            Error::TooLarge { .. } => Code::TooLarge,
            Error::OverQuota { .. } => Code::QuotaExceeded,
            Error::NoHostReady | Error::NoCapacity { .. } | Error::FleetFailure { .. } => {
                Code::NoCapacity
            }
            Error::Failed { .. } | Error::Unanswered { .. } => Code::Failed,
            _ => own_code,
        };
        let mut full = Self::new(code, error.to_string());
        full.problem.errno = errno;
        full.problem.hint = error.hint().filter(|hint| !hint.is_empty());
        full
    }

    pub(crate) fn code(&self) -> Code {
        self.problem.code
    }
}

/// An error as a token's owner may see it. What is left out goes to the log.
impl From<Error> for ApiError {
    fn from(error: Error) -> Self {
        let full = Self::unredacted(&error);
        match &error {
            Error::Usage { .. }
            | Error::Missing { .. }
            | Error::Conflict { .. }
            | Error::TooLarge { .. }
            | Error::InSandbox { .. }
            | Error::OverQuota { .. } => full,
            Error::NoHostReady => full.hint("try again, or leave out warm_only"),
            // The reason describes the whole pool, and so other owners.
            Error::NoCapacity { .. } => Self::new(Code::NoCapacity, "the pool has no host to give")
                .hint("try again later, or ask the fleet's operator")
                .because(&error),
            Error::FleetFailure { check, .. } => Self::new(
                Code::NoCapacity,
                format!("no host is handed out while the fleet fails {check}"),
            )
            .hint("ask the fleet's operator; running sandboxes are not affected")
            .because(&error),
            Error::Failed { .. } | Error::Unanswered { .. } => full.because(&error),
            // AWS's messages name the account's roles and resources.
            _ => {
                Self::unavailable("the manager could not finish a request to AWS; its log says why")
                    .because(&error)
            }
        }
    }
}

impl From<std::io::Error> for ApiError {
    fn from(error: std::io::Error) -> Self {
        Self::unavailable("the manager cannot hold the transfer on its disk").because(error)
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let mut error = self.problem.clone();
        error.message = error.message.chars().take(MAX_MESSAGE_CHARACTERS).collect();
        let body = Json(ErrorBody { error });
        let mut response = (self.code().status(), body).into_response();
        let headers = response.headers_mut();
        if let Some(wait) = self.retry_after {
            headers.insert(header::RETRY_AFTER, rate_limit::retry_after(wait).into());
        }
        if self.code() == Code::Unauthorized {
            headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response.extensions_mut().insert(self);
        response
    }
}
