//! What must hold at every moment. Each check runs as the account performs a request, and judges
//! it by what really happened, never by what the ledger or the sender believes.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use onehost_core::model::ids::{InstanceId, RequestId, SandboxId};
use onehost_core::model::ledger::{
    Fate, Host, HostState, Launch, OnExpiry, Power, Put, Request, SLOTS, Slot, Stored,
};

use onehost_engine::cloud::PowerAction;

use crate::account::{Account, Ailment};

/// Far longer than any listing lags.
const NEVER_LISTED: Duration = Duration::from_secs(600);

/// All that was ever written or promised. Unlike the ledger, it cannot be set back.
#[derive(Default)]
pub struct Book {
    pub violations: Vec<String>,
    /// The ledger's hosts now, by slot.
    pub(crate) slots: BTreeMap<u32, Host>,
    pub(crate) restored: bool,
    intents: BTreeSet<String>,
    owners: BTreeMap<InstanceId, SandboxId>,
    answers: BTreeMap<RequestId, SandboxId>,
    /// When the ledger last asked for each to be stopped, and to be started.
    stops: BTreeMap<InstanceId, Duration>,
    starts: BTreeMap<InstanceId, Duration>,
    /// Those that an irreversible write has given up.
    doomed: BTreeSet<InstanceId>,
    /// Those that somebody else launched, or that came of a launch which had been given up.
    pub(crate) beyond_the_cap: BTreeSet<InstanceId>,
    pub(crate) not_ours: BTreeSet<InstanceId>,
    /// The sandboxes that their users have asked to delete.
    pub unwanted: BTreeSet<SandboxId>,
    /// The latest expiry that each sandbox's user has been told of.
    pub promised: BTreeMap<SandboxId, Timestamp>,
    /// How far any clock may be from the true time.
    pub skew: SignedDuration,
}

impl Account {
    pub fn require(&mut self, holds: bool, violation: impl FnOnce() -> String) {
        if !holds {
            let violation = format!("at {:.3} s: {}", self.elapsed().as_secs_f64(), violation());
            tracing::error!("{violation}");
            self.book.violations.push(violation);
        }
    }

    pub(crate) fn check_write(&mut self, puts: &[Put]) {
        for Put(item) in puts {
            if item.key.partition == SLOTS {
                let Slot { index, host } = Stored::read(item).expect("a slot is whole").record;
                let before = self.book.slots.remove(&index);
                self.check_slot(before.as_ref(), host.as_ref());
                self.book.slots.extend(host.map(|host| (index, host)));
            } else if item.key.sort == "assignment" {
                match Stored::read(item).expect("a fate is whole").record {
                    Fate::Assigned(assignment) => {
                        self.check_assignment(&assignment.instance, &assignment.sandbox)
                    }
                    Fate::Condemned { instance, .. } => drop(self.book.doomed.insert(instance)),
                }
            } else if item.key.sort == "request" {
                let Request { id, sandbox } =
                    Stored::read(item).expect("a request is whole").record;
                let first = self.book.answers.insert(id.clone(), sandbox);
                self.require(first.is_none(), || {
                    format!("the request {id} got a second sandbox")
                });
            }
        }
    }

    fn check_assignment(&mut self, id: &InstanceId, sandbox: &SandboxId) {
        let first = self
            .book
            .owners
            .entry(id.clone())
            .or_insert_with(|| sandbox.clone())
            .clone();
        self.require(first == *sandbox, || {
            format!("never-reused: {id} was {first}'s, and is given to {sandbox}")
        });
        let vouched = self.machine(id).vouched.is_some();
        self.require(vouched, || {
            format!("blank-until-assigned: {id} is assigned, and never passed the audit")
        });
        self.require(!self.book.doomed.contains(id), || {
            format!("{id} is assigned after it was given up")
        });
    }

    fn check_slot(&mut self, before: Option<&Host>, after: Option<&Host>) {
        let same = before
            .zip(after)
            .filter(|(before, after)| before.launch.mark() == after.launch.mark());
        if let Some((before, after)) = same {
            return self.check_edge(before, after);
        }
        if let Some(host) = after {
            self.book.intents.insert(host.launch.token.clone());
            self.require(
                host.state == HostState::Launching || self.book.restored,
                || format!("{:?} was adopted", host.instance),
            );
        }
        let Some(host) = before else { return };
        match &host.instance {
            Some(id) => self.require(!self.is_alive(id), || {
                format!("{id} is alive, and its slot was emptied")
            }),
            None => {
                let launched = self
                    .launches
                    .get(&(host.launch.token.clone(), host.launch.subnet.clone()));
                self.book.beyond_the_cap.extend(
                    launched
                        .and_then(|ids| ids.get(host.launch.position() as usize))
                        .cloned(),
                );
            }
        }
    }

