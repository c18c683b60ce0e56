//! What `pool status` and `pool run --once` print.

use std::collections::{BTreeMap, BTreeSet};

use onehost_core::model::ledger::HostState;
use onehost_core::provision::cost;
use onehost_engine::Fleet;
use onehost_engine::pool::PoolStatus;
use serde_json::{Map, Value, json};

use super::host::{self, Row};
use crate::context::Context;
use crate::terminal::{self, plain};

/// With `standing`, it also says whether a manager runs.
pub fn render(context: &Context, fleet: &Fleet, status: &PoolStatus, standing: bool) -> String {
    let (pool, decision, lease) = (&fleet.config().pool, &status.decision, &status.lease.record);
    let rows = host::rows(status);
    let counts: Map<_, _> = HostState::ALL
        .iter()
        .map(|state| (state.to_string(), decision.count(*state).into()))
        .collect();
    let zones = by_zone(&rows);
    let cost = cost::idle(fleet.config(), &status.scene.hosts());
    let managed = standing && status.is_managed();
    let mut reasons: Vec<Value> = (decision.waiting.iter())
        .map(|waiting| {
            let mut reason = json!(waiting);
            (reason["message"], reason["remedy"]) =
                (waiting.to_string().into(), waiting.remedy().into());
            reason
        })
        .collect();
    let obstacles = lease
        .obstacles
        .iter()
        .filter(|_| managed)
        .cloned()
        .chain(status.unread_pointer.iter().map(ToString::to_string));
    reasons.extend(
        obstacles.map(|message| json!({ "for": "aws", "message": message, "remedy": null })),
    );
    let has_work =
        !(decision.steps.is_empty() && decision.launches.is_empty() && decision.reap.is_empty());
    if standing && !managed && has_work {
        let message = "there is work to do, and no manager is running";
        reasons.push(
            json!({ "for": "manager", "message": message, "remedy": "run `onehost pool run`" }),
        );
    }
    let result = json!({
        "fleet": fleet.config().name,
        "warm": pool.warm,
        "standby": pool.standby,
        "max": pool.max,
        "image": status.scene.promoted,
        "proven_image": decision.control.proven.as_ref().map(|source| &source.image),
        "manager": managed.then_some(&lease.principal),
        "paused": decision.control.pause.is_some(),
        "counts": counts,
        "blank": decision.blank,
        "zones": zones,
        "idle_cost": cost,
        "waiting": reasons,
        "hosts": rows,
        "unknown_instances": decision.strays.iter().map(|stray| &stray.id).collect::<Vec<_>>(),
    });
    context.render(&result, || {
        let (stock, total) = (decision.blank, rows.len() + decision.strays.len());
        let standby = match (stock.standby, pool.standby) {
            (0, 0) => String::new(),
            (have, want) => format!(", {have} of {want} on standby"),
        };
        let mut text = format!(
            "{} of {} ready{standby}; {total} of at most {} hosts.\n",
            stock.warm, pool.warm, pool.max
        );
        if !rows.is_empty() {
            text += &zone_table(&zones);
            let unpriced = if cost.items.iter().any(|item| item.monthly_usd.is_none()) {
                ", not counting types with no known price"
            } else {
                ""
            };
            text += &format!(
                "Blank hosts cost ${:.2} a month at {} list prices{unpriced}.\n",
                cost.monthly_usd, cost.prices_for
            );
        }
        if managed {
            text += &format!("Managed by {}.\n", plain(&lease.principal));
        }
        for reason in &reasons {
            let remedy = reason["remedy"]
                .as_str()
                .map(|remedy| format!(" ({remedy})"))
                .unwrap_or_default();
            text += &format!(
                "Waiting: {}{remedy}.\n",
                plain(reason["message"].as_str().unwrap_or_default())
            );
        }
        text + &decision
            .strays
            .iter()
            .map(|stray| format!("{} {}.\n", stray.id, host::about_stray(stray)))
            .collect::<String>()
    })
}

/// Counts by zone, and then by state.
fn by_zone<'a>(rows: &'a [Row]) -> BTreeMap<&'a str, BTreeMap<&'a str, u32>> {
    let mut zones: BTreeMap<_, BTreeMap<_, u32>> = BTreeMap::new();
    for row in rows {
        *zones
            .entry(row.zone.unwrap_or("unlisted"))
            .or_default()
            .entry(row.label.as_str())
            .or_default() += 1;
    }
    zones
}

fn zone_table(zones: &BTreeMap<&str, BTreeMap<&str, u32>>) -> String {
    let states: BTreeSet<&str> = zones
        .values()
        .flat_map(|states| states.keys().copied())
        .collect();
    let header: Vec<&str> = ["STATE"].into_iter().chain(zones.keys().copied()).collect();
    let rows = states.into_iter().map(|state| {
        let counts = zones
            .values()
            .map(|states| states.get(state).copied().unwrap_or(0).to_string());
        [state.to_owned()].into_iter().chain(counts).collect()
    });
    terminal::table(&header, rows)
}
