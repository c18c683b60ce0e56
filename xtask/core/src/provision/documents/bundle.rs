//! The host's agent, packed for the document that starts it.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use sha2::{Digest, Sha256};

use crate::model::assets;
use crate::model::compression::gzip;

const SCRIPTS: [&str; 17] = [
    "agent.py",
    "direct.py",
    "dockerd.py",
    "drain.py",
    "examine.py",
    "files.py",
    "jobs.py",
    "jwe.py",
    "layer.py",
    "records.py",
    "stdin.py",
    "streams.py",
    "supervisor.py",
    "tasks.py",
    "tend.py",
    "transfer.py",
    "users.py",
];
const LINE_CHARACTERS: usize = 1000;

/// The agent's scripts. They are compressed, since as text they would fill a document.
pub struct AgentBundle {
    /// From a digest of the scripts. An agent takes tasks only from its own version's documents and managers.
    pub version: String,
    /// Lines of base64, of gzip, of a JSON object with each script under its name.
    pub text: String,
}

impl AgentBundle {
    /// This build's.
    pub fn get() -> &'static Self {
        static BUNDLE: LazyLock<AgentBundle> = LazyLock::new(|| {
            let scripts = SCRIPTS.map(|name| (name, assets::ami(&format!("scripts/{name}"))));
            let json = serde_json::to_vec(&BTreeMap::from(scripts)).expect("text is JSON");
            let packed = gzip(&json, Compression::default());
            let lines = packed.chunks(LINE_CHARACTERS / 4 * 3);
            AgentBundle {
                version: hex::encode(&Sha256::digest(&json)[..8]),
                text: Vec::from_iter(lines.map(|it| BASE64_STANDARD.encode(it))).join("\n"),
            }
        });
        &BUNDLE
    }
}
