//! What must hold at every moment. Each check runs as the account performs a request, and judges
//! it by what really happened, never by what the ledger or the sender believes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use onehost_core::model::ids::{InstanceId, RequestId, SandboxId};
use onehost_core::model::ledger::{
    Disposition, Host, HostState, Launch, Power, Put, Request, Review, SLOTS, Slot, Stored,
};
use onehost_core::model::lifetime::OnExpiry;
use onehost_engine::cloud::PowerAction;
use onehost_fake::{Account, Defect, Event};

use crate::happened::Happened;

/// Far longer than any listing lags.
const NEVER_LISTED: Duration = Duration::from_secs(600);

/// All that was ever written or promised. Unlike the ledger, it cannot be set back.
#[derive(Default)]
pub struct History {
    max_hosts: u32,
    /// When the account was last looked at.
    pub(crate) elapsed: Duration,
    /// The promises that were broken.
    pub violations: Vec<String>,
    /// The ledger's hosts now, by slot.
    pub(crate) slots: BTreeMap<u32, Host>,
    /// Whether the ledger was ever set back.
    pub(crate) restored: bool,
    /// The client tokens of the launches that the ledger has recorded.
    intents: BTreeSet<String>,
    pub(crate) happened: Happened,
    pub(crate) owners: BTreeMap<InstanceId, SandboxId>,
    answers: BTreeMap<RequestId, SandboxId>,
    /// When the ledger last asked for each to be stopped, and to be started.
    stops: BTreeMap<InstanceId, Duration>,
    starts: BTreeMap<InstanceId, Duration>,
    /// Those that an irreversible write has given up.
    doomed: BTreeSet<InstanceId>,
    /// Those that somebody else launched, or that came of a launch which had been given up.
    pub(crate) beyond_the_cap: BTreeSet<InstanceId>,
    /// Those that have the fleet's tags, and are outside the hosts' subnets.
    pub(crate) not_ours: BTreeSet<InstanceId>,
    /// Those that somebody has got at through AWS, which no probe shows.
    pub(crate) tampered: BTreeSet<InstanceId>,
    /// Those of them that had yet to pass the audit of their launch or their next start.
    pub(crate) barred: BTreeSet<InstanceId>,
    /// While hosts can reach each other: those that have been launched since.
    pub(crate) exposed: Option<BTreeSet<InstanceId>>,
    /// The sandboxes that their users have asked to delete.
    pub unwanted: BTreeSet<SandboxId>,
    /// The latest expiry that each sandbox's user has been told of.
    pub promised: BTreeMap<SandboxId, Timestamp>,
    /// How far any clock may be from the true time.
    pub skew: SignedDuration,
}

impl History {
    pub(crate) fn new(max_hosts: u32) -> Self {
        Self {
            max_hosts,
            ..Self::default()
        }
    }

    /// Records a violation unless the promise `holds`.
    pub(crate) fn require(&mut self, holds: bool, violation: impl FnOnce() -> String) {
        if !holds {
            let violation = format!("at {:.3} s: {}", self.elapsed.as_secs_f64(), violation());
            tracing::error!("{violation}");
            self.violations.push(violation);
        }
    }

    pub(crate) fn host(&self, id: &InstanceId) -> Option<&Host> {
        (self.slots.values()).find(|host| host.instance.as_ref() == Some(id))
    }

    pub(crate) fn check(&mut self, account: &Account, event: Event<'_>) {
        self.elapsed = account.elapsed();
        match event {
            Event::LedgerWrite(puts) => self.check_write(account, puts),
            Event::Launched(launch, ids) => self.check_launch(account, launch, ids),
            Event::Power(PowerAction::Terminate, id) => self.check_termination(account, id),
            Event::Power(power, id) => self.check_power(power, id),
            Event::Tag(id, value) => self.check_tag(id, value),
            Event::Exec(id, sandbox) => self.check_work(account, id, sandbox),
        }
    }

