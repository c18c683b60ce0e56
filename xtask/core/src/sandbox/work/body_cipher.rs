//! The encryption of a body that waits in the bucket: AES-256-CTR, which a host does with its own openssl. The
//! sealed message carries the key, and the SHA-256 of the plain text, which shows any change.

use aes::Aes256;
use aes::cipher::{KeyIvInit, StreamCipher};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// The key of one body. Whoever writes the body makes it, and uses it for nothing else.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct BodyKey([u8; 32]);

impl BodyKey {
    /// A key made of 256 unpredictable bits.
    pub fn from_random(halves: [u128; 2]) -> Self {
        let halves = halves.map(u128::to_le_bytes);
        Self(std::array::from_fn(|at| halves[at / 16][at % 16]))
    }

    /// A cipher at the start of the body. Its counter starts at zero, since no other body has this key.
    pub fn cipher(&self) -> BodyCipher {
        BodyCipher {
            keystream: ctr::Ctr128BE::new(&self.0.into(), &[0; 16].into()),
            digest: Sha256::new(),
            bytes: 0,
        }
    }
}

impl TryFrom<String> for BodyKey {
    type Error = hex::FromHexError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        hex::FromHex::from_hex(text).map(Self)
    }
}

impl From<BodyKey> for String {
    fn from(key: BodyKey) -> Self {
        hex::encode(key.0)
    }
}

/// Encrypts or decrypts one body, a chunk at a time, and measures its plain text.
pub struct BodyCipher {
    keystream: ctr::Ctr128BE<Aes256>,
    digest: Sha256,
    bytes: u64,
}

impl BodyCipher {
    /// Encrypts the next chunk in place.
    pub fn encrypt(&mut self, chunk: &mut [u8]) {
        self.count(chunk);
        self.keystream.apply_keystream(chunk);
    }

    /// Decrypts the next chunk in place.
    pub fn decrypt(&mut self, chunk: &mut [u8]) {
        self.keystream.apply_keystream(chunk);
        self.count(chunk);
    }

    fn count(&mut self, plain: &[u8]) {
        self.digest.update(plain);
        self.bytes += plain.len() as u64;
    }

    /// The length and the SHA-256 of the plain text.
    pub fn finish(self) -> (u64, String) {
        (self.bytes, hex::encode(self.digest.finalize()))
    }
}
