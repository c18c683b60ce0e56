//! `host examine`.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Component, Path, PathBuf};

use onehost_core::audit::Evidence;
use onehost_core::model::ids::InstanceId;
use onehost_core::model::ledger::HostState;
use onehost_core::pool::HostDetails;
use onehost_engine::Fleet;
use onehost_engine::pool::examination;
use serde_json::json;
use tar::{Archive, Builder, EntryType, Header};

use crate::context::Context;
use crate::exit::{CommandResult, Exit, Failure};
use crate::terminal::plain;
use crate::{archive, files};

#[derive(clap::Args)]
#[command(after_help = "Exits with 3 if the archive lacks any of the files.")]
pub(crate) struct Args {
    pub id: InstanceId,
    /// The tar archive to write [default: ID.tar]
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Copy the files even if that starts the sandbox's container once, or keeps a disputed sandbox from ever running again
    #[arg(long)]
    force: bool,
}

pub(super) async fn run(
    context: &Context,
    fleet: &Fleet,
    found: &HostDetails,
    args: Args,
) -> CommandResult {
    let id = &found.id;
    let path = args.output.unwrap_or_else(|| format!("{id}.tar").into());
    if found.quarantine_record.is_none()
        && found
            .host()
            .is_none_or(|it| it.state != HostState::Quarantined)
    {
        return Err(
            Failure::usage(format!("{id} has never been quarantined")).hint(format!(
                "run `onehost host quarantine {id}` first, which ends its sandbox for good"
            )),
        );
    }
    // An earlier archive may have the files of a host that is gone by now.
    if context.resolve(&path).is_file() {
        return Err(Failure::usage(format!("{} exists already", path.display()))
            .hint("name another file with --output"));
    }
    let folder = std::path::absolute(context.resolve(&path))
        .ok()
        .and_then(|it| Some(it.parent()?.to_owned()));
    let changes = tempfile::NamedTempFile::new_in(folder.unwrap_or_default())
        .map_err(|error| Failure::io("write", &path, &error))?;

    let mut gaps = Vec::new();
    let evidence = found.quarantine_record.as_ref().map(|it| it.evidence());
    let evidence = (evidence.unwrap_or_else(|| Err("the ledger has none".into())))
        .inspect_err(|why| gaps.push(format!("the evidence of its quarantine is missing: {why}")))
        .map(|it| {
            Evidence {
                notice: context.notice.clone(),
                ..it
            }
            .save()
        });
    let copied = match examination::obstacle(found, args.force) {
        Some(why) => Err(why),
        None => copy(context, fleet, found, changes.path())
            .await
            .map_err(|it| it.cause),
    };
    match &copied {
        Ok(0) => {}
        Ok(omitted) => gaps.push(format!(
            "the host left out {omitted} of the changes, which changes.jsonl marks"
        )),
        Err(why) => gaps.push(format!("its files were not copied: {why}")),
    }

    let mut count = 0;
    files::save_with(context, &path, |out| {
        let (mut tar, now) = (Builder::new(out), fleet.now().as_second().unsigned_abs());
        if copied.is_ok() {
            let (copied, refused) = add_changes(&mut tar, File::open(changes.path())?)?;
            gaps.extend((refused > 0).then(|| {
                format!(
                    "{refused} entries of the host's archive were not plain files, or were damaged"
                )
            }));
            count = copied;
        }
        let about = json!({ "schema": 1, "instance": found.instance, "record": found.host(), "examined_at": fleet.now(), "gaps": gaps });
        for (name, text) in [
            ("host.json", Some(format!("{about:#}\n"))),
            ("evidence.json", evidence.ok()),
        ] {
            if let Some(text) = text {
                tar.append_data(
                    &mut header(EntryType::Regular, text.len() as u64, 0o600, now),
                    name,
                    text.as_bytes(),
                )?;
            }
        }
        tar.finish()
    })?;
    context.print(&json!({ "instance_id": id, "archive": path, "files": count, "gaps": gaps }), || {
        let gaps = gaps.iter().map(|it| format!("It is not whole: {}.\n", plain(it)));
        format!("{} has the records of {id}, and {count} of its container's changed files. Do not run them.\n", path.display())
            + &gaps.collect::<String>()
    })?;
    Ok(Exit::of(false, !gaps.is_empty()))
}

/// The manager's role starts and stops the host, and only the runner's may read from it.
async fn copy(
    context: &Context,
    fleet: &Fleet,
    found: &HostDetails,
    tar: &Path,
) -> Result<u64, Failure> {
    let runner = context
        .runner(fleet.config(), !fleet.is_manager())
        .connect(fleet)
        .await?;
    Ok(Box::pin(examination::copy_changes(
        fleet,
        &fleet.with_cloud(runner),
        found,
        tar,
    ))
    .await?)
}

fn header(kind: EntryType, size: u64, mode: u32, modified: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_size(size);
    header.set_mode(mode);
    header.set_mtime(modified);
    header
}

/// Copies the host's archive under new headers, and returns how many files it took and how many entries it refused. Root on
/// that host may have written anything, and unpacking the result must follow no link and write nowhere else.
fn add_changes(tar: &mut Builder<impl Write>, changes: File) -> io::Result<(u64, u64)> {
    let (length, mut archive) = (changes.metadata()?.len(), Archive::new(changes));
    let (mut files, mut refused) = (0, 0);
    for entry in archive.entries()? {
        let Some(entry) = entry
            .ok()
            .filter(|it| it.raw_file_position().saturating_add(it.size()) <= length)
        else {
            return Ok((files, refused + 1));
        };
        let (kind, name) = (entry.header().entry_type(), entry.path()?.into_owned());
        let is_inside = name.starts_with("files")
            && name
                .components()
                .all(|it| matches!(it, Component::Normal(_)));
        let is_listing = name == Path::new("changes.jsonl") && kind.is_file();
        if !(is_listing || is_inside && (kind.is_file() || kind.is_dir())) {
            refused += 1;
            continue;
        }
        let (size, mode) = match kind.is_file() {
            true => (
                entry.size(),
                archive::safe_mode(entry.header().mode().unwrap_or_default()) & 0o666 | 0o400,
            ),
            false => (0, 0o700),
        };
        let mut header = header(kind, size, mode, entry.header().mtime().unwrap_or_default());
        tar.append_data(&mut header, name, entry.take(size))?;
        files += u64::from(kind.is_file() && !is_listing);
    }
    Ok((files, refused))
}
