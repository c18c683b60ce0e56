# Every IAM action that can change or read out a host, its disk or interface, or a resource of a fleet.
#
# The actions are those that AWS's service authorization data lists for these types of resource, and a few that take
# no resource. `tests/proof/src/tests/actions.ts` names the types, and fails on an action that has no row. A row has:
#
#   what          What its actions change or read. Reports quote it for `unseen` and for `no-drift` alone.
#   seen_by       The checks that see the effect, or else
#   harmless      why no check needs to, or else
#   unseen        why none can.
#   way_in, on    For `who-can-get-in`: the kind of access, and the resources that IAM is asked about.
#   any_instance  With `unseen`: that it concerns the instances of `--select` too.

# Commands on hosts
- what: commands and sessions
  actions: [ssm:SendCommand, ssm:StartSession, ssm:CreateAssociation, ssm:CreateAssociationBatch, ssm:UpdateAssociation]
  way_in: command
  on: instances
  seen_by: [no-foreign-access]
- what: commands that Systems Manager sends on somebody's behalf
  actions:
    - ssm:RegisterTargetWithMaintenanceWindow
    - ssm:RegisterTaskWithMaintenanceWindow
    - ssm:UpdateMaintenanceWindowTarget
    - ssm:UpdateMaintenanceWindowTask
  way_in: command
  on: anything
  seen_by: [no-foreign-access]
- what: runbooks and requests for access, which reach a host only by a command or a session
  actions: [ssm:StartAccessRequest, ssm:StartAutomationExecution, ssm:StartChangeRequestExecution]
  seen_by: [no-foreign-access]
- what: logins through EC2 Instance Connect or the serial console
  actions: [ec2-instance-connect:SendSSHPublicKey, ec2-instance-connect:SendSerialConsoleSSHPublicKey]
  way_in: command
  on: instances
  unseen: Only CloudTrail records them. A fleet's hosts have no SSH server that starts.
  any_instance: true
- what: what the agent reports, and what Systems Manager keeps about it
  actions:
    - ssm:DeleteAssociation
    - ssm:PutComplianceItems
    - ssm:UpdateAssociationStatus
    - ssm:UpdateInstanceAssociationStatus
    - ssm:UpdateInstanceInformation
  harmless: They change records, and run nothing.
- what: the role of Default Host Management
  actions: [ssm:RequestManagedInstanceRoleToken, ssm:UpdateManagedInstancePublicKey, ssm:UpdateServiceSetting]
  seen_by: [default-host-management, nothing-to-take]
- what: nodes that are not EC2 instances
  actions: [ssm:DeregisterManagedInstance, ssm:UpdateManagedInstanceRole]
  harmless: No host is one.

# Launching and changing instances
- what: new instances
  actions: [ec2:RunInstances, ec2:CreateFleet, ec2:ModifyFleet, ec2:RequestSpotInstances, ec2:RequestSpotFleet, ec2:ModifySpotFleetRequest]
  way_in: launch
  on: subnets
  seen_by: [ledger-complete]
- what: imported instances
  actions: [ec2:ImportInstance]
  seen_by: [ledger-complete]
- what: a host's user data, groups, protection and DeleteOnTermination
  actions: [ec2:ModifyInstanceAttribute]
  way_in: launch
  on: instances
  seen_by: [user-data, security-groups, no-leftovers, hosts-end-on-time]
- what: a host's root volume
  actions: [ec2:CreateReplaceRootVolumeTask]
  way_in: launch
  on: instances
  seen_by: [nothing-shared]
- what: a host's role
  actions: [ec2:AssociateIamInstanceProfile, ec2:ReplaceIamInstanceProfileAssociation]
  way_in: launch
  on: instances
  seen_by: [role-policies]
- what: the removal of a host's role
  actions: [ec2:DisassociateIamInstanceProfile]
  seen_by: [role-policies]
- what: a host's metadata options
  actions: [ec2:ModifyInstanceMetadataOptions]
  seen_by: [imdsv2, nothing-to-take]
- what: whether a host runs
  actions: [ec2:StartInstances, ec2:StopInstances, ec2:TerminateInstances]
  seen_by: [ledger-complete, hosts-end-on-time]
