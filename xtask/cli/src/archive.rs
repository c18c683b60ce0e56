//! Folders as tar archives. One that comes from a sandbox is hostile: it can write only beneath its destination.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};

use onehost_core::sandbox::work::MAX_TRANSFER_BYTES;
use tar::{Archive, Builder, Entry, EntryType, Header};

/// Links are kept as links. Devices, pipes and sockets are left out.
pub(crate) fn pack(folder: &Path, into: impl Write) -> io::Result<()> {
    let mut builder = Builder::new(io::BufWriter::new(into));
    builder.follow_symlinks(false);
    let (mut waiting, mut bytes) = (vec![PathBuf::new()], 0);
    while let Some(inner) = waiting.pop() {
        for entry in fs::read_dir(folder.join(&inner))? {
            let entry = entry?;
            let (name, found) = (inner.join(entry.file_name()), entry.metadata()?);
            let added = if found.is_file() {
                bytes += found.len();
                if bytes > MAX_TRANSFER_BYTES {
                    return Err(too_large());
                }
                File::open(entry.path()).and_then(|file| add(&mut builder, &name, &found, file))
            } else if found.is_dir() || found.is_symlink() {
                builder.append_path_with_name(entry.path(), &name)
            } else {
                Ok(())
            };
            added.map_err(|error| about(&name, &error))?;
            if found.is_dir() {
                waiting.push(name);
            }
        }
    }
    builder.into_inner()?.flush()
}

/// The library copies to the end of a file, whatever size its header gave.
fn add(
    builder: &mut Builder<impl Write>,
    name: &Path,
    found: &Metadata,
    file: impl Read,
) -> io::Result<()> {
    let (mut header, mut contents) = (Header::new_gnu(), file.take(found.len() + 1));
    header.set_metadata(found);
    builder.append_data(&mut header, name, &mut contents)?;
    unchanged(contents.limit() == 1)
}

/// Copies a file or a stream, up to the limit of a transfer.
pub(crate) fn copy(from: impl Read, mut into: impl Write, length: Option<u64>) -> io::Result<()> {
    match io::copy(&mut from.take(MAX_TRANSFER_BYTES + 1), &mut into)? {
        copied if copied > MAX_TRANSFER_BYTES => Err(too_large()),
        copied => unchanged(length.is_none_or(|length| length == copied)),
    }
}

fn unchanged(holds: bool) -> io::Result<()> {
    (holds.then_some(())).ok_or_else(|| io::Error::other("it changed while it was being read"))
}

fn too_large() -> io::Error {
    io::Error::other(format!(
        "it is more than the {MAX_TRANSFER_BYTES} bytes that can be copied at once"
    ))
}

/// A file from a sandbox is its owner's to change, nobody else's, and never setuid.
pub(crate) fn safe_mode(mode: u32) -> u32 {
    mode & 0o755 | 0o600
}

/// No link beneath `folder` is followed, whether the archive made it or it was there before. Returns the links that
/// were left out because they lead out of `folder`, where the next program to follow one would read the user's own files.
pub(crate) fn unpack(archive: impl Read, folder: &Path) -> io::Result<Vec<PathBuf>> {
    fs::create_dir_all(folder)?;
    let mut left_out = Vec::new();
    for entry in Archive::new(io::BufReader::new(archive)).entries()? {
        let mut entry = entry?;
        let name = entry.path()?.into_owned();
        let is_link = entry.header().entry_type() == EntryType::Symlink;
        match entry.link_name()? {
            Some(target) if is_link && !stays_inside(&name, &target) => left_out.push(name),
            _ => unpack_entry(&mut entry, &name, folder).map_err(|error| about(&name, &error))?,
        }
    }
    Ok(left_out)
}

