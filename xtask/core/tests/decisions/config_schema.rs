//! What holds for every key of `fleet.yaml`. The keys come from the schema, so a new one is covered.

use onehost_core::model::config::{Config, Problem, json_schema};
use onehost_core::provision::parse_config;
use serde_json::{Value, json};

/// A valid file with one entry in each list of maps.
fn sample() -> Value {
    json!({
        "version": 1, "name": "demo", "region": "us-east-1",
        "drift": { "waivers": [{ "resource": "role/host", "reason": "x", "expires": "2030-01-01" }] },
        "audit": {
            "waivers": [{ "check": "imdsv2", "resource": "*", "reason": "x", "expires": "2030-01-01" }],
        },
        "access": {
            "principals": [{ "principal": "123456789012", "roles": ["reader"] }],
            "oidc": [{
                "issuer": "https://ci.example.com", "provider": "new", "audience": "a",
                "subjects": ["s"], "roles": ["reader"],
            }],
        },
    })
}

/// A key or a list's first entry, with its schema.
struct Key {
    path: Vec<String>,
    schema: Value,
}

fn keys() -> Vec<Key> {
    let mut keys = vec![Key {
        path: Vec::new(),
        schema: json_schema(),
    }];
    let mut next = 0;
    while let Some(Key { path, schema }) = keys.get(next) {
        let fields = schema["properties"].as_object().into_iter().flatten();
        let entry = Some(("0", &schema["items"])).filter(|(_, it)| it["type"] == "object");
        let below = fields.map(|(name, it)| (name.as_str(), it)).chain(entry);
        let below = Vec::from_iter(below.map(|(step, schema)| Key {
            path: [&path[..], &[step.to_owned()]].concat(),
            schema: schema.clone(),
        }));
        keys.extend(below);
        next += 1;
    }
    keys.split_off(1)
}

impl Key {
    fn takes(&self, kind: &str) -> bool {
        let kinds = &self.schema["type"];
        kinds == kind
            || kinds
                .as_array()
                .is_some_and(|all| all.contains(&json!(kind)))
    }

    fn load(&self, value: Value) -> Result<Config, Problem> {
        let mut file = sample();
        *(self.path.iter()).fold(&mut file, |node, step| match step.as_str() {
            "0" => &mut node[0],
            key => &mut node[key],
        }) = value;
        parse_config(&serde_yaml::to_string(&file).unwrap())
    }

    #[track_caller]
    fn refuses(&self, value: Value, cause: &str) {
        let Err(problem) = self.load(value.clone()) else {
            panic!("{:?} takes {value}", self.path);
        };
        assert!(
            problem.path == self.path && problem.cause.contains(cause) && !problem.hint.is_empty(),
            "{:?} with {value}: {problem:?}",
            self.path
        );
    }
}

#[test]
fn every_section_is_a_map_and_may_be_empty() {
    let sections = Vec::from_iter(keys().into_iter().filter(|it| it.takes("object")));
    for section in &sections {
        for value in [json!([]), json!([99]), json!("text")] {
            section.refuses(value, "must be a map");
        }
        let empty = section.load(Value::Null);
        assert_eq!(empty, section.load(json!({})), "{:?}", section.path);
        let needs_keys = section.schema.get("required").is_some();
        assert_eq!(empty.is_err(), needs_keys, "{:?}", section.path);
    }
    for known in ["api", "api.quotas", "blast_radius", "access.oidc.0"] {
        assert!(
            sections.iter().any(|it| it.path.join(".") == known),
            "{known}"
        );
    }
}

#[test]
fn every_list_is_a_list_and_an_empty_key_is_an_empty_one() {
    for list in keys().iter().filter(|it| it.takes("array")) {
        list.refuses(json!({ "a": "b" }), "must be a list");
        list.refuses(json!("text"), "must be a list");
        if !list.takes("null") {
            assert_eq!(
                list.load(Value::Null),
                list.load(json!([])),
                "{:?}",
                list.path
            );
        }
    }
}

#[test]
fn no_single_value_is_a_list_or_a_map_and_no_guard_is_left_empty() {
    for key in keys() {
        if ["string", "integer", "boolean"]
            .iter()
            .any(|it| key.takes(it))
        {
            key.refuses(json!(["1"]), "");
            key.refuses(json!({ "a": "1" }), "");
        }
        // An empty pattern of a drift waiver's field matches nothing, so it does no harm.
        if key.takes("null") && key.path.last().unwrap() != "field" {
            key.refuses(Value::Null, "");
        }
    }
}

#[test]
fn every_number_is_held_to_its_range() {
    let mut bounded = 0;
    for key in keys().iter().filter(|it| it.path.len() > 1) {
        let bounds = ["minimum", "maximum"].map(|it| key.schema[it].as_i64());
        if let [Some(least), Some(most)] = bounds {
            key.refuses(json!(least - 1), "");
            key.refuses(json!(most + 1), "");
            // Another key may still object to a bound, but not the range.
            for problem in [least, most]
                .into_iter()
                .filter_map(|it| key.load(json!(it)).err())
            {
                assert!(!problem.cause.contains("out of range"), "{problem}");
            }
            bounded += 1;
        }
    }
    assert!(bounded >= 17, "only {bounded} keys have a range");
}
