//! DynamoDB tables. A fleet's only one is its ledger.

use super::*;

/// A DynamoDB table with two string keys, billed on demand.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Table {
    pub name: String,
    pub partition_key: String,
    pub sort_key: String,
    pub point_in_time_recovery: bool,
    pub deletion_protection: bool,
}

/// What a table's description leaves out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TableDetail {
    Recovery,
}

/// A change to a table.
#[derive(Clone, Debug, PartialEq)]
pub enum TableEdit {
    SetRecovery(bool),
    SetDeletionProtection(bool),
}

impl ResourceKind for Table {
    type Planned = Self;
    type Detail = TableDetail;
    type Edit = TableEdit;

    const TERRAFORM_FILE: &str = "records.tf";
    const ARN_PREFIX: Option<&str> = Some("dynamodb:<region>:<account>:table/");
    const LISTED_WITH_TAGS: bool = false;

    fields! {
        replaced_for: [partition_key, sort_key],
        edited: [name, point_in_time_recovery, deletion_protection],
    }

    fn lookup() -> Lookup {
        Lookup::Names(vec!["ledger"])
    }

    fn details() -> Vec<TableDetail> {
        vec![TableDetail::Recovery]
    }

    fn edits(&self, found: &Self, _: &Handles) -> Vec<TableEdit> {
        let recovery = changed(&self.point_in_time_recovery, &found.point_in_time_recovery);
        let protection = changed(&self.deletion_protection, &found.deletion_protection);
        let mut edits = Vec::from_iter(recovery.map(TableEdit::SetRecovery));
        edits.extend(protection.map(TableEdit::SetDeletionProtection));
        edits
    }

    fn before_deletion(&self, _: &Handles) -> Vec<TableEdit> {
        let unprotect = TableEdit::SetDeletionProtection(false);
        Vec::from_iter(self.deletion_protection.then_some(unprotect))
    }

    fn cloudformation(table: &Self, _: &Text, tags: &Tags) -> Vec<Declaration> {
        let properties = json!({
            "TableName": table.name,
            "BillingMode": "PAY_PER_REQUEST",
            "AttributeDefinitions": [
                { "AttributeName": table.partition_key, "AttributeType": "S" },
                { "AttributeName": table.sort_key, "AttributeType": "S" },
            ],
            "KeySchema": [
                { "AttributeName": table.partition_key, "KeyType": "HASH" },
                { "AttributeName": table.sort_key, "KeyType": "RANGE" },
            ],
            "PointInTimeRecoverySpecification": {
                "PointInTimeRecoveryEnabled": table.point_in_time_recovery,
            },
            "DeletionProtectionEnabled": table.deletion_protection,
        });
        retained(Declaration::tagged(
            "AWS::DynamoDB::Table",
            tags,
            properties,
        ))
    }

    fn terraform(table: &Self, _: &Text) -> Vec<Declaration> {
        let properties = json!({
            "name": table.name,
            "billing_mode": "PAY_PER_REQUEST",
            "hash_key": table.partition_key,
            "range_key": table.sort_key,
            "attribute": [
                { "name": table.partition_key, "type": "S" },
                { "name": table.sort_key, "type": "S" },
            ],
            "point_in_time_recovery": { "enabled": table.point_in_time_recovery },
            "deletion_protection_enabled": table.deletion_protection,
        });
        retained(Declaration::main("aws_dynamodb_table", properties))
    }
}

/// The ledger is the record that no host was ever reused, so neither tool may delete it.
fn retained(table: Declaration) -> Vec<Declaration> {
    vec![table.retained()]
}
