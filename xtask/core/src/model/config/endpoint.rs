//! The `manager.endpoint` section.

use ipnet::Ipv4Net;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::scalars::{cidrs, domain};
use super::validate::{Checked, distinct, in_region, require};
use super::{Config, egress, manager, manager_range};
use crate::model::ids::CertificateArn;

/// Where a manager takes its load balancer's connections.
pub const ENDPOINT_PORT: u16 = 9468;
/// AWS's default quota of routes in a table, which is below that of inbound rules in a security group.
const MAX_RANGES: usize = 50;

/// The `manager.endpoint` section.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(description = "")]
pub struct ManagerEndpoint {
    /// The API's name, which you point at the load balancer. The `endpoint` section is optional, and without it the managers accept no connection.
    #[serde(deserialize_with = "domain")]
    pub domain: String,
    /// The ARN of an ACM certificate for `domain`. With previews, it must also be for `*.` and `previews.domain`.
    pub certificate: CertificateArn,
    /// The IPv4 ranges that may connect. The hosts' own range is always left out.
    #[serde(deserialize_with = "cidrs")]
    #[schemars(with = "Vec<String>")]
    pub allow_cidrs: Vec<Ipv4Net>,
    /// Whether the load balancer has public addresses. Otherwise it is reached through `network.transit_gateway`, or a way that you supply.
    #[serde(default)]
    pub public: bool,
}

impl ManagerEndpoint {
    /// The ranges that the load balancer admits: `allow_cidrs`, without the hosts' range.
    pub fn sources(&self, config: &Config) -> Vec<Ipv4Net> {
        let mut parts = Vec::new();
        for &range in &self.allow_cidrs {
            egress::parts_outside(range, &[config.network.cidr], &mut parts);
        }
        Ipv4Net::aggregate(&parts)
    }

    /// The value for `ONEHOST_URL`.
    pub fn url(&self) -> String {
        format!("https://{}", self.domain)
    }
}

impl Config {
    /// The endpoint, if there is one and it is not public.
    pub fn internal_endpoint(&self) -> Option<&ManagerEndpoint> {
        self.manager.endpoint.as_ref().filter(|it| !it.public)
    }
}

pub(super) fn validate(config: &Config) -> Checked {
    let Some(endpoint) = &config.manager.endpoint else {
        return Ok(());
    };
    let path = ["manager", "endpoint"];
    require(
        config.manager.enabled,
        &path,
        "the endpoint leads to the installed managers, and this fleet has none",
        "set `manager.enabled: true`, or remove the endpoint",
    )?;
    let obstacle = manager::why_not_direct(config).unwrap_or("manager.direct is false");
    require(
        config.agent_source().is_some(),
        &path,
        format!("the endpoint's streams and terminals need direct connections, but {obstacle}"),
        "change that, or remove the endpoint",
    )?;
    in_region(
        config,
        &["manager", "endpoint", "certificate"],
        endpoint.certificate.as_str(),
        "a load balancer can only use a certificate of its own region",
    )?;
    domains(config, endpoint)?;
    ranges(config, endpoint)
}

fn domains(config: &Config, endpoint: &ManagerEndpoint) -> Checked {
    let (api, previews) = (&endpoint.domain, &config.previews.domain);
    let is_local = |name: &str| !name.contains('.') || name.ends_with(".localhost");
    require(
        !is_local(api),
        &["manager", "endpoint", "domain"],
        format!("no certificate can be had for {api}"),
        "write the whole name, such as sandboxes.example.com",
    )?;
    if !config.previews.enabled() {
        return Ok(());
    }
    require(
        !is_local(previews),
        &["previews", "domain"],
        format!("previews pass through the endpoint, and {previews} does not lead there"),
        "set previews.domain to a domain whose names you point at the load balancer",
    )?;
    require(
        !format!(".{api}").ends_with(&format!(".{previews}")),
        &["manager", "endpoint", "domain"],
        format!("{api} is within previews.domain, where a sandbox's pages could set its cookies"),
        "give previews a domain of their own",
    )
}

fn ranges(config: &Config, endpoint: &ManagerEndpoint) -> Checked {
    let path = ["manager", "endpoint", "allow_cidrs"];
    require(
        !endpoint.allow_cidrs.is_empty(),
        &path,
        "nobody could connect",
        "list the ranges that your callers come from",
    )?;
    distinct(&path, &endpoint.allow_cidrs)?;
    for (index, &range) in endpoint.allow_cidrs.iter().enumerate() {
        let path = [path[0], path[1], path[2], &index.to_string()];
        for (own, whose) in [
            (config.network.cidr, "hosts'"),
            (manager_range(config), "managers'"),
        ] {
            require(
                !own.contains(&range),
                &path,
                format!("{range} is within the {whose} own range, {own}"),
                "list only the ranges that your callers come from",
            )?;
        }
        let (fits, cause, hint) = match endpoint.public {
            true => (
                !egress::is_private(range),
                "is private, and a public endpoint sees only its callers' public addresses",
                "list those, or remove `public: true`",
            ),
            false => (
                !egress::is_public(range),
                "is public, and the endpoint is internal",
                "set `public: true`; if your own network uses this range, list 0.0.0.0/0",
            ),
        };
        require(fits, &path, format!("{range} {cause}"), hint)?;
    }
    let count = endpoint.sources(config).len();
    require(
        count <= MAX_RANGES,
        &path,
        format!(
            "without the hosts' range this takes {count} rules, and there is room for {MAX_RANGES}"
        ),
        "join neighbouring ranges",
    )
}
