//! Making, checking and revoking the tokens of the HTTP API.

use std::sync::Arc;
use std::time::Duration;

use jiff::SignedDuration;
use onehost_core::model::ids::{OwnerName, TokenId};
use onehost_core::model::ledger::{Bearer, Revocations, Stored, TOKENS, Token};
use onehost_core::provision::resource::Kind;

use crate::ledger::find_or_default;
use crate::retry::{Backoff, CONTENTION_TIMEOUT, retry};
use crate::{Error, Fleet, Result};

/// How long the copy of the revocations is relied on. It matters only after a restore, which takes minutes.
const COPY_LIFETIME: Duration = Duration::from_secs(30);
/// Half of what one transaction holds.
const MAX_COUNTED_AT_ONCE: usize = 50;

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
        counted: false,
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

async fn stored_tokens(fleet: &Fleet) -> Result<Vec<Stored<Token>>> {
    let items = fleet.partition(TOKENS).await?;
    items.iter().map(|item| Ok(Stored::read(item)?)).collect()
}

/// Every token, oldest first, the revoked and expired ones included.
pub async fn list(fleet: &Fleet) -> Result<Vec<Token>> {
    let mut tokens = Vec::from_iter(stored_tokens(fleet).await?.into_iter().map(|it| it.record));
    tokens.sort_by_key(|token| token.created_at);
    Ok(tokens)
}

/// Revokes a token. Doing it again is no error, and the owner's sandboxes stay.
pub async fn revoke(fleet: &Fleet, id: &TokenId) -> Result<Token> {
    let token = revoke_in_ledger(fleet, id).await?;
    reconcile(fleet).await.map_err(|error| {
        Error::failed(
            format!("{id} is revoked, but a restore of the ledger would undo that: {error}"),
            "run the command again",
        )
    })?;
    Ok(token)
}

/// Revokes a token in the ledger alone.
pub(crate) async fn revoke_in_ledger(fleet: &Fleet, id: &TokenId) -> Result<Token> {
    // A write loses only if another process has changed the token, so it is read again.
    loop {
        let Some(stored) = read(fleet, id).await? else {
            let cause = format!("fleet {} has no token {id}", fleet.config().name);
            return Err(Error::usage(cause, "see `onehost token list`"));
        };
        if stored.record.revoked_at.is_some() {
            return Ok(stored.record);
        }
        let token = revoked(fleet, &stored);
        if fleet.commit(&[token.put()]).await? {
            return Ok(token.record);
        }
    }
}

fn revoked(fleet: &Fleet, token: &Stored<Token>) -> Stored<Token> {
    token.then(Token {
        revoked_at: Some(fleet.now()),
        ..token.record.clone()
    })
}

async fn read_with_revocations(
    fleet: &Fleet,
    id: &TokenId,
) -> Result<(Option<Stored<Token>>, Stored<Revocations>)> {
    let items = fleet
        .items(vec![Token::key_of(id), Revocations::key()])
        .await?;
    let revocations = find_or_default::<Revocations>(&items, &Revocations::key())?;
    let token = items.iter().find(|item| item.key == Token::key_of(id));
    Ok((token.map(Stored::read).transpose()?, revocations))
}

/// The copy in Parameter Store.
async fn read_copy(fleet: &Fleet) -> Result<Revocations> {
    let name = Kind::Parameter
        .named(Revocations::NAME)
        .aws_name(fleet.config());
    let text = retry(fleet.world(), || fleet.cloud.parameters.get(&name)).await?;
    text.map_or(Ok(Revocations::default()), |text| Revocations::parse(&text))
        .map_err(|problem| {
            Error::failed(
                format!("the parameter {name} cannot be used: {problem}"),
                "if it is damaged, delete it, and revoke any token again",
            )
        })
}

async fn copy_within(fleet: &Fleet, age: Duration) -> Result<Arc<Revocations>> {
    let copy = async { read_copy(fleet).await.map(Arc::new) };
    fleet.shared.revocations.get_within(age, (), copy).await
}

/// Reads the copy before it is too old, so that no request has to.
pub(crate) async fn refresh_copy(fleet: &Fleet) -> Result<()> {
    copy_within(fleet, COPY_LIFETIME / 2).await.map(drop)
}

/// Counts each revoked token that has not been counted, and makes the ledger's count and its copy agree.
pub(crate) async fn reconcile(fleet: &Fleet) -> Result<()> {
    let mut backoff = Backoff::new(fleet.world(), CONTENTION_TIMEOUT);
    loop {
        // In this order, since the ledger is written first: a copy that is ahead shows a restore.
        let copy = read_copy(fleet).await?;
        let stored = fleet
            .record_or_default::<Revocations>(Revocations::key())
            .await?;
        if copy.count > stored.record.count {
            revoke_lost(fleet, &copy, &stored).await?;
        } else if count_new(fleet, &stored).await? {
            continue;
        } else if copy == stored.record {
            return Ok(());
        } else {
            fleet
                .put_parameter(Revocations::NAME, &stored.record.text())
                .await?;
        }
        if !backoff.wait().await {
            return Err(Error::failed("the revocations keep changing", "try again"));
        }
    }
}

/// Counts some of the revoked tokens that `stored` lacks, and returns whether there were any.
async fn count_new(fleet: &Fleet, stored: &Stored<Revocations>) -> Result<bool> {
    let mut new = stored_tokens(fleet).await?;
    new.retain(|it| it.record.revoked_at.is_some() && !it.record.counted);
    new.sort_by_key(|it| it.record.revoked_at);
    new.truncate(MAX_COUNTED_AT_ONCE);
    let next = (new.iter()).fold(stored.record.clone(), |all, it| all.with(&it.record));
    let counted = |it: &Stored<Token>| {
        it.then(Token {
            counted: true,
            ..it.record.clone()
        })
        .put()
    };
    if !new.is_empty() {
        let puts = new.iter().map(counted).chain([stored.then(next).put()]);
        fleet.commit(&Vec::from_iter(puts)).await?;
    }
    Ok(!new.is_empty())
}

/// Revokes again what a restored ledger has forgotten, and only then has it count as much as `copy`.
async fn revoke_lost(
    fleet: &Fleet,
    copy: &Revocations,
    stored: &Stored<Revocations>,
) -> Result<()> {
    for token in stored_tokens(fleet).await? {
        if token.record.revoked_at.is_none() && copy.may_include(&token.record, &stored.record) {
            tracing::warn!(
                "{} is revoked again, since the ledger was set back",
                token.record.id
            );
            if !fleet.commit(&[revoked(fleet, &token).put()]).await? {
                return Ok(());
            }
        }
    }
    fleet
        .commit(&[stored.then(copy.clone()).put()])
        .await
        .map(drop)
}

/// The token with this id, unless it has been revoked. The ledger is read every time, so that a revocation holds from
/// the next request, on every manager.
pub(crate) async fn unrevoked(fleet: &Fleet, id: &TokenId) -> Result<Option<Token>> {
    let (token, in_ledger) = read_with_revocations(fleet, id).await?;
    let Some(token) = token
        .map(|it| it.record)
        .filter(|it| it.revoked_at.is_none())
    else {
        return Ok(None);
    };
    let copy = copy_within(fleet, COPY_LIFETIME).await?;
    Ok((!copy.may_include(&token, &in_ledger.record)).then_some(token))
}

/// The token that `bearer` is the secret of, if it is valid.
pub async fn authenticate(fleet: &Fleet, bearer: &Bearer) -> Result<Option<Token>> {
    let token = unrevoked(fleet, &bearer.id).await?;
    Ok(token.filter(|token| token.admits(bearer, fleet.now())))
}
