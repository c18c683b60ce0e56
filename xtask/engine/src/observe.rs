//! Reads the fleet's resources. What cannot be read becomes a gap, and never an absence.

#![warn(clippy::wildcard_enum_match_arm)]

use crate::cloud::{InstanceFilter, OccupantKind, Reply, Selector};
use futures::future::{join_all, try_join_all};
use onehost_core::model::config::Zones;
use onehost_core::model::fault::{Class, Fault};
use onehost_core::model::instance::Instance;
use onehost_core::model::tags::{self, Tags};
use onehost_core::provision::account::{Account, Found, Gap, Occupant, Phase};
use onehost_core::provision::resource::{ACCOUNT, Address, Detail, EVIDENCE, Kind, Lookup};
use onehost_core::provision::service::StandingService;

use crate::Fleet;
use crate::retry::{Backoff, VISIBILITY_TIMEOUT, pages, retry};

/// How many foreign objects a plan names. One is enough to keep the bucket from being deleted.
const SHOWN_OBJECTS: usize = 10;

impl Fleet {
    /// Reads everything that a plan needs.
    pub async fn observe(&self) -> Account {
        let mut account = self.observe_for_deletion().await;
        if let Zones::Count(count) = self.config().network.zones
            && (0..count as usize).any(|index| account.zone_in_use(index).is_none())
        {
            match self.zones_by_preference().await {
                Ok(zones) => account.zones = zones,
                Err(fault) => account.gaps.push(Gap {
                    what: "availability zones".into(),
                    fault,
                }),
            }
        }
        account
    }

    /// The fleet's resources, and whatever else is in its VPCs.
    pub(crate) async fn observe_for_deletion(&self) -> Account {
        let mut account = self.observe_kinds(Kind::ALL).await;
        self.observe_occupants(&mut account).await;
        account
    }

    pub(crate) async fn observe_kinds(&self, kinds: &[Kind]) -> Account {
        let mut account = Account::empty(self.identity.clone());
        // A VPC's defaults can only be looked for once the VPCs are known.
        let (later, first): (Vec<Kind>, Vec<Kind>) = kinds
            .iter()
            .partition(|kind| kind.lookup() == Lookup::VpcDefault);
        for kinds in [first, later] {
            let replies = join_all(kinds.iter().map(|&kind| self.all_of(kind, &account))).await;
            for (kind, reply) in kinds.into_iter().zip(replies) {
                match reply {
                    Ok(all) => all.into_iter().for_each(|(name, found)| {
                        account.classify(self.config(), name.as_deref(), found)
                    }),
                    Err(fault) => {
                        account.unseen.insert(kind);
                        account.gaps.push(Gap {
                            what: kind.to_string(),
                            fault,
                        });
                    }
                }
            }
        }
        account
    }

    /// [`Self::observe_kinds`] for a caller that cannot go on with a gap.
    pub(crate) async fn observe_whole(&self, kinds: &[Kind]) -> Reply<Account> {
        let account = self.observe_kinds(kinds).await;
        if let Some(gap) = account.gaps.first() {
            return Err(gap.fault.clone());
        }
        Ok(account)
    }

    /// What is at one address now. `vpc` is the VPC of a resource that is a VPC's default.
    pub(crate) async fn observe_one(&self, address: &Address, vpc: Option<&str>) -> Reply<Account> {
        let selector = match address.kind.lookup() {
            Lookup::Tag => Selector::Tags(self.selecting(Some(&address.name))),
            Lookup::Names(_) => self.naming(address),
            Lookup::VpcDefault => Selector::Vpc(vpc.unwrap_or_default().to_owned()),
        };
        let mut account = Account::empty(self.identity.clone());
        for found in self.read(address.kind, &selector).await? {
            account.classify(self.config(), Some(&address.name), found);
        }
        Ok(account)
    }

    fn naming(&self, address: &Address) -> Selector {
        let (name, account) = (
            address.aws_name(self.config()),
            self.identity.account.clone(),
        );
        // A name that all accounts share, as a bucket's is, could be a stranger's.
        if name.contains(ACCOUNT) {
            Selector::Owned {
                name: name.replace(ACCOUNT, &account),
                account,
            }
        } else {
            Selector::Name(name)
        }
    }

