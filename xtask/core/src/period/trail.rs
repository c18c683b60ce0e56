//! From CloudTrail's events to what was done to instances.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::config::Config;
use crate::model::tags::{self, Tags};
use crate::provision::documents::DocumentKind;

/// How late an event may appear. AWS says that it takes about five minutes, and promises nothing.
pub const DELAY: SignedDuration = SignedDuration::from_mins(15);

/// How far back `LookupEvents` goes: 90 days, less a day for the time that a long reading takes.
pub const RETENTION: SignedDuration = SignedDuration::from_hours(89 * 24);

/// How far a time in the ledger may be from that of its event. AWS takes requests from a clock that is five minutes out.
pub const CLOCK_MARGIN: SignedDuration = SignedDuration::from_mins(6);

/// How far two clocks may differ, if each is within [`CLOCK_MARGIN`] of AWS's.
pub const MAX_SKEW: SignedDuration = SignedDuration::from_secs(CLOCK_MARGIN.as_secs() * 2);

/// The events that are looked up. Launches come first, since they show which instances the others matter for.
pub const EVENT_NAMES: [&str; 11] = [
    "RunInstances",
    "CreateFleet",
    "CreateTags",
    "DeleteTags",
    "TerminateInstances",
    "SendCommand",
    "StartSession",
    "CreateSnapshot",
    "CreateSnapshots",
    "CreateImage",
    "CopyVolumes",
];

/// The `resource` of a command that chose its instances by the hosts' tags, and of a launch whose instances are not named.
pub const UNNAMED: &str = "*";

/// What CloudTrail shows in place of a value that it does not record.
const HIDDEN: &str = "HIDDEN_DUE_TO_SECURITY_REASONS";

/// Who made a request: an ARN, or the name of one of AWS's services. Its clones share one copy of the text.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct Caller(Arc<str>);

impl Caller {
    /// Its ARN or its name.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<String> for Caller {
    fn from(name: String) -> Self {
        Self(name.into())
    }
}

impl From<Caller> for String {
    fn from(caller: Caller) -> Self {
        caller.as_str().into()
    }
}

/// One thing that was done to one instance or volume.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Act {
    pub at: Timestamp,
    pub by: Caller,
    pub resource: String,
    #[serde(flatten)]
    pub action: Action,
}

/// What an [`Act`] was.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum Action {
    /// Into one of the hosts' subnets.
    Launch {
        token: String,
    },
    OwnerTag {
        sandbox: String,
    },
    QuarantineTag,
    OwnerTagRemoved,
    Termination,
    /// This many uses of one of the fleet's documents, from the act's time on.
    Commands {
        document: HostDocument,
        count: u32,
    },
    ForeignCommand {
        document: String,
    },
    /// A command that chose its instances in a way that may or may not have included hosts.
    PossibleCommand {
        document: String,
    },
    Session,
    DiskCopy {
        copy: Option<String>,
    },
    /// An event that may have been any of these.
    Unreadable {
        why: String,
    },
}

/// The documents that onehost sends to hosts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum HostDocument {
    /// The only one that instances other than hosts get too.
    Probe,
    Tend,
    Agent,
    Exec,
}

impl HostDocument {
    const ALL: [(Self, DocumentKind); 4] = [
        (Self::Probe, DocumentKind::Probe),
        (Self::Tend, DocumentKind::Tend),
        (Self::Agent, DocumentKind::Agent),
        (Self::Exec, DocumentKind::Exec),
    ];
}

/// An act as an event gives it. A command's comment is never stored, since a stranger's may hold a secret.
#[derive(Clone, Debug, PartialEq)]
pub struct Observed {
    pub act: Act,
    /// Where onehost signs its commands. `None` if CloudTrail hides it.
    pub comment: Option<String>,
}

/// Reads the events of the region that a fleet is in.
pub struct EventReader {
    documents: [(HostDocument, String); 4],
    host_tags: Tags,
    subnets: BTreeSet<String>,
}

