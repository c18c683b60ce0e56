//! `sandbox preview`.

use jiff::SignedDuration;
use onehost_core::model::ids::SandboxId;
use onehost_engine::sandbox::preview;

use super::sandbox::duration;
use crate::context::Context;
use crate::exit::Failure;

#[derive(clap::Args)]
pub(crate) struct Args {
    id: SandboxId,
    /// One of previews.ports
    #[arg(long)]
    port: u16,
    /// How long the URL works, up to 7d [default: 1h]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    expires: Option<SignedDuration>,
}

pub(super) async fn run(context: &Context, args: Args) -> Result<(), Failure> {
    let fleet = context.connect().await?;
    let link = preview::issue(&fleet, &args.id, args.port, args.expires, None, None).await?;
    tracing::info!(
        "whoever has this URL reaches port {} of {} until {:.0}, or until the sandbox stops",
        args.port,
        args.id,
        link.expires_at
    );
    context.print(&link, || format!("{}\n", link.url))
}
