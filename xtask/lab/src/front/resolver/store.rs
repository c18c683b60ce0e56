//! Resolver's resources that have an ARN, and their tags.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{new_id, not_found, paged};
use crate::front::Context;
use crate::front::query::Tags;
use crate::front::wire::{Answer, list, text};
use crate::moto::ACCOUNT;

/// By id.
#[derive(Default)]
pub struct Store(BTreeMap<String, Resource>);

struct Resource {
    fields: Value,
    tags: Tags,
}

impl Store {
    /// Adds a resource with the tags in `params`, and returns its `fields` with their new `Id` and `Arn`.
    pub fn insert(
        &mut self,
        context: Context<'_>,
        prefix: &str,
        arn_type: &str,
        mut fields: Value,
        params: &Value,
    ) -> Value {
        let (id, region) = (new_id(prefix), context.region);
        let arn = format!("arn:aws:route53resolver:{region}:{ACCOUNT}:{arn_type}/{id}");
        fields["Id"] = id.as_str().into();
        fields["Arn"] = arn.into();
        let resource = Resource {
            fields: fields.clone(),
            tags: given_tags(params),
        };
        self.0.insert(id, resource);
        fields
    }

    /// A copy of a resource's fields.
    pub fn get(&self, id: &str) -> Answer<Value> {
        let found = self.0.get(id).ok_or_else(|| not_found(id))?;
        Ok(found.fields.clone())
    }

    /// The fields of each resource whose id starts with `prefix`.
    pub fn with_prefix(&self, prefix: &str) -> Vec<Value> {
        let found = self.0.iter().filter(|it| it.0.starts_with(prefix));
        found.map(|(_, it)| it.fields.clone()).collect()
    }

    /// Replaces the fields of the resource that has their `Id`.
    pub fn update(&mut self, fields: &Value) {
        if let Some(resource) = self.0.get_mut(text(fields, "Id")) {
            resource.fields = fields.clone();
        }
    }

    pub fn remove(&mut self, id: &str) {
        self.0.remove(id);
    }

    pub fn tags_of(&self, id: &str) -> Option<&Tags> {
        self.0.get(id).map(|resource| &resource.tags)
    }

    /// ListTagsForResource, TagResource or UntagResource.
    pub fn serve_tags(
        &mut self,
        context: Context<'_>,
        action: &str,
        params: &Value,
    ) -> Answer<Value> {
        let arn = text(params, "ResourceArn");
        let found = self.0.values_mut().find(|it| it.fields["Arn"] == arn);
        let tags = &mut found.ok_or_else(|| not_found(arn))?.tags;
        if action == "ListTagsForResource" {
            let tags = tags.iter();
            let tags = tags.map(|(key, value)| json!({"Key": key, "Value": value}));
            return paged(context, params, "Tags", tags.collect());
        }
        tags.extend(given_tags(params));
        tags.retain(|key, _| !list(params, "TagKeys").contains(&json!(key)));
        Ok(json!({}))
    }
}

fn given_tags(params: &Value) -> Tags {
    let tags = list(params, "Tags").iter();
    tags.map(|tag| (text(tag, "Key").into(), text(tag, "Value").into()))
        .collect()
}
