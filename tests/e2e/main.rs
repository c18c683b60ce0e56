//! The installed program against the lab. `guests` needs QEMU and `outside` needs other projects'
//! tools; all other hosts here are recordings.

mod access;
mod api;
mod audit;
mod behind;
mod check;
mod conformance;
mod demo;
mod drift;
mod guests;
mod harness;
mod image;
mod in_process;
mod install;
mod managers;
mod offline;
mod outside;
mod provision;
mod receiver;
#[path = "../support/results.rs"]
mod results;
mod terminal;
mod trial;
mod witness;
