//! Prometheus's alert rules and Grafana's dashboard, for the metrics that a manager serves.

use serde_json::{Value, json};

use super::{Files, pretty};
use crate::model::config::Config;
use crate::model::template::{Escaping, render};

/// Each panel's title, unit, query and legend. Every manager reports the same pool, so its gauges are not summed.
const PANELS: [[&str; 4]; 9] = [
    [
        "Hosts",
        "short",
        "max by (state) (onehost_hosts{$fleet})",
        "{{state}}",
    ],
    [
        "Blank hosts",
        "short",
        "max by (kind) (onehost_blank_hosts{$fleet})",
        "{{kind}}",
    ],
    [
        "What the pool is waiting for",
        "short",
        "max by (reason) (onehost_waiting{$fleet}) > 0",
        "{{reason}}",
    ],
    [
        "Claims a minute",
        "short",
        "60 * sum by (outcome) (rate(onehost_claim_seconds_count{$fleet}[5m]))",
        "{{outcome}}",
    ],
    [
        "Time to claim, 95th percentile",
        "s",
        "histogram_quantile(0.95, sum by (le, outcome) (rate(onehost_claim_seconds_bucket{$fleet}[5m])))",
        "{{outcome}}",
    ],
    [
        "Events a minute",
        "short",
        "60 * sum by (event) (rate(onehost_events_total{$fleet}[5m])) > 0",
        "{{event}}",
    ],
    [
        "Longest time without an audit",
        "s",
        "max(onehost_oldest_audit_seconds{$fleet})",
        "oldest audit",
    ],
    ["Leader", "short", "onehost_leader{$fleet}", "{{instance}}"],
    [
        "Age of each manager's survey",
        "s",
        "onehost_survey_age_seconds{$fleet}",
        "{{instance}}",
    ],
];
/// Grafana's grid is 24 units wide.
const PANEL_SIZE: usize = 8;
const COLUMNS: usize = 3;

pub(super) fn files(config: &Config) -> Files {
    let values = json!({
        "fleet": config.name,
        "evidence_seconds": config.pool.evidence_minutes() * 60,
        "stray_minutes": config.pool.stray_minutes + 15,
    });
    let rules = render("monitoring/alerts.yml.hbs", Escaping::Yaml, &values);
    Files::from([
        ("monitoring/prometheus-alerts.yml".into(), rules),
        (
            "monitoring/grafana-dashboard.json".into(),
            pretty(&dashboard(config)),
        ),
    ])
}

fn dashboard(config: &Config) -> Value {
    let selector = format!("fleet=\"{}\"", config.name);
    let panels = PANELS.iter().enumerate().map(|(index, [title, unit, query, legend])| {
        let (x, y) = (index % COLUMNS * PANEL_SIZE, index / COLUMNS * PANEL_SIZE);
        json!({
            "id": index + 1,
            "type": "timeseries",
            "title": title,
            "datasource": { "type": "prometheus", "uid": "${datasource}" },
            "gridPos": { "x": x, "y": y, "w": PANEL_SIZE, "h": PANEL_SIZE },
            "fieldConfig": { "defaults": { "unit": unit, "min": 0 }, "overrides": [] },
            "targets": [{ "refId": "A", "expr": query.replace("$fleet", &selector), "legendFormat": legend }],
        })
    });
    json!({
        "uid": format!("onehost-{}", config.name),
        "title": format!("onehost fleet {}", config.name),
        "schemaVersion": 39,
        "time": { "from": "now-6h", "to": "now" },
        "refresh": "1m",
        "templating": {
            "list": [{ "name": "datasource", "label": "Data source", "type": "datasource", "query": "prometheus" }],
        },
        "panels": Value::from_iter(panels),
    })
}
