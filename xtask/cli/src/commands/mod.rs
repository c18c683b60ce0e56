//! One module for each command: its options, and its result as text.

pub mod audit;
pub mod blast;
pub mod check;
pub mod config;
mod copy;
pub mod demo;
pub mod doctor;
pub mod generate;
pub mod help;
pub mod host;
pub mod image;
mod install;
pub mod jobs;
pub mod lab;
mod plan_text;
pub mod pool;
mod pool_status;
mod preview;
pub mod provision;
pub mod sandbox;
mod ship_logs;
pub mod token;
mod tour;
pub mod trial;
