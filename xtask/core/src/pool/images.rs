//! Which image new hosts get: the canary, and the breaker that a broken image trips.

use jiff::{SignedDuration, Timestamp};

use super::{Observation, Waiting};
use crate::model::ids::ImageId;
use crate::model::ledger::{
    Control, Host, HostCause, HostState, ImageFailures, ObservedHost, ProvenImage,
};

/// Failed launches in a row that open an image's breaker. One or two may be a bad machine and not a
/// bad image.
const FAILURES_TO_TRIP: u32 = 3;
/// How long the breaker stays open at first: short, since the cause may be a passing outage.
const FIRST_COOLDOWN: SignedDuration = SignedDuration::from_mins(5);
/// The cooldown doubles this many times, to five hours and twenty minutes, so that a broken image
/// costs a few launches a day.
const DOUBLINGS: u32 = 6;

/// Brings `control` up to date with how hosts have fared. It reads that from the slots, so it does
/// not matter who admitted or rejected them.
pub(super) fn update_control(
    control: &mut Control,
    observed: &Observation,
    hosts: &[ObservedHost],
) {
    let of = |image: ImageId| {
        hosts
            .iter()
            .map(|it| it.host)
            .filter(move |host| host.launch.image == image)
    };
    (control.proven).take_if(|proven| observed.withdrawn.contains(&proven.image));
    if let Some(promoted) = &observed.promoted
        && let Some(host) = of(promoted.clone()).find(|host| host.container.is_some())
    {
        control.proven = Some(ProvenImage {
            image: promoted.clone(),
            sandbox_image: host.sandbox_image.clone(),
        });
    }
    let proven = control.proven.as_ref().map(|source| &source.image);
    let images = proven.into_iter().chain(&observed.promoted);
    control.image_failures = images
        .filter_map(|image| {
            let streak = count_failures(
                control.image_failures.get(image),
                of(image.clone()).collect(),
            )?;
            Some((image.clone(), streak))
        })
        .collect();
}

fn count_failures(known: Option<&ImageFailures>, mut hosts: Vec<&Host>) -> Option<ImageFailures> {
    let admitted = hosts.iter().filter_map(|host| host.admitted_at).max();
    let mut streak = known.filter(|known| Some(known.at) > admitted).cloned();
    hosts.retain(|host| {
        host.state == HostState::Retiring
            && host.cause == Some(HostCause::Admission)
            && Some(host.since) > admitted
    });
    hosts.sort_by_key(|host| host.launch.at);
    for host in hosts {
        if streak.as_ref().is_none_or(|last| host.launch.at > last.at) {
            streak = Some(ImageFailures {
                failures: streak.map_or(1, |last| last.failures + 1),
                // Two clocks may have written these, and this host must not be counted again.
                at: host.since.max(host.launch.at),
                reason: host.reason.clone().unwrap_or_default(),
            });
        }
    }
    streak
}

/// Why nothing may be launched from `image` now, if its breaker is open. After each cooldown one more
/// host is tried, so that an outage which looked like a broken image ends by itself.
pub(super) fn breaker(control: &Control, image: &ImageId, now: Timestamp) -> Option<Waiting> {
    let streak = control.image_failures.get(image)?;
    let doublings = streak
        .failures
        .checked_sub(FAILURES_TO_TRIP)?
        .min(DOUBLINGS);
    let until = streak.at + FIRST_COOLDOWN * (1 << doublings);
    (now < until).then(|| Waiting::ImageBreaker {
        image: image.clone(),
        failures: streak.failures,
        cause: streak.reason.clone(),
        until,
    })
}
