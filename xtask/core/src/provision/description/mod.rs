//! The resources that a plan and an audit both read, as AWS describes them.
//!
//! The adapter decodes each reply to one of these, once. What a plan needs ([`Found`] and
//! [`Occupant`]) is derived here, and what an audit needs in its survey. States are in lower case.

mod interfaces;
mod network;
mod routing;

pub use self::interfaces::*;
pub use self::network::*;
pub use self::routing::*;
use crate::model::tags::Tags;
use crate::provision::account::{Found, Occupant, Phase};
use crate::provision::resource::{self, Spec};

/// Whether something in this state has ended, and is only still listed.
pub fn is_gone(state: &str) -> bool {
    let ended = [
        "deleted",
        "detached",
        "disassociated",
        "expired",
        "failed",
        "rejected",
    ];
    ended.contains(&state)
}

/// `what`, with its `Name` tag if it has one.
pub fn called(what: &str, tags: &Tags) -> String {
    (tags.get("Name")).map_or_else(|| what.to_owned(), |name| format!("{what} called {name}"))
}

/// A flow log.
pub struct FlowLog {
    pub id: String,
    /// The VPC, subnet or interface that it records.
    pub resource: String,
    pub traffic: String,
    /// Its name, if the destination is a log group.
    pub log_group: String,
    pub role: String,
    /// `ACTIVE` while it records.
    pub status: Option<String>,
    /// Why delivery fails, if it does.
    pub delivery_error: Option<String>,
    /// The fields of a record, unless they are the default ones.
    pub format: Option<String>,
    pub tags: Tags,
}

impl FlowLog {
    /// Converts this to a fleet's resource.
    pub fn found(self) -> Option<Found> {
        let spec = resource::FlowLog {
            vpc: self.resource,
            traffic: self.traffic,
            log_group: self.log_group,
            role: self.role,
        };
        Some(Found::new(self.id, Spec::FlowLog(spec), self.tags))
    }

    /// Converts this to a user of a log group, in whichever VPC.
    pub fn occupant(self) -> Option<Occupant> {
        Some(Occupant {
            kind: "flow-log",
            id: self.id,
            about: format!("a flow log of {}", self.resource),
            holds: vec![self.log_group],
            ..Occupant::default()
        })
    }
}

/// An association of a DNS Firewall rule group with a VPC.
pub struct DnsAssociation {
    pub id: String,
    pub arn: Option<String>,
    pub name: String,
    pub vpc: String,
    pub rule_group: String,
    pub priority: i32,
    pub state: String,
    /// Whether Firewall Manager made it.
    pub managed: bool,
}

impl DnsAssociation {
    /// Converts this to a fleet's resource, without its tags. It fails open until its VPC's setting is read.
    pub fn found(self) -> Option<Found> {
        let phase = match self.state.as_str() {
            "complete" => Phase::Ready,
            "deleting" => Phase::Deleting,
            _ => Phase::Pending,
        };
        let spec = Spec::DnsAssociation(resource::DnsAssociation {
            name: self.name,
            vpc: self.vpc,
            rule_group: self.rule_group,
            priority: self.priority,
            fail_open: true,
        });
        Some(
            Found::new(self.id, spec, Tags::new())
                .in_phase(phase)
                .with_arn(self.arn),
        )
    }

    /// Converts this to an occupant of its VPC.
    pub fn occupant(self) -> Option<Occupant> {
        let (group, priority) = (self.rule_group, self.priority);
        let about = format!("the DNS Firewall rule group {group}, at priority {priority}");
        let mut occupant = Occupant::in_vpc("dns-association", self.id, self.vpc, about);
        // Firewall Manager's own cannot be removed from inside the account.
        if self.managed {
            occupant = occupant.going_with_vpc();
            occupant.manager = Some("Firewall Manager");
        }
        Some(occupant.also_holding([group]))
    }
}

/// One version of a launch template.
pub struct TemplateVersion {
    pub number: String,
    pub is_default: bool,
    /// It has the first network interface alone.
    pub spec: resource::LaunchTemplate,
    /// Whether any of its interfaces asks for a public IPv4 address.
    pub any_public_address: bool,
    /// Whether any asks for IPv6 addresses.
    pub any_ipv6: bool,
    /// `None` if it is not base64.
    pub user_data: Option<Vec<u8>>,
}
