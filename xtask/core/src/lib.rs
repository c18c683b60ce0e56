//! Every decision that onehost makes. Nothing here performs I/O, reads a clock or knows the AWS SDK.

pub mod account;
pub mod assets;
pub mod audit;
pub mod blast;
pub mod blueprint;
pub mod config;
pub mod cost;
pub mod doctor;
mod export;
pub mod fault;
pub mod generate;
pub mod host;
pub mod iam;
pub mod ids;
pub mod image;
pub mod instance;
pub mod ledger;
pub mod manager;
pub mod plan;
pub mod policy;
pub mod pool;
pub mod report;
pub mod sandbox;
pub mod schedule;
pub mod survey;
pub mod tags;
pub mod template;
