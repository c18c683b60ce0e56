//! The policies of one principal or one resource, evaluated together.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use serde_json::Value;

use super::glob::Glob;
use super::name_set::{NameSet, PatternList};
use super::policy::{Bound, Naming, Policy, Statement};
use super::{AccessDecision, Caller, Context, Grant, Request, Truth};

/// Denies can cut a grant into exponentially many pieces. Past this many, the rest only cast doubt.
const MAX_PIECES: usize = 256;

type NamedPolicy = (String, Result<Policy, String>);

/// Policies that are evaluated together, with an optional permissions boundary.
#[derive(Clone, Debug, Default)]
pub struct Permissions {
    policies: Vec<NamedPolicy>,
    boundary: Option<NamedPolicy>,
}

/// A statement that may apply to a request.
struct Applicable<'a> {
    policy: &'a str,
    statement: &'a Statement,
    applies: Truth,
    context: &'a Context,
    one_resource: bool,
    // Its resources are worked out when first needed.
    at_most: OnceCell<PatternList>,
    at_least: OnceCell<PatternList>,
}

/// A part of a request: some actions on some resources.
#[derive(Clone)]
struct Piece {
    actions: NameSet,
    resources: NameSet,
    sure: bool,
}

impl Permissions {
    /// The permissions of one document, such as a trust policy or an endpoint's.
    pub fn of(name: &str, document: &Value) -> Self {
        let mut permissions = Self::default();
        permissions.add(name, Policy::parse(document));
        permissions
    }

    /// Adds a policy. One that could not be fetched or parsed may allow anything.
    pub fn add(&mut self, name: &str, policy: Result<Policy, String>) {
        self.policies.push((name.to_owned(), policy));
    }

    /// Sets the permissions boundary.
    pub fn set_boundary(&mut self, name: &str, policy: Result<Policy, String>) {
        self.boundary = Some((name.to_owned(), policy));
    }

    /// The most permissive decision on any part of the request.
    pub fn decide(&self, request: Request<'_>) -> AccessDecision {
        let grants = self.grants(request).into_iter().map(|it| it.decision);
        let best = grants.rev().max_by_key(|it| (it.allowed, !it.unread));
        best.or_else(|| self.denial(request))
            .unwrap_or_else(|| match &self.boundary {
                Some((name, _)) => refusal(format!("no statement allows it within {name}")),
                None => refusal("no statement allows it".into()),
            })
    }

    /// Every part of the request that is or may be allowed.
    pub fn grants(&self, request: Request<'_>) -> Vec<Grant> {
        self.grants_naming(request, Naming::CallerOrAccount)
    }

    /// Whether the principal `arn`, which has these permissions, can assume `role`, which has that trust policy.
    pub fn assumes(
        &self,
        arn: &str,
        role: &str,
        trust: &Self,
        context: &Context,
    ) -> AccessDecision {
        let request = Request::new("sts:AssumeRole", role, context).by(Caller::Arn(arn));
        let trusted = trust.decide(request);
        if !trusted.may() {
            return trusted;
        }
        if let Some(denial) = self.denial(request) {
            return denial;
        }
        let own = self.decide(request);
        let both = AccessDecision {
            allowed: own.allowed.min(trusted.allowed),
            by: format!("{}, and {}", own.by, trusted.by),
            unread: own.unread || trusted.unread,
        };
        // Within an account, a trust policy that names the caller is enough, though a boundary may still object.
        let same_account = arn.split(':').nth(4) == role.split(':').nth(4);
        let named = trust
            .grants_naming(request, Naming::CallerOnly)
            .into_iter()
            .map(|it| it.decision);
        match named.max_by_key(|it| it.allowed) {
            Some(mut named) if same_account && both.allowed != Truth::Yes => {
                let denies = self
                    .applicable(request)
                    .any(|it| it.denies(&Piece::of(request)));
                if denies || self.boundary.is_some() || self.unread().next().is_some() {
                    named.allowed = Truth::Maybe;
                }
                named
            }
            _ if own.may() => both,
            _ => own,
        }
    }

    fn grants_naming(&self, request: Request<'_>, naming: Naming) -> Vec<Grant> {
        let except = request
            .except
            .iter()
            .map(|it| Glob::new(&it.to_lowercase()));
        let except = PatternList {
            patterns: except.collect(),
            negated: false,
        };
        let mut asked = Piece::of(request);
        let Some(actions) = asked.actions.beyond(&except).pop() else {
            return Vec::new();
        };
        asked.actions = actions;
        asked.sure = self.unread().next().is_none() && !matches!(self.boundary, Some((_, Err(_))));

        let denies: Vec<_> = self
            .applicable(request)
            .filter(|it| !it.statement.allows)
            .collect();
        let bounds = self.boundary.as_ref().filter(|(_, it)| it.is_ok());
        let bounds: Option<Vec<_>> =
            bounds.map(|it| applicable(it, request, Naming::CallerOrAccount).collect());
        let mut found = Vec::new();
        for allow in self
            .policies
            .iter()
            .flat_map(|it| applicable(it, request, naming))
        {
            if allow.statement.allows {
                found.push((allow.name(), Some(allow.statement), allow.intersect(&asked)));
            }
        }
        found.extend(self.unread().map(|why| (why, None, vec![asked.clone()])));

        let (mut grants, mut seen) = (Vec::new(), BTreeSet::new());
        for (by, statement, pieces) in found {
            let unread = statement.is_none();
            let spellings = statement.iter().flat_map(|it| &it.spellings);
            for piece in pieces
                .into_iter()
                .flat_map(|it| it.limit(bounds.as_deref(), &denies))
            {
                let sure =
                    piece.sure && piece.actions.has_example() && piece.resources.has_example();
                let allowed = if sure { Truth::Yes } else { Truth::Maybe };
                let (action, resource) = (piece.actions.pattern(), piece.resources.pattern());
                let spelt = spellings
                    .clone()
                    .find(|it| it.eq_ignore_ascii_case(&action));
                let action = spelt.cloned().unwrap_or(action);
                if seen.insert((by.clone(), action.clone(), resource.clone(), allowed)) {
                    let decision = AccessDecision {
                        allowed,
                        by: by.clone(),
                        unread,
                    };
                    grants.push(Grant {
                        action,
                        resource,
                        decision,
                    });
                }
            }
        }
        grants
    }

