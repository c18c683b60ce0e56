//! What the image promises of a container and its host. The scripts in `tests/guests/scripts` print what happens.

use std::fs;

use onehost_core::provision::documents::DocumentKind;
use serde_json::Value;

use crate::harness::{Run, Site, eventually, items, repository, text};

const CONTAINER: &str = "\
uid: 0
uid on the host: 1000000
capabilities: 00000000000000fb
make a device: Operation not permitted
change root: Operation not permitted
raw socket: Operation not permitted
uid of a setuid program: 65534
keyctl: Operation not permitted
user namespace: Operation not permitted
io_uring: Operation not permitted
SCTP: Protocol not supported
a module on demand: Protocol not supported
core dumps: Operation not permitted
write /etc/hosts: Permission denied
write /etc/hostname: Permission denied
write /etc/resolv.conf: Permission denied
write /proc/sys/kernel/hostname: Permission denied
write /sys/fs/cgroup/pids.max: Permission denied
";
const TOOLS: &str = "apt: installed\npip: installed\nnpm: installed\n";
const HOST: &str = "\
SSH server installed: /usr/sbin/sshd
start it: refused
its keys: 0
ports open beyond loopback: 0
the registry: inactive
settings not in force: 0
a kernel address, to root: 0000000000000000 T _text
kernel log, to a user: refused
BPF map, to a user: refused
load sctp, as root: refused
the module that the sandbox asked for exists: done
power-off after 48 hours: inactive
power-off at the deadline: active
root: xfs, with Python 3.9
";
const FIREWALL: &str = "\
rule: meta nfproto ipv6 goto refuse
rule: ip daddr 169.254.169.253 meta l4proto { tcp, udp } th dport 53 accept
rule: ip daddr @link_local goto refuse
rule: ip daddr @manager ct state established ct direction reply accept
rule: ip daddr @manager goto refuse
rule: ip daddr @fleet goto refuse
rule: oifname \"docker0\" drop
rule: accept
link_local: { 169.254.0.0/16 }
fleet: { 10.80.0.0/16 }
manager: { 192.168.255.0/24 }
preview_ports: { 28080, 28081 }
the internet: reached
a private range that is not the fleet's: reached
an endpoint: Connection refused
an endpoint, without the rule: reached
an endpoint, from the host: reached
metadata: Connection refused
metadata, from the host: reached
metadata, without the rule: reached
IPv6 metadata: Connection refused
IPv6 metadata, without the rule: reached
the host's own address: Connection refused
the host on IPv6: Connection refused
the host's bridge: Connection refused
the host's bridge, without the rule: reached
the host, from outside: no answer
the container, from outside: no answer
a preview: reached
a preview, from the next range: no answer
another port, from the manager: no answer
the container's own address, from the manager: no answer
the manager: Connection refused
the manager, without the rule: reached
a preview, with previews off: no answer
the host, from outside, with no firewall: reached
the container, from outside, with no firewall: reached
";
const LIMITS: &str = "\
memory: ended by signal 9
shared memory: No space left on device
shared memory, to the last block: No space left on device
inodes: No space left on device
bytes: No space left on device
bytes, to the last block: No space left on device
";
const LEFT_TO_THE_HOST: &str = "\
forks were refused: yes
a GiB of disk is free: yes
inodes are free: yes
the log was rotated: yes
the log is small: yes
the container's own limit was what killed: yes
";
const NO_FIREWALL: &str = "\
the sandbox's service: refused
Docker's service: refused
with broken rules: 0 running
with sound rules: 1 running
";
const POWER_OFF: &str = "bash /usr/local/lib/onehost/power-off-if-abandoned.sh";
const TWO_DAYS: u64 = 48 * 3600;

pub struct Owned<'a> {
    pub site: &'a Site,
    pub sandbox: &'a str,
    pub host: &'a str,
}

