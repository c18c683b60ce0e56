//! The installed program against the lab. `guests` needs QEMU and `outside` needs other projects'
//! tools; all other hosts here are recordings.

mod access;
mod api;
mod audit;
mod behind;
mod blast;
mod check;
mod conformance;
mod demo;
mod destroy;
mod doctor;
mod drift;
mod guests;
mod harness;
mod image;
mod in_process;
mod install;
mod interruption;
mod managers;
mod offline;
mod outside;
mod peering;
mod provision;
mod receiver;
#[path = "../support/results.rs"]
mod results;
mod terminal;
mod trial;
mod witness;
