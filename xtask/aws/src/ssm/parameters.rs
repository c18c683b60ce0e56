//! Parameter Store.

use async_trait::async_trait;
use aws_sdk_ssm::Client;
use aws_sdk_ssm::types::{ParameterTier, ParameterType};
use onehost_core::model::tags::Tags;
use onehost_core::provision::account::Found;
use onehost_core::provision::blueprint::spec::{Json, Parameter, Spec};
use onehost_engine::cloud::{Page, Parameters, Reply};

use super::tag_list;
use crate::faults::if_found;
use crate::{Aws, json_or_text, page};

async fn get(ssm: &Client, name: &str) -> Reply<Option<String>> {
    let reply = if_found(send!("ssm:GetParameter", ssm.get_parameter().name(name)))?;
    Ok(reply.and_then(|reply| reply.parameter?.value))
}

pub async fn list(ssm: &Client, name: &str) -> Reply<Page<Found>> {
    let found = get(ssm, name).await?.map(|value| {
        let spec = Parameter {
            name: name.into(),
            value: Json::Plain(json_or_text(&value)),
        };
        Found::new(name, Spec::Parameter(spec), Tags::new())
    });
    Ok(page(found, None))
}

/// With tags it creates, and without them it overwrites: Parameter Store refuses both at once.
pub async fn put(ssm: &Client, name: &str, value: &str, tags: Option<&Tags>) -> Reply<()> {
    let request = (ssm.put_parameter().name(name).value(value))
        .r#type(ParameterType::String)
        // Free up to 4 KB, and still possible up to 8.
        .tier(ParameterTier::IntelligentTiering)
        .overwrite(tags.is_none())
        .set_tags(tags.map(tag_list));
    send!("ssm:PutParameter", request).map(drop)
}

pub async fn delete(ssm: &Client, name: &str) -> Reply<()> {
    send!("ssm:DeleteParameter", ssm.delete_parameter().name(name)).map(drop)
}

#[async_trait]
impl Parameters for Aws {
    async fn get(&self, name: &str) -> Reply<Option<String>> {
        get(&self.ssm, name).await
    }

    async fn create(&self, name: &str, value: &str, tags: &Tags) -> Reply<()> {
        put(&self.ssm, name, value, Some(tags)).await
    }

    async fn overwrite(&self, name: &str, value: &str) -> Reply<()> {
        put(&self.ssm, name, value, None).await
    }
}
