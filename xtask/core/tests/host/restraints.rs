//! The checks of restraints and ports, on a healthy host's facts with one sign edited in or one part taken out.

use onehost_core::audit::Status;
use onehost_core::audit::checks::host::{Expected, container_image};
use serde_json::{Value, json};

use crate::edited::Host;
use crate::{admitted, objections, parse, recorded, with, without};

const CONTAINER: &str = "/containers/ok/items/0";

#[test]
fn docker_alone_can_convict() {
    for (field, value, check) in [
        (
            "no_new_privileges",
            json!("0"),
            "container-privileges: fail",
        ),
        ("seccomp", json!("unconfined"), "container-seccomp: fail"),
        ("seccomp", json!("SCMP_ACT_LOG"), "container-seccomp: fail"),
        (
            "seccomp",
            json!("SCMP_ACT_NOTIFY"),
            "container-seccomp: unknown",
        ),
        ("uts_mode", json!("host"), "container-namespaces: fail"),
        (
            "network_mode",
            json!("container:other"),
            "container-namespaces: fail",
        ),
        (
            "published",
            json!([{ "address": "", "port": "80/tcp" }]),
            "listening-ports: fail",
        ),
    ] {
        let pointer = format!("{CONTAINER}/settings/ok/requested/ok/{field}");
        let facts = with(&recorded("blank"), &pointer, value);
        assert_eq!(objections(&facts, &admitted()), [check], "{field}");
    }
}

#[test]
fn the_kernel_alone_can_convict() {
    let hosts = Host::blank().host_group();
    for (field, value, checks) in [
        (
            "no_new_privileges",
            json!("0"),
            &["container-privileges: fail"][..],
        ),
        (
            "no_new_privileges",
            json!(""),
            &["container-privileges: unknown"],
        ),
        ("seccomp", json!("0"), &["container-seccomp: fail"]),
        (
            "capabilities",
            json!("2000"),
            &["container-capabilities: fail"],
        ),
        (
            "uts_ns",
            hosts["uts_ns"].clone(),
            &["container-namespaces: fail"],
        ),
        (
            "net_ns",
            hosts["net_ns"].clone(),
            &["container-namespaces: fail", "host-firewall: fail"],
        ),
        (
            "user_ns",
            hosts["user_ns"].clone(),
            &["user-remapping: fail"],
        ),
    ] {
        let mut host = Host::blank();
        host.sandbox_group()[field] = value;
        assert_eq!(objections(&host.0, &admitted()), checks, "{field}");
    }
    for (field, value, check) in [
        ("lowest_user", 0, "user-remapping: fail"),
        ("lowest_group", 6, "user-remapping: fail"),
        ("memory", -1, "container-limits: fail"),
        ("processes", 4_194_304, "container-limits: fail"),
    ] {
        let mut host = Host::blank();
        host.container()["enforced"]["ok"][field] = json!(value);
        assert_eq!(objections(&host.0, &admitted()), [check], "{field}");
    }
}

#[test]
fn namespaces_that_a_sandbox_nests_are_not_held_against_it() {
    let mut host = Host::blank();
    let like = host.sandbox_group().clone();
    let nested = json!({ "user_ns": 1, "net_ns": 2, "uts_ns": 3, "ipc_ns": 4, "pid_ns": 5, "capabilities": "1ffffffffff" });
    host.add_group(like, nested);
    assert_eq!(objections(&host.0, &admitted()), [""; 0]);
}

#[test]
fn a_process_that_has_left_the_cgroup_leaves_the_limits_in_doubt() {
    let mut host = Host::blank();
    let like = host.sandbox_group().clone();
    host.add_group(like, json!({ "cgroup": "/" }));
    let objections = objections(&host.0, &admitted());
    assert!(
        objections.contains(&"container-limits: unknown".into()),
        "{objections:?}"
    );
}

#[test]
fn a_socket_is_excused_only_if_it_is_incidental_and_closed() {
    let resolver = "/system.slice/systemd-resolved.service";
    for (protocol, address, port, cgroup, passes) in [
        ("tcp", "::ffff:127.0.0.1", 80, "", [true, true]),
        ("udp", "fe80::1", 546, "", [true, true]),
        ("tcp", "0.0.0.0", 5355, resolver, [true, false]),
        ("udp", "::", 51_820, "", [true, false]),
        ("tcp", "0.0.0.0", 68, "", [false, false]),
        ("udp", "10.80.0.9", 53, "", [false, false]),
    ] {
        let socket =
            json!([{ "protocol": protocol, "address": address, "port": port, "cgroup": cgroup }]);
        let seen = ["blank", "firewall-flushed"].map(|case| {
            let facts = with(&recorded(case), "/listeners/ok/items", socket.clone());
            !objections(&facts, &admitted())
                .concat()
                .contains("listening-ports")
        });
        assert_eq!(seen, passes, "{socket}");
    }
}

#[test]
fn only_a_digest_or_an_id_pins_an_image() {
    let id = admitted().image.unwrap();
    for (reference, pinned) in [
        (&*id, true),
        (&id[7..19], true),
        (&format!("app:1@{id}"), true),
        ("app@sha256:latest", false),
        (&"a".repeat(12), false),
        ("", false),
    ] {
        let pointer = format!("{CONTAINER}/settings/ok/requested/ok/image");
        let facts = parse(&with(&recorded("blank"), &pointer, json!(reference)));
        let outcomes = container_image(&facts, &Expected::default());
        assert_eq!(
            matches!(&outcomes[..], [it] if it.status == Status::Pass),
            pinned,
            "{reference}"
        );
    }
    let unrecorded = Expected {
        image: None,
        ..admitted()
    };
    assert_eq!(
        objections(&recorded("blank"), &unrecorded),
        ["container-image: unknown"]
    );
}

#[test]
fn a_part_that_is_absent_or_unreadable_leaves_its_checks_unknown() {
    let blank = recorded("blank");
    let all_new = "container-privileges container-capabilities container-namespaces container-seccomp \
        container-limits user-remapping container-image host-firewall listening-ports";
    for (part, checks) in [
        ("/firewall", "host-firewall"),
        ("/listeners", "listening-ports"),
        ("/capacity", "container-limits"),
        ("/daemon/ok/defaults", "container-seccomp"),
        (&format!("{CONTAINER}/links"), "host-firewall"),
        (
            &format!("{CONTAINER}/enforced"),
            "container-limits user-remapping",
        ),
        (&format!("{CONTAINER}/settings/ok/requested"), all_new),
    ] {
        let wanted: Vec<_> = checks
            .split(' ')
            .map(|it| format!("{it}: unknown"))
            .collect();
        let denied: Value = with(&blank, part, json!({ "error": "denied" }));
        for facts in [denied, without(&blank, part)] {
            assert_eq!(objections(&facts, &admitted()), wanted, "{part}");
        }
    }
    let cut = with(&blank, "/listeners/ok/omitted", json!(1));
    assert_eq!(objections(&cut, &admitted()), ["listening-ports: unknown"]);
}

#[test]
fn a_clients_socket_behind_an_unread_firewall_is_unknown_and_no_failure() {
    let client = json!([{ "protocol": "udp", "address": "0.0.0.0", "port": 40000, "cgroup": "" }]);
    let facts = with(&recorded("blank"), "/listeners/ok/items", client);
    assert_eq!(objections(&facts, &admitted()), [""; 0]);
    let unread = with(&facts, "/firewall", json!({ "error": "nft timed out" }));
    assert_eq!(
        objections(&unread, &admitted()),
        ["host-firewall: unknown", "listening-ports: unknown"]
    );
}
