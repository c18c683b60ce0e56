//! `sandbox`.

use std::path::{Path, PathBuf};

use clap::Subcommand;
use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp};
use onehost_core::model::ids::{ClassName, InstanceId, OwnerName, RequestId, SandboxId};
use onehost_core::model::lifetime::{Lifetime, OnExpiry};
use onehost_engine::sandbox::{self, ClaimRequest};
use onehost_engine::{Error, Fleet};
use reqwest::Method;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::exec;
use crate::api_client::{self, Body, Call};
use crate::backend::{Backend, Change};
use crate::context::Context;
use crate::exit::{CommandResult, Exit, Failure};
use crate::terminal;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Claim a host, and print the id of its sandbox
    Create {
        /// One of the fleet's classes [default: default]
        #[arg(long, value_name = "NAME")]
        class: Option<ClassName>,
        /// Makes it safe to repeat: the same key always gives the same sandbox
        #[arg(long, value_name = "KEY")]
        request_id: Option<RequestId>,
        /// Fail at once if no host is ready, and launch none
        #[arg(long)]
        warm_only: bool,
        /// How long it lives, such as 90m, 8h or 2d [default: sandbox.lifetime_minutes]
        #[arg(long, value_parser = duration)]
        lifetime: Option<SignedDuration>,
        /// What happens then [default: sandbox.on_expiry]
        #[arg(long, value_name = "stop|delete", value_parser = on_expiry)]
        on_expiry: Option<OnExpiry>,
        /// Claim through the manager that `pool run --socket` serves there, with no credentials of your own
        #[arg(long, value_name = "SOCKET")]
        manager: Option<PathBuf>,
        /// Give it to this owner, within that owner's quota, so that their tokens reach it
        #[arg(long, conflicts_with = "manager")]
        owner: Option<OwnerName>,
    },
    /// List the sandboxes that have not been deleted
    List {
        /// Only this owner's
        #[arg(long)]
        owner: Option<OwnerName>,
    },
    /// Show one sandbox, deleted or not
    Show { id: SandboxId },
    /// Run a command in a sandbox, and exit with its code
    Exec(exec::Exec),
    /// Open a terminal in a sandbox. This needs a manager, in ONEHOST_URL and ONEHOST_TOKEN
    Shell(exec::Setting),
    #[command(flatten)]
    Jobs(super::jobs::Command),
    #[command(flatten)]
    Files(super::copy::Command),
    /// List the names that a sandbox reached and was refused
    Network(super::network::Args),
    /// Print a signed statement of a sandbox's isolation, to hand to whoever it ran for
    Receipt(super::receipt::Args),
    /// Print a signed, expiring URL for one of a sandbox's ports
    Preview(super::preview::Args),
    /// Stop a sandbox's host. Its files stay, and its processes end
    Stop { id: SandboxId },
    /// Start a stopped sandbox on the same host, and audit that host again
    Resume {
        id: SandboxId,
        /// Leave it at least this long [default, if it has expired: sandbox.lifetime_minutes]
        #[arg(long, value_parser = duration)]
        lifetime: Option<SignedDuration>,
    },
    /// Put off a sandbox's expiry
    Extend {
        id: SandboxId,
        /// Leave it at least this long from now, such as 90m, 8h or 2d [default: sandbox.lifetime_minutes]
        #[arg(long, value_parser = duration)]
        lifetime: Option<SignedDuration>,
    },
    /// Delete a sandbox, which terminates its host
    Delete {
        id: SandboxId,
        /// Return once EC2 has accepted the termination
        #[arg(long)]
        no_wait: bool,
    },
}

pub(super) fn duration(text: &str) -> Result<SignedDuration, String> {
    let length = text
        .parse::<Span>()
        .and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    let length = length
        .ok()
        .filter(|length| length.as_secs() >= 1 && *length <= Lifetime::LONGEST);
    length.ok_or_else(|| "give from 1s to 366d, as a number and a unit: s, m, h or d".into())
}

fn on_expiry(text: &str) -> Result<OnExpiry, String> {
    text.parse().map_err(|_| "give stop or delete".into())
}

