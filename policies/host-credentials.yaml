# Where a host's credentials work. Hosts reach Systems Manager through the VPC's endpoints in both egress modes. AWS
# gives such a request aws:SourceVpc, and one that came by no endpoint aws:SourceIp. The default refuses a request only
# for a key that it has, never for one that it lacks, so a service that supplies none cannot keep an agent out.
- why: Credentials that were carried to another VPC do not work through its endpoints.
  when: tied-host-credentials
  Sid: NotFromOtherVpc
  Effect: Deny
  Action: "*"
  Resource: "*"
  Condition:
    StringNotEquals:
      aws:SourceVpc: ${aws:Ec2InstanceSourceVpc}
    "Null":
      aws:Ec2InstanceSourceVpc: "false"
      aws:SourceVpc: "false"

- why: Nor do they work from a public address.
  when: tied-host-credentials
  Sid: NotFromInternet
  Effect: Deny
  Action: "*"
  Resource: "*"
  Condition:
    "Null":
      aws:Ec2InstanceSourceVpc: "false"
      aws:SourceIp: "false"
      aws:SourceVpc: "true"

- why: Refuses every request that is not known to come from the VPC. If the channel lacks the keys, no agent connects.
  when: strict-host-credentials
  Sid: OnlyFromOwnVpc
  Effect: Deny
  Action: "*"
  Resource: "*"
  Condition:
    StringNotEquals:
      aws:SourceVpc: ${aws:Ec2InstanceSourceVpc}

- why: Narrows that to the one host that the credentials were issued to.
  when: strict-host-credentials
  Sid: OnlyFromOwnAddress
  Effect: Deny
  Action: "*"
  Resource: "*"
  Condition:
    StringNotEquals:
      aws:Ec2InstanceSourcePrivateIPv4: ${aws:VpcSourceIp}

- why: >-
    Hosts have a way to the bucket, and a grant in the bucket's own policy would need none in this role. With one, root
    on any host could read every sandbox's transfers. Signed links carry the runner's credentials, and are not affected.
  Sid: NeverAtTheBucket
  Effect: Deny
  Action: [s3:DeleteObject*, s3:GetObject*, s3:ListBucket*, s3:PutObject*]
  Resource: [<bucket/transfer>, <bucket/transfer>/*]
