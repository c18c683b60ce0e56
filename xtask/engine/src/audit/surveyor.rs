//! Asks questions about an account, at AWS's rates and to the last page. It needs no fleet.

use std::collections::BTreeMap;

use futures::{StreamExt, stream};
use jiff::Timestamp;
use onehost_core::audit::survey::{Interface, Survey, Volume};
use onehost_core::audit::{HostEvidence, Seen};
use onehost_core::model::fault::Fault;
use onehost_core::model::instance::Instance;
use onehost_core::model::ledger::{Assignment, Disposition};
use onehost_core::provision::account::Identity;

use crate::cloud::{Answer, Cloud, InstanceFilter, Question, Reply};
use crate::rate_limit::{RateClass, RateLimiter};
use crate::retry::{MAX_CONCURRENT_REQUESTS, MAX_FILTER_VALUES, pages};
use crate::{Fleet, Result};

#[derive(Clone, Copy)]
pub(crate) struct Surveyor<'a> {
    pub cloud: &'a Cloud,
    pub rate_limiter: &'a RateLimiter,
    pub identity: &'a Identity,
    /// For its ledger, if the hosts are a fleet's.
    pub fleet: Option<&'a Fleet>,
    /// Whether it is for the pool's review, which reads only what bears on present hosts and new claims.
    pub is_review: bool,
}

impl<'f> Surveyor<'f> {
    pub(crate) fn of(fleet: &'f Fleet) -> Self {
        Self {
            cloud: &fleet.cloud,
            rate_limiter: &fleet.shared.rate_limiter,
            identity: &fleet.identity,
            fleet: Some(fleet),
            is_review: false,
        }
    }

    pub(crate) fn now(&self) -> Timestamp {
        self.cloud.world.now()
    }

    pub(crate) async fn all<T: TryFrom<Answer>>(&self, question: Question<'_>) -> Reply<Vec<T>> {
        let answers = pages(&*self.cloud.world, |page| {
            (self.rate_limiter).send(rate(question), 0, self.cloud.inspector.ask(question, page))
        });
        let items = answers.await?.into_iter().map(|it| T::try_from(it).ok());
        (items.collect::<Option<_>>()).ok_or_else(|| malformed(question))
    }

    pub(crate) async fn one<T: TryFrom<Answer>>(&self, question: Question<'_>) -> Reply<T> {
        let answer = self.all(question).await?.pop();
        answer.ok_or_else(|| malformed(question))
    }

    /// Asks `question` of `ids`, in chunks. With no ids nothing is asked, since to EC2 an empty list means everything.
    pub(crate) async fn ask_in_chunks<'a, T: TryFrom<Answer>>(
        &self,
        ids: &'a [String],
        question: fn(&'a [String]) -> Question<'a>,
    ) -> Reply<Vec<T>> {
        let mut items = Vec::new();
        for ids in ids.chunks(MAX_FILTER_VALUES) {
            items.extend(self.all(question(ids)).await?);
        }
        Ok(items)
    }

    pub(crate) async fn instances(&self, filter: &InstanceFilter) -> Reply<Vec<Instance>> {
        pages(&*self.cloud.world, |page| {
            (self.rate_limiter).send(
                RateClass::Describe,
                0,
                self.cloud.compute.instances(filter, page),
            )
        })
        .await
    }

