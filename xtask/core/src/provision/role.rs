//! Which of the fleet's roles a command runs as, and how AWS names that role.

use super::account::Identity;
use super::resource::Kind;
use crate::model::ids::{FleetName, Region};
use crate::model::operator::Operator;

/// STS's limit on `RoleSessionName`.
const MAX_SESSION_NAME: usize = 64;

/// The role that a command takes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RoleChoice {
    pub role: Operator,
    /// The roles that could run the command too, unless the user chose one.
    pub others: Vec<Operator>,
}

/// Why a command cannot be run as a role.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnsuitableRole {
    pub cause: String,
    pub hint: String,
}

impl RoleChoice {
    /// The role that was `asked` for if it can run `command`, or with none asked for the command's own.
    pub fn of(command: &[String], asked: Option<Operator>) -> Result<Self, UnsuitableRole> {
        let able = Operator::for_command(command).unwrap_or_default();
        let command = command.join(" ");
        match (asked, able.split_first()) {
            (_, None) => Err(UnsuitableRole {
                cause: format!("`{command}` has no role"),
                hint: "leave out --assume-role".into(),
            }),
            (None, Some((&role, others))) => Ok(Self {
                role,
                others: others.into(),
            }),
            (Some(role), _) if able.contains(&role) => Ok(Self {
                role,
                others: Vec::new(),
            }),
            (Some(role), _) => Err(UnsuitableRole {
                cause: format!("the {role} cannot run `{command}`"),
                hint: format!("use --assume-role={}", any_of(&able)),
            }),
        }
    }

    /// What to do when STS refuses the role.
    pub fn hint_if_denied(&self) -> String {
        let made_by = match self.role {
            Operator::Applier => "deploy access/bootstrap.json from `onehost generate`",
            _ => "run `onehost apply`",
        };
        let mut hint = format!(
            "give it the role `{}` under access.principals and {made_by}; check --external-id too",
            self.role
        );
        if !self.others.is_empty() {
            hint += ". If you have another role, use --assume-role=";
            hint += &any_of(&self.others);
        }
        hint
    }
}

fn any_of(roles: &[Operator]) -> String {
    let names: Vec<_> = roles.iter().map(Operator::to_string).collect();
    names.join(" or ")
}

/// One of a fleet's roles in one account.
pub struct FleetRole {
    account: String,
    name: String,
}

impl FleetRole {
    /// The role as `apply` names it.
    pub fn new(role: Operator, fleet: &FleetName, region: &Region, account: &str) -> Self {
        Self {
            account: account.into(),
            name: Kind::Role.named(role.name()).aws_name_in(fleet, region),
        }
    }

    /// Its ARN in the partition of `caller`.
    pub fn arn(&self, caller: &Identity) -> String {
        let Self { account, name } = self;
        format!("arn:{}:iam::{account}:role/{name}", caller.partition())
    }

    /// Whether `caller` is a session of this role already.
    pub fn is_held_by(&self, caller: &Identity) -> bool {
        let Self { account, name } = self;
        (caller.arn).contains(&format!(":{account}:assumed-role/{name}/"))
    }
}

/// A session's name. It has the caller's own, so that CloudTrail shows who was behind the role.
pub fn session_name(caller: &Identity) -> String {
    let own = caller.arn.rsplit(['/', ':']).next().unwrap_or_default();
    (format!("onehost-{own}").chars())
        .filter(|c| c.is_ascii_alphanumeric() || "_+=,.@-".contains(*c))
        .take(MAX_SESSION_NAME)
        .collect()
}
