//! Hosts against promises: the worst that is said of each pair.

use std::collections::{BTreeMap, BTreeSet};

use super::wording;
use crate::audit::{Promise, Report, Status};
use crate::model::checks::Check;

/// `None` is the column of the checks that support no one promise.
pub type Column = Option<Promise>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cell {
    pub status: Status,
    /// A check that gave this status.
    pub check: Check,
}

pub struct Row<'a> {
    /// A column with no finding has no cell.
    pub cells: BTreeMap<Column, Cell>,
    pub hosts: Vec<&'a str>,
}

pub struct Map<'a> {
    pub columns: Vec<Column>,
    pub overall: BTreeMap<Column, Cell>,
    /// Of everything that is not a host: groups, roles, templates.
    pub shared: BTreeMap<Column, Cell>,
    /// Hosts with the same cells share a row. Worst first.
    pub rows: Vec<Row<'a>>,
    /// Promises with a check that was not run, as with `--cloud-only`. The others cannot prove them.
    pub unproven: BTreeSet<Column>,
}

impl<'a> Map<'a> {
    pub fn of(report: &'a Report) -> Self {
        let (mut overall, mut shared) = (BTreeMap::new(), BTreeMap::new());
        let mut hosts: BTreeMap<&str, BTreeMap<Column, Cell>> = BTreeMap::new();
        let mut judged = BTreeSet::new();
        for finding in &report.findings {
            let cell = Cell {
                status: finding.status,
                check: finding.check,
            };
            let own = match wording::is_host(&finding.resource) {
                true => hosts.entry(&finding.resource).or_default(),
                false => &mut shared,
            };
            for cells in [own, &mut overall] {
                let worst = cells.entry(finding.check.entry().promise).or_insert(cell);
                *worst = cell.min(*worst);
            }
            judged.insert(finding.check);
        }
        let mut alike: BTreeMap<_, Vec<&str>> = BTreeMap::new();
        for (host, cells) in hosts {
            alike.entry(cells).or_default().push(host);
        }
        let mut rows: Vec<_> = alike
            .into_iter()
            .map(|(cells, hosts)| Row { cells, hosts })
            .collect();
        rows.sort_by_cached_key(|row| {
            let cells = row.cells.values().map(|cell| (cell.status, cell.check));
            (wording::gravity(cells), row.hosts[0])
        });

        let promises: BTreeSet<_> = Check::ALL
            .iter()
            .filter_map(|it| it.entry().promise)
            .collect();
        let unproven =
            (Check::ALL.iter().filter(|check| !judged.contains(check))).filter_map(|check| {
                let promise = check.entry().promise?;
                let is_needed = check.applies_to(report.subject.mode())
                    || check.to_string() == promise.to_string();
                is_needed.then_some(Some(promise))
            });
        Self {
            columns: promises.into_iter().map(Some).chain([None]).collect(),
            unproven: unproven.collect(),
            overall,
            shared,
            rows,
        }
    }
}
