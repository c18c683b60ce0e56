//! The files of a sandbox: `files.py`. Links are kept and listed, and never followed.

use std::io::{self, Read};
use std::sync::Arc;

use jiff::Timestamp;
use onehost_core::sandbox::work::{Entry, EntryKind, WORKSPACE};
use tar::EntryType;

use super::Guest;
use super::tasks::Problem;

/// A file, a folder or a link in a sandbox.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct File {
    pub kind: EntryKind,
    /// For a link, where it leads.
    pub contents: Arc<[u8]>,
    pub mode: u32,
    pub modified_at: Timestamp,
}

impl File {
    fn target(&self) -> Option<String> {
        (self.kind == EntryKind::Link).then(|| String::from_utf8_lossy(&self.contents).into())
    }
}

/// An absolute path without `.`, `..` or a final slash. The root is empty.
fn normalise(path: &str) -> String {
    let mut names = Vec::new();
    for name in path.split('/') {
        match name {
            "" | "." => {}
            ".." => drop(names.pop()),
            _ => names.push(name),
        }
    }
    names.into_iter().flat_map(|name| ["/", name]).collect()
}

fn missing() -> Problem {
    Problem("no_such_file", "No such file or directory".into())
}

fn not_a_folder() -> Problem {
    Problem("not_a_folder", "Not a directory".into())
}

fn invalid(message: &str) -> Problem {
    Problem("invalid", message.into())
}

impl Guest {
    fn kind_of(&self, path: &str) -> Option<EntryKind> {
        match path {
            "" | "/tmp" | WORKSPACE => Some(EntryKind::Folder),
            _ => self.files.get(path).map(|file| file.kind),
        }
    }

    pub(super) fn read_file(&self, path: &str) -> Result<&File, Problem> {
        let path = normalise(path);
        match self.kind_of(&path).ok_or_else(missing)? {
            EntryKind::File => Ok(&self.files[&path]),
            EntryKind::Folder => Err(Problem("is_a_folder", "it is a folder".into())),
            _ => Err(Problem("not_a_file", "it is not a regular file".into())),
        }
    }

    /// Without a `mode`, a file keeps the one that it has.
    pub(super) fn write_file(
        &mut self,
        path: &str,
        contents: Arc<[u8]>,
        mode: Option<u32>,
        modified_at: Timestamp,
    ) -> Result<(), Problem> {
        let earlier = self.read_file(path).ok().map(|file| file.mode);
        let file = File {
            kind: EntryKind::File,
            contents,
            mode: mode.or(earlier).unwrap_or(0o644),
            modified_at,
        };
        self.place(path, file)
    }

    /// Puts `file` at `path`, and makes the folders above it.
    fn place(&mut self, path: &str, file: File) -> Result<(), Problem> {
        let path = normalise(path);
        if let Some((parent, _)) = path.rsplit_once('/')
            && self.kind_of(parent) != Some(EntryKind::Folder)
        {
            self.place(parent, folder(file.modified_at))?;
        }
        let was_folder = self.kind_of(&path).map(|kind| kind == EntryKind::Folder);
        match (was_folder, file.kind == EntryKind::Folder) {
            (Some(true), false) => Err(Problem("is_a_folder", "it is a folder".into())),
            (Some(false), true) => Err(not_a_folder()),
            _ => {
                self.unsynced.push(path.clone());
                self.files.insert(path, file);
                Ok(())
            }
        }
    }

    /// All that is below a folder, at any depth, by its relative path.
    fn below(&self, path: &str) -> Result<Vec<(&str, &File)>, Problem> {
        let path = normalise(path);
        if self.kind_of(&path).ok_or_else(missing)? != EntryKind::Folder {
            return Err(not_a_folder());
        }
        let (prefix, files) = (format!("{path}/"), self.files.iter());
        let below = files.filter_map(|(path, file)| Some((path.strip_prefix(&prefix)?, file)));
        Ok(below.collect())
    }

