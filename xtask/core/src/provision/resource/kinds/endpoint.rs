//! VPC endpoints.

use super::*;

/// An interface endpoint.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Endpoint<T = String> {
    pub vpc: T,
    pub service: String,
    pub subnets: Vec<T>,
    pub security_groups: Vec<T>,
    /// Whether the service's usual name leads to it from inside the VPC.
    pub private_dns: bool,
    pub policy: Json,
}

impl<T> Endpoint<T> {
    /// S3's private names serve only on-premises resolvers unless they are told otherwise, and EC2
    /// refuses that in a VPC with no gateway endpoint.
    pub fn needs_dns_options(&self) -> bool {
        self.service.ends_with(".s3")
    }
}

/// All the changes to an endpoint, which EC2 takes in one request.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct EndpointEdit {
    pub add_subnets: Vec<String>,
    pub remove_subnets: Vec<String>,
    pub add_groups: Vec<String>,
    pub remove_groups: Vec<String>,
    pub private_dns: Option<bool>,
    pub policy: Option<Json>,
}

impl ResourceKind for Endpoint {
    type Planned = Endpoint<Text>;
    type Detail = Infallible;
    type Edit = EndpointEdit;

    const TERRAFORM_FILE: &str = "network.tf";
    const REPLACED_WITH_REFERENCES: bool = true;

    fields! {
        replaced_for: [vpc, service],
        edited: [subnets, security_groups, private_dns, policy],
    }

    fn lookup() -> Lookup {
        Lookup::Tag
    }

    fn references(&self) -> Vec<&String> {
        let used = self.subnets.iter().chain(&self.security_groups);
        used.chain([&self.vpc]).collect()
    }

    fn vpc(&self) -> Option<&str> {
        Some(&self.vpc)
    }

    fn edits(&self, found: &Self, _: &Handles) -> Vec<EndpointEdit> {
        let same_policy = self.policy.canonical() == found.policy.canonical();
        let edit = EndpointEdit {
            add_subnets: minus(&self.subnets, &found.subnets).collect(),
            remove_subnets: minus(&found.subnets, &self.subnets).collect(),
            add_groups: minus(&self.security_groups, &found.security_groups).collect(),
            remove_groups: minus(&found.security_groups, &self.security_groups).collect(),
            private_dns: changed(&self.private_dns, &found.private_dns),
            policy: (!same_policy).then(|| self.policy.clone()),
        };
        Vec::from_iter(changed(&edit, &EndpointEdit::default()))
    }

    fn dry_run(&self, vpc: Option<String>) -> Option<DryRun> {
        let service = self.service.clone();
        Some(DryRun::CreateEndpoint { vpc: vpc?, service })
    }

    fn charge(endpoint: &Endpoint<Text>) -> Option<(Charge, u32)> {
        let (what, price) = ("endpoint in a zone", "endpoint_zone");
        Some((Charge { what, price }, endpoint.subnets.len() as u32))
    }

    fn cloudformation(endpoint: &Endpoint<Text>, _: &Text, tags: &Tags) -> Vec<Declaration> {
        let endpoint = json!({
            "VpcEndpointType": "Interface",
            "VpcId": endpoint.vpc,
            "ServiceName": endpoint.service,
            "SubnetIds": endpoint.subnets,
            "SecurityGroupIds": endpoint.security_groups,
            "PrivateDnsEnabled": endpoint.private_dns,
            "DnsOptions": endpoint.needs_dns_options().then(|| json!({
                "PrivateDnsOnlyForInboundResolverEndpoint": "AllResolvers",
            })),
            "PolicyDocument": endpoint.policy.value(),
        });
        vec![Declaration::tagged("AWS::EC2::VPCEndpoint", tags, endpoint)]
    }

    fn terraform(endpoint: &Endpoint<Text>, _: &Text) -> Vec<Declaration> {
        let properties = json!({
            "vpc_endpoint_type": "Interface",
            "vpc_id": endpoint.vpc,
            "service_name": endpoint.service,
            "subnet_ids": endpoint.subnets,
            "security_group_ids": endpoint.security_groups,
            "private_dns_enabled": endpoint.private_dns,
            // The provider would drop a block that held nothing but `false`.
            "dns_options": endpoint.needs_dns_options().then(|| json!({
                "dns_record_ip_type": "ipv4",
                "private_dns_only_for_inbound_resolver_endpoint": false,
            })),
            "policy": endpoint.policy.jsonencode(),
        });
        vec![Declaration::main("aws_vpc_endpoint", properties)]
    }
}
