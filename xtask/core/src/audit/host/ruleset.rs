//! Works out what a loaded nftables ruleset is certain to drop.
//!
//! It follows a class of packets that open a connection through each chain on a hook. Whatever it does not
//! understand may match and may accept, so a doubt can only take away from what it reports as dropped.

use std::collections::HashSet;

use ipnet::IpNet;
use serde_json::Value;

use super::nft::{self, Chain, ListedRuleset};
use super::packets::{ForbiddenTraffic, Packets};
use super::ranges::{ALL_IPV4, ALL_IPV6, DroppedRange, Exception, overlap};
use super::rule::{
    Match, RuleVerdict, Translation, diverts_packets, excludes, filled_set, implied, matching,
    translation, verdict, wording,
};
use crate::model::config::PreviewIngress;

/// The kernel allows no deeper stack of jumps.
const MAX_DEPTH: usize = 16;
/// Bounds the time that one host can cost the audit: it chose the rules, and jumps multiply them.
const MAX_STEPS: usize = 100_000;
const TOO_INTRICATE: &str = "the loaded firewall is too intricate to follow";

/// A loaded firewall, parsed.
pub(crate) struct Ruleset<'a> {
    listed: &'a ListedRuleset,
    rules: Vec<Rule<'a>>,
    /// The sets whose elements do not come and go.
    sets: Vec<(&'a nft::Set, Vec<Value>)>,
}

struct Rule<'a> {
    listed: &'a nft::Rule,
    statements: Vec<Value>,
    text: String,
    weight: usize,
}

/// The packets that have got to some point: of those to `destinations`, all if `certain`, and else some.
#[derive(Clone)]
struct PacketSet {
    destinations: Vec<IpNet>,
    port: Option<u16>,
    certain: bool,
    /// The outermost rule that chose destinations, which says more than the `reject` that it leads to.
    rule: Option<String>,
}

/// One class of packets on its way through one base chain.
struct Walk<'a> {
    ruleset: &'a Ruleset<'a>,
    base: &'a Chain,
    packets: Packets<'a>,
    steps: &'a mut usize,
    accepted: Vec<Exception>,
    dropped: &'a mut Vec<DroppedRange>,
}

impl<'a> Ruleset<'a> {
    pub(crate) fn read(listed: &'a ListedRuleset) -> Result<Self, String> {
        let rules = listed.rules.iter().map(|listed| {
            let statements = listed.expr.items();
            let (text, weight) = (wording(&statements), statements.iter().map(weight).sum());
            match statements.iter().any(diverts_packets) {
                true => Err(format!(
                    "the loaded rule `{text}` can take packets past the others"
                )),
                false => Ok(Rule {
                    listed,
                    statements,
                    text,
                    weight,
                }),
            }
        });
        let rules: Vec<_> = rules.collect::<Result<_, _>>()?;
        let statements = rules.iter().flat_map(|it| &it.statements);
        let filled: HashSet<_> = statements
            .filter_map(filled_set)
            .map(str::to_owned)
            .collect();
        let is_fixed = |set: &&nft::Set| {
            !filled.contains(&set.name)
                && set
                    .flags
                    .items()
                    .iter()
                    .all(|it| it == "interval" || it == "constant")
        };
        let sets = listed.sets.iter().filter(is_fixed);
        Ok(Self {
            listed,
            rules,
            sets: sets.map(|set| (set, set.elem.items())).collect(),
        })
    }

    /// What is certain to be dropped of these packets. A drop in one base chain is final, whatever the others accept.
    pub(crate) fn dropped(&self, packets: Packets) -> Result<Vec<DroppedRange>, String> {
        let hook: &str = packets.hook.into();
        let (mut dropped, mut steps) = (Vec::new(), MAX_STEPS);
        for base in &self.listed.chains {
            let destinations = match base.family.as_str() {
                "inet" => vec![ALL_IPV4, ALL_IPV6],
                "ip" => vec![ALL_IPV4],
                "ip6" => vec![ALL_IPV6],
                _ => continue,
            };
            let mut walk = Walk {
                ruleset: self,
                base,
                packets,
                steps: &mut steps,
                accepted: Vec::new(),
                dropped: &mut dropped,
            };
            walk.spend(self.listed.dormant.len())?;
            let is_dormant = self
                .listed
                .dormant
                .iter()
                .any(|(family, table)| walk.is_here(family, table));
            let filters =
                base.kind.as_deref() == Some("filter") && base.hook.as_deref() == Some(hook);
            if is_dormant || !filters {
                continue;
            }
            let all = PacketSet {
                destinations,
                port: None,
                certain: true,
                rule: None,
            };
            if walk.chain(&base.name, &all, 0)? && base.policy.as_deref() == Some("drop") {
                walk.drop(&all, "policy drop")?;
            }
        }
        Ok(dropped)
    }

