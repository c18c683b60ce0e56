//! DynamoDB, for the ledger.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use onehost_core::model::ledger::{Item, Key, Put, SLOTS, Slot, Stored};
use onehost_engine::cloud::{Batch, Page, Reply};

use crate::account::Account;
use crate::weather::fault;

const PAGE_BYTES: usize = 1024 * 1024;
/// The names of an item's attributes, and its two numbers.
const OVERHEAD: usize = 32;

/// A name for the write, by what it is for, so that a test can pick it out.
pub(crate) fn purpose(puts: &[Put]) -> &'static str {
    let slot = puts.iter().find(|put| put.0.key.partition == SLOTS);
    let state = |name: &str| slot.is_some_and(|put| put.0.data.contains(name));
    if puts.iter().any(|put| put.0.key.sort == "request") {
        "ledger:claim"
    } else if state(r#""state":"retiring""#) {
        "ledger:retire"
    } else if state(r#""state":"launching""#) {
        "ledger:intend"
    } else {
        "ledger:write"
    }
}

impl Account {
    pub(crate) fn get(&mut self, keys: &[Key]) -> Reply<Batch> {
        if !(1..=100).contains(&keys.len())
            || keys.iter().collect::<BTreeSet<_>>().len() < keys.len()
        {
            return Err(fault("dynamodb:BatchGetItem", 400, "ValidationException"));
        }
        let mut batch = Batch::default();
        for key in keys {
            match self.chance(self.weather.partial) {
                true => batch.unread.push(key.clone()),
                false => batch.items.extend(self.items.get(key).cloned()),
            }
        }
        Ok(batch)
    }

    pub(crate) fn query(&mut self, partition: &str, after: Option<String>) -> Page<Item> {
        let most = match self.weather.page_size {
            0 => usize::MAX,
            size => self.rng.usize(1..=size),
        };
        let from = Key {
            partition: partition.into(),
            sort: after.clone().unwrap_or_default(),
        };
        let rest = self
            .items
            .range(from..)
            .map(|(_, item)| item)
            .take_while(|item| item.key.partition == partition);
        let (mut items, mut bytes) = (Vec::new(), 0);
        for item in rest.filter(|item| Some(&item.key.sort) != after.as_ref()) {
            bytes += item.data.len() + item.key.partition.len() + item.key.sort.len() + OVERHEAD;
            items.push(item.clone());
            if bytes >= PAGE_BYTES || items.len() >= most {
                return Page {
                    next: Some(item.key.sort.clone()),
                    items,
                };
            }
        }
        Page { items, next: None }
    }

    pub(crate) fn write(&mut self, puts: &[Put], token: &str) -> Reply<()> {
        let refuse = |code| Err(fault("dynamodb:TransactWriteItems", 400, code));
        let keys: BTreeSet<&Key> = puts.iter().map(|put| &put.0.key).collect();
        if !(1..=100).contains(&puts.len())
            || keys.len() < puts.len()
            || puts.iter().any(|put| put.0.data.len() > 400 * 1024)
        {
            return refuse("ValidationException");
        }
        let mut content = DefaultHasher::new();
        puts.iter().for_each(|Put(item)| {
            (
                &item.key.partition,
                &item.key.sort,
                item.revision,
                &item.data,
            )
                .hash(&mut content)
        });
        // One item is written by PutItem, which has no token.
        match self.transactions.get(token).filter(|_| puts.len() > 1) {
            Some(first) if *first == content.finish() => return Ok(()),
            Some(_) => return refuse("IdempotentParameterMismatchException"),
            None => {}
        }
        let follows = |Put(item): &Put| {
            self.items
                .get(&item.key)
                .map_or(0, |stored| stored.revision)
                + 1
                == item.revision
        };
        if !(puts.iter().all(follows)
            || (self.unconditional_claims && purpose(puts) == "ledger:claim"))
        {
            return refuse("ConditionalCheckFailedException");
        }
        self.transactions.insert(token.into(), content.finish());
        self.check_write(puts);
        self.items.extend(
            puts.iter()
                .map(|Put(item)| (item.key.clone(), item.clone())),
        );
        Ok(())
    }

    pub fn backup(&self) -> BTreeMap<Key, Item> {
        self.items.clone()
    }

    /// Makes the ledger exactly `backup`.
    pub fn restore(&mut self, backup: BTreeMap<Key, Item>) {
        let slots = backup
            .values()
            .filter_map(|item| Stored::<Slot>::read(item).ok());
        self.book.slots = slots
            .filter_map(|slot| Some((slot.record.index, slot.record.host?)))
            .collect();
        self.book.restored = true;
        self.items = backup;
    }
}
