//! How long things take. These are plausible for AWS, and none was measured there.

use std::time::Duration;

/// How long each thing in an account takes.
#[derive(Clone, Copy, Debug)]
pub struct Timing {
    /// Whether requests take time to travel, and draw on AWS's rate limits.
    pub realistic_requests: bool,
    /// How long an instance is `pending`.
    pub pending: Duration,
    /// How long an instance is `stopping`.
    pub stopping: Duration,
    /// How long an instance is `shutting-down`.
    pub shutting_down: Duration,
    /// How long a terminated instance stays in listings.
    pub listed_after_termination: Duration,
    /// From `running` until the SSM agent has registered.
    pub agent: Duration,
    /// From `running` until the container runs.
    pub container: Duration,
    /// From SendCommand until the result of a quick script can be read.
    pub command: Duration,
    /// How long a new image is `pending`.
    pub imaging: Duration,
}

impl Timing {
    /// From a launch to the earliest moment at which its host can have passed the audit.
    pub fn boot(&self) -> Duration {
        self.pending + self.container + self.command
    }
}

impl Default for Timing {
    fn default() -> Self {
        Self {
            realistic_requests: true,
            pending: Duration::from_secs(10),
            stopping: Duration::from_secs(15),
            shutting_down: Duration::from_secs(20),
            listed_after_termination: Duration::from_secs(3600),
            agent: Duration::from_secs(12),
            container: Duration::from_secs(18),
            command: Duration::from_millis(1500),
            imaging: Duration::from_secs(30),
        }
    }
}
