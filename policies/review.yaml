# What the manager reads for its review of the account, besides what launch.yaml lets it. Nothing here changes anything.
- why: >-
    The hosts' network and disks, any copy of those, and other people's commands and sessions. Listings take no
    resource, and a copy or a shared list has none of the fleet's tags to go by.
  Sid: ReviewRegion
  Effect: Allow
  Action:
    - ec2:DescribeImageAttribute
    - ec2:DescribeNetworkAcls
    - ec2:DescribeNetworkInterfaces
    - ec2:DescribeSnapshotAttribute
    - ec2:DescribeSnapshots
    - ec2:DescribeVolumes
    - ec2:DescribeVpcEndpoints
    - ec2:DescribeVpcPeeringConnections
    - ec2:GetManagedPrefixListEntries
    - route53resolver:GetFirewallConfig
    - route53resolver:ListFirewallDomains
    - route53resolver:ListFirewallRuleGroupAssociations
    - route53resolver:ListFirewallRules
    - ssm:DescribeSessions
    - ssm:GetServiceSetting
    - ssm:ListCommandInvocations
  Resource: "*"
  Condition:
    StringEquals:
      aws:RequestedRegion: <region>

- why: The fleet's roles, and any other that a host has or can assume. The listing takes no resource.
  Sid: ReviewRoles
  Effect: Allow
  Action: [iam:GetAccountAuthorizationDetails, iam:GetPolicy, iam:GetPolicyVersion]
  Resource: "*"

- why: The user data of the fleet's instances, and of no others, whose user data may hold secrets.
  Sid: ReviewUserData
  Effect: Allow
  Action: ec2:DescribeInstanceAttribute
  Resource: <ec2>:instance/*
  Condition:
    StringEquals:
      aws:ResourceTag/onehost:fleet: <fleet>

- why: >-
    Whether the documents are onehost's own, and whether the ledger and the bucket are open or copied. Every pass also
    lists the ledger's hosts, and the role has no room for that to have a statement of its own.
  Sid: ReviewByName
  Effect: Allow
  Action:
    - dynamodb:DescribeKinesisStreamingDestination
    - dynamodb:DescribeTable
    - dynamodb:DescribeTimeToLive
    - dynamodb:GetResourcePolicy
    - dynamodb:Query
    - s3:GetBucketAcl
    - s3:GetBucketPolicy
    - s3:GetReplicationConfiguration
    - ssm:DescribeDocumentPermission
    - ssm:GetDocument
  Resource: [<table/ledger>, <bucket/transfer>, <document/*>]
