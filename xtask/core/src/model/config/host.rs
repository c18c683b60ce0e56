//! The `host` section.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Config;
use super::validate::{Checked, distinct, in_region, require};
use crate::model::ids::{InstanceType, KmsKeyArn};
use crate::model::instance_type::Architecture;

/// The `host` section.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(description = "")]
pub struct Host {
    /// Instance types in order of preference, all x86_64 or all arm64. The first also builds the image. The
    /// default's last is one that an account on the Free plan may launch.
    #[schemars(length(min = 1, max = 20))]
    pub instance_types: Vec<InstanceType>,
    /// The size of each host's encrypted gp3 disk, from 8 to 16,384 GiB.
    #[schemars(range(min = 8, max = 16384))]
    pub disk_gib: u32,
    /// The ARN of a KMS key for disks and images. Without it, the account's default EBS key is used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kms_key: Option<KmsKeyArn>,
}

impl Default for Host {
    fn default() -> Self {
        Self {
            instance_types: ["m7i.large", "m6i.large", "m7i-flex.large"]
                .map(|name| name.parse().expect("these are instance types"))
                .into(),
            disk_gib: 30,
            kms_key: None,
        }
    }
}

impl Host {
    /// The first of the instance types. A validated configuration has at least one.
    pub fn preferred_type(&self) -> &InstanceType {
        &self.instance_types[0]
    }

    /// The architecture that all the instance types share.
    pub fn architecture(&self) -> Architecture {
        self.preferred_type().architecture()
    }
}

pub(super) fn instance_types(host: &Host, path: &[&str]) -> Checked {
    let count = host.instance_types.len();
    require(
        (1..=20).contains(&count),
        path,
        format!("there are {count} instance types"),
        "list 1 to 20",
    )?;
    distinct(path, &host.instance_types)?;
    let (first, architecture) = (host.preferred_type(), host.architecture());
    for other in &host.instance_types {
        require(
            other.architecture() == architecture,
            path,
            format!(
                "{first} is {} but {other} is {}",
                architecture.as_str(),
                other.architecture().as_str()
            ),
            "one image serves one architecture: keep to one, and give the other a class of its own",
        )?;
    }
    Ok(())
}

pub(super) fn validate(config: &Config) -> Checked {
    let host = &config.host;
    instance_types(host, &["host", "instance_types"])?;
    host.kms_key.iter().try_for_each(|key| {
        let why = "EBS can only use a key of its own region";
        in_region(config, &["host", "kms_key"], key.as_str(), why)
    })
}