    fn selecting(&self, name: Option<&str>) -> Tags {
        let mut selected = Tags::from([(tags::FLEET.to_owned(), self.config().name.to_string())]);
        selected.extend(name.map(|name| (tags::NAME.to_owned(), name.to_owned())));
        selected
    }

    /// Each with the name that it was looked for by, if any.
    async fn all_of(&self, kind: Kind, so_far: &Account) -> Reply<Vec<(Option<String>, Found)>> {
        let searches: Vec<(Option<String>, Selector)> = match kind.lookup() {
            Lookup::Tag => vec![(None, Selector::Tags(self.selecting(None)))],
            Lookup::Names(names) => (names.into_iter())
                .map(|name| (Some(name.to_owned()), self.naming(&kind.named(name))))
                .collect(),
            Lookup::VpcDefault => (so_far.of_kind(Kind::Vpc))
                .map(|vpc| {
                    (
                        Some(vpc.address.name.clone()),
                        Selector::Vpc(vpc.found.id.clone()),
                    )
                })
                .collect(),
        };
        let mut all = Vec::new();
        for (name, selector) in searches {
            all.extend(
                self.read(kind, &selector)
                    .await?
                    .into_iter()
                    .map(|found| (name.clone(), found)),
            );
        }
        Ok(all)
    }

    async fn read(&self, kind: Kind, selector: &Selector) -> Reply<Vec<Found>> {
        let mut backoff = Backoff::new(self.world(), VISIBILITY_TIMEOUT);
        loop {
            let listed = pages(self.world(), |page| {
                self.cloud.provisioner.list(kind, selector, page)
            })
            .await?;
            // A table's tags cannot be read until it is active, and it would pass for a stranger's.
            let too_early =
                kind == Kind::Table && listed.iter().any(|found| found.phase != Phase::Ready);
            if too_early && backoff.wait().await {
                continue;
            }
            match try_join_all(listed.into_iter().map(|found| self.complete(found))).await {
                // S3 goes on listing a deleted bucket for hours.
                Err(fault) if fault.code == "NoSuchBucket" => return Ok(Vec::new()),
                // It was made or deleted a moment ago, and the two requests disagree.
                Err(fault) if fault.class == Class::NotFound && backoff.wait().await => {}
                reply => {
                    let all = reply?;
                    for found in &all {
                        tags::require_known_format(kind.as_str(), &found.id, &found.tags)?;
                    }
                    return Ok(all);
                }
            }
        }
    }

    async fn complete(&self, mut found: Found) -> Reply<Found> {
        let mut wanted: Vec<(Detail, Option<String>)> = found
            .kind()
            .details()
            .into_iter()
            .map(|d| (d, None))
            .collect();
        // The bound ends a listing whose pages never run out.
        for _ in 0..1000 {
            let Some((detail, page)) = wanted.pop() else {
                return Ok(found);
            };
            let described = retry(self.world(), || {
                self.cloud
                    .provisioner
                    .describe(found.clone(), &detail, page.clone())
            })
            .await?;
            found = described.found;
            wanted.extend(described.further.into_iter().map(|detail| (detail, None)));
            wanted.extend(
                described
                    .next
                    .filter(|next| !next.is_empty())
                    .map(|next| (detail, Some(next))),
            );
        }
        Err(Fault::malformed(found.kind().as_str(), "last page"))
    }

    async fn observe_occupants(&self, account: &mut Account) {
        let profiles = account.of_kind(Kind::Role).flat_map(|role| {
            role.found.handles.profiles.iter().map(|profile| Occupant {
                kind: "instance-profile",
                id: profile.clone(),
                about: format!("an instance profile that holds {}", role.address),
                holds: vec![role.found.id.clone()],
                ..Occupant::default()
            })
        });
        let objects = account
            .of_kind(Kind::Bucket)
            .filter(|it| it.address.name != EVIDENCE)
            .flat_map(|bucket| {
                let others = bucket
                    .found
                    .handles
                    .objects
                    .iter()
                    .filter(|it| !it.is_ours());
                others.take(SHOWN_OBJECTS).map(|object| Occupant {
                    kind: "object",
                    id: format!("{}/{}", bucket.found.id, object.key),
                    about: format!("an object in {}", bucket.address),
                    holds: vec![bucket.found.id.clone()],
                    ..Occupant::default()
                })
            });
        account.occupants = profiles.chain(objects).collect();
        let vpcs = account.vpc_ids();
        if vpcs.is_empty() {
            return;
        }
        let vpcs = &vpcs;
        let listings = OccupantKind::OF_VPCS.map(|kind| {
            pages(self.world(), move |page| {
                self.cloud.provisioner.occupants(kind, vpcs, page)
            })
        });
        let mut replies = join_all(listings).await;
        replies.push(self.foreign_instances(vpcs).await);
        // By name, since a load balancer's interfaces outlast it by a minute or so.
        let balancers = StandingService::NAMES.map(|it| Kind::LoadBalancer.named(it));
        let is_own = |balancer: &_| {
            account
                .name_conflicts
                .iter()
                .all(|it| it.address != *balancer)
        };
        for balancer in balancers.into_iter().filter(is_own) {
            let name = balancer.aws_name(self.config());
            for occupants in replies.iter_mut().flatten() {
                occupants.retain(|it| it.kind != "network-interface" || it.name != name);
            }
        }
        add_occupants(account, "what else is in the fleet's VPCs", replies);
    }

