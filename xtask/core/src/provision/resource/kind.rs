//! What core needs to know of a kind of resource.

use super::field::{Field, Resolver};
use super::{Declaration, DryRun, Handles, Kind, Text};
use crate::model::ids::{FleetName, Region};
use crate::model::tags::Tags;

/// How the resources of a kind are looked for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Lookup {
    /// By the fleet's tag.
    Tag,
    /// By the exact AWS names of these, which are all that any configuration can make.
    Names(Vec<&'static str>),
    /// As the one that AWS made with each of the fleet's VPCs.
    VpcDefault,
}

/// Something that AWS bills by the hour for as long as it exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Charge {
    /// What an estimate calls one of them.
    pub what: &'static str,
    /// Its key under `resource_hour` in `policies/prices.yaml`.
    pub price: &'static str,
}

/// A kind of resource, implemented on its spec. What is wanted and what AWS describes have this one type.
///
/// Every list in a spec is a set. Fields that a blueprint always leaves empty are there so that
/// somebody else's addition shows as drift; the exports drop them.
pub trait ResourceKind: Sized {
    /// The spec as a blueprint holds it, with [`Text`] wherever a reference can stand.
    type Planned;
    /// A part of the resource that its listing leaves out, and that one request reads.
    type Detail;
    /// A change that one request makes.
    type Edit;

    /// The file of the Terraform module that declares it.
    const TERRAFORM_FILE: &str;
    /// The attribute that holds its id in CloudFormation, if `Ref` gives something else.
    const CLOUDFORMATION_ID: Option<&str> = None;
    /// What comes between the partition and the name in its ARN, if the ARN follows from the name.
    const ARN_PREFIX: Option<&str> = None;
    /// Whether its listing includes its tags.
    const LISTED_WITH_TAGS: bool = true;
    /// Whether one that failed stays in the way until it is deleted.
    const FAILURE_LINGERS: bool = true;
    /// Whether it keeps what it refers to from being deleted, and so is replaced along with that.
    const REPLACED_WITH_REFERENCES: bool = false;

    /// Replaces each reference with what `resolver` says. The macro `fields!` writes this.
    fn resolve(planned: &Self::Planned, resolver: Resolver<'_>) -> Self;
    /// Every field, and whether a difference in it replaces the resource. `fields!` writes this.
    fn fields(&self) -> Vec<Field<'_>>;
    /// Takes one field, or the entry `key` of it, from `found`. `fields!` writes this.
    fn keep(&mut self, field: &str, key: Option<&str>, found: &Self);

    /// How it is looked for.
    fn lookup() -> Lookup;
    /// Its name in AWS. `name` is one word, so that no name of fleet `a` is also one of fleet `a-b`.
    fn aws_name(fleet: &FleetName, _region: &Region, name: &str) -> String {
        format!("onehost-{fleet}-{name}")
    }
    /// What has to be read after its listing, besides tags.
    fn details() -> Vec<Self::Detail> {
        Vec::new()
    }

    /// The ids and ARNs of the other resources that it uses.
    fn references(&self) -> Vec<&String> {
        Vec::new()
    }
    /// The VPC that it is in, if its spec says.
    fn vpc(&self) -> Option<&str> {
        None
    }

    /// The requests that bring `found` nearer to this spec, in order.
    fn edits(&self, _found: &Self, _handles: &Handles) -> Vec<Self::Edit> {
        Vec::new()
    }
    /// What AWS wants undone before it deletes it. None of it may touch another resource.
    fn before_deletion(&self, _handles: &Handles) -> Vec<Self::Edit> {
        Vec::new()
    }
    /// How `doctor` tries its creation, if AWS offers that. `vpc` is any VPC that exists.
    fn dry_run(&self, _vpc: Option<String>) -> Option<DryRun> {
        None
    }
    /// What it is billed for while idle, and how many times.
    fn charge(_planned: &Self::Planned) -> Option<(Charge, u32)> {
        None
    }

    /// Its CloudFormation declarations. `this` refers to its own id.
    fn cloudformation(planned: &Self::Planned, this: &Text, tags: &Tags) -> Vec<Declaration>;
    /// Whether CloudFormation can give it this tag.
    fn cloudformation_takes_tag(_key: &str, _value: &str) -> bool {
        true
    }
    /// What CloudFormation cannot express, as an instruction that `onehost apply` carries out.
    fn left_to_apply(_planned: &Self::Planned) -> Option<String> {
        None
    }
    /// Its Terraform declarations, without the tags, which the main declaration gets.
    fn terraform(planned: &Self::Planned, this: &Text) -> Vec<Declaration>;
    /// Whether, in an export, it waits for every resource of this kind without referring to it.
    fn exported_after(_other: Kind) -> bool {
        false
    }
}
