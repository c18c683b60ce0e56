//! The leader's work in flight. A pass starts steps and does not wait for them, so one silent host
//! holds up no other. Dropping all of it is as safe as a crash.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use onehost_core::model::ids::InstanceId;
use onehost_core::model::instance::Instance;
use onehost_core::model::ledger::{Slot, Stored};
use onehost_core::pool::{self, Step};
use tokio::time::Instant;

use super::{PoolStatus, launcher, power, steps};
use crate::cloud::PowerAction;
use crate::{Error, Fleet, Result, image};

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);
const LONGEST_PAUSE_AFTER_ERROR: Duration = Duration::from_secs(60);
const OBSTACLES: usize = 5;

/// Work of one lane never waits for that of another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Lane {
    /// On the way to a ready host. A failure here is why the pool is not at its target.
    Supply,
    Batch,
    /// Anything that waits for a sandbox's host or an idle one to answer.
    Rounds,
    Chore,
}

impl Lane {
    fn width(self) -> usize {
        match self {
            Self::Supply | Self::Chore => 64,
            Self::Rounds => 32,
            Self::Batch => usize::MAX,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Task {
    /// A step for a slot at one revision.
    Step(u32, u64, &'static str),
    Launch,
    Reap(InstanceId),
    Builders,
}

struct Track {
    lane: Lane,
    running: bool,
    again: Instant,
    pause: Duration,
    error: Option<Error>,
}

type Results = Vec<(Task, Result<bool>)>;

pub(super) struct Jobs<'a> {
    fleet: &'a Fleet,
    flying: FuturesUnordered<BoxFuture<'a, Results>>,
    tracks: BTreeMap<Task, Track>,
    running: BTreeMap<Lane, usize>,
    /// Whether a job has changed anything since the last survey began.
    pub progressed: bool,
    /// Whether the last dispatch left a step untried.
    pub backlog: bool,
    pub deposed: bool,
    pub supply_error: Option<Error>,
}

impl<'a> Jobs<'a> {
    pub fn new(fleet: &'a Fleet) -> Self {
        Self {
            fleet,
            flying: FuturesUnordered::new(),
            tracks: BTreeMap::new(),
            running: BTreeMap::new(),
            progressed: false,
            backlog: false,
            deposed: false,
            supply_error: None,
        }
    }

    pub fn is_idle(&self) -> bool {
        self.flying.is_empty()
    }

    /// What the steps that are still wanted last failed with.
    pub fn errors(&self) -> impl Iterator<Item = &Error> {
        self.tracks
            .values()
            .filter_map(|track| track.error.as_ref())
    }

    pub fn obstacles(&self) -> Vec<String> {
        let distinct: BTreeSet<String> = self
            .errors()
            .map(|error| error.to_string().chars().take(300).collect())
            .collect();
        distinct.into_iter().take(OBSTACLES).collect()
    }

    /// Keeps the jobs going while it waits for `other`.
    pub async fn alongside<T>(&mut self, other: impl Future<Output = T>) -> T {
        let mut other = std::pin::pin!(other);
        loop {
            tokio::select! {
                biased;
                () = self.one_ends() => {}
                output = &mut other => return output,
            }
        }
    }

    /// Never returns if none is running.
    pub async fn one_ends(&mut self) {
        let Some(results) = self.flying.next().await else {
            return std::future::pending().await;
        };
        for (task, result) in results {
            self.conclude(&task, result);
        }
    }

    fn conclude(&mut self, task: &Task, result: Result<bool>) {
        let Some(track) = self.tracks.get_mut(task) else {
            return;
        };
        track.running = false;
        *self.running.entry(track.lane).or_default() -= 1;
        self.progressed |= result.as_ref().is_ok_and(|changed| *changed);
        // A step that did its work is wanted again only while EC2's answers lag.
        track.pause = match &result {
            Ok(_) if *task == Task::Launch => FIRST_PAUSE / 10,
            Ok(_) => (track.pause * 3 / 2).clamp(FIRST_PAUSE, LONGEST_PAUSE),
            Err(_) => (track.pause * 2).clamp(FIRST_PAUSE * 5, LONGEST_PAUSE_AFTER_ERROR),
        };
        track.again = Instant::now() + track.pause;
        track.error = result.err();
        match &track.error {
            None => {}
            Some(Error::LeaseLost) => self.deposed = true,
            Some(error) => {
                tracing::warn!(hint = error.hint(), "{error}");
                if track.lane == Lane::Supply {
                    self.supply_error = Some(error.clone());
                }
            }
        }
    }

    /// Marks a task as running, unless it is already, is resting, or has no room in its lane.
    fn admit(&mut self, task: &Task, lane: Lane) -> bool {
        let known = self.tracks.get(task);
        if known.is_some_and(|track| track.running || track.again > Instant::now()) {
            return false;
        }
        let running = self.running.entry(lane).or_default();
        if *running >= lane.width() {
            self.backlog |= known.is_none();
            return false;
        }
        *running += 1;
        let (pause, error) = known
            .map(|track| (track.pause, track.error.clone()))
            .unwrap_or_default();
        self.tracks.insert(
            task.clone(),
            Track {
                lane,
                running: true,
                again: Instant::now(),
                pause,
                error,
            },
        );
        true
    }

    fn start(&mut self, task: Task, lane: Lane, job: impl FnOnce() -> BoxFuture<'a, Result<bool>>) {
        if self.admit(&task, lane) {
            self.flying
                .push(job().map(|result| vec![(task, result)]).boxed());
        }
    }

    pub fn dispatch(&mut self, status: &PoolStatus) {
        let (fleet, decision) = (self.fleet, &status.decision);
        self.backlog = false;
        let mut wanted = self.dispatch_steps(status);
        if !decision.launches.is_empty() {
            wanted.insert(Task::Launch);
            self.start(Task::Launch, Lane::Supply, || {
                launcher::fill(fleet, decision.launches.clone(), decision.control.clone()).boxed()
            });
        }
        for id in &decision.reap {
            let (task, id) = (Task::Reap(id.clone()), id.clone());
            wanted.insert(task.clone());
            self.start(task, Lane::Chore, || {
                async move { steps::reap(fleet, &id, "the ledger does not know it").await }.boxed()
            });
        }
        let builders =
            pool::abandoned_builders(fleet.config(), &status.scene.instances, status.scene.now);
        if !builders.is_empty()
            && decision.control.pause.is_none()
            && decision.control.damage.is_none()
        {
            let builders: Vec<Instance> = builders.into_iter().cloned().collect();
            wanted.insert(Task::Builders);
            self.start(Task::Builders, Lane::Chore, || {
                async move { image::reap_builders(fleet, &builders).await.map(|()| false) }.boxed()
            });
        }
        // A failed launch keeps its pause, although its own intents may make it unwanted for a moment.
        let now = Instant::now();
        self.tracks.retain(|task, track| {
            track.running || wanted.contains(task) || (*task == Task::Launch && track.again > now)
        });
    }

    fn dispatch_steps(&mut self, status: &PoolStatus) -> BTreeSet<Task> {
        let fleet = self.fleet;
        let instances: BTreeMap<&InstanceId, &Instance> = status
            .scene
            .instances
            .iter()
            .map(|it| (&it.id, it))
            .collect();
        let launching = self
            .tracks
            .get(&Task::Launch)
            .is_some_and(|track| track.running);
        let mut queue: Vec<_> = (status.decision.steps.iter())
            .map(|(slot, step)| {
                (
                    Task::Step(slot.record.index, slot.revision, step.name()),
                    slot,
                    step,
                )
            })
            .collect();
        // What has waited longest goes first, so that hosts which never answer cannot hog a lane.
        queue.sort_by_cached_key(|(task, ..)| self.tracks.get(task).map(|track| track.again));

        let mut switches: BTreeMap<PowerAction, Vec<_>> = BTreeMap::new();
        let mut relaunches: BTreeMap<&str, Vec<_>> = BTreeMap::new();
        for &(ref task, slot, step) in &queue {
            let Some(host) = slot.host() else { continue };
            let (lane, batch) = match step {
                // They may be that very job's intents.
                Step::Relaunch | Step::Record(_) if launching => continue,
                Step::Relaunch => (
                    Lane::Supply,
                    Some(relaunches.entry(&host.launch.token).or_default()),
                ),
                Step::Terminate => (
                    Lane::Batch,
                    Some(switches.entry(PowerAction::Terminate).or_default()),
                ),
                Step::Start => (
                    Lane::Batch,
                    Some(switches.entry(PowerAction::Start).or_default()),
                ),
                Step::Stop if host.state.is_blank() => (
                    Lane::Batch,
                    Some(switches.entry(PowerAction::Stop).or_default()),
                ),
                Step::Record(_) | Step::Reject(_) => (Lane::Supply, None),
                Step::Audit if host.state.is_blank() && host.is_booting() => (Lane::Supply, None),
                Step::Audit if !host.is_booting() => (Lane::Rounds, None),
                Step::Search => (Lane::Rounds, None),
                _ => (Lane::Chore, None),
            };
            match batch {
                Some(batch) => {
                    batch.extend(self.admit(task, lane).then(|| (task.clone(), slot.clone())))
                }
                None => self.start(task.clone(), lane, || {
                    let instance = slot
                        .instance()
                        .and_then(|id| instances.get(id))
                        .map(|&it| it.clone());
                    let (slot, step) = (slot.clone(), step.clone());
                    async move { steps::take(fleet, &slot, &step, instance).await }.boxed()
                }),
            }
        }
        for (switch, all) in switches {
            for batch in all.chunks(power::LARGEST_BATCH) {
                self.start_batch(batch, move |slots| {
                    async move { power::all(fleet, switch, &slots).await }.boxed()
                });
            }
        }
        for batch in relaunches.values().filter(|batch| !batch.is_empty()) {
            self.start_batch(batch, |slots| {
                async move { vec![launcher::relaunch(fleet, &slots).await.map(|_| true); slots.len()] }.boxed()
            });
        }
        queue.into_iter().map(|(task, ..)| task).collect()
    }

    fn start_batch(
        &mut self,
        batch: &[(Task, Stored<Slot>)],
        job: impl FnOnce(Vec<Stored<Slot>>) -> BoxFuture<'a, Vec<Result<bool>>>,
    ) {
        let (tasks, slots): (Vec<_>, Vec<_>) = batch.iter().cloned().unzip();
        self.flying.push(
            job(slots)
                .map(|results| tasks.into_iter().zip(results).collect())
                .boxed(),
        );
    }
}
