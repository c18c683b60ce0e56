//! `image`.

use clap::Subcommand;
use onehost_core::model::ids::ImageId;
use onehost_core::model::instance::Image;
use onehost_core::model::tags;
use onehost_core::provision::documents::recipe_hash;
use onehost_core::provision::image::{PrunePlan, is_finished};
use onehost_engine::{Fleet, image};
use serde_json::{Value, json};

use crate::context::Context;
use crate::exit::{CommandResult, Exit, Failure};
use crate::terminal;

#[derive(Subcommand)]
pub(crate) enum Command {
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
    /// List what is installed on an image's host and in its sandbox
    Packages { id: ImageId },
    /// Make an image the one that new hosts boot
    Promote { id: ImageId },
    /// Return to the image that was promoted before the current one
    Rollback,
    /// Delete the images that nothing uses, with their snapshots
    Prune {
        /// Do not ask first
        #[arg(long)]
        yes: bool,
    },
}

pub(crate) async fn run(context: &Context, command: Command) -> CommandResult {
    let fleet = context.connect().await?;
    let promoted =
        |id: ImageId| context.print(&json!({ "id": id, "promoted": true }), || format!("{id}\n"));
    match command {
        Command::Build { promote, reuse } => {
            context.show_notice();
            let built = image::build(&fleet, reuse, context.interruption()).await?;
            if promote {
                image::promote(&fleet, &built.id).await?;
            }
            let result = json!({ "id": built.id, "reused": built.reused, "promoted": promote });
            context.print(&result, || format!("{}\n", built.id))?;
        }
        Command::List => list(context, &fleet).await?,
        Command::Packages { id } => {
            let packages = image::packages(&fleet, &id).await?.0;
            context.print(&json!({ "id": id, "packages": packages }), || {
                let rows = (packages.iter())
                    .map(|it| vec![it.place.clone(), it.name.clone(), it.version.clone()]);
                terminal::table(&["PLACE", "PACKAGE", "VERSION"], rows)
            })?;
        }
        Command::Promote { id } => {
            image::promote(&fleet, &id).await?;
            promoted(id)?;
        }
        Command::Rollback => promoted(image::rollback(&fleet).await?)?,
        Command::Prune { yes } => prune(context, &fleet, yes).await?,
    }
    Ok(Exit::SUCCESS)
}

async fn list(context: &Context, fleet: &Fleet) -> Result<(), Failure> {
    let (images, pointer) = (image::list(fleet).await?, image::pointer(fleet).await?);
    // The way out of a damaged history starts with this list.
    let history = image::history(fleet).await.unwrap_or_else(|error| {
        tracing::warn!("the target of a rollback is not known: {error}");
        Default::default()
    });
    let recipe = recipe_hash(&fleet.config().image);
    let target = history.rollback_target(pointer.as_deref(), &images, fleet.config());
    let is_current = |image: &Image| pointer.as_deref() == Some(image.id.as_str());
    let entry = |image: &Image| {
        json!({
            "id": image.id,
            "state": image.state,
            "created_at": image.created_at,
            "current": is_current(image),
            "rollback_target": target == Some(image),
            "finished": is_finished(image),
            "imdsv2_only": image.imdsv2_only,
            "base": image.tag(tags::BASE),
            "recipe": image.tag(tags::RECIPE),
        })
    };
    let row = |image: &Image| {
        let recipe = match image.tag(tags::RECIPE) == Some(&recipe) {
            true => "this configuration's",
            false => "another",
        };
        let role = match (is_current(image), target == Some(image)) {
            (true, _) => "current",
            (_, true) => "rollback target",
            _ if !is_finished(image) => "unfinished",
            _ => "",
        };
        let (id, base) = (image.id.as_str(), image.tag(tags::BASE).unwrap_or("-"));
        let cells = [id, &image.state, &image.created_at, base, recipe, role];
        cells.map(str::to_owned).into()
    };
    context.print(
        &json!({ "images": images.iter().map(entry).collect::<Vec<Value>>() }),
        || {
            let header = ["IMAGE", "STATE", "CREATED", "BASE", "RECIPE", "ROLE"];
            terminal::table(&header, images.iter().map(row))
        },
    )
}

async fn prune(context: &Context, fleet: &Fleet, yes: bool) -> Result<(), Failure> {
    let mut pruning = image::prunable(fleet).await?;
    if !pruning.is_empty() {
        if !yes {
            context.terminal.say(to_text(&pruning, "delete"));
        }
        context.terminal.confirm("Delete these for good?", yes)?;
        pruning = image::prune(fleet, &pruning).await?;
    }
    context.print(&pruning, || match pruning.is_empty() {
        true => format!("{}There is nothing to prune.\n", to_text(&pruning, "")),
        false => to_text(&pruning, "deleted"),
    })
}

fn to_text(pruning: &PrunePlan, verb: &str) -> String {
    let kept = (pruning.spared.iter())
        .map(|it| vec!["kept".into(), format!("image/{}", it.id), it.reason.clone()]);
    let going = (pruning.images.iter().map(|id| format!("image/{id}")))
        .chain(pruning.snapshots.iter().map(|id| format!("snapshot/{id}")))
        .chain(pruning.lists.iter().map(|name| format!("parameter/{name}")));
    terminal::table(&[], kept.chain(going.map(|it| vec![verb.into(), it])))
}
