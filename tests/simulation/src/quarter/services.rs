//! The ledger, CloudTrail and the bucket of results, as they would serve a [`Quarter`].

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use jiff::SignedDuration;
use onehost_core::audit::Subject;
use onehost_core::model::ledger::{
    Assignment, CheckedSpan, EndedHost, Item, Key, Put, Stored, day_of,
};
use onehost_core::model::signing::{Attested, PrivateKey, PublicKey, Purpose};
use onehost_core::period::trail::{DELAY, EventReader};
use onehost_core::period::{Span, StoredCheck, TrailExcerpt};
use onehost_core::provision::resource::Bucket;
use onehost_engine::Fleet;
use onehost_engine::cloud::{
    BatchGetReply, Cloud, Ledger, Objects, Page, Reply, StoredObject, Trail,
};
use onehost_engine::signing::Author;

use super::records::{LIFE, Quarter};

const HOUR: SignedDuration = SignedDuration::from_hours(1);
/// About a megabyte of hosts, which is DynamoDB's page.
const HOSTS_IN_A_PAGE: usize = 1000;
const EVENTS_IN_A_PAGE: usize = 50;

pub(super) struct Served {
    quarter: Quarter,
    /// It serves all that is not made up.
    rest: Cloud,
    subject: Subject,
    reader: EventReader,
    key: PrivateKey,
    pub events: AtomicU64,
    /// How long making up the records has taken.
    pub nanoseconds: AtomicU64,
}

impl Served {
    pub(super) fn new(quarter: Quarter, fleet: &Fleet, rest: Cloud) -> Self {
        Self {
            reader: EventReader::new(fleet.config(), [quarter.subnet.clone()].into()),
            quarter,
            rest,
            subject: fleet.subject(),
            key: onehost_fake::key_from("the quarter"),
            events: AtomicU64::new(0),
            nanoseconds: AtomicU64::new(0),
        }
    }

    pub(super) fn public_key(&self) -> PublicKey {
        self.key.public()
    }

    fn timed<T>(&self, make: impl FnOnce() -> T) -> T {
        let (begun, made) = (Instant::now(), make());
        self.nanoseconds
            .fetch_add(begun.elapsed().as_nanos() as u64, Ordering::Relaxed);
        made
    }

    fn item(&self, key: &Key) -> Option<Item> {
        let number = |prefix| u32::from_str_radix(key.partition.strip_prefix(prefix)?, 16).ok();
        let put = match key.sort.as_str() {
            "sandbox" => Stored::first(self.quarter.sandbox(number("sandbox#sb-")?)).put(),
            "assignment" => {
                let it = self.quarter.sandbox(number("instance#i-")?);
                Stored::first(Assignment {
                    instance: it.instance,
                    sandbox: it.id,
                    at: it.created_at,
                })
                .put()
            }
            _ => return None,
        };
        Some(put.0)
    }

    /// The hosts that have events in `span`.
    fn active_in(&self, span: Span) -> std::ops::Range<u32> {
        self.quarter.launched_in(Span {
            from: span.from - LIFE,
            ..span
        })
    }

    fn check(&self, object: &StoredObject) -> StoredCheck {
        let to = object.stored_at - DELAY;
        let mut trail = TrailExcerpt::starting(to - HOUR);
        trail.span.to = to;
        let span = Span {
            from: trail.span.from + SignedDuration::from_secs(1),
            to,
        };
        for event in self
            .active_in(span)
            .flat_map(|it| self.quarter.events(it, None, span))
        {
            let acts = self.reader.acts(&event.record()).expect("it is an event");
            acts.into_iter().for_each(|it| trail.add(it.act));
        }
        StoredCheck {
            verdict: "pass".into(),
            checked: CheckedSpan::at(object.stored_at, 130),
            cloud_only: false,
            hosts: 0,
            findings: Vec::new(),
            records_began: Some(self.quarter.span.from),
            trail,
        }
    }
}

#[async_trait]
impl Ledger for Served {
    async fn get(&self, table: &str, keys: &[Key]) -> Reply<BatchGetReply> {
        let items = self.timed(|| Vec::from_iter(keys.iter().filter_map(|it| self.item(it))));
        match items.is_empty() {
            true => self.rest.ledger.get(table, keys).await,
            false => Ok(BatchGetReply {
                items,
                unread: Vec::new(),
            }),
        }
    }