- what: interruptions of a host or of its disk
  actions:
    - ec2:EnableVolumeIO
    - ec2:InjectVolumeIOLatency
    - ec2:ModifyVolumeAttribute
    - ec2:PauseVolumeIO
    - ec2:RebootInstances
    - ec2:SendDiagnosticInterrupt
    - ec2:SendSpotInstanceInterruptions
  harmless: They can cost a sandbox its processes, and give nobody its data.
- what: a host's size, placement, names and monitoring
  actions:
    - ec2:*ApplicationStatusCheck
    - ec2:*ApplicationStatusCheckSuppression
    - ec2:*InstanceSqlHaStandbyDetections
    - ec2:CreateDelegateMacVolumeOwnershipTask
    - ec2:CreateMacSystemIntegrityProtectionModificationTask
    - ec2:ModifyInstanceCapacityReservationAttributes
    - ec2:ModifyInstanceCpuOptions
    - ec2:ModifyInstanceCreditSpecification
    - ec2:ModifyInstanceEventStartTime
    - ec2:ModifyInstanceMaintenanceOptions
    - ec2:ModifyInstanceNetworkPerformanceOptions
    - ec2:ModifyInstancePlacement
    - ec2:ModifyPrivateDnsNameOptions
    - ec2:ModifyPublicIpDnsNameOptions
    - ec2:MonitorInstances
    - ec2:ReportInstanceStatus
    - ec2:ResetInstanceAttribute
    - ec2:UnmonitorInstances
  harmless: They change neither what a host runs nor what it reaches.
- what: reads of a host's console
  actions: [ec2:GetConsoleOutput, ec2:GetConsoleScreenshot]
  way_in: watch
  on: instances
  unseen: Only CloudTrail records a read. A sandbox's output is not written to the console.
  any_instance: true
- what: EC2's tags
  actions: [ec2:CreateTags, ec2:DeleteTags]
  seen_by: [tags-agree, no-drift]

# Disks, snapshots and images
- what: snapshots of a host's disk
  actions: [ec2:CreateSnapshot]
  way_in: copy-disks
  on: volumes
  seen_by: [no-promotion]
- what: snapshots and images of a host
  actions: [ec2:CreateSnapshots, ec2:CreateImage]
  way_in: copy-disks
  on: instances
  seen_by: [no-promotion]
- what: a disk that is taken off its host
  actions: [ec2:DetachVolume]
  way_in: copy-disks
  on: volumes
  seen_by: [no-leftovers]
# AWS lists no key for the source's tags, so no policy can be trusted to keep it from hosts.
- what: clones of a host's disk
  actions: [ec2:CopyVolumes]
  way_in: copy-disks
  on: anything
  seen_by: [no-promotion]
- what: exports of a host to S3
  actions: [ec2:CreateInstanceExportTask]
  way_in: copy-disks
  on: instances
  unseen: An export is an object in a bucket. EC2 refuses to export an encrypted disk, which every fleet's host has.
  any_instance: true
- what: a second disk on a host
  actions: [ec2:AttachVolume]
  way_in: attach
  on: instances
  seen_by: [nothing-shared]
- what: a disk that can be attached twice
  actions: [ec2:ModifyVolume]
  seen_by: [nothing-shared]
- what: volumes and images that are made from a snapshot
  actions: [ec2:CreateVolume, ec2:RegisterImage, ec2:Restore*FromRecycleBin]
  seen_by: [no-promotion, no-leftovers]
- what: whom a snapshot or an image is shared with
  actions: [ec2:ModifyImageAttribute, ec2:ModifySnapshotAttribute, ec2:ResetImageAttribute, ec2:ResetSnapshotAttribute]
  seen_by: [nothing-shared]
- what: copies of a host's snapshot or image that are exported, read by block, in another region, or older than the removal of their source
  actions:
    - ebs:GetSnapshotBlock
    - ec2:CopyImage
    - ec2:CopySnapshot
    - ec2:CreateStoreImageTask
    - ec2:ExportImage
  unseen: Each needs a snapshot of a host first, which fails no-promotion while it exists. A copy names its source only in its description.
  any_instance: true
- what: snapshots that a Recycle Bin rule keeps after their deletion
  actions: [rbin:CreateRule, rbin:UpdateRule]
  unseen: A host's snapshot fails no-promotion until it is deleted, and again if it is restored. A host's disk that a rule keeps fails no-leftovers.
  any_instance: true
