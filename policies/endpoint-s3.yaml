# What may pass through the VPC's endpoint for S3.
- why: >-
    A host follows links that the runner, or somebody else of this account, has signed. Nothing is listed or deleted
    from here, and no other bucket is in reach, not even a stranger's that has taken this name.
  Sid: OwnTransfersOnly
  Effect: Allow
  Principal: "*"
  Action: [s3:GetObject, s3:PutObject]
  Resource: <bucket/transfer>/sandboxes/*
  Condition:
    StringEquals:
      aws:PrincipalAccount: <account>
      aws:ResourceAccount: <account>
