//! Every action that onehost takes. It is written over the traits in [`cloud`], whose methods are
//! one request each, so that a fault can fall between any two. It knows no SDK and no terminal.

pub mod audit;
pub mod cloud;
mod commands;
pub mod doctor;
mod error;
mod fleet;
mod hosts;
pub mod image;
mod launch;
mod ledger;
pub mod manager;
mod memory;
mod observe;
mod pace;
mod patience;
pub mod pool;
pub mod provision;
pub mod sandbox;
pub mod tokens;
pub mod upkeep;

pub use self::error::{Error, Result};
pub use self::fleet::Fleet;
