//! What the onehost that collected the evidence made of the configuration. It is kept in the evidence, so that
//! a later onehost, whose blueprint differs, judges the file the same.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::audit::survey::Fingerprint;
use crate::model::tags;
use crate::provision::account::{Account, Bindings, Identity};
use crate::provision::blueprint::Blueprint;
use crate::provision::blueprint::spec::{Role, Spec};

/// The roles, endpoints, documents and user data that the fleet's blueprint calls for.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Intended {
    /// The id of the hosts' VPC, if it was found.
    pub vpc: Option<String>,
    /// By name.
    pub roles: BTreeMap<String, Role>,
    /// Each service's policy.
    pub endpoints: BTreeMap<String, Value>,
    /// By name.
    pub documents: BTreeMap<String, Fingerprint>,
    /// The hosts' user data.
    pub user_data: Option<Fingerprint>,
}

impl Intended {
    /// Resolves the blueprint for this account. `vpc` is the id of the hosts' VPC.
    pub fn of(blueprint: &Blueprint, identity: &Identity, vpc: Option<String>) -> Self {
        let bindings = Bindings::new(&Account::empty(identity.clone()), &blueprint.config);
        let mut intended = Self {
            vpc,
            ..Self::default()
        };
        for resource in &blueprint.resources {
            match bindings.resolve(resource) {
                Spec::Role(role) => drop(intended.roles.insert(role.name.clone(), role)),
                Spec::Endpoint(it) => drop(
                    intended
                        .endpoints
                        .insert(it.service, it.policy.value().clone()),
                ),
                Spec::Document(it) => {
                    intended
                        .documents
                        .insert(it.name, Fingerprint::of_json(it.content.value()));
                }
                Spec::LaunchTemplate(it) if resource.address.name == tags::HOST => {
                    intended.user_data = Some(Fingerprint::of(it.user_data));
                }
                _ => {}
            }
        }
        intended
    }
}