impl EventReader {
    /// For a fleet whose hosts are or were in `subnets`.
    pub fn new(config: &Config, subnets: BTreeSet<String>) -> Self {
        Self {
            documents: HostDocument::ALL.map(|(it, kind)| (it, kind.aws_name(config))),
            host_tags: config.tags_for(tags::HOST),
            subnets,
        }
    }

    /// The name of one of the fleet's documents.
    pub fn name_of(&self, document: HostDocument) -> &str {
        &self.documents[document as usize].1
    }

    /// The acts in one event, whether or not they were done to this fleet's instances. A refused request has none.
    /// It fails if the event cannot even be dated.
    pub fn acts(&self, event: &str) -> Result<Vec<Observed>, String> {
        let event: Value = serde_json::from_str(event).map_err(|error| error.to_string())?;
        let at: Timestamp = text(&event["eventTime"])
            .parse()
            .map_err(|_| "it has no time")?;
        // Other services have actions of the same names.
        let is_ours = ["ec2.", "ssm."]
            .iter()
            .any(|it| text(&event["eventSource"]).starts_with(it));
        if !is_ours || !event["errorCode"].is_null() {
            return Ok(Vec::new());
        }
        let (name, request, response) = (
            text(&event["eventName"]),
            &event["requestParameters"],
            &event["responseElements"],
        );
        let identity = &event["userIdentity"];
        let by = ["arn", "invokedBy", "principalId"]
            .iter()
            .find_map(|it| identity[it].as_str());
        let by: Caller = by
            .unwrap_or("somebody whom CloudTrail does not name")
            .to_owned()
            .into();
        let (resources, actions) = match name {
            _ if !request.is_object() || request["omitted"] == true => {
                let why = format!("{name} lacks its parameters");
                ([UNNAMED].into(), vec![Action::Unreadable { why }])
            }
            "RunInstances" | "CreateFleet" => self.launch(request, response),
            "CreateTags" | "DeleteTags" => (
                ids(&request["resourcesSet"], &["i-"]),
                tagging(name, request),
            ),
            "TerminateInstances" => (ids(request, &["i-"]), vec![Action::Termination]),
            "SendCommand" => self.command(request),
            "StartSession" => (ids(&request["target"], &["i-"]), vec![Action::Session]),
            _ => {
                let sources = ids(request, &["i-", "vol-"]);
                let made = ids(response, &["snap-", "ami-", "vol-"]);
                let copy = made.difference(&sources).next().map(|it| it.to_string());
                (sources, vec![Action::DiskCopy { copy }])
            }
        };
        let comments = [&request["comment"], &response["command"]["comment"]];
        let comment = match comments.map(text) {
            ["" | HIDDEN, HIDDEN] | [HIDDEN, ""] => None,
            ["" | HIDDEN, shown] | [shown, _] => Some(shown),
        };
        let observed = |resource: &str, action: &Action| Observed {
            act: Act {
                at,
                by: by.clone(),
                resource: resource.into(),
                action: action.clone(),
            },
            comment: comment.map(str::to_owned),
        };
        Ok((resources.iter())
            .flat_map(|resource| actions.iter().map(|it| observed(resource, it)))
            .collect())
    }

