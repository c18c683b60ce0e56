use crate::client::{Aws, Network, filter, tag, unique};

const IN_USE: &str = "DependencyViolation";

#[tokio::test]
async fn a_live_instance_holds_its_subnet_and_group_and_they_hold_the_vpc() {
    let aws = Aws::shared().await;
    let network = aws.network().await;
    let instance = aws.launch(&network, "").await;
    let deletions = [
        ("DeleteSubnet", format!("SubnetId={}", network.subnet)),
        ("DeleteSecurityGroup", format!("GroupId={}", network.group)),
        ("DeleteVpc", format!("VpcId={}", network.vpc)),
    ];
    for (action, fields) in &deletions {
        assert_eq!(aws.refusal(action, fields).await, IN_USE, "{action}");
    }
    aws.change("TerminateInstances", &instance).await;
    for (action, fields) in &deletions {
        aws.ec2(action, fields).await;
    }
}

#[tokio::test]
async fn a_rule_that_names_a_group_keeps_its_description_and_holds_that_group() {
    let aws = Aws::shared().await;
    let Network { vpc, group, .. } = aws.network().await;
    let peer = aws.group(&vpc).await;
    let rule = "IpPermissions.1";
    let fields = format!(
        "GroupId={group} {rule}.IpProtocol=tcp {rule}.FromPort=443 {rule}.ToPort=443 \
         {rule}.Groups.1.GroupId={peer} {rule}.Groups.1.Description=why"
    );
    let added = aws.ec2("AuthorizeSecurityGroupIngress", &fields).await;
    let of_group = filter(1, "group-id", &group);
    let rules = aws.ec2("DescribeSecurityGroupRules", &of_group).await;
    assert_eq!(rules.all("securityGroupRuleSet/item/description"), ["why"]);

    let delete = format!("GroupId={peer}");
    assert_eq!(aws.refusal("DeleteSecurityGroup", &delete).await, IN_USE);
    let id = added.one("securityGroupRuleId");
    let revoke = format!("GroupId={group} SecurityGroupRuleId.1={id}");
    aws.ec2("RevokeSecurityGroupIngress", &revoke).await;
    aws.ec2("DeleteSecurityGroup", &delete).await;
}

#[tokio::test]
async fn the_default_group_admits_its_members_and_cannot_be_deleted() {
    let aws = Aws::shared().await;
    let vpc = aws.network().await.vpc;
    let default = filter(1, "vpc-id", &vpc) + &filter(2, "group-name", "default");
    let group = aws.ec2("DescribeSecurityGroups", &default).await;
    let id = group.one("securityGroupInfo/item/groupId");
    assert_eq!(group.all("ipPermissions/item/groups/item/groupId"), [&*id]);
    let delete = format!("GroupId={id}");
    let refusal = aws.refusal("DeleteSecurityGroup", &delete).await;
    assert_eq!(refusal, "CannotDelete");
}

#[tokio::test]
async fn a_nat_gateway_is_found_by_tag_and_holds_what_it_uses() {
    let aws = Aws::shared().await;
    let (Network { vpc, subnet, .. }, name) = (aws.network().await, unique());
    let internet = aws.ec2("CreateInternetGateway", "").await;
    let attachment = format!(
        "VpcId={vpc} InternetGatewayId={}",
        internet.one("internetGatewayId")
    );
    aws.ec2("AttachInternetGateway", &attachment).await;
    let address = aws.ec2("AllocateAddress", "Domain=vpc").await;
    let address = address.one("allocationId");
    let tag = tag(1, "natgateway", "name", &name);
    let create = format!("SubnetId={subnet} AllocationId={address} {tag}");
    let gateway = aws.ec2("CreateNatGateway", &create).await;

    for (value, count) in [(&*name, 1), ("another", 0)] {
        let by_tag = filter(1, "tag:name", value);
        let found = aws.ec2("DescribeNatGateways", &by_tag).await;
        assert_eq!(found.all("natGatewayId").len(), count);
    }
    let held = [
        (
            "ReleaseAddress",
            format!("AllocationId={address}"),
            "InvalidIPAddress.InUse",
        ),
        ("DetachInternetGateway", attachment, IN_USE),
        ("DeleteSubnet", format!("SubnetId={subnet}"), IN_USE),
    ];
    for (action, fields, code) in &held {
        assert_eq!(aws.refusal(action, fields).await, *code);
    }
    let delete = format!("NatGatewayId={}", gateway.one("natGatewayId"));
    aws.ec2("DeleteNatGateway", &delete).await;
    let by_id = format!("AllocationId.1={address}");
    let address = aws.ec2("DescribeAddresses", &by_id).await;
    assert_eq!(address.one("associationId"), "");
    for (action, fields, _) in &held {
        aws.ec2(action, fields).await;
    }
}

