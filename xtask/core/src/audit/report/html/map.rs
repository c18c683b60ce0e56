//! The table of hosts against promises. Each cell is the worst finding for that pair.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::{Value, json};

use super::names;
use crate::audit::report::wording;
use crate::audit::{Promise, Report, Status};
use crate::model::checks::Check;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
struct Cell {
    status: Status,
    /// A check that gave this status.
    check: Check,
}

/// By promise, where `None` stands for the checks that support none. A column with no finding has no cell.
type Row = BTreeMap<Option<Promise>, Cell>;

/// The values of `map.html.hbs`.
pub(super) fn values(report: &Report) -> Value {
    // `shared` is of everything that is not a host: groups, roles, templates.
    let (mut overall, mut shared) = (Row::new(), Row::new());
    let mut hosts: BTreeMap<&str, Row> = BTreeMap::new();
    for finding in &report.findings {
        let (status, check) = (finding.status, finding.check);
        let cell = Cell { status, check };
        let own = match wording::is_host(&finding.resource) {
            true => hosts.entry(&finding.resource).or_default(),
            false => &mut shared,
        };
        for row in [own, &mut overall] {
            let worst = row.entry(check.entry().promise).or_insert(cell);
            *worst = cell.min(*worst);
        }
    }
    // Hosts with the same cells share a row, and the worst row comes first.
    let mut rows: BTreeMap<Row, Vec<&str>> = BTreeMap::new();
    for (host, row) in hosts {
        rows.entry(row).or_default().push(host);
    }
    let mut rows = Vec::from_iter(rows);
    rows.sort_by_cached_key(|(row, hosts)| {
        let cells = row.values().map(|cell| (cell.status, cell.check));
        (wording::worst_first(cells), hosts[0])
    });

    let promises = BTreeSet::from_iter(Check::ALL.iter().filter_map(|it| it.entry().promise));
    let unproven = unproven(report);
    let cells = |row: &Row| -> Value {
        let cell = |column: Option<Promise>| {
            let worst = row.get(&column);
            let passes = worst.is_some_and(|it| it.status == Status::Pass);
            let is_unproven = column.is_some_and(|it| unproven.contains(&it));
            json!({ "worst": worst, "unproven": passes && is_unproven })
        };
        let columns = promises.iter().copied().map(Some).chain([None]);
        columns.map(cell).collect()
    };
    let rows = (rows.iter())
        .map(|(row, hosts)| json!({ "hosts": names(hosts, "host"), "cells": cells(row) }));
    json!({
        // In words, since some checks have the name of their promise.
        "promises": Value::from_iter(promises.iter().map(|it| it.to_string().replace('-', " "))),
        "overall": cells(&overall),
        "shared": (!shared.is_empty()).then(|| cells(&shared)),
        "rows": Value::from_iter(rows),
    })
}

/// Promises with a check that was not run, as with `--cloud-only`. Their other checks cannot prove them.
fn unproven(report: &Report) -> BTreeSet<Promise> {
    let run = BTreeSet::from_iter(report.findings.iter().map(|it| it.check));
    // A fleet without a proxy has no finding on one.
    let not_run =
        (Check::ALL.iter()).filter(|check| !run.contains(check) && **check != Check::EgressProxy);
    let promises = not_run.filter_map(|check| {
        let promise = check.entry().promise?;
        let is_needed =
            check.applies_to(report.subject.mode()) || check.to_string() == promise.to_string();
        is_needed.then_some(promise)
    });
    promises.collect()
}
