//! The one way in to a container, which previews use.

use std::collections::BTreeSet;
use std::fmt;

use ipnet::Ipv4Net;
use serde::{Deserialize, Serialize};

use crate::model::config::Config;
use crate::provision::blueprint::manager_range;

/// Where `firewall.nft` sends previews.
pub(super) const CONTAINER: &str = "172.17.0.2";

/// TCP ports that a host forwards to its container, for one range alone.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Opening {
    pub source: Ipv4Net,
    pub ports: BTreeSet<u16>,
}

/// A class of packets that an opening is not for.
#[derive(Clone, Copy)]
pub(super) enum Beyond<'a> {
    /// From any address outside this range.
    Source(Ipv4Net),
    /// Of any protocol but TCP.
    Protocol,
    /// To any port but these.
    Ports(&'a BTreeSet<u16>),
}

impl Opening {
    /// `None` with previews off.
    pub fn of(config: &Config) -> Option<Self> {
        config.previews.enabled().then(|| Self {
            source: manager_range(config),
            ports: config.previews.ports.iter().copied().collect(),
        })
    }

    pub(super) fn port_list(&self) -> String {
        let ports: Vec<_> = self.ports.iter().map(u16::to_string).collect();
        ports.join(", ")
    }

    /// Every packet that it is not for is in at least one of these.
    pub(super) fn beyond(&self) -> [Beyond<'_>; 3] {
        [
            Beyond::Source(self.source),
            Beyond::Protocol,
            Beyond::Ports(&self.ports),
        ]
    }
}

impl fmt::Display for Opening {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "TCP {} from {}", self.port_list(), self.source)
    }
}

impl fmt::Display for Beyond<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Source(range) => write!(out, "sources outside {range}"),
            Self::Protocol => out.write_str("protocols other than TCP"),
            Self::Ports(_) => out.write_str("ports other than the previews'"),
        }
    }
}
