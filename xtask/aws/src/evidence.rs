//! Signatures from KMS, and events from CloudTrail.

use async_trait::async_trait;
use aws_sdk_cloudtrail::primitives::DateTime;
use aws_sdk_cloudtrail::types::{LookupAttribute, LookupAttributeKey};
use aws_sdk_kms::types::{MessageType, SigningAlgorithmSpec};
use onehost_core::model::fault::Fault;
use onehost_core::period::Span;
use onehost_engine::cloud::{Keys, Page, Reply, Trail};
use sha2::{Digest, Sha256};

use crate::Aws;
use crate::decode::{page, text};
use crate::faults::built;

/// The most that LookupEvents returns at once.
const LARGEST_PAGE_OF_EVENTS: i32 = 50;

#[async_trait]
impl Keys for Aws {
    async fn public_key(&self, alias: &str) -> Reply<Vec<u8>> {
        let reply = send!("kms:GetPublicKey", self.kms.get_public_key().key_id(alias))?;
        (reply.public_key.map(|it| it.into_inner()))
            .ok_or_else(|| Fault::malformed("kms:GetPublicKey", "key"))
    }

    async fn sign(&self, alias: &str, message: &[u8]) -> Reply<Vec<u8>> {
        let request = (self.kms.sign().key_id(alias))
            .message(Sha256::digest(message).to_vec().into())
            .message_type(MessageType::Digest)
            .signing_algorithm(SigningAlgorithmSpec::EcdsaSha256);
        let reply = send!("kms:Sign", request)?;
        (reply.signature.map(|it| it.into_inner()))
            .ok_or_else(|| Fault::malformed("kms:Sign", "signature"))
    }
}

#[async_trait]
impl Trail for Aws {
    async fn events(&self, name: &str, span: Span, token: Option<String>) -> Reply<Page<String>> {
        let named = (LookupAttribute::builder().attribute_key(LookupAttributeKey::EventName))
            .attribute_value(name);
        let request = (self
            .cloudtrail
            .lookup_events()
            .lookup_attributes(built(named.build())))
        .start_time(DateTime::from_secs(span.from.as_second()))
        .end_time(DateTime::from_secs(span.to.as_second()))
        .max_results(LARGEST_PAGE_OF_EVENTS)
        .set_next_token(token);
        let reply = send!("cloudtrail:LookupEvents", request)?;
        Ok(page(
            reply.events().iter().map(|it| text(it.cloud_trail_event())),
            reply.next_token(),
        ))
    }
}
