# Checks of what a host says of itself.
one-container:
  title: A host holds exactly one container, the expected one
  severity: critical
  promise: one-container
  scope: guest
  modes: [fleet, selection, local]
  passes: Docker lists one running container, the one that the host was admitted with, and no runtime or process belongs to another. A service has only the namespaces that its unit asks for.
  why: A second container shares the sandbox's kernel, so one escape would reach both.
  fix: Run `onehost host quarantine`, which keeps the disk and the evidence, and find out who started it.
  fix_elsewhere: Find out who started it, and give each container a machine of its own.
  controls:
    SOC 2 2017: [CC6.1, CC6.8]
    ISO 27001:2022: [A.8.9, A.8.19]
    NIST 800-53 r5: [CM-7, SC-39]

no-writable-host-mounts:
  title: No container can write to a path of its host
  severity: critical
  promise: no-writable-host-mounts
  scope: guest
  modes: [fleet, selection, local]
  passes: Every mount in the kernel's table for the container is its own or harmless, every file that its processes hold is on those or is anonymous, and it has no device, privilege or namespace that leads to the host's files.
  why: Code that can write to a path of its host can usually become root there.
  fix: Treat the host as compromised. Run `onehost host quarantine`, which keeps the disk and the evidence, and find out who made the mount or passed the file.
  fix_elsewhere: Find out who made the mount or passed the file, and make the container again without it. If nobody meant it, treat the machine as compromised and keep its disk.
  controls:
    CIS Docker 1.6.0: ["5.6", "5.18", "5.20", "5.32"]
    SOC 2 2017: [CC6.1]
    ISO 27001:2022: [A.8.3, A.8.9]
    NIST 800-53 r5: [AC-6, SC-39]

container-privileges:
  title: No container is privileged, or can gain privileges
  severity: high
  scope: guest
  modes: [fleet, selection, local]
  passes: No container is privileged or turns no-new-privileges off, and the kernel has that flag on each of its processes.
  why: A privileged container is root on its host, and without the flag any setuid program in the image is a way up.
  fix: Run `onehost host quarantine`, which keeps the disk and the evidence, and find out who changed it.
  fix_elsewhere: Make the container again without `--privileged`, and with `--security-opt no-new-privileges`.
  controls:
    CIS Docker 1.6.0: ["5.5", "5.26"]
    SOC 2 2017: [CC6.1]
    ISO 27001:2022: [A.8.2, A.8.9]
    NIST 800-53 r5: [AC-6, CM-6]

container-capabilities:
  title: No container has more capabilities than it was meant to
  severity: high
  scope: guest
  modes: [fleet, selection, local]
  passes: No process of a container can get a capability beyond a sandbox's seven or, on a host that onehost did not build, beyond Docker's defaults.
  why: Each capability opens more of the kernel to the container's code, and several lead straight out.
  fix: Run `onehost host quarantine`, which keeps the disk and the evidence, and find out who changed it or ran `docker exec --privileged`.
  fix_elsewhere: Make the container again without `--cap-add`.
  controls:
    CIS Docker 1.6.0: ["5.4"]
    SOC 2 2017: [CC6.1]
    ISO 27001:2022: [A.8.2, A.8.9]
    NIST 800-53 r5: [AC-6, CM-7]

container-namespaces:
  title: No container shares a namespace with the host or another container
  severity: high
  scope: guest
  modes: [fleet, selection, local]
  passes: No process of a container is in the host's PID, IPC, network, UTS or mount namespace, and no two containers have one in common.
  why: Through a shared namespace a container sees the processes, the memory or the network of whoever else is in it.
  fix: Run `onehost host quarantine`, which keeps the disk and the evidence, and find out who changed it.
  fix_elsewhere: Make the container again without `host` or `container:` in `--pid`, `--ipc`, `--network` and `--uts`.
  controls:
    CIS Docker 1.6.0: ["5.10", "5.16", "5.17", "5.21"]
    SOC 2 2017: [CC6.1]
    ISO 27001:2022: [A.8.9]
    NIST 800-53 r5: [SC-4, SC-39]

container-seccomp:
  title: Every container's system calls are filtered
  severity: high
  scope: guest
  modes: [fleet, selection, local]
  passes: The kernel has a seccomp filter on each process of a container, and its profile is Docker's own or refuses what it does not list.
  why: Most escapes through the kernel need a system call that Docker's profile refuses.
  fix: Run `onehost host quarantine`, which keeps the disk and the evidence, and find out who changed it.
  fix_elsewhere: Remove the `seccomp` option from the container and `seccomp-profile` from the daemon, and make the container again.
  controls:
    CIS Docker 1.6.0: ["5.22"]
    SOC 2 2017: [CC6.1]
    ISO 27001:2022: [A.8.9]
    NIST 800-53 r5: [CM-6, CM-7]

