//! States made by editing a healthy host's facts: one sign at a time, and kinds of host that the lab lacks.

use serde_json::{Value, json};

use crate::{admitted, recorded, verdicts};

pub struct Host(pub Value);

impl Host {
    pub fn blank() -> Self {
        Self(recorded("blank"))
    }

    pub fn list(&mut self, part: &str) -> &mut Vec<Value> {
        let items = self.0.pointer_mut(&format!("{part}/ok/items"));
        items.unwrap().as_array_mut().unwrap()
    }

    pub fn container(&mut self) -> &mut Value {
        &mut self.list("/containers")[0]
    }

    fn mounts(&mut self) -> &mut Vec<Value> {
        self.list("/containers/ok/items/0/mounts")
    }

    fn mount(&mut self, target: &str) -> &mut Value {
        let mut mounts = self.mounts().iter_mut();
        mounts.find(|mount| mount["target"] == target).unwrap()
    }

    pub fn host_group(&mut self) -> Value {
        self.list("/processes")[0].clone()
    }

    pub fn sandbox_group(&mut self) -> &mut Value {
        let mut groups = self.list("/processes").iter_mut();
        groups.find(|group| group["inits"] != json!([])).unwrap()
    }

    pub fn add_group(&mut self, like: Value, changes: Value) {
        let group = changed(changed(like, json!({ "pid": 9000, "inits": [] })), changes);
        self.list("/processes").push(group);
    }

    fn verdicts(&self) -> [&'static str; 2] {
        verdicts(&self.0, &admitted())
    }
}

fn changed(mut value: Value, changes: Value) -> Value {
    let changes = changes.as_object().unwrap().clone();
    value.as_object_mut().unwrap().extend(changes);
    value
}

#[test]
fn a_standard_target_does_not_excuse_what_is_mounted_there() {
    let folder =
        |complete| json!({ "ok": { "kind": "folder", "special": [], "complete": complete } });
    for (target, changes, wanted) in [
        ("/", json!({ "device": "0:999" }), "fail"),
        ("/", json!({ "type": "btrfs" }), "unknown"),
        ("/sys", json!({ "writable": true }), "fail"),
        ("/proc/sys", json!({ "writable": true }), "fail"),
        ("/proc/acpi", json!({ "writable": true }), "fail"),
        ("/proc/kcore", json!({ "root": "/vda" }), "fail"),
        ("/sys/fs/cgroup", json!({ "root": "/" }), "fail"),
        ("/dev/null", json!({ "root": "/vda" }), "fail"),
        ("/dev/null", json!({ "device": "8:1" }), "fail"),
        ("/dev/shm", json!({ "root": "/part-of-another" }), "fail"),
        ("/usr/sbin/docker-init", json!({ "writable": true }), "fail"),
        (
            "/usr/sbin/docker-init",
            json!({ "exposes": folder(true) }),
            "fail",
        ),
        ("/etc/hosts", json!({ "writable": true }), "fail"),
        ("/etc/hosts", json!({ "propagation": ["shared:7"] }), "fail"),
        ("/etc/hosts", json!({ "type": "fuse.unheard-of" }), "fail"),
        ("/etc/hosts", json!({ "exposes": folder(false) }), "unknown"),
        (
            "/etc/hosts",
            json!({ "exposes": { "error": "hidden" } }),
            "unknown",
        ),
    ] {
        let mut host = Host::blank();
        *host.mount(target) = changed(host.mount(target).clone(), changes.clone());
        assert_eq!(host.verdicts(), ["pass", wanted], "{target}: {changes}");
    }
}

#[test]
fn a_filesystem_that_the_host_also_has_is_not_the_containers_own() {
    for target in [
        "/proc",
        "/dev",
        "/dev/pts",
        "/dev/mqueue",
        "/dev/shm",
        "/sys/firmware",
    ] {
        let mut host = Host::blank();
        let shared = changed(
            host.mount(target).clone(),
            json!({ "target": "/srv/shared" }),
        );
        host.list("/host_mounts").push(shared);
        assert_eq!(host.verdicts(), ["pass", "fail"], "{target}");
    }
}

#[test]
fn each_mask_is_needed_and_must_not_be_covered() {
    for target in [
        "/proc/sys",
        "/proc/sysrq-trigger",
        "/proc/kcore",
        "/sys/firmware",
    ] {
        let mut host = Host::blank();
        host.mounts().retain(|mount| mount["target"] != target);
        assert_eq!(host.verdicts(), ["pass", "fail"], "{target}");
    }
    let mut host = Host::blank();
    let second = changed(host.mount("/proc").clone(), json!({ "device": "0:999" }));
    host.mounts().push(second);
    assert_eq!(host.verdicts(), ["pass", "unknown"]);
}

