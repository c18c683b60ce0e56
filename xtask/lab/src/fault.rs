//! Failures that a test asks for.

use std::collections::HashMap;
use std::sync::atomic::AtomicBool;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::front::wire::Refusal;

/// The action of a fault that strikes the launches that Auto Scaling makes. No wildcard matches it.
const GROUP_LAUNCH: &str = "autoscaling:Launch";

/// Does something to the requests that match `action`, after letting `skip` of them by.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fault {
    /// `ec2:RunInstances`, `ec2:Describe*`, `ssm:*` or `*`. `autoscaling:Launch` stands for a group's own launches.
    pub action: String,
    pub skip: u32,
    /// How many requests are affected. `None` means all.
    pub times: Option<u32>,
    pub effect: Effect,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Effect {
    /// The service's own error for a missing permission.
    Deny,
    /// The service's own error for too many requests.
    Throttle,
    Error {
        code: String,
        message: String,
        status: u16,
    },
    /// The request is performed, and then answered with a 500.
    LoseReply,
    /// The request is read, and neither performed nor answered.
    Hang,
    /// The reply loses its second half, and states the length that is left.
    CutReply,
    /// A listing returns at most this many items. At 0 a page is empty, yet has a token.
    PageSize(u32),
    /// SSM at once gives up delivering a command to its first host.
    Undeliverable,
    /// The agent of a new instance is refused its credentials for this many starts, and sleeps after each.
    DenyAgent { starts: u32 },
    /// A command runs at once, but its result is held back until it has been read `reads` times and `millis` have
    /// passed. The first third of that is `InvocationDoesNotExist`, the second `Pending` and the last `InProgress`.
    DelayResult { reads: u32, millis: u64 },
    /// What EC2 makes is left out of the next `listings` that would show it. Until it has been listed twice, a request
    /// that names it gets its NotFound code, and counts as a listing.
    Lag { listings: u32 },
    /// After a write to its service, a read gets the reply that it got before, up to `reads` times. That reply is never
    /// more than a few seconds old.
    StaleReads { reads: u32 },
    /// An endpoint or a NAT gateway stays `pending` for this long after it is made, and `deleting` before it goes. A
    /// load balancer stays `provisioning`, and its network interfaces outlast it.
    Slow { millis: u64 },
    /// ListBuckets also lists the buckets that have been deleted.
    ListDeleted,
    /// EC2 refuses to launch a type that the Free plan does not allow.
    FreePlan,
    /// The quota of on-demand vCPUs is this, and EC2 keeps to it.
    VcpuQuota(u32),
    /// `effect` strikes each action's request number `first`, counted from 1, and every `period`th after that.
    Every {
        first: u32,
        period: u32,
        effect: Box<Effect>,
    },
}

/// How long a command's result is held back.
#[derive(Clone, Copy, Default)]
pub(crate) struct Delay {
    pub reads: u32,
    pub time: std::time::Duration,
}

/// What the faults do to one request.
#[derive(Default)]
pub(crate) struct Effects {
    pub refusal: Option<Refusal>,
    pub lose_reply: bool,
    pub hang: bool,
    pub cut_reply: bool,
    pub page_size: Option<usize>,
    pub undeliverable: bool,
    pub denied_starts: u32,
    pub delay: Delay,
    pub lag: Option<u32>,
    pub stale_reads: Option<u32>,
    pub slow: Option<std::time::Duration>,
    pub list_deleted: bool,
    pub free_plan: bool,
    pub vcpu_quota: Option<u32>,
    /// Set while serving, if lag kept something out of the reply.
    pub is_stale: AtomicBool,
}

/// Each with the number of requests that it has met, by action.
#[derive(Default)]
pub(crate) struct Faults(Vec<(Fault, HashMap<String, u32>)>);

