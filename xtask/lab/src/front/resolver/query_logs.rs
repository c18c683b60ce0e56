//! Route 53 Resolver's query logging. It is recorded, and logs no query.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::store::Store;
use super::{new_id, not_found, not_served, paged, reply, require_vpc};
use crate::front::Context;
use crate::front::wire::{Answer, Refusal, ensure, list, text};
use crate::moto::ACCOUNT;

const CONFIG: &str = "ResolverQueryLogConfig";
const CONFIG_ID: &str = "ResolverQueryLogConfigId";
const CONFIG_PREFIX: &str = "rqlc-";
const ASSOCIATION: &str = "ResolverQueryLogConfigAssociation";
const VPC: &str = "ResourceId";
const DESTINATION: &str = "DestinationArn";
const TOKEN: &str = "CreatorRequestId";
const BAD_PARAMETER: &str = "InvalidParameterException";
const BAD_REQUEST: &str = "InvalidRequestException";

/// The configurations of a region, and the VPCs that use them.
#[derive(Default)]
pub struct QueryLogs {
    pub configs: Store,
    associations: Vec<Value>,
}

impl QueryLogs {
    /// Answers a request about query logging.
    pub async fn serve(
        &mut self,
        context: Context<'_>,
        action: &str,
        params: &Value,
    ) -> Answer<Value> {
        let id = text(params, CONFIG_ID);
        match action {
            "CreateResolverQueryLogConfig" => self.create(context, params).await,
            "GetResolverQueryLogConfig" => Ok(json!({ CONFIG: self.describe(id)? })),
            "ListResolverQueryLogConfigs" => {
                let all = self.configs.with_prefix(CONFIG_PREFIX);
                let all = all.iter().flat_map(|it| self.describe(text(it, "Id")));
                listing(context, params, CONFIG, all.collect())
            }
            "DeleteResolverQueryLogConfig" => {
                let config = self.describe(id)?;
                let used = format!("{id} cannot be deleted while a VPC is associated with it");
                ensure(config["AssociationCount"] == 0, BAD_REQUEST, used)?;
                self.configs.remove(id);
                Ok(reply(CONFIG, config, "DELETING"))
            }

            "AssociateResolverQueryLogConfig" => self.associate(context, params).await,
            "GetResolverQueryLogConfigAssociation" => {
                let id = text(params, "ResolverQueryLogConfigAssociationId");
                let associations = self.read_associations();
                let found = associations.iter().find(|it| it["Id"] == id);
                Ok(json!({ ASSOCIATION: found.ok_or_else(|| not_found(id))? }))
            }
            "ListResolverQueryLogConfigAssociations" => {
                listing(context, params, ASSOCIATION, self.read_associations())
            }
            "DisassociateResolverQueryLogConfig" => {
                let same = |it: &Value| it[CONFIG_ID] == id && it[VPC] == params[VPC];
                let index = self.associations.iter().position(same);
                let index = index.ok_or_else(|| not_found("The association"))?;
                let association = self.associations.remove(index);
                Ok(reply(ASSOCIATION, association, "DELETING"))
            }

            "ListTagsForResource" | "TagResource" | "UntagResource" => {
                self.configs.serve_tags(context, action, params)
            }
            _ => Err(not_served(action)),
        }
    }

    /// Each is `CREATING` for one reading.
    fn read_associations(&mut self) -> Vec<Value> {
        let read = self.associations.clone();
        (self.associations.iter_mut()).for_each(|it| it["Status"] = "ACTIVE".into());
        read
    }

    fn describe(&self, id: &str) -> Answer<Value> {
        let mut fields = self.configs.get(id)?;
        let own = self.associations.iter().filter(|it| it[CONFIG_ID] == id);
        fields["AssociationCount"] = own.count().into();
        Ok(fields)
    }

