//! The region's zones, instance types and quotas, and dry runs.

use async_trait::async_trait;
use onehost_core::model::ids::InstanceType;
use onehost_core::model::tags::Tags;
use onehost_core::provision::doctor::{Certificate, InstanceTypeInfo, Quota, QuotaUsage};
use onehost_core::provision::resource::{DryRun, Kind};
use onehost_engine::cloud::{Page, Preflight, QuotaResource, QuotaValue, Reply};

use super::actions;
use crate::faults::refusal;
use crate::launches::RUN;
use crate::{Account, Connection, Request};

/// The last offers none of [`FAMILIES`], as the oldest zones do not.
pub(super) const ZONES: [&str; 6] = [
    "us-east-1a",
    "us-east-1b",
    "us-east-1c",
    "us-east-1d",
    "us-east-1f",
    "us-east-1e",
];

/// Each family that the region has, with its architecture.
const FAMILIES: [(&str, &str); 11] = [
    ("c6i", "x86_64"),
    ("c7g", "arm64"),
    ("m5", "x86_64"),
    ("m6a", "x86_64"),
    ("m6i", "x86_64"),
    ("m7g", "arm64"),
    ("m7i", "x86_64"),
    ("m7i-flex", "x86_64"),
    ("t3", "x86_64"),
    ("t3a", "x86_64"),
    ("t4g", "arm64"),
];

/// Each quota's code, AWS's default, and what this account's was raised to.
const QUOTAS: [(&str, u32, Option<u32>); 4] = [
    // VPCs, internet gateways, Elastic IP addresses and standard on-demand vCPUs.
    ("L-F678F1CE", 5, None),
    ("L-A4707A72", 5, None),
    ("L-0263D0A3", 5, None),
    (VCPUS, 5, Some(1024)),
];
const VCPUS: &str = "L-1216C47A";

/// Those of [`FAMILIES`] that an account on the Free plan may launch.
const FREE_TYPES: [&str; 5] = [
    "m7i-flex.large",
    "t3.micro",
    "t3.small",
    "t4g.micro",
    "t4g.small",
];

fn facts(instance_type: &InstanceType) -> Option<InstanceTypeInfo> {
    let (family, size) = instance_type.as_str().split_once('.')?;
    let (_, architecture) = FAMILIES.iter().find(|(known, _)| *known == family)?;
    let vcpus = match size.strip_suffix("xlarge") {
        None => 2,
        Some("") => 4,
        Some(times) => 4 * times.parse::<u32>().ok()?,
    };
    Some(InstanceTypeInfo {
        name: instance_type.to_string(),
        vcpus,
        architectures: vec![(*architecture).into()],
    })
}

/// Pairs of an instance type and a zone that offers it.
pub(super) fn offerings(types: &[InstanceType]) -> Vec<(String, String)> {
    let zones = &ZONES[..ZONES.len() - 1];
    (types.iter().filter_map(facts))
        .flat_map(|it| (zones.iter()).map(move |zone| (it.name.clone(), (*zone).to_owned())))
        .collect()
}

fn usage_of_kind(account: &Account, kind: Kind) -> Vec<QuotaUsage> {
    let resources = &account.resources;
    let usage = resources.of_kind(kind).map(|it| QuotaUsage {
        id: it.id.clone(),
        units: 1,
        instance_type: None,
        vpc: resources.subnet(&it.id).map(|subnet| subnet.vpc.clone()),
        tags: it.tags.clone(),
    });
    usage.collect()
}

fn usage_of_instances(account: &Account) -> Vec<QuotaUsage> {
    let machines = account.machines.iter();
    let running =
        machines.filter(|(id, _)| account.state(id).is_some_and(|it| it.is_up_or_starting()));
    let usage = running.map(|(id, machine)| {
        let instance_type = machine.description.instance_type.clone();
        QuotaUsage {
            id: id.to_string(),
            units: instance_type
                .as_ref()
                .and_then(facts)
                .map_or(1, |it| it.vcpus),
            instance_type,
            vpc: None,
            tags: machine.description.tags.clone(),
        }
    });
    usage.collect()
}

