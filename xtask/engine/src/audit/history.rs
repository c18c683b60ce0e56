//! What Systems Manager has done to the fleet's instances.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use onehost_core::audit::survey::{CommandRun, Document, History, SsmSession};
use onehost_core::audit::{Evidence, HostPhase, Seen};
use onehost_core::model::fault::Class;
use onehost_core::model::ids::InstanceId;
use onehost_core::pool::review::REVIEW_OVERLAP;
use onehost_core::provision::documents::DocumentKind;

use super::surveyor::{Surveyor, sorted_unique};
use crate::Result;
use crate::cloud::Question;

/// How long Systems Manager keeps its history.
const RETENTION: SignedDuration = SignedDuration::from_hours(30 * 24);

/// How far back the history is searched.
#[derive(Clone, Copy)]
pub(super) struct HistoryScope {
    commands: Timestamp,
    sessions: Timestamp,
    /// For hosts that have gone.
    former_hosts: Timestamp,
    sessions_only: bool,
}

impl HistoryScope {
    /// An audit reads `audit.history_hours`, and whatever the pool has not reviewed since the oldest host was launched.
    pub(super) fn of_audit(evidence: &Evidence, sessions_only: bool) -> Self {
        let (now, window) = (evidence.started_at, window(evidence));
        let reviewed = evidence.review.get().ok().and_then(|it| it.at);
        let records = evidence.hosts.iter().filter_map(|it| it.record());
        let oldest = records.map(|it| it.launch.at).min();
        let unread = (reviewed.zip(oldest)).map(|(at, oldest)| at.max(oldest) - REVIEW_OVERLAP);
        Self {
            commands: unread.map_or(window, |it| it.clamp(now - RETENTION, window)),
            sessions: now - RETENTION,
            former_hosts: window,
            sessions_only,
        }
    }

    /// A review goes on from where the last one stopped.
    pub(super) fn of_review(evidence: &Evidence) -> Self {
        let now = evidence.started_at;
        let reviewed = evidence.review.get().ok().and_then(|it| it.at);
        let since = reviewed.map(|at| (at.min(now) - REVIEW_OVERLAP).max(now - RETENTION));
        Self {
            commands: since.unwrap_or(window(evidence)),
            sessions: since.unwrap_or(now - RETENTION),
            former_hosts: Timestamp::MAX,
            sessions_only: false,
        }
    }
}

fn window(evidence: &Evidence) -> Timestamp {
    let hours = (evidence.config.as_ref()).map_or(0, |it| it.audit.history_hours);
    evidence.started_at - SignedDuration::from_hours(hours.into()).min(RETENTION)
}

