//! What stands before every route: the token, the owner's limits, and the line in the log.

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use axum::RequestExt;
use axum::extract::{ConnectInfo, MatchedPath, RawPathParams, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use onehost_core::model::ids::{OwnerName, SandboxId, TokenId};
use onehost_core::model::ledger::Bearer;
use onehost_engine::{Fleet, sandbox, tokens};
use tokio::sync::watch;

use super::Api;
use super::error::{ApiError, Code, Reply};
use super::piecemeal::Piecemeal;
use super::share::Share;
use crate::rates::{Failures, Rate, lock};
use crate::seats::Seats;

#[derive(Default)]
pub struct Gate {
    rate: Rate<OwnerName>,
    pub working: Seats,
    /// Apart, because text that is no token costs no read, and so need not bar tokens that are new here.
    malformed: Failures,
    wrong: Failures,
    /// By hash, the tokens that worked when they were last tried. This only spares them the bar on
    /// their address, which behind a proxy is everybody's. It admits nobody.
    familiar: Mutex<HashMap<String, OwnerName>>,
}

/// Whose request it is.
#[derive(Clone)]
pub struct Caller {
    pub owner: OwnerName,
    /// It sees this owner's sandboxes alone.
    pub fleet: Fleet,
    /// The sandbox that the log names.
    pub subject: Arc<OnceLock<SandboxId>>,
    /// Its sender goes with the connection.
    client: watch::Receiver<()>,
}

impl Caller {
    /// `None` if the client hangs up first. For waiting, which would otherwise keep a seat for nobody.
    pub async fn while_there<T>(&self, waiting: impl Future<Output = T>) -> Option<T> {
        let mut client = self.client.clone();
        tokio::select! {
            result = waiting => Some(result),
            _ = client.changed() => None,
        }
    }

    pub fn of(request: &Parts) -> &Self {
        request
            .extensions
            .get()
            .expect("the gate stands before every handler")
    }
}

/// The log's status for a wait that its client gave up. Nobody receives it.
pub fn abandoned() -> Response {
    StatusCode::from_u16(499)
        .expect("it has three digits")
        .into_response()
}

/// One line of the log. Of what the client sent it holds only what has parsed as an id.
struct Line {
    begun: Instant,
    peer: IpAddr,
    operation: String,
    owner: Option<OwnerName>,
    token: Option<TokenId>,
    subject: Arc<OnceLock<SandboxId>>,
}

pub async fn guard(
    State(api): State<Api>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    route: MatchedPath,
    mut request: Request,
    next: Next,
) -> Response {
    let mut line = Line {
        begun: Instant::now(),
        peer: peer.ip(),
        operation: format!("{} {}", request.method(), route.as_str()),
        owner: None,
        token: None,
        subject: Arc::default(),
    };
    if let Ok(parameters) = request.extract_parts::<RawPathParams>().await
        && let Some(Ok(id)) = parameters.iter().next().map(|(_, id)| id.parse())
    {
        let _ = line.subject.set(id);
    }
    let (_connected, client) = watch::channel(());
    // A task of its own, so that a client that goes away cuts short neither the work nor the log.
    let served = tokio::spawn(async move {
        let response = serve(&api, &mut line, client, request, next)
            .await
            .into_response();
        line.write(&response);
        response
    });
    let mut response = (served.await).unwrap_or_else(|_| {
        ApiError::new(Code::Internal, "the manager has a defect").into_response()
    });
    let headers = response.headers_mut();
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    headers.insert(
        header::X_CONTENT_TYPE_OPTIONS,
        HeaderValue::from_static("nosniff"),
    );
    response
}

async fn serve(
    api: &Api,
    line: &mut Line,
    client: watch::Receiver<()>,
    mut request: Request,
    next: Next,
) -> Reply<Response> {
    let fleet = api.service.manager().fleet().clone();
    let owner = api.gate.admit(&fleet, line, request.headers()).await?;
    let most = fleet.config().api.concurrent_requests;
    let seat = api
        .gate
        .working
        .take(owner.as_str(), most, u32::MAX)
        .ok_or_else(|| {
            ApiError::limited(
                format!("{owner} has {most} requests under way"),
                Duration::ZERO,
            )
        })?;
    let share = Arc::new(Share::of(&api.memory, &owner));
    let fleet = fleet.on_behalf_of(&owner).with_memory_budget(share.clone());
    let only_reads = request.method() == Method::GET;
    request.extensions_mut().insert(Caller {
        owner,
        fleet: fleet.clone(),
        subject: line.subject.clone(),
        client,
    });
    let response = tokio::select! {
        response = next.run(request) => response,
        () = api.service.clone().stopped(), if only_reads => return Err(ApiError::unavailable("the manager is stopping")),
    };
    // A request can be found faulty before its sandbox is looked up. Another's is still just not found.
    let code = response.extensions().get().map(ApiError::code);
    if let (Some(Code::InvalidRequest | Code::TooLarge | Code::NotFound), Some(id)) =
        (code, line.subject.get())
    {
        sandbox::require(&fleet, id).await?;
    }
    Ok(response.map(|body| Piecemeal::around(body, (seat, share))))
}

impl Gate {
    async fn admit(&self, fleet: &Fleet, line: &mut Line, headers: &HeaderMap) -> Reply<OwnerName> {
        let (limits, peer) = (&fleet.config().api, line.peer);
        let barred = |wait| {
            ApiError::limited(
                "too many requests from this address had no good token",
                wait,
            )
        };
        let refuse =
            |failures: &Failures, why| match failures.count(peer, limits.failures_per_minute) {
                Ok(()) => ApiError::new(Code::Unauthorized, why).hint(
                    "send `Authorization: Bearer TOKEN`, with a token from `onehost token create`",
                ),
                Err(wait) => barred(wait),
            };
        let spend = |owner: &OwnerName| {
            let most = limits.requests_per_minute;
            (self.rate.spend(owner, most)).map_err(|wait| {
                ApiError::limited(format!("{owner} may make {most} requests a minute"), wait)
            })
        };

        let bearer =
            bearer(headers).ok_or_else(|| refuse(&self.malformed, "the request has no token"))?;
        let hash = bearer.hash();
        line.token = Some(bearer.id.clone());
        line.owner = lock(&self.familiar).get(&hash).cloned();
        let _turn = match &line.owner {
            Some(owner) => spend(owner).map(|()| None)?,
            None => Some(self.wrong.turn(peer).await.map_err(barred)?),
        };
        let Some(token) = tokens::authenticate(fleet, &bearer).await? else {
            lock(&self.familiar).remove(&hash);
            return Err(refuse(
                &self.wrong,
                "the token is wrong, has expired or was revoked",
            ));
        };
        if line.owner.replace(token.owner.clone()).is_none() {
            lock(&self.familiar).insert(hash, token.owner.clone());
            spend(&token.owner)?;
        }
        Ok(token.owner)
    }
}

fn bearer(headers: &HeaderMap) -> Option<Bearer> {
    let (scheme, token) = headers
        .get(header::AUTHORIZATION)?
        .to_str()
        .ok()?
        .split_once(' ')?;
    scheme
        .eq_ignore_ascii_case("bearer")
        .then(|| token.trim().parse().ok())?
}

impl Line {
    fn write(&self, response: &Response) {
        let error = response.extensions().get::<ApiError>();
        let code = error.map(|error| serde_json::json!(error.code()));
        let cause = error.and_then(|error| error.cause.as_deref());
        let (operation, status) = (self.operation.as_str(), response.status().as_u16());
        let owner = self.owner.as_ref().map(OwnerName::as_str);
        let token = self.token.as_ref().map(TokenId::as_str);
        let sandbox = self.subject.get().map(SandboxId::as_str);
        tracing::info!(
            event = "request",
            operation,
            owner,
            token,
            sandbox,
            status,
            code = code.as_ref().and_then(|code| code.as_str()),
            peer = self.peer.to_string(),
            milliseconds = self.begun.elapsed().as_millis() as u64,
            hint = cause,
            "{} ({}): {}: {status}",
            owner.unwrap_or("nobody"),
            token.unwrap_or("no token"),
            operation.replace("{id}", sandbox.unwrap_or("{id}")),
        );
    }
}
