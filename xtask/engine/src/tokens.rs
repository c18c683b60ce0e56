//! Making, checking and revoking the tokens of the HTTP API.

use jiff::SignedDuration;
use onehost_core::model::ids::{OwnerName, TokenId};
use onehost_core::model::ledger::{Bearer, Stored, TOKENS, Token};

use crate::{Error, Fleet, Result};

/// Makes a token for `owner`. The [`Bearer`] is its secret, of which the ledger keeps only a hash.
pub async fn create(
    fleet: &Fleet,
    owner: OwnerName,
    lifetime: Option<SignedDuration>,
    note: Option<String>,
) -> Result<(Token, Bearer)> {
    let bearer = Bearer::from_random([(); 3].map(|()| fleet.world().random()));
    let token = Token {
        id: bearer.id.clone(),
        owner,
        hash: bearer.hash(),
        note,
        created_at: fleet.now(),
        expires_at: lifetime.map(|length| fleet.now() + length),
        revoked_at: None,
    };
    if !fleet.commit(&[Stored::first(token.clone()).put()]).await?
        && read(fleet, &token.id)
            .await?
            .is_none_or(|found| found.record != token)
    {
        return Err(Error::failed(
            format!("the id {} is taken", token.id),
            "try again",
        ));
    }
    Ok((token, bearer))
}

async fn read(fleet: &Fleet, id: &TokenId) -> Result<Option<Stored<Token>>> {
    fleet.record(Token::key_of(id)).await
}

/// Every token, oldest first, the revoked and expired ones included.
pub async fn list(fleet: &Fleet) -> Result<Vec<Token>> {
    let mut tokens = Vec::new();
    for item in fleet.partition(TOKENS).await? {
        tokens.push(Stored::<Token>::read(&item)?.record);
    }
    tokens.sort_by_key(|token| token.created_at);
    Ok(tokens)
}

/// Revokes a token. Doing it again is no error, and the owner's sandboxes stay.
pub async fn revoke(fleet: &Fleet, id: &TokenId) -> Result<Token> {
    // Revoking is the only change that a token sees, so a write that loses finds it done.
    loop {
        let Some(stored) = read(fleet, id).await? else {
            let cause = format!("fleet {} has no token {id}", fleet.config().name);
            return Err(Error::usage(cause, "see `onehost token list`"));
        };
        if stored.record.revoked_at.is_some() {
            return Ok(stored.record);
        }
        let revoked = stored.then(Token {
            revoked_at: Some(fleet.now()),
            ..stored.record.clone()
        });
        if fleet.commit(&[revoked.put()]).await? {
            return Ok(revoked.record);
        }
    }
}

/// The token that `bearer` is the secret of, if it is valid. The ledger is read every time, so that a revocation holds
/// from the next request, on every manager.
pub async fn authenticate(fleet: &Fleet, bearer: &Bearer) -> Result<Option<Token>> {
    let token = read(fleet, &bearer.id).await?.map(|stored| stored.record);
    Ok(token.filter(|token| token.admits(bearer, fleet.now())))
}
