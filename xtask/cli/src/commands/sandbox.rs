//! `sandbox`.

use std::path::{Path, PathBuf};

use clap::Subcommand;
use jiff::{SignedDuration, Span, SpanRelativeTo};

use onehost_core::model::ids::{RequestId, SandboxId};
use onehost_core::model::lifetime::{Lifetime, OnExpiry};
use onehost_core::sandbox::View;
use onehost_engine::Error;
use onehost_engine::sandbox::{self, ClaimRequest};
use serde_json::json;

use crate::context::Context;
use crate::exit::{CommandResult, Exit, Failure};
use crate::terminal;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Claim a host, and print the id of its sandbox
    Create {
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
    },
    /// List the sandboxes that have not been deleted
    List,
    /// Show one sandbox, deleted or not
    Show { id: SandboxId },
    #[command(flatten)]
    Jobs(super::jobs::Command),
    #[command(flatten)]
    Files(super::copy::Command),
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

pub(crate) async fn run(context: &Context, command: Command) -> CommandResult {
    let connect = || context.connect();
    let show = |view: View| context.print(&view, || details(&view));
    match command {
        Command::Create {
            request_id,
            warm_only,
            lifetime,
            on_expiry,
            manager,
        } => {
            let request = ClaimRequest {
                request_id: request_id
                    .unwrap_or_else(|| RequestId::from_random(context.system.world().random())),
                warm_only,
                lifetime_seconds: lifetime.map(|length| length.as_secs() as u32),
                on_expiry,
            };
            let manager = manager.map(|path| context.resolve(path));
            create(context, &request, manager.as_deref()).await?;
        }
        Command::Preview(args) => super::preview::run(context, args).await?,
        Command::Stop { id } => show(sandbox::stop(&connect().await?, &id).await?)?,
        Command::Resume { id, lifetime } => {
            context.show_notice();
            show(sandbox::resume(&connect().await?, &id, lifetime).await?)?;
        }
        Command::Extend { id, lifetime } => {
            show(sandbox::extend(&connect().await?, &id, lifetime).await?)?
        }
        Command::List => {
            let views = sandbox::list(&connect().await?).await?;
            let row = |view: &View| {
                vec![
                    view.id.to_string(),
                    view.state.to_string(),
                    view.instance_id.to_string(),
                    format!("{:.0}", view.created_at),
                    terminal::or_dash(expiry(view)),
                ]
            };
            let text = || {
                terminal::table(
                    &["SANDBOX", "STATE", "INSTANCE", "CREATED", "EXPIRES"],
                    views.iter().map(row),
                )
            };
            context.print(&json!({ "sandboxes": views }), text)?;
        }
        Command::Show { id } => show(sandbox::show(&connect().await?, &id).await?)?,
        Command::Jobs(command) => return super::jobs::run(context, command).await,
        Command::Files(command) => super::copy::run(context, command).await?,
        Command::Delete { id, no_wait } => {
            let view = sandbox::delete(&connect().await?, &id, !no_wait).await?;
            context.print(&view, || {
                format!("{id} is {}; its host is {}.\n", view.state, host(&view))
            })?;
        }
    }
    Ok(Exit::SUCCESS)
}

async fn create(
    context: &Context,
    request: &ClaimRequest,
    manager: Option<&Path>,
) -> Result<(), Failure> {
    let network = context.system.network();
    let claimed = match manager {
        Some(socket) => tokio::select! {
            view = onehost_server::socket::claim(&*network, socket, request) => view.map_err(Failure::from),
            () = context.interruption() => Err(Error::Interrupted.into()),
        },
        None => {
            let fleet = context.connect().await?;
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
                    result => result.map_err(Failure::from),
                },
                () = interrupted_twice => Err(Error::Interrupted.into()),
            }
        }
    };
    // The claim may have gone through, and this key is the only way back to it.
    let key = shlex::try_quote(request.request_id.as_str()).unwrap_or_default();
    let view = claimed.inspect_err(|_| {
        tracing::info!(
            "to repeat this claim without making a second sandbox, pass --request-id={key}"
        )
    })?;
    let kind = if view.warm { "warm" } else { "cold" };
    tracing::info!(
        "{} is {} on {}, from a {kind} claim",
        view.id,
        view.state,
        view.instance_id
    );
    context.print(&view, || format!("{}\n", view.id))
}

fn expiry(view: &View) -> Option<String> {
    let then = view.on_expiry?;
    Some(format!(
        "{:.0} ({then})",
        view.expires_at.filter(|_| view.deleted_at.is_none())?
    ))
}

fn host(view: &View) -> String {
    let state = view
        .instance_state
        .map_or_else(|| "no longer listed".to_owned(), |state| state.to_string());
    format!("{} ({state})", view.instance_id)
}

fn details(view: &View) -> String {
    terminal::details([
        ("sandbox", Some(view.id.to_string())),
        ("state", Some(view.state.to_string())),
        ("owner", view.owner.as_ref().map(ToString::to_string)),
        ("host", Some(host(view))),
        (
            "claim",
            Some(if view.warm { "warm" } else { "cold" }.to_owned()),
        ),
        ("request id", Some(view.request_id.to_string())),
        ("created", Some(format!("{:.0}", view.created_at))),
        ("expires", expiry(view)),
        ("deleted", view.deleted_at.map(|at| format!("{at:.0}"))),
        ("note", view.reason.clone()),
    ])
}
