//! The systemd units. The manager's is the same on a machine of the user's and on the installed instance.

use serde_json::{Value, json};

use super::SHIP_LOGS;
use crate::model::assets;

use crate::model::config::Config;

use crate::model::template::{Escaping, render};

/// The name of the manager's unit.
pub const SERVICE: &str = "onehost-manager.service";
/// The default port of `pool run --listen`.
pub(super) const PORT: u16 = 9464;
/// Where a new binary listens while it is tried beside the running one.
pub(super) const TRIAL_PORT: u16 = 9465;

fn unit(template: &str, config: &Config, mut values: Value) -> String {
    values["fleet"] = json!(config.name);
    values["region"] = json!(config.region);
    values["hardening"] = assets::template("manager/hardening.conf").into();
    render(
        &format!("manager/{template}.hbs"),
        Escaping::Systemd,
        &values,
    )
}

/// The unit that keeps `pool run` running.
pub fn service(config: &Config) -> String {
    unit(
        SERVICE,
        config,
        json!({ "port": PORT, "preview_port": crate::sandbox::preview::PORT, "trial": false }),
    )
}

/// What the installer puts on the instance, by file name. It knows where each belongs.
pub(super) fn files(config: &Config) -> Vec<(&'static str, String)> {
    let trial = json!({ "port": TRIAL_PORT, "trial": true });
    let logs = json!({ "command": SHIP_LOGS });
    let watch = json!({ "port": PORT });
    let rendered = |name, values| (name, unit(name, config, values));
    let plain = |name| (name, assets::template(&format!("manager/{name}")));
    vec![
        (SERVICE, service(config)),
        ("onehost-trial.service", unit(SERVICE, config, trial)),
        rendered("onehost-logs.service", logs),
        rendered("onehost-watch.service", watch),
        plain("90-onehost.conf"),
        plain("service.py"),
        plain("watch.py"),
    ]
}
