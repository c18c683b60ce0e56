//! What goes wrong: because a test says so, or by chance.

use std::collections::BTreeMap;
use std::time::Duration;

use onehost_core::model::fault::Fault;
use onehost_engine::cloud::Reply;

use crate::{Account, Request};

/// The probability that each fault happens to one request. The default is that none does.
#[derive(Clone, Copy, Debug, Default)]
pub struct FaultRates {
    pub throttled: f64,
    /// It is not performed, and the sender cannot know that.
    pub lost_request: f64,
    pub lost_reply: f64,
    /// The sender gives up on it, and it is performed some seconds later.
    pub late_arrival: f64,
    /// The sender is killed, just before the request or just after it.
    pub crash: f64,
    /// The sender is paused for up to `longest_pause`, before the request or after it.
    pub pause: f64,
    pub longest_pause: Duration,
    /// A listing shows the instances as they were up to `lag` ago.
    pub stale: f64,
    pub lag: Duration,
    /// A listing leaves an instance out, or a batch of the ledger leaves a key unread.
    pub partial: f64,
    /// Listings come in pages of up to this many, some of them empty. Zero is AWS's own size.
    pub page_size: usize,
    /// EC2 lists no instance at all.
    pub blank_listings: bool,
}

impl FaultRates {
    /// The longest that a late request is on its way.
    pub const LATEST_ARRIVAL: Duration = Duration::from_secs(30);
}

/// What a [`Rule`] does to a request.
#[derive(Clone, Debug)]
pub enum Effect {
    /// The service's own error for a missing permission.
    Deny,
    /// The service's own error for too many requests.
    Throttle,
    /// Any other error. The request is not performed.
    Error {
        code: String,
        message: String,
        status: u16,
    },
    /// The request is performed, and then answered with a 500.
    LoseReply,
    /// The connection is accepted, and nothing comes back. The request is not performed or logged.
    Hang,
    /// A listing returns at most this many items. At 0 a page is empty, yet has a token.
    PageSize(u32),
    /// The stdout of a command's first host is cut to this many characters.
    TruncateOutput(usize),
    /// A command never reaches its first host.
    Silence,
    /// A command reaches its first host after this long, even if it has been cancelled.
    DeliverLate(Duration),
    /// A command runs at once, but its result is held back until it has been read `reads` times and
    /// `millis` have passed. For the first third of that, SSM does not know the command.
    DelayResult { reads: u32, millis: u64 },
    /// What EC2 makes is left out of the next `listings` that would show it. Until it has been listed
    /// twice, a request that names it gets its NotFound code, and counts as a listing.
    Lag { listings: u32 },
    /// The sender is killed, and the request is not performed.
    KillBefore,
    /// The request is performed, and the sender is killed before the reply.
    KillAfter,
    /// The sender is paused for this long, and then the request is sent.
    PauseBefore(Duration),
}

impl Effect {
    /// An [`Effect::Error`].
    pub fn error(code: &str, message: &str, status: u16) -> Self {
        Self::Error {
            code: code.into(),
            message: message.into(),
            status,
        }
    }
}

/// A fault that strikes the requests which match it.
#[derive(Clone, Debug)]
pub struct Rule {
    action: String,
    effect: Effect,
    process: Option<String>,
    subject: String,
    skip: u32,
    times: Option<u32>,
    first: u32,
    period: u32,
    /// How many requests of each action it has matched.
    matched: BTreeMap<&'static str, u32>,
}

impl Rule {
    /// Strikes every request for `action`: `ec2:RunInstances`, `ec2:Describe*`, `ssm:*` or `*`.
    /// Effects on a command's result count commands, whether they name the sending or the polling.
    pub fn new(action: &str, effect: Effect) -> Self {
        assert!(
            action == "*" || action.contains(':'),
            "an action looks like ec2:RunInstances, ssm:* or *, not {action:?}"
        );
        Self {
            action: action.into(),
            effect,
            process: None,
            subject: String::new(),
            skip: 0,
            times: None,
            first: 1,
            period: 1,
            matched: BTreeMap::new(),
        }
    }

    /// Lets this many requests by first.
    pub fn skip(self, skip: u32) -> Self {
        Self { skip, ..self }
    }

    /// Strikes only this many.
    pub fn times(mut self, times: u32) -> Self {
        self.times = Some(times);
        self
    }

    /// Strikes each action's request number `first`, counted from 1, and every `period`th after that.
    pub fn every(self, first: u32, period: u32) -> Self {
        assert!(first > 0 && period > 0, "requests are counted from 1");
        Self {
            first,
            period,
            ..self
        }
    }

    /// Strikes only the requests of processes with this name.
    pub fn from(mut self, process: &str) -> Self {
        self.process = Some(process.into());
        self
    }

    /// Strikes only requests whose [subject](crate::Call::subject) contains this.
    pub fn about(mut self, subject: &str) -> Self {
        self.subject = subject.into();
        self
    }

    /// Whether it has struck as many [times](Self::times) as it may.
    pub fn is_spent(&self) -> bool {
        self.times == Some(0)
    }

    fn matches(&self, process: &str, request: &Request) -> bool {
        let names = |action: &str| match self.action.strip_suffix('*') {
            Some(prefix) => action.starts_with(prefix),
            None => action == self.action,
        };
        let is_named = match self.effect {
            // How often a client polls for a command must not decide which command is struck.
            Effect::TruncateOutput(_)
            | Effect::Silence
            | Effect::DeliverLate(_)
            | Effect::DelayResult { .. } => {
                request.action == "ssm:SendCommand"
                    && (names(request.action) || names("ssm:GetCommandInvocation"))
            }
            _ => names(request.action),
        };
        is_named
            && self.process.as_ref().is_none_or(|it| it == process)
            && request.subject.contains(&self.subject)
    }

