//! The one shape of a refusal.

use std::time::Duration;

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use onehost_engine::Error;
use serde::Serialize;
use utoipa::ToSchema;

use crate::rates;

pub type Reply<T> = Result<T, ApiError>;

/// What went wrong, for programs. Each has one status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = ErrorCode)]
pub enum Code {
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
}

impl Code {
    pub fn status(self) -> StatusCode {
        match self {
            Self::InvalidRequest => StatusCode::BAD_REQUEST,
            Self::Unauthorized => StatusCode::UNAUTHORIZED,
            Self::QuotaExceeded => StatusCode::FORBIDDEN,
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
pub struct ErrorBody {
    error: Problem,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Problem {
    code: Code,
    message: String,
    /// What to do about it.
    #[schema(required)]
    hint: Option<String>,
}

#[derive(Clone, Debug)]
pub struct ApiError {
    problem: Problem,
    retry_after: Option<Duration>,
    /// For the log alone. The message is never logged, since it may quote the request.
    pub cause: Option<String>,
}

impl ApiError {
    pub fn new(code: Code, message: impl AsRef<str>) -> Self {
        let message = message.as_ref().chars().take(1000).collect();
        Self {
            problem: Problem {
                code,
                message,
                hint: None,
            },
            retry_after: None,
            cause: None,
        }
    }

    pub fn invalid(message: impl AsRef<str>) -> Self {
        Self::new(Code::InvalidRequest, message).hint("see /openapi.json")
    }

    pub fn limited(message: impl AsRef<str>, wait: Duration) -> Self {
        Self {
            retry_after: Some(wait),
            ..Self::new(Code::RateLimited, message).hint("wait for as long as Retry-After says")
        }
    }

    pub fn unavailable(message: &str) -> Self {
        Self {
            retry_after: Some(Duration::from_secs(4)),
            ..Self::new(Code::Unavailable, message).hint("try again, with the same Idempotency-Key")
        }
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.problem.hint = Some(hint.into());
        self
    }

    pub fn because(self, cause: impl ToString) -> Self {
        Self {
            cause: Some(cause.to_string()),
            ..self
        }
    }

    pub fn code(&self) -> Code {
        self.problem.code
    }
}

impl From<Error> for ApiError {
    fn from(error: Error) -> Self {
        let told = |code| {
            let mut told = Self::new(code, error.to_string());
            told.problem.hint = error.hint().filter(|hint| !hint.is_empty());
            told
        };
        match &error {
            Error::Usage { .. } => told(Code::InvalidRequest),
            Error::Missing { .. } => told(Code::NotFound),
            Error::Conflict { .. } => told(Code::Conflict),
            Error::TooLarge { .. } => told(Code::TooLarge),
            Error::OverQuota { .. } => told(Code::QuotaExceeded),
            Error::NoHostReady => told(Code::NoCapacity).hint("try again, or leave out warm_only"),
            // Why not is about the whole pool, and so about other owners.
            Error::NoCapacity { .. } => Self::new(Code::NoCapacity, "the pool has no host to give")
                .hint("try again later, or ask the fleet's operator")
                .because(&error),
            Error::Failed { .. } => told(Code::Failed).because(&error),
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
        let body = Json(ErrorBody {
            error: self.problem.clone(),
        });
        let mut response = (self.code().status(), body).into_response();
        let headers = response.headers_mut();
        if let Some(wait) = self.retry_after {
            headers.insert(header::RETRY_AFTER, rates::seconds(wait).into());
        }
        if self.code() == Code::Unauthorized {
            headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response.extensions_mut().insert(self);
        response
    }
}
