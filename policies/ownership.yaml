# What the manager and the runner both need, to know and to mark whose a host is.
- why: >-
    Every write replaces one item on condition of its revision, alone or as part of a transaction. Nothing is ever
    deleted, and the table's settings are out of reach.
  Sid: KeepLedger
  Effect: Allow
  Action: [dynamodb:BatchGetItem, dynamodb:PutItem]
  Resource: <table/ledger>

- why: >-
    The owner tag, and with it the token's owner, on a host that has none. Writing the same value again is allowed, since the reply to
    the first write may have been lost. No statement allows removing a tag.
  Sid: MarkOwnerOnce
  Effect: Allow
  Action: ec2:CreateTags
  Resource: <ec2>:instance/*
  Condition:
    StringEquals:
      aws:ResourceTag/onehost:fleet: <fleet>
      aws:ResourceTag/onehost:name: host
    StringEqualsIfExists:
      aws:ResourceTag/onehost:sandbox: ${aws:RequestTag/onehost:sandbox}
    StringLike:
      aws:RequestTag/onehost:sandbox: sb-*
    ForAllValues:StringEquals:
      aws:TagKeys: [onehost:owner, onehost:sandbox]

- why: A quarantine is recorded on the host too, where a restore of the ledger cannot lift it.
  Sid: MarkQuarantine
  Effect: Allow
  Action: ec2:CreateTags
  Resource: <ec2>:instance/*
  Condition:
    StringEquals:
      aws:ResourceTag/onehost:fleet: <fleet>
    ForAllValues:StringEquals:
      aws:TagKeys: [onehost:quarantined]
    "Null":
      aws:TagKeys: "false"
