# What the reader, the auditor and the applier start from. Nothing here changes anything, or shows a
# command's arguments or output.
- why: Resources are found by tag, and so is whatever else stands in the fleet's VPCs. Listings take no resource.
  Sid: List
  Effect: Allow
  Action:
    - autoscaling:DescribeAutoScalingGroups
    - ec2:DescribeAddresses
    - ec2:DescribeAvailabilityZones
    - ec2:DescribeDhcpOptions
    - ec2:DescribeFlowLogs
    - ec2:DescribeImages
    - ec2:DescribeInstanceTypeOfferings
    - ec2:DescribeInstances
    - ec2:DescribeInternetGateways
    - ec2:DescribeLaunchTemplateVersions
    - ec2:DescribeLaunchTemplates
    - ec2:DescribeNatGateways
    - ec2:DescribeNetworkAcls
    - ec2:DescribeNetworkInterfaces
    - ec2:DescribeRouteTables
    - ec2:DescribeSecurityGroupRules
    - ec2:DescribeSecurityGroups
    - ec2:DescribeSubnets
    - ec2:DescribeTrafficMirrorSessions
    - ec2:DescribeTransitGatewayVpcAttachments
    - ec2:DescribeTransitGateways
    - ec2:DescribeVolumes
    - ec2:DescribeVpcEndpoints
    - ec2:DescribeVpcPeeringConnections
    - ec2:DescribeVpcs
    - ec2:DescribeVpnGateways
    - elasticloadbalancing:DescribeListeners
    - elasticloadbalancing:DescribeLoadBalancerAttributes
    - elasticloadbalancing:DescribeLoadBalancers
    - elasticloadbalancing:DescribeTags
    - elasticloadbalancing:DescribeTargetGroupAttributes
    - elasticloadbalancing:DescribeTargetGroups
    - kms:ListKeys
    - logs:DescribeLogGroups
    - route53resolver:ListFirewallDomainLists
    - route53resolver:ListFirewallRuleGroupAssociations
    - route53resolver:ListFirewallRuleGroups
    - route53resolver:ListResolverQueryLogConfigAssociations
    - route53resolver:ListResolverQueryLogConfigs
    - route53resolver:ListResolverRuleAssociations
  Resource: "*"
  Condition:
    StringEquals:
      aws:RequestedRegion: <region>

- why: A VPC's DNS settings are not in its listing.
  Sid: ReadVpcs
  Effect: Allow
  Action: ec2:DescribeVpcAttribute
  Resource: <ec2>:vpc/*
  Condition:
    StringEquals:
      aws:ResourceTag/onehost:fleet: <fleet>

- why: >-
    DNS Firewall's ARNs hold no name, and a resource is read before its tags say whether it is the fleet's or only has
    its name.
  Sid: ReadDnsFirewall
  Effect: Allow
  Action:
    - route53resolver:GetFirewallConfig
    - route53resolver:ListFirewallDomains
    - route53resolver:ListFirewallRules
    - route53resolver:ListTagsForResource
  Resource: arn:<partition>:route53resolver:<region>:<account>:firewall-*

- why: So is the resolver's query log.
  Sid: ReadQueryLog
  Effect: Allow
  Action: route53resolver:ListTagsForResource
  Resource: arn:<partition>:route53resolver:<region>:<account>:resolver-query-log-config/*

- why: The ledger's settings are compared, and its items say which host is whose.
  Sid: ReadLedger
  Effect: Allow
  Action:
    - dynamodb:BatchGetItem
    - dynamodb:DescribeContinuousBackups
    - dynamodb:DescribeTable
    - dynamodb:ListTagsOfResource
    - dynamodb:Query
  Resource: <table/ledger>

- why: The published configuration and the image pointer, and no other parameter of the account.
  Sid: ReadParameters
  Effect: Allow
  Action: [ssm:GetParameter, ssm:ListTagsForResource]
  Resource: <parameter/>*

- why: The parts of each image's package list, and the pointers of classes, are found by their path.
  Sid: ReadPackageLists
  Effect: Allow
  Action: ssm:GetParametersByPath
  Resource: [<parameter/image-classes>*, <parameter/image-packages>*]

- why: Each document is compared word for word, with whom it is shared.
  Sid: ReadDocuments
  Effect: Allow
  Action: [ssm:DescribeDocument, ssm:DescribeDocumentPermission, ssm:GetDocument, ssm:ListTagsForResource]
  Resource: <document/*>

- why: A log group's tags say whether it is the fleet's. Its records are not read.
  Sid: ReadLogGroups
  Effect: Allow
  Action: logs:ListTagsForResource
  Resource: arn:<partition>:logs:<region>:<account>:log-group:/onehost/<fleet>/*

- why: A plan checks the endpoint's certificate, which may be a new one. No key can be read.
  Sid: CheckCertificate
  Effect: Allow
  Action: acm:DescribeCertificate
  Resource: arn:<partition>:acm:<region>:<account>:certificate/*

- why: The managers' alarm is compared with the configuration.
  Sid: ReadAlarms
  Effect: Allow
  Action: [cloudwatch:DescribeAlarms, cloudwatch:ListTagsForResource]
  Resource: <alarm/*>

- why: A key's ARN holds no name, and it is read before its tags say whether it is the fleet's. No key can be used.
  Sid: ReadKeys
  Effect: Allow
  Action: [kms:DescribeKey, kms:ListResourceTags]
  Resource: arn:<partition>:kms:<region>:<account>:key/*

- why: Each of the fleet's buckets is looked for among the account's own, since anybody may have taken its name.
  Sid: FindBucket
  Effect: Allow
  Action: s3:ListAllMyBuckets
  Resource: "*"

- why: Its settings are compared, and its keys show what is in it. No object is read.
  Sid: ReadBucket
  Effect: Allow
  Action:
    - s3:GetBucketObjectLockConfiguration
    - s3:GetBucketPolicy
    - s3:GetBucketPublicAccessBlock
    - s3:GetBucketTagging
    - s3:GetLifecycleConfiguration
    - s3:ListBucketVersions
  Resource: <bucket/*>
