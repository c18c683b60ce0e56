//! `onehost`, which is also `cargo xtask`. It runs the commands on AWS and this operating system.

mod system;
mod terminal;

use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use onehost_cli::Invocation;

use crate::system::OsSystem;

/// How long the exit waits for blocked threads. One that reads stdin may never return.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(1);

fn main() -> ExitCode {
    let invocation = match Invocation::parse(Arc::new(OsSystem), std::env::args_os()) {
        Ok(invocation) => invocation,
        Err(exit) => return exit.0.into(),
    };
    tracing::dispatcher::set_global_default(invocation.logger()).expect("none is set yet");
    let runtime = tokio::runtime::Runtime::new().expect("a runtime can be made");
    let exit = runtime.block_on(invocation.run());
    runtime.shutdown_timeout(SHUTDOWN_TIMEOUT);
    exit.0.into()
}
