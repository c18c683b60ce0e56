//! The SSM document that installs a binary on the manager's instance, and its reply.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{DOCUMENT, TIMEOUT_SECONDS, units};
use crate::model::assets;
use crate::model::config::Config;
use crate::model::template::{self, Escaping};

/// Name, description and pattern. SSM pastes a value into the script as it is, so no pattern lets
/// in a quote or a brace.
const PARAMETERS: [(&str, &str, &str); 3] = [
    (
        "nonce",
        "Repeated in the reply, to tie it to this call.",
        "^[0-9a-f]{32}$",
    ),
    (
        "sha256",
        "The hash of the binary that is to run.",
        "^[0-9a-f]{64}$",
    ),
    (
        "source",
        "Where to fetch the binary if the instance lacks it, or `none`.",
        "^(none|https?://[A-Za-z0-9._~:/?&=%+-]+)$",
    ),
];

/// What the installing document did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum InstallOutcome {
    /// The instance lacks the binary and was given no source. Nothing was changed.
    NeedsBinary,
    Installed,
    Upgraded,
    /// The same binary, with other units, or after it had stopped being ready.
    Restarted,
    Unchanged,
}

/// The installing document's reply.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct InstallReport {
    pub outcome: InstallOutcome,
    /// What the binary says to `--version`.
    #[serde(default)]
    pub version: String,
    /// Whether CloudWatch Logs has taken a line of this manager's.
    #[serde(default)]
    pub logs_shipped: bool,
}

/// The installing document, as SSM takes it.
pub fn document(config: &Config) -> Value {
    let parameters: Map<_, _> = (PARAMETERS.iter())
        .map(|(name, description, pattern)| {
            let declaration =
                json!({ "type": "String", "description": description, "allowedPattern": pattern });
            ((*name).to_owned(), declaration)
        })
        .collect();
    json!({
        "schemaVersion": "2.2",
        "description": "Installs or upgrades the pool manager on its own instance.",
        "parameters": parameters,
        "mainSteps": [{
            "action": "aws:runShellScript",
            "name": DOCUMENT,
            "inputs": {
                "timeoutSeconds": TIMEOUT_SECONDS.to_string(),
                "runCommand": script(config).lines().collect::<Vec<_>>(),
            },
        }],
    })
}

fn script(config: &Config) -> String {
    let mut files = units::files(config);
    files.push(("install.py", assets::template("manager/install.py")));
    files.push(("reply.py", assets::ami("scripts/reply.py")));
    let files: Value = (files.into_iter())
        .map(|(name, text)| json!({ "name": name, "text": text }))
        .collect();
    let [nonce, arguments @ ..] = PARAMETERS.map(|(name, ..)| format!("{{{{ {name} }}}}"));
    let values = json!({
        "files": files,
        "nonce": nonce,
        "arguments": arguments,
        "ports": [units::PORT, units::TRIAL_PORT],
    });
    template::render("manager/document.sh.hbs", Escaping::Shell, &values)
}
