# The policy of each of the fleet's two buckets. It grants nothing.
- why: Objects, and the signed links to them, never travel in the clear.
  Sid: TlsOnly
  Effect: Deny
  Principal: "*"
  Action: s3:*
  Resource: [<this-bucket>, <this-bucket>/*]
  Condition:
    Bool:
      aws:SecureTransport: "false"
