//! Reads all that one request of the API needs from the ledger at once, so that a command costs one AWS request.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use onehost_core::model::ids::{OwnerName, SandboxId, TokenId};
use onehost_core::model::ledger::{
    ExecChannel, Item, Key, OwnedSandboxes, Revocations, Sandbox, Slot, Token,
};
use tokio::time::Instant;

use crate::shared::lock;
use crate::{Fleet, Result};

/// A request that is held up, as by a slow body, reads again.
const LIFETIME: Duration = Duration::from_secs(1);

/// Items, or their absence, of which each answers one read.
pub(crate) struct ReadAhead {
    at: Instant,
    items: Mutex<BTreeMap<Key, Option<Item>>>,
}

impl ReadAhead {
    /// `None` unless it has an answer for every key.
    pub(crate) fn take(&self, keys: &[Key]) -> Option<Vec<Item>> {
        let mut items = lock(&self.items);
        (self.at.elapsed() < LIFETIME && keys.iter().all(|key| items.contains_key(key)))
            .then(|| keys.iter().filter_map(|key| items.remove(key)?).collect())
    }
}

impl Fleet {
    /// The same fleet, with the token read already, and with it the sandbox or else the owner's count of sandboxes.
    pub async fn read_ahead(
        &self,
        token: &TokenId,
        owner: &OwnerName,
        sandbox: Option<&SandboxId>,
    ) -> Result<Self> {
        let mut keys = vec![Token::key_of(token), Revocations::key()];
        match sandbox {
            None => keys.push(OwnedSandboxes::key_of(owner)),
            Some(id) => {
                keys.extend([Sandbox::key_of(id), ExecChannel::key_of(id)]);
                let slot = self.direct.as_ref().and_then(|it| it.slot_of(id));
                keys.extend(slot.map(Slot::key_of));
            }
        }
        let (at, found) = (Instant::now(), self.items(keys.clone()).await?);
        let mut items = BTreeMap::from_iter(keys.into_iter().map(|key| (key, None)));
        items.extend(found.into_iter().map(|it| (it.key.clone(), Some(it))));
        let items = Mutex::new(items);
        Ok(Self {
            read_ahead: Some(Arc::new(ReadAhead { at, items })),
            ..self.clone()
        })
    }
}
