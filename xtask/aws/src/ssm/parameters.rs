//! The parameters that no blueprint lists.

use async_trait::async_trait;
use onehost_core::model::tags::Tags;
use onehost_engine::cloud::{Parameters, Reply};

use crate::Aws;
use crate::kinds::parameter;

#[async_trait]
impl Parameters for Aws {
    async fn get(&self, name: &str) -> Reply<Option<String>> {
        parameter::get(self, name).await
    }

    async fn create(&self, name: &str, value: &str, tags: &Tags) -> Reply<()> {
        parameter::put(self, name, value, Some(tags)).await
    }

    async fn overwrite(&self, name: &str, value: &str) -> Reply<()> {
        parameter::put(self, name, value, None).await
    }
}