    pub(super) fn list(&self, path: &str) -> Result<Vec<Entry>, Problem> {
        let children = (self.below(path)?.into_iter()).filter(|(name, _)| !name.contains('/'));
        let entries = children.map(|(name, file)| Entry {
            name: name.into(),
            kind: file.kind,
            bytes: file.contents.len() as u64,
            mode: file.mode,
            modified_at: file.modified_at,
            target: file.target(),
        });
        Ok(entries.collect())
    }

    /// A folder as a tar archive.
    pub(super) fn pack(&self, path: &str) -> Result<Vec<u8>, Problem> {
        let mut archive = tar::Builder::new(Vec::new());
        for (name, file) in self.below(path)? {
            let mut header = tar::Header::new_gnu();
            header.set_mode(file.mode);
            header.set_mtime(file.modified_at.as_second().unsigned_abs());
            let (entry_type, contents) = match file.kind {
                EntryKind::File => (EntryType::Regular, &*file.contents),
                EntryKind::Folder => (EntryType::Directory, &[][..]),
                EntryKind::Link => (EntryType::Symlink, &[][..]),
                EntryKind::Other => continue,
            };
            header.set_entry_type(entry_type);
            header.set_size(contents.len() as u64);
            let appended = match file.target() {
                Some(target) => archive.append_link(&mut header, name, target),
                None => archive.append_data(&mut header, name, contents),
            };
            appended.expect("memory takes any write");
        }
        Ok(archive.into_inner().expect("memory takes any write"))
    }

    /// `examine.py`: the regular files, and a line for each entry of any kind.
    pub(super) fn changes(&self) -> Arc<[u8]> {
        if let Some(forged) = &self.forged_changes {
            return forged.clone();
        }
        let files = self
            .files
            .iter()
            .filter(|(_, it)| it.kind == EntryKind::File);
        let lines = (self.files.iter()).map(|(path, it)| {
            format!("{}\n", serde_json::json!({ "path": path, "kind": it.kind }))
        });
        let listing = (
            "changes.jsonl".to_owned(),
            String::from_iter(lines).into_bytes(),
        );
        let mut archive = tar::Builder::new(Vec::new());
        for (name, contents) in files
            .map(|(path, it)| (format!("files{path}"), it.contents.to_vec()))
            .chain([listing])
        {
            let mut header = tar::Header::new_gnu();
            header.set_mode(0o644);
            header.set_size(contents.len() as u64);
            (archive.append_data(&mut header, name, &contents[..]))
                .expect("memory takes any write");
        }
        archive.into_inner().expect("memory takes any write").into()
    }

    /// Puts the members of a tar archive into a folder.
    pub(super) fn unpack(
        &mut self,
        path: &str,
        archive: &[u8],
        date: Timestamp,
    ) -> Result<(), Problem> {
        let members = members(archive, date)
            .map_err(|error| invalid(&format!("the tar archive cannot be read: {error}")))?;
        self.place(path, folder(date))?;
        for (name, file) in members {
            if name.starts_with('/') || name.split('/').any(|part| part == "..") {
                return Err(invalid(&format!(
                    "the archive's '{name}' leads out of the folder"
                )));
            }
            self.place(&format!("{path}/{name}"), file)?;
        }
        Ok(())
    }
}

fn folder(modified_at: Timestamp) -> File {
    File {
        kind: EntryKind::Folder,
        contents: Arc::default(),
        mode: 0o755,
        modified_at,
    }
}

fn members(archive: &[u8], modified_at: Timestamp) -> io::Result<Vec<(String, File)>> {
    let (mut archive, mut members) = (tar::Archive::new(archive), Vec::new());
    for entry in archive.entries()? {
        let mut entry = entry?;
        let kind = match entry.header().entry_type() {
            EntryType::Regular => EntryKind::File,
            EntryType::Directory => EntryKind::Folder,
            EntryType::Symlink => EntryKind::Link,
            _ => continue,
        };
        let mut contents = entry.link_name_bytes().unwrap_or_default().into_owned();
        entry.read_to_end(&mut contents)?;
        let file = File {
            kind,
            contents: contents.into(),
            mode: entry.header().mode()? & 0o777,
            modified_at,
        };
        members.push((String::from_utf8_lossy(&entry.path_bytes()).into(), file));
    }
    Ok(members)
}
