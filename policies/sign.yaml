# What the reader, the auditor and the runner may also do.
- why: Evidence, results, reports and receipts are signed with the fleet's key. Its ARN holds no name, so its tags select it.
  Sid: Sign
  Effect: Allow
  Action: [kms:GetPublicKey, kms:Sign]
  Resource: arn:<partition>:kms:<region>:<account>:key/*
  Condition:
    StringEquals:
      aws:ResourceTag/onehost:fleet: <fleet>
      aws:ResourceTag/onehost:name: evidence
