//! The checks that rest on the survey of the account.

mod access;
mod attachments;
mod balancer;
mod endings;
mod groups;
mod history;
mod launch;
mod ledger;
mod network;
mod peering;
mod policy_diff;
mod proxy;
mod request_targets;
mod roles;
mod storage;
mod strangers;
mod templates;
mod trust;

use std::collections::BTreeMap;

pub use self::access::PrincipalAccess;
pub(crate) use self::access::principals_with_access;
pub use self::history::foreign_traces;
pub(crate) use self::history::history_known_since;
pub(super) use self::templates::of_design;
pub use self::trust::open_subjects;
use crate::audit::survey::{Interface, Survey};
use crate::audit::{Evidence, HostEvidence, HostPhase, Intended, Judgement, Mode, Note, Seen};
use crate::model::checks::{Check, Origin};
use crate::model::config::Config;
use crate::model::ids::InstanceId;
use crate::model::instance::Instance;

/// Why a check could not go on. It ends as `unknown`.
type Gap = String;

pub(super) fn judge(evidence: &Evidence, access: &Result<Vec<PrincipalAccess>, Gap>) -> Vec<Note> {
    let hosts: Vec<_> = (evidence.phases().filter(|(_, it)| *it != HostPhase::Gone)).collect();
    let mut notes = Vec::new();
    // Selecting nothing is no pass, and has nothing around it to judge.
    if evidence.subject.mode() == Mode::Selection && hosts.is_empty() {
        let judgement = Judgement::unknown("no instance matches the selection");
        let checks = super::required(evidence);
        return checks
            .map(|check| Note::new(check, evidence.subject.name(), judgement.clone()))
            .collect();
    }
    for check in super::required(evidence) {
        let mut run = CheckRun {
            evidence,
            survey: &evidence.survey,
            hosts: &hosts,
            check,
            notes: &mut notes,
        };
        let ran = match check {
            Check::LedgerComplete => ledger::complete(&mut run),
            Check::TagsAgree => ledger::tags_agree(&mut run),
            Check::HostsEndOnTime => endings::on_time(&mut run),
            Check::NoLeftovers => endings::no_leftovers(&mut run),
            Check::NoInterception => attachments::no_interception(&mut run),
            Check::PrivateStores => attachments::private_stores(&mut run),
            Check::Imdsv2 => templates::imdsv2(&mut run),
            Check::NoPublicAddress => network::no_public_address(&mut run),
            Check::SecurityGroups => groups::of_hosts(&mut run),
            Check::DefaultSecurityGroup => groups::default(&mut run),
            Check::Routes => network::routes(&mut run),
            Check::Endpoints => network::endpoints(&mut run),
            Check::EgressProxy => proxy::judge(&mut run),
            Check::FlowLogs => network::flow_logs(&mut run),
            Check::EncryptedDisks => storage::encrypted(&mut run),
            Check::NothingShared => storage::nothing_shared(&mut run),
            Check::NoPromotion => storage::no_promotion(&mut run),
            Check::ImageAge => storage::image_age(&mut run),
            Check::UserData => launch::user_data(&mut run),
            Check::Documents => launch::documents(&mut run),
            Check::RolePolicies => roles::policies(&mut run),
            Check::DefaultHostManagement => roles::default_host_management(&mut run),
            Check::WhoCanGetIn => access::judge(&mut run, access),
            Check::NoForeignAccess => history::no_foreign_access(&mut run),
            _ => Ok(()),
        };
        if let Err(gap) = ran {
            run.note(evidence.subject.name(), Judgement::unknown(gap));
        }
    }
    notes
}

/// One check, under way.
struct CheckRun<'a, 'n> {
    evidence: &'a Evidence,
    survey: &'a Survey,
    /// The hosts that have not gone.
    hosts: &'a [(&'a HostEvidence, HostPhase)],
    check: Check,
    notes: &'n mut Vec<Note>,
}

