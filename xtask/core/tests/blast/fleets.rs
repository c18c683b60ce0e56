//! Whole fleets: as generated, in motion, with gaps, and against a budget.

use onehost_core::audit::blast::{self, Radius};
use onehost_core::audit::{self, Seen, Status};
use onehost_core::model::checks::Check;
use onehost_core::model::instance::InstanceState;
use onehost_core::model::ledger::{HostState, Power};

use crate::samples::{self, config};
use crate::scene::*;

const INTERNET: &str = "network: {egress: internet}\n";

/// The worst status of `no-neighbours`, `nothing-to-take` and `blast-radius`. A deferral is no objection.
fn checks(scene: &Scene) -> [Status; 3] {
    let findings = audit::judge(&scene.0).findings;
    [
        Check::NoNeighbours,
        Check::NothingToTake,
        Check::BlastRadius,
    ]
    .map(|check| {
        let own = findings
            .iter()
            .filter(|it| it.check == check && it.status != Status::Deferred);
        own.map(|it| it.status).min().unwrap()
    })
}

#[test]
fn no_neighbours_and_nothing_to_take_in_a_generated_fleet() {
    for (settings, container, root) in [
        ("", "dns", "endpoint dns metadata agent signed-link"),
        (
            "access: {host_credentials: strict}\nmanager: {enabled: true}",
            "dns",
            "endpoint dns metadata agent signed-link manager",
        ),
        (
            INTERNET,
            "internet open-resolver",
            "internet endpoint metadata agent signed-link open-resolver",
        ),
    ] {
        let live = Scene::new(settings, 3);
        assert_eq!(checks(&live), [Status::Pass; 3]);
        for radius in [Radius::of(&blast::design(&config(settings))), live.radius()] {
            assert_eq!(
                (radius.container.sandboxes, radius.host_root.sandboxes),
                (0, 0)
            );
            assert_eq!(
                [
                    kinds(&radius.container.paths),
                    kinds(&radius.host_root.paths)
                ],
                [container, root]
            );
            assert_eq!(radius.verdict, Status::Pass);
        }
    }
}

#[test]
fn a_fleet_in_motion_or_unexamined_raises_no_alarm() {
    assert_eq!(checks(&Scene::new("", 0)), [Status::Pass; 3]);
    let mut scene = Scene::new("", 5);
    for (index, state, listed) in [
        (0, HostState::Ready, InstanceState::Stopped),
        (1, HostState::Admitting, InstanceState::Pending),
        (2, HostState::Retiring, InstanceState::ShuttingDown),
        (3, HostState::Launching, InstanceState::Pending),
    ] {
        scene.instance(index).state = listed;
        scene.0.hosts[index].records = Seen::Value(vec![samples::host(index as u32, state)]);
        scene.0.hosts[index].probe = Seen::default();
    }
    value(&mut scene.0.hosts[0].records)[0].power = Power::Off;
    scene.0.hosts[3].instance = Seen::Value(None);
    value(&mut scene.survey().interfaces).drain(1..4);
    assert_eq!(checks(&scene), [Status::Pass; 3]);

    scene.0.hosts[4].probe = Seen::default();
    assert_eq!(
        checks(&scene),
        [Status::Pass, Status::Unknown, Status::Unknown]
    );
    scene.0.cloud_only = true;
    assert_eq!(checks(&scene), [Status::Pass; 3]);
    assert_eq!(kinds(&scene.radius().container.paths), "endpoint? dns dns?");
}

#[test]
fn an_open_group_is_found_before_there_is_a_second_host() {
    for hosts in [0, 1] {
        let mut scene = Scene::new("", hosts);
        scene.out(HOSTS).ssh_in(HOSTS);
        assert_eq!(scene.radius().host_root.sandboxes, 1);
        assert_eq!(checks(&scene), [Status::Fail, Status::Pass, Status::Fail]);
    }
    let mut scene = Scene::new("", 0);
    scene.grant(allow("ssm:GetParameter", "*"));
    assert_eq!(checks(&scene), [Status::Pass, Status::Fail, Status::Fail]);
}

#[test]
fn a_container_on_the_hosts_network_takes_the_role() {
    let mut scene = Scene::new("", 1);
    scene.probe("shared-namespaces");
    assert!(kinds(&scene.radius().container.paths).contains("metadata agent"));
    assert_eq!(checks(&scene)[1], Status::Fail);
}

