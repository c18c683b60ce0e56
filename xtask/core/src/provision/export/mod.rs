//! The blueprint as CloudFormation and as Terraform, for teams that deploy only through those.
//!
//! Each tool's `resources` module says what a kind is made of there, and takes every spec apart by
//! name, so that the compiler points to it when a kind or a field is added. Fields that are only
//! there to show drift are dropped.

pub mod cloudformation;
pub mod terraform;

use serde_json::Value;

use crate::provision::blueprint::{Address, Blueprint, Kind, Resource, Text};

/// The commands that do what an export cannot.
pub const APPLY: &str = "onehost apply";
pub const BUILD_IMAGE: &str = "onehost image build --promote";
/// Holds up to 8 KB, and is free up to 4.
const PARAMETER_TIER: &str = "Intelligent-Tiering";

/// One resource of a tool. One of the blueprint's may take several: a route table and its routes.
struct Piece {
    type_name: &'static str,
    /// Tells it from the other pieces of its resource. The piece that references point to has none.
    suffix: String,
    /// References are still serialised [`Text`]. A null stands for a property that is left out.
    properties: Value,
}

impl Piece {
    fn main(type_name: &'static str, properties: Value) -> Self {
        Self::extra(type_name, "", properties)
    }

    fn extra(type_name: &'static str, suffix: impl Into<String>, properties: Value) -> Self {
        Self {
            type_name,
            suffix: suffix.into(),
            properties,
        }
    }

    fn is_main(&self) -> bool {
        self.suffix.is_empty()
    }
}

/// Every piece of an export with the resource that it belongs to, in the blueprint's order.
struct Pieces<'a>(Vec<(&'a Resource, Piece)>);

impl<'a> Pieces<'a> {
    fn new(blueprint: &'a Blueprint, mut of: impl FnMut(&Resource) -> Vec<Piece>) -> Self {
        let pieces = blueprint.resources.iter().flat_map(|resource| {
            let pieces = of(resource).into_iter();
            pieces.map(move |piece| (resource, piece))
        });
        Self(pieces.collect())
    }

    fn iter(&self) -> impl Iterator<Item = (&'a Resource, &Piece)> {
        self.0.iter().map(|(resource, piece)| (*resource, piece))
    }

    /// What a piece must wait for although it does not refer to it.
    ///
    /// `apply` starts on a resource when those it refers to are complete, but a reference in either
    /// tool waits for the main piece alone. So a route waits for its gateway's attachment, a NAT
    /// gateway for its subnet's way out, and a flow log for its role's policy.
    fn awaited_by(&self, resource: &Resource, piece: &Piece) -> Vec<(&'a Address, &Piece)> {
        let dependencies = resource.dependencies();
        let awaited = self.iter().filter(|(other, part)| {
            let other = &other.address;
            match resource.address.kind {
                _ if !piece.is_main() || *other == resource.address => false,
                // It tells `drift` that all the rest was applied.
                Kind::Parameter => true,
                // A gateway cannot be detached while an address is mapped behind it.
                Kind::ElasticIp => other.kind == Kind::InternetGateway,
                _ if resource.after.contains(other) => true,
                _ => !part.is_main() && dependencies.contains(other),
            }
        });
        awaited
            .map(|(other, part)| (&other.address, part))
            .collect()
    }
}

/// The runs of letters and digits in a name, which are all that both tools allow in theirs.
fn words(name: &str) -> impl Iterator<Item = &str> {
    name.split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
}

fn is_id_of(text: &Text, kind: Kind) -> bool {
    text.as_id().is_some_and(|address| address.kind == kind)
}

/// Which of a tool's keys takes a route's target.
fn target_key<'a>(target: &Text, [nat, peering, gateway]: [&'a str; 3]) -> &'a str {
    match target.as_id().map(|address| address.kind) {
        Some(Kind::NatGateway) => nat,
        Some(Kind::Peering) => peering,
        _ => gateway,
    }
}

/// How both tools spell the way in which a rule treats aliases.
fn redirection(trusts_aliases: bool) -> Option<&'static str> {
    trusts_aliases.then_some("TRUST_REDIRECTION_DOMAIN")
}

/// How both tools spell what a rule of DNS Firewall answers.
fn block_response(action: &str) -> Option<&'static str> {
    (action == "BLOCK").then_some("NXDOMAIN")
}
