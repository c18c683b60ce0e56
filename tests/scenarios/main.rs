//! The real commands, run in this process against the fake account, on a paused clock.

mod access;
mod api;
mod check;
mod formats;
#[allow(dead_code, unused_imports)]
mod harness;
mod image;
mod install;
mod jobs_and_files;
mod offline;
mod operator;
mod pool;
mod reports;
mod service;
mod sandbox;
mod terminal;
mod trial;
mod work;
