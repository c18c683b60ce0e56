//! The moto process, and requests to it.

use std::io;
use std::path::Path;
use std::process::Stdio;

use axum::body::Bytes;
use axum::http::{HeaderMap, Method, header};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::sync::Mutex;
use xmltree::Element;

use crate::cache::Prepared;
use crate::error::{Doing, Error, Result};
use crate::front::query::Query;
use crate::front::wire::{Answer, Call, Refusal, Reply};
use crate::tether::Tethered;

/// With these, no AWS library looks for real credentials, on disk or at a metadata address.
pub const DUMMY_ENVIRONMENT: [(&str, &str); 7] = [
    ("AWS_ACCESS_KEY_ID", "lab"),
    ("AWS_SECRET_ACCESS_KEY", "lab"),
    ("AWS_REGION", "us-east-1"),
    ("AWS_DEFAULT_REGION", "us-east-1"),
    ("AWS_EC2_METADATA_DISABLED", "true"),
    ("AWS_CONFIG_FILE", "/dev/null"),
    ("AWS_SHARED_CREDENTIALS_FILE", "/dev/null"),
];

/// The account that moto puts every caller in.
pub const ACCOUNT: &str = "123456789012";

const FORM: (&str, &str) = ("content-type", "application/x-www-form-urlencoded");

pub fn loopback_client() -> Result<reqwest::Client> {
    let builder = reqwest::Client::builder()
        .no_proxy()
        // Otherwise it loads the system's certificates, and fails if there are none.
        .tls_certs_only([])
        .redirect(reqwest::redirect::Policy::none());
    let client = builder.build().map_err(io::Error::other);
    client.doing("make an HTTP client")
}

/// The header that tells moto which service and region a request is for.
pub fn signature(service: &str, region: &str) -> String {
    signature_of("lab", service, region)
}

fn signature_of(access_key: &str, service: &str, region: &str) -> String {
    format!(
        "AWS4-HMAC-SHA256 Credential={access_key}/20200101/{region}/{service}/aws4_request, \
         SignedHeaders=host, Signature=0"
    )
}

pub struct Moto {
    endpoint: String,
    client: reqwest::Client,
    /// moto has few locks of its own. One request at a time makes each of them atomic.
    turn: Mutex<()>,
}

impl Moto {
    pub async fn start(prepared: &Prepared, vendor_images: &Path) -> Result<(Self, Tethered)> {
        let mut command = prepared.tethered(prepared.python());
        command
            .arg("-I")
            .arg(prepared.moto.join("serve.py"))
            .env_clear()
            .envs(DUMMY_ENVIRONMENT)
            .env("MOTO_ACM_VALIDATION_WAIT", "0")
            .env("MOTO_AMIS_PATH", vendor_images)
            .env("MOTO_DISABLE_GLOBAL_CORS", "true")
            .stdout(Stdio::piped());
        let mut process = Tethered::spawn(&mut command)?;

        let mut line = String::new();
        let mut stdout = BufReader::new(process.stdout().expect("stdout is piped"));
        let read = stdout.read_line(&mut line).await;
        read.doing("read moto's port")?;
        let port: u16 = line.trim().parse().map_err(|_| {
            let folder = prepared.moto.display();
            Error::Refused(format!(
                "moto did not start; remove {folder} to have it installed again"
            ))
        })?;
        let moto = Self {
            endpoint: format!("http://127.0.0.1:{port}"),
            client: loopback_client()?,
            turn: Mutex::default(),
        };
        Ok((moto, process))
    }

    /// The same moto, without waiting for a turn or holding up others.
    pub fn out_of_turn(&self) -> Self {
        Self {
            endpoint: self.endpoint.clone(),
            client: self.client.clone(),
            turn: Mutex::default(),
        }
    }

    /// Passes a client's request on as it came.
    pub async fn forward(&self, call: &Call) -> Answer<Reply> {
        self.forward_as(call, call.body.clone()).await
    }

    /// Passes a client's request on with another body.
    pub async fn forward_as(&self, call: &Call, body: Bytes) -> Answer<Reply> {
        let mut headers = call.head.headers.clone();
        for name in [
            header::CONTENT_LENGTH,
            header::EXPECT,
            header::HOST,
            header::TRANSFER_ENCODING,
        ] {
            headers.remove(name);
        }
        let path = call.head.uri.path_and_query();
        let path = path.map(|it| it.as_str()).filter(|it| it.starts_with('/'));
        self.send(call.head.method.clone(), path.unwrap_or("/"), headers, body)
            .await
    }

    pub async fn ec2(&self, region: &str, query: &Query) -> Answer<Element> {
        self.form("ec2", region, query).await
    }

    pub async fn form(&self, service: &str, region: &str, query: &Query) -> Answer<Element> {
        let signature = signature(service, region);
        self.post(&signature, &[FORM], query.encode()).await?.xml()
    }

    /// What GetCallerIdentity answers to the holder of an access key.
    pub async fn caller_identity(&self, region: &str, access_key: &str) -> Answer<Element> {
        let signature = signature_of(access_key, "sts", region);
        let query = Query::of(&[("Action", "GetCallerIdentity"), ("Version", "2011-06-15")]);
        self.post(&signature, &[FORM], query.encode()).await?.xml()
    }

    pub async fn kms(&self, region: &str, action: &str, params: &Value) -> Answer<Value> {
        self.json("kms", region, &format!("TrentService.{action}"), params)
            .await
    }

    pub async fn ssm(&self, region: &str, action: &str, params: &Value) -> Answer<Value> {
        self.json("ssm", region, &format!("AmazonSSM.{action}"), params)
            .await
    }

    pub async fn logs(&self, region: &str, action: &str, params: &Value) -> Answer<Value> {
        self.json("logs", region, &format!("Logs_20140328.{action}"), params)
            .await
    }

    async fn json(
        &self,
        service: &str,
        region: &str,
        target: &str,
        params: &Value,
    ) -> Answer<Value> {
        let headers = [
            ("content-type", "application/x-amz-json-1.1"),
            ("x-amz-target", target),
        ];
        let signature = signature(service, region);
        let reply = self.post(&signature, &headers, params.to_string());
        reply.await?.json()
    }

    /// Sends a request of the front's own. moto reads the credential's scope, not the signature.
    async fn post(
        &self,
        signature: &str,
        headers: &[(&'static str, &str)],
        body: String,
    ) -> Answer<Reply> {
        let mut map = HeaderMap::new();
        for (name, value) in [headers, &[("authorization", signature)]].concat() {
            map.insert(name, value.parse().map_err(Refusal::internal)?);
        }
        let reply = self.send(Method::POST, "/", map, body.into()).await?;
        reply.refusal().map_or(Ok(reply), Err)
    }

    pub async fn send(
        &self,
        method: Method,
        path: &str,
        headers: HeaderMap,
        body: Bytes,
    ) -> Answer<Reply> {
        let _turn = self.turn.lock().await;
        let request = self
            .client
            .request(method, format!("{}{path}", self.endpoint));
        let response = request.headers(headers).body(body).send().await;
        let response = response.map_err(Refusal::internal)?;
        let status = response.status();
        if status.is_server_error() {
            // Not a 500, which clients would retry.
            return Err(Refusal::new(
                "NotImplemented",
                "moto could not serve this request; the lab's log says why",
            )
            .with_status(501));
        }
        let mut headers = response.headers().clone();
        headers.remove(header::CONNECTION);
        headers.remove(header::TRANSFER_ENCODING);
        let body = response.bytes().await.map_err(Refusal::internal)?;
        Ok(Reply {
            status,
            headers,
            body,
        })
    }
}
