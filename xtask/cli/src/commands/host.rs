//! `host`.

use std::path::{Path, PathBuf};

use clap::Subcommand;
use jiff::Timestamp;
use onehost_core::model::ids::{ImageId, InstanceId, InstanceType, SandboxId};
use onehost_core::model::instance::{Instance, InstanceState};
use onehost_core::model::ledger::{Disposition, Host, HostState, LastAudit, Power};
use onehost_core::pool::{Stray, StrayKind};
use onehost_engine::Fleet;
use onehost_engine::pool::operator::{self, HostDetails};
use onehost_engine::pool::{self, PoolStatus};
use serde::Serialize;
use serde_json::json;

use crate::context::Context;
use crate::exit::{Exit, Failure, Outcome};
use crate::terminal::{self, or_dash};

#[derive(Subcommand)]
pub enum Command {
    /// List the hosts, and any other instance that has the fleet's tags
    List,
    /// Show one host, and what it was quarantined for if it ever was
    Show {
        id: InstanceId,
        /// Write the evidence of its quarantine, for `audit --evidence`
        #[arg(long, value_name = "FILE")]
        save_evidence: Option<PathBuf>,
    },
    /// Take a host out of service for good, keep its evidence, and stop it with its disk kept
    Quarantine {
        id: InstanceId,
        #[arg(long, value_parser = terminal::note, default_value = "an operator asked for it")]
        reason: String,
        /// Do not stop it, for example to examine its memory
        #[arg(long)]
        keep_running: bool,
    },
    /// Terminate a host, and with it any sandbox that it holds
    Retire {
        id: InstanceId,
        /// Do not ask first, even if it may hold somebody's files
        #[arg(long)]
        yes: bool,
    },
}

pub async fn run(context: &Context, command: Command) -> Outcome {
    let fleet = &context.connect().await?;
    match command {
        Command::List => list(context, &pool::status(fleet).await?)?,
        Command::Show { id, save_evidence } => {
            let found = find(fleet, &id).await?;
            if let Some(path) = save_evidence {
                save(context, &found, &path)?;
            }
            show(context, &found)?;
        }
        Command::Quarantine {
            id,
            reason,
            keep_running,
        } => {
            operator::quarantine(fleet, &find(fleet, &id).await?, &reason, keep_running).await?;
            show(context, &find(fleet, &id).await?)?;
        }
        Command::Retire { id, yes } => {
            let found = find(fleet, &id).await?;
            let is_blank =
                found.host().is_some_and(|host| host.state.is_blank()) && found.owner().is_none();
            let whose = found.owner().map_or_else(
                || "whatever is on it".to_owned(),
                |owner| format!("the files of {owner:?}"),
            );
            context.terminal.confirm(
                &format!("Terminate {id}, and lose {whose}?"),
                yes || is_blank,
            )?;
            operator::retire(fleet, &found, "an operator retired it").await?;
            let result = json!({ "instance_id": id, "state": HostState::Retiring });
            context.print(&result, || format!("{id} is being terminated.\n"))?;
        }
    }
    Ok(Exit::FINE)
}

async fn find(fleet: &Fleet, id: &InstanceId) -> Result<HostDetails, Failure> {
    Ok(operator::find(fleet, &pool::status(fleet).await?, id).await?)
}

#[derive(Serialize)]
pub struct Row<'a> {
    instance_id: Option<&'a InstanceId>,
    state: HostState,
    /// The state, with `standby` and `starting` told apart from `ready`.
    pub label: String,
    power: Power,
    instance_state: Option<InstanceState>,
    pub zone: Option<&'a str>,
    instance_type: &'a InstanceType,
    image: &'a ImageId,
    sandbox: Option<&'a SandboxId>,
    launched_at: Timestamp,
    since: Timestamp,
    audited: Option<&'a LastAudit>,
    reason: Option<&'a str>,
}

impl<'a> Row<'a> {
    fn of(host: &'a Host, instance: Option<&'a Instance>) -> Self {
        Self {
            instance_id: host.instance.as_ref(),
            state: host.state,
            label: host.label(),
            power: host.power,
            instance_state: instance.map(|it| it.state),
            zone: instance.and_then(|it| it.zone.as_deref()),
            instance_type: &host.launch.instance_type,
            image: &host.launch.image,
            sandbox: host.sandbox.as_ref(),
            launched_at: host.launch.at,
            since: host.since,
            audited: host.audited.as_ref(),
            reason: host.reason.as_deref(),
        }
    }

    fn cells(&self) -> Vec<String> {
        let doubt = self.audited.and_then(|audited| audited.doubt.as_deref());
        vec![
            or_dash(self.instance_id),
            self.label.clone(),
            or_dash(self.instance_state),
            or_dash(self.zone),
            self.instance_type.to_string(),
            or_dash(self.sandbox),
            self.reason.or(doubt).unwrap_or_default().to_owned(),
        ]
    }
}

