//! What a container reaches on its own host: the kernel's other tenants, and instance metadata.

use std::net::{IpAddr, Ipv6Addr};

use super::nodes::{GuestState, HostSettings};
use super::{Certainty, Path};
use crate::model::checks::PathKind;

const METADATA: &str = "instance metadata, and the credentials in it";

pub(super) fn same_kernel(guest: &GuestState, as_root: bool) -> Option<(Path, usize)> {
    const TO: &str = "other containers on the same kernel";
    match guest {
        GuestState::Seen(summary) => {
            // Root can also read the files of those that are stopped.
            let count = if as_root {
                summary.containers
            } else {
                summary.running
            };
            let path = Path::new(PathKind::SameKernel, TO, Certainty::Certain)
                .opened(format!("{count} containers on one host"))
                .closed("run one container on each host");
            (count > 1).then(|| (path.with_guest_basis(), count - 1))
        }
        GuestState::Unread(_) => Some((
            Path::unseen(PathKind::SameKernel, TO, "a host that could not be probed")
                .with_guest_basis(),
            1,
        )),
        GuestState::Unexamined => None,
    }
}

pub(super) fn metadata_for_root(settings: &HostSettings) -> Option<Path> {
    let path = Path::new(PathKind::Metadata, METADATA, Certainty::Certain)
        .opened("the instance's metadata endpoint")
        .closed("disable the endpoint, which Systems Manager's agent needs");
    (settings.metadata.endpoint.as_deref() != Some("disabled")).then_some(path)
}

pub(super) fn metadata_for_container(settings: &HostSettings) -> Option<Path> {
    metadata_for_root(settings)?;
    let path = |certainty| Path::new(PathKind::Metadata, METADATA, certainty);
    if matches!(&settings.guest, GuestState::Seen(summary) if summary.host_network) {
        let shared = path(Certainty::Certain)
            .opened("a container on the host's network, which no hop limit stops");
        return Some(
            shared
                .closed("give the container a network of its own")
                .with_guest_basis(),
        );
    }
    let options = &settings.metadata;
    let open = match (options.tokens.as_deref(), options.hop_limit) {
        (Some("required"), Some(1)) => {
            let unread = || {
                Path::unseen(
                    PathKind::Metadata,
                    METADATA,
                    "a container that may be on the host's network",
                )
            };
            return matches!(settings.guest, GuestState::Unread(_))
                .then(|| unread().with_guest_basis());
        }
        (Some(tokens), _) if tokens != "required" => {
            path(Certainty::Certain).opened(format!("tokens that are {tokens}"))
        }
        (_, Some(hops @ 2..)) => {
            path(Certainty::Certain).opened(format!("the hop limit of {hops}"))
        }
        _ => path(Certainty::Undecided)
            .opened("metadata options that are left to the image and the account"),
    };
    let mut addresses = vec![IpAddr::from([169, 254, 169, 254])];
    if options.ipv6.as_deref() == Some("enabled") {
        addresses.push(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254).into());
    }
    let firewall = settings.guest.firewall();
    addresses
        .iter()
        .find(|it| firewall.passes(**it).contains(6, 80))?;
    Some(past_firewall(
        &settings.guest,
        open.closed("require tokens, and set the hop limit to 1"),
    ))
}

pub(super) fn closed_by_guest(settings: &HostSettings) -> bool {
    let unexamined = HostSettings {
        guest: GuestState::Unexamined,
        ..settings.clone()
    };
    metadata_for_container(settings).is_none() && metadata_for_container(&unexamined).is_some()
}

/// A path that the network leaves open is in doubt for a container whose firewall is not known.
pub(super) fn past_firewall(guest: &GuestState, mut path: Path) -> Path {
    let doubt = match guest {
        GuestState::Seen(summary) if summary.dropped.is_ok() => return path,
        GuestState::Seen(_) | GuestState::Unexamined => Certainty::Undecided,
        GuestState::Unread(_) => {
            path = path.with_guest_basis();
            Certainty::Unseen
        }
    };
    path.certainty = path.certainty.max(doubt);
    path.opened("the host's firewall, which is not known to stop it")
}
