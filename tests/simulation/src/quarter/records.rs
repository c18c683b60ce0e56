//! A quarter's hosts and events, each worked out from its number.

use std::ops::Range;

use jiff::{SignedDuration, Timestamp};
use onehost_core::model::checks::{Check, PathKind};
use onehost_core::model::ledger::{
    ClaimHistory, CommandKey, Episode, EpisodeKind, HostHistory, HostRecord, RadiusSummary, Sandbox,
};
use onehost_core::period::Span;
use onehost_fake::{STRANGER, TrailEvent};
use serde_json::json;

const MANAGER: &str =
    "arn:aws:sts::123456789012:assumed-role/onehost-demo-us-east-1-manager/i-0123456789abcdef0";
const RUNNER: &str = "arn:aws:sts::123456789012:assumed-role/onehost-demo-us-east-1-runner/onehost-i-0123456789abcdef0";

/// The minute of a host's life at which each of its events comes, with the document if it is a command.
const EVENTS: [(i64, &str, &str); 11] = [
    (0, "RunInstances", ""),
    (1, "SendCommand", "probe"),
    (6, "CreateTags", ""),
    (7, "SendCommand", "tend"),
    (8, "SendCommand", "exec"),
    (9, "SendCommand", "exec"),
    (10, "SendCommand", "exec"),
    (30, "StartSession", ""),
    (61, "SendCommand", "tend"),
    (62, "SendCommand", "probe"),
    (90, "TerminateInstances", ""),
];
pub(super) const LIFE: SignedDuration = SignedDuration::from_mins(92);

/// One host in this many has a session opened on it, and is quarantined for that.
const INTRUDED: u32 = 2500;

/// Hosts that are launched at even intervals, and each have one sandbox.
pub(super) struct Quarter {
    pub span: Span,
    pub sandboxes: u32,
    pub subnet: String,
}

impl Quarter {
    fn launch(&self, number: u32) -> Timestamp {
        let step = (self.span.to.duration_since(self.span.from) - LIFE).as_secs()
            / i64::from(self.sandboxes);
        self.span.from + SignedDuration::from_secs(step * i64::from(number))
    }

    /// The numbers of the hosts that are launched in `span`.
    pub(super) fn launched_in(&self, span: Span) -> Range<u32> {
        let first_after = |at: Timestamp| {
            let (mut low, mut high) = (0, self.sandboxes);
            while low < high {
                let middle = low.midpoint(high);
                (low, high) = if self.launch(middle) > at {
                    (low, middle)
                } else {
                    (middle + 1, high)
                };
            }
            low
        };
        first_after(span.from - SignedDuration::from_nanos(1))..first_after(span.to)
    }

    pub(super) fn host(&self, number: u32) -> HostRecord {
        let at = |minute| self.launch(number) + SignedDuration::from_mins(minute);
        let episode =
            |kind, check, message| Episode::new(kind, check, message, at(33)).ended(at(92));
        let mut episodes = Vec::new();
        if number % INTRUDED == 1 {
            let message = "no-foreign-access: somebody opened a session on it";
            episodes.push(episode(
                EpisodeKind::Failure,
                Some(Check::NoForeignAccess),
                message,
            ));
            episodes.push(episode(EpisodeKind::Quarantine, None, message));
        } else if number == self.sandboxes - 1 {
            episodes.push(episode(
                EpisodeKind::Unchecked,
                None,
                "it ran for too long with no audit that gave a verdict",
            ));
        }
        let Sandbox {
            id,
            instance,
            owner,
            ..
        } = self.sandbox(number);
        HostRecord {
            instance,
            class: Default::default(),
            instance_type: "m7i.large".parse().expect("it is a type"),
            image: "ami-0123456789abcdef0".parse().expect("it is an id"),
            sandbox_image: format!("sha256:{:064}", 0),
            subnet: self.subnet.clone(),
            token: format!("{number:032x}"),
            launched_at: at(0),
            is_rebuilt: false,
            admitted_at: Some(at(2)),
            volume: Some(format!("vol-{number:017x}")),
            sandbox: Some(id),
            retired_at: Some(at(90)),
            lost_at: None,
            ended_at: Some(at(92)),
            history: HostHistory {
                first_audit: Some(at(2)),
                last_audit: Some(at(63)),
                audits: 2,
                allowed_minutes: 130,
                unchecked_since: None,
                blast_radius: Some(RadiusSummary {
                    other_sandboxes: 0,
                    container: [PathKind::Dns].into(),
                    host_root: [
                        PathKind::Dns,
                        PathKind::Endpoint,
                        PathKind::Agent,
                        PathKind::SignedLink,
                    ]
                    .into(),
                    is_complete: true,
                }),
                claim: Some(ClaimHistory {
                    at: at(5),
                    owner,
                    audits: 1,
                    first_audit: Some(at(63)),
                }),
                episodes,
            },
        }
    }

    pub(super) fn sandbox(&self, number: u32) -> Sandbox {
        Sandbox {
            id: format!("sb-{number:020x}").parse().expect("it is an id"),
            instance: format!("i-{number:017x}").parse().expect("it is an id"),
            slot: 0,
            request: format!("request-{number}").parse().expect("it is an id"),
            warm: true,
            created_at: self.launch(number) + SignedDuration::from_mins(5),
            deleted_at: None,
            owner: format!("team-{}", number % 7).parse().ok(),
            command_key: Some(CommandKey::from_random(number.into())),
            class: Default::default(),
            address: None,
        }
    }

    /// The events of one host that are in `span`, and are called `name` if that is given.
    pub(super) fn events(&self, number: u32, name: Option<&str>, span: Span) -> Vec<TrailEvent> {
        let at = |minute| self.launch(number) + SignedDuration::from_mins(minute);
        let happens = |it: &(i64, &str, &str)| {
            name.is_none_or(|name| name == it.1)
                && span.contains(at(it.0))
                && (it.1 != "StartSession" || number % INTRUDED == 1)
        };
        let event = |(minute, name, document): (i64, &'static str, &str)| {
            let Sandbox {
                id,
                instance,
                command_key,
                ..
            } = self.sandbox(number);
            let instances = json!({ "instancesSet": { "items": [{ "instanceId": instance, "subnetId": self.subnet }] } });
            let request = match name {
                "RunInstances" => json!({ "clientToken": format!("{number:032x}") }),
                "CreateTags" => json!({
                    "resourcesSet": { "items": [{ "resourceId": instance }] },
                    "tagSet": { "items": [{ "key": "onehost:sandbox", "value": id }] },
                }),
                "SendCommand" => json!({
                    "documentName": format!("onehost-demo-{document}"),
                    "instanceIds": [instance],
                    "comment": command_key.map(|it| it.comment(&minute.to_string())),
                }),
                "StartSession" => json!({ "target": instance }),
                _ => instances.clone(),
            };
            let by = match (name, document) {
                ("StartSession", _) => STRANGER,
                (_, "exec") => RUNNER,
                _ => MANAGER,
            };
            TrailEvent {
                name,
                at: at(minute),
                by: by.into(),
                request: request.into(),
                response: instances.into(),
            }
        };
        EVENTS.into_iter().filter(happens).map(event).collect()
    }
}
