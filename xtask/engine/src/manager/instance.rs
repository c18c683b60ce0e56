//! The manager's EC2 instance: finding it, launching it and terminating it.

use onehost_core::model::ids::InstanceId;
use onehost_core::model::instance::{Instance, InstanceState};
use onehost_core::model::ledger::Launch;
use onehost_core::model::tags;
use onehost_core::provision::account::Account;
use onehost_core::provision::blueprint::vendor_image_parameter;
use onehost_core::provision::manager;
use onehost_core::provision::resource::Kind;

use crate::cloud::InstanceFilter;
use crate::launch::Launched;
use crate::{Error, Fleet, Result, image};

/// What the instance was launched from. When that changes, it is replaced.
const SHAPE_TAG: &str = "onehost:shape";

pub(super) struct ManagerInstance<'a> {
    fleet: &'a Fleet,
    launch: Launch,
    /// The managers that were there before, newest first.
    pub earlier: Vec<Instance>,
    /// Whether `launch` may have made an instance.
    sent: bool,
    launched: Option<InstanceId>,
}

impl<'a> ManagerInstance<'a> {
    /// Finds the existing instances, and prepares a launch. `account` holds the fleet's VPCs: an instance elsewhere is
    /// not the manager, whatever its tags.
    pub(crate) async fn find(fleet: &'a Fleet, account: &Account) -> Result<Self> {
        let (config, settings) = (fleet.config(), &fleet.config().manager);
        let target = fleet.launch_target(tags::MANAGER).await?;
        let parameter =
            vendor_image_parameter(settings.base, settings.instance_type.architecture());
        let base = image::vendor_image(fleet, parameter).await?;
        let launch = Launch {
            batch: None,
            instance_type: settings.instance_type.clone(),
            ..fleet.placements(&target, &base, 0).swap_remove(0)
        };
        let vpc = account
            .get(&Kind::Vpc.named(tags::MANAGER))
            .ok_or_else(|| Error::not_applied("the fleet has no VPC for the manager"))?;
        let mut earlier = (fleet.instances(&InstanceFilter::Vpcs(vec![vpc.id.clone()]))).await?;
        earlier.retain(|instance| instance.exists() && manager::is_installed(instance, config));
        earlier.sort_by_key(|instance| std::cmp::Reverse(instance.launched_at));
        Ok(Self {
            fleet,
            launch,
            earlier,
            sent: false,
            launched: None,
        })
    }

    /// The value of [`SHAPE_TAG`]. The image's id is left out, since the vendor publishes a new one every few days.
    fn shape(&self) -> String {
        let (launch, base) = (&self.launch, self.fleet.config().manager.base);
        let base = serde_json::json!(base);
        format!(
            "{} {} {}:{}",
            launch.instance_type,
            base.as_str().unwrap_or_default(),
            launch.template,
            launch.template_version
        )
    }

    /// A running instance that is as the configuration would launch it.
    pub(crate) fn usable(&self) -> Option<&InstanceId> {
        let shape = self.shape();
        let usable = self.earlier.iter().find(|instance| {
            instance.state.is_up_or_starting() && instance.tags.get(SHAPE_TAG) == Some(&shape)
        });
        usable.map(|instance| &instance.id)
    }

    pub(crate) async fn launch(&mut self) -> Result<InstanceId> {
        self.sent = true;
        let id = match self.fleet.launch(&self.launch, tags::MANAGER).await {
            Launched::Instance(id) => id,
            Launched::InDoubt(fault) => return Err(fault.into()),
            Launched::Refused(fault) => {
                self.sent = false;
                return Err(fault.into());
            }
        };
        self.launched = Some(id.clone());
        tracing::info!("launched {id} from {}", self.launch.image);
        self.fleet.await_state(&id, InstanceState::Running).await?;
        Ok(id)
    }

    /// Tags an instance on which a manager has been ready. A later install reuses no other.
    pub(crate) async fn mark(&self, id: &InstanceId) -> Result<()> {
        let tags = [(SHAPE_TAG.into(), self.shape())].into();
        Ok(self.fleet.tag_instance(id, &tags).await?)
    }

    /// Terminates the instance that this run launched, if it launched one.
    pub(crate) async fn abandon(&self) -> Result<()> {
        if !self.sent {
            return Ok(());
        }
        let (token, known) = (&self.launch.token, self.launched.as_ref());
        let terminated = self.fleet.terminate_launched(token, known).await?;
        let id = terminated.ok_or_else(|| Error::failed("EC2 does not list it", ""))?;
        tracing::info!("terminated {id}");
        Ok(())
    }
}