/// Only a leading `..` means what it says: a later one may come after another link.
fn stays_inside(name: &Path, target: &Path) -> bool {
    let is_name = |part: &Component| matches!(part, Component::Normal(_));
    let depth = name.components().filter(is_name).count().saturating_sub(1);
    let parts = Vec::from_iter(target.components().filter(|it| *it != Component::CurDir));
    let climbs = parts
        .iter()
        .take_while(|it| **it == Component::ParentDir)
        .count();
    climbs <= depth && parts[climbs..].iter().all(is_name)
}

fn unpack_entry(entry: &mut Entry<impl Read>, name: &Path, folder: &Path) -> io::Result<()> {
    let parts = name.components().filter(|part| *part != Component::CurDir);
    let parts: Vec<_> = parts.collect();
    if !parts.iter().all(|it| matches!(it, Component::Normal(_))) {
        return Err(io::Error::other("it leads out of the destination"));
    }
    let kind = entry.header().entry_type();
    if kind == EntryType::Directory {
        return descend(folder, &parts, entry.header().mode()?).map(drop);
    }
    let (last, parents) = parts.split_last().ok_or(ErrorKind::InvalidFilename)?;
    let parent = descend(folder, parents, 0o755)?;
    // Renaming replaces a link, where opening would follow it.
    let mut drafts = tempfile::Builder::new();
    drafts.prefix(".onehost-");
    let draft = match kind {
        EntryType::Regular => {
            let mut draft = drafts.tempfile_in(&parent)?;
            if io::copy(entry, &mut draft)? != entry.size() {
                return Err(ErrorKind::UnexpectedEof.into());
            }
            let mode = safe_mode(entry.header().mode()?);
            draft
                .as_file()
                .set_permissions(Permissions::from_mode(mode))?;
            draft.into_temp_path()
        }
        EntryType::Symlink => {
            let target = entry.link_name()?.ok_or(ErrorKind::InvalidData)?;
            drafts
                .make_in(&parent, |path| symlink(&target, path))?
                .into_temp_path()
        }
        _ => {
            return Err(io::Error::other(
                "it is not a file, folder or symbolic link",
            ));
        }
    };
    Ok(draft.persist(parent.join(last))?)
}

/// `mode` is for the folders that it has to make.
fn descend(folder: &Path, parts: &[Component], mode: u32) -> io::Result<PathBuf> {
    let mut path = folder.to_owned();
    for part in parts {
        path.push(part);
        match fs::symlink_metadata(&path) {
            Ok(found) if found.is_dir() => {}
            Ok(_) => {
                return Err(io::Error::other(
                    "a link or a file stands where it needs a folder",
                ));
            }
            Err(_) => fs::DirBuilder::new()
                .mode(safe_mode(mode) | 0o700)
                .create(&path)?,
        }
    }
    Ok(path)
}

fn about(name: &Path, error: &io::Error) -> io::Error {
    let name: String = name.to_string_lossy().chars().take(200).collect();
    io::Error::other(format!("{name:?}: {error}"))
}

#[cfg(test)]
mod tests {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;

    use super::*;

    /// The library refuses to write such names, so they go straight into the header.
    fn forged(entries: &[(EntryType, &str, &str)]) -> Vec<u8> {
        let mut builder = Builder::new(Vec::new());
        for (kind, name, target) in entries {
            let (mut header, contents) = (
                tar::Header::new_gnu(),
                if kind.is_file() { "new" } else { "" },
            );
            header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
            header.set_link_name_literal(target).unwrap();
            header.set_entry_type(*kind);
            header.set_size(contents.len() as u64);
            header.set_mode(0o6777);
            header.set_cksum();
            builder.append(&header, contents.as_bytes()).unwrap();
        }
        builder.into_inner().unwrap()
    }

