//! DynamoDB, for the ledger.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use async_trait::async_trait;
use onehost_core::model::ledger::{Item, Key, Put, Record, SLOTS, Stored};
use onehost_core::provision::resource::Kind;
use onehost_engine::cloud::{BatchGetReply, Ledger, Page, Reply};
use serde_json::Value;

use crate::faults::refusal;
use crate::{Account, Connection, Event, Request};

// DynamoDB's limits.
const PAGE_BYTES: usize = 1024 * 1024;
const ITEM_BYTES: usize = 400 * 1024;
const ITEMS_PER_REQUEST: usize = 100;
/// The names of an item's attributes, and its two numbers.
const ITEM_OVERHEAD: usize = 32;

const DESCRIBE: &str = "dynamodb:DescribeTable";
const GET: &str = "dynamodb:BatchGetItem";
const QUERY: &str = "dynamodb:Query";

#[async_trait]
impl Ledger for Connection {
    async fn get(&self, table: &str, keys: &[Key]) -> Reply<BatchGetReply> {
        let partitions: Vec<&str> = keys.iter().map(|key| key.partition.as_str()).collect();
        let request = Request::new(GET).about(partitions.join(" "));
        let (table, keys) = (table.to_owned(), keys.to_vec());
        self.call(request, move |account| {
            account.in_table(GET, table, |it| it.get_items(&keys))
        })
        .await
    }

    async fn query(&self, table: &str, partition: &str, page: Option<String>) -> Reply<Page<Item>> {
        let (table, partition) = (table.to_owned(), partition.to_owned());
        self.call(Request::new(QUERY).about(&partition), move |account| {
            account.in_table(QUERY, table, |it| Ok(it.query_items(&partition, page)))
        })
        .await
    }

    async fn id(&self, table: &str) -> Reply<String> {
        let table = table.to_owned();
        self.call(Request::new(DESCRIBE).about(&table), move |account| {
            let earlier = account.earlier_tables.get(&table).copied().unwrap_or(0);
            account.in_table(DESCRIBE, table.clone(), |_| {
                Ok(format!("{table}-{earlier}"))
            })
        })
        .await
    }

    async fn write(&self, table: &str, puts: &[Put], token: &str) -> Reply<()> {
        let (table, puts, token) = (table.to_owned(), puts.to_vec(), token.to_owned());
        let action = match puts.len() {
            1 => "dynamodb:PutItem",
            _ => "dynamodb:TransactWriteItems",
        };
        self.call(Request::new(action).about(subject(&puts)), move |account| {
            account.in_table(action, table, |it| it.write_items(action, puts, token))
        })
        .await
    }
}

/// What the write is for, so that a test can pick it out.
fn subject(puts: &[Put]) -> &'static str {
    let slot = puts.iter().find(|put| put.0.key.partition == SLOTS);
    let slot_has = |text: &str| slot.is_some_and(|put| put.0.data.contains(text));
    if puts.iter().any(|put| put.0.key.sort == "request") {
        "claim"
    } else if slot_has(r#""state":"retiring""#) {
        "retire"
    } else if slot_has(r#""state":"launching""#) {
        "launch"
    } else {
        ""
    }
}

fn require_distinct<'a>(action: &str, keys: impl ExactSizeIterator<Item = &'a Key>) -> Reply<()> {
    let count = keys.len();
    if (1..=ITEMS_PER_REQUEST).contains(&count) && keys.collect::<BTreeSet<_>>().len() == count {
        return Ok(());
    }
    let message = "A request takes from 1 to 100 keys, all different";
    Err(refusal(action, 400, "ValidationException", message))
}

impl Account {
    /// The record that the ledger has under `key`.
    pub fn record<T: Record>(&self, key: &Key) -> Option<T> {
        let stored = Stored::read(self.ledger.get(key)?).expect("the item is whole");
        Some(stored.record)
    }

    /// Changes the record in every item of a partition, and leaves their revisions.
    pub fn edit_ledger(&mut self, partition: &str, mut edit: impl FnMut(&mut Value)) {
        let items = self.ledger.values_mut();
        for item in items.filter(|item| item.key.partition == partition) {
            let mut record = serde_json::from_str(&item.data).expect("a record is JSON");
            edit(&mut record);
            item.data = record.to_string();
        }
    }

