//! Core's decisions, from values to values.

mod access;
mod account;
mod api;
mod audit;
mod blueprint;
mod classes;
mod config;
mod config_schema;
mod egress;
mod formats;
mod iam;
mod image;
mod kinds;
mod manual;
mod period;
mod plan;
mod pool;
mod roles;
mod samples;
mod summaries;