    /// The sandbox that each of these instances was given to, if any was. The ledger never forgets.
    pub(crate) async fn owners<'i>(
        &self,
        instances: impl Iterator<Item = &'i String>,
    ) -> Result<BTreeMap<String, String>> {
        let Some(fleet) = self.fleet else {
            return Ok(BTreeMap::new());
        };
        let keys = sorted_unique(instances)
            .into_iter()
            .filter_map(|id| Some(Assignment::key_of(&id.parse().ok()?)));
        let stored = fleet
            .records::<Disposition>(keys.collect())
            .await?
            .into_iter();
        let assignments = stored.filter_map(|it| it.record.assignment());
        Ok(assignments
            .map(|it| (it.instance.to_string(), it.sandbox.to_string()))
            .collect())
    }

    /// Adds the interfaces in `vpcs` to `survey`. Interfaces and volumes go when their host does, so they are read
    /// while it is examined.
    pub(crate) async fn interfaces(&self, survey: &mut Survey, vpcs: &[String]) {
        let mut interfaces: Reply<Vec<Interface>> =
            self.ask_in_chunks(vpcs, Question::Interfaces).await;
        // A host that was examined in an earlier round may have let go of its interface since.
        let known = survey
            .interfaces
            .get()
            .into_iter()
            .flatten()
            .filter(|it| it.instance.is_some());
        let attached = sorted_unique(known.map(|it| it.id.clone()));
        if let Ok(all) = &mut interfaces {
            all.retain(|it| it.instance.is_some() || attached.binary_search(&it.id).is_err());
        }
        add(&mut survey.interfaces, interfaces, |it| &it.id);
    }

    pub(crate) async fn volumes(&self, survey: &mut Survey, hosts: &[HostEvidence]) {
        let ids = sorted_unique(existing(hosts).map(|it| it.id.to_string()));
        add(
            &mut survey.volumes,
            self.ask_in_chunks(&ids, Question::Volumes).await,
            |it| &it.id,
        );
    }

    /// Like [`Self::volumes`], but from one listing of all the region's volumes, which it returns.
    pub(super) async fn all_volumes(
        &self,
        survey: &mut Survey,
        hosts: &[HostEvidence],
    ) -> Reply<Vec<Volume>> {
        let ids = sorted_unique(existing(hosts).map(|it| &it.id));
        let all = self.all::<Volume>(Question::AllVolumes).await;
        let mut attached = all.clone();
        if let Ok(volumes) = &mut attached {
            volumes.retain(|it| it.instances.iter().any(|id| ids.binary_search(&id).is_ok()));
        }
        add(&mut survey.volumes, attached, |it| &it.id);
        all
    }
}

/// A survey to which interfaces and volumes can be added.
pub(super) fn blank_survey() -> Survey {
    Survey {
        interfaces: Seen::Value(Vec::new()),
        volumes: Seen::Value(Vec::new()),

        ..Survey::default()
    }
}

fn rate(question: Question<'_>) -> RateClass {
    match question {
        Question::CommandsSince(_)
        | Question::Runs(_)
        | Question::OpenSessions
        | Question::SessionsSince(_) => RateClass::History,
        _ => RateClass::Describe,
    }
}

fn malformed(question: Question<'_>) -> Fault {
    Fault::malformed(&format!("{question:?}"), "answer")
}

/// Merges `more` into `so_far`. Of two items with one id the newer is kept, and a gap stays a gap.
fn add<T>(so_far: &mut Seen<Vec<T>>, more: Reply<Vec<T>>, id: fn(&T) -> &String) {
    match (so_far, more) {
        (Seen::Value(items), Ok(mut more)) => {
            more.append(items);
            more.sort_by(|a, b| id(a).cmp(id(b)));
            more.dedup_by(|a, b| id(a) == id(b));
            *items = more;
        }
        (so_far @ Seen::Value(_), Err(fault)) => *so_far = Seen::Gap(fault.to_string()),
        (Seen::Gap(_), _) => {}
    }
}

pub(super) fn existing(hosts: &[HostEvidence]) -> impl Iterator<Item = &Instance> {
    (hosts.iter().filter_map(HostEvidence::listed)).filter(|instance| instance.exists())
}

pub(super) fn sorted_unique<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items: Vec<T> = items.into_iter().collect();
    items.sort();
    items.dedup();
    items
}

/// Runs a few at a time, and keeps their order.
pub(super) async fn buffered<F: Future>(work: impl IntoIterator<Item = F>) -> Vec<F::Output> {
    let work: Vec<F> = work.into_iter().collect();
    stream::iter(work)
        .buffered(MAX_CONCURRENT_REQUESTS)
        .collect()
        .await
}
