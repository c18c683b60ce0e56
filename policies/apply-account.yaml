# What `doctor`, `apply` and `destroy` may do to the ledger, buckets, signing key, documents, parameters and logs.
- why: The ledger's table. Items are written for the lock, and to retire hosts that stand in the way.
  Sid: KeepLedger
  Effect: Allow
  Action:
    - dynamodb:CreateTable
    - dynamodb:DeleteTable
    - dynamodb:PutItem
    - dynamodb:TagResource
    - dynamodb:UntagResource
    - dynamodb:UpdateContinuousBackups
    - dynamodb:UpdateTable
  Resource: <table/ledger>

- why: The fleet's two buckets. No lifecycle rule or policy can take away a locked object.
  Sid: KeepBucket
  Effect: Allow
  Action:
    - s3:CreateBucket
    - s3:DeleteBucket
    - s3:PutBucketPolicy
    - s3:PutBucketPublicAccessBlock
    - s3:PutBucketTagging
    - s3:PutLifecycleConfiguration
    - s3:TagResource
  Resource: <bucket/*>

- why: The lock on new results. It cannot be turned off, and a change leaves the results that are stored as they are.
  Sid: LockResults
  Effect: Allow
  Action: [s3:PutBucketObjectLockConfiguration, s3:PutBucketVersioning]
  Resource: <bucket/evidence>

- why: A new key has no ARN, so these take no resource. Only a signing key can be made or tagged, and only as this fleet's.
  Sid: CreateSigningKey
  Effect: Allow
  Action: [kms:CreateKey, kms:TagResource]
  Resource: "*"
  Condition:
    StringEquals:
      aws:RequestTag/onehost:fleet: <fleet>
      aws:RequestedRegion: <region>
    StringEqualsIfExists:
      aws:ResourceTag/onehost:fleet: <fleet>
      kms:KeySpec: ECC_NIST_P256

- why: The fleet's key is repaired, and deleted with the fleet if no result is stored. It cannot be used with this.
  Sid: KeepSigningKey
  Effect: Allow
  Action: [kms:CancelKeyDeletion, kms:EnableKey, kms:ScheduleKeyDeletion, kms:TagResource, kms:UntagResource]
  Resource: arn:<partition>:kms:<region>:<account>:key/*
  Condition:
    StringEquals:
      aws:ResourceTag/onehost:fleet: <fleet>

- why: KMS authorises the alias and its key apart. A new key's tags take up to five minutes to count, so they are not asked for.
  Sid: NameSigningKey
  Effect: Allow
  Action: [kms:CreateAlias, kms:DeleteAlias]
  Resource:
    - arn:<partition>:kms:<region>:<account>:alias/onehost-<fleet>-evidence
    - arn:<partition>:kms:<region>:<account>:key/*

- why: What onehost left in the bucket is deleted with it. No transfer can be read with this.
  Sid: EmptyBucket
  Effect: Allow
  Action: s3:DeleteObjectVersion
  Resource: [<bucket/transfer>/manager/*, <bucket/transfer>/proxy/*, <bucket/transfer>/sandboxes/*]
  Condition:
    StringEquals:
      aws:ResourceAccount: <account>

- why: The fleet's documents and parameters. None can be run with this policy.
  Sid: KeepDocumentsAndParameters
  Effect: Allow
  Action:
    - ssm:AddTagsToResource
    - ssm:CreateDocument
    - ssm:DeleteDocument
    - ssm:DeleteParameter
    - ssm:ModifyDocumentPermission
    - ssm:PutParameter
    - ssm:RemoveTagsFromResource
  Resource: [<document/*>, <parameter/>*]

- why: The fleet's log groups. CloudWatch Logs spells a group's ARN in one way for tagging and in another for the rest.
  Sid: KeepLogGroups
  Effect: Allow
  Action: [logs:CreateLogGroup, logs:DeleteLogGroup, logs:PutRetentionPolicy, logs:TagResource, logs:UntagResource]
  Resource: [<log-group/*>, "<log-group/*>:*"]

- why: "`doctor` looks at the instance types, the quotas and the disks' key, and `destroy` looks for snapshots."
  Sid: Survey
  Effect: Allow
  Action:
    - ec2:DescribeInstanceTypes
    - ec2:DescribeSnapshots
    - ec2:GetEbsDefaultKmsKeyId
    - servicequotas:GetAWSDefaultServiceQuota
    - servicequotas:GetServiceQuota
  Resource: "*"
  Condition:
    StringEquals:
      aws:RequestedRegion: <region>

- why: "`doctor` checks that the region has the base image, in a public parameter."
  Sid: FindVendorImage
  Effect: Allow
  Action: ssm:GetParameter
  Resource: arn:<partition>:ssm:<region>:*:parameter/aws/service/*

- why: "`doctor` looks for the roles and associations of services that would act on hosts. These take no resource."
  Sid: FindOtherServices
  Effect: Allow
  Action: [iam:GetAccountAuthorizationDetails, ssm:ListAssociations]
  Resource: "*"

- why: "`doctor` also looks at Default Host Management, which gives every instance a second role."
  Sid: FindDefaultHostManagement
  Effect: Allow
  Action: ssm:GetServiceSetting
  Resource: arn:<partition>:ssm:<region>:<account>:servicesetting/ssm/managed-instance/default-ec2-instance-management-role
