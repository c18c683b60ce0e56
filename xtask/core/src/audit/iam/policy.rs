//! Policy documents, in any of the spellings that IAM accepts.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use super::condition::Condition;
use super::context::{Context, Expanded};
use super::glob::Glob;
use super::name_set::PatternList;
use super::{Caller, Truth};

/// A parsed policy document.
#[derive(Clone, Debug)]
pub struct Policy {
    pub(super) statements: Vec<Statement>,
}

#[derive(Clone, Debug)]
pub(super) struct Statement {
    /// Its `Sid`, or its place in the policy.
    pub label: String,
    pub allows: bool,
    /// In lower case.
    pub actions: PatternList,
    /// The same, as they were written.
    pub spellings: Vec<String>,
    /// A trust policy names none.
    resources: Option<(Vec<String>, bool)>,
    /// Pairs such as `("aws", ARN)`. An identity policy names none.
    principals: Option<(Vec<(String, String)>, bool)>,
    conditions: Vec<Condition>,
    variables: bool,
}

/// Which way to round a set that cannot be worked out exactly.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Bound {
    AtMost,
    AtLeast,
}

/// What counts as a policy naming the caller.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Naming {
    CallerOnly,
    CallerOrAccount,
}

impl Policy {
    /// Refuses a document with anything that it does not understand.
    pub fn parse(document: &Value) -> Result<Self, String> {
        let document = document.as_object().ok_or("it is not a JSON object")?;
        let variables = field(document, "Version").is_some_and(|it| it == "2012-10-17");
        let statements = listed(field(document, "Statement").ok_or("it has no Statement")?);
        let parse = |(index, it)| {
            let place = format!("statement {}", index + 1);
            Statement::parse(it, &place, variables).map_err(|why| format!("{place} {why}"))
        };
        let statements = statements.iter().enumerate().map(parse);
        Ok(Self {
            statements: statements.collect::<Result<_, _>>()?,
        })
    }

    /// The principals of its Allow statements, as pairs such as `("aws", ARN)`. `NotPrincipal` counts as `*`.
    pub fn allowed_principals(&self) -> BTreeSet<(&str, &str)> {
        let mut all = BTreeSet::new();
        for statement in self.statements.iter().filter(|it| it.allows) {
            match &statement.principals {
                Some((named, false)) => all.extend(named.iter().map(|it| (&*it.0, &*it.1))),
                Some((_, true)) | None => all.extend([("aws", "*")]),
            }
        }
        all
    }
}

const ELEMENTS: [&str; 9] = [
    "Sid",
    "Effect",
    "Action",
    "NotAction",
    "Resource",
    "NotResource",
    "Principal",
    "NotPrincipal",
    "Condition",
];

impl Statement {
    fn parse(node: &Value, place: &str, variables: bool) -> Result<Self, String> {
        let node = node.as_object().ok_or("is not an object")?;
        let known = |key: &&String| ELEMENTS.iter().any(|it| it.eq_ignore_ascii_case(key));
        if let Some(key) = node.keys().find(|key| !known(key)) {
            return Err(format!("has the unknown element {key:?}"));
        }
        let effect = field(node, "Effect").and_then(Value::as_str);
        let allows = match effect.map(str::to_lowercase).as_deref() {
            Some("allow") => true,
            Some("deny") => false,
            _ => return Err("has no Effect of Allow or Deny".into()),
        };
        let (actions, negated) = either(node, "Action", strings)?.ok_or("has no Action")?;
        let patterns = actions
            .iter()
            .map(|it| Glob::new(&it.to_lowercase()))
            .collect();
        let resources = either(node, "Resource", strings)?;
        let principals = either(node, "Principal", principals)?;
        if resources.is_none() && principals.is_none() {
            return Err("has no Resource".into());
        }
        let sid = field(node, "Sid")
            .and_then(Value::as_str)
            .filter(|it| !it.is_empty());
        Ok(Self {
            label: sid.map_or(place.to_owned(), |sid| format!("statement {sid}")),
            allows,
            actions: PatternList { patterns, negated },
            spellings: actions,
            resources,
            principals,
            conditions: field(node, "Condition").map_or(Ok(Vec::new()), conditions)?,
            variables,
        })
    }

    pub(super) fn conditions_hold(&self, context: &Context) -> Truth {
        Truth::all(
            self.conditions
                .iter()
                .map(|it| it.holds(context, self.variables)),
        )
    }