    /// A deny that alone refuses the whole request.
    fn denial(&self, request: Request<'_>) -> Option<AccessDecision> {
        let asked = Piece::of(request);
        self.applicable(request)
            .find(|it| {
                !it.statement.allows && it.applies == Truth::Yes && it.subtract(&asked).is_empty()
            })
            .map(|it| refusal(it.name()))
    }

    fn applicable<'a>(&'a self, request: Request<'a>) -> impl Iterator<Item = Applicable<'a>> {
        (self.policies.iter().chain(&self.boundary))
            .flat_map(move |it| applicable(it, request, Naming::CallerOrAccount))
    }

    fn unread(&self) -> impl Iterator<Item = String> {
        self.policies.iter().filter_map(|(name, policy)| {
            let why = policy.as_ref().err()?;
            Some(format!("{name}, which could not be read: {why}"))
        })
    }
}

fn refusal(by: String) -> AccessDecision {
    AccessDecision {
        allowed: Truth::No,
        by,
        unread: false,
    }
}

fn applicable<'a>(
    (name, policy): &'a NamedPolicy,
    request: Request<'a>,
    naming: Naming,
) -> impl Iterator<Item = Applicable<'a>> {
    let one_resource = !request.resource.contains(['*', '?']);
    let statements = policy.iter().flat_map(|it| &it.statements);
    let action = Glob::new(&request.action.to_lowercase());
    statements.filter_map(move |statement| {
        // Most statements are about other actions, which is far quicker to see than whether they apply.
        let PatternList { patterns, negated } = &statement.actions;
        if !negated && patterns.iter().all(|it| it.differs_in_prefix(&action)) {
            return None;
        }
        let named = statement.names(request.caller, naming);
        let applies = named.min(statement.conditions_hold(request.context));
        (applies != Truth::No).then(|| Applicable {
            policy: name,
            statement,
            applies,
            context: request.context,
            one_resource,
            at_most: OnceCell::new(),
            at_least: OnceCell::new(),
        })
    })
}

impl Applicable<'_> {
    fn name(&self) -> String {
        format!("{} of {}", self.statement.label, self.policy)
    }

    fn resources(&self, bound: Bound) -> &PatternList {
        let cell = match bound {
            Bound::AtMost => &self.at_most,
            Bound::AtLeast => &self.at_least,
        };
        cell.get_or_init(|| (self.statement).resources(self.context, bound, self.one_resource))
    }

    /// The parts of `piece` that the statement may apply to.
    fn intersect(&self, piece: &Piece) -> Vec<Piece> {
        let mut parts = Vec::new();
        let actions = piece.actions.inside(&self.statement.actions);
        if actions.is_empty() {
            return parts;
        }
        for resources in piece.resources.inside(self.resources(Bound::AtMost)) {
            let certain = resources
                .inside(self.resources(Bound::AtLeast))
                .iter()
                .any(NameSet::has_example);
            parts.extend(actions.iter().map(|actions| Piece {
                actions: actions.clone(),
                resources: resources.clone(),
                sure: piece.sure && certain && self.applies == Truth::Yes,
            }));
        }
        parts
    }

    fn denies(&self, piece: &Piece) -> bool {
        !self.statement.allows && !self.intersect(piece).is_empty()
    }

    /// What is left of `piece` if the statement applies.
    fn subtract(&self, piece: &Piece) -> Vec<Piece> {
        let spared = piece.actions.beyond(&self.statement.actions).into_iter();
        let mut rest: Vec<_> = spared
            .map(|actions| Piece {
                actions,
                ..piece.clone()
            })
            .collect();
        for actions in piece.actions.inside(&self.statement.actions) {
            for resources in piece.resources.beyond(self.resources(Bound::AtLeast)) {
                let sure = piece.sure && resources.inside(self.resources(Bound::AtMost)).is_empty();
                rest.push(Piece {
                    actions: actions.clone(),
                    resources,
                    sure,
                });
            }
        }
        rest
    }
}

impl Piece {
    fn of(request: Request<'_>) -> Self {
        Self {
            actions: NameSet::new(Glob::new(&request.action.to_lowercase())),
            resources: NameSet::new(Glob::new(request.resource).as_arn()),
            sure: true,
        }
    }

    fn limit(self, boundary: Option<&[Applicable<'_>]>, denies: &[Applicable<'_>]) -> Vec<Self> {
        let mut pieces = match boundary {
            Some(statements) => (statements.iter().filter(|it| it.statement.allows))
                .flat_map(|it| it.intersect(&self))
                .collect(),
            None => vec![self],
        };
        for deny in denies {
            let cuts = deny.applies == Truth::Yes && pieces.len() <= MAX_PIECES;
            let left = |piece: Self| match (deny.denies(&piece), cuts) {
                (false, _) => vec![piece],
                (true, true) => deny.subtract(&piece),
                (true, false) => vec![Self {
                    sure: false,
                    ..piece
                }],
            };
            pieces = pieces.into_iter().flat_map(left).collect();
        }
        pieces
    }
}