- what: new snapshots, images and volumes whose contents come from elsewhere
  actions:
    - ebs:CompleteSnapshot
    - ebs:PutSnapshotBlock
    - ebs:StartSnapshot
    - ec2:CreateRestoreImageTask
    - ec2:ImportImage
    - ec2:ImportSnapshot
    - ec2:ImportVolume
  harmless: No host gets one without a launch or an attachment, which have their own rows.
- what: the fleet's current image
  actions: [ec2:DeregisterImage, ec2:DisableImage, ec2:EnableImage]
  seen_by: [image-age]
- what: the storage, protection and labels of images, snapshots and unattached volumes
  actions:
    - ec2:*ableFastLaunch
    - ec2:*ableFastSnapshotRestores
    - ec2:*ableImageDeprecation
    - ec2:*ableImageDeregistrationProtection
    - ec2:*tachImageWatermark
    - ec2:CancelImageLaunchPermission
    - ec2:CreateImageUsageReport
    - ec2:DeleteSnapshot
    - ec2:DeleteVolume
    - ec2:LockSnapshot
    - ec2:ModifySnapshotTier
    - ec2:ReplaceImageInstanceTypeSpecification
    - ec2:RestoreSnapshotTier
    - ec2:UnlockSnapshot
    - workspaces-instances:DeleteVolume
  harmless: They give nobody the contents, and AWS refuses to delete what is in use.

# Launch templates, documents and parameters
- what: launch templates
  actions: [ec2:CreateLaunchTemplateVersion, ec2:ModifyLaunchTemplate]
  way_in: change-code
  on: templates
  seen_by: [imdsv2, user-data, no-drift]
- what: the fleet's documents
  actions: [ssm:UpdateDocument, ssm:UpdateDocumentDefaultVersion, ssm:DeleteDocument]
  way_in: change-code
  on: documents
  seen_by: [documents]
- what: new and shared documents
  actions: [ssm:CreateDocument, ssm:ModifyDocumentPermission]
  seen_by: [documents, no-foreign-access]
- what: the published configuration and the image pointer
  actions: [ssm:PutParameter]
  way_in: change-code
  on: parameters
  seen_by: [no-drift, image-age]
- what: whether each of the fleet's resources exists, with its tags
  actions:
    - dynamodb:CreateTable
    - dynamodb:ImportTable
    - dynamodb:TagResource
    - dynamodb:UntagResource
    - ec2:CreateLaunchTemplate
    - ec2:CreateVpc
    - ec2:DeleteLaunchTemplate
    - ec2:DeleteLaunchTemplateVersions
    - ec2:DeleteVpc
    - iam:CreateInstanceProfile
    - iam:CreateRole
    - iam:DeleteInstanceProfile
    - iam:DeleteRole
    - iam:Tag*
    - iam:Untag*
    - logs:CreateLogGroup
    - logs:DeleteLogGroup
    - logs:Tag*
    - logs:Untag*
    - route53resolver:TagResource
    - route53resolver:UntagResource
    - s3:CreateBucket
    - s3:DeleteBucket
    - s3:PutBucketTagging
    - s3:TagResource
    - s3:UntagResource
    - ssm:AddTagsToResource
    - ssm:DeleteParameter
    - ssm:DeleteParameters
    - ssm:RemoveTagsFromResource
  seen_by: [no-drift]
- what: labels, reviews and sharing of parameters and documents
  actions:
    - ssm:*abelParameterVersion
    - ssm:DeleteResourcePolicy
    - ssm:PutCalendar
    - ssm:PutResourcePolicy
    - ssm:UpdateDocumentMetadata
  harmless: onehost reads no label, and a shared parameter can only be read. The fleet's hold no secret.

# The network
- what: a second interface on a host
  actions: [ec2:AttachNetworkInterface]
  way_in: attach
  on: instances
  seen_by: [nothing-shared, security-groups]
- what: the groups of a host's interface, and whether it goes with its host
  actions: [ec2:ModifyNetworkInterfaceAttribute]
  way_in: open-network
  on: interfaces
  seen_by: [security-groups, no-leftovers, no-neighbours]
- what: the removal of an interface, or of its settings
  actions: [ec2:DetachNetworkInterface, ec2:ResetNetworkInterfaceAttribute]
  seen_by: [no-leftovers, no-neighbours]
