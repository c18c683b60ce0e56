use onehost_core::model::config::Pool;
use onehost_core::model::instance::Instance;
use onehost_core::model::instance::InstanceState::{Running, ShuttingDown, Stopped, Terminated};
use onehost_core::model::ledger::{Control, Host, HostState, Power, Slot, Stored};
use onehost_core::model::lifetime::{Lifetime, OnExpiry};
use onehost_core::pool::{self as decisions, Decision, Observation, Step, abandoned_builders};
use onehost_core::sandbox;

use crate::samples::{
    INSTANCE_STATES, SANDBOX, at, config, host, instance, reviewed, slot, target,
};

fn pool(warm: u32, max: u32) -> Pool {
    Pool {
        warm,
        max,
        ..Pool::default()
    }
}

fn step(
    pool: &Pool,
    slots: &[Stored<Slot>],
    instances: &[Instance],
    now: jiff::Timestamp,
) -> Decision {
    let scene = Observation {
        previews: None,
        agent_source: None,
        idle_limit: None,
        instances: instances.to_vec(),
        slots: slots.to_vec(),
        control: Stored::unwritten(Control::default()),
        review: reviewed(now),
        table: "table".into(),
        classes: vec![target(pool)],
        ownership: [].into(),
        host_subnets: ["subnet-1".to_owned()].into(),
        now,
    };
    decisions::step(pool, &scene)
}

fn lifetime() -> Lifetime {
    Lifetime {
        expires_at: at(60),
        on_expiry: OnExpiry::Stop,
    }
}

#[test]
fn never_reused_no_path_leads_from_an_owner_to_ready_or_to_another_owner() {
    let mut frontier: Vec<Host> = vec![
        host(0, HostState::Assigned),
        host(0, HostState::Quarantined),
        host(0, HostState::Retiring),
    ];
    // A record whose state alone was set back.
    frontier.push(Host {
        state: HostState::Admitting,
        ..host(0, HostState::Assigned)
    });
    while let Some(host) = frontier.pop() {
        assert_eq!(host.admitted("container".into(), &pool(1, 1), at(1)), None);
        assert_eq!(
            host.assigned(
                "sb-00000000000000000002".parse().unwrap(),
                lifetime(),
                at(1)
            ),
            None
        );
        assert_eq!(host.launched("i-00000009".parse().unwrap(), at(1)), None);
        frontier.extend(
            host.retiring("", at(1))
                .into_iter()
                .chain(host.quarantined("", at(1))),
        );
    }
}

#[test]
fn only_a_ready_host_can_be_claimed_and_every_write_of_the_claim_is_conditional() {
    for &state in HostState::ALL {
        let new = sandbox::NewSandbox {
            id: SANDBOX.parse().unwrap(),
            request: "key".parse().unwrap(),
            owner: None,
            warm: true,
            lifetime: lifetime(),
            command_key: onehost_core::model::ledger::CommandKey::from_random(0),
            address: None,
        };
        let puts = sandbox::claim(&slot(0, state), &new, at(1));
        let revisions =
            puts.map(|(puts, _)| puts.iter().map(|put| put.0.revision).collect::<Vec<_>>());
        assert_eq!(
            revisions,
            (state == HostState::Ready).then(|| vec![2, 1, 1, 1])
        );
    }
}

#[test]
fn launches_in_flight_and_strays_count_towards_the_target_and_the_cap() {
    let slots = [
        slot(0, HostState::Launching),
        slot(2, HostState::Assigned),
        slot(3, HostState::Retiring),
    ];
    let instances = [
        instance(2, Running, Some(SANDBOX)),
        instance(3, ShuttingDown, None),
        instance(9, Stopped, None),
    ];
    let launches = |warm, max| -> Vec<u32> {
        step(&pool(warm, max), &slots, &instances, at(1))
            .launches
            .iter()
            .map(|(slot, _)| slot.record.index)
            .collect()
    };
    assert_eq!(
        (
            launches(1, 50),
            launches(3, 50),
            launches(5, 5),
            launches(2, 2)
        ),
        (vec![], vec![1, 4], vec![1], vec![])
    );
}

