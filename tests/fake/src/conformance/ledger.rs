//! What the engine relies on from a ledger.

use futures::future::join_all;
use onehost_core::model::fault::Class;
use onehost_core::model::ledger::{Item, Key, Put};
use onehost_engine::cloud::Ledger;

use super::class;

/// It writes only under partition keys that onehost never uses.
pub(super) async fn check(ledger: &dyn Ledger, table: &str) {
    let suite = Suite { ledger, table };
    let id = ledger.id(table).await.unwrap();
    assert_eq!(class(ledger.id("absent").await), Some(Class::NotFound));
    suite.a_write_needs_the_revision_before_it().await;
    suite.a_transaction_is_all_or_nothing().await;
    suite.a_token_makes_a_repeat_harmless().await;
    suite.one_of_many_racing_transactions_wins().await;
    suite.a_query_returns_one_whole_partition_in_order().await;
    suite.text_comes_back_as_it_went().await;
    suite.what_dynamodb_cannot_do_is_refused().await;
    assert_eq!(ledger.id(table).await.unwrap(), id);
}

fn put(partition: &str, sort: &str, revision: u64, data: &str) -> Put {
    let key = Key {
        partition: format!("conformance#{partition}"),
        sort: sort.into(),
    };
    Put(Item {
        key,
        schema: 1,
        revision,
        data: data.into(),
    })
}

struct Suite<'a> {
    ledger: &'a dyn Ledger,
    table: &'a str,
}

