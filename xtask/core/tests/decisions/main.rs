//! Core's decisions, from values to values.

mod access;
mod account;
mod api;
mod audit;
mod blueprint;
mod config;
mod config_schema;
mod formats;
mod iam;
mod image;
mod kinds;
mod manual;
mod plan;
mod pool;
mod roles;
mod samples;
mod summaries;
