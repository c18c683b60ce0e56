//! Launching an instance from one of the fleet's templates.

use std::time::Duration;

use onehost_core::model::fault::{Class, Fault};
use onehost_core::model::ids::{ClassName, ImageId, InstanceId};
use onehost_core::model::instance::Metadata;
use onehost_core::model::ledger::{Launch, Shapes};
use onehost_core::provision::account::{Account, Found};
use onehost_core::provision::bindings::Bindings;
use onehost_core::provision::blueprint::template_address;
use onehost_core::provision::plan::{self, DriftTolerance};
use onehost_core::provision::resource::{Address, Kind, Spec};

use crate::rate_limit::RateClass;
use crate::retry::{Backoff, MAX_UNANSWERED, at_most_once};
use crate::watchdog::SILENCE_LIMIT;
use crate::{Error, Fleet, Result};

/// A new instance profile takes up to two minutes to reach EC2.
const PROFILE_LAG: Duration = Duration::from_secs(120);

/// A template, pinned to a version that matches the blueprint, and the subnets that it launches into.
#[derive(Clone, Debug)]
pub(crate) struct LaunchTarget {
    template: String,
    template_version: String,
    security_groups: Vec<String>,
    public_address: bool,
    metadata: Metadata,
    disk_gib: Option<u32>,
    subnets: Vec<String>,
}

pub(crate) enum Launched<T = InstanceId> {
    Instance(T),
    /// No instance was launched by these requests.
    Refused(Fault),
    /// One may have been.
    InDoubt(Fault),
}

impl LaunchTarget {
    pub(crate) fn zones(&self) -> usize {
        self.subnets.len()
    }
}

impl Fleet {
    /// Reads the class's template for `name`, such as `tags::HOST`, and its subnets. A template's user data runs as root on every
    /// host, so one that has drifted is refused.
    pub(crate) async fn launch_target(&self, name: &str) -> Result<LaunchTarget> {
        let kinds = [
            Kind::Parameter,
            Kind::Vpc,
            Kind::Subnet,
            Kind::SecurityGroup,
            Kind::InstanceProfile,
            Kind::LaunchTemplate,
        ];
        let account = self.observe_whole(&kinds).await?;
        let addresses = self
            .blueprint
            .resources
            .iter()
            .map(|resource| &resource.address);
        let own = addresses
            .filter(|address| address.kind == Kind::Subnet && address.name.starts_with(name));
        let subnets: Vec<String> = own
            .filter_map(|address| Some(account.get(address)?.id.clone()))
            .collect();

        let address = template_address(name, &self.class().name);
        let missing = || Error::not_applied(format!("the fleet has no subnet for {address}"));
        let found = self.as_applied(&account, &address)?;
        match (&found.spec, &found.handles.version) {
            (Spec::LaunchTemplate(template), Some(version)) if !subnets.is_empty() => {
                Ok(LaunchTarget {
                    template: found.id.clone(),
                    template_version: version.clone(),
                    security_groups: template.security_groups.clone(),
                    public_address: template.public_address.unwrap_or(false),
                    metadata: template.metadata.clone(),
                    disk_gib: (template.disks.first()).and_then(|it| it.gib?.try_into().ok()),
                    subnets,
                })
            }
            _ => Err(missing()),
        }
    }

