//! The account's principals, and the organisation that it is in.

use std::collections::BTreeMap;

use onehost_core::audit::survey::{Directory, Principal, PrincipalKind, Survey};
use onehost_core::audit::{Evidence, Seen};
use serde_json::Value;

use super::surveyor::{Surveyor, buffered, existing, sorted_unique};
use crate::cloud::{DirectoryEntry, Question, Reply};

impl Surveyor<'_> {
    /// A survey that has only the IAM parts.
    pub(super) async fn access(&self, evidence: &Evidence) -> Survey {
        let default_role = self.optional(Question::DefaultHostRole).await;
        let profiles =
            sorted_unique(existing(&evidence.hosts).filter_map(|it| it.profile.as_ref()));
        // A review judges only the fleet's roles, and those that hosts have.
        let matters = |role: &Principal| {
            let own = evidence.intended.as_ref().map(|it| &it.roles);
            let default = default_role
                .iter()
                .flatten()
                .flat_map(|it| it.rsplit('/').next());
            own.is_some_and(|it| it.contains_key(&role.name))
                || default
                    .into_iter()
                    .any(|it| it.eq_ignore_ascii_case(&role.name))
                || role.profiles.iter().any(|it| profiles.contains(&it))
        };
        let (directory, management_account) = match self.is_review {
            true => (
                self.directory(Question::Roles, matters).await,
                Seen::default(),
            ),
            false => futures::join!(self.directory(Question::Directory, |_| true), async {
                self.optional(Question::ManagementAccount).await.into()
            }),
        };
        Survey {
            directory: directory.into(),
            default_host_role: default_role.into(),
            management_account,
            ..Survey::default()
        }
    }

    /// The answer to a question that has one text or none.
    pub(crate) async fn optional(&self, question: Question<'_>) -> Reply<Option<String>> {
        Ok(self.all(question).await?.pop())
    }

    /// The ARN of every role.
    pub(crate) async fn role_arns(&self) -> Reply<Vec<String>> {
        let principals = self.directory(Question::Roles, |_| false).await?.principals;
        let roles = principals
            .into_iter()
            .filter(|it| it.kind == PrincipalKind::Role);
        Ok(roles.map(|it| it.arn).collect())
    }

    /// The principals that `listing` gives, with the managed policies of those that `matter`.
    async fn directory(
        &self,
        listing: Question<'_>,
        matters: impl Fn(&Principal) -> bool,
    ) -> Reply<Directory> {
        let (mut principals, mut listed) = (Vec::new(), BTreeMap::new());
        for entry in self.all(listing).await? {
            match entry {
                DirectoryEntry::Principal(principal) => principals.push(principal),
                DirectoryEntry::Policy(arn, policy) => drop(listed.insert(arn, policy)),
            }
        }
        principals.sort_by(|a, b| a.arn.cmp(&b.arn));
        let mut in_use = Vec::new();
        for principal in principals.iter().filter(|it| matters(it)) {
            in_use.extend(
                principal
                    .attached
                    .iter()
                    .chain(&principal.boundary)
                    .cloned(),
            );
        }
        let read = sorted_unique(in_use).into_iter().map(|arn| {
            let listed = listed.remove(&arn);
            async move {
                let policy = match listed {
                    Some(policy) => Seen::Value(policy),
                    None => self.policy(&arn).await.into(),
                };
                (arn, policy)
            }
        });
        let managed = buffered(read).await.into_iter().collect();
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
}
