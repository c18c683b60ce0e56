# About the evidence itself. These have findings only when something is wrong, and those are always `unknown`.
fleet-reached:
  title: The fleet could be reached
  severity: high
  scope: collection
  modes: [fleet]
  passes: With `--fleets`, onehost could sign in to the fleet's account and read its configuration. It has a finding only when it could not.
  why: Nothing is known of a fleet that could not be reached, so the other fleets' passes say nothing about it.
  fix: Check the fleet's entry in the file of `--fleets`, and that its role trusts you.
  controls:
    SOC 2 2017: [CC4.1]
    ISO 27001:2022: [A.8.16]
    NIST 800-53 r5: [CA-7]

evidence-consistent:
  title: A saved file does not contradict itself
  severity: high
  scope: collection
  modes: [fleet, selection, local]
  passes: The account, the region, the dates and the list of hosts in an evidence file agree with what AWS said elsewhere in it. It has findings only when they do not.
  why: Anybody can edit a file that is not signed and compute its digest again. This catches a careless edit, and only a signature catches a careful one.
  fix: Ask for signed evidence and judge it with `--key`, or collect it yourself.
  controls:
    SOC 2 2017: [CC2.1]
    ISO 27001:2022: [A.5.33]
    NIST 800-53 r5: [AU-9]