    async fn create(&mut self, context: Context<'_>, params: &Value) -> Answer<Value> {
        for (field, longest) in [("Name", 64), (DESTINATION, 600), (TOKEN, 255)] {
            let limit = format!("{field} has from 1 to {longest} characters");
            let length = text(params, field).len();
            ensure((1..=longest).contains(&length), BAD_PARAMETER, limit)?;
        }
        let configs = self.configs.with_prefix(CONFIG_PREFIX);
        if let Some(first) = configs.iter().find(|it| it[TOKEN] == params[TOKEN]) {
            let id = text(first, "Id");
            let same = |field: &str| first[field] == params[field];
            ensure(
                same("Name") && same(DESTINATION),
                "ResourceExistsException",
                format!("{id} was created with this {TOKEN} and other settings"),
            )?;
            return Ok(json!({ CONFIG: self.describe(id)? }));
        }
        check_destination(context, text(params, DESTINATION)).await?;

        let fields = json!({
            "OwnerId": ACCOUNT,
            "Status": "CREATED",
            "ShareStatus": "NOT_SHARED",
            "CreationTime": Timestamp::now().to_string(),
            "Name": params["Name"],
            DESTINATION: params[DESTINATION],
            TOKEN: params[TOKEN],
        });
        let arn_type = "resolver-query-log-config";
        let made = self
            .configs
            .insert(context, CONFIG_PREFIX, arn_type, fields, params);
        Ok(reply(CONFIG, self.describe(text(&made, "Id"))?, "CREATING"))
    }

    /// A VPC logs to at most one destination of each service.
    async fn associate(&mut self, context: Context<'_>, params: &Value) -> Answer<Value> {
        let (id, vpc) = (text(params, CONFIG_ID), text(params, VPC));
        let config = self.describe(id)?;
        require_vpc(context, vpc).await?;
        for existing in self.associations.iter().filter(|it| it[VPC] == vpc) {
            let other = self.describe(text(existing, CONFIG_ID))?;
            let again = format!("[RSLVR-01303] {vpc} is already associated with {id}");
            ensure(other["Id"] != id, BAD_REQUEST, again)?;
            ensure(
                service(text(&other, DESTINATION)) != service(text(&config, DESTINATION)),
                BAD_REQUEST,
                format!("[RSLVR-01306] {vpc} already logs to a destination of this type"),
            )?;
        }
        let association = json!({
            "Id": new_id("rqlca-"),
            CONFIG_ID: id,
            VPC: vpc,
            "Status": "CREATING",
            "CreationTime": Timestamp::now().to_string(),
        });
        self.associations.push(association.clone());
        Ok(json!({ ASSOCIATION: association }))
    }
}

/// The service that an ARN belongs to.
fn service(arn: &str) -> &str {
    arn.split(':').nth(2).unwrap_or_default()
}

/// A log group has to exist. A bucket or a delivery stream is taken on trust.
async fn check_destination(context: Context<'_>, arn: &str) -> Answer<()> {
    let unusable = format!("{arn} is not an existing log group, a bucket or a delivery stream");
    if service(arn) != "logs" {
        let is_known = matches!(service(arn), "s3" | "firehose");
        return ensure(is_known, BAD_PARAMETER, unusable);
    }
    let Context { moto, region, .. } = context;
    let name = arn.split(':').nth(6).unwrap_or_default();
    let params = json!({ "logGroupName": name });
    let streams = moto.logs(region, "DescribeLogStreams", &params).await;
    ensure(streams.is_ok(), BAD_PARAMETER, unusable)
}

/// A page of the `items` that pass the request's filters.
fn listing(
    context: Context<'_>,
    params: &Value,
    kind: &str,
    mut items: Vec<Value>,
) -> Answer<Value> {
    let fields: &[&str] = match kind {
        CONFIG => &[
            "Arn",
            TOKEN,
            DESTINATION,
            "Id",
            "Name",
            "OwnerId",
            "ShareStatus",
            "Status",
        ],
        _ => &["Id", CONFIG_ID, VPC, "Status"],
    };
    let total = items.len();
    for filter in list(params, "Filters") {
        let name = text(filter, "Name");
        if !fields.contains(&name) {
            let message = format!("The lab knows no filter {name:?} for this listing");
            return Err(Refusal::new(BAD_PARAMETER, message));
        }
        items.retain(|item| list(filter, "Values").contains(&item[name]));
    }
    let filtered = items.len();
    let mut reply = paged(context, params, &format!("{kind}s"), items)?;
    reply["TotalCount"] = total.into();
    reply["TotalFilteredCount"] = filtered.into();
    Ok(reply)
}
