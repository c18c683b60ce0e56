//! `--fleets`: one command in many accounts and regions.

use std::path::Path;

use futures::StreamExt;
use onehost_core::audit::Subject;
use onehost_core::model::config::{FleetTarget, parse_fleets};
use onehost_engine::Fleet;
use tracing::Instrument;

use crate::context::Context;
use crate::exit::Failure;
use crate::files;

/// Each fleet's evidence is in memory while it is worked on, and fleets of one account share its rates.
const AT_ONCE: usize = 4;

/// The fleets of one file.
pub(crate) struct Fleets(Vec<(FleetTarget, Context)>);

impl Fleets {
    pub(crate) fn read(context: &Context, path: &Path) -> Result<Self, Failure> {
        let targets = files::parse(
            context,
            path,
            "check the path given to --fleets",
            parse_fleets,
        )?;
        let each = targets
            .into_iter()
            .map(|it| context.for_target(&it).map(|own| (it, own)));
        each.collect::<Result<_, _>>().map(Self)
    }

    /// Does `work` in each fleet, and gives the results in the file's order. `unreached` makes the result of one that
    /// fails, from the reason.
    pub(crate) async fn each<T>(
        &self,
        work: impl AsyncFn(&Fleet) -> Result<T, Failure>,
        unreached: impl Fn(Subject, &str) -> T,
    ) -> Vec<T> {
        let one = async |(target, context): &(FleetTarget, Context)| {
            let FleetTarget {
                name,
                account,
                region,
                ..
            } = target;
            let done = async { work(&connect(target, context).await?).await };
            let done = Box::pin(done)
                .instrument(tracing::error_span!("", "{name} in {account}, {region}"));
            done.await.unwrap_or_else(|Failure { cause, hint, .. }| {
                let hint = hint.filter(|it| !it.is_empty()).map(|it| format!("; {it}"));
                unreached(
                    Subject::of_fleet(name, account.as_str(), region),
                    &(cause + &hint.unwrap_or_default()),
                )
            })
        };
        futures::stream::iter(&self.0)
            .map(one)
            .buffered(AT_ONCE)
            .collect()
            .await
    }
}

async fn connect(target: &FleetTarget, context: &Context) -> Result<Fleet, Failure> {
    let fleet = context.connect().await?;
    match fleet.identity.account == target.account.as_str() {
        true => Ok(fleet),
        false => Err(Failure::failed(format!(
            "the credentials are for the account {}",
            fleet.identity.account
        ))
        .hint("give its entry a `profile` or a `role`")),
    }
}
