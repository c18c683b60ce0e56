//! `report`, and what `check` stores for it.

mod incidents;
mod receipts;
mod stored;
mod witness;

use jiff::Timestamp;
use serde_json::Value;

use crate::harness::{Running, Site, items, minutes, text};

/// Audits every five minutes, so that twenty without one are a gap.
const SETTINGS: &str = "pool: {warm: 1, audit_minutes: 5}";

/// A fleet whose records have begun, and the start of the period to report.
struct Watched {
    site: Site,
    since: Timestamp,
}

impl Watched {
    fn new(settings: &str) -> Self {
        let site = Site::filled(settings);
        let since = site.account().now();
        Self { site, since }
    }

    fn manager(&self) -> Running<'_> {
        let manager = self.site.start("pool run");
        self.site.sleep(minutes(1));
        manager
    }

    #[track_caller]
    fn report(&self, options: &str, code: i32) -> Value {
        self.site
            .json(&format!("report --since {} {options}", self.since), code)
    }

    /// A sandbox that is used and audited. Returns its id and its host's.
    fn used(&self) -> (String, String) {
        let (sandbox, host) = self.site.claim();
        self.site
            .ok(&format!("sandbox exec {sandbox} -- touch file"));
        self.site.sleep(minutes(7));
        (sandbox, host)
    }

    /// Deletes a sandbox, and waits until CloudTrail must have all of that.
    fn delete(&self, sandbox: &str) {
        self.site.ok(&format!("sandbox delete {sandbox}"));
        self.site.sleep(minutes(25));
    }

    /// Changes the two records of a host that has ended.
    fn edit_history(&self, host: &str, edit: impl Fn(&mut Value)) {
        let mut account = self.site.account();
        for item in account.ledger.values_mut() {
            let mut data: Value = serde_json::from_str(&item.data).unwrap();
            let record = match item.key.partition.starts_with("hosts#") {
                true => data.pointer_mut("/released/host"),
                false => Some(&mut data).filter(|_| item.key.sort == "history"),
            };
            if let Some(record) = record.filter(|it| it["instance"] == host) {
                edit(record);
                item.data = data.to_string();
            }
        }
    }
}

/// Each finding of a list as `KIND RESOURCE`, in order.
fn brief(findings: &Value) -> Vec<String> {
    let mut all = Vec::from_iter(
        items(findings).map(|it| format!("{} {}", text(&it["kind"]), text(&it["resource"]))),
    );
    all.sort();
    all
}

fn time(value: &Value) -> Timestamp {
    text(value).parse().unwrap()
}
