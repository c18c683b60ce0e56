# For whoever launches or starts an instance. Without host.kms_key the key is the account's default, which can be any
# and can change, so these then name every key. The key's own policy has to agree.
- why: EC2 makes and opens encrypted disks with the caller's permissions. The caller cannot use the key directly.
  Sid: UseThroughEc2
  Effect: Allow
  Action:
    - kms:Decrypt
    - kms:DescribeKey
    - kms:GenerateDataKeyWithoutPlaintext
    - kms:ReEncryptFrom
    - kms:ReEncryptTo
  Resource: <kms-key>
  Condition:
    StringLike:
      kms:ViaService: ec2.<region>.amazonaws.com*

- why: EC2 keeps a grant for as long as a disk is attached. No grant can be made for anybody else.
  Sid: GrantToEc2
  Effect: Allow
  Action: kms:CreateGrant
  Resource: <kms-key>
  Condition:
    Bool:
      kms:GrantIsForAWSResource: "true"