    /// Deletes the ledger's table, and restores `backup` as a new one of the same name.
    pub fn restore_ledger(&mut self, backup: BTreeMap<Key, Item>) {
        let table = self.ledger_table.clone().expect("the ledger has been used");
        *self.earlier_tables.entry(table).or_default() += 1;
        self.ledger = backup;
    }

    /// Performs `request` with the items of `table` in [`Self::ledger`].
    fn in_table<T>(
        &mut self,
        action: &str,
        table: String,
        request: impl FnOnce(&mut Self) -> Reply<T>,
    ) -> Reply<T> {
        if self.resources.get(Kind::Table, &table).is_none() {
            let message = "Requested resource not found";
            return Err(refusal(action, 400, "ResourceNotFoundException", message));
        }
        let is_further = self.other_ledgers.contains_key(&table);
        if !is_further && *self.ledger_table.get_or_insert_with(|| table.clone()) == table {
            return request(self);
        }
        let items = self.other_ledgers.remove(&table).unwrap_or_default();
        let first = std::mem::replace(&mut self.ledger, items);
        let reply = request(self);
        let items = std::mem::replace(&mut self.ledger, first);
        self.other_ledgers.insert(table, items);
        reply
    }

    /// Forgets the items of a table that was deleted.
    pub(crate) fn drop_table(&mut self, table: &str) {
        *self.earlier_tables.entry(table.into()).or_default() += 1;
        self.other_ledgers.remove(table);
        if self.ledger_table.take_if(|it| it == table).is_some() {
            self.ledger.clear();
        }
    }

    fn get_items(&mut self, keys: &[Key]) -> Reply<BatchGetReply> {
        require_distinct(GET, keys.iter())?;
        let mut batch = BatchGetReply::default();
        for key in keys {
            match self.chance(self.fault_rates.partial) {
                true => batch.unread.push(key.clone()),
                false => batch.items.extend(self.ledger.get(key).cloned()),
            }
        }
        Ok(batch)
    }

    fn query_items(&mut self, partition: &str, after: Option<String>) -> Page<Item> {
        // A page's token is its last item, so it has at least one.
        let most = self.page_size().unwrap_or(usize::MAX);
        let from = Key {
            partition: partition.into(),
            sort: after.clone().unwrap_or_default(),
        };
        let rest = (self.ledger.range(from..).map(|(_, item)| item))
            .take_while(|item| item.key.partition == partition);
        let (mut items, mut bytes) = (Vec::new(), 0);
        for item in rest.filter(|item| Some(&item.key.sort) != after.as_ref()) {
            bytes += item.data.len() + partition.len() + item.key.sort.len() + ITEM_OVERHEAD;
            items.push(item.clone());
            if bytes >= PAGE_BYTES || items.len() >= most {
                let next = Some(item.key.sort.clone());
                return Page { items, next };
            }
        }
        Page { items, next: None }
    }

    fn write_items(&mut self, action: &str, puts: Vec<Put>, token: String) -> Reply<()> {
        let refuse = |code, message| Err(refusal(action, 400, code, message));
        require_distinct(action, puts.iter().map(|put| &put.0.key))?;
        if puts.iter().any(|put| put.0.data.len() > ITEM_BYTES) {
            return refuse("ValidationException", "An item is too large");
        }
        // One item is written by PutItem, which has no token.
        let hash = (puts.len() > 1).then(|| {
            let mut hasher = DefaultHasher::new();
            for Put(item) in &puts {
                (&item.key.partition, &item.key.sort).hash(&mut hasher);
                (item.revision, &item.data).hash(&mut hasher);
            }
            hasher.finish()
        });
        match hash.zip(self.transactions.get(&token).copied()) {
            Some((hash, first)) if hash == first => return Ok(()),
            Some(_) => {
                let message = "The token was used for another transaction";
                return refuse("IdempotentParameterMismatchException", message);
            }
            None => {}
        }
        let follows = |Put(item): &Put| {
            self.ledger.get(&item.key).map_or(0, |it| it.revision) + 1 == item.revision
        };
        if !(puts.iter().all(follows) || (self.unconditional_claims && subject(&puts) == "claim")) {
            let message = "The conditional request failed";
            return refuse("ConditionalCheckFailedException", message);
        }
        self.transactions.extend(hash.map(|hash| (token, hash)));
        self.announce(Event::LedgerWrite(&puts));
        let items = puts.into_iter().map(|Put(item)| (item.key.clone(), item));
        self.ledger.extend(items);
        Ok(())
    }
}
