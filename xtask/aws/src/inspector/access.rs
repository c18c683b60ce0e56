//! IAM's principals and policies, and Systems Manager's settings and history.

use std::collections::BTreeMap;

use aws_sdk_iam::types::{AttachedPermissionsBoundary, AttachedPolicy, EntityType, PolicyDetail};
use aws_sdk_ssm::types::{
    CommandFilter, CommandFilterKey, SessionFilter, SessionFilterKey, SessionState,
};
use jiff::Timestamp;
use onehost_core::audit::survey::{CommandRun, Principal, PrincipalKind, SsmSession};
use onehost_core::model::fault::Fault;
use onehost_engine::cloud::DirectoryEntry;

use super::{Answers, answers, time};
use crate::decode::{given, text};
use crate::faults::built;
use crate::{Aws, iam};

// The most that each of these listings takes.
const LARGEST_PAGE_OF_PRINCIPALS: i32 = 1000;
const LARGEST_PAGE_OF_INVOCATIONS: i32 = 50;
const LARGEST_PAGE_OF_SESSIONS: i32 = 200;

const DEFAULT_HOST_ROLE: &str = "/ssm/managed-instance/default-ec2-instance-management-role";

fn principal(
    kind: PrincipalKind,
    (name, arn): (Option<&str>, Option<&str>),
    inline: &[PolicyDetail],
    attached: &[AttachedPolicy],
    boundary: Option<&AttachedPermissionsBoundary>,
) -> Principal {
    let inline: BTreeMap<_, _> = (inline.iter())
        .map(|it| (text(it.policy_name()), iam::policy(it.policy_document())))
        .collect();
    Principal {
        kind,
        name: text(name),
        arn: text(arn),
        inline,
        attached: attached.iter().map(|it| text(it.policy_arn())).collect(),
        boundary: boundary.and_then(|it| given(it.permissions_boundary_arn())),
        ..Principal::default()
    }
}

pub(crate) async fn directory(
    iam: &aws_sdk_iam::Client,
    only: Option<EntityType>,
    token: Option<String>,
) -> Answers {
    const ACTION: &str = "iam:GetAccountAuthorizationDetails";
    let request = iam
        .get_account_authorization_details()
        .set_filter(only.map(|it| vec![it]))
        .max_items(LARGEST_PAGE_OF_PRINCIPALS);
    let reply = send!(
        "iam:GetAccountAuthorizationDetails",
        request.set_marker(token)
    )?;
    let users = reply.user_detail_list().iter().map(|it| Principal {
        groups: it.group_list().to_vec(),
        ..principal(
            PrincipalKind::User,
            (it.user_name(), it.arn()),
            it.user_policy_list(),
            it.attached_managed_policies(),
            it.permissions_boundary(),
        )
    });
    let groups = reply.group_detail_list().iter().map(|it| {
        principal(
            PrincipalKind::Group,
            (it.group_name(), it.arn()),
            it.group_policy_list(),
            it.attached_managed_policies(),
            None,
        )
    });
    let roles = reply.role_detail_list().iter().map(|it| Principal {
        trust: Some(iam::policy(it.assume_role_policy_document())),
        profiles: it
            .instance_profile_list()
            .iter()
            .map(|it| it.arn.clone())
            .collect(),
        ..principal(
            PrincipalKind::Role,
            (it.role_name(), it.arn()),
            it.role_policy_list(),
            it.attached_managed_policies(),
            it.permissions_boundary(),
        )
    });
    let policies = reply.policies().iter().filter_map(|it| {
        let version = it
            .policy_version_list()
            .iter()
            .find(|it| it.is_default_version())?;
        Some(DirectoryEntry::Policy(
            text(it.arn()),
            iam::policy(version.document()),
        ))
    });
    let next = match reply.is_truncated() {
        true => Some(
            reply
                .marker()
                .ok_or_else(|| Fault::malformed(ACTION, "marker"))?,
        ),
        false => None,
    };
    let principals = users
        .chain(groups)
        .chain(roles)
        .map(DirectoryEntry::Principal);
    answers(principals.chain(policies), next)
}

