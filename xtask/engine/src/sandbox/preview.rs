//! Giving out preview URLs, and finding where one leads.

use std::net::Ipv4Addr;

use jiff::{SignedDuration, Timestamp};
use onehost_core::model::ids::{SandboxId, TokenId};
use onehost_core::model::instance::InstanceState;
use onehost_core::model::ledger::{PreviewGateway, PreviewGrant, Stored};
use onehost_core::sandbox::preview::{self, Origin, UrlToken};
use onehost_core::sandbox::{self, State};
use serde::Serialize;

use super::{find, find_confirmed, host_for_work};
use crate::ledger::put_over;
use crate::{Error, Fleet, Result, pool, tokens};

/// A signed URL for one port of one sandbox.
#[derive(Serialize)]
pub struct PreviewUrl {
    pub url: String,
    pub port: u16,
    pub expires_at: Timestamp,
}

/// Makes a preview URL, and records its grant. `own` is the caller's own listener, if it has one, and `asked_by`
/// the API token that asks.
pub async fn issue(
    fleet: &Fleet,
    id: &SandboxId,
    port: u16,
    length: Option<SignedDuration>,
    own: Option<PreviewGateway>,
    asked_by: Option<TokenId>,
) -> Result<PreviewUrl> {
    let length = length.unwrap_or(preview::DEFAULT_LIFETIME);
    if length.as_secs() < 1 || length > preview::MAX_LIFETIME {
        let cause = format!("a preview cannot last {length:#}");
        return Err(Error::usage(cause, "give from a second to 7 days"));
    }
    let (view, slot) = find_confirmed(fleet, id).await?;
    let settings = &fleet.config().previews;
    if !settings.ports.contains(&port) {
        return Err(Error::Conflict {
            cause: match settings.enabled() {
                true => format!(
                    "port {port} is not open to previews, which have {:?}",
                    settings.ports
                ),
                false => "previews are off".into(),
            },
            hint: "list the port in previews.ports, and run `onehost apply`".into(),
        });
    }
    let host = host_for_work(&view, slot.as_ref())?;
    if !host
        .launch
        .previews
        .as_ref()
        .is_some_and(|opening| opening.ports.contains(&port))
    {
        return Err(Error::Conflict {
            cause: format!(
                "the host of {id} was launched before port {port} was opened to previews"
            ),
            hint: "make a new sandbox; a host's firewall stays as it was launched".into(),
        });
    }
    let gateway = match own {
        Some(gateway) => gateway,
        None => announced(fleet).await?,
    };
    require_safe(fleet, gateway)?;
    let origin = Origin {
        sandbox: id.clone(),
        port,
    };
    let token = UrlToken::new(fleet.now() + length, fleet.world().random());
    let grant = PreviewGrant {
        sandbox: id.clone(),
        owner: view.owner,
        token: asked_by,
        signature: token.sign(&origin),
        port,
        expires_at: token.expires_at,
        switched_at: host.switched_at,
    };
    // Nobody else can come upon its key, so a write that fails has met itself.
    fleet.commit(&[Stored::first(grant).put()]).await?;
    let gateway = PreviewGateway {
        port: settings.url_port.unwrap_or(gateway.port),
        ..gateway
    };
    Ok(PreviewUrl {
        url: origin.url(&settings.domain, gateway, &token),
        port,
        expires_at: token.expires_at,
    })
}

/// Fails if the fleet's previews would go over plain HTTP under a domain that makes that unsafe.
pub fn require_safe(fleet: &Fleet, gateway: PreviewGateway) -> Result<()> {
    let settings = &fleet.config().previews;
    if !settings.enabled() || gateway.suits(&settings.domain) {
        return Ok(());
    }
    Err(Error::usage(
        format!(
            "previews under {} need TLS: without it, one preview can load another's pages",
            settings.domain
        ),
        "run the manager with --tls-cert or --behind-tls-proxy, or use the domain localhost",
    ))
}

async fn announced(fleet: &Fleet) -> Result<PreviewGateway> {
    let found = fleet
        .record::<PreviewGateway>(PreviewGateway::key())
        .await?;
    Ok(found.map(|stored| stored.record).unwrap_or_else(|| {
        tracing::warn!("no manager has served previews yet; this URL is for `pool run --preview-listen` with no address");
        PreviewGateway { https: false, port: preview::PORT }
    }))
}

/// Records how browsers reach this manager, for processes that make URLs and have no listener.
pub async fn announce(fleet: &Fleet, gateway: PreviewGateway) -> Result<()> {
    let earlier = fleet
        .record::<PreviewGateway>(PreviewGateway::key())
        .await?;
    if earlier.as_ref().is_some_and(|it| it.record == gateway) {
        return Ok(());
    }
    let put = put_over(earlier.as_ref(), gateway);
    fleet.commit(&[put]).await.map(drop)
}

/// The grant that `token` was made with, if that was for `origin`. A grant never changes.
pub async fn grant(
    fleet: &Fleet,
    origin: &Origin,
    token: &UrlToken,
) -> Result<Option<PreviewGrant>> {
    let key = PreviewGrant::key_of(&origin.sandbox, &token.sign(origin));
    Ok(fleet.record(key).await?.map(|stored| stored.record))
}

/// The address of a running sandbox's host.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Location {
    pub address: Ipv4Addr,
    /// See [`PreviewGrant::switched_at`].
    pub switched_at: Option<Timestamp>,
}

/// Finds a sandbox's address. `None` unless the ledger and EC2 both have it as running, and one reply of EC2's gave its
/// address together with its owner tag. `recent` stands in for that reply. It is `None` too if `asked_by` is revoked.
pub async fn locate(
    fleet: &Fleet,
    id: &SandboxId,
    asked_by: Option<&TokenId>,
    recent: Option<Location>,
) -> Result<Option<Location>> {
    if let Some(token) = asked_by
        && tokens::unrevoked(fleet, token).await?.is_none()
    {
        return Ok(None);
    }
    let (stored, slot) = match find(fleet, id).await {
        Err(Error::Missing { .. }) => return Ok(None),
        found => found?,
    };
    let Some((slot, host)) = slot.as_ref().and_then(|it| Some((it, it.host()?))) else {
        return Ok(None);
    };
    let runs = |ec2| sandbox::view(&stored.record, Some(host), Some(ec2)).state == State::Running;
    if !runs(InstanceState::Running) || host.suspension().is_some() {
        return Ok(None);
    }
    pool::note_preview(fleet, slot).await;
    if recent.is_some_and(|recent| recent.switched_at == host.switched_at) {
        return Ok(recent);
    }
    let instance = fleet.instance(&stored.record.instance).await?;
    let instance = instance.filter(|it| {
        runs(it.state) && it.owner() == Some(id.as_str()) && it.quarantine().is_none()
    });
    let address = instance.and_then(|instance| instance.address);
    Ok(address.map(|address| Location {
        address,
        switched_at: host.switched_at,
    }))
}
