//! What the roles that a host is given may do, themselves and through the roles that they can assume or pass.

use std::collections::{BTreeMap, VecDeque};

use super::nodes::{HostSettings, Node};
use super::path::{Paths, first_few};
use super::{AnalysisGap, Area, Certainty, Path, channels};
use crate::audit::Evidence;
use crate::audit::iam::{AccessDecision, Caller, Context, Grant, Permissions, Policy, Request};
use crate::audit::survey::{Directory, Principal, PrincipalKind};
use crate::model::checks::PathKind;

/// All that keeps a channel to Systems Manager open. Agents before 3.3.40 use `ec2messages`.
const AGENT: [&str; 11] = [
    "ssm:UpdateInstanceInformation",
    "ssmmessages:CreateControlChannel",
    "ssmmessages:CreateDataChannel",
    "ssmmessages:OpenControlChannel",
    "ssmmessages:OpenDataChannel",
    "ec2messages:AcknowledgeMessage",
    "ec2messages:DeleteMessage",
    "ec2messages:FailMessage",
    "ec2messages:GetEndpoint",
    "ec2messages:GetMessages",
    "ec2messages:SendReply",
];

/// Each runs code on an instance, or reads what is on it.
const ON_A_HOST: [&str; 14] = [
    "ssm:SendCommand",
    "ssm:StartSession",
    "ssm:CreateAssociation",
    "ec2-instance-connect:SendSSHPublicKey",
    "ec2-instance-connect:SendSerialConsoleSSHPublicKey",
    "ec2:ModifyInstanceAttribute",
    "ec2:CreateImage",
    "ec2:CreateSnapshots",
    "ec2:DetachVolume",
    "ec2:GetConsoleOutput",
    "ssm:CreateAssociationBatch",
    "ssm:UpdateAssociation",
    "ec2:CreateReplaceRootVolumeTask",
    "ec2:AttachNetworkInterface",
];

/// Each leads to any host, given further steps: it reads commands' output, copies disks, or changes the rules.
const TOWARDS_ANY_HOST: [&str; 21] = [
    "ssm:GetCommandInvocation",
    "ssm:ListCommandInvocations",
    "ssm:UpdateDocument",
    "ec2:CreateSnapshot",
    "ec2:AuthorizeSecurityGroupIngress",
    "ec2:ModifySecurityGroupRules",
    "ec2:ModifyNetworkInterfaceAttribute",
    "ec2:CreateLaunchTemplateVersion",
    "iam:PutRolePolicy",
    "iam:AttachRolePolicy",
    "iam:CreatePolicyVersion",
    "iam:UpdateAssumeRolePolicy",
    "iam:CreateAccessKey",
    "iam:DeleteRolePermissionsBoundary",
    "iam:SetDefaultPolicyVersion",
    "ssm:RegisterTaskWithMaintenanceWindow",
    "ec2:ModifyLaunchTemplate",
    "ebs:GetSnapshotBlock",
    "ec2:CopyVolumes",
    "ssm:RegisterTargetWithMaintenanceWindow",
    "ssm:UpdateMaintenanceWindowTask",
];

/// An administrator reaches every role of the account, which would bury the other paths. Past this many, the rest share one path.
const ROLES_SHOWN: usize = 5;

