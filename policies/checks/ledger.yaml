# Checks that hold the fleet's ledger against EC2.
never-reused:
  title: No host has had two owners
  severity: critical
  promise: never-reused
  scope: account
  modes: [fleet]
  passes: The host's slot, its assignment, its owner tag and its own record name the same owner, or none; and its sandbox has no other host.
  why: A host that had an earlier owner may hold that owner's data, or code that the owner left behind.
  fix: Run `onehost host quarantine`, which keeps the disk and the evidence, and find out who changed the ledger or the owner tag.
  controls:
    SOC 2 2017: [CC6.1]
    ISO 27001:2022: [A.8.3]
    NIST 800-53 r5: [SC-4, SI-14]

ledger-complete:
  title: The fleet's VPC and its ledger hold the same instances
  severity: high
  promise: never-reused
  scope: account
  modes: [fleet]
  passes: Every instance in the VPC or with the fleet's tag is in the ledger once, and every host in the ledger stands in the VPC, on the image that it was launched from.
  why: Nothing says who has used an instance that the ledger does not hold, or what it is doing among the hosts.
  fix: Find out who launched or terminated it. Stop a stranger, and keep its disk until you know. For a host that is gone, run `onehost pool run`.
  controls:
    SOC 2 2017: [CC6.1, CC7.1]
    ISO 27001:2022: [A.5.9]
    NIST 800-53 r5: [CM-8, CM-8(3)]

tags-agree:
  title: Each host's tags say what the ledger does
  severity: high
  promise: never-reused
  scope: account
  modes: [fleet]
  passes: A host has the fleet's tag, is named `host`, and has an owner tag exactly if the ledger gives it to that sandbox.
  why: IAM decides by these tags who may command a host, and the owner tag is what shows a claim that the ledger has lost.
  fix: Find out who changed the tag. `onehost pool run` restores a missing owner tag; restore the others by hand.
  controls:
    SOC 2 2017: [CC6.1]
    ISO 27001:2022: [A.5.9]
    NIST 800-53 r5: [CM-8]

hosts-end-on-time:
  title: Each host stops or goes when it should
  severity: high
  scope: account
  modes: [fleet]
  passes: No host is still there 15 minutes after it was retired, or running 15 minutes after it was to stop, and no sandbox has outlived its lifetime by 30 minutes.
  why: A host that outlives its sandbox goes on running that sandbox's code, and nobody is looking after it.
  fix: Turn off the instance's stop or termination protection, and find out who turned it on. Run `onehost pool run`, and `onehost pool resume` if the pool is paused.
  controls:
    SOC 2 2017: [CC6.1]
    ISO 27001:2022: [A.5.9]
    NIST 800-53 r5: [SI-14]

no-leftovers:
  title: A host takes its disk and its interface with it
  severity: high
  promise: never-reused
  scope: account
  modes: [fleet]
  passes: Each host's volume and interface are set to be deleted with it, and none that the ledger or the fleet's tag knows is detached or attached to anything else. No host's disk is in the Recycle Bin.
  why: A disk that outlives its host holds a sandbox's files, and can be attached to another.
  fix: Turn DeleteOnTermination on again. Find out who kept or moved the disk, and waive it for as long as an investigation needs it. Exclude the tag `onehost:fleet` from any Recycle Bin rule for volumes.
  controls:
    SOC 2 2017: [C1.2]
    ISO 27001:2022: [A.8.10]
    NIST 800-53 r5: [SC-4, SI-14]
