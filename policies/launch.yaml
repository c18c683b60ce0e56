# What the manager and the imager both need, to launch the one sort of instance that each may: <instance> is `host` or
# `builder`. EC2 authorises each resource of a launch by itself, and a condition holds only for the type that has its key.
- why: >-
    Before a launch, the template and all that it names are compared with the configuration. The last two read the
    replies of documents, and withdraw a command that was not delivered. None of these takes a resource.
  Sid: List
  Effect: Allow
  Action:
    - ec2:DescribeImages
    - ec2:DescribeInstances
    - ec2:DescribeLaunchTemplateVersions
    - ec2:DescribeLaunchTemplates
    - ec2:DescribeRouteTables
    - ec2:DescribeSecurityGroupRules
    - ec2:DescribeSecurityGroups
    - ec2:DescribeSubnets
    - ec2:DescribeVpcs
    - ssm:CancelCommand
    - ssm:GetCommandInvocation
  Resource: "*"
  Condition:
    StringEquals:
      aws:RequestedRegion: <region>

- why: Part of the same comparison.
  Sid: ReadVpcs
  Effect: Allow
  Action: ec2:DescribeVpcAttribute
  Resource: <ec2>:vpc/*
  Condition:
    StringEquals:
      aws:ResourceTag/onehost:fleet: <fleet>

- why: So are these. The parameters are the published configuration and the image pointer.
  Sid: ReadByName
  Effect: Allow
  Action: [iam:GetInstanceProfile, ssm:GetParameter, ssm:ListTagsForResource]
  Resource: [<instance-profile/*>, <parameter/>*]

- why: >-
    A request can override anything in a template, so the settings that matter are required here too. The instance is
    tagged as the fleet's from its first moment, and has no owner.
  Sid: LaunchInstance
  Effect: Allow
  Action: ec2:RunInstances
  Resource: <ec2>:instance/*
  Condition:
    ArnLike:
      ec2:LaunchTemplate: <ec2>:launch-template/*
    ArnEquals:
      ec2:InstanceProfile: <its-profile>
    StringEquals:
      aws:RequestTag/onehost:fleet: <fleet>
      aws:RequestTag/onehost:name: <instance>
      ec2:MetadataHttpTokens: required
    NumericEquals:
      ec2:MetadataHttpPutResponseHopLimit: "1"
    "Null":
      aws:RequestTag/onehost:sandbox: "true"

- why: The template, the subnet and the group are the fleet's for this sort of instance, whose names all start alike.
  Sid: LaunchInPlace
  Effect: Allow
  Action: ec2:RunInstances
  Resource: ["<ec2>:launch-template/*", "<ec2>:security-group/*", "<ec2>:subnet/*"]
  Condition:
    StringEquals:
      aws:ResourceTag/onehost:fleet: <fleet>
    StringLike:
      aws:ResourceTag/onehost:name: <instance>*

- why: Every disk is encrypted, and tagged as the fleet's.
  Sid: LaunchDisk
  Effect: Allow
  Action: ec2:RunInstances
  Resource: <ec2>:volume/*
  Condition:
    Bool:
      ec2:Encrypted: "true"
    StringEquals:
      aws:RequestTag/onehost:fleet: <fleet>

- why: The tag requires a new interface, since one that exists could stand anywhere. Only a builder's may be public.
  Sid: LaunchInterface
  Effect: Allow
  Action: ec2:RunInstances
  Resource: <ec2>:network-interface/*
  Condition:
    Bool:
      ec2:AssociatePublicIpAddress: <public-address>
    StringEquals:
      aws:RequestTag/onehost:fleet: <fleet>

- why: Tags in a launch are authorised as CreateTags. This allows none afterwards.
  Sid: TagAtLaunch
  Effect: Allow
  Action: ec2:CreateTags
  Resource: ["<ec2>:instance/*", "<ec2>:network-interface/*", "<ec2>:volume/*"]
  Condition:
    StringEquals:
      ec2:CreateAction: RunInstances

- why: The instance gets the role that only keeps its channel open, and no other role can be handed to anything.
  Sid: PassItsRole
  Effect: Allow
  Action: iam:PassRole
  Resource: <its-role>
  Condition:
    StringLike:
      iam:PassedToService: ec2.amazonaws.com*

- why: The console says why an instance never answered. That of a host which has had an owner is out of reach.
  Sid: ReadConsole
  Effect: Allow
  Action: ec2:GetConsoleOutput
  Resource: <ec2>:instance/*
  Condition:
    StringEquals:
      aws:ResourceTag/onehost:fleet: <fleet>
    "Null":
      aws:ResourceTag/onehost:sandbox: "true"