    fn check_write(&mut self, account: &Account, puts: &[Put]) {
        for Put(item) in puts {
            if item.key.partition == SLOTS {
                let Slot { index, host } = Stored::read(item).expect("a slot is whole").record;
                let host = host.map(Arc::unwrap_or_clone);
                let before = self.slots.remove(&index);
                self.check_slot(account, before.as_ref(), host.as_ref());
                host.iter()
                    .for_each(|it| self.happened.note_host(before.as_ref(), it));
                self.slots.extend(host.map(|host| (index, host)));
            } else if item.key.sort == "assignment" {
                match Stored::read(item).expect("a fate is whole").record {
                    Disposition::Assigned(assignment) => {
                        self.check_assignment(account, &assignment.instance, &assignment.sandbox)
                    }
                    Disposition::Condemned { instance, .. } => drop(self.doomed.insert(instance)),
                }
            } else if item.key == Review::key() {
                (self.happened).note_review(&Stored::read(item).expect("a review is whole").record);
            } else if item.key.sort == "request" {
                let Request { id, sandbox } =
                    Stored::read(item).expect("a request is whole").record;
                let first = self.answers.insert(id.clone(), sandbox);
                self.require(first.is_none(), || {
                    format!("the request {id} got a second sandbox")
                });
            }
        }
    }

    fn check_assignment(&mut self, account: &Account, id: &InstanceId, sandbox: &SandboxId) {
        let first = self
            .owners
            .entry(id.clone())
            .or_insert_with(|| sandbox.clone())
            .clone();
        self.require(first == *sandbox, || {
            format!("never-reused: {id} was {first}'s, and is given to {sandbox}")
        });
        let probed = account.machines[id].guest.last_clean_probe.is_some();
        self.require(probed, || {
            format!("blank-until-assigned: {id} is assigned, and never passed the audit")
        });
        let has_failed = self.host(id).is_some_and(|it| it.suspension().is_some());
        self.require(
            self.restored || !(has_failed || self.would_fail(id)),
            || format!("no-failed-host: {id} fails a check, and is handed out"),
        );
        self.require(!self.doomed.contains(id), || {
            format!("{id} is assigned after it was given up")
        });
    }

    /// Whether every audit that could let it into service would find a failure.
    fn would_fail(&self, id: &InstanceId) -> bool {
        self.barred.contains(id) || self.exposed.as_ref().is_some_and(|it| it.contains(id))
    }

    fn check_slot(&mut self, account: &Account, before: Option<&Host>, after: Option<&Host>) {
        let same = before
            .zip(after)
            .filter(|(before, after)| before.launch.launch_key() == after.launch.launch_key());
        if let Some((before, after)) = same {
            return self.check_edge(account, before, after);
        }
        if let Some(host) = after {
            self.intents.insert(host.launch.token.clone());
            self.require(host.state == HostState::Launching || self.restored, || {
                format!("{:?} was adopted", host.instance)
            });
        }
        let Some(host) = before else { return };
        match &host.instance {
            Some(id) => self.require(!account.is_alive(id), || {
                format!("{id} is alive, and its slot was emptied")
            }),
            None => {
                let launched = account.launched_by(&host.launch);
                self.beyond_the_cap
                    .extend(launched.get(host.launch.position() as usize).cloned());
            }
        }
    }

