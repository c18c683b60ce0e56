//! A client of a manager's HTTP API, at `ONEHOST_URL` and with `ONEHOST_TOKEN`.

use std::path::Path;
use std::time::Duration;

use onehost_core::model::ids::RequestId;
use reqwest::header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderMap, RETRY_AFTER};
use reqwest::{Client, Method, Response, Url};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::fs::File;
use tokio::io::AsyncWriteExt;

use crate::exit::Failure;
use crate::http::{client_for, root_cause};
use crate::system::System;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// What the pauses between the tries of one call may add up to. It covers a manager's restart.
const RETRY_BUDGET: Duration = Duration::from_secs(60);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// The longest that a manager is silent over a call: a claim that launches a host, or the largest transfer.
const READ_TIMEOUT: Duration = Duration::from_secs(30 * 60);

#[derive(Clone)]
pub(crate) struct ApiClient {
    http: Client,
    base: Url,
    token: String,
}

/// One call, which can be sent again.
pub(crate) struct Call<'a> {
    method: Method,
    path: String,
    query: Vec<(&'static str, String)>,
    key: Option<&'a RequestId>,
    body: Body<'a>,
    retry_budget: Duration,
}

/// What a call sends.
pub(crate) enum Body<'a> {
    None,
    Json(Value),
    Bytes(&'a [u8]),
    /// With its media type.
    File(&'a Path, &'static str),
}

impl<'a> Call<'a> {
    /// `path` follows `/v1/sandboxes`.
    pub(crate) fn new(method: Method, path: String) -> Self {
        Self::to_route(method, format!("/sandboxes{path}"))
    }

    /// `path` follows `/v1`.
    pub(crate) fn to_route(method: Method, path: String) -> Self {
        Self {
            method,
            path,
            query: Vec::new(),
            key: None,
            body: Body::None,
            retry_budget: RETRY_BUDGET,
        }
    }

    pub(crate) fn query(mut self, name: &'static str, value: Option<impl ToString>) -> Self {
        self.query
            .extend(value.map(|value| (name, value.to_string())));
        self
    }

    pub(crate) fn key(self, key: &'a RequestId) -> Self {
        Self {
            key: Some(key),
            ..self
        }
    }

    pub(crate) fn body(self, body: Body<'a>) -> Self {
        Self { body, ..self }
    }

    /// It is not tried again.
    pub(crate) fn once(self) -> Self {
        Self {
            retry_budget: Duration::ZERO,
            ..self
        }
    }
}

/// A try that failed. If it may pass, this has the pause that the manager asked for.
struct FailedAttempt(Failure, Option<Duration>);

impl ApiClient {
    /// `None` if `ONEHOST_URL` is not set.
    pub(crate) fn of(system: &dyn System) -> Result<Option<Self>, Failure> {
        let variable =
            |name| Some(system.variable(name)?.trim().to_owned()).filter(|it| !it.is_empty());
        let Some(url) = variable("ONEHOST_URL") else {
            return Ok(None);
        };
        let is_sound = |url: &Url| {
            matches!(url.scheme(), "http" | "https")
                && url.username().is_empty()
                && url.password().or(url.query()).or(url.fragment()).is_none()
        };
        // Neither is quoted, in case it holds a secret.
        let base = Url::parse(&url).ok().filter(is_sound).ok_or_else(|| {
            Failure::usage("ONEHOST_URL must start with http:// or https://, and have no user, query or fragment")
        })?;
        let token =
            variable("ONEHOST_TOKEN").filter(|it| it.bytes().all(|it| it.is_ascii_graphic()));
        let token = token.ok_or_else(|| {
            Failure::usage("ONEHOST_URL is set, but ONEHOST_TOKEN holds no token")
                .hint("`onehost token create` makes one")
        })?;
        let http = client_for(&base)
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(READ_TIMEOUT);
        let http = http.build().map_err(|error| {
            Failure::failed(format!("cannot speak HTTPS: {}", root_cause(&error)))
        })?;
        Ok(Some(Self { http, base, token }))
    }

    /// Sends a call whose answer is JSON.
    pub(crate) async fn json<T: DeserializeOwned>(&self, call: Call<'_>) -> Result<T, Failure> {
        let read =
            async |response: Response| response.bytes().await.map_err(|error| self.lost(&error));
        parse(&self.send(&call, read).await?)
    }

    /// Sends a call, and gives the answer with its body unread.
    pub(crate) async fn open(&self, call: Call<'_>) -> Result<Response, Failure> {
        self.send(&call, async |response| Ok(response)).await
    }

