//! What a fleet needs of each quota, and whether the account has that much left.

use super::{Diagnosis, Health, InstanceTypeInfo};
use crate::model::config::Config;
use crate::model::ids::InstanceType;
use crate::model::tags::{self, Tags};
use crate::provision::blueprint::Blueprint;
use crate::provision::resource::Kind;
use crate::provision::service::StandingService;

/// Set aside for a small instance that runs `pool run`, if the fleet installs none.
const MANAGER_VCPUS: u32 = 2;

/// Something in the region that counts against a quota.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QuotaUsage {
    pub id: String,
    /// An instance's vCPUs, or 1.
    pub units: u32,
    pub instance_type: Option<InstanceType>,
    pub vpc: Option<String>,
    pub tags: Tags,
}

/// A limit in Service Quotas.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Quota {
    pub what: &'static str,
    pub service: &'static str,
    pub code: &'static str,
}

impl Quota {
    /// VPCs in a region.
    pub const VPCS: Self = Self {
        what: "VPCs",
        service: "vpc",
        code: "L-F678F1CE",
    };
    /// Internet gateways in a region.
    pub const INTERNET_GATEWAYS: Self = Self {
        what: "internet gateways",
        service: "vpc",
        code: "L-A4707A72",
    };
    /// Elastic IP addresses in a region.
    pub const ELASTIC_IPS: Self = Self {
        what: "Elastic IP addresses",
        service: "ec2",
        code: "L-0263D0A3",
    };
    const STANDARD_VCPUS: Self = Self {
        what: "standard on-demand vCPUs",
        service: "ec2",
        code: "L-1216C47A",
    };

    /// The quota of on-demand vCPUs that a type counts against. Each covers a group of families.
    fn for_type(instance_type: &InstanceType) -> Self {
        let (what, code) = match instance_type.series() {
            "dl" => ("DL on-demand vCPUs", "L-6E869C2A"),
            "f" => ("F on-demand vCPUs", "L-74FC7D96"),
            "g" | "gr" | "vt" => ("G and VT on-demand vCPUs", "L-DB2E81BA"),
            "hpc" => ("HPC on-demand vCPUs", "L-F7808C92"),
            "inf" => ("Inf on-demand vCPUs", "L-1945791B"),
            "p" => ("P on-demand vCPUs", "L-417A185B"),
            "trn" => ("Trn on-demand vCPUs", "L-2C3B7624"),
            "u" => ("high-memory on-demand vCPUs", "L-43DA4232"),
            "x" => ("X on-demand vCPUs", "L-7295265B"),
            _ => return Self::STANDARD_VCPUS,
        };
        Self {
            what,
            service: "ec2",
            code,
        }
    }
}

/// How much of a quota the whole fleet takes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QuotaNeed {
    pub quota: Quota,
    pub units: u32,
    /// How many of those the fleet can do without: a builder's beside a full pool, and those of a manager
    /// that may run elsewhere or runs only during an upgrade.
    pub spare: u32,
    pub made_of: String,
}

impl QuotaNeed {
    /// One unit for each of the blueprint's resources of `kind`.
    pub fn of_kind(blueprint: &Blueprint, kind: Kind, quota: Quota) -> Self {
        let units = blueprint
            .resources
            .iter()
            .filter(|resource| resource.address.kind == kind)
            .count() as u32;
        Self {
            quota,
            units,
            spare: 0,
            made_of: String::new(),
        }
    }

    /// The vCPUs of a full pool, by quota. Any host may fall back to the largest type of its group.
    pub fn vcpus(config: &Config, facts: &[InstanceTypeInfo]) -> Vec<Self> {
        let size = |kind: &InstanceType| InstanceTypeInfo::of(kind, facts).map_or(0, |it| it.vcpus);
        let (managers_quota, managers_vcpus) = match StandingService::named(config, tags::MANAGER) {
            Some(it) => (Quota::for_type(it.instance_type), size(it.instance_type)),
            None => (Quota::STANDARD_VCPUS, MANAGER_VCPUS),
        };
        let mut largest = std::collections::BTreeMap::from([(managers_quota, 0)]);
        let proxy = StandingService::named(config, tags::PROXY);
        if let Some(proxy) = proxy {
            largest
                .entry(Quota::for_type(proxy.instance_type))
                .or_default();
        }
        for kind in config
            .all_classes()
            .iter()
            .flat_map(|it| &it.host.instance_types)
        {
            let most = largest.entry(Quota::for_type(kind)).or_default();
            *most = size(kind).max(*most);
        }
        let need = |(quota, vcpus): (Quota, u32)| {
            let hosts = config.pool.max;
            let manager = managers_vcpus * u32::from(quota == managers_quota);
            // An upgrade runs one more for a while.
            let replicas = u32::from(config.manager.enabled) * config.manager.replicas;
            let managers = manager * (replicas + 1);
            let proxy = proxy.filter(|it| Quota::for_type(it.instance_type) == quota);
            let proxies = proxy.map_or(0, |it| size(it.instance_type) * (it.replicas + 1));
            let for_proxies = proxy.map_or(String::new(), |_| {
                format!(", {proxies} for the egress proxies")
            });
            let made_of = format!(
                " ({hosts} hosts and a builder with {vcpus} each{for_proxies}, and {managers} for managing the pool)"
            );
            Self {
                quota,
                units: (hosts + 1) * vcpus + managers + proxies,
                spare: vcpus + manager,
                made_of,
            }
        };
        largest.into_iter().map(need).collect()
    }

    /// Whether it fits under `limit`. `usage` is all that counts in the region, the fleet's own included.
    pub fn judge(&self, config: &Config, limit: u32, usage: &[QuotaUsage]) -> Diagnosis {
        let counts = |item: &&QuotaUsage| {
            item.instance_type
                .as_ref()
                .is_none_or(|kind| Quota::for_type(kind) == self.quota)
        };
        let others: u32 = usage
            .iter()
            .filter(counts)
            .filter(|item| tags::name_in(&item.tags, &config.name).is_none())
            .map(|item| item.units)
            .sum();
        let Quota {
            what,
            service,
            code,
        } = self.quota;
        let message = format!(
            "the fleet takes {} {what}{}, others use {others}, and the quota is {limit}",
            self.units, self.made_of
        );
        let total = self.units + others;
        if total <= limit {
            return Diagnosis::new("quotas", Health::Ok, message);
        }
        let or_less = if self.made_of.is_empty() {
            ""
        } else {
            "lower pool.max, or "
        };
        let request = format!(
            "aws service-quotas request-service-quota-increase --region {} --service-code {service} --quota-code {code} --desired-value {total}",
            config.region
        );
        let fix = format!("{or_less}ask for more: {request}");
        match total - self.spare <= limit {
            true => Diagnosis {
                status: Health::Note,
                ..Diagnosis::problem(
                    "quotas",
                    format!("{message}: the hosts fit, but not with all of the rest at once"),
                    fix,
                )
            },
            false => Diagnosis::problem("quotas", message, fix),
        }
    }
}
