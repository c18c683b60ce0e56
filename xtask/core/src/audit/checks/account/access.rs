//! `who-can-get-in`: the users and roles whose policies let them at the hosts, their files or the ledger.

use std::collections::BTreeSet;

use serde::Serialize;

use super::trust::{ANYBODY, trusted};
use super::{CheckRun, Gap, read};
use crate::audit::iam::{Context, Permissions, Policy, Request, Truth};
use crate::audit::survey::{Directory, Principal, PrincipalKind};
use crate::audit::{Evidence, Judgement};
use crate::model::tags;
use crate::provision::blueprint::{bucket_address, config_parameter, ledger_address};
use crate::provision::plan;
use crate::provision::resource::{ACCOUNT, Kind, TRANSFER_PREFIX};

/// A user or role that can get at the hosts or the ledger.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct PrincipalAccess {
    pub principal: String,
    /// Whether it is one of the fleet's own roles.
    pub own: bool,
    /// Each a way in, with the statement that opens it.
    pub can: Vec<String>,
    /// Whom a role trusts.
    pub assumed_by: Vec<String>,
    /// Why that is not known, for a role whose trust policy could not be read.
    #[serde(skip)]
    pub trust_gap: Option<String>,
}

/// The kind of resource that an action is asked about.
#[derive(Clone, Copy)]
enum ResourceType {
    Instances,
    Volumes,
    Subnets,
    Ledger,
    Documents,
    Parameters,
    Bucket,
    Transfers,
    Principals,
    Anything,
}

/// Each kind of access, with the actions that are each enough for it.
const KINDS_OF_ACCESS: [(&str, &[(&str, ResourceType)]); 7] = [
    (
        "command hosts",
        &[
            ("ssm:SendCommand", ResourceType::Instances),
            ("ssm:StartSession", ResourceType::Instances),
            ("ssm:CreateAssociation", ResourceType::Instances),
            ("ssm:CreateAssociationBatch", ResourceType::Instances),
            ("ssm:UpdateAssociation", ResourceType::Instances),
            (
                "ssm:RegisterTaskWithMaintenanceWindow",
                ResourceType::Anything,
            ),
            (
                "ssm:RegisterTargetWithMaintenanceWindow",
                ResourceType::Anything,
            ),
            ("ssm:UpdateMaintenanceWindowTask", ResourceType::Anything),
            (
                "ec2-instance-connect:SendSSHPublicKey",
                ResourceType::Instances,
            ),
            (
                "ec2-instance-connect:SendSerialConsoleSSHPublicKey",
                ResourceType::Instances,
            ),
        ],
    ),
    (
        "copy hosts' disks",
        &[
            ("ec2:CreateSnapshot", ResourceType::Volumes),
            ("ec2:CreateSnapshots", ResourceType::Instances),
            ("ec2:CreateImage", ResourceType::Instances),
            ("ec2:DetachVolume", ResourceType::Volumes),
            // AWS lists no key for the source's tags, so no policy can be trusted to keep it from hosts.
            ("ec2:CopyVolumes", ResourceType::Anything),
        ],
    ),
    (
        "launch or relaunch hosts",
        &[
            ("ec2:RunInstances", ResourceType::Subnets),
            ("ec2:ModifyInstanceAttribute", ResourceType::Instances),
            ("ec2:CreateReplaceRootVolumeTask", ResourceType::Instances),
            (
                "ec2:ReplaceIamInstanceProfileAssociation",
                ResourceType::Instances,
            ),
            ("ec2:AssociateIamInstanceProfile", ResourceType::Instances),
            ("ec2:RequestSpotInstances", ResourceType::Subnets),
        ],
    ),
    (
        "edit the ledger",
        &[
            ("dynamodb:PutItem", ResourceType::Ledger),
            ("dynamodb:UpdateItem", ResourceType::Ledger),
            ("dynamodb:DeleteItem", ResourceType::Ledger),
            ("dynamodb:BatchWriteItem", ResourceType::Ledger),
            ("dynamodb:PartiQLInsert", ResourceType::Ledger),
            ("dynamodb:PartiQLUpdate", ResourceType::Ledger),
            ("dynamodb:PartiQLDelete", ResourceType::Ledger),
            ("dynamodb:DeleteTable", ResourceType::Ledger),
            ("dynamodb:PutResourcePolicy", ResourceType::Ledger),
        ],
    ),
    (
        "change what hosts run",
        &[
            ("ssm:UpdateDocument", ResourceType::Documents),
            ("ssm:UpdateDocumentDefaultVersion", ResourceType::Documents),
            ("ssm:DeleteDocument", ResourceType::Documents),
            ("ssm:PutParameter", ResourceType::Parameters),
        ],
    ),
    (
        "read or replace files in transit",
        &[
            ("s3:GetObject", ResourceType::Transfers),
            ("s3:PutObject", ResourceType::Transfers),
            ("s3:GetObjectVersion", ResourceType::Transfers),
            ("s3:PutBucketPolicy", ResourceType::Bucket),
        ],
    ),
    (
        "grant permissions",
        &[
            ("iam:PutRolePolicy", ResourceType::Principals),
            ("iam:PutUserPolicy", ResourceType::Principals),
            ("iam:PutGroupPolicy", ResourceType::Principals),
            ("iam:AttachRolePolicy", ResourceType::Principals),
            ("iam:AttachUserPolicy", ResourceType::Principals),
            ("iam:AttachGroupPolicy", ResourceType::Principals),
            ("iam:CreatePolicyVersion", ResourceType::Principals),
            ("iam:UpdateAssumeRolePolicy", ResourceType::Principals),
            ("iam:AddUserToGroup", ResourceType::Principals),
            ("iam:CreateAccessKey", ResourceType::Principals),
            ("iam:SetDefaultPolicyVersion", ResourceType::Principals),
            ("iam:CreateLoginProfile", ResourceType::Principals),
            ("iam:UpdateLoginProfile", ResourceType::Principals),
            (
                "iam:DeleteRolePermissionsBoundary",
                ResourceType::Principals,
            ),
            (
                "iam:DeleteUserPermissionsBoundary",
                ResourceType::Principals,
            ),
            ("iam:PutRolePermissionsBoundary", ResourceType::Principals),
            ("iam:PutUserPermissionsBoundary", ResourceType::Principals),
        ],
    ),
];

