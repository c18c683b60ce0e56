//! The Terraform root module, which OpenTofu reads too.

mod layout;
mod resources;
mod syntax;

use std::collections::BTreeMap;

use hcl::{Attribute, Block, Body, Expression};
use serde_json::json;

use self::syntax::{Writer, code};
use super::{BUILD_IMAGE, Piece, Pieces, words};
use crate::model::config::Zones;
use crate::provision::blueprint::spec::Spec;
use crate::provision::blueprint::{Address, Blueprint, Kind, Ref, Resource};

/// In full, so that OpenTofu and Terraform mean the same provider.
const PROVIDER: &str = "registry.terraform.io/hashicorp/aws";
const HEADER: &str =
    "# Written by `onehost generate`. Change the fleet's configuration and generate again.\n\n";

/// Contents by file name.
pub fn files(blueprint: &Blueprint) -> BTreeMap<&'static str, String> {
    let pieces = Pieces::new(blueprint, resources::pieces);
    let writer = Writer {
        lookup: &|reference| lookup(&pieces, reference),
    };
    let mut files = BTreeMap::from([("main.tf", preamble(blueprint, &writer))]);
    for (resource, piece) in pieces.iter() {
        let name = local_name(&resource.address, piece);
        let mut block = writer.block("resource", &[piece.type_name, &name], &piece.properties);
        block.body.extend(lifecycle(resource, piece));
        let awaited: Vec<Expression> = (pieces.awaited_by(resource, piece).into_iter())
            .map(|(address, piece)| code(&full_name(address, piece)))
            .collect();
        if !awaited.is_empty() {
            block.body.extend([Attribute::new("depends_on", awaited)]);
        }
        let file = file_for(resource.address.kind);
        files.entry(file).or_default().push(block);
    }
    (files.into_iter())
        .map(|(name, blocks)| {
            let text = hcl::format::to_string(&Body::from_iter(blocks)).expect("a body is HCL");
            (name, format!("{HEADER}{}", layout::tidy(&text)))
        })
        .collect()
}

fn file_for(kind: Kind) -> &'static str {
    match kind {
        Kind::Table | Kind::Parameter | Kind::LogGroup | Kind::Bucket => "records.tf",
        Kind::Role | Kind::InstanceProfile => "iam.tf",
        Kind::Document => "documents.tf",
        Kind::LaunchTemplate => "hosts.tf",
        Kind::DnsDomainList | Kind::DnsRuleGroup | Kind::DnsAssociation => "dns.tf",
        Kind::Vpc
        | Kind::Peering
        | Kind::InternetGateway
        | Kind::ElasticIp
        | Kind::RouteTable
        | Kind::Subnet
        | Kind::NatGateway
        | Kind::SecurityGroup
        | Kind::DefaultSecurityGroup
        | Kind::Endpoint
        | Kind::FlowLog => "network.tf",
    }
}

fn preamble(blueprint: &Blueprint, writer: &Writer) -> Vec<Block> {
    let config = &blueprint.config;
    // The provider would also leave out those of the fleet's own tags that a prefix covers.
    let own_keys = || blueprint.resources.iter().flat_map(|r| r.tags.keys());
    let ignored: Vec<&String> = (config.drift.ignore_tag_prefixes.iter())
        .filter(|prefix| !own_keys().any(|key| key.starts_with(*prefix)))
        .collect();
    let versions = json!({
        "required_version": ">= 1.5",
        "required_providers": {
            "aws": syntax::map(json!({ "source": PROVIDER, "version": "~> 6.0" })),
        },
    });
    let provider = json!({
        "region": config.region,
        "allowed_account_ids": config.account.as_ref().map(|id| [id]),
        "ignore_tags": (!ignored.is_empty()).then(|| json!({ "key_prefixes": ignored })),
    });
    let mut blocks = vec![
        writer.block("terraform", &[], &versions),
        writer.block("provider", &["aws"], &provider),
        writer.block("data", &["aws_caller_identity", "current"], &json!({})),
        writer.block("data", &["aws_partition", "current"], &json!({})),
    ];
    if let Zones::Count(_) = config.network.zones {
        // Local and Wavelength Zones would otherwise sort among the others.
        let ordinary =
            json!({ "filter": { "name": "zone-type", "values": ["availability-zone"] } });
        blocks.push(writer.block("data", &["aws_availability_zones", "ordinary"], &ordinary));
    }
    let next = json!({ "description": "Builds the host image.", "value": BUILD_IMAGE });
    blocks.push(writer.block("output", &["next_steps"], &next));
    blocks
}

fn lifecycle(resource: &Resource, piece: &Piece) -> Option<Block> {
    let setting = match &resource.spec {
        _ if !piece.is_main() => return None,
        // The ledger is the record that no host was ever reused.
        Spec::Table(_) => Attribute::new("prevent_destroy", true),
        // A zone that the region gains must not move a subnet from under its hosts.
        Spec::Subnet(subnet) if subnet.zone.as_literal().is_none() => {
            Attribute::new("ignore_changes", vec![code("availability_zone")])
        }
        _ => return None,
    };
    Some(Block::builder("lifecycle").add_attribute(setting).build())
}

fn local_name(address: &Address, piece: &Piece) -> String {
    let words: Vec<&str> = words(&address.name).chain(words(&piece.suffix)).collect();
    words.join("_")
}

fn full_name(address: &Address, piece: &Piece) -> String {
    format!("{}.{}", piece.type_name, local_name(address, piece))
}

fn lookup(pieces: &Pieces, reference: &Ref) -> String {
    let attribute = |address: &Address, attribute: &str| {
        let (_, piece) = (pieces.iter())
            .find(|(resource, piece)| resource.address == *address && piece.is_main())
            .expect("a blueprint refers only to its own resources");
        format!("{}.{attribute}", full_name(address, piece))
    };
    match reference {
        Ref::Account => "data.aws_caller_identity.current.account_id".into(),
        Ref::Partition => "data.aws_partition.current.partition".into(),
        Ref::DnsSuffix => "data.aws_partition.current.dns_suffix".into(),
        Ref::Zone(index) => format!("data.aws_availability_zones.ordinary.names[{index}]"),
        // The provider's id of a kind that AWS knows by name is that name.
        Ref::Id(address) => attribute(address, "id"),
        Ref::Arn(address) => attribute(address, "arn"),
    }
}
