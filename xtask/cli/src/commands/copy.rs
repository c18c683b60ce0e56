//! `sandbox cp` and `ls`.

use std::fs::{self, File, Permissions};
use std::io::{self};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::archive;
use clap::Subcommand;
use onehost_core::model::ids::SandboxId;
use onehost_core::sandbox::work::{Entry, EntryKind};
use onehost_engine::sandbox::files::At;
use serde_json::json;
use tempfile::NamedTempFile;

use crate::backend::Backend;
use crate::context::Context;
use crate::exit::Failure;
use crate::terminal;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Copy a file or a folder into or out of a sandbox
    Cp {
        /// A path here, ID:PATH in a sandbox, or - for stdin
        #[arg(value_name = "SRC", value_parser = location)]
        from: Location,
        /// The same, or - for stdout. A file keeps its name if this ends in / or is a folder here
        #[arg(value_name = "DST", value_parser = location)]
        to: Location,
        /// Copy what the folder SRC holds into the folder DST
        #[arg(long, short)]
        recursive: bool,
        /// Whose permissions apply in the sandbox, and who owns what is made there [default: root]
        #[arg(long, short, value_name = "NAME|UID[:GROUP|GID]")]
        user: Option<String>,
    },
    /// List a folder of a sandbox
    Ls {
        id: SandboxId,
        #[arg(default_value = ".")]
        path: String,
        /// Whose permissions apply [default: root]
        #[arg(long, short, value_name = "NAME|UID[:GROUP|GID]")]
        user: Option<String>,
    },
}

#[derive(Clone)]
pub(crate) enum Location {
    Local(PathBuf),
    Stream,
    Sandbox(SandboxId, String),
}

fn location(text: &str) -> Result<Location, String> {
    match text.split_once(':') {
        Some((id, path)) if id.starts_with("sb-") && !id.contains('/') => {
            let id = id.parse::<SandboxId>().map_err(|error| error.to_string())?;
            Ok(Location::Sandbox(
                id,
                if path.is_empty() { "./" } else { path }.into(),
            ))
        }
        _ if text == "-" => Ok(Location::Stream),
        _ if text.is_empty() => Err("it is empty".into()),
        _ => Ok(Location::Local(text.into())),
    }
}

pub(super) async fn run(context: &Context, command: Command) -> Result<(), Failure> {
    match command {
        Command::Ls { id, path, user } => {
            let at = At {
                sandbox: &id,
                path: &path,
                user: user.as_deref(),
            };
            let entries = Backend::choose(context).await?.entries(at).await?;
            let text = || {
                terminal::table(
                    &["MODE", "BYTES", "MODIFIED", "NAME"],
                    entries.iter().map(row),
                )
            };
            context.print(&json!({ "entries": entries }), text)
        }
        Command::Cp {
            from,
            to,
            recursive,
            user,
        } => {
            let is_printing = matches!(to, Location::Stream);
            let copied = tokio::select! {
                copied = copy(context, from, to, recursive, user.as_deref()) => copied?,
                // Dropping the copy removes its temporary file.
                () = context.interruption() => return Err(Failure::failed("interrupted")),
            };
            match is_printing {
                true => Ok(()),
                false => context.print(&copied, String::new),
            }
        }
    }
}

fn row(entry: &Entry) -> Vec<String> {
    let name = match (entry.kind, &entry.target) {
        (EntryKind::Folder, _) => format!("{}/", entry.name),
        (_, Some(target)) => format!("{} -> {target}", entry.name),
        _ => entry.name.clone(),
    };
    let modified = format!("{:.0}", entry.modified_at);
    vec![
        format!("{:o}", entry.mode),
        entry.bytes.to_string(),
        modified,
        name,
    ]
}

/// The result of `sandbox cp`.
#[derive(serde::Serialize)]
struct Copied {
    bytes: u64,
    /// The links of a folder that were not made.
    left_out: Vec<String>,
}

impl Copied {
    fn of(bytes: u64) -> Self {
        Self {
            bytes,
            left_out: Vec::new(),
        }
    }
}

async fn copy(
    context: &Context,
    from: Location,
    to: Location,
    recursive: bool,
    user: Option<&str>,
) -> Result<Copied, Failure> {
    let local = |location| match location {
        Location::Local(path) => Some(path),
        _ => None,
    };
    match (from, to) {
        (from @ (Location::Local(_) | Location::Stream), Location::Sandbox(id, path)) => copy_in(
            context,
            local(from).as_deref(),
            At {
                sandbox: &id,
                path: &path,
                user,
            },
            recursive,
        )
        .await
        .map(Copied::of),
        (Location::Sandbox(id, path), to @ (Location::Local(_) | Location::Stream)) => {
            copy_out(
                context,
                At {
                    sandbox: &id,
                    path: &path,
                    user,
                },
                local(to),
                recursive,
            )
            .await
        }
        _ => Err(
            Failure::usage("exactly one of SRC and DST must be in a sandbox")
                .hint("write that one as ID:PATH"),
        ),
    }
}