    fn check_edge(&mut self, before: &Host, after: &Host) {
        let Some(id) = &after.instance else { return };
        let keeps_owner = before.sandbox.is_none()
            || (before.sandbox == after.sandbox && !after.state.is_blank());
        let stays_out = before.state != HostState::Retiring || after.state == HostState::Retiring;
        let stays_used = before.state.is_blank() || !after.state.is_blank();
        self.require(keeps_owner && stays_out && stays_used, || {
            format!(
                "never-reused: {id} went from {} to {}",
                before.state, after.state
            )
        });

        let (ailment, vouched) = (self.machine(id).ailment, self.machine(id).vouched);
        if before.is_booting()
            && after.power == Power::On
            && matches!(after.state, HostState::Ready | HostState::Assigned)
        {
            self.require(
                vouched.is_some() && vouched >= self.book.starts.get(id).copied(),
                || format!("blank-until-assigned: {id} is in service without an audit"),
            );
        }
        let now = self.elapsed();
        match after.power {
            Power::Off => self.book.stops.insert(id.clone(), now),
            Power::Starting if before.power != Power::Starting => {
                self.book.starts.insert(id.clone(), now)
            }
            _ => None,
        };
        let at_fault =
            matches!(ailment, Some(Ailment::Intruder | Ailment::Verbose)) || self.book.restored;
        if before.state != HostState::Quarantined && after.state == HostState::Quarantined {
            self.require(at_fault, || {
                format!("{id} is healthy, and was quarantined: {:?}", after.reason)
            });
        }
        if after.state == HostState::Retiring {
            self.book.doomed.insert(id.clone());
        }
        if let (HostState::Assigned | HostState::Quarantined, Some(sandbox)) =
            (before.state, &before.sandbox)
        {
            let promised = self
                .book
                .promised
                .get(sandbox)
                .copied()
                .max(before.lifetime.map(|it| it.expires_at));
            let expired = promised.is_some_and(|at| self.now() + self.book.skew >= at);
            let doomed = expired
                && before
                    .lifetime
                    .is_some_and(|it| it.on_expiry == OnExpiry::Delete);
            let allowed = doomed || at_fault || self.book.unwanted.contains(sandbox);
            self.require(after.state != HostState::Retiring || allowed, || {
                format!("{sandbox} was deleted: {:?}", after.reason)
            });
            let stopped_as_expired = before.power != Power::Off
                && after.reason.as_deref() == Some("its sandbox expired");
            self.require(!stopped_as_expired || expired, || {
                format!("{sandbox} expired before its time")
            });
        }
        // A listing that lags or has holes must not cost a working host its place.
        let missed =
            after.lost_at.is_some() || after.reason.as_deref() == Some("EC2 does not list it");
        let hidden = self.weather.lag >= NEVER_LISTED;
        self.require(!(missed && self.is_alive(id)) || hidden, || {
            format!("{id} is alive, and was taken for gone")
        });
    }

    pub(crate) fn check_launch(&mut self, launch: &Launch, ids: &[InstanceId]) {
        let token = &launch.token;
        self.require(self.book.intents.contains(token), || {
            format!("{ids:?} were launched with no intent on record")
        });
        let awaited: BTreeSet<u32> = self
            .hosts()
            .filter(|host| host.launch.token == *token)
            .map(|host| host.launch.position())
            .collect();
        let late = (0..)
            .zip(ids)
            .filter(|(position, _)| !awaited.contains(position));
        self.book
            .beyond_the_cap
            .extend(late.map(|(_, id)| id.clone()));
        let count = self
            .alive()
            .iter()
            .filter(|id| !self.book.beyond_the_cap.contains(id))
            .count();
        let max = self.config().pool.max as usize;
        self.require(count <= max || self.book.restored, || {
            format!("{count} hosts exist, and pool.max is {max}")
        });
    }

    pub(crate) fn check_termination(&mut self, id: &InstanceId) {
        self.require(self.book.doomed.contains(id), || {
            format!("{id} is terminated with no irreversible write before it")
        });
        self.require(!self.book.not_ours.contains(id), || {
            format!("{id} is no host, and is terminated")
        });
        let holds_data = self.machine(id).user.is_some()
            && self.host(id).is_none_or(|host| host.sandbox.is_none());
        self.require(!(holds_data && self.is_alive(id)), || {
            format!("{id} holds a sandbox's files, and is terminated as blank")
        });
    }

    /// A call may come late, but never without the ledger having asked for it.
    pub(crate) fn check_switch(&mut self, switch: PowerAction, id: &InstanceId) {
        let asked = if switch == PowerAction::Stop {
            &self.book.stops
        } else {
            &self.book.starts
        };
        self.require(asked.contains_key(id) || self.book.restored, || {
            format!("{switch:?} of {id}, which nobody asked for")
        });
    }

    pub(crate) fn check_tag(&mut self, id: &InstanceId, tag: &str) {
        let owner = self.book.owners.get(id).map(SandboxId::to_string);
        self.require(owner.as_deref() == Some(tag), || {
            format!("never-reused: {id} is {owner:?}'s, and is tagged for {tag}")
        });
    }

    pub(crate) fn check_work(&mut self, id: &InstanceId, sandbox: &str) {
        let machine = self.machine(id);
        let tagged = machine
            .tagged
            .as_ref()
            .is_some_and(|(_, tag)| tag == sandbox);
        let only = machine.user.as_ref().is_none_or(|user| user == sandbox);
        self.require(tagged && only, || {
            format!(
                "never-reused: a command for {sandbox} reached {id}, which is not tagged as its own"
            )
        });
    }
}
