//! `image`.

use clap::Subcommand;
use onehost_core::host::recipe_hash;
use onehost_core::ids::ImageId;
use onehost_core::instance::Image;
use onehost_core::tags;
use onehost_engine::{Fleet, image};
use serde_json::{Value, json};

use crate::context::Context;
use crate::exit::{Exit, Failure, Outcome};
use crate::terminal;

#[derive(Subcommand)]
pub enum Command {
    /// Bake an image on a builder, audit it, and print its id
    Build {
        /// Make it the image that new hosts boot
        #[arg(long)]
        promote: bool,
        /// Take an existing image with the same recipe and base, if there is one, and build nothing
        #[arg(long)]
        reuse: bool,
    },
    /// List the fleet's images, newest first
    List,
    /// Make an image the one that new hosts boot
    Promote { id: ImageId },
}

pub async fn run(context: &Context, command: Command) -> Outcome {
    let fleet = context.connect().await?;
    match command {
        Command::Build { promote, reuse } => {
            context.show_notice();
            let built = image::build(&fleet, reuse, terminal::interruption()).await?;
            if promote {
                image::promote(&fleet, &built.id).await?;
            }
            let result = json!({ "id": built.id, "reused": built.reused, "promoted": promote });
            context.print(&result, || format!("{}\n", built.id))?;
        }
        Command::List => list(context, &fleet).await?,
        Command::Promote { id } => {
            image::promote(&fleet, &id).await?;
            context.print(&json!({ "id": id, "promoted": true }), || format!("{id}\n"))?;
        }
    }
    Ok(Exit::FINE)
}

async fn list(context: &Context, fleet: &Fleet) -> Result<(), Failure> {
    let (images, pointer, recipe) = (
        image::list(fleet).await?,
        image::pointer(fleet).await?,
        recipe_hash(),
    );
    let is_current = |image: &Image| pointer.as_deref() == Some(image.id.as_str());
    let entry = |image: &Image| {
        json!({
            "id": image.id,
            "state": image.state,
            "created_at": image.created_at,
            "current": is_current(image),
            "imdsv2_only": image.imdsv2_only,
            "base": image.tag(tags::BASE),
            "recipe": image.tag(tags::RECIPE),
        })
    };
    context.print(
        &json!({ "images": images.iter().map(entry).collect::<Vec<Value>>() }),
        || {
            let rows = images.iter().map(|image| {
                vec![
                    image.id.to_string(),
                    image.state.clone(),
                    image.created_at.clone(),
                    image.tag(tags::BASE).unwrap_or("-").to_owned(),
                    if image.tag(tags::RECIPE) == Some(&recipe) {
                        "this version's"
                    } else {
                        "another version's"
                    }
                    .to_owned(),
                    if is_current(image) { "yes" } else { "" }.to_owned(),
                ]
            });
            terminal::table(
                &["IMAGE", "STATE", "CREATED", "BASE", "RECIPE", "CURRENT"],
                rows,
            )
        },
    )
}
