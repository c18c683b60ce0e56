//! AWS's token buckets, which all processes of an account share.

use std::collections::BTreeMap;
use std::time::Duration;

/// The size of each action's bucket of instances, as AWS publishes it.
const INSTANCE_BURST: f64 = 1000.0;

/// One action's limits. Refills are for each second.
struct Limit {
    burst: f64,
    refill: f64,
    instance_refill: f64,
}

/// EC2's are those that AWS publishes. It publishes none for Run Command, so those are assumed.
fn limit(action: &str) -> Option<Limit> {
    let (burst, refill, instance_refill) = match action {
        "ec2:RunInstances" | "ec2:StartInstances" => (5.0, 2.0, 2.0),
        "ec2:StopInstances" => (50.0, 5.0, 20.0),
        "ec2:TerminateInstances" => (100.0, 5.0, 20.0),
        "ec2:CreateTags" => (100.0, 10.0, 0.0),
        "ec2:DescribeInstances" => (100.0, 20.0, 0.0),
        "cloudtrail:LookupEvents" => (2.0, 2.0, 0.0),
        "ssm:SendCommand" => (50.0, 10.0, 0.0),
        "ssm:GetCommandInvocation" => (100.0, 30.0, 0.0),
        _ => return None,
    };
    Some(Limit {
        burst,
        refill,
        instance_refill,
    })
}

/// The tokens that an action had left when it was last sent.
#[derive(Clone)]
struct Tokens {
    requests: f64,
    instances: f64,
    at: Duration,
}

#[derive(Clone, Default)]
pub(crate) struct RateLimits(BTreeMap<&'static str, Tokens>);

impl RateLimits {
    /// Takes the tokens for one request about `instances`, if they are all there.
    pub fn allow(&mut self, action: &'static str, instances: u32, now: Duration) -> bool {
        let Some(limit) = limit(action) else {
            return true;
        };
        let tokens = self.0.entry(action).or_insert(Tokens {
            requests: limit.burst,
            instances: INSTANCE_BURST,
            at: now,
        });
        let passed = (now - tokens.at).as_secs_f64();
        *tokens = Tokens {
            requests: (tokens.requests + passed * limit.refill).min(limit.burst),
            instances: (tokens.instances + passed * limit.instance_refill).min(INSTANCE_BURST),
            at: now,
        };
        let allowed = tokens.requests >= 1.0 && tokens.instances >= f64::from(instances);
        if allowed {
            tokens.requests -= 1.0;
            tokens.instances -= f64::from(instances);
        }
        allowed
    }
}

/// The least time in which AWS's rate limits let `count` instances be launched.
pub fn least_launch_time(count: u32) -> Duration {
    let refill = limit("ec2:RunInstances").map_or(1.0, |limit| limit.instance_refill);
    Duration::from_secs_f64((f64::from(count) - INSTANCE_BURST).max(0.0) / refill)
}
