//! The SSM documents that hosts and builders run.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::bundle::AgentBundle;
use super::recipe::BakeTask;
use crate::model::assets;
use crate::model::config::Config;
use crate::model::template::{self, Escaping};
use crate::provision::resource::Kind;
use crate::sandbox::work;

/// One of a fleet's SSM documents. Its content is the same for every fleet.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[strum(serialize_all = "lowercase")]
pub enum DocumentKind {
    Probe,
    Bake,
    Seal,
    Exec,
    Tend,
    Agent,
}

/// SSM pastes a value into the script as it is, so its pattern must leave no way out of single quotes.
struct Parameter {
    name: &'static str,
    description: &'static str,
    pattern: &'static str,
    max_chars: usize,
}

const NONCE: Parameter = Parameter {
    name: "nonce",
    description: "Repeated in the reply, to tie it to this call.",
    pattern: "^[0-9a-f]{32}$",
    max_chars: 32,
};
const SANDBOX: Parameter = Parameter {
    name: "sandbox",
    description: "The sandbox that owns the host.",
    pattern: "^sb-[0-9a-f]{20}$",
    max_chars: 23,
};
const DEADLINE: Parameter = Parameter {
    name: "deadline",
    description: "When the host is to power off, in seconds since 1970, or 0 if it has no sandbox.",
    pattern: "^[0-9]{1,12}$",
    max_chars: 12,
};
const HOLD: Parameter = Parameter {
    name: "hold",
    description: "Whether to keep Docker and the container from starting at any later boot: yes or no.",
    pattern: "^(yes|no)$",
    max_chars: 3,
};
const REQUEST: Parameter = Parameter {
    name: "request",
    description: "The task, encrypted to the host's key.",
    pattern: "^[A-Za-z0-9_.-]+$",
    max_chars: work::MAX_REQUEST_CHARACTERS,
};

const CERTIFICATE: Parameter = Parameter {
    name: "certificate",
    description: "The certificate of a manager that is to connect, as base64 of DER, or none.",
    pattern: "^[A-Za-z0-9+/]+={0,2}$",
    max_chars: 1000,
};

const TASK: Parameter = Parameter {
    description: "What the builder is to do, with the fleet's own part of the recipe, as base64 of JSON.",
    pattern: "^[A-Za-z0-9+/]+={0,2}$",
    max_chars: BakeTask::MAX_CHARACTERS,
    ..REQUEST
};

const PROBE_SCRIPTS: [&str; 9] = [
    "dockerd.py",
    "held.py",
    "kernel.py",
    "network.py",
    "priority.py",
    "probe.py",
    "processes.py",
    "restraints.py",
    "services.py",
];

/// A file that a script writes on the instance.
#[derive(Serialize)]
pub(super) struct File {
    pub path: String,
    pub text: String,
}

impl DocumentKind {
    /// Those that hosts are sent. The others are for builders and services.
    pub const FOR_HOSTS: [Self; 4] = [Self::Probe, Self::Tend, Self::Exec, Self::Agent];

    /// Every document that hosts and builders run.
    pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;

    /// The end of the document's name, and the name of its one step.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// The name of a fleet's copy in Systems Manager.
    pub fn aws_name(self, config: &Config) -> String {
        Kind::Document.named(self.name()).aws_name(config)
    }

    /// How long the agent lets the step run.
    pub fn timeout_seconds(self) -> u32 {
        match self {
            // It takes seconds, but reads every process, and a slow host may have thousands. `probe.py` stops before this.
            Self::Probe => 360,
            // It takes seconds, and far longer on a host whose sandbox is starving it.
            Self::Tend | Self::Agent => 180,
            // It installs packages, pulls an image and runs the fleet's own steps.
            Self::Bake => 1800,
            // It only removes files and stops services.
            Self::Seal => 300,
            // For the largest transfer. A command outlives the step that starts it.
            Self::Exec => work::TRANSFER_SECONDS,
        }
    }

    /// The document, as SSM takes it.
    pub fn content(self) -> Value {
        let parameters: Map<_, _> = self
            .parameters()
            .iter()
            .map(|parameter| {
                let declaration = json!({
                    "type": "String",
                    "description": parameter.description,
                    "allowedPattern": parameter.pattern,
                    "maxChars": parameter.max_chars,
                });
                (parameter.name.to_owned(), declaration)
            })
            .collect();
        json!({
            "schemaVersion": "2.2",
            "description": self.description(),
            "parameters": parameters,
            "mainSteps": [{
                "action": "aws:runShellScript",
                "name": self.name(),
                "inputs": {
                    "timeoutSeconds": self.timeout_seconds().to_string(),
                    "runCommand": self.run_command(),
                },
            }],
        })
    }

