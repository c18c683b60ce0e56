//! Short ways to look at the account's resources, and to change them behind onehost's back.

use onehost_core::model::ids::InstanceId;
use onehost_core::model::tags::{self, Tags};
use onehost_core::provision::resource::{
    Address, Direction, Document, Kind, LaunchTemplate, Rule, Spec,
};
use serde_json::{Value, json};

use crate::harness::{Site, items, text};

pub const HOST_ROLE: &str = "onehost-demo-us-east-1-host";

/// The id of the fleet's resource at an address such as `vpc/hosts`.
#[track_caller]
pub fn id(site: &Site, address: &str) -> String {
    site.account().resources.id(address)
}

fn kind_of(address: &str) -> Kind {
    address.parse::<Address>().unwrap().kind
}

#[track_caller]
pub fn spec(site: &Site, address: &str) -> Spec {
    let id = id(site, address);
    let account = site.account();
    account
        .resources
        .get(kind_of(address), &id)
        .unwrap()
        .spec
        .clone()
}

/// Changes the settings of the fleet's resource at an address.
macro_rules! change {
    ($site:expr, $kind:ident, $name:expr, |$spec:ident| $change:expr) => {{
        use onehost_core::provision::resource::Kind;
        use onehost_core::provision::resource::Spec;
        let id = crate::resources::id($site, &Kind::$kind.named($name).to_string());
        match $site.account().resources.spec_mut(Kind::$kind, &id) {
            Spec::$kind($spec) => $change,
            _ => unreachable!(),
        };
    }};
}
pub(crate) use change;

/// Sets a tag on the fleet's resource at an address.
#[track_caller]
pub fn tag(site: &Site, address: &str, key: &str, value: &str) {
    let id = id(site, address);
    (site.account().resources.tags_mut(kind_of(address), &id)).insert(key.into(), value.into());
}

/// Takes the fleet's tag off a resource, and returns its id.
#[track_caller]
pub fn untag(site: &Site, address: &str) -> String {
    let id = id(site, address);
    (site.account().resources.tags_mut(kind_of(address), &id)).remove(tags::FLEET);
    id
}

/// Adds a changed copy of the hosts' launch template, and returns a way to make that the default.
pub fn add_template_version(site: &Site, change: impl FnOnce(&mut LaunchTemplate)) -> impl Fn() {
    let id = id(site, "launch-template/host");
    let mut template = site.account().resources.template(&id, "1").unwrap().clone();
    change(&mut template);
    let template = Spec::LaunchTemplate(template.into());
    let version = site.account().resources.add_version(&id, template);
    move || (site.account().resources).set_default_version(Kind::LaunchTemplate, &id, &version)
}

/// Makes a changed copy of the probe's document its default version, and returns that version.
pub fn replace_probe(site: &Site, change: impl FnOnce(&mut Document)) -> String {
    let name = id(site, "document/probe");
    let mut probe = spec(site, "document/probe");
    change(probe.try_as_document_mut().unwrap());
    let resources = &mut site.account().resources;
    let version = resources.add_version(&name, probe);
    resources.set_default_version(Kind::Document, &name, &version);
    version
}

/// Adds a rule to a security group.
pub fn authorize(
    site: &Site,
    group: &str,
    direction: Direction,
    (protocol, ports): (&str, Option<(i32, i32)>),
    peer: &str,
) {
    site.account().resources.rules_mut(group).push(Rule {
        direction,
        protocol: protocol.into(),
        ports,
        peer: peer.into(),
        why: String::new(),
    });
}

/// Opens the hosts' group to itself, both ways. Returns a way to close it again.
pub fn open_the_group(site: &Site) -> impl Fn() {
    let group = id(site, "security-group/hosts");
    let before = site.account().resources.rules_mut(&group).clone();
    for direction in [Direction::Ingress, Direction::Egress] {
        authorize(site, &group, direction, ("-1", None), &group);
    }
    move || *site.account().resources.rules_mut(&group) = before.clone()
}

/// A VPC that is not the fleet's, and its one subnet.
pub fn other_network(site: &Site) -> (String, String) {
    let resources = &mut site.account().resources;
    let vpc = resources.add_vpc("10.1.0.0/16", Tags::new());
    let subnet = resources.add_subnet(&vpc, "10.1.0.0/24");
    (vpc, subnet)
}

pub fn instance(id: &str) -> InstanceId {
    id.parse().unwrap()
}

/// Launches an instance that the ledger does not know into any subnet, by its id.
pub fn launch(site: &Site, subnet: &str, tags: Tags) -> String {
    site.account().launch_stranger(subnet, tags).to_string()
}

/// Gives an instance the fleet's instance profile that is called `name`.
pub fn lend_profile(site: &Site, id: &str, name: &str) {
    let name = format!("onehost-demo-us-east-1-{name}");
    let arn = site.account().resources.arn(Kind::InstanceProfile, &name);
    site.machine(id, |it| it.description.profile = Some(arn));
}

/// The resources that a plan does `action` to.
pub fn changes(plan: &Value, action: &str) -> Vec<String> {
    items(&plan["changes"])
        .filter(|change| change["action"] == action)
        .map(|change| text(&change["resource"]))
        .collect()
}

/// A policy of one statement that allows.
pub fn allowing(statement: Value) -> Value {
    let mut policy = json!({ "Version": "2012-10-17", "Statement": [statement] });
    policy["Statement"][0]["Effect"] = "Allow".into();
    policy
}
