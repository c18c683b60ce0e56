//! The vocabulary that every other layer shares: ids, tags, the configuration and the ledger's records.

pub mod assets;
pub mod checks;
pub(crate) mod compression;
pub mod config;
pub mod domain;
pub mod fault;
pub mod ids;
pub mod instance;
pub mod instance_type;
pub mod jwe;
pub mod ledger;
pub mod lifetime;
pub mod operator;
pub(crate) mod partition;
pub mod registry;
pub mod services;
pub mod signing;
pub mod tags;
pub mod template;
pub mod text;
