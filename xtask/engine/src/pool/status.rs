//! Reads the pool: a few requests, however long the ledger's history is.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::join_all;
use onehost_core::model::config::Pool;
use onehost_core::model::ids::{ImageId, InstanceId, SandboxId};
use onehost_core::model::instance::Instance;
use onehost_core::model::ledger::{
    Assignment, CONTROL, Control, Disposition, Lease, Review, Sandbox, Stored,
};
use onehost_core::model::tags;
use onehost_core::pool::{self, ClassTarget, Decision, InstanceHistory, Observation};
use onehost_core::provision::resource::Kind;

use crate::ledger::find_or_default;
use crate::{Error, Fleet, Result, image};

/// One reading of the pool, with what was decided from it.
pub struct PoolStatus {
    pub observation: Observation,
    pub decision: Decision,
    pub lease: Stored<Lease>,
    /// Why the promoted image is not known. The pool goes on with the proven one.
    pub image_error: Option<Error>,
}

impl PoolStatus {
    /// Whether a manager holds the lease.
    pub fn is_managed(&self) -> bool {
        self.lease.record.is_live(self.observation.now)
    }

    /// Whether a manager keeps reviewing the account, so that a claim need not.
    pub(crate) fn is_reviewed(&self, pool: &Pool) -> bool {
        self.is_managed() && (self.observation.review.record).is_current(pool, self.observation.now)
    }

    /// Why no host is handed out, if the fleet as a whole has failed.
    pub(crate) fn fleet_failure(&self) -> Option<Error> {
        super::review::refusal(&self.observation.review.record)
    }
}

/// Reads the pool and decides its next steps. It changes nothing.
pub async fn status(fleet: &Fleet) -> Result<PoolStatus> {
    let owners = fleet.for_each_image_class();
    let pointers = join_all(owners.iter().map(promoted)).await;
    let pointers = BTreeMap::from_iter(owners.iter().map(|it| &it.class().name).zip(pointers));
    let (instances, slots) = fleet.instances_and_slots().await?;
    let ((control, lease, review), table) = tokio::try_join!(fleet.pool_items(), fleet.table_id())?;
    let (mut classes, mut image_error) = (Vec::new(), None);
    for class in fleet.config().all_classes() {
        let promoted = pointers[&class.image_class]
            .clone()
            .unwrap_or_else(|error| {
                image_error = Some(error);
                control
                    .record
                    .rollout_of(&class.name)
                    .proven_image()
                    .cloned()
            });
        classes.push(ClassTarget {
            shapes: fleet.host_shapes(&class.name),
            name: class.name,
            warm: class.warm,
            standby: class.standby,
            promoted,
            withdrawn: BTreeSet::new(),
        });
    }
    if let Some(error) = image_error.take_if(|_| classes.iter().all(|it| it.promoted.is_none())) {
        return Err(error);
    }
    let mut observation = Observation {
        previews: onehost_core::model::config::PreviewIngress::of(fleet.config()),
        agent_source: fleet.config().agent_source(),
        idle_limit: fleet.config().sandbox.idle_limit(),
        instances,
        slots,
        control,
        review,
        table,
        ownership: BTreeMap::new(),
        host_subnets: BTreeSet::new(),
        classes,
        now: fleet.now(),
    };
    if image_error.is_none() {
        for (index, class) in fleet.config().all_classes().into_iter().enumerate() {
            let images = withdrawn(&fleet.with_class(class), &observation).await?;
            observation.classes[index].withdrawn = images;
        }
    }
    let mut unaccounted = pool::unaccounted(&observation);
    if !unaccounted.is_empty() {
        let subnets = fleet.host_subnets().await?;
        unaccounted.retain(|instance| instance.service(&subnets).is_none());
        let history = history(fleet, &unaccounted).await?;
        let ownership = unaccounted
            .iter()
            .filter_map(|it| Some((it.id.clone(), history.get(&it.id)?.ownership(it)?)));
        observation.ownership = ownership.collect();
        observation.host_subnets = subnets;
    }
    Ok(PoolStatus {
        decision: pool::step(&fleet.config().pool, &observation),
        lease,
        observation,
        image_error,
    })
}