    /// The first rule that may change a packet's destination other than for `previews`.
    pub(crate) fn unexpected_translation(
        &self,
        previews: Option<&PreviewIngress>,
    ) -> Result<Option<&str>, String> {
        let (mut steps, mut doubt) = (MAX_STEPS, None);
        for rule in &self.rules {
            let (mut statements, mut conditions) = (rule.statements.iter(), Vec::new());
            let found = statements.find_map(|it| {
                let kind = translation(it);
                conditions.extend(matches!(verdict(it), RuleVerdict::Condition).then_some(it));
                kind
            });
            let Some(kind) = found else { continue };
            let (family, table) = (&rule.listed.family, &rule.listed.table);
            let mut listed = Vec::new();
            for condition in conditions {
                let elements = self.elements(family, table, &condition["match"]["right"]);
                let cost = 1 + self.sets.len() + elements.map_or(0, <[_]>::len);
                steps = steps.checked_sub(cost).ok_or(TOO_INTRICATE)?;
                listed.push((condition, elements));
            }
            let cannot_match = |unadmitted: Option<ForbiddenTraffic>| {
                listed
                    .iter()
                    .any(|(it, elements)| excludes(it, *elements, unadmitted))
            };
            let is_within =
                |it: &PreviewIngress| it.unadmitted().map(Some).into_iter().all(cannot_match);
            match kind {
                _ if cannot_match(None) => {}
                Translation::ToContainer if previews.is_some_and(is_within) => {}
                // Without previews, nothing that it might translate is forwarded.
                Translation::Unnamed => doubt = previews.and(Some(&rule.text)),
                _ => return Ok(Some(&rule.text)),
            }
        }
        doubt.map_or(Ok(None), |text| {
            Err(format!(
                "the loaded rule `{text}` may send other ports to the previews'"
            ))
        })
    }

    /// What the right side of a match lists. `None` for a set whose elements come and go.
    fn elements<'v>(&'v self, family: &str, table: &str, right: &'v Value) -> Option<&'v [Value]> {
        let Some(name) = right.as_str().and_then(|it| it.strip_prefix('@')) else {
            let list = right.get("set").unwrap_or(right);
            return Some(
                list.as_array()
                    .map_or(std::slice::from_ref(list), Vec::as_slice),
            );
        };
        let mut sets = self.sets.iter();
        let set = sets.find(|(it, _)| it.name == name && it.family == family && it.table == table);
        set.map(|(_, elements)| elements.as_slice())
    }

    pub(crate) fn has_set(&self, name: &str) -> bool {
        self.listed.sets.iter().any(|it| it.name == name)
    }

    /// Names a dormant table for the end of a message, since such a table's rules look right. Empty if there is none.
    pub(crate) fn dormant_note(&self) -> String {
        self.listed
            .dormant
            .first()
            .map_or(String::new(), |(family, name)| {
                format!(" (the table {family} {name} is dormant)")
            })
    }
}

impl<'a> Walk<'a> {
    fn spend(&mut self, steps: usize) -> Result<(), String> {
        let left = self.steps.checked_sub(steps + 1);
        *self.steps = left.ok_or(TOO_INTRICATE)?;
        Ok(())
    }

    fn is_here(&self, family: &str, table: &str) -> bool {
        self.base.family == family && self.base.table == table
    }

