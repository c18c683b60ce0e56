//! EC2: which requests are mended, client tokens, and paging.

mod balancers;
mod images;
mod ingress;
mod instances;
mod lag;
mod launch;
mod limits;
mod lookups;
mod members;
mod network;
mod peerings;
mod reachability;
mod scene;
mod teardown;
mod templates;
mod transitions;

use std::collections::{HashMap, HashSet};
use std::sync::atomic::Ordering;

use xmltree::Element;

pub use self::balancers::{FixedAddresses, Placement};
pub use self::images::restore_image;
pub use self::scene::survey;
use super::Context;
use super::paging::page;
use super::query::{Query, Tags};
use super::wire::{Answer, Call, Refusal, Reply, ensure};
use super::xml::{Xml, leaf, node};

/// The listings that come in pages: the action, its list, and the id of a member.
#[rustfmt::skip]
const PAGED: [(&str, &str, &str); 12] = [
    ("DescribeImages", "imagesSet", "imageId"),
    ("DescribeInstances", "reservationSet", "reservationId"),
    ("DescribeInternetGateways", "internetGatewaySet", "internetGatewayId"),
    ("DescribeLaunchTemplates", "launchTemplates", "launchTemplateId"),
    ("DescribeNatGateways", "natGatewaySet", "natGatewayId"),
    ("DescribeRouteTables", "routeTableSet", "routeTableId"),
    ("DescribeSecurityGroupRules", "securityGroupRuleSet", "securityGroupRuleId"),
    ("DescribeSecurityGroups", "securityGroupInfo", "groupId"),
    ("DescribeSnapshots", "snapshotSet", "snapshotId"),
    ("DescribeSubnets", "subnetSet", "subnetId"),
    ("DescribeVpcEndpoints", "vpcEndpointSet", "vpcEndpointId"),
    ("DescribeVpcs", "vpcSet", "vpcId"),
];

/// What EC2 would know of a region, and moto does not.
#[derive(Default)]
pub struct Memory {
    /// By action and token: the request and its reply.
    tokens: HashMap<(String, String), (Query, Element)>,
    /// By zone and token: the request and the instances that it launched.
    launches: HashMap<(String, String), (Query, Vec<String>)>,
    /// By id and version: the data as it was sent.
    templates: HashMap<(String, String), Query>,
    images: HashMap<String, images::Image>,
    /// The instances that moto has yet to terminate.
    live: HashSet<String>,
    /// The endpoints whose private DNS was changed, and to what.
    private_dns: HashMap<String, String>,
    /// By endpoint for S3: whether its private names serve only inbound resolvers.
    inbound_only: HashMap<String, String>,
    balancers: balancers::Interfaces,
    newcomers: lag::Newcomers,
    transitions: transitions::Transitions,
    /// The default EBS key, if it is not AWS's own.
    disk_key: Option<String>,
}

/// EC2 in one region, for its own requests and for the services that build on it.
pub struct Ec2<'a> {
    context: Context<'a>,
    memory: &'a mut Memory,
}

impl<'a> Ec2<'a> {
    /// For the length of one request.
    pub fn new(context: Context<'a>, memory: &'a mut Memory) -> Self {
        Self { context, memory }
    }
}

pub async fn serve(context: Context<'_>, memory: &mut Memory, call: &Call) -> Answer<Reply> {
    let query = Query::parse(&call.body);
    let filters = query.list("Filter");
    ensure(
        filters.iter().flat_map(|it| it.values("Value")).count() <= 200,
        "FilterLimitExceeded",
        "The maximum number of filter values specified on a single call is 200",
    )?;
    let mut ec2 = Ec2 { context, memory };
    // moto performs some dry runs for real. There are no permissions to check.
    if query.text("DryRun") == "true" {
        ec2.check_arguments(&query).await?;
        let message = "Request would have succeeded, but DryRun flag is set.";
        return Err(Refusal::new("DryRunOperation", message).with_status(412));
    }
    ec2.memory.newcomers.require_known(call)?;
    ec2.end_transitions().await;
    ec2.remove_released_interfaces().await?;
    ec2.report_self_terminations().await?;

    let mut root = match PAGED.iter().find(|(action, ..)| *action == call.action) {
        Some((_, list, id)) => ec2.paged(query, list, id).await?,
        None => ec2.once(query).await?,
    };
    ec2.show_transitions(&mut root);
    if let Some(listings) = context.effects.lag {
        memory.newcomers.admit(&call.action, &root, listings);
    }
    let is_stale = memory.newcomers.hide(&call.action, &mut root);
    context.effects.is_stale.store(is_stale, Ordering::Relaxed);
    Ok(Reply::from_xml(&root))
}

