# Checks that hold the fleet's ledger against EC2.
never-reused:
  title: No host has had two owners
  severity: critical
  promise: never-reused
  scope: account
  modes: [fleet]
  passes: The host's slot, its assignment, its owner tag and its own record name the same owner, or none; and its sandbox has no other host.
  why: A host that had an earlier owner may hold that owner's data, or code that the owner left behind.
  fix: Give the host no work. Find out who changed the ledger or the owner tag, then terminate the instance.