- what: an interface's addresses
  actions: [ec2:*ssignIpv6Addresses, ec2:*ssignPrivateIpAddresses, ec2:AssociateAddress, ec2:DisassociateAddress]
  seen_by: [no-public-address, no-neighbours]
- what: security groups' rules
  actions: [ec2:AuthorizeSecurityGroupIngress, ec2:AuthorizeSecurityGroupEgress, ec2:ModifySecurityGroupRules]
  way_in: open-network
  on: groups
  seen_by: [security-groups, default-security-group, blast-radius]
- what: routes
  actions: [ec2:CreateRoute, ec2:ReplaceRoute, ec2:AssociateRouteTable, ec2:ReplaceRouteTableAssociation]
  way_in: open-network
  on: route-tables
  seen_by: [routes, blast-radius]
- what: routes that are removed or propagated
  actions:
    - ec2:*ableRouteServerPropagation
    - ec2:*ableVgwRoutePropagation
    - ec2:*ssociateRouteServer
    - ec2:DeleteRoute
    - ec2:DisassociateRouteTable
  seen_by: [routes, no-drift]
- what: the ranges behind a rule or a route
  actions: [ec2:ModifyManagedPrefixList]
  seen_by: [security-groups, routes]
- what: copies of a host's packets
  actions: [ec2:CreateTrafficMirrorSession]
  way_in: watch
  on: interfaces
  seen_by: [no-interception]
- what: the servers that hosts ask for names and for the time
  actions:
    - ec2:AssociateDhcpOptions
    - ec2:CreateDhcpOptions
    - ec2:DeleteDhcpOptions
    - route53resolver:AssociateResolverRule
  seen_by: [no-interception]
- what: private hosted zones, profiles and query logs that Route 53 ties to the VPC
  actions:
    - route53:AssociateVPCWithHostedZone
    - route53profiles:AssociateProfile
    - route53resolver:AssociateResolverQueryLogConfig
  unseen: They may be another account's. They can change or record an answer, and open no route.
- what: the DNS Firewall
  actions:
    - route53resolver:*ssociateFirewallRuleGroup
    - route53resolver:CreateFirewall*
    - route53resolver:DeleteFirewall*
    - route53resolver:ImportFirewallDomains
    - route53resolver:UpdateFirewall*
  seen_by: [blast-radius, no-drift]
- what: the sharing of a rule group
  actions: [route53resolver:PutFirewallRuleGroupPolicy]
  harmless: Another account can then use the rules, and cannot change them.
- what: endpoints
  actions: [ec2:CreateVpcEndpoint, ec2:DeleteVpcEndpoints, ec2:ModifyVpcEndpoint]
  seen_by: [endpoints, blast-radius]
- what: subnets' public addresses
  actions: [ec2:ModifySubnetAttribute]
  seen_by: [no-public-address]
- what: flow logs
  actions: [ec2:CreateFlowLogs, ec2:DeleteFlowLogs]
  seen_by: [flow-logs]
- what: gateways, attachments, ranges, network ACLs, interfaces and groups that no host uses
  actions:
    - ec2:*ssociateSubnetCidrBlock
    - ec2:*ssociateVpcCidrBlock
    - ec2:*tachInternetGateway
    - ec2:*tachVpnGateway
    - ec2:*NetworkAcl
    - ec2:*NetworkAclAssociation
    - ec2:*NetworkAclEntry
    - ec2:*TransitGatewayVpcAttachment
    - ec2:*VpcPeeringConnection
    - ec2:AllocateAddress
    - ec2:CreateInternetGateway
    - ec2:CreateNatGateway
    - ec2:CreateNetworkInterface
    - ec2:CreateRouteTable
    - ec2:CreateSecurityGroup
    - ec2:CreateSubnet
    - ec2:DeleteInternetGateway
    - ec2:DeleteNatGateway
    - ec2:DeleteNetworkInterface
    - ec2:DeleteRouteTable
    - ec2:DeleteSecurityGroup
    - ec2:DeleteSubnet
    - ec2:ModifyVpcAttribute
    - ec2:ReleaseAddress
    - ec2:RevokeSecurityGroup*
  seen_by: [no-drift]
- what: services that put an interface of their own in the VPC
  actions:
    - ec2:*ClientVpn*
    - ec2:*InstanceConnectEndpoint
    - ec2:*VerifiedAccessEndpoint
    - ec2:CreateRouteServerEndpoint
  seen_by: [security-groups, no-drift]
