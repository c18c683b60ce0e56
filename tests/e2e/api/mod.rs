//! The HTTP API and previews, on replay hosts. Real commands and files are in `guests`.

mod limits;
mod listeners;
pub mod memory;
mod owners;
mod previews;
mod upstream;
mod work;

use reqwest::header::HeaderMap;
use serde_json::{Value, json};

use crate::harness::{Site, text};
use crate::managers::Manager;

impl Site {
    pub fn token_of(&self, owner: &str) -> String {
        self.ok(&format!("token create --owner {owner}"))
            .stdout
            .trim_end()
            .to_owned()
    }
}

/// Somebody who talks to one listener.
#[derive(Clone)]
pub struct Client<'a> {
    site: &'a Site,
    address: String,
    headers: Vec<(String, String)>,
}

#[derive(Debug)]
struct Answer {
    status: u16,
    headers: HeaderMap,
    body: String,
}

impl<'a> Client<'a> {
    fn of(site: &'a Site, address: &str) -> Self {
        Self {
            site,
            address: address.into(),
            headers: Vec::new(),
        }
    }

    pub fn holding(site: &'a Site, manager: &Manager, token: &str) -> Self {
        Self::of(site, &manager.address).with("authorization", &format!("Bearer {token}"))
    }

    fn with(&self, name: &str, value: &str) -> Self {
        let mut client = self.clone();
        client.headers.push((name.into(), value.into()));
        client
    }

    /// `line` is such as `GET /v1/sandboxes`.
    async fn begin(&self, line: &str, body: &str) -> reqwest::Response {
        let (method, path) = line.split_once(' ').unwrap();
        let client = reqwest::Client::builder()
            .tls_certs_only([])
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none());
        let url = format!("http://{}{path}", self.address);
        let mut request = client
            .build()
            .unwrap()
            .request(method.parse().unwrap(), url);
        for (name, value) in &self.headers {
            request = request.header(name, value);
        }
        request.body(body.to_owned()).send().await.unwrap()
    }

    async fn ask(&self, line: &str, body: &str) -> Answer {
        let reply = self.begin(line, body).await;
        Answer {
            status: reply.status().as_u16(),
            headers: reply.headers().clone(),
            body: reply.text().await.unwrap(),
        }
    }

    fn send(&self, line: &str, body: &str) -> Answer {
        self.site.runtime.block_on(self.ask(line, body))
    }

    fn get(&self, path: &str) -> Answer {
        self.send(&format!("GET {path}"), "")
    }

    fn post(&self, path: &str, body: Value) -> Answer {
        self.send(&format!("POST {path}"), &body.to_string())
    }

    /// Returns the sandbox's path.
    #[track_caller]
    pub fn create(&self) -> String {
        format!(
            "/v1/sandboxes/{}",
            text(&self.post("/v1/sandboxes", json!({})).is(201).json()["id"])
        )
    }
}

impl Answer {
    #[track_caller]
    fn is(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{self:?}");
        self
    }

    #[track_caller]
    fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|_| panic!("expected JSON: {self:?}"))
    }

    /// Also checks the one shape that refusals have.
    #[track_caller]
    fn refused(self, status: u16, code: &str) -> Self {
        let error = &self.json()["error"];
        assert!(
            error["code"] == code && error["message"].is_string() && error.get("hint").is_some(),
            "{self:?}"
        );
        assert_eq!(
            self.headers.contains_key("retry-after"),
            [429, 503].contains(&status),
            "{self:?}"
        );
        self.is(status)
    }

    #[track_caller]
    fn header(&self, name: &str) -> &str {
        self.headers
            .get(name)
            .unwrap_or_else(|| panic!("no {name} in {self:?}"))
            .to_str()
            .unwrap()
    }
}

pub fn id_in(path: &str) -> &str {
    path.rsplit('/').next().unwrap()
}
