//! The SSM document that says how an instance of a standing service is doing, and its reply.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::units::unit_of;
use super::{HEALTH_PORT, Release, StandingService};
use crate::model::assets;
use crate::model::template::{self, Escaping};

/// The end of the document's name, and the name of its one step. It only reports status, but existing fleets have it
/// under this name.
pub const DOCUMENT: &str = "install";
/// How long the document may run. `status.py` waits for less than half of that.
pub const STATUS_TIMEOUT_SECONDS: u32 = 120;

/// How far a service has got on one instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ServiceState {
    Ready,
    /// It is not ready, and has not ended yet.
    Starting,
    /// It is not ready, and has ended at least once.
    Exited,
}

/// The document's reply.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Status {
    pub state: ServiceState,
    /// `None` until the instance has fetched one.
    pub release: Option<Release>,
    /// What the binary says to `--version`.
    pub version: String,
    /// Whether CloudWatch Logs has taken a line of this instance's.
    pub logs_shipped: bool,
    /// The end of its journal, unless it is ready.
    pub last_lines: String,
}

/// The document, as SSM takes it. It serves every service, since an instance has the unit of only one.
pub fn document() -> Value {
    let files = [
        ("status.py", assets::template("service/status.py")),
        ("reply.py", assets::ami("scripts/reply.py")),
    ];
    let values = json!({
        "files": files.map(|(name, text)| json!({ "name": name, "text": text })),
        "nonce": "{{ nonce }}",
        "units": StandingService::NAMES.map(unit_of),
        "port": HEALTH_PORT,
    });
    let script = template::render("service/status.sh.hbs", Escaping::Shell, &values);
    json!({
        "schemaVersion": "2.2",
        "description": "Says which release of onehost this instance runs, and whether it is ready. It changes nothing.",
        "parameters": {
            "nonce": {
                "type": "String",
                "description": "Repeated in the reply, to tie it to this call.",
                "allowedPattern": "^[0-9a-f]{32}$",
            },
        },
        "mainSteps": [{
            "action": "aws:runShellScript",
            "name": DOCUMENT,
            "inputs": {
                "timeoutSeconds": STATUS_TIMEOUT_SECONDS.to_string(),
                "runCommand": script.lines().collect::<Vec<_>>(),
            },
        }],
    })
}
