use std::collections::BTreeMap;

use jiff::ToSpan;
use onehost_core::model::ids::OwnerName;
use onehost_core::model::ledger::day_of;
use onehost_core::model::lifetime::OnExpiry;
use onehost_core::pool::usage::Amount;
use onehost_engine::cloud::PowerAction;
use onehost_engine::sandbox::{self, ClaimRequest};
use onehost_engine::usage::usage;
use onehost_simulation::run;

use crate::{filled, order, wait};

/// In seconds. The test takes 38 of these, and so passes midnight.
const PERIOD: u64 = 600;

/// The ledger dates a change when it is decided, and EC2 makes it some seconds later.
#[track_caller]
fn assert_close(amount: Amount, [running, existing]: [f64; 2]) {
    let found = [
        amount.running_hours,
        amount.running_hours + amount.stopped_hours,
    ];
    let allowed = f64::from(amount.hosts) * 30.0 / 3600.0;
    assert!(
        (found[0] - running).abs() <= allowed && (found[1] - existing).abs() <= allowed,
        "{found:?} is not {running} and {existing}"
    );
}

#[test]
fn usage_adds_up_to_the_time_that_hosts_really_had() {
    run(
        "pool: {warm: 1, standby: 1, max: 12, max_age_hours: 3}",
        async |sim| {
            let (manager, user) = filled(&sim).await;
            let (fleet, first_day) = (&user.fleet, day_of(user.fleet.now()) - 1.day());
            let had = |instance: &_| {
                let account = sim.account();
                account.machines[instance]
                    .time_used(account.elapsed())
                    .map(|it| it.as_secs_f64() / 3600.0)
            };
            let mut before_claim = BTreeMap::new();
            let mut claim = async |owner: &str, key: &str, periods: u64, on_expiry| {
                let owner: OwnerName = owner.parse().unwrap();
                let request = ClaimRequest {
                    lifetime_seconds: Some((periods * PERIOD) as u32),
                    on_expiry: Some(on_expiry),
                    ..order(key)
                };
                let view = sandbox::create(
                    &fleet.on_behalf_of(&owner),
                    &request,
                    std::future::pending(),
                )
                .await
                .unwrap();
                before_claim.insert(view.instance_id.clone(), (owner, had(&view.instance_id)));
                wait(100).await;
                view
            };
            let paused = claim("ann", "a", 30, OnExpiry::Stop).await;
            let deleted = claim("ann", "b", 30, OnExpiry::Stop).await;
            claim("bob", "c", 2, OnExpiry::Delete).await;
            claim("bob", "d", 3, OnExpiry::Stop).await;
            let lost = claim("bob", "e", 9, OnExpiry::Stop).await;
            let untended = claim("cat", "f", 29, OnExpiry::Stop).await;
            for _ in 0..2 {
                sandbox::stop(fleet, &paused.id).await.unwrap();
                wait(2 * PERIOD).await;
                sandbox::resume(fleet, &paused.id, None).await.unwrap();
                wait(PERIOD).await;
            }
            sim.account()
                .force(PowerAction::Terminate, &lost.instance_id);
            wait(20 * PERIOD).await;
            sim.account().history.unwanted.insert(deleted.id.clone());
            sandbox::delete(fleet, &deleted.id, true).await.unwrap();
            wait(100).await;

            // With no manager, two sandboxes power themselves off, and one of them is then extended.
            drop(manager);
            wait(6 * PERIOD).await;
            sandbox::extend(fleet, &untended.id, None).await.unwrap();
            wait(3 * PERIOD).await;

            let report = usage(fleet, first_day, None).await.unwrap();
            let sum = |a: [f64; 2], b: [f64; 2]| [a[0] + b[0], a[1] + b[1]];
            let hosts = Vec::from_iter(sim.account().machines.keys().cloned());
            assert_eq!(
                (report.total.hosts as usize, report.owners.len()),
                (hosts.len(), 3)
            );
            assert_close(report.total, hosts.iter().map(had).fold([0.0; 2], sum));
            for row in &report.owners {
                let theirs = before_claim
                    .iter()
                    .filter(|(_, (owner, _))| row.owner.as_ref() == Some(owner));
                let since_claim = theirs.map(|(id, (_, blank))| sum(had(id), blank.map(|it| -it)));
                assert_close(row.amount, since_claim.fold([0.0; 2], sum));
            }

            let mut by_day = [0.0; 2];
            for day in first_day
                .series(1.day())
                .take_while(|it| *it <= report.until)
            {
                let total = usage(fleet, day, Some(day)).await.unwrap().total;
                by_day = sum(
                    by_day,
                    [
                        total.running_hours,
                        total.running_hours + total.stopped_hours,
                    ],
                );
            }
            assert_close(
                Amount {
                    hosts: 1,
                    ..report.total
                },
                by_day,
            );
        },
    );
}