- what: gateways that only a route leads to
  actions:
    - ec2:*LocalGatewayRoute*
    - ec2:*OdbNetworkPeering
    - ec2:CreateCarrierGateway
    - ec2:CreateEgressOnlyInternetGateway
  seen_by: [routes]
- what: multicast domains, and appliances on the NAT gateway
  actions: [ec2:*TransitGatewayMulticast*, ec2:*tachAppliance*NatGateway]
  unseen: They are settings of a gateway. The hosts' groups still decide what a host sends and receives.
- what: settings of the network that open nothing
  actions:
    - ec2:*AddressAttribute
    - ec2:*AddressTransfer
    - ec2:*ClassicLink*
    - ec2:*NatGatewayAddress
    - ec2:*NetworkInterfacePermission
    - ec2:*VpcEndpointConnectionNotification*
    - ec2:*ssociateSecurityGroupVpc
    - ec2:CreateNetworkInsightsPath
    - ec2:CreateSubnetCidrReservation
    - ec2:CreateTrafficMirrorTarget
    - ec2:CreateVpcBlockPublicAccessExclusion
    - ec2:CreateVpcEncryptionControl
    - ec2:ModifyVpcPeeringConnectionOptions
    - ec2:ModifyVpcTenancy
    - ec2:UpdateSecurityGroupRuleDescriptions*
  harmless: A packet still needs a rule and a route, and a host's only interface cannot be detached.

# The managers' group, load balancer and alarm
- what: Auto Scaling groups, which launch under a role of their own
  actions: [autoscaling:CreateAutoScalingGroup, autoscaling:UpdateAutoScalingGroup]
  seen_by: [ledger-complete, security-groups, no-drift]
- what: the managers' group, load balancer, listeners, target group and alarm
  actions:
    - autoscaling:*Processes
    - autoscaling:*Tags
    - autoscaling:*tachLoadBalancerTargetGroups
    - autoscaling:*tachTrafficSources
    - autoscaling:DeleteAutoScalingGroup
    - cloudwatch:*ableAlarmActions
    - cloudwatch:DeleteAlarms
    - cloudwatch:Put*Alarm
    - cloudwatch:TagResource
    - cloudwatch:UntagResource
    - elasticloadbalancing:*Listener
    - elasticloadbalancing:*LoadBalancer
    - elasticloadbalancing:*TargetGroup
    - elasticloadbalancing:AddTags
    - elasticloadbalancing:ModifyLoadBalancerAttributes
    - elasticloadbalancing:ModifyTargetGroupAttributes
    - elasticloadbalancing:RemoveTags
    - elasticloadbalancing:SetSubnets
  seen_by: [no-drift]
- what: who may connect to the managers' load balancer
  actions: [elasticloadbalancing:SetSecurityGroups, elasticloadbalancing:SetIpAddressType]
  seen_by: [security-groups, blast-radius, no-drift]
- what: the instances in the managers' group and behind their load balancer
  actions: [autoscaling:AttachInstances, elasticloadbalancing:RegisterTargets]
  seen_by: [security-groups, no-drift]
- what: how many managers run, and when they are replaced
  actions:
    - autoscaling:*InstanceRefresh
    - autoscaling:*Lifecycle*
    - autoscaling:*Policy
    - autoscaling:*Scheduled*
    - autoscaling:*Standby
    - autoscaling:*WarmPool
    - autoscaling:DetachInstances
    - autoscaling:LaunchInstances
    - autoscaling:Set*
    - autoscaling:TerminateInstanceInAutoScalingGroup
    - elasticloadbalancing:DeregisterTargets
  seen_by: [pool-healthy]
- what: notices about the managers, and the load balancer's further settings
  actions:
    - autoscaling:*ableMetricsCollection
    - autoscaling:*NotificationConfiguration
    - autoscaling:*tachLoadBalancers
    - cloudwatch:*AlarmMuteRule
    - cloudwatch:SetAlarmState
    - elasticloadbalancing:*ListenerCertificates
    - elasticloadbalancing:*Rule
    - elasticloadbalancing:AllowVendedLogDeliveryForResource
    - elasticloadbalancing:ModifyCapacityReservation
    - elasticloadbalancing:ModifyListenerAttributes
  harmless: They can silence an alarm or fail a connection. Only the load balancer's group reaches a manager, and a request still needs a token.

