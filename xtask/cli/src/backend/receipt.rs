//! Receipts, and the key that verifies them.

use onehost_core::model::ids::SandboxId;
use onehost_core::model::signing::{Envelope, PrivateKey, PublicKey};
use onehost_engine::{sandbox, signing};
use reqwest::Method;
use serde::Deserialize;

use super::Backend;
use crate::api_client::Call;
use crate::exit::Failure;

#[derive(Deserialize)]
struct KeyReply {
    pem: PublicKey,
}

impl Backend {
    pub(crate) async fn receipt(
        &self,
        id: &SandboxId,
        key: Option<&PrivateKey>,
    ) -> Result<Envelope, Failure> {
        match (self, key) {
            (Self::Account(fleet), key) => Ok(sandbox::receipt(fleet, id, key).await?),
            (Self::Manager(client), None) => {
                client
                    .json(Call::new(Method::GET, format!("/{id}/receipt")))
                    .await
            }
            (Self::Manager(_), Some(_)) => {
                Err(Failure::usage("a manager signs with the fleet's key")
                    .hint("leave out --sign-key"))
            }
        }
    }

    pub(crate) async fn public_key(&self) -> Result<PublicKey, Failure> {
        match self {
            Self::Account(fleet) => Ok(signing::public_key(fleet).await?),
            Self::Manager(client) => Ok(client
                .json::<KeyReply>(Call::to_route(Method::GET, "/public-key".into()))
                .await?
                .pem),
        }
    }
}
