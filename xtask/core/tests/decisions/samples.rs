//! Values to start from.

use jiff::{SignedDuration, Timestamp};
use onehost_core::model::config::Config;
use onehost_core::model::instance::{Instance, InstanceState, Metadata};
use onehost_core::model::ledger::{Host, HostState, LastAudit, Launch, Review, Slot, Stored};
use onehost_core::model::tags;
use onehost_core::provision::account::Identity;
use onehost_core::provision::parse_config;

pub const FLEET: &str = "version: 1\nname: demo\nregion: us-east-1\n";
pub const SANDBOX: &str = "sb-00000000000000000001";

pub fn config(settings: &str) -> Config {
    parse_config(&format!("{FLEET}{settings}")).unwrap()
}

pub fn identity() -> Identity {
    Identity {
        account: "123456789012".into(),
        arn: "arn:aws:iam::123456789012:user/operator".into(),
    }
}

/// Seconds after every sample was made.
pub fn at(seconds: i64) -> Timestamp {
    "2026-06-01T00:00:00Z".parse::<Timestamp>().unwrap() + SignedDuration::from_secs(seconds)
}

pub fn host(index: u32, state: HostState) -> Host {
    let launch = Launch {
        class: Default::default(),
        disk_gib: None,
        previews: None,
        agent_source: None,
        token: format!("token-{index}"),
        at: at(0),
        image: "ami-00000001".parse().unwrap(),
        instance_type: "m7i.large".parse().unwrap(),
        subnet: "subnet-1".into(),
        security_groups: vec!["sg-1".into()],
        public_address: false,
        template: "lt-1".into(),
        template_version: "1".into(),
        metadata: None,
        shape: Some("shape".into()),
        batch: None,
    };
    Host {
        state,
        instance: (state != HostState::Launching)
            .then(|| format!("i-{index:08x}").parse().unwrap()),
        sandbox: (state == HostState::Assigned).then(|| SANDBOX.parse().unwrap()),
        container: (!matches!(state, HostState::Launching | HostState::Admitting))
            .then(|| "container".into()),
        audited: Some(LastAudit {
            at: at(0),
            doubt: None,
            failed: None,
            suspended: false,
        }),
        ..Host::intended(launch, "sha256:1".into())
    }
}

pub fn slot(index: u32, state: HostState) -> Stored<Slot> {
    Stored::first(Slot {
        index,
        host: Some(host(index, state).into()),
    })
}

pub fn instance(index: u32, state: InstanceState, owner: Option<&str>) -> Instance {
    let mut tags = config("").tags_for(tags::HOST);
    tags.extend(owner.map(|owner| (tags::SANDBOX.to_owned(), owner.to_owned())));
    Instance {
        address: None,
        kept_devices: Vec::new(),
        id: format!("i-{index:08x}").parse().unwrap(),
        state,
        state_reason: None,
        client_token: Some(format!("token-{index}")),
        launch_index: 0,
        launched_at: Some(at(0)),
        image: None,
        instance_type: None,
        zone: None,
        vpc: Some("vpc-1".into()),
        subnet: Some("subnet-1".into()),
        security_groups: vec!["sg-1".into()],
        metadata: Metadata {
            tokens: Some("required".into()),
            hop_limit: Some(1),
            ..Metadata::default()
        },
        metadata_pending: false,
        profile: None,
        volumes: Vec::new(),
        interfaces: Vec::new(),
        tags,
    }
}

pub const INSTANCE_STATES: [InstanceState; 6] = [
    InstanceState::Pending,
    InstanceState::Running,
    InstanceState::Stopping,
    InstanceState::Stopped,
    InstanceState::ShuttingDown,
    InstanceState::Terminated,
];

/// A review that found nothing.
pub fn reviewed(at: Timestamp) -> Stored<Review> {
    Stored::first(Review {
        at: Some(at),
        ..Review::default()
    })
}

/// The default class, with the numbers of `pool`.
pub fn target(pool: &onehost_core::model::config::Pool) -> onehost_core::pool::ClassTarget {
    onehost_core::pool::ClassTarget {
        warm: pool.warm,
        standby: pool.standby,
        promoted: "ami-00000001".parse().ok(),
        shapes: [("m7i.large".parse().unwrap(), "shape".into())].into(),
        ..Default::default()
    }
}