impl Account {
    pub(crate) fn check_plan(&self, instance_type: &InstanceType) -> Reply<()> {
        if self.free_plan && !FREE_TYPES.contains(&instance_type.as_str()) {
            let message = "The specified instance type is not eligible for Free Tier.";
            return Err(refusal(RUN, 400, "InvalidParameterCombination", message));
        }
        Ok(())
    }

    pub(crate) fn check_vcpus(&self, instance_type: &InstanceType, count: u32) -> Reply<()> {
        let total = || {
            let used: u32 = usage_of_instances(self).iter().map(|it| it.units).sum();
            used + count * facts(instance_type).map_or(1, |it| it.vcpus)
        };
        if self.vcpu_quota.is_some_and(|quota| total() > quota) {
            let message =
                "You have requested more vCPU capacity than your current vCPU limit allows";
            return Err(refusal(RUN, 400, "VcpuLimitExceeded", message));
        }
        Ok(())
    }
}

#[async_trait]
impl Preflight for Connection {
    async fn dry_run(&self, dry_run: &DryRun, _: &Tags) -> Reply<()> {
        let request = Request::new(dry_run.action()).dry_run();
        let dry_run = dry_run.clone();
        self.call(request, move |account| match dry_run {
            DryRun::RunInstances { instance_type, .. } => account.check_plan(&instance_type),
            _ => Ok(()),
        })
        .await
    }

    async fn default_disk_key(&self) -> Reply<String> {
        self.call("ec2:GetEbsDefaultKmsKeyId", |account| {
            let own = account.resources.extras.default_disk_key.clone();
            Ok(own.unwrap_or("alias/aws/ebs".into()))
        })
        .await
    }

    async fn transit_gateway(&self, id: &str) -> Reply<Option<String>> {
        let id = id.to_owned();
        self.call("ec2:DescribeTransitGateways", move |account| {
            Ok(account
                .resources
                .transit_gateways
                .contains_key(&id)
                .then(|| "available".into()))
        })
        .await
    }

    async fn certificate(&self, arn: &str) -> Reply<Option<Certificate>> {
        let arn = arn.to_owned();
        self.call("acm:DescribeCertificate", move |account| {
            Ok(account.resources.certificates.get(&arn).cloned())
        })
        .await
    }

    async fn instance_types(
        &self,
        types: &[InstanceType],
        page: Option<String>,
    ) -> Reply<Page<InstanceTypeInfo>> {
        let known = types.iter().filter_map(facts).collect();
        self.call("ec2:DescribeInstanceTypes", move |account| {
            Ok(account.page_in_order(known, page))
        })
        .await
    }

    async fn quota(&self, quota: &Quota, which: QuotaValue) -> Reply<u32> {
        let known = QUOTAS.iter().find(|(code, ..)| *code == quota.code);
        let (action, value) = match which {
            QuotaValue::Default => (
                "servicequotas:GetAWSDefaultServiceQuota",
                known.map(|it| it.1),
            ),
            QuotaValue::Applied => ("servicequotas:GetServiceQuota", known.and_then(|it| it.2)),
        };
        let absent = move || {
            refusal(
                action,
                400,
                "NoSuchResourceException",
                "The quota has no such value",
            )
        };
        let is_settable = quota.code == VCPUS && which == QuotaValue::Applied;
        self.call(action, move |account| {
            (account.vcpu_quota.filter(|_| is_settable).or(value)).ok_or_else(absent)
        })
        .await
    }

    async fn in_use(
        &self,
        resource: QuotaResource,
        _: &str,
        page: Option<String>,
    ) -> Reply<Page<QuotaUsage>> {
        let kind = match resource {
            QuotaResource::Vpcs => Some(Kind::Vpc),
            QuotaResource::InternetGateways => Some(Kind::InternetGateway),
            QuotaResource::ElasticIps => Some(Kind::ElasticIp),
            QuotaResource::Subnets => Some(Kind::Subnet),
            QuotaResource::OnDemandInstances => None,
        };
        let action = kind.map_or("ec2:DescribeInstances", |kind| actions::of(kind).list);
        self.call(action, move |account| {
            let usage = match kind {
                Some(kind) => usage_of_kind(account, kind),
                None => usage_of_instances(account),
            };
            Ok(account.page(usage, |it| it.id.clone(), page))
        })
        .await
    }
}