    /// The resource at `address`, unless it differs from the blueprint in a way that bears on what it launches.
    /// `account` has to hold all that it refers to.
    pub(crate) fn as_applied<'a>(
        &self,
        account: &'a Account,
        address: &Address,
    ) -> Result<&'a Found> {
        let (resource, found) = (self.blueprint.get(address).zip(account.get(address)))
            .ok_or_else(|| Error::not_applied(format!("the fleet has no {address}")))?;
        let spec = Bindings::to_existing(account, &self.blueprint).resolve(resource);
        let tolerance = DriftTolerance::new(self.config(), self.now()).with_applied(account);
        let target = plan::compare(address, spec, &resource.tags, Some(found), &tolerance);
        let fields = target.changes.iter().map(|change| change.field.as_str());
        let drifted: Vec<&str> = fields
            .filter(|field| !field.starts_with("tags[") && *field != "unreleased_version")
            .collect();
        match drifted.is_empty() {
            true => Ok(found),
            false => Err(Error::not_applied(format!(
                "{address} differs from the configuration in {}",
                drifted.join(", ")
            ))),
        }
    }

    /// What a new host of `class` is made of.
    pub(crate) fn host_shapes(&self, class: &ClassName) -> Shapes {
        let all = self.shared.shapes.get_or_init(|| {
            let classes = self.config().all_classes().into_iter();
            (classes.map(|it| (it.name.clone(), self.blueprint.host_shapes(&it)))).collect()
        });
        all.get(class).cloned().unwrap_or_default()
    }

    /// Every instance type in every subnet, in the order to try them. `spread` picks the first subnet.
    pub(crate) fn placements(
        &self,
        target: &LaunchTarget,
        image: &ImageId,
        spread: usize,
    ) -> Vec<Launch> {
        let mut subnets = target.subnets.clone();
        subnets.rotate_left(spread % target.subnets.len());
        let (class, shapes) = (self.class(), self.host_shapes(&self.class().name));
        let pairs = class
            .host
            .instance_types
            .iter()
            .flat_map(|kind| subnets.iter().map(move |subnet| (kind, subnet)));
        pairs
            .map(|(instance_type, subnet)| Launch {
                token: self.random_token(),
                at: self.now(),
                class: class.name.clone(),
                image: image.clone(),
                instance_type: instance_type.clone(),
                disk_gib: target.disk_gib,
                subnet: subnet.clone(),
                security_groups: target.security_groups.clone(),
                public_address: target.public_address,
                template: target.template.clone(),
                template_version: target.template_version.clone(),
                previews: onehost_core::model::config::PreviewIngress::of(self.config()),
                agent_source: self.config().agent_source(),
                metadata: Some(target.metadata.clone()),
                shape: shapes.get(instance_type).cloned(),
                batch: None,
            })
            .collect()
    }

    /// [`Self::launch_batch`] for one instance.
    pub(crate) async fn launch(&self, launch: &Launch, name: &str) -> Launched {
        match self.launch_batch(launch, name).await {
            Launched::Instance(mut all) => match all.pop() {
                Some((_, instance)) => Launched::Instance(instance),
                None => Launched::InDoubt(Fault::malformed("ec2:RunInstances", "instance id")),
            },
            Launched::Refused(fault) => Launched::Refused(fault),
            Launched::InDoubt(fault) => Launched::InDoubt(fault),
        }
    }

    /// Sends one launch, always with the same token, until EC2 gives an answer.
    pub(crate) async fn launch_batch(
        &self,
        launch: &Launch,
        name: &str,
    ) -> Launched<Vec<(u32, InstanceId)>> {
        let tags = self.config().tags_in_class(name, &launch.class);
        let mut backoff =
            Backoff::new(self.world(), PROFILE_LAG).waiting_for("EC2 to accept a launch");
        let mut unanswered = 0;
        let send = || {
            self.shared.rate_limiter.send(
                RateClass::Launch,
                launch.size(),
                self.cloud.compute.launch(launch, &tags),
            )
        };
        loop {
            let fault = match at_most_once(self.world(), send).await {
                Ok(instance) => return Launched::Instance(instance),
                Err(fault) => fault,
            };
            unanswered += u32::from(fault.class == Class::Ambiguous);
            if matches!(fault.class, Class::Ambiguous | Class::NotFound)
                && unanswered <= MAX_UNANSWERED
                && !(fault.is_outage() || fault.is_silence() && backoff.waited() >= SILENCE_LIMIT)
                && backoff.wait().await
            {
                continue;
            }
            // EC2 looks at the token before it looks for capacity, so that answer settles any doubt.
            let in_doubt = (unanswered > 0 && fault.class != Class::NoCapacity)
                || fault.code == "IdempotentParameterMismatch";
            return if in_doubt {
                Launched::InDoubt(fault)
            } else {
                Launched::Refused(fault)
            };
        }
    }
}
