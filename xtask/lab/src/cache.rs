//! What is slow to make and shared between labs: moto's virtual environment and the base disk.

use std::cmp::Reverse;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rust_embed::RustEmbed;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tokio::process::Command;

use crate::error::{Doing, Error, Result};
use crate::folder::{open_log, remove_tree, try_lock};
use crate::options::{Hosts, Options, Release, cache_dir};
use crate::requirements::{describe, missing, python, unsupported};
use crate::tether::{self, Tethered};

#[derive(RustEmbed)]
#[folder = "guest"]
#[allow_missing = true]
pub struct GuestFiles;

#[derive(RustEmbed)]
#[folder = "../../ami/packages"]
struct PackageLists;

/// Marks a finished entry. Its time says when the entry was last used.
const READY: &str = "ready";
/// How many entries of one kind stay, so that switching between branches rebuilds nothing.
const ENTRIES_KEPT: usize = 3;

type Progress<'a> = &'a (dyn Fn(&str) + Sync);
type Files = Vec<(String, Vec<u8>)>;

/// The cache entries that one lab runs from.
#[derive(Clone, Serialize, Deserialize)]
pub struct Prepared {
    pub moto: PathBuf,
    /// The folder of the kernel, the initrd and the disk, when hosts are guests.
    pub base: Option<PathBuf>,
}

impl Prepared {
    pub fn python(&self) -> PathBuf {
        self.moto.join("venv/bin/python")
    }

    pub fn tethered(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        Tethered::command(&self.python(), &self.moto.join("tether.py"), program)
    }
}

/// Installs moto and, for guests, builds the base disk, unless the cache has them already.
pub async fn prepare(options: &Options, progress: &(dyn Fn(&str) + Sync)) -> Result<()> {
    prepared(options, progress).await.map(drop)
}

pub async fn prepared(options: &Options, progress: Progress<'_>) -> Result<Prepared> {
    let hosts = options.hosts;
    if let Some(reason) = unsupported(hosts) {
        return Err(Error::Unsupported(reason));
    }
    let missing = missing(hosts);
    if !missing.is_empty() {
        return Err(Error::Missing(describe(&missing)));
    }
    let cache = std::path::absolute(cache_dir().join("lab")).doing("find the cache folder")?;
    let moto = install_moto(&cache, progress).await?;
    let base = match hosts {
        Hosts::Vm => Some(build_base(&cache, options.release, progress).await?),
        Hosts::Replay => None,
    };
    Ok(Prepared { moto, base })
}

async fn install_moto(cache: &Path, progress: Progress<'_>) -> Result<PathBuf> {
    let version = python(&["-VV"]).unwrap_or_default();
    let files = [
        ("requirements.txt", include_str!("../moto/requirements.txt")),
        ("serve.py", include_str!("../moto/serve.py")),
        // A virtual environment works only with the Python that made it.
        ("python-version", &version),
    ];
    let recipe = Recipe {
        kind: "moto",
        doing: "installing moto",
        files: files.map(|(name, text)| (name.into(), text.into())).into(),
        steps: &[
            "python3 -m venv venv",
            "venv/bin/python -m pip install --no-deps --no-compile --no-input \
             --disable-pip-version-check --requirement requirements.txt",
        ],
    };
    recipe.make(cache, progress).await
}

async fn build_base(cache: &Path, release: Release, progress: Progress<'_>) -> Result<PathBuf> {
    let recipe = Recipe {
        kind: "base",
        doing: "building the guests' base disk",
        files: [
            embedded::<GuestFiles>("guest"),
            embedded::<PackageLists>("packages"),
        ]
        .concat(),
        steps: match release {
            Release::Debian12 => &["bash guest/build-base.sh packages . bookworm"],
            Release::Debian13 => &["bash guest/build-base.sh packages . trixie"],
            Release::Debian14 => &["bash guest/build-base.sh packages . forky"],
        },
    };
    recipe.make(cache, progress).await
}

fn embedded<E: RustEmbed>(folder: &str) -> Files {
    E::iter()
        .filter_map(|name| Some((format!("{folder}/{name}"), E::get(&name)?.data.into())))
        .collect()
}

/// How to make a cache entry: write `files` into an empty folder, and run `steps` there.
struct Recipe<'a> {
    kind: &'a str,
    doing: &'a str,
    files: Files,
    steps: &'a [&'a str],
}

