//! The real commands, run in this process against the fake account, on a paused clock.

mod access;
mod api;
mod audit;
mod blast;
mod check;
mod destroy;
mod doctor;
mod drift;
mod formats;
mod harness;
mod image;
mod install;
mod interruption;
mod jobs_and_files;
mod offline;
mod operator;
mod peering;
mod pool;
mod provision;
mod reports;
mod resources;
mod sandbox;
mod service;
mod terminal;
mod trial;
mod work;