impl Suite<'_> {
    /// Returns why it failed.
    async fn write(&self, token: &str, puts: &[Put]) -> Option<Class> {
        class(self.ledger.write(self.table, puts, token).await)
    }

    /// What is stored under the keys of `puts`, in key order.
    async fn stored(&self, puts: &[Put]) -> Vec<Put> {
        let (mut keys, mut items): (Vec<Key>, Vec<Item>) = (
            puts.iter().map(|put| put.0.key.clone()).collect(),
            Vec::new(),
        );
        while !keys.is_empty() {
            let batch = self
                .ledger
                .get(self.table, &keys)
                .await
                .expect("a read succeeds");
            items.extend(batch.items);
            keys = batch.unread;
        }
        items.sort_by(|a, b| a.key.cmp(&b.key));
        items.into_iter().map(Put).collect()
    }

    async fn a_write_needs_the_revision_before_it(&self) {
        let version = |revision, data| [put("revisions", "a", revision, data)];
        assert_eq!(self.stored(&version(1, "")).await, []);
        for (revision, data, succeeds) in [
            (2, "early", false),
            (1, "first", true),
            (1, "again", false),
            (3, "skipped", false),
            (2, "second", true),
            (2, "late", false),
        ] {
            let failure = self
                .write(&format!("revisions-{data}"), &version(revision, data))
                .await;
            assert_eq!(
                failure,
                (!succeeds).then_some(Class::ConditionFailed),
                "{data}"
            );
        }
        assert_eq!(self.stored(&version(1, "")).await, version(2, "second"));
    }

    async fn a_transaction_is_all_or_nothing(&self) {
        let first = [put("atomic", "a", 1, "1"), put("atomic", "b", 1, "1")];
        assert_eq!(self.write("atomic", &first).await, None);
        let good = [
            put("atomic", "a", 2, "2"),
            put("atomic", "b", 2, "2"),
            put("atomic", "c", 1, "2"),
        ];
        for spoiled in 0..good.len() {
            let mut puts = good.clone();
            puts[spoiled].0.revision += 1;
            assert_eq!(
                self.write(&format!("atomic-{spoiled}"), &puts).await,
                Some(Class::ConditionFailed)
            );
            assert_eq!(self.stored(&good).await, first);
        }
        assert_eq!(self.write("atomic-good", &good).await, None);
        assert_eq!(self.stored(&good).await, good);
    }

    async fn a_token_makes_a_repeat_harmless(&self) {
        let pair = |revision, data| {
            [
                put("tokens", "a", revision, data),
                put("tokens", "b", revision, data),
            ]
        };
        assert_eq!(self.write("token-1", &pair(1, "1")).await, None);
        assert_eq!(self.write("token-2", &pair(2, "2")).await, None);
        assert_eq!(self.write("token-1", &pair(1, "1")).await, None);
        assert_eq!(
            self.write("token-3", &pair(1, "1")).await,
            Some(Class::ConditionFailed)
        );
        assert_eq!(
            self.write("token-1", &pair(3, "3")).await,
            Some(Class::Refused)
        );
        assert_eq!(self.stored(&pair(1, "")).await, pair(2, "2"));

        // One item's write has no token, so its repeat looks like a lost race.
        let single = [put("tokens", "c", 1, "1")];
        assert_eq!(self.write("token-4", &single).await, None);
        assert_eq!(
            self.write("token-4", &single).await,
            Some(Class::ConditionFailed)
        );
    }

    async fn one_of_many_racing_transactions_wins(&self) {
        let racers: Vec<_> = (0..8)
            .map(|n| {
                [
                    put("race", "prize", 1, &n.to_string()),
                    put("race", &format!("winner-{n}"), 1, ""),
                ]
            })
            .collect();
        let race = racers.iter().enumerate().map(|(n, puts)| async move {
            // A collision says nothing of the condition, and the same write may be sent again.
            for _ in 0..1000 {
                match self.write(&format!("race-{n}"), puts).await {
                    Some(Class::Throttled) => {}
                    outcome => return outcome,
                }
            }
            panic!("a transaction collided every time")
        });
        let outcomes = join_all(race).await;
        let losers = outcomes
            .iter()
            .filter(|outcome| **outcome == Some(Class::ConditionFailed))
            .count();
        let winner = outcomes.iter().position(Option::is_none).expect("one wins");
        assert_eq!(losers, 7, "{outcomes:?}");
        let mut all = racers.concat();
        all.retain(|put| put.0.key.sort != "prize" || put.0.data == "0");
        assert_eq!(self.stored(&all).await, racers[winner]);
    }

    async fn a_query_returns_one_whole_partition_in_order(&self) {
        // More than the megabyte of one page.
        let large = "x".repeat(300_000);
        let puts: Vec<Put> = (0..5)
            .map(|n| put("pages", &format!("{n:05}"), 1, &large))
            .collect();
        for (n, put) in puts
            .iter()
            .rev()
            .chain(&[put("pages-too", "00000", 1, "")])
            .enumerate()
        {
            assert_eq!(
                self.write(&format!("pages-{n}"), std::slice::from_ref(put))
                    .await,
                None
            );
        }
        let (mut items, mut pages, mut next) = (Vec::new(), 0, None);
        while pages == 0 || next.is_some() {
            let page = self
                .ledger
                .query(self.table, "conformance#pages", next)
                .await
                .expect("a query succeeds");
            items.extend(page.items.into_iter().map(Put));
            (pages, next) = (pages + 1, page.next);
        }
        assert!(
            items == puts && pages > 1,
            "{} items in {pages} pages",
            items.len()
        );
        let empty = self
            .ledger
            .query(self.table, "conformance#none", None)
            .await
            .expect("a query succeeds");
        assert_eq!((empty.items, empty.next), (vec![], None));
    }

    async fn text_comes_back_as_it_went(&self) {
        let puts = [put(
            "text\"#:*",
            "é ü\\",
            1,
            "{\"a\": \"\u{1F600}\\n <&> :before #revision\"}",
        )];
        assert_eq!(self.write("text", &puts).await, None);
        assert_eq!(self.stored(&puts).await, puts);

        // The engine can refuse an item of a newer onehost only if it is told the item's version.
        let mut newer = [put("schema", "a", 1, "")];
        newer[0].0.schema = 2;
        assert_eq!(self.write("schema", &newer).await, None);
        assert_eq!(self.stored(&newer).await, newer);
    }

    async fn what_dynamodb_cannot_do_is_refused(&self) {
        let many: Vec<Put> = (0..101)
            .map(|n| put("limits", &format!("{n:03}"), 1, ""))
            .collect();
        let twice = [many[0].clone(), many[0].clone()];
        let huge = [put("limits", "000", 1, &"x".repeat(410 * 1024))];
        for (token, puts) in [
            ("many", many.as_slice()),
            ("twice", &twice),
            ("huge", &huge),
        ] {
            assert_eq!(
                self.write(token, puts).await,
                Some(Class::Refused),
                "{token}"
            );
        }
        assert_eq!(self.write("hundred", &many[..100]).await, None);
        assert_eq!(self.stored(&many[..100]).await, many[..100]);
    }
}
