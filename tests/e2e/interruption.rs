//! `apply` cut short at each of its writes. To stop it at an exact request, these drive the engine
//! and the real adapter in this process.

use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use async_trait::async_trait;

use onehost_core::model::fault::{Class, Fault};
use onehost_core::model::ids::InstanceType;
use onehost_core::model::tags::Tags;
use onehost_core::provision::account::{Found, Identity, Occupant};
use onehost_core::provision::blueprint::ledger_address;
use onehost_core::provision::resource::{Detail, Edit, Kind, Spec};
use onehost_engine::Fleet;
use onehost_engine::cloud::{Described, OccupantKind, Page, Provisioner, Reply, Selector};
use onehost_engine::provision::{self, PreparedPlan, Timeouts};
use serde_json::json;
use tokio::sync::Notify;

use crate::harness::{Site, eventually};

const TIMING: Timeouts = Timeouts {
    lock_lease: Duration::from_secs(120),
    lost_create: Duration::from_secs(1),
};

#[derive(Clone, Copy, PartialEq)]
enum Mishap {
    None,
    /// The first write is performed, and then the run dies.
    Killed,
    /// Every write is performed, and none is answered.
    RepliesLost,
}

struct Unlucky {
    real: Arc<dyn Provisioner>,
    mishap: Mishap,
    writes: AtomicUsize,
    died: Notify,
}

impl Unlucky {
    async fn write<T>(&self, request: impl Future<Output = Reply<T>>) -> Reply<T> {
        let earlier = self.writes.fetch_add(1, Ordering::SeqCst);
        match self.mishap {
            Mishap::None => request.await,
            Mishap::RepliesLost => request.await.and(Err(Fault::new(
                Class::Ambiguous,
                "write",
                "NoReply",
                "lost",
            ))),
            Mishap::Killed => {
                if earlier == 0 {
                    assert!(request.await.is_ok());
                    self.died.notify_one();
                }
                std::future::pending().await
            }
        }
    }
}

#[async_trait]
impl Provisioner for Unlucky {
    async fn identity(&self) -> Reply<Identity> {
        self.real.identity().await
    }
    async fn zones(&self) -> Reply<Vec<String>> {
        self.real.zones().await
    }
    async fn offerings(
        &self,
        types: &[InstanceType],
        page: Option<String>,
    ) -> Reply<Page<(String, String)>> {
        self.real.offerings(types, page).await
    }
    async fn list(
        &self,
        kind: Kind,
        selector: &Selector,
        page: Option<String>,
    ) -> Reply<Page<Found>> {
        self.real.list(kind, selector, page).await
    }
    async fn describe(
        &self,
        found: Found,
        detail: &Detail,
        page: Option<String>,
    ) -> Reply<Described> {
        self.real.describe(found, detail, page).await
    }
    async fn occupants(
        &self,
        kind: OccupantKind,
        vpcs: &[String],
        page: Option<String>,
    ) -> Reply<Page<Occupant>> {
        self.real.occupants(kind, vpcs, page).await
    }
    async fn create(&self, spec: &Spec, tags: &Tags, token: &str) -> Reply<String> {
        self.write(self.real.create(spec, tags, token)).await
    }
    async fn edit(&self, found: &Found, edit: &Edit, token: &str) -> Reply<()> {
        self.write(self.real.edit(found, edit, token)).await
    }
    async fn delete(&self, found: &Found) -> Reply<()> {
        self.write(self.real.delete(found)).await
    }
}

/// Runs `apply` until it finishes, and returns the number of its writes, or of its deaths.
fn apply(site: &Site, mishap: Mishap) -> usize {
    let config = onehost_core::provision::parse_config(&site.read("fleet.yaml")).unwrap();
    let cloud = site.cloud("apply");
    let mut approved: Option<PreparedPlan> = None;
    for deaths in 0..200 {
        // `apply` plans again by itself, so one approval serves every run, once it shows the ledger.
        approved.take_if(|it| it.account.get(&ledger_address()).is_none());
        let unlucky = Arc::new(Unlucky {
            real: cloud.provisioner.clone(),
            mishap,
            writes: AtomicUsize::new(0),
            died: Notify::new(),
        });
        let run = async {
            let cloud = onehost_engine::cloud::Cloud {
                provisioner: unlucky.clone(),
                ..cloud.clone()
            };
            let fleet = Fleet::connect(cloud, &config).await.unwrap();
            let approved = match &approved {
                Some(earlier) => earlier,
                None => approved.insert(provision::plan(&fleet).await.unwrap()),
            };
            provision::apply(&fleet, approved, TIMING).await.unwrap();
        };
        let died = site.runtime.block_on(async {
            tokio::select! {
                () = run => false,
                () = unlucky.died.notified() => true,
            }
        });
        if !died {
            return deaths + unlucky.writes.load(Ordering::SeqCst);
        }
        // As if the dead run's lease had lapsed. The last test here waits for one that really does.
        site.delete_item(&json!({ "pk": { "S": "lock" }, "sk": { "S": "apply" } }));
    }
    panic!("apply does not converge");
}

/// The fleet is made with egress closed and then opened, which takes creates, edits and deletes of every kind.
fn converges_to_the_same_account(mishap: Mishap) {
    let (calm, site) = (Site::replay(), Site::replay());
    for settings in ["", "network: {egress: internet}"] {
        calm.configure(settings);
        site.configure(settings);
        let writes = apply(&calm, Mishap::None);
        assert!(writes > 10);
        assert_eq!(
            apply(&site, mishap),
            writes,
            "each write is made once, and suffers the mishap"
        );
        println!("{writes} writes for {settings:?}");
        site.ok("drift");
        assert_eq!(site.counts(), calm.counts());
    }
}

#[test]
fn killed_after_each_write_in_turn() {
    converges_to_the_same_account(Mishap::Killed);
}

#[test]
fn with_the_reply_to_every_write_lost() {
    converges_to_the_same_account(Mishap::RepliesLost);
}

#[test]
fn with_the_reply_to_every_write_of_the_lock_lost() {
    let site = Site::applied("");
    site.configure("pool: {warm: 1}");
    for skip in [0, 2] {
        let effect = onehost_lab::Effect::LoseReply;
        let fault = onehost_lab::Fault {
            action: "dynamodb:PutItem".into(),
            skip,
            times: Some(1),
            effect,
        };
        site.runtime.block_on(site.lab().inject(fault)).unwrap();
    }
    assert!(!site.ok("apply --yes").stderr.contains("warning"));
    assert!(
        site.ledger()[0]["data"]["S"]
            .as_str()
            .unwrap()
            .contains(r#""holder":null"#)
    );
}

#[test]
fn the_lock_of_a_killed_process_lapses() {
    let site = Site::replay();
    // It cannot finish, so it is killed with the lock held however slow this test is.
    site.inject(
        "ec2:CreateLaunchTemplate",
        None,
        onehost_lab::Effect::Throttle,
    );
    let mut first = site
        .command("apply --yes")
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    eventually("apply is under way", || {
        site.lab()
            .calls()
            .unwrap()
            .iter()
            .any(|call| call["action"] == "CreateLaunchTemplate")
    });
    first.kill().unwrap();
    first.wait().unwrap();
    site.heal();
    site.ok("apply --yes")
        .says("is running apply, destroy or pool install on this fleet");
    site.ok("drift");
}
