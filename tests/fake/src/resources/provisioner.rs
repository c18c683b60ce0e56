//! Each method of [`Provisioner`], as one request under its real action's name.

use async_trait::async_trait;
use onehost_core::model::ids::InstanceType;
use onehost_core::model::tags::{self, Tags};
use onehost_core::provision::account::{Found, Identity, Occupant};
use onehost_core::provision::resource::{Detail, Edit, Kind, Spec};
use onehost_engine::cloud::{Described, OccupantKind, Page, Provisioner, Reply, Selector};

use super::{actions, occupants, preflight};
use crate::{Account, Connection, Request};

#[async_trait]
impl Provisioner for Connection {
    async fn identity(&self) -> Reply<Identity> {
        self.caller().await
    }

    async fn zones(&self) -> Reply<Vec<String>> {
        let zones = |_: &mut Account| Ok(preflight::ZONES.map(String::from).into());
        self.call("ec2:DescribeAvailabilityZones", zones).await
    }

    async fn offerings(
        &self,
        types: &[InstanceType],
        page: Option<String>,
    ) -> Reply<Page<(String, String)>> {
        let offerings = preflight::offerings(types);
        self.call("ec2:DescribeInstanceTypeOfferings", move |account| {
            Ok(account.page_in_order(offerings, page))
        })
        .await
    }

    async fn list(
        &self,
        kind: Kind,
        selector: &Selector,
        page: Option<String>,
    ) -> Reply<Page<Found>> {
        let name = match selector {
            Selector::Name(name) | Selector::Owned { name, .. } => name.as_str(),
            Selector::Tags(_) | Selector::Vpc(_) => "",
        };
        let request = Request::new(actions::of(kind).list).about(name);
        let selector = selector.clone();
        self.call(request, move |account| {
            Ok(account.list_resources(kind, &selector, page))
        })
        .await
    }

    async fn describe(
        &self,
        found: Found,
        detail: &Detail,
        page: Option<String>,
    ) -> Reply<Described> {
        let request = Request::new(actions::of_detail(found.kind(), detail)).about(&found.id);
        let detail = detail.clone();
        self.call(request, move |account| {
            account.describe_resource(found, &detail, page)
        })
        .await
    }

    async fn occupants(
        &self,
        kind: OccupantKind,
        vpcs: &[String],
        page: Option<String>,
    ) -> Reply<Page<Occupant>> {
        let vpcs = vpcs.to_vec();
        self.call(occupants::action(kind), move |account| {
            let all = occupants::list(account, kind, &vpcs);
            Ok(account.page(all, |it| it.id.clone(), page))
        })
        .await
    }

    async fn create(&self, spec: &Spec, tags: &Tags, token: &str) -> Reply<String> {
        let name = tags.get(tags::NAME).map_or("", String::as_str);
        let request = Request::new(actions::of(spec.kind()).create).about(name);
        let (spec, tags, token) = (spec.clone(), tags.clone(), token.to_owned());
        self.call(request, move |account| {
            account.create_resource(spec, tags, &token)
        })
        .await
    }

    async fn edit(&self, found: &Found, edit: &Edit, token: &str) -> Reply<()> {
        let (kind, id) = (found.kind(), found.id.clone());
        let request = Request::new(actions::of_edit(kind, edit)).about(&id);
        let (edit, token) = (edit.clone(), token.to_owned());
        self.call(request, move |account| {
            account.edit_resource(kind, &id, edit, &token)
        })
        .await
    }

    async fn delete(&self, found: &Found) -> Reply<()> {
        let (kind, id) = (found.kind(), found.id.clone());
        let request = Request::new(actions::of(kind).delete).about(&id);
        self.call(request, move |account| account.delete_resource(kind, &id))
            .await
    }

    async fn delete_occupant(&self, kind: OccupantKind, id: &str) -> Reply<()> {
        let kind = match kind {
            OccupantKind::Endpoints => Kind::Endpoint,
            _ => Kind::SecurityGroup,
        };
        let (request, id) = (
            Request::new(actions::of(kind).delete).about(id),
            id.to_owned(),
        );
        self.call(request, move |account| account.delete_resource(kind, &id))
            .await
    }
}
