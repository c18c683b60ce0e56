# Who may assume the role that delivers flow logs.
- why: The flow log service, and only on behalf of this account's flow logs in this region.
  Effect: Allow
  Principal:
    Service: vpc-flow-logs.amazonaws.com
  Action: sts:AssumeRole
  Condition:
    StringEquals:
      aws:SourceAccount: <account>
    ArnLike:
      aws:SourceArn: arn:<partition>:ec2:<region>:<account>:vpc-flow-log/*
