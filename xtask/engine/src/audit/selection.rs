//! Evidence about anybody's instances, chosen by tag.

use std::collections::BTreeMap;

use onehost_core::audit::{Evidence, HostEvidence, HostPhase, Seen, Subject, TagSelector};
use onehost_core::model::ids::{FleetName, InstanceId, Region};
use onehost_core::model::instance::Instance;
use onehost_core::model::tags;
use onehost_core::provision::documents::DocumentKind;

use super::surveyor::{Surveyor, blank_survey, existing, sorted_unique};
use crate::cloud::{Cloud, InstanceFilter, PinnedDocument};
use crate::rate_limit::RateLimiter;
use crate::retry::retry;
use crate::{Fleet, Result};

/// Collects evidence about the instances that match all of `selectors`, which is not empty. It fails only if it cannot
/// find out whose account this is.
pub async fn select(
    cloud: &Cloud,
    region: Region,
    selectors: &[TagSelector],
    cloud_only: bool,
) -> Result<Evidence> {
    let identity = retry(&*cloud.world, || cloud.provisioner.identity()).await?;
    let surveyor = Surveyor {
        cloud,
        rate_limiter: &RateLimiter::default(),
        identity: &identity,
        fleet: None,
        is_review: false,
    };
    let subject = Subject {
        selection: sorted_unique(selectors.iter().map(ToString::to_string)),
        account: Some(identity.account.clone()),
        region: Some(region),
        ..Subject::default()
    };
    let mut evidence = Evidence {
        cloud_only,
        survey: blank_survey(),
        ..Evidence::of(subject, surveyor.now())
    };
    let is_selected = |instance: &Instance| selectors.iter().all(|it| it.matches(instance));
    match surveyor
        .instances(&InstanceFilter::Tagged(selectors.to_vec()))
        .await
    {
        Ok(mut instances) => {
            instances.retain(|instance| instance.exists() && is_selected(instance));
            instances.sort_by(|a, b| a.id.cmp(&b.id));
            evidence.hosts = instances.into_iter().map(host).collect();
        }
        Err(fault) => evidence.listing_gaps.push(fault.to_string()),
    }

    let vpcs = sorted_unique(existing(&evidence.hosts).filter_map(|instance| instance.vpc.clone()));

    surveyor.interfaces(&mut evidence.survey, &vpcs).await;
    surveyor
        .volumes(&mut evidence.survey, &evidence.hosts)
        .await;
    surveyor
        .surroundings(&mut evidence, &vpcs, None, None)
        .await;
    if !cloud_only {
        let up = evidence
            .phases()
            .filter(|(_, it)| *it == HostPhase::Running);
        let mut by_fleet: BTreeMap<Option<FleetName>, Vec<InstanceId>> = BTreeMap::new();
        for instance in up.filter_map(|(host, _)| host.listed()) {
            let fleet = instance
                .tags
                .get(tags::FLEET)
                .and_then(|it| it.parse().ok());
            by_fleet.entry(fleet).or_default().push(instance.id.clone());
        }
        let mut replies = BTreeMap::new();
        for (fleet, ids) in by_fleet {
            replies.extend(match own_probe(cloud, fleet.as_ref()).await {
                Ok(document) => surveyor.probe(document.as_ref(), &ids).await,
                Err(error) => {
                    let why = format!(
                        "it is a fleet's host, which takes only that fleet's own probe: {error}"
                    );
                    ids.into_iter()
                        .map(|id| (id, Seen::Gap(why.clone())))
                        .collect()
                }
            });
        }
        for host in &mut evidence.hosts {
            if let Some(reply) = host.id.as_ref().and_then(|id| replies.remove(id)) {
                host.probe = reply;
            }
        }
    }
    evidence.finished_at = surveyor.now();
    Ok(evidence)
}

/// The probe of the fleet that an instance is tagged for. To a fleet, a script on one of its hosts is a break-in.
async fn own_probe(cloud: &Cloud, fleet: Option<&FleetName>) -> Result<Option<PinnedDocument>> {
    let Some(name) = fleet else { return Ok(None) };
    // A manager goes on running if this has been deleted, so its absence does not show that there is no fleet.
    let config = Fleet::published(cloud, name).await?;
    let fleet = Fleet::connect(cloud.clone(), &config).await?;
    Ok(Some(fleet.pin(DocumentKind::Probe).await?.pinned))
}

fn host(instance: Instance) -> HostEvidence {
    HostEvidence {
        id: Some(instance.id.clone()),
        instance: Seen::Value(Some(instance)),
        ..HostEvidence::default()
    }
}
