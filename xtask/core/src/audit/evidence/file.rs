//! The file that evidence is saved in. A tree of all its JSON would be ten times its size, so none is made.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::audit::Evidence;
use crate::model::config::Config;
use crate::model::signing::{Attested, Envelope, PublicKey, Purpose, Signature, Statement};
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
    /// With these three, the file is also a DSSE envelope, whose statement has the evidence's digest.
    #[serde(rename = "payloadType")]
    payload_type: Option<String>,
    payload: Option<String>,
    signatures: Option<Vec<Signature>>,
}

/// What vouches for evidence that was read from a file.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "state", rename_all = "lowercase")]
pub enum Provenance {
    Unsigned,
    /// It is as it was signed, by a key that nobody has said to trust.
    Unverified {
        key_id: String,
    },
    Verified {
        key_id: String,
        collector: String,
    },
}

/// Evidence in the form that its digest is taken of.
pub struct EvidenceText {
    json: String,
    sha256: String,
}

impl EvidenceText {
    /// What a statement about it has for its subject.
    pub fn attested(&self) -> Attested {
        Attested::new("evidence", self.sha256.clone())
    }

    /// The text of an evidence file. Without an `envelope`, its digest shows damage and not forgery.
    pub fn file(&self, envelope: Option<&Envelope>) -> String {
        let Self { json, sha256 } = self;
        let mut file = format!("{{\"evidence\":{json},\"schema\":{SCHEMA},\"sha256\":\"{sha256}\"");
        for (key, value) in json!(envelope).as_object().into_iter().flatten() {
            file += &format!(",\"{key}\":{value}");
        }
        file + "}\n"
    }
}

impl File<'_> {
    /// The file's statement, checked against the digest that the evidence has been found to have.
    fn statement(&mut self) -> Result<Option<Statement>, String> {
        let envelope = match (
            self.payload_type.take(),
            self.payload.take(),
            self.signatures.take(),
        ) {
            (None, None, None) => return Ok(None),
            (Some(payload_type), Some(payload), Some(signatures)) => Envelope {
                payload_type,
                payload,
                signatures,
            },
            _ => return Err("a part of its signature is missing".into()),
        };
        let statement = envelope.open()?;
        statement.content::<Value>(Purpose::Evidence)?;
        match self.sha256 == statement.subject.sha256() {
            true => Ok(Some(statement)),
            false => Err("its evidence has been changed since it was signed".into()),
        }
    }
}

impl Evidence {
    /// It as compact JSON with sorted keys.
    pub fn text(&self) -> EvidenceText {
        let text = serde_json::to_string(self).expect("evidence is JSON");
        let json = canonical(&text, DEPTH).expect("it has just been written");
        let sha256 = hex::encode(Sha256::digest(&json));
        EvidenceText { json, sha256 }
    }

    /// The text of an evidence file that is not signed.
    pub fn save(&self) -> String {
        self.text().file(None)
    }

    /// Reads an evidence file, and checks its format, its digest, and any signature against the key that it names.
    pub fn load(bytes: &[u8]) -> Result<Self, String> {
        Self::load_signed_by(bytes, &[])
    }

    /// The same. If there are `keys`, one of them must have signed it.
    pub fn load_signed_by(bytes: &[u8], keys: &[PublicKey]) -> Result<Self, String> {
        const FOREIGN: &str = "it was not written by `audit --save-evidence`";
        let json = text::decode(bytes).map_err(|error| format!("{error}; {}", NotText::HINT))?;
        let mut file: File =
            serde_json::from_str(&json).map_err(|error| match error.is_data() {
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
        let provenance = match (file.statement()?, keys) {
            (None, []) => Provenance::Unsigned,
            (None, _) => return Err("it is not signed".into()),
            (Some(it), []) => Provenance::Unverified {
                key_id: it.signer.public_key.id(),
            },
            (Some(it), keys) => it.require_key(keys).map(|()| Provenance::Verified {
                key_id: it.signer.public_key.id(),
                collector: it.signer.collector,
            })?,
        };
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
        Ok(Self {
            provenance: Some(provenance),
            ..evidence
        })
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
