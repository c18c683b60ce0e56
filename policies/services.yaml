# The services that an organisation runs in its accounts: how each shows itself, and how to keep it off a fleet.
#
# `signs` are patterns for the names of documents, tags, groups, roles and policies. Anybody can copy most of them, so
# they only explain a failure, and never turn one into a pass. `linked_role` shows `doctor` that the service is on.
- name: GuardDuty
  linked_role: AWSServiceRoleForAmazonGuardDuty
  signs: [AmazonGuardDuty-*, GuardDutyManaged*, GuardDutyScanId, "*.guardduty-data", "*.guardduty-data-fips"]
  does: Runtime Monitoring installs an agent on each host, and Malware Protection snapshots disks
  exempt: 'add `GuardDutyManaged: "false"` and `GuardDutyExcluded: "true"` to `tags`'

- name: Inspector
  linked_role: AWSServiceRoleForAmazonInspector2
  signs: [AmazonInspector2-*, AmazonInspector-*, InspectorScan]
  does: EC2 scanning runs its documents on each host, or snapshots its disk
  exempt: 'add `InspectorEc2Exclusion: "true"` to `tags`, and waive any of its documents that still runs'

- name: Quick Setup
  linked_role: AWSServiceRoleForSSMQuickSetup
  signs:
    - "*QuickSetup*"
    - QSConfigId-*
    - AWS-GatherSoftwareInventory
    - AWS-RunPatchBaseline*
    - AWS-UpdateSSMAgent
    - "*/AmazonSSMManagedInstanceCore"
    - "*/AmazonSSMPatchAssociation"
  does: Its configurations run documents on each host, widen the hosts' role and turn on Default Host Management
  exempt: target its configurations by a tag that the hosts lack, or leave this account out of them

- name: Firewall Manager
  linked_role: AWSServiceRoleForFMS
  signs: [FMManaged*]
  does: A common security group policy adds its groups to each host
  exempt: exclude resources with the tag `onehost:fleet` from the policy's scope

- name: Control Tower
  linked_role: AWSServiceRoleForAWSControlTower
  signs: ["*/aws-controltower-*", "*/AWSControlTower*"]
  does: Its roles let the organisation's audit account act as an administrator here
  exempt: add those roles to `audit.trusted_principals`

- name: AWS Backup
  linked_role: AWSServiceRoleForBackup
  signs: ["aws:backup:*"]
  does: A backup plan copies the disk of each host that it selects
  exempt: exclude resources with the tag `onehost:fleet` from the plan's selection

- name: Data Lifecycle Manager
  signs: ["aws:dlm:*"]
  does: A default policy copies every disk
  exempt: exclude the tag `onehost:fleet` from the policy