/// Whatever EC2 says or fails to say, and however late it is.
#[test]
fn the_pool_never_terminates_a_host_that_may_hold_somebodys_data() {
    for ledger in [
        HostState::Admitting,
        HostState::Ready,
        HostState::Assigned,
        HostState::Quarantined,
    ] {
        for (seconds, owner) in [1, 100_000]
            .into_iter()
            .flat_map(|at| [None, Some(SANDBOX), Some("other")].map(|owner| (at, owner)))
        {
            let listings = INSTANCE_STATES
                .iter()
                .filter(|state| ![Terminated, ShuttingDown].contains(state))
                .map(|state| vec![instance(0, *state, owner)]);
            for instances in listings.chain([Vec::new()]) {
                let may_hold_data =
                    !ledger.is_blank() || (owner.is_some() && !instances.is_empty());
                let steps = step(&pool(0, 1), &[slot(0, ledger)], &instances, at(seconds)).steps;
                let harmless = steps.iter().all(|(_, step)| {
                    matches!(
                        step,
                        Step::Dispute(_)
                            | Step::RepairOwnerTag
                            | Step::TagQuarantine
                            | Step::SetDeadline(_)
                            | Step::Audit
                            | Step::Search
                            | Step::Switch(Power::Starting, _)
                    )
                });
                assert!(
                    harmless || !may_hold_data,
                    "{ledger}, {instances:?}: {steps:?}"
                );
            }
        }
    }
}

#[test]
fn each_host_gets_the_step_that_its_two_states_call_for() {
    let next = |ledger, ec2: Option<_>, seconds| {
        let instances: Vec<_> = ec2
            .map(|state| instance(0, state, None))
            .into_iter()
            .collect();
        step(&pool(0, 1), &[slot(0, ledger)], &instances, at(seconds))
            .steps
            .pop()
            .map(|(_, step)| step)
    };
    assert_eq!(
        [1, 11].map(|seconds| next(HostState::Launching, None, seconds)),
        [None, Some(Step::Relaunch)]
    );
    assert_eq!(
        next(HostState::Launching, Some(Running), 1),
        Some(Step::Record("i-00000000".parse().unwrap()))
    );
    assert_eq!(
        next(HostState::Admitting, None, 1),
        None,
        "EC2 may not list it yet"
    );
    assert!(matches!(
        next(HostState::Admitting, Some(Terminated), 1),
        Some(Step::Reject(_))
    ));
    assert_eq!(next(HostState::Assigned, None, 1), Some(Step::Search));
    assert!(matches!(
        next(HostState::Ready, Some(Running), 1),
        Some(Step::Retire(_))
    ));
    assert_eq!(
        next(HostState::Assigned, Some(Running), 1),
        Some(Step::RepairOwnerTag)
    );
    assert_eq!(
        next(HostState::Retiring, None, 1),
        Some(Step::Terminate),
        "not listed is not terminated"
    );
    assert_eq!(
        next(HostState::Retiring, Some(Terminated), 1),
        Some(Step::Release)
    );
}

#[test]
fn only_an_old_builder_counts_as_abandoned() {
    let builder = |index, owner| {
        let mut instance = instance(index, Running, owner);
        instance
            .tags
            .insert("onehost:name".into(), "builder".into());
        instance
    };
    let instances = [
        builder(0, None),
        builder(1, Some(SANDBOX)),
        instance(2, Running, None),
    ];
    let after = |hours: i64| abandoned_builders(&config(""), &instances, at(hours * 3600));
    assert_eq!((after(3), after(5)), (vec![], vec![&instances[0]]));
}

#[test]
fn only_an_audit_makes_a_started_host_usable() {
    for state in [HostState::Ready, HostState::Assigned] {
        let stopped = host(0, state).switched(Power::Off, None, at(1)).unwrap();
        let starting = stopped.switched(Power::Starting, None, at(2)).unwrap();
        for host in [&stopped, &starting] {
            assert_eq!(host.switched(Power::On, None, at(3)), None);
            assert_eq!(
                host.assigned(SANDBOX.parse().unwrap(), lifetime(), at(3)),
                None
            );
        }
        assert_eq!(
            [stopped, starting].map(|host| host.passed(&pool(1, 1), at(3)).power),
            [Power::Off, Power::On]
        );
    }
    assert_eq!(
        host(0, HostState::Quarantined).switched(Power::Starting, None, at(1)),
        None
    );
}

#[test]
fn other_preview_ports_replace_a_blank_host_and_leave_an_assigned_one() {
    let opening = onehost_core::model::config::PreviewIngress {
        source: "192.168.255.0/28".parse().unwrap(),
        ports: [3000].into(),
    };
    for (state, previews, outdated) in [
        (HostState::Ready, None, 0),
        (HostState::Ready, Some(opening.clone()), 1),
        (HostState::Assigned, Some(opening), 0),
    ] {
        let host = Host {
            launch: onehost_core::model::ledger::Launch {
                previews,
                ..host(0, state).launch
            },
            ..host(0, state)
        };
        let owner = (state == HostState::Assigned).then_some(SANDBOX);
        let decision = step(
            &pool(1, 3),
            &[slot(0, state).holding(Some(host))],
            &[instance(0, Running, owner)],
            at(1),
        );
        assert_eq!(decision.blank.outdated, outdated, "{state:?}");
        assert!(
            !decision
                .steps
                .iter()
                .any(|it| matches!(it.1, Step::Retire(_)))
        );
    }
}
