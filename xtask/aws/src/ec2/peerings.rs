//! Peerings between two VPCs of the account.

use aws_sdk_ec2::Client;
use aws_sdk_ec2::types::{Filter, ResourceType, VpcPeeringConnection};
use onehost_core::model::fault::{Class, Fault};
use onehost_core::model::tags::Tags;
use onehost_core::provision::account::{Found, Phase};
use onehost_core::provision::blueprint::spec::{Peering, Spec};
use onehost_engine::cloud::{Page, Reply};

use super::{read_tags, state, tagged};
use crate::provisioner::Created;
use crate::{page, text};

fn status(peering: &VpcPeeringConnection) -> String {
    state(peering.status().and_then(|status| status.code()))
}

/// Those that have ended stay listed for hours or days.
pub async fn list(
    ec2: &Client,
    filters: Option<Vec<Filter>>,
    token: Option<String>,
) -> Reply<Page<Found>> {
    let request = ec2
        .describe_vpc_peering_connections()
        .set_filters(filters)
        .set_next_token(token);
    let reply = send!("ec2:DescribeVpcPeeringConnections", request)?;
    let found = reply.vpc_peering_connections().iter().filter_map(|it| {
        let (phase, accepted) = match status(it).as_str() {
            "active" => (Phase::Ready, true),
            // It waits for an edit, and not for AWS.
            "pending-acceptance" => (Phase::Ready, false),
            "provisioning" => (Phase::Pending, true),
            "deleting" => (Phase::Deleting, true),
            "deleted" | "expired" | "rejected" => return None,
            "failed" => {
                let why = it.status().and_then(|status| status.message());
                (Phase::Failed(text(why)), false)
            }
            _ => (Phase::Pending, false),
        };
        let [vpc, peer_vpc] = [it.requester_vpc_info(), it.accepter_vpc_info()]
            .map(|end| text(end.and_then(|end| end.vpc_id())));
        let spec = Spec::Peering(Peering {
            vpc,
            peer_vpc,
            accepted,
        });
        Some(Found {
            phase,
            ..Found::new(
                text(it.vpc_peering_connection_id()),
                spec,
                read_tags(it.tags()),
            )
        })
    });
    Ok(page(found, reply.next_token()))
}

pub async fn create(ec2: &Client, spec: &Peering, tags: &Tags) -> Created {
    const ACTION: &str = "ec2:CreateVpcPeeringConnection";
    let request = (ec2.create_vpc_peering_connection().vpc_id(&spec.vpc))
        .peer_vpc_id(&spec.peer_vpc)
        .tag_specifications(tagged(ResourceType::VpcPeeringConnection, tags));
    match send!("ec2:CreateVpcPeeringConnection", request)?.vpc_peering_connection {
        // For two VPCs that are peered already, EC2 answers with that peering, whoever made it.
        Some(existing) if status(&existing) == "active" => {
            let message = format!(
                "{} already joins these VPCs",
                text(existing.vpc_peering_connection_id())
            );
            Err(Fault::new(
                Class::AlreadyExists,
                ACTION,
                "VpcPeeringConnectionAlreadyExists",
                &message,
            ))
        }
        created => Ok(created.and_then(|it| it.vpc_peering_connection_id)),
    }
}

pub async fn accept(ec2: &Client, id: &str) -> Reply<()> {
    let request = ec2
        .accept_vpc_peering_connection()
        .vpc_peering_connection_id(id);
    send!("ec2:AcceptVpcPeeringConnection", request).map(drop)
}

pub async fn delete(ec2: &Client, id: &str) -> Reply<()> {
    let request = ec2
        .delete_vpc_peering_connection()
        .vpc_peering_connection_id(id);
    send!("ec2:DeleteVpcPeeringConnection", request).map(drop)
}