    /// Adds what is outside the fleet and uses one of its instance profiles or log groups. AWS would let those be
    /// deleted while in use.
    pub(crate) async fn observe_borrowers(&self, account: &mut Account) {
        let mut replies = Vec::new();
        if account.of_kind(Kind::LogGroup).next().is_some() {
            let flow_logs = |page| {
                self.cloud
                    .provisioner
                    .occupants(OccupantKind::FlowLogs, &[], page)
            };
            replies.push(pages(self.world(), flow_logs).await);
        }
        for profile in account.of_kind(Kind::InstanceProfile) {
            let Some(arn) = profile.found.handles.arn.clone() else {
                continue;
            };
            let instances = self.instances(&InstanceFilter::Profile(arn)).await;
            replies.push(instances.map(|all| {
                let foreign = all
                    .into_iter()
                    .filter(|it| it.exists() && !it.belongs_to(self.config()));
                let occupant = |instance: Instance| Occupant {
                    kind: "instance",
                    id: instance.id.to_string(),
                    about: format!("an instance that has {}", profile.address),
                    holds: vec![profile.found.id.clone()],
                    ..Occupant::default()
                };
                foreign.map(occupant).collect()
            }));
        }
        add_occupants(account, "what else uses the fleet's resources", replies);
    }

    async fn foreign_instances(&self, vpcs: &[String]) -> Reply<Vec<Occupant>> {
        let instances = self.instances(&InstanceFilter::Vpcs(vpcs.to_vec())).await?;
        let foreign = instances
            .into_iter()
            .filter(|instance| instance.exists() && !instance.belongs_to(self.config()));
        Ok(foreign
            .map(|instance| Occupant {
                kind: "instance",
                id: instance.id.to_string(),
                about: format!("a {} instance", instance.state),
                // A group that is deleted terminates whatever has been attached to it.
                holds: (instance
                    .uses()
                    .chain(instance.tags.get(tags::SCALING_GROUP)))
                .cloned()
                .collect(),
                vpc: instance.vpc,
                ..Occupant::default()
            })
            .collect())
    }

    /// Zones that offer the preferred instance type come first: some old zones offer no current type.
    async fn zones_by_preference(&self) -> Reply<Vec<String>> {
        let mut zones = retry(self.world(), || self.cloud.provisioner.zones()).await?;
        let preferred = std::slice::from_ref(self.config().host.preferred_type());
        let offered = pages(self.world(), |page| {
            self.cloud.provisioner.offerings(preferred, page)
        })
        .await?;
        zones.sort_by_key(|zone| {
            (
                !offered.iter().any(|(_, offering)| offering == zone),
                zone.clone(),
            )
        });
        Ok(zones)
    }
}

/// Adds the listed occupants that are in or hold something of the fleet's.
fn add_occupants(account: &mut Account, what: &str, replies: Vec<Reply<Vec<Occupant>>>) {
    for reply in replies {
        match reply {
            Ok(mut occupants) => {
                let is_ours = |id: &String| account.owned.iter().any(|owned| owned.found.id == *id);
                occupants.retain(|it| it.vpc.iter().chain(&it.holds).any(is_ours));
                account.occupants.extend(occupants);
            }
            Err(fault) => account.gaps.push(Gap {
                what: what.into(),
                fault,
            }),
        }
    }
}