pub(crate) async fn default_version(iam: &aws_sdk_iam::Client, arn: &str) -> Answers {
    let reply = send!("iam:GetPolicy", iam.get_policy().policy_arn(arn))?;
    answers(reply.policy.and_then(|it| it.default_version_id), None)
}

pub(crate) async fn policy(iam: &aws_sdk_iam::Client, arn: &str, version: &str) -> Answers {
    let request = iam.get_policy_version().policy_arn(arn).version_id(version);
    let reply = send!("iam:GetPolicyVersion", request)?;
    answers(
        reply.policy_version().map(|it| iam::policy(it.document())),
        None,
    )
}

pub(crate) async fn default_host_role(ssm: &aws_sdk_ssm::Client) -> Answers {
    let request = ssm.get_service_setting().setting_id(DEFAULT_HOST_ROLE);
    let reply = send!("ssm:GetServiceSetting", request)?;
    let setting = (reply.service_setting())
        .ok_or_else(|| Fault::malformed("ssm:GetServiceSetting", "setting"))?;
    // Switched off, its value is this word and not a role.
    answers(
        given(setting.setting_value())
            .filter(|role| role != "$None" && setting.status() != Some("Default")),
        None,
    )
}

pub(crate) async fn management_account(aws: &Aws) -> Answers {
    let request = aws.organizations.describe_organization();
    let organization = match send!("organizations:DescribeOrganization", request) {
        Err(fault) if fault.code == "AWSOrganizationsNotInUseException" => None,
        reply => reply?.organization,
    };
    answers(organization.and_then(|it| it.master_account_id), None)
}

pub(crate) async fn associated_documents(
    ssm: &aws_sdk_ssm::Client,
    token: Option<String>,
) -> Answers {
    let reply = send!(
        "ssm:ListAssociations",
        ssm.list_associations().set_next_token(token)
    )?;
    let on_every_instance = reply.associations().iter().filter(|it| {
        let mut targets = it.targets().iter();
        targets.any(|it| it.key() == Some("InstanceIds") && it.values() == ["*"])
    });
    answers(
        on_every_instance.map(|it| text(it.name())),
        reply.next_token(),
    )
}

/// Never with details, which would hold the output.
pub(crate) async fn runs(
    ssm: &aws_sdk_ssm::Client,
    command: Option<&str>,
    since: Option<Timestamp>,
    token: Option<String>,
) -> Answers {
    let filter = since.map(|since| {
        let filter = CommandFilter::builder().key(CommandFilterKey::InvokedAfter);
        vec![built(filter.value(format!("{since:.0}")).build())]
    });
    let request = ssm
        .list_command_invocations()
        .set_command_id(given(command))
        .set_filters(filter);
    let reply = send!(
        "ssm:ListCommandInvocations",
        request
            .max_results(LARGEST_PAGE_OF_INVOCATIONS)
            .set_next_token(token)
    )?;
    let runs = reply.command_invocations().iter().map(|run| CommandRun {
        id: text(run.command_id()),
        instance: text(run.instance_id()),
        document: text(run.document_name()),
        version: text(run.document_version()),
        at: time(run.requested_date_time()),
        status: text(run.status().map(AsRef::as_ref)),
        comment: text(run.comment()),
        ..CommandRun::default()
    });
    answers(runs, reply.next_token())
}

/// The sessions that have ended and began after `since`, or else all that are open.
pub(crate) async fn sessions(
    ssm: &aws_sdk_ssm::Client,
    since: Option<Timestamp>,
    token: Option<String>,
) -> Answers {
    let request = match since {
        Some(since) => {
            let filter = SessionFilter::builder().key(SessionFilterKey::InvokedAfter);
            (ssm.describe_sessions().state(SessionState::History))
                .filters(built(filter.value(format!("{since:.0}")).build()))
        }
        None => ssm.describe_sessions().state(SessionState::Active),
    };
    let reply = send!(
        "ssm:DescribeSessions",
        request
            .max_results(LARGEST_PAGE_OF_SESSIONS)
            .set_next_token(token)
    )?;
    let sessions = reply.sessions().iter().map(|session| SsmSession {
        id: text(session.session_id()),
        instance: text(session.target()),
        owner: text(session.owner()),
        at: time(session.start_date()),
    });
    answers(sessions, reply.next_token())
}
