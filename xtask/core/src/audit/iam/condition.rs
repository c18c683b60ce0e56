//! One test of a `Condition` block.

use std::cmp::Ordering;
use std::net::IpAddr;

use jiff::Timestamp;

use super::Truth;
use super::context::{Context, Expanded};
use super::glob::Glob;
use crate::audit::host::ranges::parse_range;

#[derive(Clone, Debug)]
pub(super) struct Condition {
    pub operator: String,
    pub key: String,
    pub values: Vec<String>,
}

#[derive(Clone, Copy)]
enum Test {
    Equal,
    EqualInAnyCase,
    Like,
    Arn,
    Bool,
    Address,
    Number(fn(Ordering) -> bool),
    Date(fn(Ordering) -> bool),
}

impl Condition {
    pub(super) fn holds(&self, context: &Context, variables: bool) -> Truth {
        match context.get(&self.key) {
            Some(actual) => self.holds_for(actual, context, variables),
            None if context.rules_out(&self.key, &self.values) => self.holds_unmatched(context),
            None => Truth::Maybe,
        }
    }

    /// The answer for a key that matches none of the values, and may be absent.
    fn holds_unmatched(&self, context: &Context) -> Truth {
        let operator = self.operator.to_lowercase();
        let name = operator.rsplit(':').next().unwrap_or_default();
        let name = name.trim_end_matches("ifexists");
        let Some(Test::Equal | Test::EqualInAnyCase | Test::Like | Test::Arn) =
            Test::named(&name.replacen("not", "", 1))
        else {
            return Truth::Maybe;
        };
        let if_present = Truth::from(name.contains("not"));
        if context.is_present(&self.key) || self.holds_for(&[], context, false) == if_present {
            if_present
        } else {
            Truth::Maybe
        }
    }

    fn holds_for(&self, actual: &[String], context: &Context, variables: bool) -> Truth {
        let operator = self.operator.to_lowercase();
        if operator == "null" {
            let absent = |it: &String| flag(it).map(|it| it == actual.is_empty()).into();
            return Truth::any(self.values.iter().map(absent));
        }
        let (set, name) = operator.split_once(':').unwrap_or(("", &operator));
        let (name, if_exists) =
            (name.strip_suffix("ifexists")).map_or((name, false), |it| (it, true));
        let Some(test) = Test::named(&name.replacen("not", "", 1)) else {
            return Truth::Maybe;
        };
        let negated = name.contains("not");
        let passes = |actual: &String| {
            let each = (self.values.iter()).map(|wanted| {
                match (test.expand(wanted, context, variables), negated) {
                    (Expanded::Exactly(wanted), _) => test.compare(&wanted, actual),
                    (Expanded::Nothing, false) => Truth::No,
                    _ => Truth::Maybe,
                }
            });
            if negated {
                !Truth::any(each)
            } else {
                Truth::any(each)
            }
        };
        match (set, actual) {
            ("", []) => (if_exists || negated).into(),
            ("", [one]) => passes(one),
            ("forallvalues", _) => Truth::all(actual.iter().map(passes)),
            ("foranyvalue", []) if if_exists => Truth::Maybe,
            ("foranyvalue", _) => Truth::any(actual.iter().map(passes)),
            // AWS does not say what an operator without a set prefix makes of several values.
            _ => Truth::Maybe,
        }
    }
}

impl Test {
    fn named(name: &str) -> Option<Self> {
        let order = |name| -> Option<fn(Ordering) -> bool> {
            Some(match name {
                "equals" => Ordering::is_eq,
                "lessthan" => Ordering::is_lt,
                "lessthanequals" => Ordering::is_le,
                "greaterthan" => Ordering::is_gt,
                "greaterthanequals" => Ordering::is_ge,
                _ => return None,
            })
        };
        Some(match name {
            "stringequals" | "binaryequals" => Self::Equal,
            "stringequalsignorecase" => Self::EqualInAnyCase,
            "stringlike" => Self::Like,
            "arnequals" | "arnlike" => Self::Arn,
            "bool" => Self::Bool,
            "ipaddress" => Self::Address,
            _ => match name.strip_prefix("numeric") {
                Some(rest) => Self::Number(order(rest)?),
                None => Self::Date(order(name.strip_prefix("date")?)?),
            },
        })
    }

    fn expand(self, wanted: &str, context: &Context, variables: bool) -> Expanded {
        match self {
            Self::Like | Self::Arn => context.expand(wanted, variables, Glob::new),
            Self::Equal | Self::EqualInAnyCase | Self::Bool => {
                context.expand(wanted, variables, Glob::literal)
            }
            Self::Address | Self::Number(_) | Self::Date(_) => {
                Expanded::Exactly(Glob::literal(wanted))
            }
        }
    }

    /// A value that is not of the operator's type decides nothing.
    fn compare(self, pattern: &Glob, actual: &str) -> Truth {
        let (wanted, text) = (pattern.to_string(), Glob::literal(actual));
        let answer = || match self {
            Self::Equal | Self::Like => Some(pattern.covers(&text)),
            Self::EqualInAnyCase => Some(wanted.to_lowercase() == actual.to_lowercase()),
            Self::Arn => (pattern.colons() >= 5 && text.colons() >= 5)
                .then(|| pattern.as_arn().covers(&text)),
            Self::Bool => Some(flag(&wanted)? == flag(actual)?),
            Self::Address => Some(parse_range(&wanted)?.contains(&actual.parse::<IpAddr>().ok()?)),
            Self::Number(fits) => {
                let (actual, wanted) = (actual.parse::<f64>().ok()?, wanted.parse().ok()?);
                actual.partial_cmp(&wanted).map(fits)
            }
            Self::Date(fits) => Some(fits(moment(actual)?.cmp(&moment(&wanted)?))),
        };
        answer().into()
    }
}

fn flag(text: &str) -> Option<bool> {
    text.to_lowercase().parse().ok()
}

/// Four digits could be a year as well as a count of seconds.
fn moment(text: &str) -> Option<Timestamp> {
    match text.parse() {
        Ok(seconds) if text.len() > 4 => Timestamp::from_second(seconds).ok(),
        _ => (text.parse().ok()).or_else(|| format!("{text}T00:00:00Z").parse().ok()),
    }
}
