//! Every IAM action that can change or read out a fleet, and what sees its effect. The table is `policies/actions.yaml`.

use std::sync::LazyLock;

use serde::Deserialize;
use strum::{Display, VariantArray};

use super::Mode;
use crate::model::checks::Check;
use crate::model::{assets, config};

/// Actions that have the same effect.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Row {
    /// Those of a way in are never patterns.
    pub actions: Vec<String>,
    /// What they change or read, as a noun phrase.
    what: String,
    pub way_in: Option<WayIn>,
    /// What `who-can-get-in` asks IAM about.
    pub on: Option<Target>,
    #[serde(default)]
    seen_by: Vec<Check>,
    /// Why they need no check.
    #[expect(dead_code, reason = "it is there for the reader of the table")]
    harmless: Option<String>,
    /// Why no check can see their effect.
    unseen: Option<String>,
    /// Whether they concern a selection's instances too.
    #[serde(default)]
    any_instance: bool,
}

/// A kind of access to the hosts or the ledger, in the order in which reports list them.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Display, VariantArray)]
#[serde(rename_all = "kebab-case")]
pub(super) enum WayIn {
    #[strum(to_string = "command hosts")]
    Command,
    #[strum(to_string = "copy hosts' disks")]
    CopyDisks,
    #[strum(to_string = "launch or relaunch hosts")]
    Launch,
    #[strum(to_string = "attach disks or interfaces to hosts")]
    Attach,
    #[strum(to_string = "read hosts' consoles or traffic")]
    Watch,
    #[strum(to_string = "open the hosts' network")]
    OpenNetwork,
    #[strum(to_string = "edit the ledger")]
    EditLedger,
    #[strum(to_string = "change what hosts run")]
    ChangeCode,
    #[strum(to_string = "read or replace files in transit")]
    Transfers,
    #[strum(to_string = "grant permissions")]
    Grant,
}

/// The kind of resource that an action is asked about.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Target {
    Instances,
    Volumes,
    Interfaces,
    Subnets,
    Groups,
    RouteTables,
    Templates,
    Ledger,
    Documents,
    Parameters,
    Bucket,
    Transfers,
    Principals,
    Anything,
}

pub(super) fn rows() -> &'static [Row] {
    static ROWS: LazyLock<Vec<Row>> =
        LazyLock::new(|| config::trusted(&assets::policy("actions.yaml")));
    &ROWS
}

/// What no check of this kind of audit can see.
pub(super) fn unseen(mode: Mode) -> impl Iterator<Item = &'static str> {
    let rows = rows().iter().filter(|it| it.unseen.is_some());
    (rows.filter(move |it| mode == Mode::Fleet || it.any_instance)).map(|it| it.what.as_str())
}

/// What `drift` sees, and the audit does not.
pub(super) fn seen_by_drift() -> Vec<&'static str> {
    let rows = rows().iter().filter(|it| it.seen_by == [Check::NoDrift]);
    rows.map(|it| it.what.as_str()).collect()
}