# The ledger
- what: edits of the ledger's items that agree with the tags and the hosts
  actions:
    - dynamodb:PutItem
    - dynamodb:UpdateItem
    - dynamodb:DeleteItem
    - dynamodb:BatchWriteItem
    - dynamodb:PartiQLInsert
    - dynamodb:PartiQLUpdate
    - dynamodb:PartiQLDelete
    - dynamodb:DeleteTable
  way_in: edit-ledger
  on: ledger
  unseen: never-reused sees only an edit that the owner tag or the host contradicts.
- what: the ledger's resource policy, replicas and expiry
  actions: [dynamodb:PutResourcePolicy, dynamodb:UpdateTable, dynamodb:UpdateTimeToLive]
  way_in: edit-ledger
  on: ledger
  seen_by: [private-stores]
- what: where the ledger is streamed or replicated to
  actions:
    - dynamodb:*DataForReplication
    - dynamodb:*GlobalTable*
    - dynamodb:*TableReplica*
    - dynamodb:*ableKinesisStreamingDestination
    - dynamodb:DeleteResourcePolicy
    - dynamodb:ReplicateSettings
    - dynamodb:UpdateKinesisStreamingDestination
  seen_by: [private-stores]
- what: the ledger's backups and protection
  actions: [dynamodb:UpdateContinuousBackups]
  seen_by: [no-drift]
- what: a restored ledger
  actions: [dynamodb:RestoreTable*]
  seen_by: [never-reused, pool-healthy]
- what: reads, backups and exports of the ledger, with which a command can be signed as onehost's
  actions:
    - dynamodb:BatchGetItem
    - dynamodb:ConditionCheckItem
    - dynamodb:CreateBackup
    - dynamodb:ExportTableToPointInTime
    - dynamodb:GetItem
    - dynamodb:PartiQLSelect
    - dynamodb:Query
    - dynamodb:Scan
    - dynamodb:SearchVectors
    - dynamodb:StartAwsBackupJob
  unseen: Only CloudTrail records them. Sending such a command is a way in of its own.
- what: the ledger's metrics
  actions: [dynamodb:UpdateContributorInsights]
  harmless: They show keys, and no item.

# The bucket
- what: reads and writes of files in transit
  actions: [s3:GetObject, s3:PutObject, s3:GetObjectVersion]
  way_in: transfers
  on: transfers
  unseen: Only CloudTrail's data events record them.
- what: the bucket's policy, access list and replication
  actions: [s3:PutBucketPolicy, s3:PutBucketAcl, s3:PutReplicationConfiguration]
  way_in: transfers
  on: bucket
  seen_by: [private-stores]
- what: replication's own requests
  actions:
    - s3:*teReplication
    - s3:DeleteBucketPolicy
    - s3:GetObjectVersion*ForReplication
    - s3:ObjectOwnerOverrideToBucketOwner
    - s3:PauseReplication
    - s3:Replicate*
  seen_by: [private-stores]
- what: the buckets' public access, expiry and lock
  actions: [s3:PutBucketObjectLockConfiguration, s3:PutBucketPublicAccessBlock, s3:PutLifecycleConfiguration]
  seen_by: [no-drift]
- what: the access lists of single objects
  actions: [s3:PutBucketOwnershipControls, s3:PutObjectAcl, s3:PutObjectVersionAcl]
  unseen: An object is there for moments. A new bucket ignores access lists until its ownership is changed.
- what: the bucket's other settings, and what is noted about its objects
  actions:
    - s3:*Annotation*
    - s3:*BucketMetadata*
    - s3:*BucketWebsite
    - s3:*ObjectTagging
    - s3:*ObjectVersionTagging
    - s3:AbortMultipartUpload
    - s3:AllowVendedLogDeliveryForResource
    - s3:BypassGovernanceRetention
    - s3:DeleteObject
    - s3:DeleteObjectVersion
    - s3:PutAccelerateConfiguration
    - s3:PutAnalyticsConfiguration
    - s3:PutBucketAbac
    - s3:PutBucketCORS
    - s3:PutBucketLogging
    - s3:PutBucketNotification
    - s3:PutBucketRequestPayment
    - s3:PutBucketVersioning
    - s3:PutEncryptionConfiguration
    - s3:PutIntelligentTieringConfiguration
    - s3:PutInventoryConfiguration
    - s3:PutMetricsConfiguration
    - s3:PutObjectLegalHold
    - s3:PutObjectRetention
    - s3:RestoreObject
    - s3:UpdateObjectEncryption
  harmless: They can fail a transfer or show an object's name. Its contents still need a permission to read them.

