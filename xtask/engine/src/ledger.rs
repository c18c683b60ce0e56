//! Typed reads and writes of the ledger.

use jiff::ToSpan;
use jiff::civil::Date;
use onehost_core::model::fault::{Class, Fault};
use onehost_core::model::ids::InstanceId;
use onehost_core::model::ledger::{
    self, Assignment, Control, Disposition, Item, Key, Lock, Put, Record, Review, Slot, Stored,
};
use onehost_core::provision::blueprint::ledger_address;

use crate::retry::{Backoff, THROTTLE_TIMEOUT, each_page, pages, retry};
use crate::{Error, Fleet, Result};

/// The most that BatchGetItem takes.
const KEYS_PER_REQUEST: usize = 100;

impl Fleet {
    fn table(&self) -> String {
        ledger_address().aws_name(self.config())
    }

    fn ledger_error(&self, fault: Fault) -> Error {
        match fault.class {
            Class::NotFound => Error::failed(
                format!("the ledger, {}, does not exist", self.table()),
                "run `onehost apply`; but if the fleet had a ledger, restore it first, as docs/operate/runbook.md says",
            ),
            _ => fault.into(),
        }
    }

    pub(crate) async fn table_id(&self) -> Result<String> {
        let table = self.table();
        let id = retry(self.world(), || self.cloud.ledger.id(&table)).await;
        id.map_err(|fault| self.ledger_error(fault))
    }

    /// Whether a read finds no table. DescribeTable can still show one for a while after it has gone.
    pub(crate) async fn ledger_is_gone(&self) -> bool {
        let (table, keys) = (self.table(), [Lock::key()]);
        let read = retry(self.world(), || self.cloud.ledger.get(&table, &keys)).await;
        read.is_err_and(|fault| fault.class == Class::NotFound)
    }

    pub(crate) async fn partition(&self, partition: &str) -> Result<Vec<Item>> {
        let table = self.table();
        let items = pages(self.world(), |page| {
            self.cloud.ledger.query(&table, partition, page)
        })
        .await;
        items.map_err(|fault| self.ledger_error(fault))
    }

    /// The same for a partition that is too large to hold, a page at a time.
    pub(crate) async fn each_item(
        &self,
        partition: &str,
        mut take: impl FnMut(&Item),
    ) -> Result<()> {
        let table = self.table();
        let request = |page| self.cloud.ledger.query(&table, partition, page);
        let read = each_page(self.world(), request, |items| {
            items.iter().for_each(&mut take)
        });
        read.await.map_err(|fault| self.ledger_error(fault))
    }

    pub(crate) async fn slots(&self) -> Result<Vec<Stored<Slot>>> {
        let items = self.partition(ledger::SLOTS).await?;
        items
            .into_iter()
            .map(|item| Ok(Stored::read(&item)?))
            .collect()
    }

    pub(crate) async fn slot(&self, index: u32) -> Result<Stored<Slot>> {
        let slot = self.record(Slot::key_of(index)).await?;
        Ok(slot.unwrap_or_else(|| Stored::unused(index)))
    }

    /// The record at `key`, or its default if it has never been written.
    pub(crate) async fn record_or_default<T: Record + Default>(
        &self,
        key: Key,
    ) -> Result<Stored<T>> {
        let stored = self.record(key).await?;
        Ok(stored.unwrap_or_else(|| Stored::unwritten(T::default())))
    }

    pub(crate) async fn control(&self) -> Result<Stored<Control>> {
        self.record_or_default(Control::key()).await
    }

    /// The control record, allowing for a restore that nothing has noticed yet, which shows in the table's id.
    pub(crate) async fn control_as_found(&self) -> Result<Control> {
        let control = self.control().await?.record;
        Ok(control.found_in(&self.table_id().await?, self.now()))
    }

    pub(crate) async fn last_review(&self) -> Result<Stored<Review>> {
        self.record_or_default(Review::key()).await
    }

    pub(crate) async fn disposition(&self, instance: &InstanceId) -> Result<Option<Disposition>> {
        let disposition = self
            .record::<Disposition>(Assignment::key_of(instance))
            .await?;
        Ok(disposition.map(|stored| stored.record))
    }

    pub(crate) async fn record<T: Record>(&self, key: Key) -> Result<Option<Stored<T>>> {
        Ok(self.records(vec![key]).await?.pop())
    }

    /// The records that exist at `keys`, in no order.
    pub(crate) async fn records<T: Record>(&self, keys: Vec<Key>) -> Result<Vec<Stored<T>>> {
        let items = self.items(keys).await?;
        items.iter().map(|item| Ok(Stored::read(item)?)).collect()
    }

    pub(crate) async fn items(&self, mut keys: Vec<Key>) -> Result<Vec<Item>> {
        keys.sort();
        keys.dedup();
        if let Some(items) = self.read_ahead.as_ref().and_then(|it| it.take(&keys)) {
            return Ok(items);
        }
        let table = self.table();
        let mut backoff = Backoff::new(self.world(), THROTTLE_TIMEOUT);
        let mut items = Vec::new();
        while !keys.is_empty() {
            let asked = keys.split_off(keys.len().saturating_sub(KEYS_PER_REQUEST));
            let batch = retry(self.world(), || self.cloud.ledger.get(&table, &asked)).await;
            let batch = batch.map_err(|fault| self.ledger_error(fault))?;
            items.extend(batch.items);
            if !batch.unread.is_empty() && !backoff.wait().await {
                return Err(Error::failed(
                    "the ledger is too busy to be read whole",
                    "try again",
                ));
            }
            keys.extend(batch.unread);
        }
        Ok(items)
    }

    /// Writes all of `puts`, or returns false if any item has moved on. False can also mean that an
    /// earlier attempt succeeded and its reply was lost, so the caller reads again to find out.
    pub(crate) async fn commit(&self, puts: &[Put]) -> Result<bool> {
        match &self.term {
            Some(term) => term.commit(self, puts).await,
            None => self.commit_unfenced(puts).await,
        }
    }

    /// [`Self::commit`] without the condition that this manager still holds the lease.
    pub(crate) async fn commit_unfenced(&self, puts: &[Put]) -> Result<bool> {
        if puts.is_empty() {
            return Ok(true);
        }
        let (table, token) = (self.table(), self.random_token());
        match retry(self.world(), || {
            self.cloud.ledger.write(&table, puts, &token)
        })
        .await
        {
            Ok(()) => Ok(true),
            Err(fault) if fault.class == Class::ConditionFailed => Ok(false),
            Err(fault) => Err(self.ledger_error(fault)),
        }
    }
}

/// The record at `key` among `items`, or its default if it has never been written.
pub(crate) fn find_or_default<T: Record + Default>(items: &[Item], key: &Key) -> Result<Stored<T>> {
    match items.iter().find(|item| item.key == *key) {
        Some(item) => Ok(Stored::read(item)?),
        None => Ok(Stored::unwritten(T::default())),
    }
}

/// The write that replaces `earlier` with `record`, or creates the record if there was none.
pub(crate) fn put_over<T: Record>(earlier: Option<&Stored<T>>, record: T) -> Put {
    match earlier {
        Some(earlier) => earlier.then(record).put(),
        None => Stored::first(record).put(),
    }
}

/// The first day of each month from that of `first` to that of `last`. History is filed by month.
pub(crate) fn months(first: Date, last: Date) -> impl Iterator<Item = Date> {
    let all = first.first_of_month().series(1.month());
    all.take_while(move |month| *month <= last)
}
