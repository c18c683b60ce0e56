//! The fleet that a trial would make, and what it would cost. Nothing here changes the account.

use std::collections::BTreeMap;
use std::sync::Arc;

use onehost_core::model::config::Config;
use onehost_core::model::ids::Region;
use onehost_core::provision::blueprint::Blueprint;
use onehost_core::provision::cost::{self, Estimate};
use onehost_core::provision::{parse_config, trial};
use onehost_engine::Fleet;
use serde_json::{Value, json};

use super::Args;
use crate::context::Context;
use crate::exit::Failure;
use crate::terminal;

/// What the user is asked to agree to.
pub(super) struct Proposal {
    pub blueprint: Arc<Blueprint>,
    pub caller: String,
    estimate: Estimate,
}

impl Proposal {
    pub(super) async fn new(context: &Context, args: &Args) -> Result<Self, Failure> {
        if context.fleet_name().is_some() {
            return Err(Failure::usage("a trial makes a fleet of its own")
                .hint("leave out --fleet; --config lends it a file's settings"));
        }
        let model = match context.named_fleet()? {
            Some(_) => Some(context.config().await?),
            None => None,
        };
        let region = model.as_ref().map(|it| &it.region);
        let (cloud, region) = context.own_cloud(region, "`trial`").await?;
        let mut settings = settings(context, model.as_ref(), &region, args);
        let identity = Fleet::connect(cloud, &parse(&settings)?).await?.identity;
        trial::bind_to(&mut settings, &identity.account);
        let blueprint = Arc::new(Blueprint::new(&parse(&settings)?));
        Ok(Self {
            estimate: cost::while_building(&blueprint),
            caller: identity.arn,
            blueprint,
        })
    }

    pub(super) fn describe_fleet(&self) -> String {
        let config = &self.blueprint.config;
        let account = terminal::or_dash(config.account.as_ref());
        format!(
            "fleet {} in account {account}, region {}",
            config.name, config.region
        )
    }

    /// `None` if some part has no price.
    pub(super) fn hourly_usd(&self) -> Option<f64> {
        let is_whole = (self.estimate.items.iter()).all(|it| it.monthly_usd.is_some());
        is_whole.then(|| cost::hourly(self.estimate.monthly_usd))
    }

    pub(super) fn to_text(&self) -> String {
        let mut kinds = BTreeMap::<&str, u32>::new();
        for resource in &self.blueprint.resources {
            *kinds.entry(resource.address.kind.as_str()).or_default() += 1;
        }
        let kinds = kinds.iter().map(|(kind, n)| format!("{n} × {kind}"));
        let rows = self.estimate.items.iter().map(|item| {
            let price = (item.monthly_usd).map(|it| format!("${:.3}", cost::hourly(it)));
            vec![
                format!("  {}", item.what),
                price.unwrap_or_else(|| "no price".into()),
            ]
        });
        format!(
            "A trial makes the {}, as {}.\n\
             It creates an image, a builder, {} hosts, and: {}.\n\
             It then deletes them all, also if a step fails or you press Ctrl-C.\n\n\
             Cost: {} ${:.2} an hour, at {} list prices of {}. Requests, traffic, logs and the image are extra.\n{}",
            self.describe_fleet(),
            terminal::plain(&self.caller),
            self.blueprint.config.pool.max,
            kinds.collect::<Vec<_>>().join(", "),
            self.hourly_usd().map_or("more than", |_| "about"),
            cost::hourly(self.estimate.monthly_usd),
            self.estimate.prices_for,
            self.estimate.prices_as_of,
            terminal::table(&[], rows)
        )
    }
}

fn settings(context: &Context, model: Option<&Config>, region: &Region, args: &Args) -> Value {
    let mut settings = trial::settings(model, region, context.system.world().random());
    if let Some(base) = &args.base {
        settings["image"]["base"] = json!(base);
    }
    if let Some(instance_type) = &args.instance_type {
        settings["host"]["instance_types"] = json!([instance_type]);
    }
    settings
}

fn parse(settings: &Value) -> Result<Config, Failure> {
    parse_config(&format!("{settings:#}"))
        .map_err(|problem| Failure::usage(problem.to_string()).hint(problem.hint))
}