/// The resources and condition keys that requests about the subject would have.
struct RequestTargets<'a> {
    evidence: &'a Evidence,
    /// The ids of the hosts, their volumes and their subnets.
    ids: BTreeSet<&'a str>,
}

impl<'a> RequestTargets<'a> {
    fn of(evidence: &'a Evidence) -> Self {
        let instances = evidence.hosts.iter().filter_map(|host| host.listed());
        let subnets = evidence.survey.subnets.get().into_iter().flatten();
        let ids = instances
            .flat_map(|it| {
                it.volumes
                    .iter()
                    .map(String::as_str)
                    .chain([it.id.as_str()])
            })
            .chain(subnets.map(|it| it.id.as_str()));
        Self {
            evidence,
            ids: ids.collect(),
        }
    }

    fn pattern(&self, on: ResourceType) -> Option<String> {
        let (subject, partition) = (&self.evidence.subject, &self.evidence.survey.partition);
        let (account, region) = subject.account.as_ref().zip(subject.region.as_ref())?;
        let ec2 = |kind| format!("arn:{partition}:ec2:{region}:{account}:{kind}/*");
        Some(match on {
            ResourceType::Instances => ec2("instance"),
            ResourceType::Volumes => ec2("volume"),
            ResourceType::Subnets => ec2("subnet"),
            ResourceType::Ledger => {
                let table = ledger_address().aws_name(self.evidence.config.as_ref()?);
                format!("arn:{partition}:dynamodb:{region}:{account}:table/{table}")
            }
            ResourceType::Documents => {
                let probe = Kind::Document
                    .named("probe")
                    .aws_name(self.evidence.config.as_ref()?);
                format!(
                    "arn:{partition}:ssm:{region}:{account}:document/{}*",
                    probe.trim_end_matches("probe")
                )
            }
            ResourceType::Parameters => {
                let config = config_parameter(subject.fleet.as_ref()?);
                format!(
                    "arn:{partition}:ssm:{region}:{account}:parameter{}*",
                    config.trim_end_matches("config")
                )
            }
            ResourceType::Bucket => {
                let bucket = bucket_address().aws_name(self.evidence.config.as_ref()?);
                let bucket = bucket.replace(ACCOUNT, account.as_str());
                format!("arn:{partition}:s3:::{bucket}")
            }
            ResourceType::Transfers => {
                format!("{}/{TRANSFER_PREFIX}*", self.pattern(ResourceType::Bucket)?)
            }
            ResourceType::Anything => "*".into(),
            ResourceType::Principals => format!("arn:{partition}:iam::{account}:*"),
        })
    }

    /// The fleet's tag is known only where IAM is sure to see it. A Deny that rests on it stops nothing elsewhere.
    fn context(&self, action: &str, on: ResourceType) -> Context {
        match (on, &self.evidence.subject.fleet) {
            // An account can have DynamoDB keep a table's tags from IAM.
            (
                ResourceType::Ledger
                | ResourceType::Bucket
                | ResourceType::Transfers
                | ResourceType::Principals
                | ResourceType::Anything,
                _,
            )
            | (_, None) => Context::default(),
            (_, Some(fleet)) => {
                Context::default().with_resource_tag(action, tags::FLEET, fleet.as_str())
            }
        }
    }