impl<'a> CheckRun<'a, '_> {
    fn note(&mut self, resource: impl Into<String>, judgement: Judgement) {
        self.notes.push(Note::new(self.check, resource, judgement));
    }

    fn note_from(&mut self, origin: Option<Origin>, resource: &str, judgement: Judgement) {
        let note = Note::new(self.check, resource, judgement);
        self.notes.push(Note { origin, ..note });
    }

    /// A host, with the sandbox that had it if it has gone.
    fn host_in_words(&self, instance: &str) -> String {
        match self.survey.former_owners.get(instance) {
            Some(owner) => format!("{instance}, which was the host of {owner}"),
            None => instance.to_owned(),
        }
    }

    /// A failure for each fault, or the pass if there is none.
    fn conclude(&mut self, resource: &str, faults: Vec<String>, pass: impl Into<String>) {
        for judgement in conclusion(faults, pass) {
            self.note(resource, judgement);
        }
    }

    fn is_fleet(&self) -> bool {
        self.evidence.subject.mode() == Mode::Fleet
    }

    fn fleet(&self) -> Result<(&'a Config, &'a Intended), Gap> {
        let Evidence {
            config, intended, ..
        } = self.evidence;
        (config.as_ref().zip(intended.as_ref()))
            .ok_or_else(|| "the evidence does not say what the fleet should be".into())
    }

    fn config(&self) -> Result<&'a Config, Gap> {
        self.fleet().map(|(config, _)| config)
    }

    fn intended(&self) -> Result<&'a Intended, Gap> {
        self.fleet().map(|(_, intended)| intended)
    }

    /// The ids of the VPCs that hosts stand in, or would.
    fn vpcs(&self) -> Result<Vec<&'a str>, Gap> {
        let vpcs = read("the VPCs", &self.survey.vpcs)?;
        match vpcs.is_empty() {
            true => Err("no VPC was found".into()),
            false => Ok(vpcs.iter().map(|vpc| vpc.id.as_str()).collect()),
        }
    }

    fn instances(&self) -> impl Iterator<Item = &'a Instance> + use<'a> {
        (self.hosts.iter().filter_map(|(host, _)| host.listed())).filter(|it| it.is_alive())
    }

    /// Judges each host that EC2 lists as alive. `Err` from `judge` says what EC2 does not show of
    /// that host, which is `deferred` if the host is, and else `unknown`.
    fn each_host(
        &mut self,
        mut judge: impl FnMut(&'a HostEvidence, &'a Instance) -> Result<Vec<Judgement>, Gap>,
    ) {
        for (host, phase) in self.hosts {
            let judged = match (host.listed().filter(|it| it.is_alive()), phase) {
                (Some(instance), _) => judge(host, instance),
                (None, HostPhase::Unexplained(why)) => Err(why.clone()),
                (None, _) => Err("EC2 does not list it".into()),
            };
            let judgements = judged.unwrap_or_else(|missing| match phase {
                HostPhase::Deferred(why) => vec![Judgement::deferred(why)],
                _ => vec![Judgement::unknown(missing)],
            });
            let name = host.name();
            for judgement in judgements {
                self.note(&name, judgement);
            }
        }
    }

    fn interfaces(&self) -> Result<BTreeMap<&'a InstanceId, Vec<&'a Interface>>, Gap> {
        let mut attached: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for interface in read("the network interfaces", &self.survey.interfaces)? {
            if let Some(instance) = &interface.instance {
                attached.entry(instance).or_default().push(interface);
            }
        }
        Ok(attached)
    }
}

fn read<'a, T>(what: &str, seen: &'a Seen<T>) -> Result<&'a T, Gap> {
    seen.get()
        .map_err(|gap| format!("{what} could not be read: {gap}"))
}

fn conclusion(faults: Vec<String>, pass: impl Into<String>) -> Vec<Judgement> {
    match faults.is_empty() {
        true => vec![Judgement::pass(pass)],
        false => faults.into_iter().map(Judgement::fail).collect(),
    }
}
