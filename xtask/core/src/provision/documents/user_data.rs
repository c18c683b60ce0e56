//! The scripts that instances run at their first boot.

use serde_json::json;

use super::document::File;
use crate::model::assets;
use crate::model::config::{AGENT_PORT, Config, PreviewIngress, manager_range};
use crate::model::partition::{dns_suffix, partition};
use crate::model::template::{self, Escaping};

/// The user data of every host, which tells its firewall where the fleet's endpoints are, and what to let in.
pub fn user_data(config: &Config) -> String {
    let values = json!({
        "range": config.network.cidr.to_string(),
        "manager": (!config.ports_for_manager().is_empty()).then(|| manager_range(config).to_string()),
        "ports": PreviewIngress::of(config).map(|it| it.port_list()),
        "agent_port": config.agent_source().map(|_| AGENT_PORT.to_string()),
    });
    template::render("host/user-data.sh.hbs", Escaping::Shell, &values)
}

/// The user data of a builder, a manager or a proxy. It installs the SSM agent if the vendor's image lacks it, and keeps
/// it awake.
pub fn ssm_agent_user_data(region: &str) -> String {
    let domain = dns_suffix(partition(region));
    let files = [
        "/etc/systemd/system/onehost-wake-agent.service",
        "/usr/local/lib/onehost/wake-agent.sh",
    ]
    .map(|path| File {
        path: path.into(),
        text: assets::ami(&format!("rootfs{path}")),
    });
    let values = json!({ "region": region, "domain": domain, "files": files });
    template::render("host/builder-user-data.sh.hbs", Escaping::Shell, &values)
}
