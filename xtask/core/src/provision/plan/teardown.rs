//! What `destroy` deletes, and what it has to leave.

use serde::Serialize;

use super::foreign::{self, foreign_occupants};
use super::{Eviction, Plan, Refusal, guard};
use crate::provision::account::{Account, Owned};
use crate::provision::blueprint::{config_address, evidence_bucket_address};
use crate::provision::resource::{EVIDENCE, Kind};

/// What `destroy` may delete that it otherwise would not.
#[derive(Clone, Copy, Debug, Default)]
pub struct DestroyScope {
    pub sandboxes: bool,
    pub ledger: bool,
    pub logs: bool,
}

/// Something with the fleet's tags that `destroy` leaves, and why.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Left {
    pub resource: String,
    pub id: String,
    #[serde(flatten)]
    pub why: Refusal,
}

impl Left {
    /// Takes `first` out of `deletions`, along with all that cannot go before it does.
    pub fn extract(deletions: &mut Vec<Owned>, first: &Owned, why: &Refusal) -> Vec<Self> {
        let mut kept = Vec::from_iter(deletions.extract_if(.., |it| it == first));
        let mut next = 0;
        while let Some(user) = kept.get(next).cloned() {
            let needs = |it: &mut Owned| {
                // These are paid for by the hour, and a route to one does not keep it.
                let is_billed = matches!(
                    it.address.kind,
                    Kind::NatGateway | Kind::Endpoint | Kind::Peering | Kind::TransitAttachment
                );
                // A profile has its role's name, and a role uses nothing.
                let is_namesake =
                    it.address.kind == Kind::InstanceProfile && it.found.id == user.found.id;
                !is_billed && !is_namesake && user.found.spec.references().contains(&&it.found.id)
            };
            kept.extend(deletions.extract_if(.., needs));
            next += 1;
        }
        let left = |it: Owned| Self {
            resource: it.address.to_string(),
            id: it.found.id,
            why: why.clone(),
        };
        kept.into_iter().map(left).collect()
    }

    /// Takes the published configuration out of `deletions` if anything is `left`, so that `--fleet` still finds the fleet.
    pub fn keep_configuration(deletions: &mut Vec<Owned>, left: &mut Vec<Self>) {
        let published = deletions.iter().find(|it| it.address == config_address());
        if let Some(published) = published.filter(|_| !left.is_empty()).cloned() {
            let why = Refusal::new("the next `destroy` needs it", "");
            left.extend(Self::extract(deletions, &published, &why));
        }
    }
}

/// The name of the bucket that keeps the results of `check`, if it has any. `destroy` then leaves it, and the key that
/// shows them to be genuine.
pub fn kept_evidence(account: &Account) -> Option<&str> {
    let address = evidence_bucket_address();
    // Its results need the key even if it has lost its tags.
    let untagged = (account.name_conflicts.iter()).find(|it| it.address == address);
    let bucket = account.get(&address).or(untagged.map(|it| &it.found))?;
    (!bucket.handles.objects.is_empty()).then_some(&bucket.id)
}

/// What `destroy` would do, and what it would leave. The instances of `evictions` that may be a stranger's are taken
/// out of it.
pub fn teardown(
    account: &Account,
    scope: DestroyScope,
    evictions: &mut Vec<Eviction>,
) -> (Plan, Vec<Left>) {
    let mut plan = Plan {
        gaps: account.gaps.clone(),
        foreign: foreign::name_conflicts(account),
        refusals: Vec::from_iter(guard::for_newer_release(account)),
        ..Plan::default()
    };
    if !plan.gaps.is_empty() {
        return (plan, Vec::new());
    }
    let has_evidence = kept_evidence(account).is_some();
    let is_wanted = |owned: &&Owned| {
        let kind = owned.address.kind;
        !(has_evidence && owned.address.name == EVIDENCE)
            && (scope.ledger || kind != Kind::Table)
            && (scope.logs || kind != Kind::LogGroup)
    };
    let mut all = Vec::from_iter(
        account
            .live()
            .chain(account.failed())
            .filter(is_wanted)
            .cloned(),
    );
    all.sort_by(|a, b| b.address.cmp(&a.address));
    let mut left = leave_copies(account, evictions, &mut all);
    for owned in all.clone() {
        if let Some(why) = guard::if_misplaced(&owned, account) {
            left.extend(Left::extract(&mut all, &owned, &why));
        }
    }
    left.extend(leave_held(account, &mut all));
    Left::keep_configuration(&mut all, &mut left);
    all.iter()
        .for_each(|owned| plan.delete(owned, "the fleet is being destroyed"));
    plan.take_service_parts(account);
    (plan, left)
}

/// A copy of a host has its tags, but is neither in its ledger nor in its VPCs. It keeps the profile that it has.
fn leave_copies(
    account: &Account,
    evictions: &mut Vec<Eviction>,
    all: &mut Vec<Owned>,
) -> Vec<Left> {
    let (vpcs, mut left) = (account.vpc_ids(), Vec::new());
    evictions.retain(|Eviction { instance, slot, .. }| {
        let Some(vpc) = (instance.vpc.as_ref()).filter(|vpc| slot.is_none() && !vpcs.contains(vpc))
        else {
            return true;
        };
        let why = guard::misplaced(instance.id.as_str(), vpc);
        let is_its_profile =
            |it: &&Owned| instance.profile.is_some() && it.found.handles.arn == instance.profile;
        if let Some(profile) = account.live().find(is_its_profile) {
            left.extend(Left::extract(all, profile, &why));
        }
        let (resource, id) = ("instance".into(), instance.id.to_string());
        left.push(Left { resource, id, why });
        false
    });
    left
}

fn leave_held(account: &Account, all: &mut Vec<Owned>) -> Vec<Left> {
    let parts = foreign::guardduty_parts(account);
    let strangers = foreign_occupants(account).filter(|it| !parts.contains(it));
    let mut left = Vec::new();
    // GuardDuty's come last, since they stay only if something else keeps their VPC.
    for occupant in strangers.chain(parts.iter().copied()) {
        let is_in = |id: Option<&str>| id.is_some() && id == occupant.vpc.as_deref();
        if parts.contains(&occupant) && all.iter().any(|it| is_in(Some(&it.found.id))) {
            continue;
        }
        // A gateway cannot leave a VPC that has a public address, and whatever has an interface may have one.
        let may_be_public =
            ["instance", "network-interface", "nat-gateway"].contains(&occupant.kind);
        for owned in all.clone() {
            let is_gateway =
                owned.address.kind == Kind::InternetGateway && is_in(owned.found.spec.vpc());
            if guard::holds(occupant, &owned) || (may_be_public && is_gateway) {
                left.extend(Left::extract(
                    all,
                    &owned,
                    &guard::held_by(occupant, &owned),
                ));
            }
        }
    }
    left
}
