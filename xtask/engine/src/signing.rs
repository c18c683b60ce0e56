//! Signs statements, with the fleet's key in KMS or with a key from a file.

use jiff::Timestamp;
use onehost_core::audit::Subject;
use onehost_core::model::fault::{Class, Fault};
use onehost_core::model::signing::{
    Attested, Envelope, PrivateKey, PublicKey, Purpose, Signer, Unsigned,
};
use onehost_core::provision::blueprint::signing_key_address;
use serde::Serialize;

use crate::retry::retry;
use crate::{Error, Fleet, Result};

/// Who makes a statement, and what with.
pub enum Author<'a> {
    /// The caller, in this fleet, with the fleet's key or else with the one given.
    InFleet(&'a Fleet, Option<&'a PrivateKey>),
    /// A collector that has no single fleet.
    Alone {
        key: &'a PrivateKey,
        collector: String,
        subject: Subject,
        now: Timestamp,
    },
}

impl Author<'_> {
    /// Signs that `content` holds of `attested`.
    pub async fn sign(
        &self,
        purpose: Purpose,
        attested: Attested,
        content: &impl Serialize,
    ) -> Result<Envelope> {
        let (collector, subject, signed_at, public_key) = match self {
            Self::InFleet(fleet, key) => {
                let public = match key {
                    Some(key) => key.public(),
                    None => public_key(fleet).await?,
                };
                (
                    fleet.identity.arn.clone(),
                    fleet.subject(),
                    fleet.now(),
                    public,
                )
            }
            Self::Alone {
                key,
                collector,
                subject,
                now,
            } => (collector.clone(), subject.clone(), *now, key.public()),
        };
        let signer = Signer {
            collector,
            fleet: subject.fleet,
            account: subject.account,
            region: subject.region,
            onehost_version: env!("CARGO_PKG_VERSION").into(),
            signed_at,
            public_key,
        };
        let statement = Unsigned::new(purpose, attested, signer, content);
        let message = statement.message();
        let signature = match self {
            Self::InFleet(_, Some(key)) | Self::Alone { key, .. } => key.sign(&message),
            Self::InFleet(fleet, None) => {
                let alias = signing_key_address().aws_name(fleet.config());
                (retry(fleet.world(), || fleet.cloud.keys.sign(&alias, &message)).await)
                    .map_err(key_error)?
            }
        };
        (statement.signed(&signature)).ok_or_else(|| {
            Error::failed("the fleet's signing key was replaced just now", "try again")
        })
    }
}

/// The public half of the fleet's key.
pub async fn public_key(fleet: &Fleet) -> Result<PublicKey> {
    let read = async {
        let alias = signing_key_address().aws_name(fleet.config());
        let der = retry(fleet.world(), || fleet.cloud.keys.public_key(&alias))
            .await
            .map_err(key_error)?;
        PublicKey::from_der(&der).map_err(|why| {
            Error::failed(
                format!("{alias} cannot be used: {why}"),
                "run `onehost drift`",
            )
        })
    };
    fleet.shared.public_key.get((), read).await
}

fn key_error(fault: Fault) -> Error {
    match fault.class == Class::NotFound
        || ["DisabledException", "KMSInvalidStateException"].contains(&fault.code.as_str())
    {
        true => Error::not_applied(format!("the fleet has no signing key that works: {fault}")),
        false => fault.into(),
    }
}