impl Surveyor<'_> {
    /// The commands and sessions on the hosts, on `services`, and on former hosts that had a sandbox.
    pub(super) async fn history(
        &self,
        evidence: &Evidence,
        services: &[InstanceId],
        documents: &Seen<Vec<Document>>,
        scope: HistoryScope,
    ) -> History {
        let hosts = evidence.phases().filter(|(_, it)| *it != HostPhase::Gone);
        let present: BTreeSet<&str> = (hosts.filter_map(|(host, _)| host.id.as_ref()))
            .chain(services)
            .map(InstanceId::as_str)
            .collect();
        let commands = async {
            match scope.sessions_only {
                true => Seen::Gap("the reader's role cannot list them".into()),
                false => self
                    .commands(evidence, &present, documents, scope)
                    .await
                    .into(),
            }
        };
        let (commands, sessions) = futures::join!(commands, self.sessions(&present, scope));
        History {
            since: scope.commands,
            sessions_only: scope.sessions_only,
            commands,
            sessions: sessions.into(),
        }
    }

    /// The latest run of each version of each document on each instance, and the latest of those that are in doubt.
    async fn commands(
        &self,
        evidence: &Evidence,
        present: &BTreeSet<&str>,
        documents: &Seen<Vec<Document>>,
        scope: HistoryScope,
    ) -> Result<Vec<CommandRun>> {
        let mut runs: Vec<CommandRun> = self.all(Question::CommandsSince(scope.commands)).await?;
        let named = |kind: DocumentKind| evidence.config.as_ref().map(|it| kind.aws_name(it));
        let [probe, tend, exec, agent] = DocumentKind::FOR_HOSTS.map(named);
        let default_of = |run: &CommandRun| {
            let mut own = documents.get().into_iter().flatten();
            own.find(|it| it.name == run.document).map(|it| &it.version)
        };
        // Most of the history is the pool's audits of hosts that have gone.
        runs.retain(|run| {
            let is_audit = [&probe, &tend]
                .iter()
                .any(|it| it.as_ref() == Some(&run.document))
                && default_of(run) == Some(&run.version);
            present.contains(run.instance.as_str())
                || (run.at >= Some(scope.former_hosts) && !is_audit)
        });
        let is_exec = |run: &CommandRun| exec.as_ref() == Some(&run.document);
        let asked = sorted_unique(
            (runs
                .iter()
                .filter(|it| is_exec(it) || !present.contains(it.instance.as_str())))
            .map(|it| it.instance.clone()),
        );
        let owners = self.owners(asked.iter()).await?;
        runs.retain(|it| {
            present.contains(it.instance.as_str()) || owners.contains_key(&it.instance)
        });

        runs.sort_by(|a, b| (a.at, &a.id).cmp(&(b.at, &b.id)));
        runs.dedup_by(|a, b| (&a.id, &a.instance) == (&b.id, &b.instance));
        let execs = Vec::from_iter(runs.iter_mut().filter(|it| is_exec(it)));
        self.check_signatures(evidence, execs, &owners).await?;
        let starts = runs
            .iter_mut()
            .filter(|it| agent.as_ref() == Some(&it.document));
        self.check_agent_signatures(starts.collect()).await?;
        let key = |it: &CommandRun| {
            (
                it.instance.clone(),
                it.document.clone(),
                it.version.clone(),
                (it.unsigned, it.unverifiable),
            )
        };
        runs.sort_by_cached_key(|run| (key(run), std::cmp::Reverse(run.at)));
        runs.dedup_by_key(|run| key(run));

        let mut contents = BTreeMap::new();
        for run in &mut runs {
            let is_number = run.version.parse::<u32>().is_ok();
            if !is_number || default_of(run).is_none_or(|it| *it == run.version) {
                continue;
            }
            let (name, version) = (run.document.as_str(), run.version.as_str());
            let key = (name.to_owned(), version.to_owned());
            if !contents.contains_key(&key) {
                let content = match self
                    .one::<Document>(Question::Document { name, version })
                    .await
                {
                    Ok(document) => Some(document.content),
                    Err(fault)
                        if fault.class == Class::NotFound
                            || fault.code == "InvalidDocumentVersion" =>
                    {
                        None
                    }
                    Err(fault) => return Err(fault.into()),
                };
                contents.insert(key.clone(), content);
            }
            run.content = contents[&key].clone();
        }
        Ok(runs)
    }

    async fn sessions(
        &self,
        present: &BTreeSet<&str>,
        scope: HistoryScope,
    ) -> Result<Vec<SsmSession>> {
        // The open ones first, so that one which ends in between is in the second list.
        let mut sessions: Vec<SsmSession> = self.all(Question::OpenSessions).await?;
        sessions.extend(self.all(Question::SessionsSince(scope.sessions)).await?);
        let is_present = |it: &SsmSession| present.contains(it.instance.as_str());
        sessions.retain(|it| is_present(it) || it.at >= Some(scope.former_hosts));
        let gone = sorted_unique(
            sessions
                .iter()
                .filter(|it| !is_present(it))
                .map(|it| it.instance.clone()),
        );
        let former = self.owners(gone.iter()).await?;
        sessions.retain(|it| is_present(it) || former.contains_key(&it.instance));
        sessions.sort_by(|a, b| a.id.cmp(&b.id));
        sessions.dedup_by(|a, b| a.id == b.id);
        Ok(sessions)
    }
}
