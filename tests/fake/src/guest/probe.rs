//! The probe. It reports facts that were recorded on real guests, in `tests/fixtures/hosts`.

use std::sync::LazyLock;
use std::time::Duration;

use serde_json::{Value, json};

use super::{Defect, Disk, Guest};

fn parse(json: &str) -> Value {
    serde_json::from_str(json).expect("a fixture is JSON")
}

/// Without white space, so that the owner can be put in without parsing.
fn compact(json: &str) -> String {
    parse(json).to_string()
}

static BLANK: LazyLock<String> =
    LazyLock::new(|| compact(include_str!("../../../fixtures/hosts/blank.json")));
static INTRUDER: LazyLock<String> =
    LazyLock::new(|| compact(include_str!("../../../fixtures/hosts/intruder.json")));
static NO_CONTAINER: LazyLock<String> =
    LazyLock::new(|| compact(include_str!("../../../fixtures/hosts/no-container.json")));
/// The range of the fleet that the facts were recorded in.
const RECORDED_RANGE: &str = "10.80.0.0/16";
const PREVIEW_FIREWALL: &str = include_str!("../../../fixtures/hosts/rules/previews.json");
/// What a host that takes a manager's connections has besides: a `rule`, and a `listener`.
const AGENT: &str = include_str!("../../../fixtures/hosts/rules/agent.json");
/// It has the rules for previews, with nothing in their sets.
static BUILDER: LazyLock<String> =
    LazyLock::new(|| with_preview_rules(&BLANK, json!([]), json!([])));

/// The id of the container image that every baked image holds.
pub(crate) fn sandbox_image() -> &'static str {
    static ID: LazyLock<Value> =
        LazyLock::new(|| parse(&BLANK)["containers"]["ok"]["items"][0]["image"].take());
    ID.as_str().expect("the blank host has a container")
}

impl Guest {
    /// Makes its probe report `tests/fixtures/hosts/CASE.json`, such as `intruder` or `debian-13/blank`.
    pub fn show(&mut self, case: &str) {
        let path = format!(
            "{}/../fixtures/hosts/{case}.json",
            env!("CARGO_MANIFEST_DIR")
        );
        let json = std::fs::read_to_string(path).expect("the case was recorded");
        self.facts = Some(compact(&json).into());
    }

    /// `has_started` says whether the container has had the time to start.
    pub(super) fn probe(&mut self, user_data: &str, has_started: bool, now: Duration) -> String {
        let has_container = self.disk == Disk::Built || (self.disk == Disk::Host && has_started);
        let facts = match (&self.facts, self.defect) {
            (Some(facts), _) => facts.to_string(),
            (None, Some(Defect::HugeReply)) => INTRUDER.replace("intruder", &"x".repeat(450_000)),
            (None, Some(Defect::Intruder)) => configured(&INTRUDER, user_data),
            (None, None) if has_container => {
                self.last_clean_probe = Some(now);
                match self.disk {
                    Disk::Built => BUILDER.clone(),
                    _ => configured(&BLANK, user_data),
                }
            }
            (None, _) => configured(&NO_CONTAINER, user_data),
        };
        let facts = match self.agent_listens() {
            true => with_listener(&facts),
            false => facts,
        };
        match &self.owner {
            Some(owner) => {
                let owned = format!(r#""owner":{{"ok":{}}}"#, json!(owner));
                facts.replace(r#""owner":{"ok":null}"#, &owned)
            }
            None => facts,
        }
    }
}

/// `facts`, with the firewall that `user_data` loads.
fn configured(facts: &str, user_data: &str) -> String {
    let variable = |assignment: &str| {
        let mut lines = user_data.lines();
        let value = lines.find_map(|line| line.strip_prefix(assignment))?;
        Some(value.trim_matches('\''))
    };
    let range = variable("range=").unwrap_or(RECORDED_RANGE);
    let facts = facts.replace(
        &prefix(RECORDED_RANGE).to_string(),
        &prefix(range).to_string(),
    );
    let Some(manager) = variable("manager=") else {
        return facts;
    };
    let ports = parse(&format!("[{}]", variable("ports=").unwrap_or_default()));
    let facts = with_preview_rules(&facts, json!([prefix(manager)]), ports);
    if variable("agent_port=").is_none() {
        return facts;
    }
    let (mut facts, agent) = (parse(&facts), parse(AGENT));
    let rules = facts["firewall"]["ok"]["rules"]
        .as_array_mut()
        .expect("it has rules");
    let last = rules
        .iter()
        .rposition(|it| it["chain"] == "input")
        .expect("it has that chain");
    rules.insert(last + 1, agent["rule"].clone());
    facts.to_string()
}

fn with_listener(facts: &str) -> String {
    let mut facts = parse(facts);
    if let Some(listeners) = facts["listeners"]["ok"]["items"].as_array_mut() {
        listeners.push(parse(AGENT)["listener"].take());
    }
    facts.to_string()
}

/// A range, as nftables writes it.
fn prefix(range: &str) -> Value {
    let (address, length) = range.split_once('/').expect("that is a range");
    json!({ "prefix": { "addr": address, "len": parse(length) } })
}

fn with_preview_rules(facts: &str, manager: Value, ports: Value) -> String {
    let (mut facts, mut firewall) = (parse(facts), parse(PREVIEW_FIREWALL));
    for set in firewall["sets"].as_array_mut().into_iter().flatten() {
        if set["name"] == "manager" {
            set["elem"] = manager.clone();
        } else if set["name"] == "preview_ports" {
            set["elem"] = ports.clone();
        }
    }
    facts["firewall"]["ok"] = firewall;
    facts.to_string()
}
