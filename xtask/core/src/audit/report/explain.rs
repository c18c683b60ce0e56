//! The catalogue of checks, for a terminal and as the manual's page.

use serde::Serialize;
use serde_json::json;

use super::wording;
use crate::audit::{CatalogueEntry, Framework, Mode, Scope};
use crate::model::checks::Check;
use crate::model::template::{self, Escaping};

/// A check, with its entry in the catalogue.
#[derive(Serialize)]
pub struct Explanation {
    pub check: Check,
    #[serde(flatten)]
    pub entry: &'static CatalogueEntry,
    /// The frameworks whose ids a language model chose.
    pub model_labelled: Vec<Framework>,
}

impl Explanation {
    /// Looks the check up.
    pub fn of(check: Check) -> Self {
        Self {
            check,
            entry: check.entry(),
            model_labelled: Vec::from_iter(
                check
                    .entry()
                    .controls
                    .keys()
                    .copied()
                    .filter(|it| it.is_model_labelled()),
            ),
        }
    }

    /// Each paragraph with its label. Those that the check lacks are left out.
    pub fn parts(&self) -> Vec<(&'static str, String)> {
        let entry = self.entry;
        let needs = match entry.scope {
            Scope::Guest => "the host's own word",
            Scope::Account | Scope::Schedule => "what AWS and the ledger say",
            Scope::Waivers => "the waivers",
            Scope::Collection => "nothing more",
        };
        let commands = entry.modes.iter().map(|mode| match (mode, entry.scope) {
            (_, Scope::Schedule) => "`check`",
            (Mode::Fleet, _) => "`check`, `audit`",
            (Mode::Selection, _) => "`audit --select`",
            (Mode::Local, _) => "`audit --local`",
        });
        let mut parts = vec![
            ("Severity", entry.severity.to_string()),
            (
                "Promise",
                entry.promise.map(|it| it.to_string()).unwrap_or_default(),
            ),
            ("Passes when", entry.passes.clone()),
            ("Why", entry.why.clone()),
            ("Fix", entry.fix.clone()),
            (
                "Fix, outside a fleet",
                entry.fix_elsewhere.clone().unwrap_or_default(),
            ),
            ("Needs", needs.into()),
            ("Run by", Vec::from_iter(commands).join(", ")),
            ("Controls", wording::controls_in_brief(self.check)),
        ];
        parts.retain(|(_, text)| !text.is_empty());
        parts
    }
}

/// The text of `docs/reference/checks.md`.
pub fn reference() -> String {
    let checks = Check::ALL.iter().map(|&check| {
        let (entry, parts) = (check.entry(), Explanation::of(check).parts());
        json!({ "id": check, "title": entry.title, "severity": entry.severity, "parts": parts })
    });
    template::render(
        "report/checks.md.hbs",
        Escaping::Markdown,
        &json!({ "checks": Vec::from_iter(checks) }),
    )
}
