//! Signing with KMS.

use async_trait::async_trait;
use onehost_core::audit::survey::Fingerprint;
use onehost_core::model::signing::PrivateKey;
use onehost_core::provision::resource::{Kind, Spec};
use onehost_engine::cloud::{Keys, Reply};

use crate::faults::refusal;
use crate::{Account, Connection, Request};

/// A P-256 key whose secret follows from `seed`.
pub fn key_from(seed: &str) -> PrivateKey {
    let secret = &Fingerprint::of(seed).sha256.into_bytes()[..32];
    // SEC 1's form of a P-256 key: a version, the secret and the curve.
    let der = [
        b"\x30\x31\x02\x01\x01\x04\x20",
        secret,
        b"\xa0\x0a\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07",
    ];
    PrivateKey::from_der(&der.concat()).expect("it is a key")
}

impl Account {
    /// The key behind an alias. Its secret is made from its id, so that it needs no storing.
    fn signing_key(&self, action: &str, alias: &str) -> Reply<PrivateKey> {
        let found = self
            .resources
            .of_kind(Kind::SigningKey)
            .find_map(|it| match &it.spec {
                Spec::SigningKey(key) if key.has_alias && key.name == alias => {
                    Some((&it.id, key.enabled))
                }
                _ => None,
            });
        let (id, enabled) = found
            .ok_or_else(|| refusal(action, 400, "NotFoundException", "The alias is not found"))?;
        if !enabled {
            return Err(refusal(
                action,
                400,
                "DisabledException",
                "The key is disabled",
            ));
        }
        Ok(key_from(id))
    }
}

#[async_trait]
impl Keys for Connection {
    async fn public_key(&self, alias: &str) -> Reply<Vec<u8>> {
        const ACTION: &str = "kms:GetPublicKey";
        let alias = alias.to_owned();
        let request = Request::new(ACTION).about(&alias);
        (self.call(request, move |account| {
            Ok(account.signing_key(ACTION, &alias)?.public().der())
        }))
        .await
    }

    async fn sign(&self, alias: &str, message: &[u8]) -> Reply<Vec<u8>> {
        const ACTION: &str = "kms:Sign";
        let (alias, message) = (alias.to_owned(), message.to_vec());
        let request = Request::new(ACTION).about(&alias);
        (self.call(request, move |account| {
            Ok(account.signing_key(ACTION, &alias)?.sign(&message))
        }))
        .await
    }
}
