//! The real commands, run in this process against the fake account, on a paused clock.

mod access;
mod check;
mod formats;
#[allow(dead_code, unused_imports)]
mod harness;
mod offline;
mod reports;
mod terminal;
mod trial;
