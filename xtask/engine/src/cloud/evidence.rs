//! Signatures from KMS, and events from CloudTrail.

use async_trait::async_trait;
use onehost_core::period::Span;

use super::{Page, Reply};

/// Signing keys in KMS, each known by its alias.
#[async_trait]
pub trait Keys: Send + Sync {
    /// The key's public half, as a SubjectPublicKeyInfo in DER.
    async fn public_key(&self, alias: &str) -> Reply<Vec<u8>>;

    /// The ECDSA signature of the SHA-256 of `message`, in DER. Only the digest is sent.
    async fn sign(&self, alias: &str, message: &[u8]) -> Reply<Vec<u8>>;
}

/// CloudTrail's history of management events.
#[async_trait]
pub trait Trail: Send + Sync {
    /// One page of the events called `name` in `span`, whose ends are whole seconds. Each is JSON, and the newest is first.
    async fn events(&self, name: &str, span: Span, page: Option<String>) -> Reply<Page<String>>;
}
