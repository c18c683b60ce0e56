# Checks of whether the fleet is looked after.
no-drift:
  title: The account matches the fleet's configuration
  severity: high
  scope: schedule
  modes: [fleet]
  passes: '`onehost drift` finds no difference and no foreign resource, other than those in `drift.waivers`, and could read everything.'
  why: A change made behind onehost's back can open a path that no other check knows of.
  fix: Find out who made the change. Run `onehost apply` to undo it, or put it in the configuration. Remove a foreign resource yourself.
  controls:
    SOC 2 2017: [CC7.1, CC8.1]
    ISO 27001:2022: [A.8.9, A.8.32]
    NIST 800-53 r5: [CM-2, CM-3, CM-6]

manager-alive:
  title: A manager is running
  severity: high
  scope: schedule
  modes: [fleet]
  passes: A manager holds the ledger's lease and renewed it in the last five minutes.
  why: Without a manager nothing refills the pool, ends expired sandboxes, or quarantines a host that fails its audit.
  fix: Start `onehost pool run`, or read the logs of the installed manager and run `onehost pool install` again.
  controls:
    SOC 2 2017: [CC7.2]
    ISO 27001:2022: [A.8.16]
    NIST 800-53 r5: [CA-7]

pool-healthy:
  title: Nothing holds the pool back
  severity: high
  scope: schedule
  modes: [fleet]
  passes: No breaker is open, the ledger has lost no writes, no host is overdue, and the manager's last review is recent and found nothing that stops claims. Installed managers are as many as `manager.replicas`, and their release is still stored.
  why: In each of these states the pool has stopped doing part of its work, and waits for a person.
  fix: Do what the finding says. `onehost pool status` shows what concerns the pool itself.
  controls:
    SOC 2 2017: [A1.1]
    ISO 27001:2022: [A.8.16]
    NIST 800-53 r5: [CA-7]

no-expired-waivers:
  title: No waiver is past its date
  severity: medium
  scope: waivers
  modes: [fleet, selection, local]
  passes: Every waiver is within its date. It has findings only when one is not.
  why: A risk was accepted for a time, and nobody has looked at it since.
  fix: Remove the waiver, or review the risk and give it a new date.
  controls:
    SOC 2 2017: [CC4.2]
    ISO 27001:2022: [A.5.36]
    NIST 800-53 r5: [RA-7]
