//! Each question of an audit, answered from the state that every other request sees.

use async_trait::async_trait;
use onehost_core::audit::survey::{Fingerprint, PrincipalKind};
use onehost_core::model::ids::{ImageId, InstanceId};
use onehost_core::provision::account::Found;
use onehost_core::provision::resource::{DnsAssociation, Kind, Spec};
use onehost_engine::cloud::{
    Answer, Association, DirectoryEntry, Inspector, Page, Probe, Question, Reply,
};

use super::network::GATEWAY_PREFIX_LIST;
use super::surveyed::{directory, document, images, runs, snapshots, template};
use super::{Extras, Resources, actions, part_id};
use crate::faults::refusal;
use crate::{ACCOUNT_ID, Account, Connection};

/// The work of answering. It owns what the question borrows, since a request can outlive its sender.
type Answering = Box<dyn FnOnce(&Account) -> Reply<Vec<Answer>> + Send>;

/// A question whose answer is a list, about `subject`, which the request may not find.
fn about<S, T, I>(
    action: &'static str,
    subject: &S,
    answer: impl FnOnce(&Account, &S) -> Result<I, &'static str> + Send + 'static,
) -> (&'static str, Answering)
where
    S: ToOwned + ?Sized,
    S::Owned: Send + 'static,
    T: Into<Answer>,
    I: IntoIterator<Item = T>,
{
    let subject = subject.to_owned();
    let answering =
        move |account: &Account| match answer(account, std::borrow::Borrow::borrow(&subject)) {
            Ok(items) => Ok(items.into_iter().map(Into::into).collect()),
            Err(code) => Err(refusal(action, 400, code, "It does not exist")),
        };
    (action, Box::new(answering))
}

/// A question about one resource.
fn about_resource<T: Into<Answer>>(
    action: &'static str,
    kind: Kind,
    id: &str,
    answer: impl FnOnce(&Found) -> Vec<T> + Send + 'static,
) -> (&'static str, Answering) {
    about(action, id, move |account, id| {
        let found = account.resources.get(kind, id);
        found.map(answer).ok_or(actions::of(kind).not_found)
    })
}

/// A listing of the network, by the ids of VPCs or groups.
fn listing<T: Into<Answer> + 'static>(
    action: &'static str,
    ids: &[String],
    list: fn(&Resources, &[String]) -> Vec<T>,
) -> (&'static str, Answering) {
    assert!(
        (1..=200).contains(&ids.len()),
        "a filter has 1 to 200 values"
    );
    about(action, ids, move |account, ids| {
        Ok(list(&account.resources, ids))
    })
}

fn active_peerings(requested: bool, vpcs: &[String]) -> (&'static str, Answering) {
    about(
        "ec2:DescribeVpcPeeringConnections",
        vpcs,
        move |account, vpcs| {
            let all = account.resources.peerings(requested, vpcs);
            Ok(Vec::from_iter(
                all.filter_map(|(it, active)| active.then_some(it)),
            ))
        },
    )
}

fn associations<'a>(
    account: &'a Account,
    vpc: &'a str,
) -> impl Iterator<Item = &'a DnsAssociation> {
    (account.resources.of_kind(Kind::DnsAssociation)).filter_map(move |it| match &it.spec {
        Spec::DnsAssociation(it) if it.vpc == vpc => Some(it),
        _ => None,
    })
}

/// A question about what onehost never makes.
fn extra<T: Into<Answer> + 'static, I: IntoIterator<Item = T> + 'static>(
    action: &'static str,
    read: fn(&Extras) -> I,
) -> (&'static str, Answering) {
    about(action, &(), move |account, ()| {
        Ok(read(&account.resources.extras))
    })
}

