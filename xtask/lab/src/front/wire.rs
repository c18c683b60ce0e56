//! Requests, replies and errors, as each of AWS's protocols spells them.

use std::fmt::Display;
use std::time::Instant;

use axum::body::{Body, Bytes, to_bytes};
use axum::extract::Request;
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use uuid::Uuid;
use xmltree::Element;

use super::query::Query;
use super::xml::{Xml, leaf, node};
use super::{cbor, s3};

const LARGEST_REQUEST: usize = 1 << 30;

pub type Answer<T> = Result<T, Refusal>;

/// A client's request.
#[derive(Clone)]
pub struct Call {
    /// As IAM names it.
    pub service: String,
    pub region: String,
    pub action: String,
    /// The body of a JSON or CBOR request, or the fields of a form. Null for any other.
    pub params: Value,
    pub head: Parts,
    pub body: Bytes,
    /// When the front received it, which can be long before its turn.
    pub arrived: Instant,
}

impl Call {
    pub async fn read(request: Request) -> Answer<Self> {
        let (head, body) = request.into_parts();
        let header = |name| head.headers.get(name)?.to_str().ok();
        let query = s3::query_of(&head);
        let signed = header("authorization").and_then(|it| Some(it.split_once("Credential=")?.1));
        let Some((region, service)) = signed.or(query.get("X-Amz-Credential")).and_then(scope)
        else {
            let message = "The request is not signed with Signature Version 4";
            return Err(Refusal::new("MissingAuthenticationToken", message).with_status(403));
        };
        let body = to_bytes(body, LARGEST_REQUEST).await;
        let body = body.map_err(|error| Refusal::new("InvalidRequest", error.to_string()))?;

        let is_form = header("content-type").is_some_and(|it| it.contains("x-www-form-urlencoded"));
        let (action, params) = if let Some(target) = header("x-amz-target") {
            let action = target.rsplit('.').next().unwrap_or_default().to_owned();
            (action, serde_json::from_slice(&body).unwrap_or_default())
        } else if let Some(named) = (service == "s3")
            .then(|| s3::action(&head, &body))
            .flatten()
        {
            named
        } else if let Some(named) = cbor::action(&head, &body) {
            named
        } else if is_form {
            let query = Query::parse(&body);
            (query.text("Action").to_owned(), json!(query))
        } else {
            (format!("{} {}", head.method, head.uri.path()), Value::Null)
        };
        Ok(Self {
            service,
            region,
            action,
            params,
            head,
            body,
            arrived: Instant::now(),
        })
    }

    /// Refuses a request whose body is not a JSON object.
    pub fn require_object(&self) -> Answer<()> {
        let malformed = "The body is not a JSON object";
        ensure(self.params.is_object(), "SerializationException", malformed)
    }

    /// The access key in the request's `Authorization` header.
    pub fn access_key(&self) -> Option<&str> {
        let authorization = self.head.headers.get("authorization")?.to_str().ok()?;
        authorization.split_once("Credential=")?.1.split('/').next()
    }
}

/// The region and the service that a signature was made for.
fn scope(credential: &str) -> Option<(String, String)> {
    let mut parts = credential.split('/').skip(2);
    let (region, service) = parts.next().zip(parts.next())?;
    let service = match service {
        "monitoring" => "cloudwatch",
        same => same,
    };
    Some((region.to_owned(), service.to_owned()))
}

/// A string member of a JSON request or reply, empty if there is none.
pub fn text<'a>(object: &'a Value, name: &str) -> &'a str {
    object[name].as_str().unwrap_or_default()
}

/// A list member of a JSON request or reply, empty if there is none.
pub fn list<'a>(object: &'a Value, name: &str) -> &'a [Value] {
    object[name].as_array().map_or(&[], Vec::as_slice)
}