#[test]
fn unknown_is_not_pass_for_any_part_of_the_survey() {
    let whole = Scene::new("", 3);
    for (part, reached) in [
        ("vpcs", 0),
        ("subnets", 0),
        ("route_tables", 0),
        ("network_acls", 0),
        ("groups", 0),
        ("rules", 2),
        ("interfaces", 0),
        ("endpoints", 0),
        ("peerings", 0),
        ("resolvers", 0),
        ("volumes", 0),
        ("directory", 2),
        ("default_host_role", 2),
    ] {
        let mut survey = serde_json::json!(whole.0.survey);
        survey.as_object_mut().unwrap().remove(part).unwrap();
        let mut scene = whole.clone();
        scene.0.survey = serde_json::from_value(survey).unwrap();
        let radius = scene.radius();
        assert_eq!(
            (radius.verdict, radius.host_root.sandboxes),
            (Status::Unknown, reached),
            "{part}"
        );
        assert!(!checks(&scene).contains(&Status::Fail), "{part}");
    }
    let mut scene = whole.clone();
    scene.out(HOSTS).ssh_in("pl-unread");
    assert!(kinds(&scene.radius().host_root.paths).starts_with("neighbour! "));
    assert_eq!(
        checks(&scene),
        [Status::Unknown, Status::Pass, Status::Unknown]
    );
    let mut scene = whole;
    scene
        .role()
        .inline
        .insert("odd".into(), "not a policy".into());
    assert_eq!(
        checks(&scene),
        [Status::Pass, Status::Unknown, Status::Unknown]
    );
}

#[test]
fn the_budget_counts_sandboxes_and_forbids_kinds() {
    for (most, verdict) in [(1, Status::Fail), (2, Status::Pass)] {
        let mut scene = Scene::new(&format!("blast_radius: {{max_sandboxes: {most}}}"), 3);
        assert_eq!(scene.out(HOSTS).ssh_in(HOSTS).radius().verdict, verdict);
    }
    let forbid = "blast_radius: {forbid: [Internet]}\n";
    let objections = |settings: &str| audit::judge_design(&blast::design(&config(settings)));
    assert_eq!(objections(forbid), []);
    assert!(
        objections(&format!("{forbid}{INTERNET}"))[0]
            .message
            .contains("forbids internet")
    );
}

#[test]
fn a_failure_hides_no_gap_and_keeps_the_id_of_the_pass() {
    let of = |scene: &Scene, check| -> Vec<_> {
        let findings = audit::judge(&scene.0).findings.into_iter();
        let own = findings.filter(|it| it.check == check && it.resource != "i-00000001");
        own.map(|it| (it.status, it.id)).collect()
    };
    let mut scene = Scene::new("", 2);
    let checks = [Check::BlastRadius, Check::NothingToTake];
    let passed = checks.map(|check| of(&scene, check));
    scene.grant(allow("ssm:SendCommand", "*"));
    for (check, passed) in checks.into_iter().zip(passed) {
        let failed = passed.into_iter().map(|(_, id)| (Status::Fail, id));
        assert_eq!(of(&scene, check), Vec::from_iter(failed), "{check}");
    }
    scene.survey().resolvers.clear();
    let statuses = of(&scene, Check::BlastRadius).into_iter().map(|it| it.0);
    assert_eq!(Vec::from_iter(statuses), [Status::Fail, Status::Unknown]);
}

#[test]
fn only_what_is_new_widens() {
    let allowing = |ranges: &str| config(&format!("network: {{allow_cidrs: [{ranges}]}}"));
    let (closed, open) = (config(""), config(INTERNET));
    assert_eq!(
        kinds(&blast::widening(&closed, &open).container),
        "internet open-resolver"
    );
    assert_eq!(
        kinds(&blast::widening(&closed, &allowing("10.9.0.0/24")).host_root),
        "private-network?"
    );
    let one = allowing("203.0.113.0/24");
    let wider = blast::widening(&one, &allowing("203.0.113.0/24, 198.51.100.0/24"));
    assert_eq!(
        wider.container[0].ranges,
        ["198.51.100.0/24".parse().unwrap()]
    );
    for (before, after) in [
        (&open, &closed),
        (&open, &one),
        (&closed, &config("network: {zones: 3}")),
    ] {
        assert_eq!(blast::widening(before, after), Default::default());
    }
}

/// The work and the output grow with the cohorts, and only sorting hosts into them grows with the hosts.
#[test]
fn alike_hosts_are_worked_out_once() {
    let [few, many] = [4, 2000].map(|hosts| {
        let mut scene = Scene::new("", hosts);
        scene.0.cloud_only = true;
        scene.out(HOSTS).ssh_in(HOSTS).radius()
    });
    assert_eq!(many.host_root.sandboxes, 1999);
    assert_eq!(
        (many.exposures.len(), many.host_root.paths.len()),
        (few.exposures.len(), few.host_root.paths.len())
    );
}

#[test]
fn harmless_states_of_real_guests_open_nothing() {
    for case in ["busy", "harmless-network", "debian-13/blank"] {
        let mut scene = Scene::new("", 1);
        assert_eq!(checks(scene.probe(case)), [Status::Pass; 3], "{case}");
        assert_eq!(kinds(&scene.radius().container.paths), "dns", "{case}");
    }
}

#[test]
fn a_privileged_container_reaches_what_root_does() {
    let mut scene = Scene::new("", 1);
    scene.probe("privileged");
    assert!(kinds(&scene.radius().container.paths).contains("metadata agent"));
}

#[test]
fn an_interface_in_another_vpc_is_a_gap() {
    let mut scene = Scene::new("", 1);
    scene.instance(0).interfaces = vec!["eni-0".into()];
    assert_eq!(scene.radius().verdict, Status::Pass);
    scene.instance(0).interfaces.push("eni-elsewhere".into());
    assert_eq!(scene.radius().verdict, Status::Unknown);
}
