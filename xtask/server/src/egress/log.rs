//! An attempt's lines in the proxy's log, which `sandbox network` reads.

use std::net::IpAddr;

use jiff::Timestamp;
use onehost_core::sandbox::egress::{Attempt, Heartbeat, Outcome};
use onehost_engine::cloud::Cloud;

use super::Proxy;

/// Whose a connection is, and when it was accepted.
#[derive(Clone, Copy)]
pub(super) struct Caller {
    pub source: IpAddr,
    pub opened: Timestamp,
}

/// What an attempt's lines have in common.
pub(super) struct Logged {
    at: Timestamp,
    caller: Caller,
    pub name: String,
    port: Option<u16>,
    /// What is logged if this is dropped with nothing recorded, so that a sandbox hides nothing by hanging up.
    pub unless_recorded: Option<Outcome>,
}

impl Logged {
    pub(super) fn begin(proxy: &Proxy, caller: Caller, name: &str, port: Option<u16>) -> Self {
        Self {
            at: proxy.cloud.world.now(),
            caller,
            name: Attempt::printable(name),
            port,
            unless_recorded: None,
        }
    }

    pub(super) fn record(&mut self, outcome: Outcome) {
        self.unless_recorded = None;
        self.write(outcome, None);
    }

    /// The fields are those of [`Attempt`].
    pub(super) fn write(&self, outcome: Outcome, sizes: Option<(u64, u64)>) {
        let (sent, received) = sizes.unzip();
        let Self { at, name, port, .. } = self;
        let Caller { source, opened } = self.caller;
        tracing::info!(
            event = Attempt::EVENT, %at, %opened, %source, name, port, %outcome, sent, received,
            "{source} {name} {outcome}"
        );
    }
}

impl Drop for Logged {
    fn drop(&mut self) {
        if let Some(outcome) = self.unless_recorded {
            self.write(outcome, None);
        }
    }
}

/// Writes a [`Heartbeat`] at each interval, and the last when it is dropped.
pub(super) async fn beat(cloud: &Cloud) {
    let pulse = Pulse {
        cloud,
        started: cloud.world.now(),
    };
    loop {
        pulse.write(false);
        tokio::time::sleep(Heartbeat::INTERVAL.unsigned_abs()).await;
    }
}

struct Pulse<'a> {
    cloud: &'a Cloud,
    started: Timestamp,
}

impl Pulse<'_> {
    fn write(&self, is_last: bool) {
        let (started, at) = (self.started, self.cloud.world.now());
        let state = if is_last { "stopping" } else { "running" };
        tracing::info!(event = Heartbeat::EVENT, %started, %at, is_last, "the proxy is {state}");
    }
}

impl Drop for Pulse<'_> {
    fn drop(&mut self) {
        self.write(true);
    }
}