/// The action that the real adapter sends for a question, and its answer.
fn prepare(question: Question<'_>) -> (&'static str, Answering) {
    use Question as Q;
    match question {
        Q::Vpcs(ids) => listing("ec2:DescribeVpcs", ids, Resources::survey_vpcs),
        Q::Subnets(ids) => listing("ec2:DescribeSubnets", ids, Resources::survey_subnets),
        Q::RouteTables(ids) => listing(
            "ec2:DescribeRouteTables",
            ids,
            Resources::survey_route_tables,
        ),
        Q::NetworkAcls(ids) => listing("ec2:DescribeNetworkAcls", ids, Resources::survey_acls),
        Q::Groups(ids) => listing("ec2:DescribeSecurityGroups", ids, Resources::survey_groups),
        Q::Rules(ids) => listing(
            "ec2:DescribeSecurityGroupRules",
            ids,
            Resources::survey_rules,
        ),
        Q::Endpoints(ids) => listing("ec2:DescribeVpcEndpoints", ids, Resources::survey_endpoints),
        Q::FlowLogs(ids) => listing("ec2:DescribeFlowLogs", ids, Resources::survey_flow_logs),
        Q::Interfaces(vpcs) => about("ec2:DescribeNetworkInterfaces", vpcs, |account, vpcs| {
            let mut interfaces = account.interfaces();
            interfaces.retain(|it| vpcs.contains(&it.vpc));
            Ok(interfaces)
        }),
        Q::RequestedPeerings(vpcs) => active_peerings(true, vpcs),
        Q::AcceptedPeerings(vpcs) => active_peerings(false, vpcs),
        Q::PrefixList(id) => about("ec2:GetManagedPrefixListEntries", id, |_, id| {
            let (known, range) = GATEWAY_PREFIX_LIST;
            (id == known)
                .then(|| [range.to_owned()])
                .ok_or("InvalidPrefixListID.NotFound")
        }),
        Q::DhcpOptions(id) => about("ec2:DescribeDhcpOptions", id, |account, id| {
            let mut changed = account.resources.extras.dhcp_options.iter();
            let its = changed.find(|(vpc, _)| part_id("dopt", vpc) == id);
            Ok(its.map(|it| it.1.clone()).unwrap_or_default())
        }),
        Q::MirrorSessions => extra("ec2:DescribeTrafficMirrorSessions", |it| {
            it.mirror_sessions.clone()
        }),
        Q::ResolverRules(vpc) => about(
            "route53resolver:ListResolverRuleAssociations",
            vpc,
            |account, vpc| {
                Ok(account
                    .resources
                    .extras
                    .resolver_rules
                    .get(vpc)
                    .cloned()
                    .unwrap_or_default())
            },
        ),

        Q::DnsSupport(vpc) => about_resource("ec2:DescribeVpcAttribute", Kind::Vpc, vpc, |it| {
            vec![matches!(&it.spec, Spec::Vpc(it) if it.dns_support)]
        }),
        Q::DnsFailOpen(vpc) => about("route53resolver:GetFirewallConfig", vpc, |account, vpc| {
            Ok([associations(account, vpc).any(|it| it.fail_open)])
        }),
        Q::DnsAssociations(vpc) => about(
            actions::of(Kind::DnsAssociation).list,
            vpc,
            |account, vpc| {
                Ok(Vec::from_iter(associations(account, vpc).map(|it| {
                    Association {
                        priority: it.priority,
                        group: it.rule_group.clone(),
                    }
                })))
            },
        ),
        Q::DnsRules(id) => about_resource(
            "route53resolver:ListFirewallRules",
            Kind::DnsRuleGroup,
            id,
            |it| match &it.spec {
                Spec::DnsRuleGroup(group) => group.rules.clone(),
                _ => Vec::new(),
            },
        ),
        Q::Domains(id) => about_resource(
            "route53resolver:ListFirewallDomains",
            Kind::DnsDomainList,
            id,
            |it| match &it.spec {
                Spec::DnsDomainList(list) => list.domains.clone(),
                _ => Vec::new(),
            },
        ),

        Q::Template { id, version } => {
            let version = version.to_owned();
            about(
                "ec2:DescribeLaunchTemplateVersions",
                id,
                move |account, id| {
                    let template = template(&account.resources, id, &version);
                    Ok([template.ok_or("InvalidLaunchTemplateId.NotFound")?])
                },
            )
        }
        Q::Volumes(ids) => about("ec2:DescribeVolumes", ids, |account, ids| {
            let is_asked = |id: &InstanceId| ids.contains(&id.to_string());
            let volumes = account.volumes.values();
            Ok(Vec::from_iter(
                volumes
                    .filter(|it| it.instances.iter().any(is_asked))
                    .cloned(),
            ))
        }),
        Q::VolumesById(ids) => about("ec2:DescribeVolumes", ids, |account, ids| {
            Ok(Vec::from_iter(
                ids.iter().filter_map(|id| account.volumes.get(id)).cloned(),
            ))
        }),
        Q::AllVolumes => about("ec2:DescribeVolumes", &(), |account, ()| {
            Ok(Vec::from_iter(account.volumes.values().cloned()))
        }),
        Q::RetainedVolumes(id) => {
            let id = id.map(str::to_owned);
            about("ec2:ListVolumesInRecycleBin", &id, |account, id| {
                let kept = account.recycle_bin.iter().flatten();
                let found = Vec::from_iter(
                    kept.filter(|it| id.as_ref().is_none_or(|id| id == *it))
                        .cloned(),
                );
                match id.is_some() && found.is_empty() {
                    true => Err("InvalidVolume.NotFound"),
                    false => Ok(found),
                }
            })
        }
        Q::LooseVolumes(fleet) => about("ec2:DescribeVolumes", fleet, |account, fleet| {
            let loose = account
                .volumes
                .values()
                .filter(|it| it.instances.is_empty());
            Ok(Vec::from_iter(
                loose
                    .filter(|it| it.fleet.as_deref() == Some(fleet))
                    .cloned(),
            ))
        }),
        Q::OwnSnapshots => about("ec2:DescribeSnapshots", &(), |account, ()| {
            Ok(snapshots(account, |_| true))
        }),
        Q::OwnImages => about("ec2:DescribeImages", ACCOUNT_ID, |account, owner| {
            Ok(images(account, |it| it.owner == owner))
        }),
        Q::Images(ids) => about("ec2:DescribeImages", ids, |account, ids| {
            Ok(images(account, |it| ids.contains(&it.id)))
        }),
        Q::Snapshots(ids) => about("ec2:DescribeSnapshots", ids, |account, ids| {
            Ok(snapshots(account, |it| ids.contains(&it.id)))
        }),
        Q::SnapshotsOfVolumes(ids) => about("ec2:DescribeSnapshots", ids, |account, ids| {
            Ok(snapshots(account, |it| {
                it.volume.iter().any(|id| ids.contains(id))
            }))
        }),
        Q::ImageSharing(id) => about("ec2:DescribeImageAttribute", id, |account, id| {
            let image = id
                .parse()
                .ok()
                .and_then(|id: ImageId| account.images.get(&id));
            Ok(image.ok_or("InvalidAMIID.NotFound")?.shared_with.clone())
        }),
        Q::SnapshotSharing(id) => about("ec2:DescribeSnapshotAttribute", id, |account, id| {
            Ok(account
                .snapshots
                .get(id)
                .ok_or("InvalidSnapshot.NotFound")?
                .shared_with
                .clone())
        }),
        Q::DocumentSharing(name) => about_resource(
            "ssm:DescribeDocumentPermission",
            Kind::Document,
            name,
            |it| match &it.spec {
                Spec::Document(document) => document.shared_with.clone(),
                _ => Vec::new(),
            },
        ),
        Q::Document { name, version } => {
            let version = version.to_owned();
            about("ssm:GetDocument", name, move |account, name| {
                Ok([document(&account.resources, name, version)?])
            })
        }
        Q::UserData(id) => about("ec2:DescribeInstanceAttribute", id, |account, id| {
            let machine = id
                .parse()
                .ok()
                .and_then(|id: InstanceId| account.machines.get(&id));
            Ok([Fingerprint::of(
                machine
                    .ok_or("InvalidInstanceID.NotFound")?
                    .user_data
                    .as_bytes(),
            )])
        }),

        Q::TablePolicy(_) => extra("dynamodb:GetResourcePolicy", |it| it.table_policy.clone()),
        Q::TableCopies(_) => extra("dynamodb:DescribeTable", |it| it.table_copies.clone()),
        Q::TableDestinations(_) => extra("dynamodb:DescribeKinesisStreamingDestination", |it| {
            it.table_destinations.clone()
        }),
        Q::TableExpiry(_) => extra("dynamodb:DescribeTimeToLive", |it| it.table_expiry.clone()),
        Q::BucketPolicy(bucket) => about_resource(
            "s3:GetBucketPolicy",
            Kind::Bucket,
            bucket.name,
            |it| match &it.spec {
                Spec::Bucket(bucket) => {
                    Vec::from_iter(bucket.policy.iter().map(|it| it.value().clone()))
                }
                _ => Vec::new(),
            },
        ),
        Q::BucketGrantees(_) => extra("s3:GetBucketAcl", |it| it.bucket_grantees.clone()),
        Q::BucketReplicas(_) => extra("s3:GetReplicationConfiguration", |it| {
            it.bucket_replicas.clone()
        }),

        Q::ManagementAccount => extra("organizations:DescribeOrganization", |it| {
            it.management_account.clone()
        }),
        Q::AssociatedDocuments => {
            extra("ssm:ListAssociations", |it| it.associated_documents.clone())
        }
        Q::Roles => {
            about("iam:GetAccountAuthorizationDetails", &(), |account, ()| {
                let mut all = directory(&account.resources);
                all.retain(|it| matches!(it, DirectoryEntry::Principal(it) if it.kind == PrincipalKind::Role));
                Ok(all)
            })
        }
        Q::Directory => about("iam:GetAccountAuthorizationDetails", &(), |account, ()| {
            Ok(directory(&account.resources))
        }),
        Q::DefaultVersion(arn) => about("iam:GetPolicy", arn, |account, arn| {
            account.resources.policies.get(arn).ok_or("NoSuchEntity")?;
            Ok(["v1".to_owned()])
        }),
        Q::Policy { arn, .. } => about("iam:GetPolicyVersion", arn, |account, arn| {
            Ok([account
                .resources
                .policies
                .get(arn)
                .ok_or("NoSuchEntity")?
                .clone()])
        }),
        Q::DefaultHostRole => about("ssm:GetServiceSetting", &(), |account, ()| {
            Ok(account.resources.default_host_role.clone())
        }),
        Q::CommandsSince(since) => about("ssm:ListCommandInvocations", &since, |account, since| {
            Ok(runs(account, |_, at| at >= *since))
        }),
        Q::Runs(command) => about("ssm:ListCommandInvocations", command, |account, command| {
            Ok(runs(account, |id, _| id == command))
        }),
        Q::OpenSessions => about("ssm:DescribeSessions", &(), |account, ()| {
            Ok(account.resources.open_sessions.clone())
        }),
        Q::SessionsSince(since) => about("ssm:DescribeSessions", &since, |account, since| {
            let ended = account.resources.ended_sessions.iter();
            Ok(Vec::from_iter(
                ended.filter(|it| it.at >= Some(*since)).cloned(),
            ))
        }),
    }
}

#[async_trait]
impl Inspector for Connection {
    async fn ask(&self, question: Question<'_>, page: Option<String>) -> Reply<Page<Answer>> {
        let (action, answering) = prepare(question);
        self.call(action, move |account| {
            let answers = answering(account)?;
            Ok(account.page_in_order(answers, page))
        })
        .await
    }

    async fn probe(
        &self,
        probe: Probe<'_>,
        instances: &[InstanceId],
        delivery_seconds: u32,
    ) -> Reply<String> {
        self.send_probe(probe, instances, delivery_seconds).await
    }
}
