//! What a fleet is made of in AWS, how an account differs from that, and the exports and policies.

pub mod account;
pub mod blueprint;
pub mod cost;
pub mod doctor;
mod export;
pub mod generate;
pub mod image;
pub mod manager;
pub mod plan;
pub mod policy;
pub mod schedule;
