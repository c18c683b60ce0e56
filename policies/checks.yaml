# The catalogue of checks: what a report says beneath a finding that did not pass.
one-container:
  why: A second container shares the sandbox's kernel, so one escape would reach both.
  fix: Find out who started it, then delete the sandbox, which terminates the host.

no-writable-host-mounts:
  why: Code that can write to a path of its host can usually become root there.
  fix: Treat the host as compromised. Find out who made the mount, then delete the sandbox, which terminates the host.

never-reused:
  why: A host that had an earlier owner may hold that owner's data, or code that the owner left behind.
  fix: Give the host no work. Find out who changed the ledger or the owner tag, then terminate the instance.

imdsv2:
  why: With IMDSv1, or a hop limit above 1, only the host's firewall keeps the container from the host's credentials.
  fix: Run `onehost apply` to repair a template. Delete the sandbox of an instance, or terminate the instance if it is blank.
