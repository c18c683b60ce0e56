//! The checks that rest on the survey of the account.

mod entrants;
mod exposure;
mod groups;
mod history;
mod launch;
mod ledger;
mod previews;
mod roles;
mod storage;
mod templates;
mod trust;

use std::collections::BTreeMap;

pub(super) use self::entrants::entrants;
pub(super) use self::templates::of_design;
use super::{
    Evidence, HostEvidence, Intended, Judged, Mode, Note, PrincipalAccess, Seen, Standing, Status,
};
use crate::audit::survey::{Interface, Survey};
use crate::model::checks::Check;
use crate::model::config::Config;
use crate::model::ids::InstanceId;
use crate::model::instance::Instance;

/// Why a check could not go on. It ends as `unknown`.
type Gap = String;

pub(super) fn judge(
    evidence: &Evidence,
    entrants: &Result<Vec<PrincipalAccess>, Gap>,
) -> Vec<Note> {
    let hosts: Vec<_> = (evidence.standings().filter(|(_, it)| *it != Standing::Gone)).collect();
    let mut notes = Vec::new();
    // Selecting nothing is no pass, and has nothing around it to judge.
    if evidence.subject.mode() == Mode::Selection && hosts.is_empty() {
        let judged = (
            Status::Unknown,
            "no instance matches the selection".to_owned(),
        );
        let checks = super::coverage::checks(evidence);
        return checks
            .map(|check| Note::new(check, evidence.subject.name(), judged.clone()))
            .collect();
    }
    for check in super::coverage::checks(evidence) {
        let mut audit = Audit {
            evidence,
            survey: &evidence.survey,
            hosts: &hosts,
            check,
            notes: &mut notes,
        };
        let ran = match check {
            Check::LedgerComplete => ledger::complete(&mut audit),
            Check::TagsAgree => ledger::tags_agree(&mut audit),
            Check::Imdsv2 => templates::imdsv2(&mut audit),
            Check::NoPublicAddress => exposure::no_public_address(&mut audit),
            Check::SecurityGroups => groups::of_hosts(&mut audit),
            Check::DefaultSecurityGroup => groups::default(&mut audit),
            Check::Routes => exposure::routes(&mut audit),
            Check::Endpoints => exposure::endpoints(&mut audit),
            Check::FlowLogs => exposure::flow_logs(&mut audit),
            Check::EncryptedDisks => storage::encrypted(&mut audit),
            Check::NothingShared => storage::nothing_shared(&mut audit),
            Check::NoPromotion => storage::no_promotion(&mut audit),
            Check::ImageAge => storage::image_age(&mut audit),
            Check::UserData => launch::user_data(&mut audit),
            Check::Documents => launch::documents(&mut audit),
            Check::RolePolicies => roles::policies(&mut audit),
            Check::DefaultHostManagement => roles::default_host_management(&mut audit),
            Check::WhoCanGetIn => entrants::judge(&mut audit, entrants),
            Check::NoForeignAccess => history::no_foreign_access(&mut audit),
            _ => Ok(()),
        };
        if let Err(gap) = ran {
            audit.note(evidence.subject.name(), (Status::Unknown, gap));
        }
    }
    notes
}

/// One check, under way.
struct Audit<'a, 'n> {
    evidence: &'a Evidence,
    survey: &'a Survey,
    /// Those that have not gone.
    hosts: &'a [(&'a HostEvidence, Standing)],
    check: Check,
    notes: &'n mut Vec<Note>,
}

impl<'a> Audit<'a, '_> {
    fn note(&mut self, resource: impl Into<String>, judged: Judged) {
        self.notes.push(Note::new(self.check, resource, judged));
    }

    /// A failure for each fault, or the pass if there is none.
    fn conclude(&mut self, resource: &str, faults: Vec<String>, pass: impl Into<String>) {
        for judged in conclusion(faults, pass) {
            self.note(resource, judged);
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
    /// that host, which a host in motion is excused for.
    fn each_host(
        &mut self,
        mut judge: impl FnMut(&'a HostEvidence, &'a Instance) -> Result<Vec<Judged>, Gap>,
    ) {
        for (host, standing) in self.hosts {
            let judged = match (host.listed().filter(|it| it.is_alive()), standing) {
                (Some(instance), _) => judge(host, instance),
                (None, Standing::Unexplained(why)) => Err(why.clone()),
                (None, _) => Err("EC2 does not list it".into()),
            };
            let judged = judged.unwrap_or_else(|missing| match standing {
                Standing::InMotion(why) => vec![(Status::Deferred, why.clone())],
                _ => vec![(Status::Unknown, missing)],
            });
            let name = host.name();
            for judged in judged {
                self.note(&name, judged);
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

fn conclusion(faults: Vec<String>, pass: impl Into<String>) -> Vec<Judged> {
    match faults.is_empty() {
        true => vec![(Status::Pass, pass.into())],
        false => faults
            .into_iter()
            .map(|fault| (Status::Fail, fault))
            .collect(),
    }
}