async fn promoted(fleet: &Fleet) -> Result<Option<ImageId>> {
    let id = image::pointer(fleet).await?.map(|text| text.parse());
    id.transpose().map_err(|error| {
        Error::failed(
            format!(
                "the promoted image{} cannot be used: {error}",
                fleet.class().label()
            ),
            "run `onehost image promote`",
        )
    })
}

/// The images in use by the fleet's class that have been rolled back. It takes requests only during a rollout.
async fn withdrawn(fleet: &Fleet, observation: &Observation) -> Result<BTreeSet<ImageId>> {
    let class = &fleet.class().name;
    let hosts = observation.slots.iter().filter_map(Stored::host);
    let blank = hosts
        .filter(|host| host.state.is_blank() && host.launch.class == *class)
        .map(|host| &host.launch.image);
    let proven = observation.control.record.rollout_of(class).proven_image();
    let mut others: BTreeSet<ImageId> = blank.chain(proven).cloned().collect();
    let promoted = observation.class(class).and_then(|it| it.promoted.as_ref());
    others.retain(|image| Some(image) != promoted);
    // A class that has just been given an image of its own has none to boot, and the default class's is not it.
    if promoted.is_none() && class.is_default() {
        others.clear();
    }
    if others.is_empty() {
        return Ok(others);
    }
    // Read again, since a host may have been launched from an image that was promoted a moment ago.
    let pointer = image::pointer(fleet).await?;
    let history = match image::history(fleet).await {
        // A damaged history vouches for no earlier image.
        Err(Error::Failed { .. }) => Default::default(),
        history => history?,
    };
    others.retain(|image| history.has_withdrawn(pointer.as_deref(), image));
    Ok(others)
}

/// What the ledger's history holds about each of `instances`.
pub(super) async fn history(
    fleet: &Fleet,
    instances: &[&Instance],
) -> Result<BTreeMap<InstanceId, InstanceHistory>> {
    let keys = instances
        .iter()
        .map(|instance| Assignment::key_of(&instance.id))
        .collect();
    let dispositions = fleet.records::<Disposition>(keys).await?;
    let dispositions: BTreeMap<_, _> = dispositions
        .iter()
        .map(|disposition| (disposition.record.instance(), &disposition.record))
        .collect();
    let owner = |instance: &Instance| -> Option<SandboxId> {
        match instance.owner() {
            Some(tag) => tag.parse().ok(),
            None => Some(
                Disposition::clone(dispositions.get(&instance.id)?)
                    .assignment()?
                    .sandbox,
            ),
        }
    };
    let keys = instances
        .iter()
        .filter_map(|instance| Some(Sandbox::key_of(&owner(instance)?)))
        .collect();
    let sandboxes = fleet.records::<Sandbox>(keys).await?;
    let sandboxes: BTreeMap<_, _> = sandboxes
        .iter()
        .map(|sandbox| (&sandbox.record.id, sandbox))
        .collect();
    let each = instances.iter().map(|instance| {
        let disposition = dispositions
            .get(&instance.id)
            .map(|&disposition| disposition.clone());
        let sandbox = owner(instance)
            .and_then(|id| sandboxes.get(&id))
            .map(|&sandbox| sandbox.clone());
        (
            instance.id.clone(),
            InstanceHistory {
                disposition,
                sandbox,
            },
        )
    });
    Ok(each.collect())
}

impl Fleet {
    pub(crate) async fn pool_items(
        &self,
    ) -> Result<(Stored<Control>, Stored<Lease>, Stored<Review>)> {
        let items = self.partition(CONTROL).await?;
        Ok((
            find_or_default(&items, &Control::key())?,
            find_or_default(&items, &Lease::key())?,
            find_or_default(&items, &Review::key())?,
        ))
    }

    pub(crate) async fn host_subnets(&self) -> Result<BTreeSet<String>> {
        let read = async {
            let account = self.observe_whole(&[Kind::Subnet]).await?;
            let own = account
                .of_kind(Kind::Subnet)
                .filter(|subnet| subnet.address.name.starts_with(tags::HOST));
            Ok(own.map(|subnet| subnet.found.id.clone()).collect())
        };
        self.shared.host_subnets.get((), read).await
    }
}