# The signing key
- what: the signing key's state, alias and tags
  actions: [kms:*Alias, kms:*ableKey, kms:*KeyDeletion, kms:TagResource, kms:UntagResource]
  seen_by: [no-drift]
- what: signatures by the fleet's key, and the key's policy and grants
  actions: [kms:Sign, kms:PutKeyPolicy, kms:*Grant]
  unseen: CloudTrail records each signature, and no check reads those events.
- what: the key's other uses and settings
  actions: [kms:*]
  harmless: A signing key that KMS made for one region cannot encrypt, be rotated, be replicated or be given other material.

# Roles
- what: what users and roles may do
  actions:
    - iam:PutRolePolicy
    - iam:PutUserPolicy
    - iam:PutGroupPolicy
    - iam:AttachRolePolicy
    - iam:AttachUserPolicy
    - iam:AttachGroupPolicy
    - iam:CreatePolicyVersion
    - iam:UpdateAssumeRolePolicy
    - iam:AddUserToGroup
    - iam:CreateAccessKey
    - iam:SetDefaultPolicyVersion
    - iam:CreateLoginProfile
    - iam:UpdateLoginProfile
    - iam:DeleteRolePermissionsBoundary
    - iam:DeleteUserPermissionsBoundary
    - iam:PutRolePermissionsBoundary
    - iam:PutUserPermissionsBoundary
    - iam:DeleteRolePolicy
    - iam:DetachRolePolicy
    - iam:AddRoleToInstanceProfile
  way_in: grant
  on: principals
  seen_by: [role-policies, who-can-get-in]
- what: a profile without its role
  actions: [iam:RemoveRoleFromInstanceProfile]
  seen_by: [role-policies]
- what: a chain of roles, or a role that is passed to a service
  actions: [iam:PassRole]
  unseen: who-can-get-in lists each role with those it trusts, and does not follow them.
  any_instance: true
- what: roles' descriptions and session lengths, and the roles of AWS's services
  actions: [iam:*ServiceLinkedRole, iam:UpdateRole, iam:UpdateRoleDescription]
  harmless: They give no permission to anybody but AWS.

# Logs
- what: the logs' retention
  actions: [logs:DeleteRetentionPolicy, logs:PutRetentionPolicy]
  seen_by: [no-drift]
- what: records that are deleted from the logs, added to them or rewritten
  actions:
    - logs:*ssociateKmsKey
    - logs:*BearerTokenAuthentication
    - logs:*DataProtectionPolicy
    - logs:*SyslogConfiguration
    - logs:*Transformer
    - logs:CreateLogStream
    - logs:DeleteLogStream
    - logs:ProcessWithPipeline
    - logs:PutLogEvents
  unseen: No check reads the logs' records.
- what: reads and copies of the logs
  actions:
    - logs:*MetricFilter
    - logs:*SubscriptionFilter
    - logs:CreateExportTask
    - logs:CreateLogAnomalyDetector
    - logs:FilterLogEvents
    - logs:IntegrateWith*
    - logs:PutLogGroupDeletionProtection
    - logs:StartLiveTail
    - logs:StartQuery
    - logs:Unmask
  harmless: They hold addresses and the manager's events, and nothing from inside a sandbox.

# Reads of settings. The proof holds these patterns to the actions that AWS classes as reads or listings.
- what: settings
  actions:
    - cloudwatch:Describe*
    - cloudwatch:List*
    - dynamodb:Describe*
    - dynamodb:GetResourcePolicy
    - dynamodb:List*
    - ebs:List*
    - ec2:Describe*
    - ec2:Get*
    - ec2:Validate*
    - iam:GenerateServiceLastAccessedDetails
    - iam:Get*
    - iam:List*
    - iam:SimulatePrincipalPolicy
    - logs:Describe*
    - logs:Get*
    - logs:List*
    - route53resolver:Get*
    - route53resolver:List*
    - s3:Get*
    - s3:List*
    - ssm:Describe*
    - ssm:Get*
    - ssm:List*
  harmless: A fleet's settings, user data and documents hold no secret.
