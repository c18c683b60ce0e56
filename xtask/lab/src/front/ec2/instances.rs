//! Instances after their launch. moto keeps their attributes, and the hosts decide their states.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use xmltree::Element;

use super::Ec2;
use crate::front::paging::page;
use crate::front::query::Query;
use crate::front::vendor::ROOT_DEVICE;
use crate::front::wire::{Answer, Refusal, ensure};
use crate::front::xml::{Xml, leaf, node};
use crate::hosts::{Host, State};

/// The filters that moto lacks, or would apply to what the front then changes.
const FILTERS: [(&str, &str); 7] = [
    ("client-token", "clientToken"),
    ("iam-instance-profile.arn", "iamInstanceProfile/arn"),
    ("instance-state-code", "instanceState/code"),
    ("instance-state-name", "instanceState/name"),
    ("state-reason-code", "stateReason/code"),
    ("subnet-id", "subnetId"),
    ("vpc-id", "vpcId"),
];

/// Like [`page`], but the size counts instances, so one launch may be spread over several pages.
pub(super) fn page_of_reservations(
    reservations: &mut Vec<Element>,
    token: Option<&str>,
    asked: Option<usize>,
    imposed: Option<usize>,
) -> Answer<Option<String>> {
    let key = |reservation: &str, instance: &Element| {
        format!("{reservation}/{}", instance.text("instanceId"))
    };
    let mut keys = Vec::new();
    for reservation in reservations.iter() {
        let instances = reservation.items("instancesSet").into_iter();
        keys.extend(instances.map(|it| key(reservation.text("reservationId"), it)));
    }
    let next = page(&mut keys, |key| key, token, asked, imposed)?;
    reservations.sort_by(|a, b| a.text("reservationId").cmp(b.text("reservationId")));
    reservations.retain_mut(|reservation| {
        let id = reservation.text("reservationId").to_owned();
        reservation.retain_items("instancesSet", |it| {
            keys.binary_search(&key(&id, it)).is_ok()
        });
        !reservation.items("instancesSet").is_empty()
    });
    Ok(next)
}

