# Work inside sandboxes. This is a role apart from the manager's because Run Command authorises the document and the
# instance separately: a role that may probe blank hosts and run `exec` on owned ones may also run `exec` on blank ones.
- why: The one document that carries a caller's command, and the one that starts the agent which takes it.
  Sid: ExecOnly
  Effect: Allow
  Action: ssm:SendCommand
  Resource: [<document/agent>, <document/exec>]

- why: Work reaches a host only once it bears the owner tag, which then marks it as used for good.
  Sid: OnOwnedHosts
  Effect: Allow
  Action: ssm:SendCommand
  Resource: <ec2>:instance/*
  Condition:
    StringEquals:
      ssm:resourceTag/onehost:fleet: <fleet>
      ssm:resourceTag/onehost:name: host
    StringLike:
      ssm:resourceTag/onehost:sandbox: sb-*

- why: >-
    The owner tag is read back first, and the command's result afterwards. A command that was not delivered is
    withdrawn. A receipt says whether a disk is gone. None of these takes a resource.
  Sid: Look
  Effect: Allow
  Action: [ec2:DescribeInstances, ec2:DescribeVolumes, ec2:ListVolumesInRecycleBin, ssm:CancelCommand, ssm:GetCommandInvocation]
  Resource: "*"
  Condition:
    StringEquals:
      aws:RequestedRegion: <region>

- why: AWS requires it for the listings of query logs, which `sandbox network` reads.
  when: proxy
  Sid: ListVpcs
  Effect: Allow
  Action: ec2:DescribeVpcs
  Resource: "*"
  Condition:
    StringEquals:
      aws:RequestedRegion: <region>

- why: Each document is checked word for word before it is run.
  Sid: ReadDocument
  Effect: Allow
  Action: [ssm:DescribeDocument, ssm:DescribeDocumentPermission, ssm:GetDocument, ssm:ListTagsForResource]
  Resource: [<document/agent>, <document/exec>]

- why: >-
    Files and long output pass through the bucket. The host follows links that are signed with these credentials, so its
    own role needs nothing. The manager's binary, and a stranger's bucket that has the name, are out of reach.
  Sid: CarryTransfers
  Effect: Allow
  Action: [s3:DeleteObject, s3:GetObject, s3:PutObject]
  Resource: <bucket/transfer>/sandboxes/*
  Condition:
    StringEquals:
      aws:ResourceAccount: <account>

- why: >-
    A receipt has the fleet's history, and `sandbox network` asks which sandbox had an address when. The table's id shows a
    restore.
  Sid: ReadHistory
  Effect: Allow
  Action: [dynamodb:DescribeTable, dynamodb:Query]
  Resource: <table/ledger>

- why: For --fleet.
  Sid: ReadConfiguration
  Effect: Allow
  Action: ssm:GetParameter
  Resource: <parameter/config>
