# What the applier may do for the installed manager, besides launch.yaml.
- why: >-
    The binary is uploaded, and fetched by a link that is signed with these credentials. A stranger's bucket that
    has the name is out of reach.
  Sid: CarryBinary
  Effect: Allow
  Action: [s3:GetObject, s3:PutObject]
  Resource: <bucket/transfer>/manager/*
  Condition:
    StringEquals:
      aws:ResourceAccount: <account>

- why: The manager starts from Amazon's or Debian's image, and never from one of this account.
  Sid: LaunchVendorImage
  Effect: Allow
  Action: ec2:RunInstances
  Resource: ["arn:<partition>:ec2:<region>::image/*", "arn:<partition>:ec2:<region>::snapshot/*"]
  Condition:
    StringEquals:
      ec2:Owner: [amazon, "137112412989", "136693071363"]

- why: The one document that installs a binary. No other role may run it.
  Sid: InstallOnly
  Effect: Allow
  Action: ssm:SendCommand
  Resource: <document/install>

- why: It reaches no host. Run Command authorises the document and the instance apart.
  Sid: OnManager
  Effect: Allow
  Action: ssm:SendCommand
  Resource: <ec2>:instance/*
  Condition:
    StringEquals:
      ssm:resourceTag/onehost:fleet: <fleet>
      ssm:resourceTag/onehost:name: manager

- why: An instance on which a manager has been ready is marked with what it was launched from.
  Sid: MarkManager
  Effect: Allow
  Action: ec2:CreateTags
  Resource: <ec2>:instance/*
  Condition:
    ArnEquals:
      ec2:InstanceProfile: <instance-profile/manager>
    ForAllValues:StringEquals:
      aws:TagKeys: [onehost:shape]
