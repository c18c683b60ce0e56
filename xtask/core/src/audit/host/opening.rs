//! The one way in to a container, which previews use.

use std::collections::BTreeSet;
use std::fmt;

use ipnet::Ipv4Net;

use crate::model::config::PreviewIngress;

/// Where `firewall.nft` sends previews.
pub(super) const CONTAINER: &str = "172.17.0.2";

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

impl PreviewIngress {
    /// Every packet that it is not for is in at least one of these.
    pub(super) fn beyond(&self) -> [Beyond<'_>; 3] {
        [
            Beyond::Source(self.source),
            Beyond::Protocol,
            Beyond::Ports(&self.ports),
        ]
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