    /// Returns whether some of the packets may get to the chain's end.
    fn chain(&mut self, name: &str, set: &PacketSet, depth: usize) -> Result<bool, String> {
        let ruleset = self.ruleset;
        self.spend((ruleset.rules.len() + ruleset.listed.chains.len()) / 8)?;
        let mut chains = ruleset.listed.chains.iter();
        if depth > MAX_DEPTH
            || !chains.any(|it| it.name == name && self.is_here(&it.family, &it.table))
        {
            return Err("the loaded firewall jumps in a circle, or to no chain".to_owned());
        }
        for rule in &ruleset.rules {
            if rule.listed.chain == name
                && self.is_here(&rule.listed.family, &rule.listed.table)
                && !self.rule(rule, set, depth)?
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Returns whether some of the packets may go on to the next rule.
    fn rule(&mut self, rule: &Rule, outer: &PacketSet, depth: usize) -> Result<bool, String> {
        self.spend(outer.destinations.len() + rule.weight)?;
        let text = &rule.text;
        let mut set = outer.clone();
        let mut takes_all = true;
        for statement in &rule.statements {
            let goes_on = match verdict(statement) {
                RuleVerdict::Nothing => continue,
                RuleVerdict::Condition => {
                    takes_all &= self.narrow(&mut set, statement, text)?;
                    match set.destinations.is_empty() {
                        true => return Ok(true),
                        false => continue,
                    }
                }
                RuleVerdict::Unknown => {
                    self.accept(&set, text)?;
                    return Ok(true);
                }
                // Packets that return skip the drops that follow in this chain.
                RuleVerdict::Accept | RuleVerdict::Return => {
                    self.accept(&set, text).map(|()| false)?
                }
                RuleVerdict::Drop => {
                    if let Some(condition) = implied(statement) {
                        takes_all &= self.narrow(&mut set, &condition, text)?;
                    }
                    self.drop(&set, text).map(|()| false)?
                }
                RuleVerdict::Jump(target) => self.chain(target, &set, depth + 1)?,
                RuleVerdict::Goto(target) => {
                    if self.chain(target, &set, depth + 1)? {
                        self.accept(&set, text)?;
                    }
                    false
                }
            };
            return Ok(goes_on || !takes_all);
        }
        Ok(true)
    }

    /// Leaves in `set` what may meet the condition. Returns whether all of it is certain to.
    fn narrow(
        &mut self,
        set: &mut PacketSet,
        condition: &Value,
        text: &str,
    ) -> Result<bool, String> {
        let right = &condition["match"]["right"];
        let (ruleset, base) = (self.ruleset, self.base);
        self.spend(ruleset.sets.len())?;
        let elements = ruleset.elements(&base.family, &base.table, right);
        self.spend(elements.map_or(0, <[_]>::len) * set.destinations.len())?;
        match matching(condition, elements, self.packets) {
            Match::All => return Ok(true),
            Match::None => set.destinations.clear(),
            Match::Some { port } => {
                set.certain = false;
                set.port = set.port.or(port);
            }
            Match::To { ranges, certain } => {
                let within = |outer: &IpNet| {
                    let overlaps = ranges.iter().filter_map(|it| overlap(*outer, *it));
                    overlaps.collect::<Vec<_>>()
                };
                set.destinations = set.destinations.iter().flat_map(within).collect();
                set.certain &= certain;
                set.rule.get_or_insert_with(|| text.to_owned());
            }
        }
        Ok(false)
    }

    fn accept(&mut self, set: &PacketSet, text: &str) -> Result<(), String> {
        self.spend(set.destinations.len())?;
        let exceptions = set.destinations.iter().map(|destination| Exception {
            destination: *destination,
            port: set.port,
            rule: text.to_owned(),
        });
        self.accepted.extend(exceptions);
        Ok(())
    }

    fn drop(&mut self, set: &PacketSet, text: &str) -> Result<(), String> {
        self.spend(set.destinations.len() * (self.accepted.len() + 1))?;
        for destination in set.destinations.iter().filter(|_| set.certain) {
            let earlier = self.accepted.iter();
            let exceptions = earlier.filter_map(|it| {
                Some(Exception {
                    destination: overlap(*destination, it.destination)?,
                    ..it.clone()
                })
            });
            self.dropped.push(DroppedRange {
                destination: *destination,
                rule: set.rule.as_deref().unwrap_or(text).to_owned(),
                exceptions: exceptions.collect(),
            });
        }
        Ok(())
    }
}

/// About how long it takes to read the value.
fn weight(value: &Value) -> usize {
    match value {
        Value::Array(items) => items.iter().map(|it| 1 + weight(it)).sum(),
        Value::Object(fields) => fields
            .iter()
            .map(|(key, it)| 1 + key.len() / 64 + weight(it))
            .sum(),
        Value::String(text) => text.len() / 64,
        _ => 0,
    }
}
