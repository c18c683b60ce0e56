//! Every decision that onehost makes. Nothing here performs I/O, reads a clock or knows the AWS SDK.

pub mod assets;
pub mod host;
pub mod template;
