//! What goes wrong: by chance, or because a test says so.

use std::time::Duration;

use onehost_core::model::fault::Fault;

/// Each is the probability that it happens to one request. The default is that nothing does.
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
    /// The sender stands still for up to `longest_pause`, before the request or after it.
    pub pause: f64,
    pub longest_pause: Duration,
    /// A listing shows the account as it was up to `lag` ago.
    pub stale: f64,
    pub lag: Duration,
    /// A listing leaves an instance out, or a batch of the ledger leaves a key unread.
    pub partial: f64,
    /// Listings come in pages of up to this many, some of them empty. Zero is AWS's own size.
    pub page_size: usize,
    /// EC2 lists nothing at all.
    pub blank_listings: bool,
}

#[derive(Clone, Debug)]
pub enum Effect {
    /// It is not performed.
    Fail(Fault),
    LoseReply,
    /// It is performed, and the sender is killed before the reply.
    CrashAfter,
    /// The sender stands still for this long, and then it is sent.
    PauseBefore(Duration),
}

/// Affects the next `times` requests of that name from that process.
#[derive(Clone, Debug)]
pub struct Rule {
    /// `*` is any.
    pub process: &'static str,
    pub request: &'static str,
    pub times: u32,
    pub effect: Effect,
}

/// As AWS would send it, through the product's own classifier.
pub fn fault(action: &str, status: u16, code: &str) -> Fault {
    Fault::from_service(action, status, code, "simulated")
}
