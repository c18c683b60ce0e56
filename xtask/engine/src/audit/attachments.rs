//! What is attached to the VPCs, the ledger and the bucket, and is no part of any plan.

use onehost_core::audit::survey::{
    Attachment, DhcpOption, Interface, MirrorSession, ResolverRuleAssociation, Vpc, grantees,
};
use onehost_core::model::fault::Class;
use onehost_core::provision::blueprint::{bucket_address, ledger_address};
use onehost_core::provision::resource::ACCOUNT;
use serde_json::Value;

use super::surveyor::{Surveyor, sorted_unique};
use crate::cloud::{OwnBucket, Question, Reply};

fn attachment(kind: &str, id: &str, resource: &str, what: String) -> Attachment {
    Attachment {
        kind: kind.into(),
        id: id.into(),
        resource: resource.into(),
        what,
    }
}

impl Surveyor<'_> {
    /// What sends these VPCs' queries to other servers, or copies their packets.
    pub(crate) async fn network_attachments(&self, vpcs: &[Vpc]) -> Reply<Vec<Attachment>> {
        let mut found = Vec::new();
        for vpc in vpcs {
            if let Some(id) = &vpc.dhcp_options {
                let options: Vec<DhcpOption> = self.all(Question::DhcpOptions(id)).await?;
                for DhcpOption { key, values } in options.iter().filter(|it| !it.is_harmless()) {
                    let what = format!("the DHCP options {id} set {key} to {}", values.join(", "));
                    found.push(attachment("dhcp-options", id, &vpc.id, what));
                }
            }
            let rules: Vec<ResolverRuleAssociation> =
                self.all(Question::ResolverRules(&vpc.id)).await?;
            for ResolverRuleAssociation { id, rule } in rules.iter().filter(|it| !it.is_built_in())
            {
                let what =
                    format!("the Resolver rule {rule} decides where some names are looked up");
                found.push(attachment("resolver-rule", id, &vpc.id, what));
            }
        }
        let sessions: Vec<MirrorSession> = self.all(Question::MirrorSessions).await?;
        let ids = sorted_unique(
            vpcs.iter()
                .filter(|_| !sessions.is_empty())
                .map(|it| it.id.clone()),
        );
        let interfaces: Vec<Interface> = self.ask_in_chunks(&ids, Question::Interfaces).await?;
        for MirrorSession {
            id,
            interface,
            target,
        } in &sessions
        {
            if let Some(source) = interfaces.iter().find(|it| it.id == *interface) {
                let what =
                    format!("the session {id} mirrors the packets of {interface} to {target}");
                found.push(attachment("mirror-session", id, &source.vpc, what));
            }
        }
        Ok(found)
    }

    /// What grants the ledger or the bucket to others, copies them, or lets the ledger forget.
    pub(super) async fn store_attachments(&self) -> Reply<Vec<Attachment>> {
        let Some(config) = self.fleet.map(|it| it.config()) else {
            return Ok(Vec::new());
        };
        let (partition, owner) = (self.identity.partition(), self.identity.account.as_str());
        let table = &ledger_address().aws_name(config);
        let arn = &format!(
            "arn:{partition}:dynamodb:{}:{owner}:table/{table}",
            config.region
        );
        let name = &bucket_address().aws_name(config).replace(ACCOUNT, owner);
        let bucket = OwnBucket { name, owner };
        let (ledger, transfers) = (ledger_address(), bucket_address());
        let mut found = Vec::new();
        for (address, question, preamble) in [
            (
                &ledger,
                Question::TablePolicy(arn),
                "its resource policy grants access to",
            ),
            (
                &ledger,
                Question::TableCopies(table),
                "its items are copied to",
            ),
            (
                &ledger,
                Question::TableDestinations(table),
                "its items are sent to",
            ),
            (
                &ledger,
                Question::TableExpiry(table),
                "its items are deleted by the attribute",
            ),
            (
                &transfers,
                Question::BucketPolicy(bucket),
                "its policy grants access to",
            ),
            (
                &transfers,
                Question::BucketGrantees(bucket),
                "its access list grants access to",
            ),
            (
                &transfers,
                Question::BucketReplicas(bucket),
                "its objects are replicated to",
            ),
        ] {
            let reply = match question {
                Question::TablePolicy(_) | Question::BucketPolicy(_) => {
                    let policies = self.all::<Value>(question).await;
                    policies.map(|all| all.iter().flat_map(grantees).collect())
                }
                _ => self.all::<String>(question).await,
            };
            let items = match reply {
                // `drift` reports a bucket that is missing.
                Err(fault) if fault.class == Class::NotFound && address == &transfers => continue,
                reply => reply?,
            };
            let resource = address.to_string();
            let of = |item| {
                attachment(
                    "attachment",
                    &resource,
                    &resource,
                    format!("{preamble} {item}"),
                )
            };
            found.extend(items.into_iter().map(of));
        }
        Ok(found)
    }
}
