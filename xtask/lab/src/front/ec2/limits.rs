//! What EC2 refuses a new account, and what it checks even in a dry run.

use ipnet::Ipv4Net;

use super::Ec2;
use crate::front::query::Query;
use crate::front::wire::{Answer, ensure};
use crate::front::xml::Xml;

/// The instance types that an account on the Free plan may launch.
const FREE_TYPES: [&str; 6] = [
    "c7i-flex.large",
    "m7i-flex.large",
    "t3.micro",
    "t3.small",
    "t4g.micro",
    "t4g.small",
];

impl Ec2<'_> {
    /// Refuses a dry run whose arguments are wrong.
    pub(super) async fn check_arguments(&self, query: &Query) -> Answer<()> {
        match query.text("Action") {
            "RunInstances" => self.check_plan(query),
            "CreateSubnet" => {
                let ranges = self.ranges(query.text("VpcId")).await?;
                let range = query.text("CidrBlock");
                let holds = |outer: &String| {
                    let [outer, inner] = [outer, range].map(|it| it.parse::<Ipv4Net>().ok());
                    (outer.zip(inner)).is_none_or(|(outer, inner)| outer.contains(&inner))
                };
                let fits = ranges.is_empty() || ranges.iter().any(holds);
                ensure(
                    fits,
                    "InvalidSubnet.Range",
                    format!("The CIDR '{range}' is invalid."),
                )
            }
            _ => Ok(()),
        }
    }

    pub(super) fn check_plan(&self, launch: &Query) -> Answer<()> {
        ensure(
            !self.context.effects.free_plan || FREE_TYPES.contains(&launch.text("InstanceType")),
            "InvalidParameterCombination",
            "The specified instance type is not eligible for Free Tier.",
        )
    }

    /// A launch starts `MaxCount` instances, so all of them have to fit in the quota.
    pub(super) async fn check_vcpus(&self, launch: &Query) -> Answer<()> {
        let Some(quota) = self.context.effects.vcpu_quota else {
            return Ok(());
        };
        let all = self.all_instances().await?;
        let up = (all.iter())
            .filter(|it| ["pending", "running"].contains(&it.text("instanceState/name")));
        let asked = std::iter::repeat_n(
            launch.text("InstanceType"),
            launch.text("MaxCount").parse().unwrap_or(1),
        );
        let mut total = 0;
        for kind in Vec::from_iter(up.map(|it| it.text("instanceType")).chain(asked)) {
            let facts = self
                .ask("DescribeInstanceTypes", &[("InstanceType.1", kind)])
                .await?;
            total += facts
                .text("instanceTypeSet/item/vCpuInfo/defaultVCpus")
                .parse()
                .unwrap_or(1);
        }
        let message = format!(
            "You have requested more vCPU capacity than your current vCPU limit of {quota} allows"
        );
        ensure(total <= quota, "VcpuLimitExceeded", message)
    }
}
