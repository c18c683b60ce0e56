# Checks of what AWS says of the hosts and their surroundings.
imdsv2:
  title: Instance metadata needs a token that no container can get
  severity: high
  promise: nothing-to-take
  scope: account
  modes: [fleet, selection]
  passes: Tokens are required and the hop limit is 1, or metadata is off, on each instance and in each template version that is in use.
  why: With IMDSv1, or a hop limit above 1, only the host's firewall keeps the container from the host's credentials.
  fix: Run `onehost apply` to repair a template. For a host, find out who changed it, then require tokens with a hop limit of 1.
  fix_elsewhere: Require tokens with a hop limit of 1, on the instance and in its launch template.
  controls:
    Security Hub: [EC2.8, EC2.170]
    CIS AWS 5.0: ["5.7"]
    SOC 2 2017: [CC6.1]
    ISO 27001:2022: [A.8.3, A.8.9]
    NIST 800-53 r5: [AC-3, AC-6, CM-6]

no-public-address:
  title: No host has a public address
  severity: high
  scope: account
  modes: [fleet, selection]
  passes: No interface of a host has a public IPv4 or IPv6 address, and neither its subnet nor its template gives one out.
  why: With a public address, one wrong rule puts a host on the internet.
  fix: Release the address, and run `onehost apply` to repair the subnet or the template.
  fix_elsewhere: Release the address, and stop the subnet and the template from giving one out.
  controls:
    Security Hub: [EC2.9, EC2.15, EC2.25]
    SOC 2 2017: [CC6.6]
    ISO 27001:2022: [A.8.20]
    NIST 800-53 r5: [AC-4, SC-7]

security-groups:
  title: The hosts' security groups admit nothing but the manager
  severity: high
  promise: no-neighbours
  scope: account
  modes: [fleet, selection]
  passes: In a fleet, each host has one interface and the group that it was launched with, which lets out only what the configuration names, and admits nothing but the manager's group to `previews.ports` and, with `manager.direct`, to the agent's port. With either, that group holds only the installed managers, and admits nothing but the load balancer of `manager.endpoint`, whose own group admits only its `allow_cidrs`. In a selection, no rule admits a public address.
  why: Within a subnet, security groups are all that keeps one host from another.
  fix: Revoke the rule by its id, or run `onehost apply`. For a host that was given another group or interface, run `onehost host quarantine`.
  fix_elsewhere: Revoke the rule by its id, or narrow it to private addresses.
  controls:
    Security Hub: [EC2.53, EC2.54]
    CIS AWS 5.0: ["5.3", "5.4"]
    SOC 2 2017: [CC6.1, CC6.6]
    ISO 27001:2022: [A.8.20, A.8.22]
    NIST 800-53 r5: [AC-4, SC-7, SC-7(5)]

default-security-group:
  title: The VPC's default security group has no rule
  severity: medium
  promise: no-neighbours
  scope: account
  modes: [fleet, selection]
  passes: The default group of each VPC that holds a host has no inbound and no outbound rule.
  why: Whatever is launched with no group gets this one, whose members can reach each other unless its rules are removed.
  fix: Revoke its rules, or run `onehost apply`.
  fix_elsewhere: Revoke its rules.
  controls:
    Security Hub: [EC2.2]
    CIS AWS 5.0: ["5.5"]
    SOC 2 2017: [CC6.1, CC6.6]
    ISO 27001:2022: [A.8.20, A.8.22]
    NIST 800-53 r5: [SC-7, SC-7(5)]

routes:
  title: The hosts' subnets lead only where the configuration says
  severity: high
  scope: account
  modes: [fleet]
  passes: Each route is local, leads through a NAT gateway to a range that the configuration opens, leads to a private range that overlaps `network.allow_cidrs`, or with previews or `manager.direct` leads to the manager's range through the fleet's own peering. With that peering, any other peering must lead to `network.allow_cidrs`.
  why: A route to a gateway, a peering or an endpoint is a way out that only the security group then closes.
  fix: Run `onehost apply`, and remove the peering, gateway or endpoint that the route led to.
  controls:
    SOC 2 2017: [CC6.6]
    ISO 27001:2022: [A.8.20, A.8.22]
    NIST 800-53 r5: [AC-4, SC-7]