impl Ec2<'_> {
    async fn perform(&mut self, query: Query) -> Answer<Element> {
        match query.text("Action") {
            "RunInstances" => self.run_instances(query).await,
            "DescribeInstances" => self.describe_instances(query).await,
            "StartInstances" | "StopInstances" | "TerminateInstances" => {
                self.change_states(query).await
            }
            "RebootInstances" => Err(Refusal::new(
                "UnsupportedOperation",
                "The lab cannot reboot an instance; stop it and start it",
            )),
            "ModifyInstanceMetadataOptions" => self.modify_metadata_options(query).await,
            "ModifyInstanceAttribute" => self.modify_attribute(query).await,
            "GetConsoleOutput" => self.console_output(query).await,
            "GetEbsDefaultKmsKeyId" | "ModifyEbsDefaultKmsKeyId" => {
                Ok(self.default_disk_key(&query))
            }
            // There is no retention rule, so the Recycle Bin is always empty.
            "ListVolumesInRecycleBin" => match query.values("VolumeId").into_iter().next() {
                Some(id) => Err(Refusal::new(
                    "InvalidVolume.NotFound",
                    format!("The volume '{id}' does not exist."),
                )),
                None => Ok(node(
                    "ListVolumesInRecycleBinResponse",
                    [node("volumeSet", [])],
                )),
            },
            "CreateTags" => self.create_tags(query).await,
            "DeleteTags" => self.delete_tags(query).await,

            "CreateLaunchTemplate" | "CreateLaunchTemplateVersion" => {
                self.create_template_version(query).await
            }
            "DescribeLaunchTemplates" => self.describe_templates(query).await,
            "DescribeLaunchTemplateVersions" => self.describe_template_versions(query).await,

            "CreateImage" => self.create_image(query).await,
            "DescribeImages" => self.describe_images(query).await,
            "ModifyImageAttribute" => self.modify_image_attribute(query).await,
            "DisableImage" => self.disable_image(&query),
            "DeregisterImage" => self.deregister_image(query).await,
            "DescribeSnapshots" => self.describe_snapshots(query).await,

            "CreateVpc" => self.create_vpc(query).await,
            "DescribeSecurityGroupRules" => self.describe_rules(query).await,
            "DescribeFlowLogs" => self.describe_flow_logs(query).await,
            "DescribeNatGateways" => self.describe_nat_gateways(query).await,
            "AuthorizeSecurityGroupIngress" | "AuthorizeSecurityGroupEgress" => {
                self.authorize(query).await
            }
            "CreateVpcPeeringConnection" => self.create_peering(query).await,
            "DescribeVpcPeeringConnections" => self.describe_peerings(query).await,
            "CreateTransitGatewayVpcAttachment" => self.create_transit_attachment(query).await,
            "CreateRoute" => self.create_route(query).await,
            "DescribeNetworkInterfaces" => self.describe_interfaces(query).await,
            "CreateVpcEndpoint" => self.create_endpoint(query).await,
            "ModifyVpcEndpoint" => self.modify_endpoint(query).await,
            "DescribeVpcEndpoints" => self.describe_endpoints(query).await,

            "DeleteSubnet" => self.delete_subnet(query).await,
            "DeleteSecurityGroup" => self.delete_group(query).await,
            "DeleteNatGateway" => self.delete_nat_gateway(query).await,
            "ReleaseAddress" => self.release_address(query).await,
            "DetachInternetGateway" => self.detach_internet_gateway(query).await,
            "DeleteVpc" => self.delete_vpc(query).await,
            _ => self.pass(&query).await,
        }
    }

    /// Performs a request, unless its token has been seen. A launch has rules of its own.
    async fn once(&mut self, query: Query) -> Answer<Element> {
        let (action, token) = (query.text("Action"), query.text("ClientToken"));
        ensure(
            token.is_ascii() && token.len() <= 64,
            "InvalidParameterValue",
            "ClientToken must be at most 64 ASCII characters",
        )?;
        if token.is_empty() || action == "RunInstances" {
            return self.gradually(query).await;
        }
        let key = (action.to_owned(), token.to_owned());
        if let Some((first, reply)) = self.memory.tokens.get(&key) {
            return same_request(first, &query).map(|()| reply.clone());
        }
        let reply = self.gradually(query.clone()).await?;
        self.memory.tokens.insert(key, (query, reply.clone()));
        Ok(reply)
    }

    async fn paged(&mut self, mut query: Query, list: &str, id: &str) -> Answer<Element> {
        let token = query.remove("NextToken");
        let asked = query.remove("MaxResults");
        let asked = asked.map(|it| it.parse().unwrap_or(0));
        ensure(
            asked.is_none_or(|size| (5..=1000).contains(&size)),
            "InvalidParameterValue",
            "MaxResults must be from 5 to 1000",
        )?;
        let by_id = query.has("InstanceId");
        ensure(
            asked.is_none() || !by_id,
            "InvalidParameterCombination",
            "The parameter instancesSet cannot be used with the parameter maxResults",
        )?;
        if !by_id {
            // Otherwise moto cuts some listings short by itself.
            query.set("MaxResults", i32::MAX);
        }

        let imposed = self.context.effects.page_size.filter(|_| !by_id);
        let mut root = self.perform(query).await?;
        let mut items = root.take_items(list);
        let token = token.as_deref();
        let next = match list {
            "reservationSet" => instances::page_of_reservations(&mut items, token, asked, imposed),
            _ => page(&mut items, |item| item.text(id), token, asked, imposed),
        }?;
        root.put(node(list, items));
        root.take_child("nextToken");
        if let Some(next) = next {
            root.put(leaf("nextToken", next));
        }
        Ok(root)
    }

    /// Reads the key, or sets it. moto does not keep one.
    fn default_disk_key(&mut self, query: &Query) -> Element {
        if let Some(key) = query.get("KmsKeyId") {
            self.memory.disk_key = Some(key.into());
        }
        let key = self.memory.disk_key.as_deref().unwrap_or("alias/aws/ebs");
        node(
            &format!("{}Response", query.text("Action")),
            [leaf("kmsKeyId", key)],
        )
    }

    async fn pass(&self, query: &Query) -> Answer<Element> {
        self.context.moto.ec2(self.context.region, query).await
    }

    async fn ask(&self, action: &str, fields: &[(&str, &str)]) -> Answer<Element> {
        self.pass(&request(action, fields)).await
    }

    async fn tag(&self, resource: &str, tags: &Tags) -> Answer<()> {
        if !tags.is_empty() {
            let mut query = request("CreateTags", &[("ResourceId.1", resource)]);
            query.set_tags(tags);
            self.pass(&query).await?;
        }
        Ok(())
    }
}

/// A request of the front's own.
fn request(action: &str, fields: &[(&str, &str)]) -> Query {
    Query::of(&[&[("Action", action), ("Version", "2016-11-15")], fields].concat())
}

fn same_request(first: &Query, again: &Query) -> Answer<()> {
    ensure(
        first == again,
        "IdempotentParameterMismatch",
        "Arguments on this idempotent request are inconsistent with arguments used in previous \
         request(s).",
    )
}
