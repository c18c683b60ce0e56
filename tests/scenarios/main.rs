//! The real commands, run in this process against the fake account, on a paused clock.

mod access;
mod api;
mod check;
mod formats;
#[allow(dead_code, unused_imports)]
mod harness;
mod offline;
mod reports;
mod service;
mod terminal;
mod trial;
mod work;
