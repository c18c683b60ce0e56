# Checks that rest on the blast radius.
no-neighbours:
  title: No network path leads from one host to another
  severity: critical
  promise: no-neighbours
  scope: account
  modes: [fleet, selection]
  passes: Groups, network ACLs and routes let nothing from root on the host arrive at another host, or at the next one that the fleet would launch, by a private or a public address.
  why: Code that escapes its container can switch off the host's firewall. After that, only the VPC stands between it and other sandboxes.
  fix: Revoke the inbound rule that the finding names. Hosts that are reached through Systems Manager need none, and previews and the agent need only those from the manager's group.
  fix_elsewhere: Revoke the inbound rule that the finding names. Instances that are reached through Systems Manager need none.
  controls:
    Security Hub: [EC2.2]
    SOC 2 2017: [CC6.1]
    ISO 27001:2022: [A.8.20, A.8.22]
    NIST 800-53 r5: [AC-4, SC-7, SC-7(21)]

nothing-to-take:
  title: A sandbox finds no credentials worth taking
  severity: critical
  promise: nothing-to-take
  scope: account
  modes: [fleet, selection]
  passes: No container can get a token from instance metadata. The host's role, and that of Default Host Management, can only keep a channel to Systems Manager open, and can assume or pass no role.
  why: Whatever a host's role may do, code that escapes may do. AmazonSSMManagedInstanceCore, for one, reads every parameter in the account.
  fix: Require tokens with a hop limit of 1, keep containers off the host's network, and remove the statement that the finding names.
  controls:
    Security Hub: [EC2.8, IAM.1]
    SOC 2 2017: [CC6.1, CC6.3]
    ISO 27001:2022: [A.8.2, A.8.3]
    NIST 800-53 r5: [AC-3, AC-6]

blast-radius:
  title: A compromise reaches no more than the budget allows
  severity: critical
  scope: account
  modes: [fleet, selection]
  passes: From a container and as root on a host, no more other sandboxes are reached than `blast_radius.max_sandboxes`, there is no path of a kind in `blast_radius.forbid`, and a fleet has no kind of path that its design lacks, unless `blast_radius.allow` names it.
  why: A sandbox is reached through a shared kernel, over the network or through AWS's API. This check counts all three.
  fix: Run `onehost blast-radius`, which names what opens each path and what closes it.
  fix_elsewhere: Run `onehost blast-radius` with the same `--select`, which names what opens each path and what closes it.
  controls:
    SOC 2 2017: [CC6.1]
    ISO 27001:2022: [A.8.3, A.8.22]
    NIST 800-53 r5: [AC-4, AC-6, SC-7(21)]