    /// The first of `actions` that the permissions allow, with its statement.
    fn granting_action(
        &self,
        permissions: &Permissions,
        actions: &[(&str, ResourceType)],
    ) -> Option<String> {
        actions.iter().find_map(|&(action, on)| {
            let pattern = self.pattern(on)?;
            let context = self.context(action, on);
            let grants = permissions.grants(Request::new(action, &pattern, &context));
            // One that names a single instance, volume or subnet may be about somebody else's.
            let ours = grants.into_iter().filter(|grant| {
                let id = grant.resource.rsplit('/').next().unwrap_or_default();
                !matches!(
                    on,
                    ResourceType::Instances | ResourceType::Volumes | ResourceType::Subnets
                ) || id.contains(['*', '?'])
                    || self.ids.contains(id)
            });
            let best = ours
                .map(|grant| grant.decision)
                .max_by_key(|it| it.allowed)?;
            let doubt = if best.allowed == Truth::Yes {
                ""
            } else {
                ", under conditions"
            };
            Some(format!("{action}, by {}{doubt}", best.by))
        })
    }
}

/// Every user and role that can get at the hosts, their files or the ledger.
pub(crate) fn principals_with_access(evidence: &Evidence) -> Result<Vec<PrincipalAccess>, Gap> {
    let directory = read("the account's users and roles", &evidence.survey.directory)?;
    let target = RequestTargets::of(evidence);
    let mut principals = Vec::new();
    for principal in directory
        .principals
        .iter()
        .filter(|it| it.kind != PrincipalKind::Group)
    {
        let permissions = permissions(directory, principal)?;
        let ways = KINDS_OF_ACCESS.iter().filter_map(|(way, actions)| {
            Some(format!(
                "{way}: {}",
                target.granting_action(&permissions, actions)?
            ))
        });
        let can: Vec<_> = ways.collect();
        if !can.is_empty() {
            let roles = evidence.intended.as_ref().map(|it| &it.roles);
            let assumed_by = match &principal.trust {
                Some(trust) => trusted(&principal.arn, trust),
                None if principal.kind == PrincipalKind::Role => Err("IAM listed none".into()),
                None => Ok(Vec::new()),
            };
            principals.push(PrincipalAccess {
                principal: principal.arn.clone(),
                own: principal.kind == PrincipalKind::Role
                    && roles.is_some_and(|it| it.contains_key(&principal.name)),
                can,
                trust_gap: assumed_by.as_ref().err().cloned(),
                assumed_by: assumed_by.unwrap_or_default(),
            });
        }
    }
    Ok(principals)
}

fn permissions(directory: &Directory, principal: &Principal) -> Result<Permissions, Gap> {
    let documents = directory.permissions(principal)?;
    let mut permissions = Permissions::default();
    for (label, policy) in &documents.policies {
        permissions.add(label, Policy::parse(policy));
    }
    if let Some((label, policy)) = &documents.boundary {
        permissions.bound(label, Policy::parse(policy));
    }
    Ok(permissions)
}

pub(super) fn judge(
    run: &mut CheckRun,
    principals: &Result<Vec<PrincipalAccess>, Gap>,
) -> Result<(), Gap> {
    let principals = principals.as_ref().map_err(Clone::clone)?;
    let directory = read("the account's users and roles", &run.survey.directory)?;
    let profiles: BTreeSet<_> = run
        .instances()
        .filter_map(|it| it.profile.as_ref())
        .collect();
    let on_hosts: Vec<_> = profiles
        .iter()
        .filter_map(|it| directory.role_of_profile(it))
        .map(|it| &it.arn)
        .collect();
    let listed = run
        .evidence
        .config
        .as_ref()
        .and_then(|it| it.audit.trusted_principals.as_ref());
    for access in principals {
        let is_listed = |patterns: &Vec<String>| {
            patterns
                .iter()
                .any(|it| plan::wildcard(it)(&access.principal))
        };
        let fault = if on_hosts.contains(&&access.principal) {
            "hosts have this role"
        } else if access.assumed_by.iter().any(|it| it == ANYBODY) {
            "anybody can assume this role"
        } else if !access.own && listed.is_some_and(|it| !is_listed(it)) {
            "it is not in audit.trusted_principals"
        } else {
            if let Some(gap) = &access.trust_gap {
                let message = format!("its trust policy could not be read: {gap}");
                run.note(&access.principal, Judgement::unknown(message));
            }
            continue;
        };
        run.note(
            &access.principal,
            Judgement::fail(format!("{fault}, and it can {}", access.can.join("; "))),
        );
    }
    let own = principals.iter().filter(|it| it.own).count();
    let compared = match listed {
        Some(_) => "each was compared with audit.trusted_principals",
        None => "they are listed, and nothing says which are meant to",
    };
    let message = format!(
        "besides the account's root user{}, {} users and roles can get in; {compared}",
        if own > 0 {
            format!(" and {own} of the fleet's own roles")
        } else {
            String::new()
        },
        principals.len() - own
    );
    run.note(run.evidence.subject.name(), Judgement::pass(message));
    Ok(())
}
