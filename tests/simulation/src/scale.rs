//! How the pool does with many hosts, in simulated time and in requests.

use std::time::Duration;

use onehost_core::model::ledger::{Item, Key};
use onehost_engine::pool::Manager;
use onehost_fake::least_launch_time;

use crate::run;

/// What [`measure`] found.
pub struct Figures {
    /// From an empty pool until `pool run --once` returns.
    pub fill: Duration,
    /// The least that AWS's launch rate allows, and one host's boot after it.
    pub allowed: (Duration, Duration),
    pub launch_calls: usize,
    pub throttled: u64,
    /// The mean of ten passes, lease renewals included: with no history, and with `history` items of it.
    pub idle_requests: [f64; 2],
}

/// Fills a pool of `hosts`, and then watches an idle manager before and after `history` items are added.
pub fn measure(hosts: u32, history: u32) -> Figures {
    run(
        &format!("pool: {{warm: {hosts}, max: {hosts}}}"),
        async |sim| {
            let process = sim.process("once").await;
            Manager::new(process.fleet.clone())
                .fill(std::future::pending())
                .await
                .expect("the pool fills");
            sim.settle(0).await;
            let (fill, throttled) = {
                let account = sim.account();
                (account.elapsed(), account.throttled)
            };

            let running = sim.manager("idle").await;
            let idle = async || {
                let surveys = || running.manager.report().surveys;
                let requests = || sim.account().calls.len();
                let first = surveys() + 2;
                sim.within(600, |_| surveys() >= first).await;
                let before = requests();
                sim.within(600, |_| surveys() >= first + 10).await;
                (requests() - before) as f64 / (surveys() - first) as f64
            };
            let young = idle().await;
            let old = (0..history).map(|number| {
                let key = Key {
                    partition: format!("sandbox#sb-{number:020x}"),
                    sort: "sandbox".into(),
                };
                (
                    key.clone(),
                    Item {
                        key,
                        schema: 1,
                        revision: 2,
                        data: "{}".into(),
                    },
                )
            });
            sim.account().ledger.extend(old);
            let idle_requests = [young, idle().await];
            let launch_calls = sim.account().count("ec2:RunInstances");
            let boot = sim.account().timing.boot();
            Figures {
                fill,
                allowed: (least_launch_time(hosts), boot),
                launch_calls,
                throttled,
                idle_requests,
            }
        },
    )
}
