//! Requests to the user's own URLs. A URL is a secret, so nothing here can print one.

use std::time::Duration;

use onehost_engine::pool::alerts::Webhook;
use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use reqwest::{Response, StatusCode, Url};

use crate::exit::Failure;
use crate::http::{client_for, root_cause};
use crate::system::System;

/// For each attempt. With the pauses, a receiver that never answers costs a job under a minute.
const TIMEOUT: Duration = Duration::from_secs(10);
/// The seconds before each further attempt. They are few, since the next run, or the manager, posts anew.
const PAUSES: [u64; 3] = [1, 2, 4];
/// The most seconds that `Retry-After` is obeyed for, so that a receiver cannot hold the job.
const LONGEST_PAUSE: u64 = 30;

/// The value of `--webhook` or `--ping`.
pub(crate) struct SecretUrl {
    option: &'static str,
    url: Url,
}

impl SecretUrl {
    /// The URL of `--webhook`, or else of its variable.
    pub(crate) fn webhook(
        system: &dyn System,
        given: Option<&str>,
    ) -> Result<Option<Self>, Failure> {
        Self::parse(
            "--webhook",
            given.or(system.variable("ONEHOST_WEBHOOK").as_deref()),
        )
    }

    /// The URL of `--ping`, or else of its variable.
    pub(crate) fn ping(system: &dyn System, given: Option<&str>) -> Result<Option<Self>, Failure> {
        Self::parse(
            "--ping",
            given.or(system.variable("ONEHOST_PING").as_deref()),
        )
    }

    /// Empty text is none, since that is what a CI system gives for a secret that is not set.
    fn parse(option: &'static str, text: Option<&str>) -> Result<Option<Self>, Failure> {
        let Some(text) = text.map(str::trim).filter(|text| !text.is_empty()) else {
            return Ok(None);
        };
        let url = parse_strictly(text).ok_or_else(|| {
            Failure::usage(format!("the value of {option} is not an HTTP or HTTPS URL")).hint(
                "it is not shown, being a secret; look for quotes, spaces or a missing https://",
            )
        })?;
        Ok(Some(Self { option, url }))
    }

    /// The URL for installed managers, which can connect only to port 443. It is stored in the account, so it has a
    /// variable of its own, and one that was set for `check` is never taken for it.
    pub(crate) fn for_managers(
        system: &dyn System,
        given: Option<&str>,
    ) -> Result<Option<String>, Failure> {
        let variable = system.variable("ONEHOST_MANAGER_WEBHOOK");
        let Some(Self { url, option }) = Self::parse("--webhook", given.or(variable.as_deref()))?
        else {
            return Ok(None);
        };
        match (url.scheme(), url.port()) {
            ("https", None) => Ok(Some(url.into())),
            _ => Err(
                Failure::usage("installed managers can post only by HTTPS to port 443")
                    .hint(format!("give {option} such a URL")),
            ),
        }
    }

    /// A POST of `json`, or without it a GET. Only a 2xx counts: a redirect could lead the result anywhere.
    pub(crate) async fn deliver(&self, json: Option<String>) -> Result<(), Failure> {
        let mut pauses = PAUSES.into_iter();
        loop {
            let attempt = tokio::time::timeout(TIMEOUT, self.send(json.clone())).await;
            let (why, asked) = match attempt {
                Ok(Ok(reply)) if reply.status().is_success() => return Ok(()),
                Ok(Ok(reply)) => (format!("it answered {}", reply.status()), pause_for(&reply)),
                Ok(Err(why)) => (why, Some(0)),
                Err(_) => (format!("it did not answer in {TIMEOUT:?}"), Some(0)),
            };
            let why = format!("the URL of {} was not reached: {why}", self.option);
            let Some((asked, pause)) = asked.zip(pauses.next()) else {
                return Err(Failure::failed(why));
            };
            tracing::debug!("{why}; trying again");
            tokio::time::sleep(Duration::from_secs(asked.clamp(pause, LONGEST_PAUSE))).await;
        }
    }

    /// The URL's user and password become basic authentication. The reply's body is never read, so
    /// it can be of any length.
    async fn send(&self, json: Option<String>) -> Result<Response, String> {
        let client = client_for(&self.url).build().map_err(|error| {
            format!(
                "this machine trusts no certificate authority: {}",
                self.cause_of(error)
            )
        })?;
        let request = match json {
            Some(json) => (client.post(self.url.clone()))
                .header(CONTENT_TYPE, "application/json")
                .body(json),
            None => client.get(self.url.clone()),
        };
        request.send().await.map_err(|error| self.cause_of(error))
    }

    /// The innermost cause, without the host. A certificate's error names that, and for some
    /// services it is the secret part.
    fn cause_of(&self, error: reqwest::Error) -> String {
        let cause = root_cause(&error.without_url());
        let host = self.url.host_str().unwrap_or_default();
        cause.replace(host.trim_matches(['[', ']']), "<host>")
    }
}

#[async_trait::async_trait]
impl Webhook for SecretUrl {
    async fn post(&self, body: String) -> Result<(), String> {
        self.deliver(Some(body)).await.map_err(|it| it.cause)
    }
}

/// `Url` repairs text as a browser does, which could send a mistyped secret to another host.
fn parse_strictly(text: &str) -> Option<Url> {
    let url = Url::parse(text).ok()?;
    let (scheme, rest) = text.split_once("://")?;
    let is_sound = matches!(url.scheme(), "http" | "https")
        && scheme.eq_ignore_ascii_case(url.scheme())
        && !rest.starts_with('/')
        && !rest.split(['/', '?', '#']).next()?.contains('\\')
        && !rest.contains(|c: char| c.is_whitespace() || c.is_control());
    is_sound.then_some(url)
}

/// The seconds that a refusal asks for, or `None` if asking again would not help.
fn pause_for(reply: &Response) -> Option<u64> {
    let status = reply.status();
    let transient = [StatusCode::REQUEST_TIMEOUT, StatusCode::TOO_MANY_REQUESTS];
    let header = reply.headers().get(RETRY_AFTER);
    let asked = header.and_then(|value| value.to_str().ok()?.parse().ok());
    (status.is_server_error() || transient.contains(&status)).then(|| asked.unwrap_or(0))
}
