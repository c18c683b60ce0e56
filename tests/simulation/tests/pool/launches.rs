use std::time::Duration;

use onehost_core::model::ledger::Lease;
use onehost_engine::cloud::PowerAction;
use onehost_engine::sandbox;
use onehost_fake::{Effect, FaultRates, Rule};
use onehost_simulation::{run, scale};

use crate::{create, filled, order, wait};

#[test]
fn pending_launches_are_counted_so_the_target_is_launched_once() {
    run("pool: {warm: 10, max: 200}", async |sim| {
        // For two minutes, no listing shows any of them.
        sim.account().fault_rates = FaultRates {
            stale: 1.0,
            lag: Duration::from_secs(120),
            ..FaultRates::default()
        };
        for name in ["first", "second", "third"] {
            sim.manager(name).await;
        }
        assert!(!sim.within(900, |account| account.machines.len() > 10).await);
        sim.settle(300).await;
    });
}

#[test]
fn the_top_up_keeps_to_the_cap_whatever_state_the_hosts_are_in() {
    run("pool: {warm: 3, max: 4}", async |sim| {
        let (_, user) = filled(&sim).await;
        for request in ["a", "b", "c"] {
            let view = create(&user, &order(request)).await.unwrap();
            sandbox::stop(&user.fleet, &view.id).await.unwrap();
        }
        sim.settle(300).await;
        wait(300).await;
        assert_eq!(sim.account().machines.len(), 4);
    });
}

#[test]
fn a_crash_between_launch_and_record_neither_leaks_nor_repeats() {
    for (crash_at, subject) in [("dynamodb:*", "launch"), ("ec2:RunInstances", "")] {
        run("pool: {warm: 7}", async |sim| {
            let (first, _) = filled(&sim).await;
            sim.manager("second").await;
            sim.inject(
                Rule::new(crash_at, Effect::KillAfter)
                    .about(subject)
                    .from("first")
                    .times(1),
            );
            let doomed = sim.account().alive();
            doomed
                .iter()
                .for_each(|id| sim.account().force(PowerAction::Terminate, id));
            first.process.killed().await;
            sim.settle(300).await;
            assert_eq!(sim.account().machines.len(), 14, "{crash_at}");
        });
    }
}

#[test]
fn without_capacity_the_launch_rate_is_not_used_up() {
    run("pool: {warm: 40, max: 60}", async |sim| {
        sim.account().limit_capacity(Some(3));
        let first = sim.manager("first").await;
        wait(60).await;
        let orders: Vec<_> = (0..30).map(|n| order(&format!("claim-{n}"))).collect();
        futures::future::join_all(orders.iter().map(|order| first.claim(order))).await;
        wait(840).await;
        {
            // Six pairs of a type and a zone, each asked for once in three minutes.
            let account = sim.account();
            assert!(
                account.count("ec2:RunInstances") <= 3 + 6 * 5 && account.throttled == 0,
                "{} launches, {} throttled",
                account.count("ec2:RunInstances"),
                account.throttled
            );
            assert!(
                account.record::<Lease>(&Lease::key()).unwrap().obstacles[0]
                    .contains("InsufficientInstanceCapacity")
            );
        }
        sim.account().limit_capacity(None);
        sim.settle(600).await;
    });
}

#[test]
fn a_large_pool_is_launched_in_batches_and_surveyed_in_few_requests() {
    let figures = scale::measure(120, 1000);
    assert_eq!((figures.launch_calls, figures.throttled), (4, 0));
    assert!(
        figures.idle_requests.iter().all(|requests| *requests < 7.5),
        "{:?}",
        figures.idle_requests
    );
}

#[test]
fn a_working_host_is_not_taken_for_an_orphan() {
    run("pool: {warm: 3, stray_minutes: 1}", async |sim| {
        let (_, user) = filled(&sim).await;
        create(&user, &order("job")).await.unwrap();
        sim.settle(300).await;
        let working = sim.account().alive();
        let services = ["builder", "manager"].map(|name| sim.account().plant(name, "builder"));
        // The ledger comes one item at a time, and EC2 leaves out a third of what there is.
        sim.account().fault_rates = FaultRates {
            partial: 0.3,
            page_size: 1,
            stale: 0.5,
            lag: Duration::from_secs(30),
            ..FaultRates::default()
        };
        wait(1800).await;
        assert_eq!(sim.account().alive(), [working, services.to_vec()].concat());
    });
}

#[test]
fn a_stray_is_terminated_after_its_grace_and_never_adopted() {
    run("pool: {warm: 1, max: 2}", async |sim| {
        let (first, _) = filled(&sim).await;
        // A service's name is no excuse among the hosts.
        let stray = sim.account().plant("manager", "hosts-1");
        first.claim(&order("job")).await.unwrap().unwrap();
        wait(600).await;
        first.process.kill();
        sim.manager("second").await;
        wait(290).await;
        assert!(sim.account().is_alive(&stray));
        assert_eq!(
            sim.account().machines.len(),
            2,
            "it takes up the room under the cap"
        );
        assert!(sim.within(40, |account| !account.is_alive(&stray)).await);
        sim.settle(300).await;
    });
}

#[test]
fn not_found_is_not_taken_for_terminated() {
    run("pool: {warm: 1}", async |sim| {
        let (_, user) = filled(&sim).await;
        let view = create(&user, &order("job")).await.unwrap();
        sim.inject(
            Rule::new(
                "ec2:TerminateInstances",
                Effect::error("InvalidInstanceID.NotFound", "simulated", 400),
            )
            .times(8),
        );
        sim.account().history.unwanted.insert(view.id.clone());
        sandbox::delete(&user.fleet, &view.id, false).await.unwrap();
        assert!(sim.account().is_alive(&view.instance_id));
        assert!(
            sim.within(300, |account| !account.is_alive(&view.instance_id))
                .await
        );
    });
}

#[test]
fn standby_hosts_are_stopped_and_take_the_place_of_claimed_ones() {
    run("pool: {warm: 1, standby: 2}", async |sim| {
        let (first, _) = filled(&sim).await;
        let standby = sim.account().labelled("standby");
        assert_eq!(
            (standby.len(), sim.account().count("ec2:StopInstances") <= 2),
            (2, true)
        );
        first.claim(&order("warm")).await.unwrap().unwrap();
        let woken = first.claim(&order("woken")).await.unwrap().unwrap();
        assert!(standby.contains(&woken.instance_id) && !woken.warm);
        sim.settle(300).await;

        // One that cannot be started is replaced, and the claim gets a new host.
        sim.inject(Rule::new(
            "ec2:StartInstances",
            Effect::error("InsufficientInstanceCapacity", "simulated", 500),
        ));
        for request in ["third", "fourth"] {
            first.claim(&order(request)).await.unwrap().unwrap();
        }
        sim.settle(600).await;
    });
}

#[test]
fn a_host_that_ec2_has_forgotten_gives_up_its_slot_although_terminating_it_is_denied() {
    run("pool: {warm: 1, max: 1}", async |sim| {
        let (first, _) = filled(&sim).await;
        first.stop();
        let host = sim.account().alive().remove(0);
        sim.account().force(PowerAction::Terminate, &host);
        wait(3600).await;
        sim.inject(Rule::new(
            "ec2:TerminateInstances",
            Effect::error("UnauthorizedOperation", "simulated", 403),
        ));
        sim.manager("second").await;
        sim.settle(300).await;
    });
}
