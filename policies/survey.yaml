# What the reader and the auditor need besides read.yaml, to see what surrounds the hosts. Nothing here changes anything.
- why: Copies of the hosts' disks, deleted disks that can be restored, and who has opened a session on a host. Listings take no resource.
  Sid: ListCopiesAndSessions
  Effect: Allow
  Action: [ec2:DescribeSnapshots, ec2:ListVolumesInRecycleBin, ssm:DescribeSessions]
  Resource: "*"
  Condition:
    StringEquals:
      aws:RequestedRegion: <region>

- why: Whom an image or a snapshot is shared with. A copy of a host has none of the fleet's tags to go by.
  Sid: ReadSharing
  Effect: Allow
  Action: [ec2:DescribeImageAttribute, ec2:DescribeSnapshotAttribute]
  Resource: ["arn:<partition>:ec2:<region>::image/*", "arn:<partition>:ec2:<region>::snapshot/*"]

- why: The ranges behind a rule or a route. The list may be AWS's own, or another account's.
  Sid: ReadPrefixLists
  Effect: Allow
  Action: ec2:GetManagedPrefixListEntries
  Resource: arn:<partition>:ec2:<region>:*:prefix-list/*

- why: The user data of the fleet's instances, and of no others, whose user data may hold secrets.
  Sid: ReadUserData
  Effect: Allow
  Action: ec2:DescribeInstanceAttribute
  Resource: <ec2>:instance/*
  Condition:
    StringEquals:
      aws:ResourceTag/onehost:fleet: <fleet>

- why: >-
    Every user and role in the account with its policies, to list who else can get in, and the organisation's
    management account, which they may trust. These actions take no resource.
  Sid: ListPrincipals
  Effect: Allow
  Action: [iam:GetAccountAuthorizationDetails, organizations:DescribeOrganization]
  Resource: "*"

- why: A managed policy that the listing left out.
  Sid: ReadPolicies
  Effect: Allow
  Action: [iam:GetPolicy, iam:GetPolicyVersion]
  Resource: arn:<partition>:iam::*:policy/*

- why: Default Host Management gives every instance a second role.
  Sid: ReadDefaultHostManagement
  Effect: Allow
  Action: ssm:GetServiceSetting
  Resource: arn:<partition>:ssm:<region>:<account>:servicesetting/ssm/managed-instance/default-ec2-instance-management-role

- why: Whether the ledger and the bucket are open to others, or are copied anywhere.
  Sid: ReadAttachments
  Effect: Allow
  Action:
    - dynamodb:DescribeKinesisStreamingDestination
    - dynamodb:DescribeTimeToLive
    - dynamodb:GetResourcePolicy
    - s3:GetBucketAcl
    - s3:GetReplicationConfiguration
  Resource: [<table/ledger>, <bucket/transfer>]