/// The fields of a sandbox that are shown as text. Those that a token's owner is not told may be absent.
#[derive(Deserialize)]
struct Shown {
    id: SandboxId,
    state: String,
    #[serde(default)]
    class: ClassName,
    owner: Option<String>,
    instance_id: InstanceId,
    /// `Some(None)` if EC2 no longer lists the instance.
    #[serde(default, deserialize_with = "present")]
    instance_state: Option<Option<String>>,
    warm: bool,
    request_id: Option<String>,
    created_at: Timestamp,
    expires_at: Option<Timestamp>,
    on_expiry: Option<OnExpiry>,
    deleted_at: Option<Timestamp>,
    reason: Option<String>,
}

fn present<'de, D: serde::Deserializer<'de>>(field: D) -> Result<Option<Option<String>>, D::Error> {
    Option::deserialize(field).map(Some)
}

pub(super) fn fields<T: DeserializeOwned>(result: &Value) -> Result<T, Failure> {
    api_client::parse(result.to_string().as_bytes())
}

pub(crate) async fn run(context: &Context, command: Command) -> CommandResult {
    let backend = || Backend::choose(context);
    let show = |result: Value| {
        let view = fields(&result)?;
        context.print(&result, || details(&view))
    };
    if let Command::Resume { .. }
    | Command::Exec(_)
    | Command::Shell(_)
    | Command::Jobs(_)
    | Command::Files(_) = command
    {
        context.show_notice();
    }
    match command {
        Command::Create {
            class,
            request_id,
            warm_only,
            lifetime,
            on_expiry,
            manager,
            owner,
        } => {
            let request = ClaimRequest {
                request_id: request_id
                    .unwrap_or_else(|| RequestId::from_random(context.system.world().random())),
                class: class.unwrap_or_default(),
                warm_only,
                lifetime_seconds: lifetime.map(|length| length.as_secs() as u32),
                on_expiry,
            };
            let manager = manager.map(|path| context.resolve(path));
            create(context, &request, manager.as_deref(), owner.as_ref()).await?;
        }
        Command::Network(args) => return super::network::run(context, args).await,
        Command::Receipt(args) => return Box::pin(super::receipt::run(context, args)).await,
        Command::Preview(args) => super::preview::run(context, args).await?,
        Command::Stop { id } => show(backend().await?.change(&id, Change::Stop).await?)?,
        Command::Resume { id, lifetime } => show(
            backend()
                .await?
                .change(&id, Change::Resume(lifetime))
                .await?,
        )?,
        Command::Extend { id, lifetime } => show(
            backend()
                .await?
                .change(&id, Change::Extend(lifetime))
                .await?,
        )?,
        Command::List { owner } => {
            let result = backend().await?.sandboxes(owner.as_ref()).await?;
            let views: Vec<Shown> = fields(&result["sandboxes"])?;
            let row = |view: &Shown| {
                vec![
                    view.id.to_string(),
                    view.state.clone(),
                    view.instance_id.to_string(),
                    format!("{:.0}", view.created_at),
                    terminal::or_dash(expiry(view)),
                    terminal::or_dash(view.owner.as_ref()),
                    view.class.to_string(),
                ]
            };
            let text = || {
                terminal::table(
                    &[
                        "SANDBOX", "STATE", "INSTANCE", "CREATED", "EXPIRES", "OWNER", "CLASS",
                    ],
                    views.iter().map(row),
                )
            };
            context.print(&result, text)?;
        }
        Command::Show { id } => show(backend().await?.show(&id).await?)?,
        Command::Exec(options) => return exec::exec(context, options).await,
        Command::Shell(setting) => return exec::shell(context, setting).await,
        Command::Jobs(command) => return super::jobs::run(context, command).await,
        Command::Files(command) => super::copy::run(context, command).await?,
        Command::Delete { id, no_wait } => {
            let result = backend()
                .await?
                .change(&id, Change::Delete { wait: !no_wait })
                .await?;
            let view: Shown = fields(&result)?;
            let text = format!("{id} is {}; its host is {}.", view.state, host(&view));
            context.print(&result, || terminal::plain(&text) + "\n")?;
        }
    }
    Ok(Exit::SUCCESS)
}

