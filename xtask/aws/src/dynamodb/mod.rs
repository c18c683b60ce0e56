//! DynamoDB: the ledger's table, and its items.

mod items;
pub mod table;