/// What the credentials in a host's metadata lead to.
pub(super) fn paths(
    evidence: &Evidence,
    nodes: &[Node<'_>],
    settings: &HostSettings,
    gaps: &mut Vec<AnalysisGap>,
) -> Vec<Path> {
    let (survey, subject) = (&evidence.survey, &evidence.subject);
    let account = subject.account.as_deref().unwrap_or("*");
    let region = subject.region.as_ref().map_or("*", |it| it.as_str());
    let directory = survey.directory.get();
    let mut roles = Vec::<Result<(&Principal, String), String>>::new();
    if let Some(profile) = &settings.profile {
        let given = format!(
            "the instance profile {}",
            profile
                .rsplit('/')
                .next()
                .unwrap_or(profile)
                .trim_end_matches('>')
        );
        let is_it = |arn: &String| arn == profile || arn.ends_with(&format!("/{profile}"));
        let role = directory.map(|all| {
            all.principals
                .iter()
                .find(|it| it.profiles.iter().any(is_it))
        });
        roles.push(match role {
            Ok(Some(role)) => Ok((role, given)),
            Ok(None) => Err(format!("IAM lists no role for {given}")),
            Err(why) => Err(format!("the role of {given} could not be read: {why}")),
        });
    }
    // The agent falls back on this role, so root can ask for it whatever the profile allows.
    match survey.default_host_role.get() {
        Ok(None) => {}
        Ok(Some(name)) => {
            let role = directory
                .ok()
                .and_then(|it| it.named(PrincipalKind::Role, name));
            let role = role.ok_or(format!(
                "{name}, the role of Default Host Management, could not be read"
            ));
            roles.push(role.map(|it| (it, "Default Host Management".into())));
        }
        Err(why) => roles.push(Err(format!(
            "Default Host Management could not be read: {why}"
        ))),
    }
    let mut paths = Paths::default();
    for role in roles {
        match (role, directory) {
            (Ok((role, given)), Ok(directory)) => {
                let instances =
                    format!("arn:{}:ec2:{region}:{account}:instance/", survey.partition);
                let credentials = Credentials {
                    directory,
                    nodes,
                    instances,
                    account,
                };
                paths.extend(credentials.paths(role, &given, gaps));
            }
            (role, _) => {
                let why = role.err().unwrap_or_default();
                let mut anywhere =
                    Path::unseen(PathKind::Command, "other hosts, through AWS's API", &why);
                anywhere.nodes.extend(0..nodes.len());
                paths.extend([
                    anywhere,
                    Path::unseen(
                        PathKind::Permission,
                        "anything that a role can be allowed",
                        &why,
                    ),
                ]);
                gaps.push(AnalysisGap::new(Area::Credentials, why));
            }
        }
    }
    paths.list()
}

/// What is needed to follow a host's roles.
struct Credentials<'a> {
    directory: &'a Directory,
    nodes: &'a [Node<'a>],
    /// An instance's ARN, without its id.
    instances: String,
    account: &'a str,
}

/// A role that a host can act as.
struct HeldRole<'a> {
    role: &'a Principal,
    permissions: Permissions,
    context: Context,
    certainty: Certainty,
    /// The statements that lead to it from the host's own.
    chain: Vec<String>,
}

impl<'a> Credentials<'a> {
    /// `given` says how the host comes by the role.
    fn paths(&self, role: &'a Principal, given: &str, gaps: &mut Vec<AnalysisGap>) -> Vec<Path> {
        let own = self.hold(role, Certainty::Certain, Vec::new(), gaps);
        let mut paths = own.permissions(&role.name);
        let agent = AGENT
            .iter()
            .map(|it| own.permissions.decide(Request::new(it, "*", &own.context)));
        for decision in agent.filter(|it| it.may() && !it.unread) {
            // Its conditions say where the credentials work, and on the host they do.
            let to = format!("the host's channel to Systems Manager, as {}", role.name);
            let closed = "take the role away, after which nothing can manage the host";
            paths.push(
                Path::new(PathKind::Agent, to, Certainty::Certain)
                    .opened(decision.by)
                    .closed(closed),
            );
        }
        let mut others: Vec<_> = (self.directory.principals.iter())
            .filter(|it| it.kind == PrincipalKind::Role && it.arn != role.arn)
            .map(|it| {
                (
                    it,
                    Permissions::of(
                        &format!("the trust policy of {}", it.name),
                        it.trust.as_ref().unwrap_or_default(),
                    ),
                )
            })
            .collect();
        let (mut queue, mut reached) = (VecDeque::from([own]), 0);
        while let Some(held) = queue.pop_front() {
            // Once every host is reached, further roles would only repeat that.
            let everywhere =
                |it: &Path| it.nodes.len() == self.nodes.len() && it.certainty != Certainty::Unseen;
            if !paths.iter().any(everywhere) {
                paths.extend(
                    self.commands(&held)
                        .into_iter()
                        .map(|it| held.via_chain(it)),
                );
            }
            let stores = channels::stores(&held.permissions, &held.context);
            // One such path is enough to show for all the roles behind the host's own.
            if !paths.iter().any(|it| it.kind == PathKind::SharedStore) {
                paths.extend(stores.into_iter().map(|it| held.via_chain(it)));
            }
            others.retain(|(other, trust)| {
                let Some((verb, decision, certainty)) = held.reaches(other, trust) else {
                    return true;
                };
                let chain = [held.chain.as_slice(), std::slice::from_ref(&decision.by)].concat();
                let next = self.hold(other, held.certainty.max(certainty), chain, gaps);
                reached += 1;
                paths.push(next.summary(verb, reached <= ROLES_SHOWN));
                queue.push_back(next);
                false
            });
        }
        paths.into_iter().map(|it| it.opened(given)).collect()
    }

