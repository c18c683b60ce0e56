//! What is signed, and the envelope that carries it with its signature.

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE, Engine};
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};
use strum::VariantArray;

use super::PublicKey;
use crate::model::ids::{FleetName, Region};

/// DSSE's name for a payload that is an in-toto statement.
const PAYLOAD_TYPE: &str = "application/vnd.in-toto+json";
const STATEMENT_TYPE: &str = "https://in-toto.io/Statement/v1";

/// What a statement is of. It is signed too, so that one kind cannot pass for another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, VariantArray, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Purpose {
    Evidence,
    /// The result that `check` stores.
    Check,
    Report,
    Receipt,
}

impl Purpose {
    /// in-toto's `predicateType`, which ends in the format's version.
    fn uri(self) -> String {
        format!("urn:onehost:{self}:v1")
    }
}

/// Who made a statement, where and when. Only the signature vouches for it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Signer {
    /// The ARN of the caller, or the name of the machine.
    pub collector: String,
    pub fleet: Option<FleetName>,
    pub account: Option<String>,
    pub region: Option<Region>,
    pub onehost_version: String,
    pub signed_at: Timestamp,
    pub public_key: PublicKey,
}

/// What a statement is about: in-toto's `subject`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attested {
    pub name: String,
    digest: Digests,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Digests {
    sha256: String,
}

impl Attested {
    /// The thing called `name`, whose SHA-256 in hex is this.
    pub fn new(name: impl Into<String>, sha256: String) -> Self {
        Self {
            name: name.into(),
            digest: Digests { sha256 },
        }
    }

    /// Something that has no contents, and so is known by the digest of its name.
    pub fn named(name: &str) -> Self {
        Self::new(name, hex::encode(Sha256::digest(name)))
    }

    /// Its SHA-256, in hex.
    pub fn sha256(&self) -> &str {
        &self.digest.sha256
    }
}

/// in-toto's form of a statement.
#[derive(Serialize, Deserialize)]
struct Payload<P> {
    #[serde(rename = "_type")]
    kind: String,
    subject: [Attested; 1],
    #[serde(rename = "predicateType")]
    predicate_type: String,
    predicate: P,
}

#[derive(Serialize, Deserialize)]
struct Predicate<B> {
    signer: Signer,
    content: B,
}

/// A statement whose signature has been verified with the key that it names. Whether that key is to be trusted is for
/// the caller to say.
#[derive(Debug)]
pub struct Statement {
    pub purpose: Purpose,
    pub subject: Attested,
    pub signer: Signer,
    content: Box<RawValue>,
}

impl Statement {
    /// What it says, if it has this purpose.
    pub fn content<T: DeserializeOwned>(&self, purpose: Purpose) -> Result<T, String> {
        if self.purpose != purpose {
            return Err(format!(
                "it is signed as {}, and not as {purpose}",
                self.purpose
            ));
        }
        serde_json::from_str(self.content.get())
            .map_err(|error| format!("it cannot be read: {error}"))
    }

    /// Fails unless one of `keys` signed it.
    pub fn require_key(&self, keys: &[PublicKey]) -> Result<(), String> {
        match keys.contains(&self.signer.public_key) {
            true => Ok(()),
            false => Err(format!(
                "it is signed by another key, {}",
                self.signer.public_key.id()
            )),
        }
    }
}

/// A statement that is ready to be signed.
pub struct Unsigned {
    payload: Vec<u8>,
    key: PublicKey,
}

impl Unsigned {
    /// The statement that `content` holds of `subject`.
    pub fn new(
        purpose: Purpose,
        subject: Attested,
        signer: Signer,
        content: &impl Serialize,
    ) -> Self {
        let key = signer.public_key.clone();
        let payload = Payload {
            kind: STATEMENT_TYPE.into(),
            subject: [subject],
            predicate_type: purpose.uri(),
            predicate: Predicate { signer, content },
        };
        let payload = serde_json::to_vec(&payload).expect("a statement is JSON");
        Self { payload, key }
    }

    /// The bytes to sign.
    pub fn message(&self) -> Vec<u8> {
        message(&self.payload)
    }

    /// The envelope, unless `signature` is not that of the key which the statement names.
    pub fn signed(self, signature: &[u8]) -> Option<Envelope> {
        self.key
            .has_signed(&self.message(), signature)
            .then(|| Envelope {
                payload_type: PAYLOAD_TYPE.into(),
                payload: BASE64_STANDARD.encode(&self.payload),
                signatures: vec![Signature {
                    keyid: self.key.id(),
                    sig: BASE64_STANDARD.encode(signature),
                }],
            })
    }
}

/// DSSE's pre-authentication encoding.
fn message(payload: &[u8]) -> Vec<u8> {
    let head = format!(
        "DSSEv1 {} {PAYLOAD_TYPE} {} ",
        PAYLOAD_TYPE.len(),
        payload.len()
    );
    [head.as_bytes(), payload].concat()
}

/// A DSSE envelope.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Envelope {
    #[serde(rename = "payloadType")]
    pub payload_type: String,
    /// The statement, in base64.
    pub payload: String,
    pub signatures: Vec<Signature>,
}

/// One signature of an [`Envelope`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Signature {
    #[serde(default)]
    pub keyid: String,
    /// In base64.
    pub sig: String,
}

/// DSSE allows both alphabets.
fn from_base64(text: &str) -> Option<Vec<u8>> {
    (BASE64_STANDARD
        .decode(text)
        .or_else(|_| BASE64_URL_SAFE.decode(text)))
    .ok()
}

impl Envelope {
    /// The statement, if the key that it names has signed it.
    pub fn open(&self) -> Result<Statement, String> {
        const CHANGED: &str =
            "its signature does not match, so it has been changed since it was signed";
        let bytes = from_base64(&self.payload).filter(|_| self.payload_type == PAYLOAD_TYPE);
        let bytes = bytes.ok_or(CHANGED)?;
        let payload: Payload<Predicate<Box<RawValue>>> = serde_json::from_slice(&bytes)
            .map_err(|_| "it holds no statement that this onehost can read; it has been changed, or is not onehost's")?;
        let Predicate { signer, content } = payload.predicate;
        let (key, message) = (&signer.public_key, message(&bytes));
        let signatures = self
            .signatures
            .iter()
            .filter(|it| it.keyid.is_empty() || it.keyid == key.id());
        if !(signatures.filter_map(|it| from_base64(&it.sig)))
            .any(|it| key.has_signed(&message, &it))
        {
            return Err(CHANGED.into());
        }
        let purpose = (Purpose::VARIANTS.iter().copied())
            .find(|it| it.uri() == payload.predicate_type && payload.kind == STATEMENT_TYPE)
            .ok_or("it is a kind of statement that this onehost does not know; upgrade onehost")?;
        let [subject] = payload.subject;
        Ok(Statement {
            purpose,
            subject,
            signer,
            content,
        })
    }

    /// The text of a file that holds it alone.
    pub fn text(&self) -> String {
        serde_json::to_string(self).expect("an envelope is JSON") + "\n"
    }
}
