# What may pass through the VPC's two endpoints for Systems Manager.
- why: >-
    An endpoint without a policy accepts anybody's credentials, so a sandbox could write to a parameter in a
    stranger's account. Only the agent's own calls pass, and only for this account.
  Sid: OwnAgentsOnly
  Effect: Allow
  Principal: "*"
  Action:
    - ssm:UpdateInstanceInformation
    - ssmmessages:CreateControlChannel
    - ssmmessages:CreateDataChannel
    - ssmmessages:OpenControlChannel
    - ssmmessages:OpenDataChannel
  Resource: "*"
  Condition:
    StringEquals:
      aws:PrincipalAccount: <account>