pub fn rows(status: &PoolStatus) -> Vec<Row<'_>> {
    status
        .scene
        .hosts()
        .into_iter()
        .map(|it| Row::of(it.host, it.instance))
        .collect()
}

/// Goes on from the instance's id.
pub fn about_stray(stray: &Stray) -> String {
    let fate = match (stray.kind, stray.terminated_from) {
        (_, Some(at)) => format!("A manager terminates it from {at:.0}"),
        (StrayKind::Unowned, None) => "A manager will terminate it".into(),
        (StrayKind::Owned, None) => {
            "It has had an owner, so only `onehost host retire` terminates it".into()
        }
        (StrayKind::Elsewhere, None) => {
            "It is outside the hosts' subnets, so onehost never touches it".into()
        }
    };
    format!("has the fleet's tags but is not in the ledger, and counts towards pool.max. {fate}")
}

fn list(context: &Context, status: &PoolStatus) -> Result<(), Failure> {
    let (rows, scene, strays) = (rows(status), &status.scene, &status.decision.strays);
    let services: Vec<_> = (scene.instances.iter().filter(|it| it.is_alive()))
        .filter_map(|it| Some((&it.id, it.service(&scene.host_subnets)?)))
        .collect();
    let others: Vec<_> = services
        .iter()
        .map(|(id, role)| json!({ "instance_id": id, "role": role }))
        .collect();
    context.print(
        &json!({ "hosts": rows, "strays": strays, "services": others }),
        || {
            let header = [
                "INSTANCE", "STATE", "EC2", "ZONE", "TYPE", "SANDBOX", "NOTE",
            ];
            let services = services
                .iter()
                .map(|(id, role)| format!("{id} is the fleet's {role}.\n"));
            let strays = strays
                .iter()
                .map(|stray| format!("{} {}.\n", stray.id, about_stray(stray)));
            terminal::table(&header, rows.iter().map(Row::cells))
                + &services.chain(strays).collect::<String>()
        },
    )
}

fn show(context: &Context, found: &HostDetails) -> Result<(), Failure> {
    let (instance, dossier) = (found.instance.as_ref(), found.quarantine_record.as_ref());
    let row = found.host().map(|host| Row::of(host, instance));
    let label = match (&row, &found.stray, &found.service) {
        (Some(row), ..) => row.label.clone(),
        (_, Some(_), _) => "stray".into(),
        (.., Some(service)) => service.clone(),
        _ => "gone".into(),
    };
    let mut result = row.as_ref().map_or_else(
        || json!({ "instance_id": found.id, "state": null, "label": label }),
        |row| json!(row),
    );
    result["instance_state"] = json!(instance.map(|it| it.state));
    result["owner_tag"] = json!(instance.and_then(Instance::owner));
    result["assignment"] = json!(found.fate.clone().and_then(Disposition::assignment));
    result["quarantine"] =
        json!(dossier.map(|dossier| json!({ "at": dossier.at, "reason": dossier.reason })));
    context.print(&result, || {
        let row = row.as_ref();
        let audit = row
            .and_then(|row| row.audited)
            .map(|it| format!("{:.0}: {}", it.at, it.doubt.as_deref().unwrap_or("passed")));
        terminal::details([
            ("host", Some(found.id.to_string())),
            ("state", Some(label)),
            (
                "EC2",
                Some(instance.map_or_else(|| "not listed".into(), Instance::condition)),
            ),
            ("zone", instance.and_then(|it| it.zone.clone())),
            ("type", row.map(|row| row.instance_type.to_string())),
            ("image", row.map(|row| row.image.to_string())),
            ("launched", row.map(|row| format!("{:.0}", row.launched_at))),
            ("owner", found.owner()),
            ("last audit", audit),
            ("note", row.and_then(|row| row.reason).map(str::to_owned)),
            (
                "note",
                found
                    .stray
                    .as_ref()
                    .map(|stray| format!("it {}", about_stray(stray))),
            ),
            (
                "evidence",
                dossier.map(|it| format!("kept from {:.0}: {}", it.at, it.reason)),
            ),
        ])
    })
}

fn save(context: &Context, found: &HostDetails, path: &Path) -> Result<(), Failure> {
    let id = &found.id;
    let Some(dossier) = &found.quarantine_record else {
        return Err(Failure::usage(format!(
            "{id} was never quarantined, so no evidence of it is kept"
        ))
        .hint("use `onehost audit --save-evidence`"));
    };
    let evidence = dossier.evidence().map_err(|problem| {
        Failure::failed(format!("the evidence of {id} cannot be used: {problem}"))
    })?;
    crate::files::save(context, path, &evidence.save())
}