endpoints:
  title: The VPC's endpoints serve only this account's agents and transfers
  severity: high
  promise: nothing-to-take
  scope: account
  modes: [fleet]
  passes: The VPC has no endpoint but those of Systems Manager and, without the internet, of S3, and their policies allow no more than onehost's. GuardDuty's passes if it is in no group that hosts may send to.
  why: An open endpoint takes a stranger's credentials, so data can leave through it with no route to the internet.
  fix: Delete an endpoint that is not the fleet's. Run `onehost apply` to repair a policy.
  controls:
    SOC 2 2017: [CC6.6, CC6.7]
    ISO 27001:2022: [A.8.12, A.8.20]
    NIST 800-53 r5: [AC-4, SC-7]

egress-proxy:
  title: The egress proxy is the fleet's own, and allows only the listed names
  severity: high
  promise: nothing-to-take
  scope: account
  modes: [fleet]
  passes: The proxies' stored list has no name that `network.allow_domains` lacks. Their VPC holds only them and their load balancer, which admits only hosts, and no proxy has a route to a host. The check is left out for a fleet that has no proxy.
  why: Every sandbox may send to the proxy's addresses, so whatever answers there decides what sandboxes reach.
  fix: Run `onehost apply`, and remove whatever else is in the proxies' VPC.
  controls:
    SOC 2 2017: [CC6.6, CC6.7]
    ISO 27001:2022: [A.8.20, A.8.23]
    NIST 800-53 r5: [AC-4, SC-7, SC-7(5)]

flow-logs:
  title: The VPC's traffic is logged
  severity: medium
  scope: account
  modes: [fleet, selection]
  passes: Flow logs of the whole VPC record accepted and rejected traffic, and EC2 reports no trouble delivering them.
  why: After an escape, they are the only record of where a host went that the host could not edit.
  fix: Run `onehost apply`. If delivery fails, check its role and its log group.
  fix_elsewhere: Create a flow log of all traffic. If delivery fails, check its role and its log group.
  controls:
    Security Hub: [EC2.6]
    CIS AWS 5.0: ["3.7"]
    SOC 2 2017: [CC7.2]
    ISO 27001:2022: [A.8.15, A.8.16]
    NIST 800-53 r5: [AU-12, SI-4]

no-interception:
  title: Nothing redirects or copies the hosts' traffic
  severity: high
  scope: account
  modes: [fleet]
  passes: The VPC's DHCP options name no server but AWS's own, it has no Resolver rule but those that AWS gives every VPC, and no interface in it is mirrored.
  why: Whoever answers the hosts' queries, or gets a copy of their packets, sees what sandboxes do and can mislead them.
  fix: Find out who added it. Associate the default DHCP options, or remove the rule's association or the session. Waive one that is meant.
  controls:
    SOC 2 2017: [CC6.7]
    ISO 27001:2022: [A.8.12, A.8.20]
    NIST 800-53 r5: [AC-4]

encrypted-disks:
  title: Every host's disks are encrypted
  severity: medium
  scope: account
  modes: [fleet, selection]
  passes: Each attached volume is encrypted, and each template in use asks for that itself, whatever the account's default is. A selection's template may name no disk.
  why: A sandbox's files outlive its host on the disk, and in any snapshot of it.
  fix: Run `onehost apply` to repair a template. A volume cannot be encrypted in place, so replace the host.
  fix_elsewhere: Ask for encryption in the launch template. A volume cannot be encrypted in place, so replace the instance.
  controls:
    Security Hub: [EC2.3, EC2.181]
    SOC 2 2017: [CC6.1]
    ISO 27001:2022: [A.8.24]
    NIST 800-53 r5: [SC-28, SC-28(1)]