impl Ec2<'_> {
    /// What stands behind an instance.
    pub fn host(&self, id: &str) -> Answer<Arc<Host>> {
        let host = self.context.rack.host_in(self.context.region, id);
        host.ok_or_else(|| {
            let message = format!("The instance ID '{id}' does not exist");
            Refusal::new("InvalidInstanceID.NotFound", message)
        })
    }

    pub(super) async fn describe_instances(&self, mut query: Query) -> Answer<Element> {
        let path = |name: &str| FILTERS.iter().find(|it| it.0 == name).map(|it| it.1);
        let filters = query.take_filters(|name| path(name).is_some());

        let mut root = self.pass(&query).await?;
        let mut reservations = root.take_items("reservationSet");
        while !root.text("nextToken").is_empty() {
            query.set("NextToken", root.text("nextToken"));
            root = self.pass(&query).await?;
            reservations.extend(root.take_items("reservationSet"));
        }

        reservations.retain_mut(|reservation| {
            reservation.retain_items("instancesSet", |instance| {
                if let Ok(host) = self.host(instance.text("instanceId")) {
                    self.mend(instance, &host);
                }
                filters.accept(|name| {
                    let value = path(name).map(|path| instance.text(path));
                    value.filter(|it| !it.is_empty()).into_iter().collect()
                })
            });
            !reservation.items("instancesSet").is_empty()
        });
        root.put(node("reservationSet", reservations));
        Ok(root)
    }

    fn mend(&self, instance: &mut Element, host: &Host) {
        let status = host.status();
        instance.put(state_element("instanceState", status.state));
        let started = status.started.strftime("%Y-%m-%dT%H:%M:%S.000Z");
        instance.put(leaf("launchTime", started));
        instance.put(leaf("rootDeviceName", ROOT_DEVICE));
        if let Some(image) = self.image(instance.text("imageId")) {
            instance.put(leaf("architecture", &image.description.architecture));
        }
        // Its interface keeps the address that it has in its subnet.
        if let Some(address) = host.address {
            instance.put(leaf("privateIpAddress", address));
        }
        instance.take_child("stateReason");
        if let Some(code) = status.reason {
            let fields = [leaf("code", code), leaf("message", code)];
            instance.put(node("stateReason", fields));
        }

        if let Some(groups) = instance.at("networkInterfaceSet/item/groupSet") {
            instance.put(groups.clone());
        }
        for interface in instance.items_mut("networkInterfaceSet") {
            if interface.text("association/publicIp").is_empty() {
                interface.take_child("association");
            }
        }
        // A terminated instance has left its network, so a filter on the VPC no longer finds it.
        if status.state == State::Terminated {
            for name in ["vpcId", "subnetId", "privateIpAddress", "ipAddress"] {
                instance.take_child(name);
            }
            instance.put(node("networkInterfaceSet", []));
            instance.put(node("groupSet", []));
        }
    }

    /// StartInstances, StopInstances and TerminateInstances. One bad id refuses the whole batch.
    pub(super) async fn change_states(&mut self, mut query: Query) -> Answer<Element> {
        use State::{Pending, Running, ShuttingDown, Stopped, Stopping, Terminated};
        let action = query.text("Action").to_owned();
        let (target, from, already): (_, &[_], &[_]) = match action.as_str() {
            "StartInstances" => (Pending, &[Stopped], &[Pending, Running]),
            "StopInstances" => (Stopping, &[Running], &[Stopping, Stopped]),
            _ => (
                ShuttingDown,
                &[Pending, Running, Stopping, Stopped],
                &[ShuttingDown, Terminated],
            ),
        };
        let ids = query.values("InstanceId");
        let none = "No instances specified";
        ensure(!ids.is_empty(), "InvalidParameterCombination", none)?;

        let (mut changing, mut items) = (Vec::new(), Vec::new());
        for id in &ids {
            let before = self.host(id)?.status().state;
            let changes = from.contains(&before);
            ensure(
                changes || already.contains(&before),
                "IncorrectInstanceState",
                format!("The instance '{id}' is {}", before.name()),
            )?;
            if changes && !changing.contains(&id) {
                changing.push(id);
            }
            let fields = [
                leaf("instanceId", id),
                state_element("currentState", if changes { target } else { before }),
                state_element("previousState", before),
            ];
            items.push(node("item", fields));
        }

        // moto goes first, since it knows which instances are protected.
        if !changing.is_empty() {
            query.set_values("InstanceId", &changing);
            self.pass(&query).await?;
        }
        for id in changing {
            self.host(id)?.change(from, target);
            if target == ShuttingDown {
                self.memory.live.remove(id);
            }
        }
        let request = leaf("requestId", uuid::Uuid::new_v4());
        let fields = [request, node("instancesSet", items)];
        Ok(node(&format!("{action}Response"), fields))
    }

    /// Has moto release the volumes and interfaces of hosts that ended by themselves.
    pub(super) async fn report_self_terminations(&mut self) -> Answer<()> {
        let ended = |id: &&String| {
            self.host(id)
                .is_ok_and(|host| host.status().state == State::Terminated)
        };
        let ended: Vec<_> = self.memory.live.iter().filter(ended).cloned().collect();
        for id in ended {
            self.memory.live.remove(&id);
            self.ask("TerminateInstances", &[("InstanceId.1", &id)])
                .await?;
        }
        Ok(())
    }

    /// The last 64 KB of what the host wrote to its serial console.
    pub(super) async fn console_output(&self, query: Query) -> Answer<Element> {
        let mut reply = self.pass(&query).await?;
        let host = self.host(query.text("InstanceId"));
        let output = host.map(|host| host.console()).unwrap_or_default();
        let end = &output[output.len().saturating_sub(64 * 1024)..];
        reply.put(leaf("output", BASE64_STANDARD.encode(end)));
        Ok(reply)
    }

    /// moto decodes new user data twice.
    pub(super) async fn modify_attribute(&self, mut query: Query) -> Answer<Element> {
        if let Some(once) = query.remove("UserData.Value") {
            query.set("UserData.Value", BASE64_STANDARD.encode(once));
        }
        self.pass(&query).await
    }

    /// moto forgets every option that the request leaves out.
    pub(super) async fn modify_metadata_options(&self, mut query: Query) -> Answer<Element> {
        let instance = self.stored_instance(query.text("InstanceId")).await?;
        for option in instance.items("metadataOptions") {
            let (first, rest) = option.name.split_at(1);
            if option.name != "state" {
                let value = option.get_text().unwrap_or_default();
                query.set_default(&(first.to_uppercase() + rest), &value);
            }
        }
        self.pass(&query).await
    }

    /// moto tags any well-formed id.
    pub(super) async fn create_tags(&self, query: Query) -> Answer<Element> {
        for id in query.values("ResourceId") {
            if id.starts_with("i-") {
                self.host(&id)?;
            }
        }
        self.pass(&query).await
    }
}

pub fn state_element(name: &str, state: State) -> Element {
    let fields = [leaf("code", state as u8), leaf("name", state.name())];
    node(name, fields)
}
