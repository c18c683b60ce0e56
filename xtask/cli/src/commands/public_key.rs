//! `public-key`.

use serde_json::json;

use crate::backend::Backend;
use crate::context::Context;
use crate::exit::{CommandResult, Exit};
use crate::keys::SignKey;

pub(crate) async fn run(context: &Context, key: SignKey) -> CommandResult {
    let key = match key.load(context)? {
        Some(private) => private.public(),
        None => Backend::choose(context).await?.public_key().await?,
    };
    context.print(&json!({ "key_id": key.id(), "pem": key.pem() }), || {
        key.pem()
    })?;
    Ok(Exit::SUCCESS)
}
