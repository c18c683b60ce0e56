//! The lab as an AWS client sees it: over HTTP, on moto, with replay hosts.

mod alarms;
mod balancing;
mod client;
mod cloudtrail;
mod commands;
mod faults;
mod images;
mod instances;
mod kms;
mod lifecycle;
mod network;
mod object_lock;
mod outbound;
mod query_logs;
mod resolver;
mod s3;
mod scaling;
mod services;
