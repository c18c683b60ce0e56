//! The files of `ami/`, `policies/` and `templates/`, compiled in so that onehost needs no checkout.

use rust_embed::{EmbeddedFile, RustEmbed};

#[derive(RustEmbed)]
#[folder = "../../ami"]
struct Ami;

#[derive(RustEmbed)]
#[folder = "../../policies"]
struct Policies;

#[derive(RustEmbed)]
#[folder = "../../templates"]
struct Templates;

/// A file of `ami/`.
pub fn ami(path: &str) -> String {
    text("ami", path, Ami::get(path))
}

/// Every file of `ami/` with its path, sorted by path. File modes are not kept.
pub fn ami_files() -> Vec<(String, String)> {
    let mut paths: Vec<_> = Ami::iter()
        .filter(|path| !path.contains("__pycache__"))
        .collect();
    paths.sort();
    paths
        .into_iter()
        .map(|path| (path.to_string(), ami(&path)))
        .collect()
}

/// A file of `policies/`.
pub fn policy(path: &str) -> String {
    text("policies", path, Policies::get(path))
}

/// The files in a folder of `policies/`.
pub fn policies_in(folder: &str) -> Vec<String> {
    let paths = Policies::iter().filter(|path| path.starts_with(folder));
    paths.map(|path| policy(&path)).collect()
}

/// A file of `templates/`.
pub fn template(path: &str) -> String {
    text("templates", path, Templates::get(path))
}

/// Paths are constants of this crate, so a missing file is a bug and not a user's mistake.
fn text(folder: &str, path: &str, file: Option<EmbeddedFile>) -> String {
    let file = file.unwrap_or_else(|| panic!("{folder}/{path} is not compiled in"));
    String::from_utf8(file.data.into_owned())
        .unwrap_or_else(|_| panic!("{folder}/{path} is not UTF-8"))
}
