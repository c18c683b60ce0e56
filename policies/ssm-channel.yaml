# All that a host or the image builder may do. AmazonSSMManagedInstanceCore is not used, because it
# can read every parameter in the account.
- why: The agent registers, and then reports every five minutes that it is alive.
  Sid: Heartbeat
  Effect: Allow
  Action: ssm:UpdateInstanceInformation
  Resource: arn:<partition>:ec2:<region>:<account>:instance/*

- why: >-
    Commands arrive, and their results leave, over the control channel. The data channel serves sessions, and stays
    until it has been shown on AWS that Run Command works without it. None of these actions takes a resource.
  Sid: Channel
  Effect: Allow
  Action:
    - ssmmessages:CreateControlChannel
    - ssmmessages:CreateDataChannel
    - ssmmessages:OpenControlChannel
    - ssmmessages:OpenDataChannel
  Resource: "*"
