//! The engine's traits on the AWS SDK.
