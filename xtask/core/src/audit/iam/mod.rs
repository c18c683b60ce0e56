//! What IAM policies allow. A question may be partly open, so an answer may be "maybe", which callers count as
//! allowed. Organisation and session policies only take away, and are left out.

mod condition;
mod context;
mod glob;
mod name_set;
mod permissions;
mod policy;

pub use self::context::Context;
pub use self::permissions::Permissions;
pub use self::policy::Policy;

/// A three-valued answer. `min` is "and", and `max` is "or".
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Truth {
    No,
    Maybe,
    Yes,
}

impl Truth {
    fn any(each: impl Iterator<Item = Self>) -> Self {
        each.max().unwrap_or(Self::No)
    }

    fn all(each: impl Iterator<Item = Self>) -> Self {
        each.min().unwrap_or(Self::Yes)
    }
}

impl From<bool> for Truth {
    fn from(known: bool) -> Self {
        if known { Self::Yes } else { Self::No }
    }
}

impl From<Option<bool>> for Truth {
    fn from(known: Option<bool>) -> Self {
        known.map_or(Self::Maybe, Self::from)
    }
}

impl std::ops::Not for Truth {
    type Output = Self;

    fn not(self) -> Self {
        match self {
            Self::No => Self::Yes,
            Self::Maybe => Self::Maybe,
            Self::Yes => Self::No,
        }
    }
}

/// Who asks. It matters only to policies that name principals.
#[derive(Clone, Copy, Debug)]
pub enum Caller<'a> {
    Unknown,
    /// A role or a user.
    Arn(&'a str),
    AnyService,
    /// A service or an identity provider, by its name in a policy.
    Named(&'a str),
}

/// Asks whether any action that matches `action` is allowed on any resource that matches `resource`.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    pub action: &'a str,
    pub resource: &'a str,
    pub context: &'a Context,
    pub caller: Caller<'a>,
    /// Actions to leave out of the question.
    pub except: &'a [&'a str],
}

impl<'a> Request<'a> {
    /// A request by an unknown caller.
    pub fn new(action: &'a str, resource: &'a str, context: &'a Context) -> Self {
        Self {
            action,
            resource,
            context,
            caller: Caller::Unknown,
            except: &[],
        }
    }

    /// Sets the caller.
    pub fn by(self, caller: Caller<'a>) -> Self {
        Self { caller, ..self }
    }

    /// Leaves these actions out of the question.
    pub fn except(self, except: &'a [&'a str]) -> Self {
        Self { except, ..self }
    }
}

/// Whether a request is allowed, and by which statement.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AccessDecision {
    pub allowed: Truth,
    /// The deciding statement, as in `statement Channel of NAME`, or why there is none.
    pub by: String,
    /// Whether it is "maybe" only because a policy could not be read.
    pub unread: bool,
}

impl AccessDecision {
    /// Whether it is allowed, or might be.
    pub fn may(&self) -> bool {
        self.allowed != Truth::No
    }
}

/// A part of a request that is not refused. Denies may leave holes in its two patterns.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Grant {
    /// As the statement spells it, or else in lower case.
    pub action: String,
    pub resource: String,
    pub decision: AccessDecision,
}
