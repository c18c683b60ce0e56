//! The opening for previews, and the signed links that root on a host is sent.

use onehost_core::audit::Seen;
use onehost_core::audit::Status::{Pass, Unknown};
use onehost_core::audit::blast::{self, Path, Radius};
use onehost_core::audit::survey::Interface;
use onehost_core::model::checks::PathKind;
use onehost_core::provision::resource::Direction::Ingress;

use crate::samples::config;
use crate::scene::*;

const MANAGER: &str = "<security-group/manager>";
const COVERING: &str = "network: {allow_cidrs: [192.168.0.0/16]}";

fn previews(ports: &str) -> String {
    format!("manager: {{enabled: true, direct: false}}\npreviews: {{ports: [{ports}]}}\n")
}

fn of_kind(paths: &[Path], kind: PathKind) -> Vec<&Path> {
    paths.iter().filter(|it| it.kind == kind).collect()
}

fn opened(paths: &[Path]) -> String {
    let paths = of_kind(paths, PathKind::Preview).into_iter();
    paths.map(|it| it.traffic.to_string()).collect()
}

fn with_manager(settings: &str) -> Scene {
    let mut scene = Scene::new(&(previews("3000, 8080") + settings), 3);
    value(&mut scene.survey().interfaces).push(Interface {
        id: "eni-manager".into(),
        vpc: "<vpc/manager>".into(),
        subnet: "<subnet/manager>".into(),
        instance: Some("i-000000aa".parse().unwrap()),
        groups: vec![MANAGER.into()],
        addresses: vec!["192.168.255.5".into()],
        public_addresses: vec!["198.51.100.5".into()],
        ..Interface::default()
    });
    scene
}

#[test]
fn no_neighbours_previews_open_their_ports_and_nothing_else() {
    for settings in ["", "network: {egress: internet, zones: 3}", COVERING] {
        let without = Scene::new(settings, 3).radius();
        let design = Radius::of(&blast::design(&config(
            &(previews("3000, 8080") + settings),
        )));
        for with in [design, with_manager(settings).radius()] {
            assert_eq!((with.verdict, with.host_root.sandboxes), (Pass, 0));
            for (with, without) in [
                (&with.container, &without.container),
                (&with.host_root, &without.host_root),
            ] {
                assert_eq!(kinds(&with.paths), kinds(&without.paths) + " preview");
                assert_eq!(opened(&with.paths), "tcp/3000, tcp/8080");
            }
        }
    }
}

#[test]
fn the_opening_is_read_from_the_account_and_not_from_the_file() {
    let mut scene = with_manager("");
    scene
        .ssh_in("192.168.255.5/32")
        .add_rule(HOSTS, rule(Ingress, "udp", Some((53, 53)), MANAGER));
    assert_eq!(
        opened(&scene.radius().host_root.paths),
        "tcp/22, tcp/3000, tcp/8080, udp/53"
    );
    value(&mut scene.survey().peerings).clear();
    assert_eq!(opened(&scene.radius().host_root.paths), "");
    scene.survey().manager_link = Some(Seen::default());
    assert_eq!(scene.radius().verdict, Unknown);
}

#[test]
fn only_its_own_group_keeps_the_manager_from_a_host_that_may_send_to_its_range() {
    let reached = |scene: &Scene| -> Vec<String> {
        let paths = scene.radius().host_root.paths;
        let manager = "192.168.255.5".parse::<std::net::IpAddr>().unwrap();
        assert!(
            !paths
                .iter()
                .flat_map(|it| &it.ranges)
                .any(|it| it.contains(&manager))
        );
        of_kind(&paths, PathKind::Instance)
            .iter()
            .map(ToString::to_string)
            .collect()
    };
    let mut scene = with_manager(COVERING);
    assert_eq!(reached(&scene), [""; 0]);
    scene.add_rule(MANAGER, rule(Ingress, "tcp", Some((22, 22)), HOSTS));
    assert_eq!(
        reached(&scene),
        ["instances that are not hosts: i-000000aa, by tcp/22"]
    );
}

#[test]
fn a_new_port_widens_and_the_budget_can_forbid_them_all() {
    let widened = |before, after| {
        let widening = blast::widening(&config(&previews(before)), &config(&previews(after)));
        [kinds(&widening.container), kinds(&widening.host_root)]
    };
    assert_eq!(widened("", "3000"), ["preview"; 2]);
    assert_eq!(widened("3000", "3000, 3001"), ["preview"; 2]);
    assert_eq!(widened("3000, 3001", "3001"), [""; 2]);
    let forbidden = config(&(previews("3000") + "blast_radius: {forbid: [preview]}"));
    assert!(Radius::of(&blast::design(&forbidden)).excesses[0].contains("forbids preview"));
}

#[test]
fn a_signed_link_is_for_root_alone() {
    let radius = Scene::new("", 1).radius();
    assert_eq!(
        of_kind(&radius.container.paths, PathKind::SignedLink).len(),
        0
    );
    let links = of_kind(&radius.host_root.paths, PathKind::SignedLink);
    assert!(
        links.len() == 1 && links[0].to.contains("-us-east-1/sandboxes/*"),
        "{links:?}"
    );
}
