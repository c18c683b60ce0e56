use std::time::Duration;

use jiff::SignedDuration;
use onehost_core::model::lifetime::OnExpiry;
use onehost_core::sandbox::State;
use onehost_engine::cloud::PowerAction;
use onehost_engine::pool::operator;
use onehost_engine::sandbox::{self, ClaimRequest};
use onehost_fake::{Defect, Effect, Rule};
use onehost_simulation::run;

use crate::{create, fails, filled, order, state, wait, write};

fn brief(request: &str, on_expiry: OnExpiry) -> ClaimRequest {
    ClaimRequest {
        lifetime_seconds: Some(120),
        on_expiry: Some(on_expiry),
        ..order(request)
    }
}

#[test]
fn on_expiry_a_sandbox_is_deleted_or_stopped_as_chosen_but_not_during_a_pause() {
    run("", async |sim| {
        let (_, user) = filled(&sim).await;
        let deleted = create(&user, &brief("a", OnExpiry::Delete)).await.unwrap();
        let stopped = create(&user, &brief("b", OnExpiry::Stop)).await.unwrap();
        let states = async || [state(&user, &deleted).await, state(&user, &stopped).await];
        operator::pause(&user.fleet, None).await.unwrap();
        wait(300).await;
        assert_eq!(states().await, [State::Running; 2]);
        operator::resume(&user.fleet).await.unwrap();
        wait(60).await;
        assert_eq!(states().await, [State::Deleted, State::Stopped]);

        fails(
            sandbox::extend(&user.fleet, &deleted.id, None).await,
            "is deleted",
        );
        sandbox::resume(&user.fleet, &stopped.id, None)
            .await
            .unwrap();
        wait(600).await;
        assert_eq!(
            state(&user, &stopped).await,
            State::Running,
            "it got a new lifetime"
        );
    });
}

#[test]
fn a_sandbox_does_not_expire_just_after_being_extended() {
    run("", async |sim| {
        let (_, user) = filled(&sim).await;
        let view = create(&user, &brief("job", OnExpiry::Delete))
            .await
            .unwrap();
        sim.inject(
            Rule::new("dynamodb:*", Effect::PauseBefore(Duration::from_secs(10)))
                .about("retire")
                .from("first")
                .times(1),
        );
        assert!(sim.within(200, |account| account.rules[0].is_spent()).await);
        sandbox::extend(&user.fleet, &view.id, Some(SignedDuration::from_hours(1)))
            .await
            .unwrap();
        wait(3500).await;
        assert_eq!(state(&user, &view).await, State::Running);
        wait(200).await;
        assert_eq!(state(&user, &view).await, State::Deleted);
    });
}

#[test]
fn no_write_is_lost_when_a_stop_by_timeout_cuts_the_power() {
    run("", async |sim| {
        let (_, user) = filled(&sim).await;
        let view = create(&user, &order("job")).await.unwrap();
        write(&user, &view, "results").await.unwrap();
        // Its shutdown hangs, and at first it does not answer either.
        let host = &view.instance_id;
        sim.account().machine(host).guest.hangs_at_shutdown = true;
        sim.account().machine(host).guest.defect = Some(Defect::Silent);
        let mend = async {
            wait(200).await;
            sim.account().machine(host).guest.defect = None;
        };
        tokio::join!(sandbox::stop(&user.fleet, &view.id), mend)
            .0
            .unwrap();
        wait(400).await;
        assert_eq!(state(&user, &view).await, State::Stopped);
        assert!(
            sim.account()
                .machine(host)
                .guest
                .files
                .contains_key("/workspace/results")
        );
    });
}

#[test]
fn without_capacity_a_sandbox_stays_stopped_and_whole() {
    run("", async |sim| {
        let (_, user) = filled(&sim).await;
        let view = create(&user, &order("job")).await.unwrap();
        write(&user, &view, "results").await.unwrap();
        sandbox::stop(&user.fleet, &view.id).await.unwrap();
        sim.inject(Rule::new(
            "ec2:StartInstances",
            Effect::error("InsufficientInstanceCapacity", "simulated", 500),
        ));
        fails(
            sandbox::resume(&user.fleet, &view.id, None).await,
            "stays stopped",
        );
        sim.account().rules.clear();
        wait(600).await;
        assert_eq!(state(&user, &view).await, State::Stopped);
        assert_eq!(
            sandbox::resume(&user.fleet, &view.id, None)
                .await
                .unwrap()
                .instance_id,
            view.instance_id
        );
        assert!(
            sim.account()
                .machine(&view.instance_id)
                .guest
                .files
                .contains_key("/workspace/results")
        );
    });
}

#[test]
fn resume_checks_the_host_again() {
    for (defect, words, after) in [
        (Defect::Intruder, "is quarantined", State::Quarantined),
        (Defect::Silent, "has not passed the audit", State::Resuming),
    ] {
        run("pool: {admission_seconds: 60}", async |sim| {
            let (_, user) = filled(&sim).await;
            let view = create(&user, &order("job")).await.unwrap();
            sandbox::stop(&user.fleet, &view.id).await.unwrap();
            sim.account().machine(&view.instance_id).guest.defect = Some(defect);
            fails(sandbox::resume(&user.fleet, &view.id, None).await, words);
            assert!(write(&user, &view, "more").await.is_err());
            assert_eq!(state(&user, &view).await, after);
        });
    }
}

#[test]
fn a_sandbox_whose_host_is_gone_is_lost_and_frees_its_slot_when_it_would_have_expired() {
    run(
        "pool: {warm: 1, max: 1}\nsandbox: {lifetime_minutes: 120}",
        async |sim| {
            let (_, user) = filled(&sim).await;
            let view = create(&user, &order("job")).await.unwrap();
            sandbox::stop(&user.fleet, &view.id).await.unwrap();
            sim.account()
                .force(PowerAction::Terminate, &view.instance_id);
            fails(
                sandbox::resume(&user.fleet, &view.id, None).await,
                "is lost",
            );
            wait(7000).await;
            assert_eq!(
                sandbox::list(&user.fleet).await.unwrap()[0].state,
                State::Lost
            );
            wait(400).await;
            let again = create(&user, &order("job")).await.unwrap();
            assert_eq!(
                (
                    again.state,
                    again.instance_id,
                    sim.account().labelled("ready").len()
                ),
                (State::Lost, view.instance_id, 1)
            );
        },
    );
}
