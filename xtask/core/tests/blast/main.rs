//! The blast radius, on values: generated fleets, single changes to one, and random networks.

mod changes;
mod fleets;
mod model;
mod packets;
mod previews;
#[allow(dead_code)]
#[path = "../decisions/samples.rs"]
mod samples;
mod scene;
