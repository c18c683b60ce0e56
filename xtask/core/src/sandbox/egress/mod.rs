//! What a sandbox may reach through the egress proxy, and the record of what it tried.

mod activity;
mod heartbeat;
mod record;
mod rules;

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

pub use self::activity::{Activity, Destination, Tally};
pub use self::heartbeat::{Heartbeat, Heartbeats};
pub use self::record::{Attempt, Outcome};
pub use self::rules::{Rules, is_public};
use crate::model::config::{Network, proxy};

/// The variables that send a command's requests to the proxy, if the fleet has one. `host` is its host's address.
pub fn variables(network: &Network, host: Option<Ipv4Addr>) -> BTreeMap<String, String> {
    let Some(address) = proxy::address_for(network, host) else {
        return BTreeMap::new();
    };
    let url = format!("http://{address}:{}", proxy::PORT);
    // The proxy refuses addresses, so the ranges that are open by themselves must not go through it.
    let mut direct = Vec::from(["localhost", "127.0.0.1", "::1", "sandbox"].map(String::from));
    direct.extend(network.allow_cidrs.iter().map(|it| match it.prefix_len() {
        32 => it.addr().to_string(),
        _ => it.to_string(),
    }));
    let settings = [
        ("http_proxy", &url),
        ("https_proxy", &url),
        ("no_proxy", &direct.join(",")),
    ];
    // Programs disagree on the case of these names.
    let both = (settings.into_iter())
        .flat_map(|(name, value)| [name.into(), name.to_uppercase()].map(|it| (it, value.clone())));
    // Node's own `fetch` heeds the others only with this.
    both.chain([("NODE_USE_ENV_PROXY".into(), "1".into())])
        .collect()
}
