//! Evidence about anybody's instances, chosen by tag.

use onehost_core::audit::{Evidence, HostEvidence, HostPhase, Seen, Subject, TagSelector};
use onehost_core::model::ids::Region;
use onehost_core::model::instance::Instance;

use super::surveyor::{Surveyor, blank_survey, existing, sorted};
use crate::Result;
use crate::cloud::{Cloud, InstanceFilter};
use crate::rate_limit::RateLimiter;
use crate::retry::retry;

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
    };
    let subject = Subject {
        selection: sorted(selectors.iter().map(ToString::to_string)),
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

    let vpcs = sorted(existing(&evidence.hosts).filter_map(|instance| instance.vpc.clone()));

    surveyor.interfaces(&mut evidence.survey, &vpcs).await;
    surveyor
        .volumes(&mut evidence.survey, &evidence.hosts)
        .await;
    surveyor.surroundings(&mut evidence, &vpcs, None).await;
    if !cloud_only {
        let up = evidence
            .phases()
            .filter(|(_, it)| *it == HostPhase::Running);
        let up: Vec<_> = up.filter_map(|(host, _)| host.id.clone()).collect();
        let mut replies = surveyor.probe(None, &up).await;
        for host in &mut evidence.hosts {
            if let Some(reply) = host.id.as_ref().and_then(|id| replies.remove(id)) {
                host.probe = reply;
            }
        }
    }
    evidence.finished_at = surveyor.now();
    Ok(evidence)
}

fn host(instance: Instance) -> HostEvidence {
    HostEvidence {
        id: Some(instance.id.clone()),
        instance: Seen::Value(Some(instance)),
        ..HostEvidence::default()
    }
}
