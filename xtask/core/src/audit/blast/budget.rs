//! Compares what is reached with the budget, and with the fleet's design.

use std::collections::BTreeSet;

use super::{AnalysisGap, Area, Certainty, Position, Reach, sandboxes};
use crate::model::checks::PathKind;
use crate::model::config::Budget;

/// How `reach` exceeds the budget. `designed` is `None` where there is no design to compare with.
pub(super) fn excesses(
    budget: &Budget,
    position: Position,
    reach: &Reach,
    designed: Option<&BTreeSet<PathKind>>,
    gaps: &[AnalysisGap],
) -> Vec<String> {
    let who = match position {
        Position::Container => "code in a container",
        Position::HostRoot => "root on a host",
    };
    let mut excesses = Vec::new();
    if reach.sandboxes_seen > budget.max_sandboxes as usize {
        let (count, most) = (sandboxes(reach.sandboxes_seen), budget.max_sandboxes);
        excesses.push(format!("{who} reaches {count}, and the budget is {most}"));
    }
    for path in (reach.paths.iter()).filter(|it| it.certainty != Certainty::Unseen) {
        let kind = path.kind;
        // A gap can leave a path undecided, or a part of the network look like something else. A container's
        // path is also undecided if its firewall was not examined, and then root has the same one.
        let is_shown = match path.certainty {
            Certainty::Certain => kind.area() != Area::Network || gaps.is_empty(),
            _ => position == Position::HostRoot && gaps.is_empty(),
        };
        // Paths to other sandboxes are held to their number instead.
        let is_new = is_shown
            && kind.area() != Area::Sandboxes
            && !budget.allow.contains(&kind)
            && designed.is_some_and(|it| !it.contains(&kind));
        if budget.forbid.contains(&kind) {
            excesses.push(format!(
                "{who} reaches {path}, and the budget forbids {kind}"
            ));
        } else if is_new {
            excesses.push(format!(
                "{who} reaches {path}, and the fleet's design has no path of the kind {kind}"
            ));
        }
    }
    excesses
}
