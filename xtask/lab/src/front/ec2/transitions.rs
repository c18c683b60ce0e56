//! Under a `Slow` fault, endpoints and NAT gateways take time to appear and to go. moto does both at once.

use std::collections::HashMap;
use std::time::Instant;

use xmltree::Element;

use super::Ec2;
use crate::front::query::Query;
use crate::front::wire::Answer;
use crate::front::xml::{Xml, leaf, node};

/// By the id of the resource.
pub type Transitions = HashMap<String, Transition>;

pub struct Transition {
    ends: Instant,
    /// The request to pass on at the end, if the resource is being deleted.
    deletion: Option<Query>,
}

impl Ec2<'_> {
    /// Performs a request, but leaves what it makes or deletes on its way.
    pub(super) async fn gradually(&mut self, query: Query) -> Answer<Element> {
        let Some(length) = self.context.effects.slow else {
            return self.perform(query).await;
        };
        let ends = Instant::now() + length;
        let (ids, reply) = match query.text("Action") {
            "DeleteVpcEndpoints" => (
                query.values("VpcEndpointId"),
                node("DeleteVpcEndpointsResponse", [node("unsuccessful", [])]),
            ),
            "DeleteNatGateway" => (
                vec![query.text("NatGatewayId").to_owned()],
                node(
                    "DeleteNatGatewayResponse",
                    [leaf("natGatewayId", query.text("NatGatewayId"))],
                ),
            ),
            _ => {
                let reply = self.perform(query).await?;
                let made = ["vpcEndpoint/vpcEndpointId", "natGateway/natGatewayId"]
                    .map(|it| reply.text(it));
                for id in made.into_iter().filter(|id| !id.is_empty()) {
                    self.memory.transitions.insert(
                        id.into(),
                        Transition {
                            ends,
                            deletion: None,
                        },
                    );
                }
                return Ok(reply);
            }
        };
        for id in ids {
            if self
                .memory
                .transitions
                .get(&id)
                .is_none_or(|it| it.deletion.is_none())
            {
                let deletion = Some(query.clone());
                self.memory
                    .transitions
                    .insert(id, Transition { ends, deletion });
            }
        }
        Ok(reply)
    }

    /// Ends the transitions whose time has come.
    pub(super) async fn end_transitions(&mut self) {
        let ended = (self.memory.transitions).extract_if(|_, it| it.ends <= Instant::now());
        for deletion in Vec::from_iter(ended.filter_map(|(_, it)| it.deletion)) {
            // It fails only if the resource has gone already.
            let _ = self.perform(deletion).await;
        }
    }

    /// Corrects the states in a listing.
    pub(super) fn show_transitions(&self, reply: &mut Element) {
        for (list, id) in [
            ("vpcEndpointSet", "vpcEndpointId"),
            ("natGatewaySet", "natGatewayId"),
        ] {
            for item in reply.items_mut(list) {
                match self.memory.transitions.get(item.text(id)) {
                    Some(Transition { deletion: None, .. }) => item.put(leaf("state", "pending")),
                    Some(_) if item.text("state") != "deleted" => {
                        item.put(leaf("state", "deleting"))
                    }
                    _ => {}
                }
            }
        }
    }
}
