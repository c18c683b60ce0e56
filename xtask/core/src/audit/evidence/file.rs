//! The file that evidence is saved in. A tree of all its JSON would be ten times its size, so none is made.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::audit::Evidence;
use crate::model::config::Config;
use crate::model::text::{self, NotText};

/// The format that this build writes, and the only one that it reads.
const SCHEMA: u64 = 1;

#[derive(Deserialize)]
struct File<'a> {
    #[serde(default)]
    schema: Value,
    #[serde(default)]
    sha256: Value,
    #[serde(borrow)]
    evidence: Option<&'a RawValue>,
}

impl Evidence {
    /// The text of an evidence file. Its digest shows damage, not forgery.
    pub fn save(&self) -> String {
        let text = serde_json::to_string(self).expect("evidence is JSON");
        let evidence = canonical(&text, DEPTH).expect("it has just been written");
        let digest = hex::encode(Sha256::digest(&evidence));
        format!("{{\"evidence\":{evidence},\"schema\":{SCHEMA},\"sha256\":\"{digest}\"}}\n")
    }

    /// Reads an evidence file, and checks its format and its digest.
    pub fn load(bytes: &[u8]) -> Result<Self, String> {
        const FOREIGN: &str = "it was not written by `audit --save-evidence`";
        let json = text::decode(bytes).map_err(|error| format!("{error}; {}", NotText::HINT))?;
        let file: File = serde_json::from_str(&json).map_err(|error| match error.is_data() {
            true => FOREIGN.to_owned(),
            false => format!("it is not whole JSON: {error}"),
        })?;
        let text = match (file.schema.as_u64(), file.evidence) {
            (Some(SCHEMA), Some(evidence)) if evidence.get().starts_with('{') => evidence.get(),
            (Some(newer), _) if newer > SCHEMA => {
                return Err(format!(
                    "it has format {newer}, and this onehost reads format {SCHEMA}; upgrade onehost"
                ));
            }
            _ => return Err(FOREIGN.into()),
        };
        let matches = |text: &str| file.sha256 == hex::encode(Sha256::digest(text));
        // Somebody may have laid the file out again.
        if !matches(text) && !canonical(text, DEPTH).is_ok_and(|text| matches(&text)) {
            return Err("its contents do not match its digest".into());
        }
        let evidence: Self = serde_json::from_str(text).map_err(|error| {
            format!(
                "it is whole, but unreadable: {error}; if a newer one wrote it, upgrade onehost"
            )
        })?;
        if let Some(Err(problem)) = evidence.config.as_ref().map(Config::validate) {
            return Err(format!(
                "it holds a configuration that no fleet can have: {problem}"
            ));
        }
        Ok(evidence)
    }
}

/// The evidence, then its list of hosts: so that no more than one host is a tree at a time.
const DEPTH: u32 = 2;

/// Compact JSON with sorted keys. The outer `depth` levels are taken one member at a time.
fn canonical(text: &str, depth: u32) -> serde_json::Result<String> {
    let inner = |raw: &RawValue| canonical(raw.get(), depth - 1);
    match text.as_bytes().first() {
        Some(b'{') if depth > 0 => {
            let members: BTreeMap<String, &RawValue> = serde_json::from_str(text)?;
            let members = (members.into_iter())
                .map(|(key, raw)| Ok(format!("{}:{}", json!(key), inner(raw)?)))
                .collect::<serde_json::Result<Vec<_>>>()?;
            Ok(format!("{{{}}}", members.join(",")))
        }
        Some(b'[') if depth > 0 => {
            let items: Vec<&RawValue> = serde_json::from_str(text)?;
            let items = items.into_iter().map(inner);
            Ok(format!(
                "[{}]",
                items.collect::<serde_json::Result<Vec<_>>>()?.join(",")
            ))
        }
        _ => Ok(serde_json::from_str::<Value>(text)?.to_string()),
    }
}