    fn hold(
        &self,
        role: &'a Principal,
        certainty: Certainty,
        chain: Vec<String>,
        gaps: &mut Vec<AnalysisGap>,
    ) -> HeldRole<'a> {
        let mut read = |name: &str, document: Result<&serde_json::Value, &str>| {
            let policy = document.map_err(str::to_owned).and_then(Policy::parse);
            let gap = |why| {
                AnalysisGap::new(
                    Area::Credentials,
                    format!("{name} could not be read: {why}"),
                )
            };
            gaps.extend(policy.as_ref().err().map(gap));
            policy
        };
        let managed = |arn| {
            self.directory
                .managed
                .get(arn)
                .map_or(Err("it was not collected"), |it| it.get())
        };
        let mut permissions = Permissions::default();
        for (name, document) in &role.inline {
            let name = format!("{}'s policy {name}", role.name);
            permissions.add(&name, read(&name, Ok(document)));
        }
        for arn in &role.attached {
            permissions.add(arn, read(arn, managed(arn)));
        }
        if let Some(arn) = &role.boundary {
            permissions.set_boundary(arn, read(arn, managed(arn)));
        }
        let context = (Context::default().with("aws:PrincipalArn", &role.arn))
            .with("aws:PrincipalAccount", self.account)
            .with("aws:PrincipalType", "AssumedRole");
        HeldRole {
            role,
            permissions,
            context,
            certainty,
            chain,
        }
    }

    fn commands(&self, held: &HeldRole<'_>) -> Vec<Path> {
        let ask = |action, resource: &str, context: &Context| {
            held.permissions
                .decide(Request::new(action, resource, context))
        };
        let any = format!("{}*", self.instances);
        let possible: Vec<_> = ON_A_HOST
            .into_iter()
            .filter(|it| ask(it, &any, &held.context).may())
            .collect();
        let mut found = BTreeMap::<_, Vec<usize>>::new();
        for (index, node) in self
            .nodes
            .iter()
            .enumerate()
            .filter(|_| !possible.is_empty())
        {
            let context = |action: &str| {
                let tags = node.instance.iter().flat_map(|it| &it.tags);
                tags.fold(held.context.clone(), |context, (key, value)| {
                    context.with_resource_tag(action, key, value)
                })
            };
            // No policy can name the next host's id.
            let arn = format!(
                "{}{}",
                self.instances,
                node.instance.map_or("i-next", |it| it.id.as_str())
            );
            let answers = possible
                .iter()
                .map(|action| (*action, ask(action, &arn, &context(action))));
            if let Some((action, decision)) = answers
                .filter(|(_, it)| it.may())
                .min_by_key(|(_, it)| Certainty::of(it))
            {
                found
                    .entry((action, Certainty::of(&decision), decision.by))
                    .or_default()
                    .push(index);
            }
        }
        let everywhere = found.values().map(Vec::len).sum::<usize>() == self.nodes.len();
        for action in TOWARDS_ANY_HOST.into_iter().filter(|_| !everywhere) {
            let decision = ask(action, "*", &held.context);
            if decision.may() {
                let certainty = Certainty::of(&decision).max(Certainty::Undecided);
                found.insert(
                    (action, certainty, decision.by),
                    (0..self.nodes.len()).collect(),
                );
            }
        }
        let path = |((action, certainty, by), nodes): ((&str, _, String), Vec<usize>)| {
            let mut path = Path::new(
                PathKind::Command,
                "other hosts, through AWS's API",
                certainty,
            );
            path.nodes.extend(nodes);
            path.members.insert(action.to_owned());
            path.closed(format!("remove or narrow {by}")).opened(by)
        };
        found.into_iter().map(path).collect()
    }
}

