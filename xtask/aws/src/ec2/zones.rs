//! Availability zones, and the instance types that they offer.

use aws_sdk_ec2::Client;
use aws_sdk_ec2::types::LocationType;
use onehost_core::model::ids::InstanceType;
use onehost_engine::cloud::{Page, Reply};

use super::filter;
use crate::decode::{page, text};

/// Without Local and Wavelength Zones. A zone that is impaired for the moment is still listed.
pub(crate) async fn list(ec2: &Client) -> Reply<Vec<String>> {
    let reply = send!(
        "ec2:DescribeAvailabilityZones",
        ec2.describe_availability_zones()
    )?;
    let ordinary = reply
        .availability_zones()
        .iter()
        .filter(|zone| zone.zone_type() == Some("availability-zone"));
    Ok(ordinary.map(|zone| text(zone.zone_name())).collect())
}

pub(crate) async fn offerings(
    ec2: &Client,
    types: &[InstanceType],
    token: Option<String>,
) -> Reply<Page<(String, String)>> {
    let request = ec2
        .describe_instance_type_offerings()
        .location_type(LocationType::AvailabilityZone);
    let reply = send!(
        "ec2:DescribeInstanceTypeOfferings",
        request
            .filters(filter("instance-type", types))
            .set_next_token(token)
    )?;
    let offerings = reply.instance_type_offerings().iter();
    let pairs = offerings.map(|offering| {
        (
            text(offering.instance_type().map(AsRef::as_ref)),
            text(offering.location()),
        )
    });
    Ok(page(pairs, reply.next_token()))
}
