//! The `manager` section.

use ipnet::Ipv4Net;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::manager_subnets::{manager_range, whole_range};
use super::scalars::some_cidr;
use super::validate::{Checked, in_region, require, retention};
use super::{Base, Config, ManagerEndpoint, egress};
use crate::model::ids::{InstanceType, TopicArn};

/// Where a host's agent takes managers' connections. It equals `PORT` in `direct.py`.
pub const AGENT_PORT: u16 = 9467;

/// The `manager` section.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(description = "")]
pub struct Manager {
    /// Whether `apply` makes the network, the Auto Scaling group and the log group that `pool install` needs. Turning it off again removes them, with the installed managers.
    pub enabled: bool,
    /// How many managers `pool install` runs, from 1 to 6. They are spread over the fleet's first three zones. The default is 1, and with 2 the API stays up while one fails or is upgraded.
    #[serde(skip_serializing_if = "is_one")]
    #[schemars(range(min = 1, max = 6))]
    pub replicas: u32,
    /// Whether the installed manager may connect to each host's agent, on TCP port 9467 with mutual TLS. Commands then take milliseconds, and otherwise go through Run Command. Unless it is set, it is on wherever `previews.ports` and `network.allow_cidrs` leave room for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub direct: Option<bool>,
    /// The installed manager's instance type. Its architecture must be the binary's, and need not be the hosts'.
    pub instance_type: InstanceType,
    /// The vendor's image that the installed manager boots: `amazon-linux-2023` (glibc 2.34) or `debian-12` (glibc 2.36).
    pub base: Base,
    /// How many days the installed manager's logs are kept: one of the periods that CloudWatch Logs offers.
    pub log_days: u32,
    /// The addresses of the managers' VPC: a private /24. Set it if an internal endpoint has to fit into your company's network. Without it they are 192.168.255.0/24, or 10.255.254.0/24 if `network.cidr` is outside 10.0.0.0/8.
    #[serde(
        deserialize_with = "some_cidr",
        skip_serializing_if = "Option::is_none"
    )]
    #[schemars(with = "Option<String>")]
    pub cidr: Option<Ipv4Net>,
    /// The ARN of an SNS topic that is told when no installed manager is ready, and when one is again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub alarm_topic: Option<TopicArn>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub endpoint: Option<ManagerEndpoint>,
}

fn is_one(count: &u32) -> bool {
    *count == 1
}

impl Default for Manager {
    fn default() -> Self {
        Self {
            enabled: false,
            replicas: 1,
            direct: None,
            instance_type: "t3.small".parse().expect("this is an instance type"),
            base: Base::default(),
            log_days: 365,
            cidr: None,
            alarm_topic: None,
            endpoint: None,
        }
    }
}

/// What keeps a fleet from having direct connections, if anything does.
pub(super) fn why_not_direct(config: &Config) -> Option<&'static str> {
    let (ports, manager) = (&config.previews.ports, manager_range(config));
    if !config.manager.enabled {
        Some("this fleet has no installed manager")
    } else if ports.contains(&AGENT_PORT) {
        Some("previews.ports has the agent's port, 9467")
    } else if ports.len() >= super::previews::MAX_PORTS {
        Some("previews.ports leaves no room in the manager's security group")
    } else if (config.network.allow_cidrs.iter()).any(|it| manager.contains(it)) {
        Some("network.allow_cidrs has a part of the manager's range")
    } else {
        None
    }
}

impl Config {
    /// The range from which a host that is launched now takes connections to its agent. `None` if it takes none.
    pub fn agent_source(&self) -> Option<Ipv4Net> {
        let is_on = self.manager.direct != Some(false) && why_not_direct(self).is_none();
        is_on.then(|| manager_range(self))
    }

    /// The ports of a host that the installed manager may connect to. With any, the two VPCs are peered.
    pub fn ports_for_manager(&self) -> Vec<u16> {
        let agent = self.agent_source().map(|_| AGENT_PORT);
        self.previews.ports.iter().copied().chain(agent).collect()
    }
}

/// The managers' VPC needs a second range within its /24, and AWS gives no VPC a second range from these.
const NO_FURTHER_RANGE: [Ipv4Net; 2] = [
    Ipv4Net::new_assert(std::net::Ipv4Addr::new(10, 0, 0, 0), 16),
    Ipv4Net::new_assert(std::net::Ipv4Addr::new(172, 31, 0, 0), 16),
];
const NO_ROOM: &str = "AWS does not let a VPC add ranges from";

pub(super) fn validate(config: &Config) -> Checked {
    let manager = &config.manager;
    let (range, path) = (whole_range(config), ["manager", "cidr"]);
    require(
        range.prefix_len() == 24 && egress::is_private(range),
        &path,
        format!("{range} is not a private /24"),
        "choose one inside 10.0.0.0/8, 172.16.0.0/12, 192.168.0.0/16 or 100.64.0.0/10",
    )?;
    for (other, whose) in [
        (config.network.cidr, "is network.cidr"),
        (egress::DOCKER_BRIDGE, "Docker uses on every host"),
        (NO_FURTHER_RANGE[0], NO_ROOM),
        (NO_FURTHER_RANGE[1], NO_ROOM),
    ] {
        require(
            !egress::overlap(range, other),
            &path,
            format!("{range} overlaps {other}, which {whose}"),
            "choose another range",
        )?;
    }
    let needs_room = manager.replicas > 1 || manager.endpoint.is_some() || manager.cidr.is_some();
    for (index, allowed) in config.network.allow_cidrs.iter().enumerate() {
        require(
            !needs_room || !range.contains(allowed),
            &["network", "allow_cidrs", &index.to_string()],
            format!("{allowed} is within {range}, which the managers need for themselves"),
            "give them another range in manager.cidr",
        )?;
    }
    let obstacle = why_not_direct(config).filter(|_| manager.direct == Some(true));
    require(
        obstacle.is_none(),
        &["manager", "direct"],
        obstacle.unwrap_or_default(),
        "change that, or remove manager.direct",
    )?;
    if let Some(topic) = &manager.alarm_topic {
        let why = "an alarm can only notify a topic of its own region";
        in_region(config, &["manager", "alarm_topic"], topic.as_str(), why)?;
    }
    retention(&["manager", "log_days"], manager.log_days)
}
