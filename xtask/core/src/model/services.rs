//! The services that an organisation runs in its accounts. What is said of each is data, in `policies/services.yaml`.

use std::sync::LazyLock;

use serde::Deserialize;

use super::text::wildcard;
use super::{assets, config};

/// A service of AWS's that may act on a fleet without being asked.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Service {
    pub name: String,
    /// The role that AWS makes for it, at a path where nobody else can make one.
    pub linked_role: Option<String>,
    signs: Vec<String>,
    /// What it does to a fleet.
    pub does: String,
    /// How to keep it off one.
    pub exempt: String,
}

impl Service {
    /// Every service that onehost knows.
    pub fn all() -> &'static [Self] {
        static ALL: LazyLock<Vec<Service>> =
            LazyLock::new(|| config::trusted(&assets::policy("services.yaml")));
        &ALL
    }

    /// The service that gives something one of these names or tags.
    pub fn known_by(names: impl IntoIterator<Item = impl AsRef<str>>) -> Option<&'static Self> {
        names.into_iter().find_map(|name| {
            let is_sign = |sign: &String| wildcard(sign)(name.as_ref());
            Self::all().iter().find(|it| it.signs.iter().any(is_sign))
        })
    }

    /// `failure`, followed by the service that `names` point to and how to exempt the fleet from it.
    pub fn explain(failure: String, names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
        match Self::known_by(names) {
            Some(it) => format!("{failure}. This looks like {}: {}", it.name, it.exempt),
            None => failure,
        }
    }
}

/// Whether an endpoint's service is GuardDuty's. Only AWS can name a service so: any other has `vpce` in its name.
pub fn is_guardduty_endpoint(service: &str) -> bool {
    let parts = Vec::from_iter(service.split('.'));
    matches!(
        parts[..],
        ["com", "amazonaws", region, "guardduty-data" | "guardduty-data-fips"]
        | ["cn", "com", "amazonaws", region, "guardduty-data"] if region != "vpce"
    )
}

/// Whether an ARN is that of a service-linked role. Only AWS can make or change one, and only its service can assume it.
pub fn is_linked_role(arn: &str) -> bool {
    (arn.splitn(6, ':').nth(5)).is_some_and(|it| it.starts_with("role/aws-service-role/"))
}