    /// The resources that it applies to. `one_resource` says that the request has no wildcard.
    pub(super) fn resources(
        &self,
        context: &Context,
        bound: Bound,
        one_resource: bool,
    ) -> PatternList {
        let Some((texts, negated)) = &self.resources else {
            return PatternList {
                patterns: Vec::new(),
                negated: true,
            };
        };
        let generous = (bound == Bound::AtMost) != *negated;
        let mut patterns = Vec::new();
        for text in texts {
            match context.expand(text, self.variables, Glob::new) {
                Expanded::Exactly(glob) | Expanded::AtMost(glob) if generous => {
                    patterns.push(glob.as_arn());
                    // AWS documents a star that crosses colons too. Between two patterns, that reading would make
                    // `volume/*` overlap `instance/*`, through names that no resource can have.
                    if one_resource || glob.colons() < 5 {
                        patterns.push(glob);
                    }
                }
                Expanded::Exactly(glob) if glob.colons() >= 5 || glob.is_open_ended() => {
                    patterns.push(glob.as_arn());
                }
                // A variable without a value may void the whole statement, and not just this entry.
                Expanded::Nothing if generous && *negated => patterns.push(Glob::new("*")),
                _ => {}
            }
        }
        patterns.dedup();
        PatternList {
            patterns,
            negated: *negated,
        }
    }

    /// Whether its principals include the caller.
    pub(super) fn names(&self, caller: Caller<'_>, naming: Naming) -> Truth {
        let Some((principals, negated)) = &self.principals else {
            return Truth::Yes;
        };
        let named =
            Truth::any(
                principals
                    .iter()
                    .map(|(kind, name)| match (kind.as_str(), caller) {
                        // It is not established that `AWS: *` covers a caller with a token, so no Deny rests on it.
                        ("aws", Caller::Named(_)) if name == "*" => Truth::Maybe,
                        ("aws", _) if name == "*" => Truth::Yes,
                        (_, Caller::Unknown) | ("service", Caller::AnyService) => Truth::Maybe,

                        ("service" | "federated", Caller::Named(it)) => (name == it).into(),
                        ("aws", Caller::Arn(arn)) => principal_matches(name, arn, naming),
                        _ => Truth::No,
                    }),
            );
        match (negated, self.allows) {
            (false, _) => named,
            (true, true) => !named,
            // To be spared, a caller must be listed with its account and its session, and have no boundary.
            (true, false) => (!named).max(Truth::Maybe),
        }
    }
}

fn principal_matches(principal: &str, arn: &str, naming: Naming) -> Truth {
    let account = |arn| str::split(arn, ':').nth(4);
    let root = principal.ends_with(":root") && account(principal) == account(arn);
    if root || Some(principal) == account(arn) {
        return (naming == Naming::CallerOrAccount).into();
    }
    let role = arn.rsplit('/').next().unwrap_or_default();
    if account(principal) == account(arn) && principal.contains(&format!(":assumed-role/{role}/")) {
        return Truth::Maybe;
    }
    (principal == arn).into()
}

fn field<'a>(node: &'a Map<String, Value>, name: &str) -> Option<&'a Value> {
    let found = node.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
    found.map(|(_, value)| value)
}

/// The element `name` or its negation, and whether it was the negation.
fn either<T>(
    node: &Map<String, Value>,
    name: &str,
    read: fn(&Value) -> Option<T>,
) -> Result<Option<(T, bool)>, String> {
    let (value, negated) = match (field(node, name), field(node, &format!("Not{name}"))) {
        (None, None) => return Ok(None),
        (Some(value), None) => (value, false),
        (None, Some(value)) => (value, true),
        (Some(_), Some(_)) => return Err(format!("has both {name} and Not{name}")),
    };
    let value = read(value).ok_or(format!("has a malformed {name}"))?;
    Ok(Some((value, negated)))
}

fn listed(node: &Value) -> &[Value] {
    node.as_array()
        .map_or(std::slice::from_ref(node), Vec::as_slice)
}

fn strings(node: &Value) -> Option<Vec<String>> {
    let text = |it: &Value| match it {
        Value::String(text) => Some(text.clone()),
        Value::Bool(_) | Value::Number(_) => Some(it.to_string()),
        _ => None,
    };
    listed(node).iter().map(text).collect()
}

fn principals(node: &Value) -> Option<Vec<(String, String)>> {
    if node == "*" {
        return Some(vec![("aws".into(), "*".into())]);
    }
    let mut all = Vec::new();
    for (kind, names) in node.as_object()? {
        all.extend(
            strings(names)?
                .into_iter()
                .map(|name| (kind.to_lowercase(), name)),
        );
    }
    Some(all)
}

fn conditions(node: &Value) -> Result<Vec<Condition>, &'static str> {
    const MALFORMED: &str = "has a malformed Condition";
    let mut all = Vec::new();
    for (operator, tests) in node.as_object().ok_or(MALFORMED)? {
        for (key, values) in tests.as_object().ok_or(MALFORMED)? {
            all.push(Condition {
                operator: operator.clone(),
                key: key.clone(),
                values: strings(values).ok_or(MALFORMED)?,
            });
        }
    }
    Ok(all)
}