impl Faults {
    pub fn add(&mut self, fault: Fault) -> Result<()> {
        let action = &fault.action;
        if action != "*" && !action.contains(':') {
            return Err(Error::Refused(format!(
                "a fault's action looks like ec2:RunInstances, ssm:* or *, not {action:?}"
            )));
        }
        let mut effect = &fault.effect;
        if let Effect::Every {
            first,
            period,
            effect: inner,
        } = effect
        {
            if *first == 0 || *period == 0 || matches!(**inner, Effect::Every { .. }) {
                return Err(Error::Refused("a recurring fault counts from 1, has a period of at least 1, and holds no other".into()));
            }
            effect = inner;
        }
        match *effect {
            Effect::Error { status, .. } if !(400..600).contains(&status) => Err(Error::Refused(
                format!("a fault's status is from 400 to 599, not {status}"),
            )),
            _ => {
                self.0.push((fault, HashMap::new()));
                Ok(())
            }
        }
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Counts a launch that a group makes. The account's limits hold for it as for a request to launch.
    pub fn strike_group_launch(&mut self) -> Effects {
        let mut effects = self.strike("autoscaling", "Launch");
        let lasting = self.0.iter().map(|(fault, _)| fault);
        for fault in lasting.filter(|it| it.times.is_none() && it.matches("ec2:RunInstances")) {
            match fault.effect {
                Effect::FreePlan => effects.free_plan = true,
                Effect::VcpuQuota(quota) => _ = effects.vcpu_quota.get_or_insert(quota),
                _ => {}
            }
        }
        effects
    }

    /// Counts a request against every fault that it matches. Of two refusals, the older wins.
    pub fn strike(&mut self, service: &str, action: &str) -> Effects {
        let name = format!("{service}:{action}");
        let mut effects = Effects::default();
        for (fault, met) in self.0.iter_mut().rev() {
            if !fault.matches(&name) {
                continue;
            }
            let number = met.entry(name.clone()).or_default();
            *number += 1;
            if !fault.effect.is_due(*number) || !fault.count() {
                continue;
            }
            match fault.effect.itself() {
                Effect::Every { .. } => unreachable!("one inside another is refused"),
                Effect::Lag { listings } => effects.lag = Some(*listings),
                Effect::Deny => effects.refusal = Some(denied(service, &name)),
                Effect::Throttle => effects.refusal = Some(throttled(service)),
                Effect::Error {
                    code,
                    message,
                    status,
                } => effects.refusal = Some(Refusal::new(code, message).with_status(*status)),
                Effect::DenyAgent { starts } => effects.denied_starts = *starts,
                Effect::Undeliverable => effects.undeliverable = true,
                Effect::DelayResult { reads, millis } => {
                    effects.delay = Delay {
                        reads: *reads,
                        time: std::time::Duration::from_millis(*millis),
                    };
                }
                Effect::LoseReply => effects.lose_reply = true,
                Effect::Hang => effects.hang = true,
                Effect::StaleReads { reads } => effects.stale_reads = Some(*reads),
                Effect::Slow { millis } => {
                    effects.slow = Some(std::time::Duration::from_millis(*millis))
                }
                Effect::ListDeleted => effects.list_deleted = true,
                Effect::FreePlan => effects.free_plan = true,
                Effect::VcpuQuota(quota) => effects.vcpu_quota = Some(*quota),
                Effect::CutReply => effects.cut_reply = true,
                Effect::PageSize(size) => effects.page_size = Some(*size as usize),
            }
        }
        effects
    }
}

impl Effect {
    fn is_due(&self, number: u32) -> bool {
        match self {
            Self::Every { first, period, .. } => {
                number >= *first && (number - first).is_multiple_of(*period)
            }
            _ => true,
        }
    }

    /// What it does when it is due.
    fn itself(&self) -> &Self {
        match self {
            Self::Every { effect, .. } => effect,
            _ => self,
        }
    }
}

impl Fault {
    fn matches(&self, name: &str) -> bool {
        let named = |name: &str| match self.action.strip_suffix('*') {
            Some(prefix) => name.starts_with(prefix) && name != GROUP_LAUNCH,
            None => name == self.action,
        };
        match self.effect.itself() {
            // How often a client polls for a command must not decide which command is struck.
            Effect::Undeliverable | Effect::DelayResult { .. } => {
                name == "ssm:SendCommand" && (named(name) || named("ssm:GetCommandInvocation"))
            }
            _ => named(name),
        }
    }

