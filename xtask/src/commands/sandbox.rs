//! `sandbox`.

use base64::prelude::{BASE64_STANDARD, Engine};
use clap::Subcommand;
use onehost_core::host::{ExecOutput, ExecRequest};
use onehost_core::ids::{RequestId, SandboxId};
use onehost_core::sandbox::View;
use onehost_engine::sandbox;
use serde_json::json;

use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::terminal;

#[derive(Subcommand)]
pub enum Command {
    /// Claim a host, and print the id of its sandbox
    Create {
        /// Makes it safe to repeat: the same key always gives the same sandbox
        #[arg(long, value_name = "KEY")]
        request_id: Option<RequestId>,
        /// Fail at once if no host is ready, and launch none
        #[arg(long)]
        warm_only: bool,
    },
    /// List the sandboxes that have not been deleted
    List,
    /// Show one sandbox, deleted or not
    Show { id: SandboxId },
    /// Run a command in a sandbox, and exit with its code
    Exec {
        id: SandboxId,
        /// How long the command may run
        #[arg(long, value_name = "SECONDS", default_value_t = 300)]
        timeout: u32,
        /// The program and its arguments. No shell reads them, unless the program is one
        #[arg(last = true, required = true, value_name = "CMD")]
        command: Vec<String>,
    },
    /// Delete a sandbox, which terminates its host
    Delete {
        id: SandboxId,
        /// Return once EC2 has accepted the termination
        #[arg(long)]
        no_wait: bool,
    },
}

pub async fn run(context: &Context, command: Command) -> Outcome {
    let fleet = context.connect().await?;
    match command {
        Command::Create {
            request_id,
            warm_only,
        } => {
            let view = sandbox::create(&fleet, request_id, warm_only).await?;
            tracing::info!(
                "{} is {} on {}, from a {} claim",
                view.id,
                view.state,
                view.instance_id,
                if view.warm { "warm" } else { "cold" }
            );
            context.print(&view, || format!("{}\n", view.id))?;
        }
        Command::List => {
            let views = sandbox::list(&fleet).await?;
            let row = |view: &View| {
                vec![
                    view.id.to_string(),
                    view.state.to_string(),
                    view.instance_id.to_string(),
                    format!("{:.0}", view.created_at),
                ]
            };
            let text = || {
                terminal::table(
                    &["SANDBOX", "STATE", "INSTANCE", "CREATED"],
                    views.iter().map(row),
                )
            };
            context.print(&json!({ "sandboxes": views }), text)?;
        }
        Command::Show { id } => {
            let view = sandbox::show(&fleet, &id).await?;
            context.print(&view, || details(&view))?;
        }
        Command::Exec {
            id,
            timeout,
            command,
        } => {
            context.show_notice();
            let output = sandbox::exec(
                &fleet,
                &id,
                &ExecRequest {
                    argv: command,
                    timeout_seconds: timeout,
                },
            )
            .await?;
            return pass_on(context, &output, timeout);
        }
        Command::Delete { id, no_wait } => {
            let view = sandbox::delete(&fleet, &id, !no_wait).await?;
            context.print(&view, || {
                format!("{id} is {}; its host is {}.\n", view.state, host(&view))
            })?;
        }
    }
    Ok(Exit::FINE)
}

fn host(view: &View) -> String {
    let state = view
        .instance_state
        .map_or_else(|| "no longer listed".to_owned(), |state| state.to_string());
    format!("{} ({state})", view.instance_id)
}

fn details(view: &View) -> String {
    let rows = [
        ("sandbox", Some(view.id.to_string())),
        ("state", Some(view.state.to_string())),
        ("host", Some(host(view))),
        (
            "claim",
            Some(if view.warm { "warm" } else { "cold" }.to_owned()),
        ),
        ("request id", Some(view.request_id.to_string())),
        ("created", Some(format!("{:.0}", view.created_at))),
        ("deleted", view.deleted_at.map(|at| format!("{at:.0}"))),
        ("note", view.reason.clone()),
    ];
    terminal::table(
        &[],
        rows.into_iter()
            .filter_map(|(name, value)| Some(vec![name.to_owned(), value?])),
    )
}

fn pass_on(context: &Context, output: &ExecOutput, timeout: u32) -> Outcome {
    if context.is_json() {
        let result = json!({
            "exit_code": output.exit_code,
            "stdout": String::from_utf8_lossy(&output.stdout),
            "stderr": String::from_utf8_lossy(&output.stderr),
            "stdout_base64": BASE64_STANDARD.encode(&output.stdout),
            "stderr_base64": BASE64_STANDARD.encode(&output.stderr),
            "truncated": output.truncated,
            "timed_out": output.timed_out,
        });
        context.print(&result, String::new)?;
    } else {
        terminal::relay(&output.stdout, &output.stderr)?;
    }
    if output.truncated {
        tracing::warn!("the output was cut short, because it is more than Run Command returns");
    }
    if output.timed_out {
        tracing::warn!("the command was stopped after {timeout} s");
    }
    Ok(Exit::passing_on(output.exit_code))
}
