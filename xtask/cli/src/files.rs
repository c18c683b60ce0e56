//! Files that the user names. Messages give each path as it was typed.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use onehost_core::model::config::{self, Problem};
use onehost_core::provision::parse_config;
use sha2::{Digest, Sha256};

use crate::context::Context;
use crate::exit::Failure;

/// Reads a YAML file. `hint` is for when it cannot be opened.
pub(crate) fn parse<T>(
    context: &Context,
    path: &Path,
    hint: &str,
    parse: fn(&str) -> Result<T, Problem>,
) -> Result<T, Failure> {
    let mut bytes = Vec::new();
    // One byte over the limit is enough to refuse, whatever the file's size.
    File::open(context.resolve(path))
        .and_then(|file| {
            file.take(config::MAX_BYTES as u64 + 1)
                .read_to_end(&mut bytes)
        })
        .map_err(|error| {
            Failure::usage(format!("cannot read {}: {error}", path.display())).hint(hint)
        })?;
    let text = config::decode(&bytes).map_err(|problem| Failure::in_file(path, "", problem))?;
    parse(&text).map_err(|problem| Failure::in_file(path, &text, problem))
}

/// The same for every spelling of one file's path, whether or not it exists. A device has none.
pub(crate) fn identity(path: &Path) -> Option<PathBuf> {
    match fs::canonicalize(path) {
        Ok(existing) => existing.is_file().then_some(existing),
        Err(_) => Some(
            fs::canonicalize(std::path::absolute(path).ok()?.parent()?)
                .ok()?
                .join(path.file_name()?),
        ),
    }
}

/// Refuses to write a result over the fleet's file, or over any other fleet's.
pub(crate) fn refuse_configuration(context: &Context, path: &Path) -> Result<(), Failure> {
    let resolved = context.resolve(path);
    let is_own = || identity(&resolved) == identity(&context.resolve(context.config_path()));
    if resolved.is_file() && (is_own() || parse(context, path, "", parse_config).is_ok()) {
        let cause = format!(
            "{} is a fleet's configuration, and would be overwritten",
            path.display()
        );
        return Err(Failure::usage(cause).hint("name another file"));
    }
    Ok(())
}

/// Refuses outputs that would overwrite a fleet's configuration, one of the inputs or each other. Each path comes with
/// its option.
pub(crate) fn refuse_overwriting(
    context: &Context,
    inputs: &[(&str, Option<&Path>)],
    outputs: &[(&str, Option<&Path>)],
) -> Result<(), Failure> {
    let identify = |&(option, path): &(&str, Option<&Path>)| {
        Some((option.to_owned(), identity(&context.resolve(path?))?))
    };
    let mut taken = Vec::from_iter(inputs.iter().filter_map(identify));
    for output in outputs {
        output
            .1
            .map_or(Ok(()), |path| refuse_configuration(context, path))?;
        let Some((option, path)) = identify(output) else {
            continue;
        };
        if let Some((other, _)) = taken.iter().find(|(_, it)| *it == path) {
            let cause = format!("{option} and {other} both name {}", path.display());
            return Err(Failure::usage(cause).hint("give each a file of its own"));
        }
        taken.push((option, path));
    }
    Ok(())
}

/// The SHA-256 of a file, in hex.
pub(crate) fn sha256(context: &Context, path: &Path) -> io::Result<String> {
    let mut digest = Hashing::new(io::sink());
    io::copy(&mut File::open(context.resolve(path))?, &mut digest)?;
    Ok(digest.finish())
}

/// Passes on what is written, and takes its SHA-256.
pub(crate) struct Hashing<W>(W, Sha256);

impl<W> Hashing<W> {
    pub(crate) fn new(out: W) -> Self {
        Self(out, Sha256::new())
    }

    pub(crate) fn finish(self) -> String {
        hex::encode(self.1.finalize())
    }
}

impl<W: Write> Write for Hashing<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.0.write(bytes)?;
        self.1.update(&bytes[..written]);
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Opens a device, or what a link leads to. A file is made its owner's alone before anything is written to it.
fn open_in_place(path: &Path) -> io::Result<File> {
    let file = File::options()
        .write(true)
        .create(true)
        .truncate(false)
        .mode(0o600)
        .open(path)?;
    if file.metadata()?.is_file() {
        file.set_permissions(fs::Permissions::from_mode(0o600))?;
        file.set_len(0)?;
    }
    Ok(file)
}

pub(crate) fn save(context: &Context, path: &Path, text: &str) -> Result<(), Failure> {
    save_with(context, path, |out| out.write_all(text.as_bytes()))
}

/// Whole or not at all, so that a failure leaves an earlier file as it was.
pub(crate) fn save_with(
    context: &Context,
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<(), Failure> {
    refuse_configuration(context, path)?;
    let fill = |file: &File| {
        let mut out = BufWriter::new(file);
        write(&mut out).and_then(|()| out.flush())
    };
    let replace = |path: &Path| {
        if fs::symlink_metadata(path).is_ok_and(|existing| !existing.is_file()) {
            return fill(&open_in_place(path)?);
        }
        let file =
            tempfile::NamedTempFile::new_in(std::path::absolute(path)?.parent().unwrap_or(path))?;
        fill(file.as_file())?;
        file.persist(path).map(drop).map_err(|error| error.error)
    };
    replace(&context.resolve(path)).map_err(|error| Failure::io("write", path, &error))
}

/// Writes a result to the file of `--output`, or else to stdout.
pub(crate) fn write_result(
    context: &Context,
    path: Option<&Path>,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<(), Failure> {
    match path {
        Some(path) => save_with(context, path, write),
        None => context.terminal.stream(write),
    }
}