impl Recipe<'_> {
    async fn make(mut self, cache: &Path, progress: Progress<'_>) -> Result<PathBuf> {
        self.files.push(("tether.py".into(), tether::SCRIPT.into()));
        self.files.sort();
        let shelf = cache.join(self.kind);
        let entry = shelf.join(short_hash(&(&self.files, self.steps)));
        let ready = entry.join(READY);
        fs::create_dir_all(&shelf).at("create", &shelf)?;

        // The log is also the lock. Every step inherits it, so what is left of a killed build
        // keeps the next one waiting.
        let log_path = entry.with_extension("log");
        let log = open_log(&log_path)?;
        let mut announced = false;
        while !ready.exists() && !try_lock(&log, &log_path)? {
            if !std::mem::replace(&mut announced, true) {
                progress(&format!("waiting for a process that is {}", self.doing));
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        if !ready.exists() {
            progress(self.doing);
            self.build(&entry, &log, &log_path).await?;
        }
        fs::write(&ready, jiff::Timestamp::now().to_string()).at("write", &ready)?;
        prune(&shelf, READY);
        Ok(entry)
    }

    async fn build(&self, entry: &Path, log: &File, log_path: &Path) -> Result<()> {
        remove_tree(entry)?;
        log.set_len(0).at("empty", log_path)?;
        for (name, content) in &self.files {
            let path = entry.join(name);
            fs::create_dir_all(path.parent().unwrap_or(entry)).at("create", entry)?;
            fs::write(&path, content).at("write", &path)?;
        }
        for step in self.steps {
            let mut words = step.split_whitespace();
            let program = words.next().unwrap_or_default();
            let mut command = Tethered::command("python3".as_ref(), "tether.py".as_ref(), program);
            command
                .args(words)
                .current_dir(entry)
                .stdout(log.try_clone().at("share", log_path)?)
                .stderr(log.try_clone().at("share", log_path)?);
            if !Tethered::spawn(&mut command)?.wait().await?.success() {
                return Err(Error::logged(self.doing, log_path));
            }
        }
        Ok(())
    }
}

/// A name for a cache entry that is made from `inputs`.
pub fn short_hash(inputs: &impl Serialize) -> String {
    let bytes = serde_json::to_vec(inputs).expect("inputs are strings and lists");
    hex::encode(&Sha256::digest(bytes)[..8])
}

/// The folders of `shelf` that hold `marker`, the one whose marker is newest first.
pub fn entries(shelf: &Path, marker: &str) -> Vec<PathBuf> {
    let listing = fs::read_dir(shelf).into_iter().flatten().flatten();
    let mut entries: Vec<_> = listing
        .filter_map(|entry| {
            let written = entry.path().join(marker).metadata().ok()?.modified().ok()?;
            Some((Reverse(written), entry.path()))
        })
        .collect();
    entries.sort();
    entries.into_iter().map(|(_, path)| path).collect()
}

/// Removes all but the newest entries. One that cannot be removed costs only space.
pub fn prune(shelf: &Path, marker: &str) {
    for entry in entries(shelf, marker).iter().skip(ENTRIES_KEPT) {
        // The marker goes first, so that half an entry never looks finished.
        if fs::remove_file(entry.join(marker)).is_ok() {
            let _ = fs::remove_dir_all(entry);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    fn recipe(input: &str, steps: &'static [&'static str]) -> Recipe<'static> {
        Recipe {
            kind: "copies",
            doing: "copying",
            files: vec![("input".into(), input.into())],
            steps,
        }
    }

    #[tokio::test]
    async fn callers_at_once_share_one_build_and_a_broken_one_is_redone() {
        let cache = tempfile::tempdir().unwrap();
        let builds = AtomicUsize::new(0);
        let count = |message: &str| {
            builds.fetch_add(usize::from(message == "copying"), Ordering::Relaxed);
        };
        let make = || recipe("a", &["mkdir out", "cp input out"]).make(cache.path(), &count);

        let (entry, same) = tokio::try_join!(make(), make()).unwrap();
        assert_eq!((&entry, builds.load(Ordering::Relaxed)), (&same, 1));

        fs::remove_file(entry.join(READY)).unwrap();
        fs::write(entry.join("out/input"), "half").unwrap();
        make().await.unwrap();
        assert_eq!(fs::read(entry.join("out/input")).unwrap(), b"a");
    }

    #[tokio::test]
    async fn a_failed_step_shows_its_output_and_is_not_cached() {
        let cache = tempfile::tempdir().unwrap();
        let failed = recipe("a", &["cat input absent"]).make(cache.path(), &|_| ());
        let message = failed.await.unwrap_err().to_string();
        assert!(message.starts_with("copying failed") && message.contains("absent"));
        assert!(entries(&cache.path().join("copies"), READY).is_empty());
    }

    #[test]
    fn pruning_keeps_the_entries_used_last() {
        let shelf = tempfile::tempdir().unwrap();
        for (name, used) in [("a", 4), ("b", 1), ("c", 3), ("d", 2)] {
            fs::create_dir(shelf.path().join(name)).unwrap();
            let marker = File::create(shelf.path().join(name).join(READY)).unwrap();
            let time = std::time::UNIX_EPOCH + Duration::from_secs(used);
            marker.set_modified(time).unwrap();
        }
        prune(shelf.path(), READY);
        let left = ["a", "c", "d"].map(|name| shelf.path().join(name));
        assert_eq!(entries(shelf.path(), READY), left);
    }
}
