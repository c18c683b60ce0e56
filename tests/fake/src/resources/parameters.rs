//! Parameter Store.

use async_trait::async_trait;
use onehost_core::model::tags::Tags;
use onehost_engine::cloud::{Parameters, Reply};

use super::Resources;
use crate::faults::refusal;
use crate::images::vendor_parameter;
use crate::{Connection, Request};

const PUT: &str = "ssm:PutParameter";

impl Resources {
    /// Sets a parameter's value. It keeps its tags, and a new one has none.
    pub fn put_parameter(&mut self, name: &str, value: &str) {
        self.parameters.entry(name.into()).or_default().0 = value.into();
    }
}

#[async_trait]
impl Parameters for Connection {
    async fn get(&self, name: &str) -> Reply<Option<String>> {
        let request = Request::new("ssm:GetParameter").about(name);
        let name = name.to_owned();
        self.call(request, move |account| {
            let own = account.resources.parameters.get(&name);
            Ok((own.map(|(value, _)| value.clone())).or_else(|| vendor_parameter(&name)))
        })
        .await
    }

    async fn create(&self, name: &str, value: &str, tags: &Tags) -> Reply<()> {
        let request = Request::new(PUT).about(name);
        let (name, parameter) = (name.to_owned(), (value.to_owned(), tags.clone()));
        self.call(request, move |account| {
            if account.resources.parameters.contains_key(&name) {
                let message = "The parameter already exists";
                return Err(refusal(PUT, 400, "ParameterAlreadyExists", message));
            }
            account.resources.parameters.insert(name, parameter);
            Ok(())
        })
        .await
    }

    async fn overwrite(&self, name: &str, value: &str) -> Reply<()> {
        let request = Request::new(PUT).about(name);
        let (name, value) = (name.to_owned(), value.to_owned());
        self.call(request, move |account| {
            account.resources.put_parameter(&name, &value);
            Ok(())
        })
        .await
    }
}
