//! What must hold of every kind of resource, including the next one.

use std::collections::BTreeSet;

use onehost_core::provision::account::{Account, Found};
use onehost_core::provision::blueprint::{Blueprint, Resource};
use onehost_core::provision::cost;
use onehost_core::provision::plan::{self, DriftTolerance};
use onehost_core::provision::resource::{Kind, Ref, Spec};
use serde_json::{Value, json};

use crate::samples::{at, config, identity};

const EVERY_KIND: &str =
    "network: {allow_domains: [example.com], allow_cidrs: [203.0.113.0/24, 10.9.0.0/16], transit_gateway: tgw-0123456789abcdef0}
manager:
  enabled: true
  endpoint:
    domain: api.example.com
    certificate: arn:aws:acm:us-east-1:123456789012:certificate/1234abcd-12ab-34cd-56ef-1234567890ab
    allow_cidrs: [10.9.0.0/16]
previews: {ports: [8080], domain: example.net}";

fn blueprint() -> Blueprint {
    let blueprint = Blueprint::new(&config(EVERY_KIND));
    let kinds = BTreeSet::from_iter(blueprint.resources.iter().map(|it| it.address.kind));
    assert_eq!(Vec::from_iter(kinds), Kind::ALL);
    blueprint
}

fn resolved(resource: &Resource) -> Spec {
    resource.resolve(|reference| match reference {
        Ref::Id(address) | Ref::Arn(address) | Ref::Version(address) => address.to_string(),
        other => format!("{other:?}"),
    })
}

/// Gives `value` another value of its type, unless it is null or an empty collection.
fn alter(value: &mut Value) -> bool {
    *value = match value {
        Value::Bool(flag) => json!(!*flag),
        Value::Number(number) => json!(number.as_i64().unwrap() + 1),
        Value::String(text) => json!(format!("{text}x")),
        Value::Array(items) => return items.pop().is_some(),
        Value::Object(map) => return map.values_mut().any(alter),
        Value::Null => return false,
    };
    true
}

#[test]
fn a_kind_names_the_resources_that_it_uses_and_its_vpc() {
    for resource in &blueprint().resources {
        let spec = resolved(resource);
        let named = spec.references();
        for used in resource.dependencies().difference(&resource.after) {
            assert!(named.contains(&&used.to_string()), "{spec:?} hides {used}");
        }
        assert_eq!(spec.vpc(), json!(spec)["fields"]["vpc"].as_str());
    }
}

#[test]
fn a_change_to_any_field_is_drift_and_its_edits_suit_the_kind() {
    let blueprint = blueprint();
    let tolerance = DriftTolerance::new(&blueprint.config, at(0));
    for resource @ Resource { address, tags, .. } in &blueprint.resources {
        let spec = resolved(resource);
        let drift =
            |found: &Found| plan::compare(address, spec.clone(), tags, Some(found), &tolerance);
        let same = Found::new("id", spec.clone(), tags.clone());
        assert_eq!(drift(&same).changes, [], "{address}");
        assert_eq!(plan::edits(&drift(&same), &same), [], "{address}");
        for field in json!(spec)["fields"].as_object().unwrap().keys() {
            let mut altered = json!(spec);
            if !alter(&mut altered["fields"][field]) {
                continue;
            }
            let found = Found::new("id", serde_json::from_value(altered).unwrap(), tags.clone());
            let comparison = drift(&found);
            let fields = (comparison.changes.iter()).map(|it| it.field.split('[').next().unwrap());
            assert_eq!(Vec::from_iter(fields), [field], "{address}");
            for edit in plan::edits(&comparison, &found) {
                assert_eq!(edit.kind(), Some(address.kind));
            }
        }
    }
}

#[test]
fn a_waived_difference_is_kept_in_what_is_written() {
    let waiver =
        "drift: {waivers: [{resource: launch-template/host, reason: x, expires: 2999-01-01}]}";
    let blueprint = Blueprint::new(&config(waiver));
    let mut account = Account::empty(identity());
    let mut classify = |resource: &Resource, spec| {
        let found = Found::new(resource.address.to_string(), spec, resource.tags.clone());
        account.classify(&blueprint.config, None, found);
    };
    (blueprint.resources.iter()).for_each(|resource| classify(resource, resolved(resource)));
    let tolerance = DriftTolerance::new(&blueprint.config, at(0)).with_applied(&account);

    let resource = blueprint.get(&Kind::LaunchTemplate.named("host")).unwrap();
    let (spec, mut tags) = (resolved(resource), resource.tags.clone());
    let mut template = spec.clone().try_as_launch_template().unwrap();
    template.metadata.hop_limit = Some(2);
    template.on_shutdown = None;
    template.security_groups.push("sg-other".into());
    tags.insert("team".into(), "other".into());
    let found = Found::new("id", Spec::LaunchTemplate(template), tags);
    let comparison = plan::compare(
        &resource.address,
        spec,
        &resource.tags,
        Some(&found),
        &tolerance,
    );
    let waived = comparison.waived.iter().map(|(it, _)| it.field.as_str());
    assert_eq!(
        Vec::from_iter(waived),
        [
            "metadata[hop_limit]",
            "on_shutdown",
            "security_groups[sg-other]",
            "tags[team]"
        ]
    );
    assert_eq!(
        (&comparison.spec, &comparison.tags),
        (&found.spec, &found.tags)
    );
    assert_eq!(plan::edits(&comparison, &found), []);
}

#[test]
fn of_two_at_one_address_the_one_in_use_is_kept() {
    let blueprint = blueprint();
    let address = Kind::ElasticIp.named("nat");
    let mut account = Account::empty(identity());
    for (id, address) in [
        ("a-twin", address.clone()),
        ("elastic-ip/nat", address.clone()),
        ("nat-1", Kind::NatGateway.named("nat")),
    ] {
        let resource = blueprint.get(&address).unwrap();
        let found = Found::new(id, resolved(resource), resource.tags.clone());
        account.classify(&blueprint.config, None, found);
    }
    assert_eq!(account.get(&address).unwrap().id, "elastic-ip/nat");
}

#[test]
fn every_charge_has_a_price() {
    let items = cost::estimate(&blueprint()).items;
    let last = items[items.len() - 5..].iter().map(|it| it.what.as_str());
    assert_eq!(
        Vec::from_iter(last),
        [
            "6 × endpoint in a zone",
            "2 × transit gateway attachment",
            "1 × NAT gateway",
            "4 × public IPv4 address",
            "1 × signing key"
        ]
    );
    assert!(items.iter().all(|it| it.monthly_usd.is_some()), "{items:?}");
}