#[tokio::test]
async fn an_endpoint_needs_dns_is_made_once_for_a_token_and_can_be_changed() {
    let aws = Aws::shared().await;
    let Network { vpc, subnet, group } = aws.network().await;
    let create = format!(
        "VpcId={vpc} VpcEndpointType=Interface ServiceName=com.amazonaws.us-east-1.ssm \
         SubnetId.1={subnet} SecurityGroupId.1={group} PrivateDnsEnabled=true ClientToken={}",
        unique()
    );
    let refusal = aws.refusal("CreateVpcEndpoint", &create).await;
    assert_eq!(refusal, "InvalidParameter");
    let hostnames = format!("VpcId={vpc} EnableDnsHostnames.Value=true");
    aws.ec2("ModifyVpcAttribute", &hostnames).await;
    aws.ec2("CreateVpcEndpoint", &create).await;
    let again = aws.ec2("CreateVpcEndpoint", &create).await;

    let modify = format!(
        "VpcEndpointId={} PrivateDnsEnabled=false",
        again.one("vpcEndpointId")
    );
    aws.ec2("ModifyVpcEndpoint", &modify).await;
    let in_vpc = filter(1, "vpc-id", &vpc);
    let endpoints = aws.ec2("DescribeVpcEndpoints", &in_vpc).await;
    assert_eq!(endpoints.all("privateDnsEnabled"), ["false"]);
    let delete = format!("GroupId={group} SubnetId={subnet}");
    for action in ["DeleteSecurityGroup", "DeleteSubnet"] {
        assert_eq!(aws.refusal(action, &delete).await, IN_USE);
    }
}

#[tokio::test]
async fn a_peering_is_found_by_the_vpc_on_each_side() {
    let aws = Aws::shared().await;
    let (ours, theirs) = (aws.network().await.vpc, aws.network().await.vpc);
    let fields = format!("VpcId={ours} PeerVpcId={theirs}");
    aws.ec2("CreateVpcPeeringConnection", &fields).await;
    for (side, count) in [("requester", 1), ("accepter", 0)] {
        let by_side = filter(1, &format!("{side}-vpc-info.vpc-id"), &ours);
        let found = aws.ec2("DescribeVpcPeeringConnections", &by_side).await;
        assert_eq!(found.all("vpcPeeringConnectionId").len(), count);
    }
}

#[tokio::test]
async fn a_dry_run_makes_nothing() {
    let aws = Aws::shared().await;
    let name = unique();
    let tag = tag(1, "vpc", "name", &name);
    let fields = format!("CidrBlock=10.0.0.0/16 DryRun=true {tag}");
    assert_eq!(aws.refusal("CreateVpc", &fields).await, "DryRunOperation");
    let found = aws.ec2("DescribeVpcs", &filter(1, "tag:name", &name)).await;
    assert!(found.all("vpcId").is_empty());
}

#[tokio::test]
async fn an_interface_says_whether_an_endpoint_or_a_nat_gateway_made_it() {
    let aws = Aws::shared().await;
    let Network { vpc, subnet, .. } = aws.network().await;
    let address = aws.ec2("AllocateAddress", "Domain=vpc").await;
    let address = address.one("allocationId");
    let gateway = format!("SubnetId={subnet} AllocationId={address}");
    aws.ec2("CreateNatGateway", &gateway).await;
    let endpoint = format!(
        "VpcId={vpc} SubnetId.1={subnet} VpcEndpointType=Interface \
         ServiceName=com.amazonaws.us-east-1.ssm"
    );
    aws.ec2("CreateVpcEndpoint", &endpoint).await;

    let in_vpc = filter(1, "vpc-id", &vpc);
    let interfaces = aws.ec2("DescribeNetworkInterfaces", &in_vpc).await;
    let mut types = interfaces.all("interfaceType");
    types.sort();
    assert_eq!(types, ["nat_gateway", "vpc_endpoint"]);
}
