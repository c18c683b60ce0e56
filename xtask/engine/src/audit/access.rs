//! The account's principals, and what Systems Manager has done to the hosts.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use onehost_core::audit::survey::{CommandRun, Directory, Document, History, SsmSession, Survey};
use onehost_core::audit::{Evidence, HostPhase, Seen};
use serde_json::Value;

use super::surveyor::{Surveyor, each, sorted};
use crate::cloud::{DirectoryEntry, Question, Reply};

impl Surveyor<'_> {
    /// A survey that has only the IAM parts.
    pub(super) async fn access(&self) -> Survey {
        let (directory, default_role) = futures::join!(
            self.directory(),
            self.all::<String>(Question::DefaultHostRole)
        );
        Survey {
            directory: directory.into(),
            default_host_role: default_role.map(|mut roles| roles.pop()).into(),
            ..Survey::default()
        }
    }

    async fn directory(&self) -> Reply<Directory> {
        let (mut principals, mut listed) = (Vec::new(), BTreeMap::new());
        for entry in self.all(Question::Directory).await? {
            match entry {
                DirectoryEntry::Principal(principal) => principals.push(principal),
                DirectoryEntry::Policy(arn, policy) => drop(listed.insert(arn, policy)),
            }
        }
        principals.sort_by(|a, b| a.arn.cmp(&b.arn));
        let in_use = principals
            .iter()
            .flat_map(|it| it.attached.iter().chain(&it.boundary));
        let read = sorted(in_use.cloned()).into_iter().map(|arn| {
            let listed = listed.remove(&arn);
            async move {
                let policy = match listed {
                    Some(policy) => Seen::Value(policy),
                    None => self.policy(&arn).await.into(),
                };
                (arn, policy)
            }
        });
        let managed = each(read).await.into_iter().collect();
        Ok(Directory {
            principals,
            managed,
        })
    }

    /// Reads a managed policy that the listing lacks: one of AWS's own that is only a boundary, or one that was
    /// attached meanwhile.
    async fn policy(&self, arn: &str) -> Reply<Value> {
        let version: String = self.one(Question::DefaultVersion(arn)).await?;
        let version = &version;
        self.one(Question::Policy { arn, version }).await
    }

    /// The commands and sessions on the hosts, and on former hosts that had a sandbox.
    pub(super) async fn history(
        &self,
        evidence: &Evidence,
        documents: &Seen<Vec<Document>>,
        since: Timestamp,
    ) -> History {
        let ids: BTreeSet<&str> = (evidence.phases().filter(|(_, it)| *it != HostPhase::Gone))
            .filter_map(|(host, _)| Some(host.id.as_ref()?.as_str()))
            .collect();
        let commands = async {
            let mut runs: Vec<CommandRun> = self.all(Question::CommandsSince(since)).await?;
            let is_ours =
                (evidence.config.as_ref()).map(|it| CommandRun::is_onehosts(it, documents));
            let others = runs.iter().filter(|run| {
                !ids.contains(run.instance.as_str()) && !is_ours.as_ref().is_some_and(|it| it(run))
            });
            let former = self.owners(others.map(|run| &run.instance)).await?;
            runs.retain(|run| {
                ids.contains(run.instance.as_str()) || former.contains_key(&run.instance)
            });
            let key = |run: &CommandRun| {
                (
                    run.instance.clone(),
                    run.document.clone(),
                    run.version.clone(),
                )
            };
            runs.sort_by_cached_key(|run| (key(run), std::cmp::Reverse(run.at)));
            runs.dedup_by_key(|run| key(run));
            crate::Result::Ok(runs)
        };
        // The open ones first, so that one which ends in between is in the second list.
        let sessions = async {
            let mut sessions: Vec<SsmSession> = self.all(Question::OpenSessions).await?;
            sessions.extend(self.all(Question::SessionsSince(since)).await?);
            let former = self
                .owners(
                    sessions
                        .iter()
                        .map(|it| &it.instance)
                        .filter(|id| !ids.contains(id.as_str())),
                )
                .await?;
            sessions.retain(|it| {
                ids.contains(it.instance.as_str()) || former.contains_key(&it.instance)
            });
            sessions.sort_by(|a, b| a.id.cmp(&b.id));
            sessions.dedup_by(|a, b| a.id == b.id);
            crate::Result::Ok(sessions)
        };
        let (commands, sessions) = futures::join!(commands, sessions);
        History {
            since,
            commands: commands.into(),
            sessions: sessions.into(),
        }
    }
}
