//! A ledger that cannot be read, or that was set back.

use onehost_core::model::ledger::AgentKey;
use onehost_core::model::ledger::{Assignment, Sandbox, Slot};
use onehost_core::model::lifetime::OnExpiry;
use onehost_core::sandbox::State;
use onehost_engine::pool::recovery;
use onehost_engine::sandbox::{self, ClaimRequest};
use onehost_fake::{Effect, Rule};
use onehost_simulation::run;

use crate::{create, fails, filled, order, state, wait, write};

#[test]
fn with_the_ledger_unreadable_nothing_is_destroyed() {
    run("pool: {stray_minutes: 1}", async |sim| {
        let (first, user) = filled(&sim).await;
        create(
            &user,
            &ClaimRequest {
                lifetime_seconds: Some(300),
                on_expiry: Some(OnExpiry::Delete),
                ..order("job")
            },
        )
        .await
        .unwrap();
        sim.settle(120).await;
        let alive = sim.account().alive();
        sim.inject(Rule::new(
            "dynamodb:Query",
            Effect::error("ResourceNotFoundException", "simulated", 400),
        ));
        wait(1800).await;
        assert_eq!(sim.account().alive(), alive);
        assert!(
            first
                .manager
                .report()
                .error
                .unwrap()
                .contains("does not exist")
        );
        fails(first.claim(&order("more")).await.unwrap(), "does not exist");
    });
}

#[test]
fn a_restored_ledger_costs_no_sandbox_and_one_command_recovers_it() {
    run("pool: {warm: 3, stray_minutes: 1}", async |sim| {
        let (first, user) = filled(&sim).await;
        let extended = create(
            &user,
            &ClaimRequest {
                lifetime_seconds: Some(600),
                on_expiry: Some(OnExpiry::Delete),
                ..order("extended")
            },
        )
        .await
        .unwrap();
        sim.settle(120).await;
        let mut backup = sim.account().ledger.clone();
        // As in a backup of 0.1.0's, which had no such key.
        assert!(backup.remove(&AgentKey::key()).is_some());
        // All of this is lost: an extension, claims of ready hosts and of newer ones, and a stop.
        let expires_at = sandbox::extend(&user.fleet, &extended.id, None)
            .await
            .unwrap()
            .expires_at;
        sim.account()
            .history
            .promised
            .insert(extended.id.clone(), expires_at.unwrap());
        let mut sandboxes = vec![extended];
        for n in 0..5 {
            let view = create(&user, &order(&format!("job-{n}"))).await.unwrap();
            write(&user, &view, "results").await.unwrap();
            sandboxes.push(view);
        }
        sandbox::stop(&user.fleet, &sandboxes[5].id).await.unwrap();
        sim.settle(120).await;
        let before = sim.account().alive();
        let stops = sim.account().count("ec2:StopInstances");
        sim.account().restore(backup);

        wait(1800).await;
        assert!(before.iter().all(|id| sim.account().is_alive(id)));
        assert_eq!(
            ["ec2:StopInstances", "ec2:TerminateInstances"]
                .map(|request| sim.account().count(request)),
            [stops, 0]
        );
        assert!(
            first.manager.report().status.unwrap().1.decision.waiting[0]
                .to_string()
                .contains("has lost assignments")
        );
        assert!(
            !before.contains(
                &first
                    .claim(&order("meanwhile"))
                    .await
                    .unwrap()
                    .unwrap()
                    .instance_id
            )
        );

        let blank = sim.account().labelled("ready");
        recovery::recover(&user.fleet).await.unwrap();
        assert!(!blank.is_empty() && blank.iter().all(|id| !sim.account().is_alive(id)));
        sim.settle(600).await;
        for view in &sandboxes[..5] {
            write(&user, view, "more").await.unwrap();
        }
        assert_eq!(state(&user, &sandboxes[5]).await, State::Stopped);
    });
}

#[test]
fn a_restore_that_lost_only_an_extension_is_noticed() {
    run("pool: {stray_minutes: 1}", async |sim| {
        let (_, user) = filled(&sim).await;
        let view = create(
            &user,
            &ClaimRequest {
                lifetime_seconds: Some(120),
                on_expiry: Some(OnExpiry::Delete),
                ..order("job")
            },
        )
        .await
        .unwrap();
        let backup = sim.account().ledger.clone();
        sandbox::extend(&user.fleet, &view.id, None).await.unwrap();
        wait(300).await;
        sim.account().restore(backup);
        wait(300).await;
        recovery::recover(&user.fleet).await.unwrap();
        sim.settle(300).await;
        assert_eq!(state(&user, &view).await, State::Running);
        assert_eq!(
            sandbox::show(&user.fleet, &view.id)
                .await
                .unwrap()
                .on_expiry,
            Some(OnExpiry::Stop)
        );
    });
}

#[test]
fn a_restore_that_holds_any_part_of_a_claim_is_recovered() {
    for lost in 1..8 {
        run("pool: {warm: 1, max: 1, audit_minutes: 1}", async |sim| {
            let (_, user) = filled(&sim).await;
            let before = sim.account().ledger.clone();
            let view = create(&user, &order("job")).await.unwrap();
            write(&user, &view, "results").await.unwrap();
            let mut backup = sim.account().ledger.clone();
            let keys = [
                Slot::key_of(0),
                Assignment::key_of(&view.instance_id),
                Sandbox::key_of(&view.id),
            ];
            for (_, key) in keys
                .into_iter()
                .enumerate()
                .filter(|(bit, _)| lost >> bit & 1 == 1)
            {
                backup.remove(&key);
                backup.extend(before.get(&key).map(|item| (key, item.clone())));
            }
            sim.account().restore(backup);
            wait(180).await;
            recovery::recover(&user.fleet).await.unwrap();
            sim.settle(300).await;
            write(&user, &view, "more").await.unwrap();
            assert_eq!(sim.account().count("ec2:StopInstances"), 0, "{lost:03b}");
        });
    }
}

#[test]
fn recovery_takes_no_host_for_blank_because_a_listing_missed_it() {
    run("pool: {warm: 1}", async |sim| {
        let (first, user) = filled(&sim).await;
        first.stop();
        let backup = sim.account().ledger.clone();
        let view = create(&user, &order("job")).await.unwrap();
        write(&user, &view, "results").await.unwrap();
        sim.account().restore(backup);
        sim.account().fault_rates.blank_listings = true;
        let clearing = async {
            wait(30).await;
            sim.account().fault_rates.blank_listings = false;
        };
        tokio::join!(recovery::recover(&user.fleet), clearing)
            .0
            .unwrap();
        assert_eq!(state(&user, &view).await, State::Resuming);
    });
}