    #[test]
    fn a_link_that_leads_out_is_left_out_and_named() {
        let top = tempfile::tempdir().unwrap();
        let links = [
            ("secret", "/root/.aws/credentials"),
            ("up", ".."),
            ("a/b/up", "../../../x"),
            ("a/through", "top/../x"),
            ("a/top", ".."),
            ("./a/b/peer", "./../../kept"),
        ];
        let archive = forged(&links.map(|(name, target)| (EntryType::Symlink, name, target)));
        let left_out = unpack(&archive[..], top.path()).unwrap();
        assert_eq!(
            left_out,
            Vec::from_iter(links[..4].iter().map(|it| PathBuf::from(it.0)))
        );
        let made = links.map(|(name, _)| top.path().join(name).is_symlink());
        assert_eq!(made, [false, false, false, false, true, true]);
    }

    #[test]
    fn an_archive_writes_nothing_outside_its_destination() {
        use EntryType::{Char, Directory, Link, Regular, Symlink};
        let top = tempfile::tempdir().unwrap();
        let (outside, destination) = (top.path().join("outside"), top.path().join("in"));
        let victim = outside.join("victim");
        fs::create_dir(&outside).unwrap();
        fs::write(&victim, "old").unwrap();
        fs::create_dir(&destination).unwrap();
        for link in ["way", "file"] {
            symlink("../outside", destination.join(link)).unwrap();
        }
        let refused: [&[_]; 7] = [
            &[(Regular, "../outside/victim", "")],
            &[(Regular, "a/../../outside/new", "")],
            &[(Regular, victim.to_str().unwrap(), "")],
            &[(Regular, "way/new", "")],
            &[(Directory, "way/new", "")],
            &[(Link, "hard", "../outside/victim")],
            &[(Char, "device", "")],
        ];
        for entries in refused {
            assert!(
                unpack(&forged(entries)[..], &destination).is_err(),
                "{entries:?}"
            );
        }
        let over_a_link = [
            (Symlink, "file", "../outside/victim"),
            (Regular, "file", ""),
        ];
        unpack(&forged(&over_a_link)[..], &destination).unwrap();
        let replaced = fs::symlink_metadata(destination.join("file")).unwrap();
        assert_eq!(replaced.permissions().mode(), 0o100_755);
        assert_eq!(fs::read(&victim).unwrap(), b"old");
        assert_eq!(fs::read_dir(&outside).unwrap().count(), 1);
    }

    #[test]
    fn a_file_that_changes_size_is_an_error() {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(b"abc").unwrap();
        let found = file.metadata().unwrap();
        for (contents, fits) in [("ab", false), ("abc", true), ("abcd", false)] {
            let added = add(
                &mut Builder::new(Vec::new()),
                Path::new("a"),
                &found,
                contents.as_bytes(),
            );
            let copied = copy(contents.as_bytes(), io::sink(), Some(3));
            assert_eq!([added.is_ok(), copied.is_ok()], [fits; 2], "{contents}");
        }
    }

    #[test]
    fn a_folder_comes_back_byte_for_byte() {
        let top = tempfile::tempdir().unwrap();
        let (from, to) = (top.path().join("from"), top.path().join("to"));
        let name = Path::new(&"é 'd'".repeat(30)).join(OsStr::from_bytes(b"\xff\n$(x)"));
        fs::create_dir_all(from.join(name.parent().unwrap()).join("empty")).unwrap();
        fs::write(from.join(&name), [0, 255, 10]).unwrap();
        symlink("nowhere", from.join("link")).unwrap();
        fs::set_permissions(
            from.join(name.parent().unwrap()),
            Permissions::from_mode(0o700),
        )
        .unwrap();
        let mut archive = Vec::new();
        pack(&from, &mut archive).unwrap();
        unpack(&archive[..], &to).unwrap();
        assert_eq!(fs::read(to.join(&name)).unwrap(), [0, 255, 10]);
        assert!(to.join(name.with_file_name("empty")).is_dir());
        let private = fs::metadata(to.join(name.parent().unwrap())).unwrap();
        assert_eq!(private.permissions().mode() & 0o777, 0o700);
        assert_eq!(
            fs::read_link(to.join("link")).unwrap(),
            Path::new("nowhere")
        );
    }
}