    fn check_edge(&mut self, account: &Account, before: &Host, after: &Host) {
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

        let (defect, probed) = (
            account.machines[id].guest.defect,
            account.machines[id].guest.last_clean_probe,
        );
        if before.is_booting()
            && after.power == Power::On
            && matches!(after.state, HostState::Ready | HostState::Assigned)
        {
            self.require(
                probed.is_some() && probed >= self.starts.get(id).copied(),
                || format!("blank-until-assigned: {id} is in service without an audit"),
            );
            self.require(!self.would_fail(id), || {
                format!("no-failed-host: {id} fails a check, and is in service")
            });
        }
        let now = account.elapsed();
        match after.power {
            Power::Off => self.stops.insert(id.clone(), now),
            Power::Starting if before.power != Power::Starting => {
                self.starts.insert(id.clone(), now)
            }
            _ => None,
        };
        let at_fault = matches!(defect, Some(Defect::Intruder | Defect::HugeReply))
            || self.tampered.contains(id)
            || self.restored;
        if before.state != HostState::Quarantined && after.state == HostState::Quarantined {
            self.require(at_fault, || {
                format!("{id} is healthy, and was quarantined: {:?}", after.reason)
            });
        }
        if after.state == HostState::Retiring {
            self.doomed.insert(id.clone());
        }
        if let (HostState::Assigned | HostState::Quarantined, Some(sandbox)) =
            (before.state, &before.sandbox)
        {
            let promised = self
                .promised
                .get(sandbox)
                .copied()
                .max(before.lifetime.map(|it| it.expires_at));
            let expired = promised.is_some_and(|at| account.now() + self.skew >= at);
            let doomed = expired
                && before
                    .lifetime
                    .is_some_and(|it| it.on_expiry == OnExpiry::Delete);
            let allowed = doomed || at_fault || self.unwanted.contains(sandbox);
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
        let hidden = account.fault_rates.lag >= NEVER_LISTED;
        self.require(!(missed && account.is_alive(id)) || hidden, || {
            format!("{id} is alive, and was taken for gone")
        });
    }

    fn check_launch(&mut self, account: &Account, launch: &Launch, ids: &[InstanceId]) {
        let token = &launch.token;
        if let Some(exposed) = &mut self.exposed {
            exposed.extend(ids.iter().cloned());
        }
        self.require(self.intents.contains(token), || {
            format!("{ids:?} were launched with no intent on record")
        });
        let awaited: BTreeSet<u32> = self
            .slots
            .values()
            .filter(|host| host.launch.token == *token)
            .map(|host| host.launch.position())
            .collect();
        let late = (0..)
            .zip(ids)
            .filter(|(position, _)| !awaited.contains(position));
        self.beyond_the_cap.extend(late.map(|(_, id)| id.clone()));
        let count = account
            .alive()
            .iter()
            .filter(|id| !self.beyond_the_cap.contains(id))
            .count();
        let max = self.max_hosts as usize;
        self.require(count <= max || self.restored, || {
            format!("{count} hosts exist, and pool.max is {max}")
        });
    }

    fn check_termination(&mut self, account: &Account, id: &InstanceId) {
        self.require(self.doomed.contains(id), || {
            format!("{id} is terminated with no irreversible write before it")
        });
        self.require(!self.not_ours.contains(id), || {
            format!("{id} is no host, and is terminated")
        });
        let holds_data = account.machines[id].guest.owner.is_some()
            && self.host(id).is_none_or(|host| host.sandbox.is_none());
        self.require(!(holds_data && account.is_alive(id)), || {
            format!("{id} holds a sandbox's files, and is terminated as blank")
        });
    }

    /// A call may come late, but never without the ledger having asked for it.
    fn check_power(&mut self, power: PowerAction, id: &InstanceId) {
        let asked = if power == PowerAction::Stop {
            &self.stops
        } else {
            &self.starts
        };
        self.require(asked.contains_key(id) || self.restored, || {
            format!("{power:?} of {id}, which nobody asked for")
        });
    }

    fn check_tag(&mut self, id: &InstanceId, tag: &str) {
        let owner = self.owners.get(id).map(SandboxId::to_string);
        self.require(owner.as_deref() == Some(tag), || {
            format!("never-reused: {id} is {owner:?}'s, and is tagged for {tag}")
        });
    }

    fn check_work(&mut self, account: &Account, id: &InstanceId, sandbox: &str) {
        let machine = &account.machines[id];
        let tagged = machine.description.owner() == Some(sandbox);
        let only = machine
            .guest
            .owner
            .as_ref()
            .is_none_or(|user| user == sandbox);
        self.require(tagged && only, || {
            format!(
                "never-reused: a command for {sandbox} reached {id}, which is not tagged as its own"
            )
        });
    }
}
