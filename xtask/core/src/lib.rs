//! Every decision that onehost makes. Nothing here performs I/O, reads a clock or knows the AWS SDK.

pub mod audit;
pub mod model;
pub mod period;
pub mod pool;
pub mod provision;
pub mod sandbox;