    /// Counts a request that matches, and returns whether it is struck.
    fn strikes(&mut self, action: &'static str) -> bool {
        let number = self.matched.entry(action).or_default();
        *number += 1;
        if *number < self.first || !(*number - self.first).is_multiple_of(self.period) {
            return false;
        }
        if self.skip > 0 {
            self.skip -= 1;
            return false;
        }
        let strikes = !self.is_spent();
        self.times = self.times.map(|left| left.saturating_sub(1));
        strikes
    }
}

/// What becomes of one request.
#[derive(Clone)]
pub(crate) enum Outcome {
    Serve,
    Refuse(Fault),
    LoseReply,
    ArriveLate(Duration),
    KillBefore,
    KillAfter,
}

/// What all the rules together do to one request.
#[derive(Clone, Default)]
pub(crate) struct Effects {
    pub outcome: Option<Outcome>,
    pub pause: Option<Duration>,
    pub page_size: Option<usize>,
    pub truncate_output: Option<usize>,
    pub silence: bool,
    pub lateness: Option<Duration>,
    pub hang: bool,
    pub delay_reads: u32,
    pub delay: Duration,
    lag: Option<u32>,
}

/// For the last two requests of its lag a resource is listed, yet unknown by its id. So one good
/// listing does not mean that the next request finds it.
const LISTED_YET_UNKNOWN: u32 = 2;

impl Account {
    /// Counts a request against every rule that it matches. Where two conflict, the older wins.
    pub(crate) fn apply_rules(&mut self, process: &str, request: &Request) -> Effects {
        let (mut effects, action) = (Effects::default(), request.action);
        for rule in self.rules.iter_mut().rev() {
            if !(rule.matches(process, request) && rule.strikes(action)) {
                continue;
            }
            let refuse = |fault| Some(Outcome::Refuse(fault));
            match &rule.effect {
                Effect::Deny => effects.outcome = refuse(denied(action)),
                Effect::Throttle => effects.outcome = refuse(throttled(action)),
                Effect::Error {
                    code,
                    message,
                    status,
                } => effects.outcome = refuse(refusal(action, *status, code, message)),
                Effect::LoseReply => effects.outcome = Some(Outcome::LoseReply),
                Effect::KillBefore => effects.outcome = Some(Outcome::KillBefore),
                Effect::KillAfter => effects.outcome = Some(Outcome::KillAfter),
                Effect::PauseBefore(length) => effects.pause = Some(*length),
                Effect::PageSize(size) => effects.page_size = Some(*size as usize),
                Effect::TruncateOutput(length) => effects.truncate_output = Some(*length),
                Effect::Silence => effects.silence = true,
                Effect::DeliverLate(lateness) => effects.lateness = Some(*lateness),
                Effect::Hang => effects.hang = true,
                Effect::DelayResult { reads, millis } => {
                    (effects.delay_reads, effects.delay) = (*reads, Duration::from_millis(*millis));
                }
                Effect::Lag { listings } => effects.lag = Some(*listings),
            }
        }
        effects
    }

    /// Starts the lag of what this request made, if an [`Effect::Lag`] struck it.
    pub(crate) fn created(&mut self, id: &str, not_found_code: &'static str) {
        if let Some(listings) = self.effects.lag {
            let left = listings.saturating_add(LISTED_YET_UNKNOWN);
            (self.lagging.entry(id.into())).or_insert((not_found_code, left));
        }
    }

    /// Counts a listing that would show `id`, and returns whether it does.
    pub(crate) fn is_listed(&mut self, id: &str) -> bool {
        self.lagging.get_mut(id).is_none_or(|(_, left)| {
            let is_listed = *left <= LISTED_YET_UNKNOWN;
            *left = left.saturating_sub(1);
            is_listed
        })
    }

    /// Refuses a request that names `id` while it lags.
    pub(crate) fn require_known(&mut self, action: &str, id: &str) -> Reply<()> {
        match self.lagging.get_mut(id) {
            Some((code, left)) if *left > 0 => {
                *left -= 1;
                Err(unknown_id(action, code, id))
            }
            _ => Ok(()),
        }
    }
}

/// An error as AWS would send it, through the product's own classifier.
pub(crate) fn refusal(action: &str, status: u16, code: &str, message: &str) -> Fault {
    Fault::from_service(action, status, code, message)
}

/// EC2's answer to an id that it does not know.
pub(crate) fn unknown_id(action: &str, code: &str, id: &str) -> Fault {
    refusal(action, 400, code, &format!("The ID '{id}' does not exist"))
}

fn service(action: &str) -> &str {
    action.split(':').next().unwrap_or_default()
}

pub(crate) fn denied(action: &str) -> Fault {
    let (status, code) = match service(action) {
        "ec2" => (403, "UnauthorizedOperation"),
        "iam" | "sts" | "s3" => (403, "AccessDenied"),
        _ => (400, "AccessDeniedException"),
    };
    let message = format!("The caller is not authorized to perform: {action}");
    refusal(action, status, code, &message)
}

pub(crate) fn throttled(action: &str) -> Fault {
    let (status, code) = match service(action) {
        "ec2" => (503, "RequestLimitExceeded"),
        "s3" => (503, "SlowDown"),
        "iam" | "sts" => (400, "Throttling"),
        _ => (400, "ThrottlingException"),
    };
    refusal(action, status, code, "Rate exceeded")
}

/// What a client gets when it cannot know whether its request was performed.
pub(crate) fn internal_error(action: &str) -> Fault {
    let code = match service(action) {
        "ec2" | "s3" => "InternalError",
        "ssm" | "dynamodb" => "InternalServerError",
        _ => "InternalFailure",
    };
    refusal(action, 500, code, "An internal error has occurred")
}