nothing-shared:
  title: No image, snapshot, disk or interface is shared
  severity: critical
  scope: account
  modes: [fleet, selection]
  passes: No other account can launch the hosts' images or restore snapshots of those or of present and former hosts' volumes, and no volume can be attached to a second instance. A fleet's host has exactly the volume and the interface that it was launched with, and runs the account's own image; a selection's images from other accounts are left out.
  why: Whoever can restore a disk can read all that is on it, and two hosts with one disk are one host.
  fix: Remove the launch permission or the create-volume permission, and assume that a copy was made. For a host with another disk, interface or image, run `onehost host quarantine`, and find out who attached it.
  fix_elsewhere: Remove the launch permission or the create-volume permission, and assume that a copy was made. Give each instance volumes of its own.
  controls:
    SOC 2 2017: [CC6.1]
    ISO 27001:2022: [A.8.3]
    NIST 800-53 r5: [AC-3, SC-4]

private-stores:
  title: The ledger and the bucket are open to nobody else
  severity: critical
  promise: never-reused
  scope: account
  modes: [fleet]
  passes: The ledger has no resource policy that allows anything, and no stream, replica or expiry. The bucket's policy and access list grant nothing, and it is not replicated.
  why: Whoever can write the ledger can give a host to a second owner, and whoever can reach the bucket sees the size of each transfer, and can spoil it.
  fix: Save the policy or the setting, find out who made it, and then remove it. Assume that what it exposed was read.
  controls:
    SOC 2 2017: [CC6.1]
    ISO 27001:2022: [A.8.3]
    NIST 800-53 r5: [AC-3, AC-6]

no-promotion:
  title: No host has been imaged
  severity: high
  promise: no-promotion
  scope: account
  modes: [fleet]
  passes: This account has no image that was made from a host or from any sandbox's former host, and no snapshot or volume that was made from the disk of a present or former host.
  why: Such a copy holds one sandbox's data, and whatever is launched from it runs what that sandbox wrote.
  fix: Find out who made the copy, and take the hosts out of any backup plan. Waive a copy for as long as an investigation needs it, and remove any other.
  controls:
    SOC 2 2017: [CC6.7]
    ISO 27001:2022: [A.8.12]
    NIST 800-53 r5: [SC-4]

image-age:
  title: The host image is recent
  severity: medium
  scope: account
  modes: [fleet, selection]
  passes: The image that a fleet launches is no older than `audit.max_image_days`. In a selection, each instance's image is at most 30 days old.
  why: Hosts are never patched, so their kernel is as old as their image, and the kernel is what contains a sandbox.
  fix: Run `onehost image build --promote`, and schedule that.
  fix_elsewhere: Replace the instances with ones from a newer image.
  controls:
    SOC 2 2017: [CC7.1]
    ISO 27001:2022: [A.8.8]
    NIST 800-53 r5: [SI-2]

user-data:
  title: Each host has the fleet's user data
  severity: critical
  promise: blank-until-assigned
  scope: account
  modes: [fleet]
  passes: The user data that EC2 holds for a host is the fleet's, or that of the template version which the ledger recorded for its launch.
  why: User data runs as root, and no IAM condition keeps a launch from replacing it.
  fix: Treat the host as compromised. Run `onehost host quarantine`, which keeps the disk and the evidence, and find out from CloudTrail who called RunInstances or ModifyInstanceAttribute.
  controls:
    SOC 2 2017: [CC6.8, CC7.1]
    ISO 27001:2022: [A.8.9]
    NIST 800-53 r5: [CM-2, SI-7]

