//! What carries data out, or between two sandboxes, without a network path from one to the other.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use super::cells::nets;
use super::nodes::{Firewall, Node};
use super::path::first_few;
use super::{Certainty, Path};
use crate::audit::iam::{Caller, Context, Permissions, Request};
use crate::audit::survey::{Endpoint, Resolver, Survey};
use crate::model::checks::PathKind;

const FOREIGN_ACCOUNT: &str = "000000000000";

/// An action that writes, and the one that reads it back.
const STORES: [(&str, &str); 9] = [
    ("s3:PutObject", "s3:GetObject"),
    ("ssm:PutParameter", "ssm:GetParameter*"),
    ("ssm:PutInventory", "ssm:ListInventoryEntries"),
    ("dynamodb:PutItem", "dynamodb:GetItem"),
    ("sqs:SendMessage", "sqs:ReceiveMessage"),
    ("logs:PutLogEvents", "logs:GetLogEvents"),
    (
        "secretsmanager:PutSecretValue",
        "secretsmanager:GetSecretValue",
    ),
    ("ecr:PutImage", "ecr:BatchGetImage"),
    ("ec2:CreateTags", "ec2:DescribeTags"),
];

/// Code can bring its own credentials, so only the endpoint's policy keeps it from its own account.
pub(super) fn through_endpoint(endpoint: &Endpoint, account: &str) -> Option<Path> {
    let to = format!(
        "other accounts, through the endpoint {} ({})",
        endpoint.id, endpoint.service
    );
    let closed = format!(
        "give {} a policy that requires aws:PrincipalAccount and aws:ResourceAccount to be {account}",
        endpoint.id
    );
    let Some(policy) = &endpoint.policy else {
        let opened = format!("the lack of a policy on {}", endpoint.id);
        return Some(
            Path::new(PathKind::OpenEndpoint, to, Certainty::Certain)
                .opened(opened)
                .closed(closed),
        );
    };
    let arn = format!("arn:aws:iam::{FOREIGN_ACCOUNT}:user/stranger");
    let mut context = Context::default()
        .with("aws:PrincipalArn", &arn)
        .with("aws:PrincipalIsAWSService", "false");
    for key in [
        "aws:PrincipalAccount",
        "aws:ResourceAccount",
        "s3:ResourceAccount",
    ] {
        context = context.with(key, FOREIGN_ACCOUNT);
    }
    for key in [
        "aws:PrincipalOrgID",
        "aws:ResourceOrgID",
        "aws:PrincipalOrgPaths",
        "aws:ResourceOrgPaths",
    ] {
        context = context.without(key);
    }
    let request = Request::new("*", "*", &context).by(Caller::Arn(&arn));
    let grants = Permissions::of(&format!("the policy of {}", endpoint.id), policy).grants(request);
    let open = grants.iter().filter(|it| may_be_anybodys(&it.resource));
    let grant = open.min_by_key(|it| Certainty::of(&it.decision))?;
    Some(
        Path::new(PathKind::OpenEndpoint, to, Certainty::of(&grant.decision))
            .opened(&grant.decision.by)
            .closed(closed),
    )
}

/// A bucket's ARN names no account, and anybody can register a name that fits a wildcard.
fn may_be_anybodys(resource: &str) -> bool {
    let owner = match resource.splitn(6, ':').collect::<Vec<_>>()[..] {
        [_, _, _, _, "", name] => name.split('/').next().unwrap_or(name),
        [_, _, _, _, account, _] => account,
        _ => return true,
    };
    owner.contains(['*', '?'])
}

/// No group, ACL or route stands before a VPC's resolver.
pub(super) fn through_resolver(
    survey: &Survey,
    vpc: &str,
    firewall: &Firewall<'_>,
) -> Option<Path> {
    let ranges = survey
        .vpcs
        .get()
        .into_iter()
        .flatten()
        .filter(|it| it.id == vpc);
    let ranges: Vec<_> = ranges.flat_map(|it| nets(&it.ranges)).collect();
    let addresses = ranges.iter().map(|range| match range.network() {
        IpAddr::V4(base) => Ipv4Addr::from(base.to_bits().wrapping_add(2)).into(),
        IpAddr::V6(_) => Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x253).into(),
    });
    let mut addresses = addresses.chain([IpAddr::from([169, 254, 169, 253])]);
    addresses.find(|it| firewall.passes(*it).contains(17, 53))?;
    match survey.resolvers.get(vpc).and_then(|it| it.get().ok()) {
        Some(resolver) => resolver.enabled.then(|| answers(resolver, vpc)),
        None => Some(Path::unseen(
            PathKind::OpenResolver,
            ANY_NAME,
            &format!("the resolver of {vpc}, which was not read"),
        )),
    }
}

