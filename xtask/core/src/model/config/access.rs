//! The `access` section: who may assume each role, and what bounds the roles.

use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};

use super::Config;
use super::validate::{Checked, distinct, require};
use crate::model::ids::{ExternalId, Issuer, OidcClaim, PolicyArn, Principal};
use crate::model::operator::Operator;

/// The `access` section.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(description = "")]
pub struct Access {
    /// AWS accounts, roles and users that may assume the fleet's roles.
    pub principals: Vec<PrincipalGrant>,
    /// CI jobs that may assume the fleet's roles with an OIDC token.
    pub oidc: Vec<OidcGrant>,
    /// The ARN of a managed policy, set as the permissions boundary of every role that `apply` makes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub permissions_boundary: Option<PolicyArn>,
    /// Where a host's credentials work. `vpc` refuses a request that AWS shows to come from outside the VPC. `strict` refuses any that it does not show to come from the host itself, and might keep the agent from connecting. `anywhere` sets no condition.
    pub host_credentials: HostCredentials,
}

/// An AWS principal, and the roles that it may assume.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(description = "")]
pub struct PrincipalGrant {
    /// The ARN of a role or a user, or an account's id, which leaves the choice to that account's administrators.
    pub principal: Principal,
    /// Any of `reader`, `auditor`, `runner`, `manager`, `imager` and `applier`.
    #[serde(deserialize_with = "roles")]
    pub roles: Vec<Operator>,
    /// What the caller must give as `--external-id`. Set it for an outside firm.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub external_id: Option<ExternalId>,
}

/// The CI jobs of one OIDC issuer, and the roles that they may assume.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(description = "")]
pub struct OidcGrant {
    /// The token's `iss`, such as `https://token.actions.githubusercontent.com`.
    pub issuer: Issuer,
    /// `new` has the bootstrap stack make the account's provider for this issuer. `existing` uses the one that is there.
    pub provider: Provider,
    /// The token's `aud`, such as `sts.amazonaws.com`.
    pub audience: OidcClaim,
    /// Each `sub` that is accepted, in full, such as `repo:acme/infra:ref:refs/heads/main`. There are no wildcards.
    #[schemars(length(min = 1))]
    pub subjects: Vec<OidcClaim>,
    /// The roles that such a token may assume.
    #[serde(deserialize_with = "roles")]
    pub roles: Vec<Operator>,
}

impl OidcGrant {
    /// What IAM calls the provider, in its ARN and in condition keys.
    pub fn provider_name(&self) -> &str {
        self.issuer.as_str().trim_start_matches("https://")
    }
}

/// Whether the bootstrap stack makes the account's OIDC provider for an issuer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(description = "")]
pub enum Provider {
    New,
    Existing,
}

/// Where a host's credentials work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(description = "")]
pub enum HostCredentials {
    #[default]
    Vpc,
    Strict,
    Anywhere,
}

fn roles<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<Operator>, D::Error> {
    (Vec::<String>::deserialize(input)?.iter())
        .map(|name| name.parse().map_err(Error::custom))
        .collect()
}

pub(super) fn validate(config: &Config) -> Checked {
    principals(config)?;
    oidc(config)?;
    if let (Some(boundary), Some(account)) = (&config.access.permissions_boundary, &config.account)
    {
        require(
            [Some("aws"), Some(account.as_str())].contains(&boundary.as_str().split(':').nth(4)),
            &["access", "permissions_boundary"],
            format!("this policy is not in account {account}"),
            "name a policy of the fleet's account, or one of AWS's",
        )?;
    }
    Ok(())
}

fn some_roles(path: &[&str], roles: &[Operator]) -> Checked {
    require(
        !roles.is_empty(),
        path,
        "no role is listed",
        "list at least one, or remove this entry",
    )?;
    distinct(path, roles)
}

fn principals(config: &Config) -> Checked {
    let all = &config.access.principals;
    for (index, grant) in all.iter().enumerate() {
        let place = index.to_string();
        some_roles(&["access", "principals", &place, "roles"], &grant.roles)?;
        let undoes = |earlier: &PrincipalGrant| {
            earlier.principal == grant.principal
                && earlier.external_id.is_some() != grant.external_id.is_some()
                && earlier.roles.iter().any(|role| grant.roles.contains(role))
        };
        require(
            !all[..index].iter().any(undoes),
            &["access", "principals", &place, "principal"],
            format!(
                "{} is given the same role with and without an external id, so none would be asked for",
                grant.principal
            ),
            "keep one of the two entries",
        )?;
    }
    Ok(())
}

fn oidc(config: &Config) -> Checked {
    let all = &config.access.oidc;
    for (index, grant) in all.iter().enumerate() {
        let place = index.to_string();
        let path = |key| ["access", "oidc", &place, key];
        some_roles(&path("roles"), &grant.roles)?;
        require(
            !grant.subjects.is_empty(),
            &path("subjects"),
            "no subject is listed, and the issuer signs tokens for strangers too",
            "list the `sub` of each job that may assume these roles",
        )?;
        distinct(&path("subjects"), &grant.subjects)?;
        require(
            (all[..index].iter())
                .all(|it| it.issuer != grant.issuer || it.provider == grant.provider),
            &path("provider"),
            format!("the provider for {} is both new and existing", grant.issuer),
            "say the same in each entry for this issuer",
        )?;
    }
    Ok(())
}
