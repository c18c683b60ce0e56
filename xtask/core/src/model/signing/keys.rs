//! The two kinds of key that sign: ECDSA on P-256, which KMS has, and Ed25519.

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{
    ECDSA_P256_SHA256_ASN1, ECDSA_P256_SHA256_ASN1_SIGNING, ED25519, EcdsaKeyPair, Ed25519KeyPair,
    KeyPair, UnparsedPublicKey,
};
use base64::prelude::{BASE64_STANDARD, Engine};
use rustls_pki_types::pem::PemObject;
use rustls_pki_types::{PrivateKeyDer, SubjectPublicKeyInfoDer};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::model::text;

/// What comes before the key's own bytes in a SubjectPublicKeyInfo of each kind.
const P256_HEADER: &[u8] =
    b"\x30\x59\x30\x13\x06\x07\x2a\x86\x48\xce\x3d\x02\x01\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07\x03\x42\x00";
const ED25519_HEADER: &[u8] = b"\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\x00";

const OTHER_KIND: &str = "it is neither an ECDSA P-256 key nor an Ed25519 key";

/// A key that verifies signatures. In JSON it is PEM.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum PublicKey {
    P256([u8; 65]),
    Ed25519([u8; 32]),
}

/// The text of a PEM file, without the spaces that pasting leaves around its lines.
fn pem_text(file: &[u8]) -> String {
    let text = text::decode_lossy(file);
    Vec::from_iter(text.split(['\r', '\n']).map(str::trim)).join("\n") + "\n"
}

impl PublicKey {
    /// Reads a SubjectPublicKeyInfo.
    pub fn from_der(der: &[u8]) -> Result<Self, String> {
        let p256 = || {
            der.strip_prefix(P256_HEADER)?
                .try_into()
                .ok()
                .map(Self::P256)
        };
        let ed25519 = || {
            der.strip_prefix(ED25519_HEADER)?
                .try_into()
                .ok()
                .map(Self::Ed25519)
        };
        p256().or_else(ed25519).ok_or_else(|| OTHER_KIND.into())
    }

    /// Reads each key in a PEM file. There is at least one.
    pub fn all_from_pem(file: &[u8]) -> Result<Vec<Self>, String> {
        let mut keys = Vec::new();
        for der in SubjectPublicKeyInfoDer::pem_slice_iter(pem_text(file).as_bytes()) {
            keys.push(Self::from_der(&der.map_err(|_| "its PEM is damaged")?)?);
        }
        match keys.is_empty() {
            true => Err("it has no line `-----BEGIN PUBLIC KEY-----`".into()),
            false => Ok(keys),
        }
    }

    /// It as a SubjectPublicKeyInfo.
    pub fn der(&self) -> Vec<u8> {
        match self {
            Self::P256(key) => [P256_HEADER, key].concat(),
            Self::Ed25519(key) => [ED25519_HEADER, key].concat(),
        }
    }

    /// It as OpenSSL writes it.
    pub fn pem(&self) -> String {
        // 48 bytes make a line of 64 characters.
        let lines = Vec::from_iter(self.der().chunks(48).map(|it| BASE64_STANDARD.encode(it)));
        format!(
            "-----BEGIN PUBLIC KEY-----\n{}\n-----END PUBLIC KEY-----\n",
            lines.join("\n")
        )
    }

    /// Its id as in-toto and TUF compute it, which their verifiers look a signature up by. Their canonical JSON leaves
    /// the ends of lines unescaped.
    pub fn id(&self) -> String {
        let (kind, public, scheme) = match self {
            Self::P256(_) => ("ecdsa", self.pem(), "ecdsa-sha2-nistp256"),
            Self::Ed25519(key) => ("ed25519", hex::encode(key), "ed25519"),
        };
        let json = format!(
            r#"{{"keytype":"{kind}","keyval":{{"public":"{public}"}},"scheme":"{scheme}"}}"#
        );
        hex::encode(Sha256::digest(json))
    }

    pub(super) fn has_signed(&self, message: &[u8], signature: &[u8]) -> bool {
        let key = match self {
            Self::P256(key) => UnparsedPublicKey::new(&ECDSA_P256_SHA256_ASN1, &key[..]),
            Self::Ed25519(key) => UnparsedPublicKey::new(&ED25519, &key[..]),
        };
        key.verify(message, signature).is_ok()
    }
}

impl TryFrom<String> for PublicKey {
    type Error = String;

    fn try_from(pem: String) -> Result<Self, String> {
        Ok(Self::all_from_pem(pem.as_bytes())?.remove(0))
    }
}

impl From<PublicKey> for String {
    fn from(key: PublicKey) -> Self {
        key.pem()
    }
}

/// A key that signs.
pub enum PrivateKey {
    P256(EcdsaKeyPair),
    Ed25519(Ed25519KeyPair),
}

impl PrivateKey {
    /// Reads the first private key in a PEM file. The error quotes nothing of it.
    pub fn from_pem(file: &[u8]) -> Result<Self, String> {
        let text = pem_text(file);
        if text.contains("ENCRYPTED") {
            return Err("it is encrypted with a passphrase".into());
        }
        let der = PrivateKeyDer::from_pem_slice(text.as_bytes());
        Self::from_der(
            der.map_err(|_| "it holds no private key in PEM, as OpenSSL writes one")?
                .secret_der(),
        )
    }

    /// Reads PKCS #8, or for P-256 also SEC 1.
    pub fn from_der(der: &[u8]) -> Result<Self, String> {
        (EcdsaKeyPair::from_private_key_der(&ECDSA_P256_SHA256_ASN1_SIGNING, der).map(Self::P256))
            .or_else(|_| Ed25519KeyPair::from_pkcs8(der).map(Self::Ed25519))
            .map_err(|_| OTHER_KIND.into())
    }

    /// The key that verifies its signatures.
    pub fn public(&self) -> PublicKey {
        let der = match self {
            Self::P256(pair) => [P256_HEADER, pair.public_key().as_ref()].concat(),
            Self::Ed25519(pair) => [ED25519_HEADER, pair.public_key().as_ref()].concat(),
        };
        PublicKey::from_der(&der).expect("it has the length of its kind")
    }

    /// The signature of `message`.
    pub fn sign(&self, message: &[u8]) -> Vec<u8> {
        let signature = match self {
            Self::P256(pair) => {
                (pair.sign(&SystemRandom::new(), message)).expect("a valid key signs")
            }
            Self::Ed25519(pair) => pair.sign(message),
        };
        signature.as_ref().to_vec()
    }
}