#[test]
fn the_kernel_convicts_when_docker_says_nothing() {
    let hosts = Host::blank().host_group();
    for (field, value) in [
        ("pid_ns", hosts["pid_ns"].clone()),
        ("ipc_ns", hosts["ipc_ns"].clone()),
        ("capabilities", json!("0000000000200000")),
        ("capabilities", json!("8000000000000000")),
    ] {
        let mut host = Host::blank();
        host.sandbox_group()[field] = value;
        assert_eq!(host.verdicts(), ["pass", "fail"], "{field}");
    }
}

#[test]
fn docker_convicts_when_the_kernel_shows_nothing() {
    for (field, value) in [
        ("privileged", json!(true)),
        ("pid_mode", json!("host")),
        ("ipc_mode", json!("host")),
        ("added_capabilities", json!(["all"])),
    ] {
        let mut host = Host::blank();
        host.container()["settings"]["ok"][field] = value;
        assert_eq!(host.verdicts(), ["pass", "fail"], "{field}");
    }
    for kind in ["bind", "cluster"] {
        let mut host = Host::blank();
        let declared = host.container()["settings"]["ok"]["declared"].as_array_mut();
        let unmounted = json!({ "type": kind, "source": "/srv", "target": "/x", "writable": true });
        declared.unwrap().push(unmounted);
        assert_eq!(host.verdicts(), ["pass", "fail"], "{kind}");
    }
}

#[test]
fn a_service_on_the_hosts_root_may_have_only_the_namespaces_that_it_asks_for() {
    let service = "/system.slice/a.service";
    let asked = json!({ "unit": "a.service", "namespaces": ["mount", "net"], "mains": [] });
    let rootless = "/user.slice/user-1000.slice/user@1000.service/user.slice/docker-1.scope";
    for (changes, wanted) in [
        (
            json!({ "cgroup": service, "mount_ns": 1, "net_ns": 2 }),
            "pass",
        ),
        (json!({ "cgroup": service, "root": "1:1" }), "pass"),
        (json!({ "cgroup": service, "user_ns": 1 }), "fail"),
        (json!({ "cgroup": service, "uts_ns": 1 }), "fail"),
        (
            json!({ "cgroup": "/system.slice/b.service", "mount_ns": 1 }),
            "fail",
        ),
        (json!({ "cgroup": "/init.scope", "mount_ns": 1 }), "fail"),
        (
            json!({ "cgroup": service, "mount_ns": 1, "root": "1:1" }),
            "fail",
        ),
        (json!({ "cgroup": service, "pid_ns": 1 }), "fail"),
        (
            json!({ "cgroup": service, "user_ns": 1, "root": "1:1" }),
            "fail",
        ),
        (
            json!({ "cgroup": rootless, "mount_ns": 1, "user_ns": 2 }),
            "fail",
        ),
        (json!({ "cgroup": "/", "net_ns": 1 }), "fail"),
    ] {
        let mut host = Host::blank();
        let like = host.host_group();
        host.add_group(like, changes.clone());
        host.list("/services").push(asked.clone());
        assert_eq!(host.verdicts()[0], wanted, "{changes}");
    }

    let mut host = Host::blank();
    let like = host.host_group();
    host.add_group(like, json!({ "cgroup": service, "mount_ns": 1 }));
    host.0.as_object_mut().unwrap().remove("services");
    assert_eq!(host.verdicts()[0], "unknown");
}

#[test]
fn a_process_is_the_sandboxs_by_its_cgroup_or_its_mount_namespace() {
    let shim = "/system.slice/containerd.service";
    let hosts_users = Host::blank().host_group()["user_ns"].take();
    for (changes, wanted) in [
        (json!({ "cgroup": shim, "pid_ns": 1 }), ["fail", "unknown"]),
        (
            json!({ "pid_ns": 1, "mount_ns": 2, "user_ns": hosts_users }),
            ["fail", "unknown"],
        ),
        (json!({ "cgroup": shim }), ["pass", "unknown"]),
        (
            json!({ "cgroup": shim, "mount_ns": 1 }),
            ["fail", "unknown"],
        ),
        (
            json!({ "pid_ns": 1, "mount_ns": 2 }),
            ["unknown", "unknown"],
        ),
        (json!({ "mount_ns": 2 }), ["pass", "unknown"]),
    ] {
        let mut host = Host::blank();
        let like = host.sandbox_group().clone();
        host.add_group(like, changes.clone());
        assert_eq!(host.verdicts(), wanted, "{changes}");
    }
}

#[test]
fn borrowing_the_sandboxs_id_hides_nothing() {
    for part in ["/containerd", "/stores"] {
        let mut host = Host::blank();
        let twin = changed(host.list(part)[0].clone(), json!({ "store": "elsewhere" }));
        host.list(part).push(twin);
        assert_eq!(host.verdicts(), ["fail", "unknown"], "{part}");
    }
}