async fn copy_in(
    context: &Context,
    from: Option<&Path>,
    to: At<'_>,
    recursive: bool,
) -> Result<u64, Failure> {
    let named = from.unwrap_or(Path::new("stdin"));
    let cannot = |error| Failure::usage(format!("cannot read {}: {error}", named.display()));
    let source = from.map(|path| context.resolve(path));
    let found = source
        .as_ref()
        .map(fs::metadata)
        .transpose()
        .map_err(cannot)?;
    if found.as_ref().is_some_and(|it| it.is_dir() != recursive) {
        let is = if recursive { "is not" } else { "is" };
        return Err(Failure::usage(format!("{} {is} a folder", named.display()))
            .hint("--recursive is for folders, and only for them"));
    }
    let found = found.filter(|it| it.is_file());
    let size = found.as_ref().map(fs::Metadata::len);
    // A copy of its own cannot change between being measured and being sent.
    let temporary = temporary_file(&std::env::temp_dir())?;
    let (output, stdin) = (temporary.reopen().map_err(cannot)?, context.system.stdin());
    let filling = tokio::task::spawn_blocking(move || match source {
        Some(folder) if recursive => archive::pack(&folder, &output),
        Some(file) => File::open(file).and_then(|file| archive::copy(file, &output, size)),
        None => archive::copy(stdin, &output, None),
    });
    filling
        .await
        .unwrap_or_else(|error| Err(io::Error::other(error)))
        .map_err(cannot)?;

    let backend = Backend::choose(context).await?;
    if recursive {
        backend.put_folder(to, temporary.path()).await?;
    } else {
        let name = from
            .and_then(Path::file_name)
            .filter(|_| to.path.ends_with('/'));
        let path = &format!("{}{}", to.path, name.unwrap_or_default().to_string_lossy());
        let mode = found.map(|it| it.permissions().mode() & 0o777);
        backend
            .write(At { path, ..to }, temporary.path(), mode)
            .await?;
    }
    Ok(length(&temporary))
}

async fn copy_out(
    context: &Context,
    from: At<'_>,
    to: Option<PathBuf>,
    recursive: bool,
) -> Result<Copied, Failure> {
    let backend = &Backend::choose(context).await?;
    if let Some(to) = to.as_ref().filter(|_| !recursive) {
        return save(context, backend, from, to).await.map(Copied::of);
    }
    let temporary = temporary_file(&std::env::temp_dir())?;
    match recursive {
        true => backend.get_folder(from, temporary.path()).await?,
        false => backend.read(from, temporary.path()).await.map(drop)?,
    }
    let Some(folder) = to else {
        (context.terminal).stream(|out| io::copy(&mut temporary.as_file(), out).map(drop))?;
        return Ok(Copied::of(length(&temporary)));
    };
    let left_out = archive::unpack(temporary.as_file(), &context.resolve(&folder))
        .map_err(|error| Failure::io("write to", &folder, &error))?;
    let left_out = Vec::from_iter(left_out.iter().map(|it| it.to_string_lossy().into_owned()));
    for name in &left_out {
        tracing::warn!("{name} was left out, because it is a link that leads out of the folder");
    }
    Ok(Copied {
        bytes: length(&temporary),
        left_out,
    })
}

/// Replaces the file whole or not at all. Its name is the caller's, never the sandbox's.
async fn save(
    context: &Context,
    backend: &Backend,
    from: At<'_>,
    to: &Path,
) -> Result<u64, Failure> {
    let is_folder =
        context.resolve(to).is_dir() || to.as_os_str().as_encoded_bytes().ends_with(b"/");
    let to = match Path::new(from.path).file_name() {
        Some(name) if is_folder => to.join(name),
        _ => to.into(),
    };
    let resolved = context.resolve(&to);
    // A link may be one that a sandbox made, or /dev/stdout. It is neither followed nor replaced.
    if let Some(there) = fs::symlink_metadata(&resolved)
        .ok()
        .filter(|it| !it.is_file())
    {
        let hint = match there.is_symlink() {
            true => "it is a symbolic link; name the file itself, or - to write to stdout",
            false => "give --recursive to copy a folder, or - to write to stdout",
        };
        return Err(Failure::usage(format!("{} is not a regular file", to.display())).hint(hint));
    }
    let temporary = temporary_file(resolved.parent().unwrap_or(&resolved))?;
    let mode = backend.read(from, temporary.path()).await?;
    let (bytes, permissions) = (
        length(&temporary),
        Permissions::from_mode(archive::safe_mode(mode)),
    );
    (temporary.as_file().set_permissions(permissions))
        .and_then(|()| temporary.persist(&resolved).map_err(Into::into))
        .map_err(|error| Failure::io("write", &to, &error))?;
    Ok(bytes)
}

fn temporary_file(folder: &Path) -> Result<NamedTempFile, Failure> {
    NamedTempFile::with_prefix_in(".onehost-", folder)
        .map_err(|error| Failure::io("write to", folder, &error))
}

fn length(temporary: &NamedTempFile) -> u64 {
    temporary.as_file().metadata().map_or(0, |it| it.len())
}
