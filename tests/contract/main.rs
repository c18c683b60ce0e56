//! The real program and its AWS adapter, against the lab with recorded hosts. The requests that these
//! tests make feed the IAM proof. `outside` needs other projects' tools.

mod access;
mod agent;
mod api;
mod audit;
mod check;
mod conformance;
mod demo;
mod drift;
#[path = "../support/lab/mod.rs"]
mod harness;
mod image;
mod in_process;
mod install;
mod offline;
mod operator;
mod outside;
mod period;
mod profiles;
mod provision;
mod receiver;
mod registry;
mod terminal;
mod trial;
