//! One module for each command: its options, and its result as text.

pub(crate) mod audit;
pub(crate) mod blast;
pub(crate) mod check;
pub(crate) mod config;
mod copy;
pub(crate) mod demo;
pub(crate) mod doctor;
pub(crate) mod exec;
pub(crate) mod generate;
pub(crate) mod help;
pub(crate) mod host;
pub(crate) mod image;
mod install;
pub(crate) mod jobs;
pub(crate) mod lab;
mod output;
mod plan_text;
pub(crate) mod pool;
mod pool_status;
mod preview;
pub(crate) mod provision;
pub(crate) mod sandbox;
mod ship_logs;
pub(crate) mod token;
mod tour;
pub(crate) mod trial;
pub(crate) mod usage;
