//! What a container reaches on its own host: the kernel's other tenants, and instance metadata.

use std::net::{IpAddr, Ipv6Addr};

use super::sites::{Guest, Setup};
use super::{Certainty, Path};
use crate::model::checks::PathKind;

const METADATA: &str = "instance metadata, and the credentials in it";

pub(super) fn same_kernel(guest: &Guest, as_root: bool) -> Option<(Path, usize)> {
    const TO: &str = "other containers on the same kernel";
    match guest {
        Guest::Seen(inside) => {
            // Root can also read the files of those that are stopped.
            let count = if as_root {
                inside.containers
            } else {
                inside.running
            };
            let path = Path::new(PathKind::SameKernel, TO, Certainty::Certain)
                .opened(format!("{count} containers on one host"))
                .closed("run one container on each host");
            (count > 1).then(|| (path.on_guests_word(), count - 1))
        }
        Guest::Unread(_) => Some((
            Path::unseen(PathKind::SameKernel, TO, "a host that could not be probed")
                .on_guests_word(),
            1,
        )),
        Guest::Unexamined => None,
    }
}

pub(super) fn metadata_for_root(setup: &Setup) -> Option<Path> {
    let path = Path::new(PathKind::Metadata, METADATA, Certainty::Certain)
        .opened("the instance's metadata endpoint")
        .closed("disable the endpoint, which Systems Manager's agent needs");
    (setup.metadata.endpoint.as_deref() != Some("disabled")).then_some(path)
}

pub(super) fn metadata_for_container(setup: &Setup) -> Option<Path> {
    metadata_for_root(setup)?;
    let path = |certainty| Path::new(PathKind::Metadata, METADATA, certainty);
    if matches!(&setup.guest, Guest::Seen(inside) if inside.host_network) {
        let shared = path(Certainty::Certain)
            .opened("a container on the host's network, which no hop limit stops");
        return Some(
            shared
                .closed("give the container a network of its own")
                .on_guests_word(),
        );
    }
    let options = &setup.metadata;
    let open = match (options.tokens.as_deref(), options.hop_limit) {
        (Some("required"), Some(1)) => {
            let unread = || {
                Path::unseen(
                    PathKind::Metadata,
                    METADATA,
                    "a container that may be on the host's network",
                )
            };
            return matches!(setup.guest, Guest::Unread(_)).then(|| unread().on_guests_word());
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
    let firewall = setup.guest.firewall();
    addresses
        .iter()
        .find(|it| firewall.passes(**it).contains(6, 80))?;
    Some(past_firewall(
        &setup.guest,
        open.closed("require tokens, and set the hop limit to 1"),
    ))
}

pub(super) fn closed_by_guest(setup: &Setup) -> bool {
    let unexamined = Setup {
        guest: Guest::Unexamined,
        ..setup.clone()
    };
    metadata_for_container(setup).is_none() && metadata_for_container(&unexamined).is_some()
}

/// A path that the network leaves open is in doubt for a container whose firewall is not known.
pub(super) fn past_firewall(guest: &Guest, mut path: Path) -> Path {
    let doubt = match guest {
        Guest::Seen(inside) if inside.dropped.is_ok() => return path,
        Guest::Seen(_) | Guest::Unexamined => Certainty::Undecided,
        Guest::Unread(_) => {
            path = path.on_guests_word();
            Certainty::Unseen
        }
    };
    path.certainty = path.certainty.max(doubt);
    path.opened("the host's firewall, which is not known to stop it")
}
