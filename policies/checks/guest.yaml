# Checks of what a host says of itself.
one-container:
  title: A host holds exactly one container, the expected one
  severity: critical
  promise: one-container
  scope: guest
  modes: [fleet, selection, local]
  passes: Docker lists one running container, the one that the host was admitted with, and no runtime or process belongs to another.
  why: A second container shares the sandbox's kernel, so one escape would reach both.
  fix: Find out who started it, then delete the sandbox, which terminates the host.

no-writable-host-mounts:
  title: No container can write to a path of its host
  severity: critical
  promise: no-writable-host-mounts
  scope: guest
  modes: [fleet, selection, local]
  passes: Every mount in the kernel's table for the container is its own or harmless, and it has no device, privilege or namespace that leads to the host's files.
  why: Code that can write to a path of its host can usually become root there.
  fix: Treat the host as compromised. Find out who made the mount, then delete the sandbox, which terminates the host.
  controls:
    CIS Docker 1.6.0: ["5.6", "5.18", "5.20", "5.32"]
