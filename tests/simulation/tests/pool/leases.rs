//! A leader that is paused, and goes on after another has taken over.

use std::time::Duration;

use onehost_core::model::instance::InstanceState;
use onehost_core::sandbox::State;
use onehost_engine::cloud::PowerAction;
use onehost_engine::sandbox::{self, ClaimRequest};
use onehost_fake::{Effect, Rule};
use onehost_simulation::{Sim, run};

use crate::{create, filled, order, state, wait, write};

async fn pause_first_at(sim: &Sim, request: &str, subject: &str) {
    sim.inject(
        Rule::new(request, Effect::PauseBefore(Duration::from_secs(300)))
            .about(subject)
            .from("first")
            .times(1),
    );
    assert!(
        sim.within(300, |account| account
            .rules
            .iter()
            .all(|rule| rule.is_spent()))
            .await,
        "it never sent {request}"
    );
}

#[test]
fn one_manager_leads_and_a_clean_stop_hands_over_sooner_than_a_kill() {
    let takeover = |clean: bool| {
        run("", async |sim| {
            let (first, _) = filled(&sim).await;
            let second = sim.manager("second").await;
            wait(300).await;
            assert!(first.is_leading() && !second.is_leading());
            let begun = sim.account().elapsed();
            if clean {
                first.stop()
            } else {
                first.process.kill()
            }
            assert!(sim.within(60, |_| second.is_leading()).await);
            (sim.account().elapsed() - begun).as_secs()
        })
    };
    assert!(takeover(true) <= 11 && takeover(false) >= 13);
}

#[test]
fn a_deposed_leaders_write_fails_although_its_slot_has_not_changed() {
    run("pool: {warm: 1}", async |sim| {
        let (first, user) = filled(&sim).await;
        first.claim(&order("job")).await;
        pause_first_at(&sim, "dynamodb:*", "launch").await;
        // So the new leader launches nothing, and leaves that slot empty.
        onehost_engine::pool::operator::pause(&user.fleet, None)
            .await
            .unwrap();
        sim.manager("second").await;
        wait(600).await;
        assert_eq!(
            (sim.account().machines.len(), first.is_leading()),
            (1, false)
        );
    });
}

#[test]
fn a_late_stop_is_undone() {
    run("pool: {warm: 1}", async |sim| {
        let (_, user) = filled(&sim).await;
        sim.manager("second").await;
        let view = create(
            &user,
            &ClaimRequest {
                lifetime_seconds: Some(20),
                ..order("job")
            },
        )
        .await
        .unwrap();
        pause_first_at(&sim, "ec2:StopInstances", "").await;
        assert!(
            sim.within(120, |account| account.state(&view.instance_id)
                == Some(InstanceState::Stopped))
                .await
        );
        sandbox::resume(&user.fleet, &view.id, None).await.unwrap();

        assert!(
            sim.within(300, |account| account.state(&view.instance_id)
                == Some(InstanceState::Stopping))
                .await
        );
        wait(120).await;
        assert_eq!(state(&user, &view).await, State::Running);
        write(&user, &view, "more").await.unwrap();
    });
}

#[test]
fn a_late_start_is_undone() {
    run("pool: {warm: 1}", async |sim| {
        let (_, user) = filled(&sim).await;
        sim.manager("second").await;
        let view = create(&user, &order("job")).await.unwrap();
        sim.account().force(PowerAction::Stop, &view.instance_id);
        pause_first_at(&sim, "ec2:StartInstances", "").await;
        sandbox::stop(&user.fleet, &view.id).await.unwrap();

        assert!(
            sim.within(310, |account| account.state(&view.instance_id)
                == Some(InstanceState::Running))
                .await
        );
        assert!(write(&user, &view, "unaudited").await.is_err());
        assert!(
            sim.within(120, |account| account.state(&view.instance_id)
                == Some(InstanceState::Stopped))
                .await
        );
    });
}

#[test]
fn a_late_launch_is_undone() {
    run("pool: {warm: 1, max: 2}", async |sim| {
        let (first, _) = filled(&sim).await;
        sim.manager("second").await;
        first.claim(&order("job")).await;
        pause_first_at(&sim, "ec2:RunInstances", "").await;
        // The new leader's repeat finds no capacity, so it gives that intent up, and later makes another.
        sim.account().limit_capacity(Some(0));
        wait(60).await;
        sim.account().limit_capacity(None);
        assert!(sim.within(900, |account| account.machines.len() == 3).await);
        sim.settle(1200).await;
        assert_eq!(sim.account().alive().len(), 2);
    });
}
