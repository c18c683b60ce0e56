//! The page by control: for each control of each framework, the checks that bear on it and how they fared.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::audit::{Framework, MODEL_LABELLED, Scope, Status};
use crate::model::checks::Check;

/// `worst` has the worst status of each check that has any. A control passes only if all its checks do.
pub(crate) fn values(worst: &BTreeMap<Check, Status>) -> Value {
    let mut frameworks: BTreeMap<Framework, BTreeMap<_, Vec<Check>>> = BTreeMap::new();
    // These have findings only when something is wrong, or the fleet has a proxy, so having none leaves nothing out.
    let is_silent = |it: &Check| {
        matches!(it.entry().scope, Scope::Waivers | Scope::Collection) || *it == Check::EgressProxy
    };
    for &check in (Check::ALL.iter()).filter(|it| worst.contains_key(it) || !is_silent(it)) {
        for (framework, ids) in &check.entry().controls {
            let controls = frameworks.entry(*framework).or_default();
            ids.iter()
                .for_each(|id| controls.entry((in_order(id), id)).or_default().push(check));
        }
    }
    let frameworks = frameworks.into_iter().map(|(framework, controls)| {
        let controls = controls.into_iter().map(|((_, id), checks)| {
            let statuses = Vec::from_iter(checks.iter().map(|it| worst.get(it)));
            let status = statuses.iter().flatten().min();
            let links = checks.iter().map(|it| json!({ "id": it, "status": worst.get(it) }));
            json!({
                "id": id,
                "title": framework.title_of(id),
                "status": status.filter(|it| ***it != Status::Pass || !statuses.contains(&None)),
                "is_partial": status.is_some(),
                "checks": Value::from_iter(links),
            })
        });
        json!({ "name": framework, "is_model_labelled": framework.is_model_labelled(), "controls": Value::from_iter(controls) })
    });
    json!({ "frameworks": Value::from_iter(frameworks), "caveat": MODEL_LABELLED })
}

/// A key by which `A.8.9` comes before `A.8.10`.
fn in_order(id: &str) -> (String, Vec<u32>) {
    let numbers = id
        .split(|c: char| !c.is_ascii_digit())
        .filter_map(|it| it.parse().ok());
    (
        id.chars().take_while(|c| !c.is_ascii_digit()).collect(),
        numbers.collect(),
    )
}
