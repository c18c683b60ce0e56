# What the auditor may do besides reading.
- why: The probe takes no argument but a nonce. It changes nothing, except that it pauses a sandbox which starves it.
  Sid: ProbeOnly
  Effect: Allow
  Action: ssm:SendCommand
  Resource: <document/probe>

- why: Run Command authorises the document and the instance apart.
  Sid: OnFleetInstances
  Effect: Allow
  Action: ssm:SendCommand
  Resource: <ec2>:instance/*
  Condition:
    StringEquals:
      ssm:resourceTag/onehost:fleet: <fleet>

- why: The probe's reply. This action takes no resource, so it shows any result in the region whose command id is known.
  Sid: ReadReplies
  Effect: Allow
  Action: ssm:GetCommandInvocation
  Resource: "*"
  Condition:
    StringEquals:
      aws:RequestedRegion: <region>

- why: >-
    Foreign commands on hosts, and which probes have ended. This action takes no resource, and shows
    the id of every command in the region, so with the statement above its holder can read any command's reply.
    What passes to and from a sandbox is encrypted there, to keys that its holder does not have.
  Sid: ReadHistory
  Effect: Allow
  Action: ssm:ListCommandInvocations
  Resource: "*"
  Condition:
    StringEquals:
      aws:RequestedRegion: <region>