#[derive(Clone)]
pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Reply {
    /// A success.
    pub fn new(content_type: HeaderValue, body: impl Into<Bytes>) -> Self {
        Self {
            status: StatusCode::OK,
            headers: HeaderMap::from_iter([(header::CONTENT_TYPE, content_type)]),
            body: body.into(),
        }
    }

    pub fn from_xml(root: &Element) -> Self {
        let mut body = Vec::new();
        root.write(&mut body).expect("memory takes any XML");
        Self::new(HeaderValue::from_static("text/xml;charset=UTF-8"), body)
    }

    /// Services differ in their version of the JSON protocol, and answer in the one they are asked in.
    pub fn from_json(call: &Call, value: &Value) -> Self {
        let asked = call.head.headers.get(header::CONTENT_TYPE).cloned();
        let default = HeaderValue::from_static("application/x-amz-json-1.1");
        Self::new(asked.unwrap_or(default), value.to_string())
    }

    pub fn xml(&self) -> Answer<Element> {
        Element::parse(&self.body[..]).map_err(Refusal::internal)
    }

    pub fn json(&self) -> Answer<Value> {
        serde_json::from_slice(&self.body).map_err(Refusal::internal)
    }

    /// The error in this reply, if it is one.
    pub fn refusal(&self) -> Option<Refusal> {
        if self.status.as_u16() < 400 {
            return None;
        }
        let refusal = if cbor::is_spoken(&self.headers) {
            cbor::read_error(self)
        } else if let Ok(json) = self.json() {
            Refusal::from_json(&json)
        } else {
            let root = self.xml().unwrap_or_else(|_| Element::new("Error"));
            let error = root.at("Errors/Error").or(root.at("Error"));
            let error = error.unwrap_or(&root);
            Refusal::new(error.text("Code"), error.text("Message"))
        };
        Some(refusal.with_status(self.status.as_u16()))
    }
}

impl IntoResponse for Reply {
    fn into_response(self) -> Response {
        let mut response = Response::new(Body::from(self.body));
        *response.status_mut() = self.status;
        *response.headers_mut() = self.headers;
        response
    }
}

/// An error of the API, before it is put in any protocol's shape.
#[derive(Clone, Debug)]
pub struct Refusal {
    pub status: StatusCode,
    pub code: String,
    pub message: String,
}

impl Refusal {
    pub fn new(code: impl Into<String>, message: impl Into<String>) -> Self {
        Self {
            status: StatusCode::BAD_REQUEST,
            code: code.into(),
            message: message.into(),
        }
    }

    /// The error that a body in JSON states.
    pub fn from_json(body: &Value) -> Self {
        let code = text(body, "__type").rsplit('#').next().unwrap_or_default();
        let message = body["message"].as_str().or(body["Message"].as_str());
        Self::new(code, message.unwrap_or_default())
    }

    /// A failure of the lab itself.
    pub fn internal(cause: impl Display) -> Self {
        Self::new("InternalFailure", format!("the lab failed: {cause}")).with_status(500)
    }

    /// Why an instance's connection does not get through.
    pub fn unreachable(reason: impl Into<String>) -> Self {
        Self::new("Unreachable", reason)
    }

    pub fn with_status(mut self, status: u16) -> Self {
        self.status = StatusCode::from_u16(status).unwrap_or(self.status);
        self
    }

    pub fn as_reply_to(&self, call: &Call) -> Reply {
        if cbor::is_spoken(&call.head.headers) {
            cbor::error(self)
        } else if call.head.headers.contains_key("x-amz-target") {
            let namespace = match call.service.as_str() {
                "dynamodb" => "com.amazonaws.dynamodb.v20120810#",
                _ => "",
            };
            let kind = format!("{namespace}{}", self.code);
            let error = json!({"__type": kind, "message": self.message});
            self.carried_by(Reply::from_json(call, &error))
        } else if call.service == "s3" {
            self.carried_by(Reply::from_xml(&node("Error", self.fields())))
        } else if call.service == "ec2" {
            let errors = node("Errors", [node("Error", self.fields())]);
            let id = leaf("RequestID", Uuid::new_v4());
            self.carried_by(Reply::from_xml(&node("Response", [errors, id])))
        } else {
            self.as_query_error()
        }
    }

    /// Whose fault it is, in the query protocol's words.
    pub fn at_fault(&self) -> &'static str {
        match self.status.is_server_error() {
            true => "Receiver",
            false => "Sender",
        }
    }

    /// The shape that IAM, STS, Auto Scaling and Elastic Load Balancing use.
    pub fn as_query_error(&self) -> Reply {
        let [code, message] = self.fields();
        let error = node("Error", [leaf("Type", self.at_fault()), code, message]);
        let id = leaf("RequestId", Uuid::new_v4());
        self.carried_by(Reply::from_xml(&node("ErrorResponse", [error, id])))
    }

    fn fields(&self) -> [Element; 2] {
        [leaf("Code", &self.code), leaf("Message", &self.message)]
    }

    fn carried_by(&self, reply: Reply) -> Reply {
        Reply {
            status: self.status,
            ..reply
        }
    }
}

/// Refuses with `code` unless `condition` holds.
pub fn ensure(condition: bool, code: &str, message: impl Into<String>) -> Answer<()> {
    match condition {
        true => Ok(()),
        false => Err(Refusal::new(code, message)),
    }
}