impl HeldRole<'_> {
    fn beyond_the_agent(&self) -> Vec<Grant> {
        self.permissions
            .grants(Request::new("*", "*", &self.context).except(&AGENT))
    }

    /// One path for each statement.
    fn permissions(&self, name: &str) -> Vec<Path> {
        let mut statements = BTreeMap::<_, (Vec<_>, Vec<_>)>::new();
        for grant in self.beyond_the_agent() {
            let key = (Certainty::of(&grant.decision), grant.decision.by);
            let (actions, resources) = statements.entry(key).or_default();
            actions.push(if grant.action == "*" {
                "any action".into()
            } else {
                grant.action
            });
            if !resources.contains(&grant.resource) {
                resources.push(grant.resource);
            }
        }
        let path =
            |((certainty, by), (actions, resources)): ((_, String), (Vec<String>, Vec<String>))| {
                let mut path = Path::new(
                    PathKind::Permission,
                    format!("AWS as the role {name}, on {}", first_few(&resources)),
                    certainty,
                );
                path.members.extend(actions);
                path.closed(format!("remove {by}, or detach that policy"))
                    .opened(by)
            };
        statements.into_iter().map(path).collect()
    }

    fn reaches(
        &self,
        other: &Principal,
        trust: &Permissions,
    ) -> Option<(&'static str, AccessDecision, Certainty)> {
        let assumed = self
            .permissions
            .assumes(&self.role.arn, &other.arn, trust, &self.context);
        if assumed.may() {
            let certainty = Certainty::of(&assumed);
            return Some(("assume", assumed, certainty));
        }
        // Whether some service would then act for the caller is not worked out.
        let passed =
            self.permissions
                .decide(Request::new("iam:PassRole", &other.arn, &self.context));
        let unknown = Context::default();
        let served = || {
            trust
                .decide(Request::new("sts:AssumeRole", "*", &unknown).by(Caller::AnyService))
                .may()
        };
        let certainty = Certainty::of(&passed).max(Certainty::Undecided);
        (passed.may() && served()).then_some(("pass", passed, certainty))
    }

    fn summary(&self, verb: &str, shown: bool) -> Path {
        let mut path = Path::new(PathKind::Role, "", self.certainty);
        let step = self.chain.last().cloned().unwrap_or_default();
        if shown {
            path.to = format!("the role {}, which it can {verb}", self.role.name);
            path.members
                .extend(self.beyond_the_agent().into_iter().map(|it| it.action));
            path.closed_by = format!("remove or narrow {step}");
        } else {
            path.to = "further roles that it can assume or pass".into();
            path.members.insert(self.role.name.clone());
            path.closed_by = "remove or narrow these statements".into();
        }
        self.via_chain(path)
    }

    fn via_chain(&self, mut path: Path) -> Path {
        path.certainty = path.certainty.max(self.certainty);
        self.chain.iter().fold(path, Path::opened)
    }
}
