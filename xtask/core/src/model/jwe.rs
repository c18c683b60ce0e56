//! Compact JWE (RFC 7516) with `A256CBC-HS512`, which a host handles with its own openssl.
//! A request uses `ECDH-ES` on X25519 (RFC 8037), and a reply uses `dir` with a key that came in the request.

use aes::Aes256;
use aes::cipher::block_padding::Pkcs7;
use aes::cipher::{BlockModeDecrypt, BlockModeEncrypt, KeyIvInit};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use hmac::{Hmac, KeyInit, Mac};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256, Sha512};
use x25519_dalek::{X25519_BASEPOINT_BYTES, x25519};

const ENCRYPTION: &str = "A256CBC-HS512";

/// An X25519 public key, which is stored and sent as base64url.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct PublicKey([u8; 32]);

impl PublicKey {
    /// The public key of a private one.
    pub fn of(secret: [u8; 32]) -> Self {
        Self(x25519(secret, X25519_BASEPOINT_BYTES))
    }

    /// Encrypts to this key. `secret` and `vector` must be random, and used once.
    pub fn seal(self, secret: [u8; 32], vector: [u8; 16], plaintext: &[u8]) -> String {
        let own = json!({ "crv": "X25519", "kty": "OKP", "x": Self::of(secret) });
        let header = json!({ "alg": "ECDH-ES", "enc": ENCRYPTION, "epk": own });
        Key::agreed(secret, self).seal_under(&header, vector, plaintext)
    }
}

impl TryFrom<String> for PublicKey {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let bytes = BASE64.decode(text).ok().and_then(|it| it.try_into().ok());
        // With a point of small order, every secret would agree on the same key.
        let usable = bytes.filter(|&point| x25519([1; 32], point) != [0; 32]);
        usable.map(Self).ok_or("it is not an X25519 public key")
    }
}

impl From<PublicKey> for String {
    fn from(key: PublicKey) -> Self {
        BASE64.encode(key.0)
    }
}

/// Decrypts what [`PublicKey::seal`] encrypted, as a host does.
pub fn open(secret: [u8; 32], message: &str) -> Option<Vec<u8>> {
    let header = BASE64.decode(message.split('.').next()?).ok()?;
    let header: Value = serde_json::from_slice(&header).ok()?;
    let sender = PublicKey::deserialize(&header["epk"]["x"]).ok()?;
    Key::agreed(secret, sender).open(message)
}

/// A content encryption key: one half for the authentication tag, and one for the cipher.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Key(pub [[u8; 32]; 2]);

impl Key {
    /// The Concat KDF of RFC 7518, with neither party named.
    fn agreed(secret: [u8; 32], other: PublicKey) -> Self {
        let shared = x25519(secret, other.0);
        Self([1_u32, 2].map(|round| {
            let hash = Sha256::new()
                .chain_update(round.to_be_bytes())
                .chain_update(shared)
                .chain_update((ENCRYPTION.len() as u32).to_be_bytes())
                .chain_update(ENCRYPTION)
                .chain_update([0; 8])
                .chain_update(512_u32.to_be_bytes());
            hash.finalize().into()
        }))
    }

    fn tag(&self, header: &str, vector: &[u8], ciphertext: &[u8]) -> Hmac<Sha512> {
        let tag = Hmac::<Sha512>::new_from_slice(&self.0[0]).expect("HMAC takes any key");
        tag.chain_update(header)
            .chain_update(vector)
            .chain_update(ciphertext)
            .chain_update((header.len() as u64 * 8).to_be_bytes())
    }

    /// Encrypts with this key directly. `vector` must be random, and used once.
    pub fn seal(&self, vector: [u8; 16], plaintext: &[u8]) -> String {
        self.seal_under(
            &json!({ "alg": "dir", "enc": ENCRYPTION }),
            vector,
            plaintext,
        )
    }

    fn seal_under(&self, header: &Value, vector: [u8; 16], plaintext: &[u8]) -> String {
        let header = BASE64.encode(header.to_string());
        let cipher = cbc::Encryptor::<Aes256>::new(&self.0[1].into(), &vector.into());
        let ciphertext = cipher.encrypt_padded_vec::<Pkcs7>(plaintext);
        let tag = self
            .tag(&header, &vector, &ciphertext)
            .finalize()
            .into_bytes();
        let parts = [&vector[..], &ciphertext, &tag[..32]].map(|part| BASE64.encode(part));
        format!("{header}..{}", parts.join("."))
    }

    /// Decrypts, or gives `None` if the message is malformed or forged. The header selects no
    /// algorithm; it is only authenticated.
    pub fn open(&self, message: &str) -> Option<Vec<u8>> {
        let [header, "", vector, ciphertext, tag] = message.split('.').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let vector: [u8; 16] = BASE64.decode(vector).ok()?.try_into().ok()?;
        let tag: [u8; 32] = BASE64.decode(tag).ok()?.try_into().ok()?;
        let ciphertext = BASE64.decode(ciphertext).ok()?;
        let expected = self.tag(header, &vector, &ciphertext);
        expected.verify_truncated_left(&tag).ok()?;
        let cipher = cbc::Decryptor::<Aes256>::new(&self.0[1].into(), &vector.into());
        cipher.decrypt_padded_vec::<Pkcs7>(&ciphertext).ok()
    }
}

impl TryFrom<String> for Key {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        match BASE64.decode(text).unwrap_or_default().as_chunks() {
            (&[tag, cipher], []) => Ok(Self([tag, cipher])),
            _ => Err("a key is 64 bytes"),
        }
    }
}

impl From<Key> for String {
    fn from(key: Key) -> Self {
        BASE64.encode(key.0.concat())
    }
}
