use std::collections::BTreeSet;
use std::time::Duration;

use futures::future::join_all;
use onehost_core::sandbox::State;
use onehost_engine::sandbox::{self, ClaimRequest};
use onehost_fake::{Call, Effect, Rule};
use onehost_simulation::run;

use crate::{create, fails, filled, order, state, wait, write};

#[test]
fn one_host_is_not_given_to_several_claims() {
    run("pool: {warm: 1, max: 1}", async |sim| {
        let (first, _) = filled(&sim).await;
        let managers = [
            first,
            sim.manager("second").await,
            sim.manager("third").await,
        ];
        wait(5).await;
        let orders: Vec<_> = (0..12)
            .map(|n| ClaimRequest {
                warm_only: true,
                ..order(&format!("claim-{n}"))
            })
            .collect();
        let replies = join_all(
            orders
                .iter()
                .zip(managers.iter().cycle())
                .map(|(order, manager)| manager.claim(order)),
        )
        .await;
        assert_eq!(replies.iter().flatten().flatten().count(), 1);
        assert_eq!(
            sim.account().ledger_writes("claim"),
            3,
            "each manager believed that it had the host"
        );
    });
}

#[test]
fn one_claim_is_not_given_two_hosts_after_a_stale_read() {
    run("pool: {warm: 2}", async |sim| {
        let (first, _) = filled(&sim).await;
        let second = sim.manager("second").await;
        wait(5).await;
        sim.inject(
            Rule::new("dynamodb:*", Effect::PauseBefore(Duration::from_secs(5)))
                .about("claim")
                .from("first")
                .times(1),
        );
        let order = order("job");
        let [late, prompt] =
            <[_; 2]>::try_from(join_all([first.claim(&order), second.claim(&order)]).await)
                .unwrap()
                .map(|reply| reply.unwrap().unwrap());
        assert_eq!(
            (late.id, sim.account().labelled("assigned")),
            (prompt.id, vec![prompt.instance_id])
        );
    });
}

#[test]
fn a_claim_whose_manager_dies_before_replying_is_found_by_its_retry() {
    run("pool: {warm: 2}", async |sim| {
        let (first, user) = filled(&sim).await;
        sim.inject(
            Rule::new("dynamodb:*", Effect::KillAfter)
                .about("claim")
                .from("first")
                .times(1),
        );
        assert!(first.claim(&order("job")).await.is_none());
        let retried = create(&user, &order("job")).await.unwrap();
        assert_eq!(sim.account().labelled("assigned"), [retried.instance_id]);
    });
}

#[test]
fn a_warm_claim_through_a_manager_is_one_request() {
    run("pool: {warm: 2}", async |sim| {
        let (first, _) = filled(&sim).await;
        let before = sim.account().calls.len();
        assert!(first.claim(&order("job")).await.unwrap().unwrap().warm);
        let account = sim.account();
        let subjects = Vec::from_iter(account.calls[before..].iter().map(|it| &it.subject));
        assert_eq!(subjects, ["claim"]);
    });
}

#[test]
fn simultaneous_cold_claims_each_get_a_host_within_the_cap() {
    run("pool: {warm: 0, max: 10}", async |sim| {
        let (first, _) = filled(&sim).await;
        fails(
            first
                .claim(&ClaimRequest {
                    warm_only: true,
                    ..order("hasty")
                })
                .await
                .unwrap(),
            "no host is ready",
        );
        assert_eq!(sim.account().count("ec2:RunInstances"), 0);
        let orders: Vec<_> = (0..12).map(|n| order(&format!("claim-{n}"))).collect();
        let replies = join_all(orders.iter().map(|order| first.claim(order))).await;
        let (given, refused): (Vec<_>, Vec<_>) =
            replies.into_iter().flatten().partition(Result::is_ok);
        let hosts: BTreeSet<_> = given
            .into_iter()
            .flatten()
            .filter(|view| !view.warm)
            .map(|view| view.instance_id)
            .collect();
        assert_eq!((hosts.len(), sim.account().machines.len()), (10, 10));
        refused
            .into_iter()
            .for_each(|reply| fails(reply, "pool.max is 10"));
    });
}