    /// CloudTrail leaves out a response that is very large, as that of a launch of many instances may be.
    fn launch<'a>(
        &self,
        request: &'a Value,
        response: &'a Value,
    ) -> (BTreeSet<&'a str>, Vec<Action>) {
        let mut subnets = ids(response, &["subnet-"]);
        if subnets.is_empty() {
            subnets = ids(request, &["subnet-"]);
        }
        let mut instances = ids(response, &["i-"]);
        if response["omitted"] == true || response.is_null() {
            instances.insert(UNNAMED);
        }
        let token = text(&request["clientToken"]).into();
        let is_among_hosts = subnets.iter().any(|it| self.subnets.contains(*it));
        (
            instances,
            Vec::from_iter(is_among_hosts.then_some(Action::Launch { token })),
        )
    }

    fn command<'a>(&self, request: &'a Value) -> (BTreeSet<&'a str>, Vec<Action>) {
        let mut instances = ids(&request["instanceIds"], &["i-"]);
        instances.extend(ids(&request["targets"], &["i-"]));
        // Another account's document may have the name of the fleet's, and is then given by its ARN.
        let document = text(&request["documentName"]).to_owned();
        // An instance has to match every target.
        let targets = request["targets"].as_array().into_iter().flatten();
        let selects = targets.map(|it| self.selects_hosts(it)).min();
        let own = self.documents.iter().find(|(_, own)| *own == document);
        let action = match (selects, own) {
            (Some(Selects::Maybe), _) => Action::PossibleCommand { document },
            (None | Some(Selects::No), Some(&(document, _))) => {
                Action::Commands { document, count: 1 }
            }
            _ => Action::ForeignCommand { document },
        };
        instances.extend((selects > Some(Selects::No)).then_some(UNNAMED));
        (instances, vec![action])
    }

    fn selects_hosts(&self, target: &Value) -> Selects {
        let key = text(&target["key"]);
        let by_tag = |key: &str, value: Option<&str>| match self.host_tags.get(key) {
            Some(own) if value.is_none_or(|it| it == own) => Selects::Yes,
            // These differ from host to host, and another fleet's hosts have them too.
            None if key.starts_with(tags::PREFIX) || key.starts_with("aws:ec2launchtemplate:") => {
                Selects::Maybe
            }
            _ => Selects::No,
        };
        let by_value = |value: &str| match key.strip_prefix("tag:") {
            Some(key) => by_tag(key, Some(value)),
            None if key == "tag-key" => by_tag(value, None),
            None if value == "*" => Selects::Yes,
            None if key.starts_with("resource-groups:") => Selects::Maybe,
            None => Selects::No,
        };
        let values = target["values"].as_array().into_iter().flatten();
        values.map(text).map(by_value).max().unwrap_or(Selects::No)
    }
}

/// Whether a command's target takes in hosts without naming them, from the least sure to the surest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Selects {
    No,
    Maybe,
    Yes,
}

fn tagging(name: &str, request: &Value) -> Vec<Action> {
    let tags = request["tagSet"]["items"]
        .as_array()
        .map_or(&[][..], Vec::as_slice);
    if name == "DeleteTags" {
        // With no key, EC2 removes every tag.
        let takes_owner = tags.is_empty() || tags.iter().any(|it| it["key"] == tags::SANDBOX);
        return Vec::from_iter(takes_owner.then_some(Action::OwnerTagRemoved));
    }
    let action = |tag: &Value| match text(&tag["key"]) {
        tags::SANDBOX => Some(Action::OwnerTag {
            sandbox: text(&tag["value"]).into(),
        }),
        tags::QUARANTINED => Some(Action::QuarantineTag),
        _ => None,
    };
    tags.iter().filter_map(action).collect()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The ids with one of these prefixes, at any depth. CloudTrail nests them differently for each action, and gives a list
/// of one as its only item. A tag or a description is somebody's own text, and is left out.
fn ids<'a>(value: &'a Value, prefixes: &[&str]) -> BTreeSet<&'a str> {
    let is_free_text = |key: &str| {
        ["tag", "description", "name"]
            .iter()
            .any(|it| key.to_lowercase().starts_with(it))
    };
    match value {
        Value::String(id) => {
            let mut digits = prefixes.iter().filter_map(|it| id.strip_prefix(it));
            let is_id =
                digits.any(|it| it.len() >= 8 && it.bytes().all(|it| it.is_ascii_hexdigit()));
            BTreeSet::from_iter(is_id.then_some(id.as_str()))
        }
        Value::Array(items) => items.iter().flat_map(|it| ids(it, prefixes)).collect(),
        Value::Object(members) => (members.iter().filter(|(key, _)| !is_free_text(key)))
            .flat_map(|(_, it)| ids(it, prefixes))
            .collect(),
        _ => BTreeSet::new(),
    }
}