    async fn query(&self, table: &str, partition: &str, page: Option<String>) -> Reply<Page<Item>> {
        if !partition.starts_with("hosts#") {
            return self.rest.ledger.query(table, partition, page).await;
        }
        Ok(self.timed(|| {
            let first = page.map_or(0, |it| it.parse().expect("it is one of ours"));
            let ended =
                (first..self.quarter.sandboxes).map(|number| (number, self.quarter.host(number)));
            let of_month = ended
                .filter(|(_, it)| EndedHost::partition(day_of(it.launched_at + LIFE)) == partition);
            let (numbers, items): (Vec<_>, Vec<_>) = (of_month.take(HOSTS_IN_A_PAGE))
                .map(|(number, it)| {
                    (
                        number,
                        Stored::first(EndedHost::Released {
                            at: it.launched_at + LIFE,
                            host: it.into(),
                        })
                        .put()
                        .0,
                    )
                })
                .unzip();
            Page {
                items,
                next: numbers
                    .get(HOSTS_IN_A_PAGE - 1)
                    .map(|it| (it + 1).to_string()),
            }
        }))
    }

    async fn id(&self, table: &str) -> Reply<String> {
        self.rest.ledger.id(table).await
    }

    async fn write(&self, _: &str, _: &[Put], _: &str) -> Reply<()> {
        unreachable!("a report writes nothing")
    }
}

#[async_trait]
impl Trail for Served {
    /// A page ends with a whole host's events.
    async fn events(&self, name: &str, span: Span, page: Option<String>) -> Reply<Page<String>> {
        Ok(self.timed(|| {
            let mut hosts = self.active_in(span);
            hosts.end = page.map_or(hosts.end, |it| it.parse().expect("it is one of ours"));
            let mut items = Vec::new();
            while items.len() < EVENTS_IN_A_PAGE
                && let Some(number) = hosts.next_back()
            {
                items.extend(
                    self.quarter
                        .events(number, Some(name), span)
                        .iter()
                        .map(|it| it.record()),
                );
            }
            self.events.fetch_add(items.len() as u64, Ordering::Relaxed);
            Page {
                items,
                next: (!hosts.is_empty()).then(|| hosts.end.to_string()),
            }
        }))
    }
}

#[async_trait]
impl Objects for Served {
    /// `check` has run every hour.
    async fn versions(
        &self,
        _: &Bucket,
        prefix: &str,
        _: Option<String>,
    ) -> Reply<Page<StoredObject>> {
        let hours = std::iter::successors(Some(self.quarter.span.from), |it| Some(*it + HOUR));
        let objects =
            (hours.take_while(|it| *it <= self.quarter.span.to + HOUR)).map(|stored_at| {
                StoredObject {
                    stored_at,
                    key: StoredCheck::key(stored_at, "0"),
                    version: String::new(),
                    bytes: 0,
                }
            });
        Ok(Page {
            items: objects.filter(|it| it.key.starts_with(prefix)).collect(),
            next: None,
        })
    }

    async fn read_version(&self, _: &Bucket, object: &StoredObject) -> Reply<Vec<u8>> {
        let author = Author::Alone {
            key: &self.key,
            collector: String::new(),
            subject: self.subject.clone(),
            now: object.stored_at,
        };
        let sign = || {
            futures::executor::block_on(author.sign(
                Purpose::Check,
                Attested::named(""),
                &self.check(object),
            ))
        };
        Ok(self.timed(|| sign().expect("its own key signs").text().into_bytes()))
    }

    async fn put(&self, _: &Bucket, _: &str, _: Arc<[u8]>) -> Reply<()> {
        unreachable!("a report writes nothing")
    }

    async fn link(&self, _: &Bucket, _: &str, _: Duration) -> Reply<String> {
        unreachable!("a report makes no link")
    }

    async fn upload_link(&self, _: &Bucket, _: &str, _: Duration) -> Reply<String> {
        unreachable!("a report makes no link")
    }

    async fn upload(&self, _: &Bucket, _: &str, _: &Path) -> Reply<()> {
        unreachable!("a report writes nothing")
    }

    async fn download(&self, _: &Bucket, _: &str, _: &Path, _: u64) -> Reply<()> {
        unreachable!("a report reads by version")
    }

    async fn delete(&self, _: &Bucket, _: &str) -> Reply<()> {
        unreachable!("a report writes nothing")
    }
}