    /// Whether this request is one of those affected.
    fn count(&mut self) -> bool {
        if self.skip > 0 {
            self.skip -= 1;
            return false;
        }
        let affected = self.times != Some(0);
        self.times = self.times.map(|left| left.saturating_sub(1));
        affected
    }
}

/// Whether a service has the error codes of the query protocol, whichever protocol it is asked in.
fn has_query_errors(service: &str) -> bool {
    matches!(
        service,
        "autoscaling" | "cloudwatch" | "elasticloadbalancing" | "iam" | "sts"
    )
}

fn denied(service: &str, action: &str) -> Refusal {
    let (code, status) = match service {
        "ec2" => ("UnauthorizedOperation", 403),
        _ if service == "s3" || has_query_errors(service) => ("AccessDenied", 403),
        _ => ("AccessDeniedException", 400),
    };
    let message = format!("The caller is not authorized to perform: {action}");
    Refusal::new(code, message).with_status(status)
}

fn throttled(service: &str) -> Refusal {
    match service {
        "ec2" => Refusal::new("RequestLimitExceeded", "Request limit exceeded.").with_status(503),
        _ if has_query_errors(service) => Refusal::new("Throttling", "Rate exceeded"),
        _ => Refusal::new("ThrottlingException", "Rate exceeded"),
    }
}

/// What a client gets in place of a reply that was lost.
pub(crate) fn lost(service: &str) -> Refusal {
    let code = match service {
        "ec2" => "InternalError",
        "ssm" | "dynamodb" => "InternalServerError",
        _ => "InternalFailure",
    };
    Refusal::new(code, "An internal error has occurred").with_status(500)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn armed(action: &str, skip: u32, times: Option<u32>, effect: Effect) -> Result<Faults> {
        let mut faults = Faults::default();
        faults.add(Fault {
            action: action.into(),
            skip,
            times,
            effect,
        })?;
        Ok(faults)
    }

    #[test]
    fn only_matching_requests_are_counted() {
        let mut faults = armed("ec2:Describe*", 1, Some(2), Effect::Deny).unwrap();
        let actions = ["DescribeA", "Run", "DescribeB", "DescribeA", "DescribeA"];
        let denied = actions.map(|action| faults.strike("ec2", action).refusal.is_some());
        assert_eq!(denied, [false, false, true, true, false]);
    }

    #[test]
    fn a_fault_of_commands_counts_commands_and_not_polls() {
        let poll = "GetCommandInvocation";
        let mut faults = armed(&format!("ssm:{poll}"), 0, Some(1), Effect::Undeliverable).unwrap();
        let actions = [poll, "SendCommand", "SendCommand"];
        let struck = actions.map(|action| faults.strike("ssm", action).undeliverable);
        assert_eq!(struck, [false, true, false]);
    }

    fn every(first: u32, period: u32, effect: Effect) -> Effect {
        Effect::Every {
            first,
            period,
            effect: effect.into(),
        }
    }

    #[test]
    fn a_recurring_fault_counts_each_action_by_itself() {
        let mut faults = armed("*", 0, None, every(2, 3, Effect::Deny)).unwrap();
        let struck = "ababbbaaa".chars().map(|action| {
            match faults.strike("ec2", &action.to_string()).refusal {
                Some(_) => action,
                None => '.',
            }
        });
        assert_eq!(struck.collect::<String>(), "..ab....a");
    }

    #[test]
    fn a_fault_that_could_never_work_is_refused() {
        for effect in [
            every(0, 1, Effect::Deny),
            every(1, 0, Effect::Deny),
            every(1, 1, every(1, 1, Effect::Deny)),
        ] {
            assert!(armed("*", 0, None, effect).is_err());
        }
        assert!(armed("RunInstances", 0, None, Effect::Deny).is_err());
        let success = Effect::Error {
            code: "Odd".into(),
            message: String::new(),
            status: 200,
        };
        assert!(armed("*", 0, None, success).is_err());
    }
}
