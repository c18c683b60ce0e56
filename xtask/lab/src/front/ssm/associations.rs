//! State Manager's associations. One here is only a record, and runs nothing.

use serde_json::{Value, json};

use crate::front::Context;
use crate::front::wire::{Answer, text};

#[derive(Default)]
pub struct Associations(Vec<Value>);

impl Associations {
    pub fn create(&mut self, params: &Value) -> Value {
        let association = json!({
            "AssociationId": uuid::Uuid::new_v4().to_string(),
            "Name": params["Name"],
            "Targets": params["Targets"],
        });
        self.0.push(association.clone());
        json!({ "AssociationDescription": association })
    }

    pub fn list(&self, context: Context<'_>, params: &Value) -> Answer<Value> {
        let items = (self.0.iter()).map(|it| (text(it, "AssociationId").to_owned(), it.clone()));
        super::paged(context, params, 50, "Associations", items.collect())
    }
}