    /// Sends a call, writes the answer's body to a file, and gives its headers.
    pub(crate) async fn save(&self, call: Call<'_>, path: &Path) -> Result<HeaderMap, Failure> {
        let cannot = |error| FailedAttempt(Failure::io("write", path, &error), None);
        let read = async |mut response: Response| {
            let mut file = File::create(path).await.map_err(cannot)?;
            while let Some(piece) = response.chunk().await.map_err(|error| self.lost(&error))? {
                file.write_all(&piece).await.map_err(cannot)?;
            }
            file.flush().await.map_err(cannot)?;
            Ok(response.headers().clone())
        };
        self.send(&call, read).await
    }

    /// `read` is part of each try, so an answer that breaks off is asked for again.
    async fn send<T>(
        &self,
        call: &Call<'_>,
        read: impl AsyncFn(Response) -> Result<T, FailedAttempt>,
    ) -> Result<T, Failure> {
        let (mut pause, mut paused) = (FIRST_PAUSE, Duration::ZERO);
        loop {
            let (failure, asked) = match async { read(self.attempt(call).await?).await }.await {
                Ok(answer) => return Ok(answer),
                Err(FailedAttempt(failure, None)) => return Err(failure),
                Err(FailedAttempt(failure, Some(asked))) => (failure, asked),
            };
            paused += asked + pause;
            if paused > call.retry_budget {
                return Err(failure);
            }
            if pause == FIRST_PAUSE {
                tracing::info!("{}; trying again", failure.cause);
            }
            tokio::time::sleep(asked + pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    async fn attempt(&self, call: &Call<'_>) -> Result<Response, FailedAttempt> {
        let mut url = self.base.clone();
        url.set_path(&format!(
            "{}/v1{}",
            self.base.path().trim_end_matches('/'),
            call.path
        ));
        for (name, value) in &call.query {
            url.query_pairs_mut().append_pair(name, value);
        }
        let mut request = self
            .http
            .request(call.method.clone(), url)
            .bearer_auth(&self.token);
        if let Some(key) = call.key {
            request = request.header("idempotency-key", key.as_str());
        }
        request = match &call.body {
            Body::None => request,
            Body::Json(json) => request.json(json),
            Body::Bytes(bytes) => (request.header(CONTENT_TYPE, "application/octet-stream"))
                .header(CONTENT_LENGTH, bytes.len())
                .body(bytes.to_vec()),
            Body::File(path, media) => {
                let cannot = |error| FailedAttempt(Failure::io("read", path, &error), None);
                let file = File::open(path).await.map_err(cannot)?;
                let length = file.metadata().await.map_err(cannot)?.len();
                (request
                    .header(CONTENT_TYPE, *media)
                    .header(CONTENT_LENGTH, length))
                .body(file)
            }
        };
        let response = request.send().await.map_err(|error| self.lost(&error))?;
        match response.status().is_success() {
            true => Ok(response),
            false => Err(self.refusal(response).await),
        }
    }

    fn lost(&self, error: &reqwest::Error) -> FailedAttempt {
        let cause = root_cause(error);
        let failure = Failure::failed(format!(
            "the manager at {} gave no answer: {cause}",
            self.base
        ));
        let may_pass = !cause.contains("certificate");
        let hint = match may_pass {
            true => "check ONEHOST_URL",
            false => {
                "check the name in ONEHOST_URL; for a private certificate authority, set SSL_CERT_FILE"
            }
        };
        FailedAttempt(
            failure.uncertain().hint(hint),
            may_pass.then_some(Duration::ZERO),
        )
    }

    async fn refusal(&self, response: Response) -> FailedAttempt {
        let status = response.status();
        let asked = (response.headers().get(RETRY_AFTER))
            .and_then(|it| it.to_str().ok()?.parse::<u16>().ok());
        let body: Value = response.json().await.unwrap_or_default();
        let field = |name| {
            Some(
                body["error"][name]
                    .as_str()?
                    .replace(&self.token, "[token]"),
            )
        };
        let code = field("code").unwrap_or_default();
        let cause = field("message")
            .unwrap_or_else(|| format!("{} answered {status}; is it onehost's API?", self.base));
        let mut failure = match status.as_u16() {
            400 | 404 | 413 if !code.is_empty() => Failure::usage(cause),
            403 if code == "permission_denied" => Failure::usage(cause),
            500.. => Failure::failed(cause).uncertain(),
            _ => Failure::failed(cause),
        };
        failure.hint = field("hint");
        // The API's own 502 is a host's answer. One from a proxy in front of it is a manager that is away.
        let may_pass = matches!(status.as_u16(), 408 | 429 | 502..=504) && code != "failed";
        FailedAttempt(
            failure,
            may_pass.then(|| Duration::from_secs(asked.unwrap_or(0).into())),
        )
    }
}

/// Reads an answer of the API's.
pub(crate) fn parse<T: DeserializeOwned>(json: &[u8]) -> Result<T, Failure> {
    serde_json::from_slice(json).map_err(|error| {
        Failure::failed(format!(
            "the answer from ONEHOST_URL is not one that onehost's API gives: {error}"
        ))
        .hint("check the URL, and that the manager is of this release")
    })
}
