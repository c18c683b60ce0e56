//! The roles that run onehost's commands: which command is whose, what each may do, and who may assume it.

use std::collections::BTreeMap;

use serde_json::Value;

use super::Placeholders;
use crate::model::assets;
use crate::model::config::{self, Config};
use crate::model::operator::Operator;
use crate::model::tags;
use crate::provision::resource::{Kind, Text};
use crate::provision::service::StandingService;

impl Operator {
    /// The roles that can run `command`, its own first. `None` if `policies/commands.yaml` lacks it.
    pub fn for_command(command: &[String]) -> Option<Vec<Self>> {
        let mut table: BTreeMap<String, Vec<Self>> =
            config::trusted(&assets::policy("commands.yaml"));
        (1..=command.len())
            .rev()
            .find_map(|words| table.remove(&command[..words].join(" ")))
    }

    /// By the name of its file in `policies/`.
    pub(crate) fn policies(self, config: &Config) -> BTreeMap<String, Value> {
        let services = Vec::from_iter(StandingService::all(config).iter().map(|it| it.name));
        let files: &[&str] = match self {
            Self::Reader => &["read", "read-roles", "survey", "evidence", "sign"],
            Self::Auditor => &[
                "read",
                "read-roles",
                "survey",
                "probe",
                "egress-logs",
                "evidence",
                "sign",
            ],
            Self::Runner => &["runner", "ownership", "egress-logs", "sign"],
            Self::Manager => &["manager", "review", "launch", "ownership", "disk-key"],
            Self::Imager => &["imager", "launch", "disk-key"],
            Self::Applier => &[
                "read",
                "read-roles",
                "apply-network",
                "apply-dns",
                "apply-roles",
                "apply-hosts",
                "apply-account",
                "apply-services",
            ],
        };
        let installed: &[&str] = match self {
            Self::Manager if config.manager.enabled => &["installed"],
            Self::Applier if !services.is_empty() => &["install", "launch"],
            Self::Manager | Self::Applier => &[],
            Self::Reader | Self::Auditor | Self::Runner | Self::Imager => &[],
        };
        let values = match self {
            Self::Applier => launching(config, &services),
            Self::Manager => launching(config, &[tags::HOST]),
            Self::Imager => launching(config, &[tags::BUILDER]),
            Self::Reader | Self::Auditor | Self::Runner => Placeholders::of(config),
        };
        (files
            .iter()
            .chain(installed)
            .map(|file| (*file, values.statements(file))))
        .filter(|(_, statements)| !statements.is_empty())
        .map(|(file, mut statements)| {
            // In one policy, since each has a frame that counts against the limit below.
            if file == "installed" {
                statements.extend(values.statements("ssm-channel"));
            }
            // A role's inline policies share 10,240 characters, and these two roles have no room for statement ids.
            if matches!(self, Self::Manager | Self::Auditor) {
                (statements.iter_mut().filter_map(Value::as_object_mut))
                    .for_each(|it| drop(it.remove("Sid")));
            }
            (file.to_owned(), super::of_statements(statements))
        })
        .collect()
    }

    pub(crate) fn trust(self, config: &Config) -> Value {
        let values = Placeholders::of(config);
        let mut statements = match self {
            Self::Manager => values.statements("instance-trust"),
            Self::Runner => values.statements("trust-manager"),
            Self::Reader | Self::Auditor | Self::Imager | Self::Applier => Vec::new(),
        };
        let access = &config.access;
        for grant in (access.principals.iter()).filter(|it| it.roles.contains(&self)) {
            let principal = match grant.principal.as_str() {
                arn if arn.starts_with("arn:") => vec![arn.into()],
                account => values.expand(&format!("arn:<partition>:iam::{account}:root")),
            };
            let external_id = grant.external_id.iter().map(|id| id.as_str());
            let values =
                (values.clone().with("principal", principal)).with("external-id", external_id);
            statements.extend(values.statements("trust-principal"));
        }
        for grant in access.oidc.iter().filter(|it| it.roles.contains(&self)) {
            let values = (values.clone().with("issuer", [grant.provider_name()]))
                .with("audience", [grant.audience.as_str()])
                .with("subjects", grant.subjects.iter().map(|it| it.as_str()));
            statements.extend(values.statements("trust-oidc"));
        }
        if statements.is_empty() {
            statements = values.statements("trust-nobody");
        }
        super::of_statements(statements)
    }
}

/// What `policies/launch.yaml` needs to know of the instances that have one of these names.
fn launching<'a>(config: &'a Config, names: &[&str]) -> Placeholders<'a> {
    let arns = |kind: Kind| -> Vec<Text> {
        let arn = |name| Placeholders::of(config).expand(&format!("<{kind}/{name}>"));
        names.iter().flat_map(arn).collect()
    };
    Placeholders::of(config)
        .with("instance", names.iter().copied())
        .with("its-role", arns(Kind::Role))
        .with("its-profile", arns(Kind::InstanceProfile))
        .with("its-group", arns(Kind::ScalingGroup))
        .with("public-address", [(names != [tags::HOST]).to_string()])
}