const ANY_NAME: &str = "any name server, in the names of DNS queries";

fn answers(resolver: &Resolver, vpc: &str) -> Path {
    let mut names = Vec::new();
    let mut doubt = None;
    for rule in &resolver.rules {
        let by = format!("rule {} ({}) of {}", rule.priority, rule.action, rule.group);
        let domains = rule.domains.as_deref();
        let everything = domains.is_some_and(|all| all.iter().any(|it| it == "*." || it == "*"));
        if rule.action == "BLOCK" {
            if !everything || rule.query_type.is_some() {
                continue;
            }
            if resolver.fail_open {
                let by = format!(
                    "the DNS Firewall of {vpc}, which lets queries pass while it is impaired"
                );
                doubt.get_or_insert(open(
                    Certainty::Undecided,
                    by,
                    "turn off the firewall's fail-open setting".into(),
                ));
            }
            let to = if names.is_empty() {
                "no name".into()
            } else {
                first_few(&names)
            };
            let limited = Path::new(
                PathKind::Dns,
                format!("the VPC's resolver, which answers for {to}"),
                Certainty::Certain,
            );
            let limited = limited.opened(format!("DNS support in {vpc}, up to {by}"));
            return doubt
                .unwrap_or(limited.closed(
                    "turn off DNS support in the VPC, which endpoints' private names need",
                ));
        }
        let closed = format!("have {by} list exact names only");
        if everything {
            return open(Certainty::Certain, by, closed);
        }
        // Whoever runs a zone learns every name that is asked for beneath it.
        if domains.is_none_or(|all| all.iter().any(|it| it.contains('*'))) {
            doubt.get_or_insert(open(Certainty::Undecided, by, closed));
        }
        names.extend(domains.into_iter().flatten());
    }
    let closed =
        "end the VPC's DNS Firewall with a rule that blocks every name, as `egress: none` does";
    open(
        Certainty::Certain,
        format!("the resolver of {vpc}, where no rule blocks every name"),
        closed.into(),
    )
}

fn open(certainty: Certainty, by: String, closed: String) -> Path {
    Path::new(PathKind::OpenResolver, ANY_NAME, certainty)
        .opened(by)
        .closed(closed)
}

/// What every holder of a role can write and then read.
pub(super) fn stores(permissions: &Permissions, context: &Context) -> Vec<Path> {
    let mut paths = Vec::new();
    for (write, read) in STORES {
        for grant in permissions.grants(Request::new(write, "*", context)) {
            let back = permissions.decide(Request::new(read, &grant.resource, context));
            if back.may() && !grant.decision.unread {
                let certainty = Certainty::of(&grant.decision).max(Certainty::of(&back));
                let mut path = Path::new(
                    PathKind::SharedStore,
                    "what all holders of the role can write and read",
                    certainty,
                );
                path.members
                    .insert(format!("{write} on {}", grant.resource));
                paths.push(
                    path.closed(format!("take writing out of {}", grant.decision.by))
                        .opened(grant.decision.by)
                        .opened(back.by),
                );
            }
        }
    }
    paths
}

/// The volumes of a host that another instance has too.
pub(super) fn shared_disks<'a>(survey: &'a Survey, nodes: &[Node<'_>]) -> Vec<Vec<&'a str>> {
    let volumes = survey.volumes.get().into_iter().flatten();
    let shared: Vec<_> = volumes.filter(|it| it.instances.len() > 1).collect();
    let of = |node: &Node<'_>| {
        let own = shared.iter().filter(|it| {
            node.instance
                .is_some_and(|host| it.instances.contains(&host.id))
        });
        own.map(|it| it.id.as_str()).collect()
    };
    nodes.iter().map(of).collect()
}

pub(super) fn disk(volume: &str) -> Path {
    Path::new(
        PathKind::SharedStore,
        format!("the volume {volume}"),
        Certainty::Certain,
    )
    .opened("its attachment to several instances")
    .closed(format!("detach {volume} from all but one"))
}