documents:
  title: The fleet's documents are onehost's own
  severity: critical
  promise: no-promotion
  scope: account
  modes: [fleet]
  passes: The default version of each Run Command document is word for word this onehost's, and is shared with nobody.
  why: Whoever may send a document runs its text as root on hosts.
  fix: If onehost was upgraded, run `onehost apply`. If not, first save the version and find out who made it, since `apply` deletes it.
  controls:
    Security Hub: [SSM.4]
    SOC 2 2017: [CC6.8, CC7.1]
    ISO 27001:2022: [A.8.9]
    NIST 800-53 r5: [CM-2, SI-7]

role-policies:
  title: Roles may do no more than they need
  severity: critical
  promise: nothing-to-take
  scope: account
  modes: [fleet, selection]
  passes: In a fleet, no policy or trust policy of its roles adds an allowance or drops a denial, and each host has the hosts' role. In a selection, no instance's role is allowed `*`, `service:*` or all but some actions.
  why: Whatever a host's role may do, code that escapes its container may do.
  fix: Find out who changed the role, then run `onehost apply`. For a host that has another role, run `onehost host quarantine`.
  fix_elsewhere: Name in the policy only the actions that the instances need.
  controls:
    Security Hub: [IAM.1, IAM.21]
    CIS AWS 5.0: ["1.15"]
    SOC 2 2017: [CC6.1, CC6.3]
    ISO 27001:2022: [A.5.18, A.8.2]
    NIST 800-53 r5: [AC-6]

default-host-management:
  title: Default Host Management gives hosts no second role
  severity: high
  promise: nothing-to-take
  scope: account
  modes: [fleet, selection]
  passes: Systems Manager's Default Host Management is off in the region.
  why: It hands its own role to any instance that asks, whatever that instance's profile allows.
  fix: Switch it off in Fleet Manager's settings, or give the fleet an account of its own.
  fix_elsewhere: Switch it off in Fleet Manager's settings, or give the instances an account of their own.
  controls:
    SOC 2 2017: [CC6.3]
    ISO 27001:2022: [A.8.2, A.8.9]
    NIST 800-53 r5: [AC-6, CM-6]

who-can-get-in:
  title: Only trusted principals can get at hosts or the ledger
  severity: high
  scope: account
  modes: [fleet, selection]
  passes: The users and roles that have one of the ways in of `policies/actions.yaml` are listed. None is a host's own role or can be assumed by anybody, and each is the fleet's, is linked to a service of AWS's, or is in `audit.trusted_principals`. Without that list, a role fails if it trusts an account that is not known to be in the organisation, and the others keep the check from passing.
  why: Every other check describes what these principals have left as it is.
  fix: Take the permission away, deny it with the organisation policy that `onehost generate` writes, or add the principal to `audit.trusted_principals`.
  fix_elsewhere: Take the permission away, or narrow the role's trust policy. Waive a role that is meant to be so.
  controls:
    SOC 2 2017: [CC6.1, CC6.3]
    ISO 27001:2022: [A.5.15, A.5.18, A.8.2]
    NIST 800-53 r5: [AC-3, AC-6]

no-foreign-access:
  title: Nobody else has run a command or opened a session on a host
  severity: critical
  promise: blank-until-assigned
  scope: account
  modes: [fleet]
  passes: Neither Systems Manager nor the ledger remembers a session on a host, a builder or the installed manager, or any command but onehost's own documents, with each `exec` signed by its sandbox's key. It is unknown for a command whose key the ledger has lost. A sandbox's former host counts for `audit.history_hours`.
  why: Either one is root on the host, which can read the sandbox's files and forge all that the host says from then on.
  fix: Treat the host as compromised. Run `onehost host quarantine`, which keeps the disk and the evidence, and find out from CloudTrail who it was. If it was meant, waive that document or principal. Keep account-wide associations away from the fleet.
  controls:
    SOC 2 2017: [CC7.2]
    ISO 27001:2022: [A.8.2, A.8.16]
    NIST 800-53 r5: [AC-17(1), SI-4]