    /// The script, in pieces that the agent joins with line breaks. The largest has a piece for each
    /// file, since one for each line would take it past SSM's limit.
    fn run_command(self) -> Vec<String> {
        let end = match self {
            Self::Probe => "\nEND_OF_ONEHOST_FILE\n",
            _ => "\n",
        };
        let script = self.script();
        let pieces = script.split_inclusive(end);
        pieces
            .map(|it| it.strip_suffix('\n').unwrap_or(it).into())
            .collect()
    }

    fn description(self) -> &'static str {
        match self {
            Self::Probe => {
                "Reports a host's containers, processes and firewall. Pauses a sandbox that starves it."
            }
            Self::Bake => "Turns an image builder into a onehost host, or reports on that.",
            Self::Seal => "Removes a builder's container, and wipes its identity at shutdown.",
            Self::Exec => {
                "Hands the host's agent one task in its container, for the sandbox that owns it."
            }
            Self::Agent => "Starts or upgrades the host's agent, and exchanges keys with it.",
            Self::Tend => {
                "Tells a host when to power off, syncs its disks, and asks how long it has been idle. Can hold it for examination."
            }
        }
    }

    fn parameters(self) -> &'static [Parameter] {
        match self {
            Self::Probe | Self::Seal => &[NONCE],
            Self::Tend => &[NONCE, DEADLINE, HOLD],
            Self::Bake => &[NONCE, TASK],
            Self::Exec => &[NONCE, SANDBOX, REQUEST],
            Self::Agent => &[NONCE, CERTIFICATE],
        }
    }

    /// Whether the document needs this file of `ami/`.
    fn carries(self, path: &str) -> bool {
        match (self, path.strip_prefix("scripts/")) {
            (_, Some("reply.py")) => true,
            (Self::Probe, Some(name)) => PROBE_SCRIPTS.contains(&name),
            (Self::Exec, Some(name)) => name == "relay.py",
            (Self::Agent, Some(name)) => ["relay.py", "start_agent.py"].contains(&name),
            (Self::Tend, Some(name)) => name == "tend.py",
            (Self::Bake, Some(name)) => name == "builder.py",
            (Self::Bake, None) => path != "seal.sh",
            (Self::Seal, None) => path == "seal.sh",
            (_, None) | (Self::Seal, Some(_)) => false,
        }
    }

    pub(super) fn script(self) -> String {
        let (recipe, program) = match self {
            Self::Probe => (None, "scripts/probe.py"),
            Self::Bake => (None, "scripts/builder.py"),
            Self::Seal => (Some("seal.sh"), "scripts/reply.py"),
            Self::Exec => (None, "scripts/relay.py"),
            Self::Agent => (None, "scripts/start_agent.py"),
            Self::Tend => (None, "scripts/tend.py"),
        };
        let mut files: Vec<_> = assets::ami_files()
            .into_iter()
            .filter(|(path, _)| self.carries(path))
            .map(|(path, text)| File {
                text: if path.ends_with(".py") {
                    narrowed(&text)
                } else {
                    text
                },
                path,
            })
            .collect();
        let mut add = |path: &str, text: &str| {
            let (path, text) = (path.into(), format!("{text}\n"));
            files.push(File { path, text });
        };
        if matches!(self, Self::Exec | Self::Agent) {
            add("version", &AgentBundle::get().version);
        }
        if self == Self::Agent {
            add("bundle", &AgentBundle::get().text);
        }
        let folders: BTreeSet<_> = files
            .iter()
            .filter_map(|file| Some(file.path.rsplit_once('/')?.0))
            .collect();
        let arguments: Vec<_> = self
            .parameters()
            .iter()
            .map(|parameter| format!("{{{{ {} }}}}", parameter.name))
            .collect();
        let values = json!({
            "folders": folders,
            "files": files,
            "recipe": recipe,
            "program": program,
            "arguments": arguments,
        });
        template::render("host/document.sh.hbs", Escaping::Shell, &values)
    }
}

/// Python with one space for each level of indentation, which leaves a document a sixth more room.
fn narrowed(source: &str) -> String {
    let narrow = |line: &'_ str| {
        let indentation = line.len() - line.trim_start_matches(' ').len();
        line[indentation - indentation / 4..].to_owned()
    };
    source.split_inclusive('\n').map(narrow).collect()
}

/// The lines of the probe's document with `nonce` filled in, for a host that has no such document.
/// All but its letters and digits are left out, so that it cannot end its quotes.
pub fn standalone_probe(nonce: &str) -> Vec<String> {
    let nonce: String = nonce.chars().filter(char::is_ascii_alphanumeric).collect();
    let script = DocumentKind::Probe.script().replace("{{ nonce }}", &nonce);
    script.lines().map(str::to_owned).collect()
}