#[test]
fn a_host_claimed_between_the_idle_check_and_its_termination_is_kept() {
    run("pool: {warm: 1, max: 3}", async |sim| {
        let (_, user) = filled(&sim).await;
        let old = sim.account().labelled("ready").remove(0);
        // Once the canary has passed, the leader decides to retire the old host, and stands still.
        sim.inject(
            Rule::new("dynamodb:*", Effect::PauseBefore(Duration::from_secs(15)))
                .about("retire")
                .from("first")
                .times(1),
        );
        sim.account().promote(None);
        assert!(sim.within(600, |account| account.rules[0].is_spent()).await);
        create(&user, &order("gets-the-new-one")).await.unwrap();
        let sandbox = create(&user, &order("gets-the-old-one")).await.unwrap();
        wait(60).await;
        assert_eq!(
            (
                sandbox.instance_id == old,
                sim.account().ledger_writes("retire")
            ),
            (true, 1)
        );
        assert_eq!(state(&user, &sandbox).await, State::Running);
    });
}

#[test]
fn ctrl_c_during_create_leaks_no_host_at_any_moment() {
    for (managed, millis) in [false, true]
        .into_iter()
        .flat_map(|managed| [100, 400, 700, 1200, 2000, 20_000].map(|millis| (managed, millis)))
    {
        run("pool: {warm: 0}", async |sim| {
            if managed {
                filled(&sim).await;
            }
            let (user, interrupt) = (
                sim.process("user").await,
                tokio::time::sleep(Duration::from_millis(millis)),
            );
            fails(
                sandbox::create(&user.fleet, &order("job"), interrupt).await,
                "interrupted",
            );
            wait(if managed { 300 } else { 5 }).await;
            assert_eq!(sim.account().alive(), [], "after {millis} ms");
        });
    }
}

#[test]
fn a_used_host_does_not_return_to_service_when_its_termination_fails() {
    run("pool: {warm: 1, max: 3}", async |sim| {
        let (first, user) = filled(&sim).await;
        let used = create(&user, &order("first")).await.unwrap();
        write(&user, &used, "secret").await.unwrap();
        sim.inject(Rule::new(
            "ec2:TerminateInstances",
            Effect::error("OperationNotPermitted", "simulated", 400),
        ));
        sim.account().history.unwanted.insert(used.id.clone());
        fails(
            sandbox::delete(&user.fleet, &used.id, true).await,
            "OperationNotPermitted",
        );
        wait(1800).await;
        for request in ["second", "third"] {
            assert_ne!(
                first
                    .claim(&order(request))
                    .await
                    .unwrap()
                    .unwrap()
                    .instance_id,
                used.instance_id
            );
        }
        assert!(sim.account().is_alive(&used.instance_id));
        sim.account().rules.clear();
        sim.settle(600).await;
        assert!(!sim.account().is_alive(&used.instance_id));
    });
}

#[test]
fn a_command_waits_for_the_owner_tag_to_reach_systems_manager() {
    run("", async |sim| {
        let (_, user) = filled(&sim).await;
        let view = create(&user, &order("job")).await.unwrap();
        sim.inject(
            Rule::new(
                "ssm:SendCommand",
                Effect::error("AccessDeniedException", "simulated", 400),
            )
            .from("user")
            .times(5),
        );
        write(&user, &view, "file").await.unwrap();
    });
}

#[test]
fn a_claim_whose_clock_is_ahead_rejects_only_two_of_the_managers_hosts() {
    let settings = "pool: {warm: 1, max: 1, admission_seconds: 120}";
    run(settings, async |sim| {
        sim.account().timing.pending = Duration::from_secs(60);
        // With clocks six minutes apart, the manager looks dead to the user, and each new host late.
        sim.account().history.skew = jiff::SignedDuration::from_mins(5);
        loop {
            let manager = sim.manager("manager").await;
            if manager.process.skew.as_mins() <= -3 {
                break;
            }
            manager.process.kill();
        }
        let mut user = sim.process("user").await;
        while user.skew.as_mins() < 3 {
            user = sim.process("user").await;
        }
        // The manager is the first to fill the slot each time.
        let slow = Effect::PauseBefore(Duration::from_secs(3));
        sim.inject(Rule::new("dynamodb:TransactWriteItems", slow).from("user"));
        assert!(
            sim.within(30, |it| it.labelled("admitting").len() == 1)
                .await
        );

        let error = create(&user, &order("first")).await.unwrap_err();
        assert!(error.to_string().contains("was not admitted"), "{error}");
        let is_launch = |it: &&Call| it.action == "ec2:RunInstances";
        assert_eq!(sim.account().calls.iter().filter(is_launch).count(), 2);
    });
}
