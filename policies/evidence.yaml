# What the reader and the auditor may also do, for `check` and `report`.
- why: CloudTrail's events are matched with the ledger. This action takes no resource, and shows every event of the region.
  Sid: ReadCloudTrail
  Effect: Allow
  Action: cloudtrail:LookupEvents
  Resource: "*"
  Condition:
    StringEquals:
      aws:RequestedRegion: <region>

- why: "`check` adds its results, and reads them. A second write to one key only adds a version, and every version is read."
  Sid: KeepResults
  Effect: Allow
  Action: [s3:GetObjectVersion, s3:PutObject]
  Resource: <bucket/evidence>/checks/*
  Condition:
    StringEquals:
      aws:ResourceAccount: <account>