impl Owned<'_> {
    #[track_caller]
    fn output(&self, line: &str, script: &str) -> String {
        let output = self.site.command(line).arg(script).output().unwrap();
        Run::of(line, output).exits(0).stdout
    }

    #[track_caller]
    pub fn inside(&self, script: &str) -> String {
        let line = format!("sandbox exec {} --timeout 600 -- sh -ec", self.sandbox);
        self.output(&line, script)
    }

    #[track_caller]
    pub fn as_root(&self, script: &str) -> String {
        self.output(&format!("lab exec {} -- bash -ec", self.host), script)
    }

    pub fn it_is_confined(&self) {
        assert_eq!(self.inside(&script("container.sh")), CONTAINER);
        assert_eq!(self.as_root(&script("host.sh")), HOST);
        assert_eq!(self.as_root(&script("firewall.py")), FIREWALL);
    }

    pub fn it_can_install_packages(&self) {
        assert_eq!(self.inside(&script("tools.sh")), TOOLS);
    }

    /// Leaves the sandbox with a full disk, busy with it, and forking without end.
    pub fn it_cannot_exhaust_its_host(&self) {
        assert_eq!(self.inside(&script("exhaust.py")), LIMITS);
        self.inside(&script("starve.sh"));
        assert_eq!(self.as_root(&script("exhausted.sh")), LEFT_TO_THE_HOST);
        self.passes_the_audit();
    }

    /// The audit arrives before the container is back.
    pub fn ending_its_container_is_no_failure(&self) {
        let started = || self.as_root("docker inspect -f {{.State.StartedAt}} sandbox");
        let before = started();
        self.inside("(sleep 1; kill 1) >/dev/null 2>&1 &");
        self.as_root("docker wait sandbox");
        self.passes_the_audit();
        assert_ne!(started(), before);
    }

    /// The other host may be in any state.
    fn passes_the_audit(&self) {
        let report = self.site.run("--format json audit").json();
        let own: Vec<&Value> = items(&report["findings"])
            .filter(|finding| finding["resource"] == self.host)
            .collect();
        assert!(
            own.iter().any(|it| it["check"] == "one-container"),
            "{report:#}"
        );
        let others: Vec<_> = own.iter().filter(|it| it["status"] != "pass").collect();
        assert!(others.is_empty(), "{others:#?}");
    }

    pub fn no_container_starts_without_the_firewall(&self) {
        assert_eq!(self.as_root(&script("no-firewall.sh")), NO_FIREWALL);
    }

    pub fn tend_puts_writes_on_the_disk(&self) {
        self.as_root("echo 360000 >/proc/sys/vm/dirty_writeback_centisecs; sync");
        let is_in_memory_only = || {
            let blocks = "filefrag -v $(</var/lib/onehost/container.layer)/diff/workspace/fresh";
            self.as_root(blocks).contains("delalloc")
        };
        // The kernel may write a file out whenever it likes, so one is made until it has not.
        eventually("a write is in memory only", || {
            self.inside("rm -f /workspace/fresh; echo unsaved >>/workspace/fresh");
            is_in_memory_only()
        });
        self.tend(0);
        assert!(!is_in_memory_only());
        self.as_root("echo 500 >/proc/sys/vm/dirty_writeback_centisecs");
    }

    /// A time namespace stands for the wait: in it the host booted two days ago, and a little more.
    pub fn tend_and_exec_put_off_the_power_off(&self) {
        self.as_root("systemctl start onehost-abandoned.service");
        let calls: [&dyn Fn(); 2] = [&|| self.tend(0), &|| drop(self.inside("true"))];
        for call in calls {
            let uptime = self.as_root("rm /run/onehost-tended; cut -d. -f1 /proc/uptime");
            let ahead = TWO_DAYS - uptime.trim().parse::<u64>().unwrap();
            call();
            let check = format!("unshare --time --boottime {ahead} --fork {POWER_OFF}");
            assert_eq!(self.as_root(&check), "");
        }
    }

    /// A deadline only moves later, so the host first forgets its own.
    pub fn it_powers_off_at_its_deadline(&self) {
        self.as_root("rm /run/onehost-deadline");
        self.tend(1);
        await_stop(self.site, self.host);
    }

    fn tend(&self, deadline: u64) {
        let document = DocumentKind::Tend.content();
        let lines = items(&document["mainSteps"][0]["inputs"]["runCommand"]);
        let script: String = lines.map(|line| text(line) + "\n").collect();
        let script = script.replace("{{ deadline }}", &deadline.to_string());
        let script = script.replace("{{ hold }}", "no");
        self.as_root(&format!(
            "export AWS_SSM_INSTANCE_ID={}\n{script}",
            self.host
        ));
    }
}

fn await_stop(site: &Site, host: &str) {
    eventually("the host has stopped", || site.state_of(host) == "stopped");
}

/// A time namespace stands for the wait.
pub fn an_abandoned_blank_host_powers_off(site: &Site, host: &str) {
    let timer = "systemctl show --value --property NextElapseUSecMonotonic onehost-abandoned.timer";
    assert_eq!(
        site.ok(&format!("lab exec {host} -- {timer}")).stdout,
        "2d\n"
    );
    site.ok(&format!(
        "lab exec {host} -- systemd-run --on-active=2 --timer-property=AccuracySec=1 \
         unshare --time --boottime {TWO_DAYS} --fork {POWER_OFF}"
    ));
    await_stop(site, host);
}

/// A command that runs a file of `tests/guests/scripts`.
pub fn script(name: &str) -> String {
    let text = fs::read_to_string(repository().join("tests/guests/scripts").join(name)).unwrap();
    let interpreter = if name.ends_with(".py") {
        "python3"
    } else {
        "bash"
    };
    format!("{interpreter} -c {}", shlex::try_quote(&text).unwrap())
}
