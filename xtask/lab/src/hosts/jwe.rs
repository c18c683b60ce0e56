//! The compact JWE of the exec document (RFC 7516 and 7518), written here independently of the product.

use aes::Aes256;
use aes::cipher::block_padding::Pkcs7;
use aes::cipher::{BlockModeDecrypt, BlockModeEncrypt, KeyIvInit};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD as BASE64URL};
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};
use sha2::{Digest, Sha256, Sha512};
use uuid::Uuid;
use x25519_dalek::{X25519_BASEPOINT_BYTES, x25519};

const ENCRYPTION: &str = "A256CBC-HS512";

/// A host's private key, on X25519.
#[derive(Clone, Copy)]
pub struct HostKey([u8; 32]);

/// The key of one message: a half for its tag, and a half for its cipher.
pub struct ContentKey([u8; 64]);

impl HostKey {
    pub fn random() -> Self {
        Self(
            Sha256::digest(
                [Uuid::new_v4(), Uuid::new_v4()]
                    .map(Uuid::into_bytes)
                    .concat(),
            )
            .into(),
        )
    }

    /// PKCS #8, as openssl writes it, ends with the key itself.
    pub fn from_pem(pem: &str) -> Option<Self> {
        let body: String = pem.lines().filter(|it| !it.starts_with('-')).collect();
        Some(Self(*BASE64_STANDARD.decode(body).ok()?.last_chunk()?))
    }

    pub fn public(&self) -> String {
        BASE64URL.encode(x25519(self.0, X25519_BASEPOINT_BYTES))
    }

    /// `None` unless it is a sound `ECDH-ES` message to this key.
    pub fn open(&self, message: &str) -> Option<Value> {
        let header = header(message, "ECDH-ES")?;
        let sender = BASE64URL.decode(header["epk"]["x"].as_str()?).ok()?;
        let secret = x25519(self.0, sender.try_into().ok()?);
        let mut key = [0; 64];
        for (round, half) in (1u32..).zip(key.chunks_mut(32)) {
            let digest = Sha256::new()
                .chain_update(round.to_be_bytes())
                .chain_update(secret)
                .chain_update((ENCRYPTION.len() as u32).to_be_bytes())
                .chain_update(ENCRYPTION)
                // The lengths of `apu` and `apv`, and then that of the key in bits.
                .chain_update([0, 0, 512u32].map(u32::to_be_bytes).concat());
            half.copy_from_slice(&digest.finalize());
        }
        ContentKey(key).decrypt(message)
    }
}

impl ContentKey {
    pub fn parse(text: &str) -> Option<Self> {
        Some(Self(BASE64URL.decode(text).ok()?.try_into().ok()?))
    }

    /// `None` unless it is a sound `dir` message under this key.
    pub fn open(&self, message: &str) -> Option<Value> {
        header(message, "dir").and_then(|_| self.decrypt(message))
    }

    pub fn seal(&self, plaintext: &Value) -> String {
        let header = BASE64URL.encode(json!({ "alg": "dir", "enc": ENCRYPTION }).to_string());
        let vector = Uuid::new_v4().into_bytes();
        let cipher = cbc::Encryptor::<Aes256>::new_from_slices(&self.0[32..], &vector);
        let ciphertext = (cipher.expect("the lengths are fixed"))
            .encrypt_padded_vec::<Pkcs7>(plaintext.to_string().as_bytes());
        let tag = self.tag(&header, &vector, &ciphertext);
        let rest = [&vector[..], &ciphertext, &tag].map(|it| BASE64URL.encode(it));
        format!("{header}..{}", rest.join("."))
    }

    fn decrypt(&self, message: &str) -> Option<Value> {
        let [header, "", vector, ciphertext, tag] = message.split('.').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let [vector, ciphertext, tag] =
            [vector, ciphertext, tag].map(|it| BASE64URL.decode(it).ok());
        let (vector, ciphertext) = vector.zip(ciphertext)?;
        if tag? != self.tag(header, &vector, &ciphertext) {
            return None;
        }
        let cipher = cbc::Decryptor::<Aes256>::new_from_slices(&self.0[32..], &vector).ok()?;
        serde_json::from_slice(&cipher.decrypt_padded_vec::<Pkcs7>(&ciphertext).ok()?).ok()
    }

    fn tag(&self, header: &str, vector: &[u8], ciphertext: &[u8]) -> Vec<u8> {
        let mut mac = Hmac::<Sha512>::new_from_slice(&self.0[..32]).expect("any length will do");
        let bits = (8 * header.len() as u64).to_be_bytes();
        for part in [header.as_bytes(), vector, ciphertext, &bits] {
            mac.update(part);
        }
        mac.finalize().into_bytes()[..32].to_vec()
    }
}

fn header(message: &str, algorithm: &str) -> Option<Value> {
    let json = BASE64URL.decode(message.split_once('.')?.0).ok()?;
    let header: Value = serde_json::from_slice(&json).ok()?;
    (header["alg"] == algorithm && header["enc"] == ENCRYPTION).then_some(header)
}
