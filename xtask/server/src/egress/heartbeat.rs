//! The line that a proxy logs each minute, which shows how far its log is complete.

use jiff::Timestamp;
use onehost_core::sandbox::egress::Heartbeat;
use onehost_engine::cloud::Cloud;

/// Writes a [`Heartbeat`] at each interval, and the last when it is dropped.
pub(super) async fn write_heartbeats(cloud: &Cloud) {
    let writer = HeartbeatWriter {
        cloud,
        started: cloud.world.now(),
    };
    loop {
        writer.write(false);
        tokio::time::sleep(Heartbeat::INTERVAL.unsigned_abs()).await;
    }
}

struct HeartbeatWriter<'a> {
    cloud: &'a Cloud,
    started: Timestamp,
}

impl HeartbeatWriter<'_> {
    fn write(&self, is_last: bool) {
        let (started, at) = (self.started, self.cloud.world.now());
        let state = if is_last { "stopping" } else { "running" };
        tracing::info!(event = Heartbeat::EVENT, %started, %at, is_last, "the proxy is {state}");
    }
}

impl Drop for HeartbeatWriter<'_> {
    fn drop(&mut self) {
        self.write(true);
    }
}
