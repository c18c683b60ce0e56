//! `doctor`.

use console::style;
use onehost_core::provision::doctor::{Diagnosis, Health};
use serde_json::json;

use crate::context::Context;
use crate::exit::{CommandResult, Exit};
use crate::terminal::plain;

pub(crate) async fn run(context: &Context) -> CommandResult {
    let diagnoses = match context.connect().await {
        Ok(fleet) => onehost_engine::doctor::diagnose(&fleet).await,
        Err(failure) if failure.is_about_credentials => vec![Diagnosis::new(
            "credentials",
            Health::Problem,
            failure.cause,
        )],
        Err(failure) => return Err(failure.into_incomplete()),
    };
    context.print(&json!({ "checks": diagnoses }), || {
        diagnoses.iter().map(text).collect()
    })?;
    let any = |status| diagnoses.iter().any(|diagnosis| diagnosis.status == status);
    Ok(Exit::of(any(Health::Problem), any(Health::Unknown)))
}

fn text(diagnosis: &Diagnosis) -> String {
    let status = match diagnosis.status {
        Health::Problem => style("problem").red().bold(),
        Health::Unknown => style("unknown").yellow(),
        Health::Note => style("note").cyan(),
        Health::Ok => style("ok").green(),
    };
    let fix = diagnosis
        .fix
        .as_ref()
        .map(|fix| format!("{:24}fix: {}\n", "", plain(fix)));
    format!(
        "{status:<8}{:<16}{}\n{}",
        diagnosis.check,
        plain(&diagnosis.message),
        fix.unwrap_or_default()
    )
}