container-limits:
  title: Every container's memory and processes are limited
  severity: medium
  scope: guest
  modes: [fleet, selection, local]
  passes: The container's cgroup, or one above it, limits both to less than the host has.
  why: A container that takes all of either can silence its host's agent, and so the audit.
  fix: Run `onehost host quarantine`, which keeps the disk and the evidence, and find out who lifted them.
  fix_elsewhere: Set both with `docker update --memory --pids-limit`.
  controls:
    CIS Docker 1.6.0: ["5.11", "5.29"]
    SOC 2 2017: [A1.1]
    ISO 27001:2022: [A.8.6]
    NIST 800-53 r5: [SC-6]

user-remapping:
  title: Root in a container is an ordinary user on the host
  severity: high
  scope: guest
  modes: [fleet, selection, local]
  passes: No process of a container is in the host's user namespace, and the container's own maps no user or group of the host below 1000.
  why: Without remapping, code that gets out of its container is already the host's root.
  fix: Run `onehost host quarantine`, which keeps the disk and the evidence, and find out who changed it.
  fix_elsewhere: Set `userns-remap` in the daemon's settings, and make the container again without `--userns host`.
  controls:
    CIS Docker 1.6.0: ["2.9", "5.31"]
    SOC 2 2017: [CC6.1]
    ISO 27001:2022: [A.8.2, A.8.9]
    NIST 800-53 r5: [AC-6, SC-39]

container-image:
  title: Every container runs a pinned image
  severity: medium
  scope: guest
  modes: [fleet, selection, local]
  passes: The container's image has the id that the host's image was built with or, on a host that onehost did not build, was named by digest or id.
  why: A tag can be moved, so it does not say which code runs.
  fix: Run `onehost host quarantine`, which keeps the disk and the evidence, and find out who replaced it.
  fix_elsewhere: Make the container again from `NAME@sha256:DIGEST`.
  controls:
    SOC 2 2017: [CC6.8]
    ISO 27001:2022: [A.8.9, A.8.19]
    NIST 800-53 r5: [CM-2, SI-7]

host-firewall:
  title: The loaded firewall closes the host, metadata and a private range to the container
  severity: critical
  promise: nothing-to-take
  scope: guest
  modes: [fleet]
  passes: >-
    Every container is on Docker's default bridge alone. The rules in the kernel are certain to drop what it sends to the host,
    to link-local addresses but for DNS, over IPv6 and to a private range of at least 256 addresses. They let in no new TCP or UDP from the network but DHCP and,
    on a host that was launched with `manager.direct`, TCP 9467 from the manager's range.
    The only way in to the container, and the only change of a packet's destination, is for the `previews.ports` that the host was launched with, from the manager's range, to which the container can then only reply.
  why: The firewall keeps a container from its host's services and credentials, and from the fleet's endpoints, which security groups leave open to the host.
  fix: Run `onehost host quarantine`, which keeps the disk and the evidence, and find out who changed the rules or the container's network. If every host fails, look at `image.host_steps`.
  controls:
    SOC 2 2017: [CC6.1, CC6.6]
    ISO 27001:2022: [A.8.20, A.8.22]
    NIST 800-53 r5: [AC-4, SC-7, SC-7(12)]

listening-ports:
  title: Nothing on the host but its agent listens to the network
  severity: medium
  scope: guest
  modes: [fleet, selection, local]
  passes: >-
    The host's sockets are on loopback or are DHCP's, and no container publishes a port beyond loopback. Those of UDP clients and of
    systemd-resolved pass where the loaded firewall closes them. On a host that was launched with `manager.direct`, so does TCP 9467 in the agent's own unit.
  why: A listener is one mistake in a firewall away from a container or a neighbour.
  fix: Run `onehost host quarantine`, which keeps the disk and the evidence, and find out who started it. If every host fails, look at `image.host_steps`.
  fix_elsewhere: Stop the service, or bind it to loopback.
  controls:
    SOC 2 2017: [CC6.6]
    ISO 27001:2022: [A.8.9, A.8.20]
    NIST 800-53 r5: [CM-7]
