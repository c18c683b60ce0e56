//! `sandbox preview`.

use jiff::SignedDuration;
use onehost_core::model::ids::SandboxId;

use super::sandbox::duration;
use crate::backend::Backend;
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
    #[derive(serde::Deserialize)]
    struct Link {
        url: String,
        expires_at: jiff::Timestamp,
    }
    let result = (Backend::choose(context).await?)
        .preview(&args.id, args.port, args.expires)
        .await?;
    let link: Link = super::sandbox::fields(&result)?;
    tracing::info!(
        "whoever has this URL reaches port {} of {} until {:.0}, or until the sandbox stops",
        args.port,
        args.id,
        link.expires_at
    );
    context.print(&result, || format!("{}\n", link.url))
}