async fn create(
    context: &Context,
    request: &ClaimRequest,
    socket: Option<&Path>,
    owner: Option<&OwnerName>,
) -> Result<(), Failure> {
    let network = context.system.network();
    let claimed = match socket {
        Some(socket) => tokio::select! {
            view = onehost_server::socket::claim(&*network, socket, request) => view.map(|it| json!(it)).map_err(Failure::from),
            () = context.interruption() => Err(Error::Interrupted.into()),
        },
        None => match Backend::choose(context).await? {
            Backend::Manager(_) if owner.is_some() => {
                return Err(Failure::usage(
                    "through a manager, a sandbox belongs to the token's owner",
                )
                .hint("leave out --owner"));
            }
            Backend::Manager(client) => {
                let mut body = json!({ "warm_only": request.warm_only, "lifetime_seconds": request.lifetime_seconds, "on_expiry": request.on_expiry });
                if !request.class.is_default() {
                    body["class"] = json!(request.class);
                }
                let call = Call::new(Method::POST, String::new()).key(&request.request_id);
                tokio::select! {
                    result = client.json(call.body(Body::Json(body))) => result,
                    () = context.interruption() => Err(Error::Interrupted.into()),
                }
            }
            Backend::Account(fleet) => {
                let fleet = owner.map_or_else(|| Fleet::clone(&fleet), |it| fleet.on_behalf_of(it));
                let (first, second) = (context.interruption(), context.interruption());
                // The first interruption undoes the claim, and a second gives up at once.
                let interrupted_twice = async {
                    second.await;
                    context.interruption().await;
                };
                tokio::select! {
                    result = sandbox::create(&fleet, request, first) => match result {
                        Err(Error::Interrupted) => return Err(Failure::failed("interrupted; no sandbox was made")),
                        Err(Error::NoHostReady) => return Err(Error::NoHostReady.into()),
                        result => result.map(|it| json!(it)).map_err(Failure::from),
                    },
                    () = interrupted_twice => Err(Error::Interrupted.into()),
                }
            }
        },
    };
    // The claim may have gone through, and this key is the only way back to it.
    let key = shlex::try_quote(request.request_id.as_str()).unwrap_or_default();
    let result = claimed.inspect_err(|_| {
        tracing::info!(
            "to repeat this claim without making a second sandbox, pass --request-id={key}"
        )
    })?;
    let view: Shown = fields(&result)?;
    let kind = if view.warm { "warm" } else { "cold" };
    tracing::info!(
        "{} is {} on {}, from a {kind} claim",
        view.id,
        view.state,
        view.instance_id
    );
    context.print(&result, || format!("{}\n", view.id))
}

fn expiry(view: &Shown) -> Option<String> {
    let then = view.on_expiry?;
    Some(format!(
        "{:.0} ({then})",
        view.expires_at.filter(|_| view.deleted_at.is_none())?
    ))
}

fn host(view: &Shown) -> String {
    match &view.instance_state {
        Some(state) => format!(
            "{} ({})",
            view.instance_id,
            state.as_deref().unwrap_or("no longer listed")
        ),
        None => view.instance_id.to_string(),
    }
}

fn details(view: &Shown) -> String {
    terminal::details([
        ("sandbox", Some(view.id.to_string())),
        ("state", Some(view.state.clone())),
        ("class", Some(view.class.to_string())),
        ("owner", view.owner.clone()),
        ("host", Some(host(view))),
        (
            "claim",
            Some(if view.warm { "warm" } else { "cold" }.to_owned()),
        ),
        ("request id", view.request_id.clone()),
        ("created", Some(format!("{:.0}", view.created_at))),
        ("expires", expiry(view)),
        ("deleted", view.deleted_at.map(|at| format!("{at:.0}"))),
        ("note", view.reason.clone()),
    ])
}
