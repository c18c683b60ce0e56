//! The manual's links.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use regex_lite::Regex;

fn pages_in(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|it| it.unwrap().path());
    let pages = paths.flat_map(|path| match path.is_dir() {
        true => pages_in(&path),
        false => Vec::from_iter(
            path.extension()
                .is_some_and(|it| it == "md")
                .then_some(path),
        ),
    });
    pages.collect()
}

/// A page without its blocks of code.
fn prose(page: &Path) -> String {
    let text = fs::read_to_string(page).unwrap();
    text.split("```").step_by(2).collect()
}

/// As GitHub makes them from headings.
fn anchors(page: &Path) -> BTreeSet<String> {
    let heading = Regex::new(r"(?m)^#+ (.+)$").unwrap();
    let mut anchors = BTreeSet::new();
    for found in heading.captures_iter(&prose(page)) {
        let mut name = found[1].to_lowercase().replace(' ', "-");
        name.retain(|it| it.is_alphanumeric() || "-_".contains(it));
        let repeats = (1..).map(|number| format!("{name}-{number}"));
        let free = [name.clone()]
            .into_iter()
            .chain(repeats)
            .find(|it| !anchors.contains(it));
        anchors.extend(free);
    }
    anchors
}

#[test]
fn every_link_leads_somewhere_and_every_page_is_linked_to() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../..")
        .canonicalize()
        .unwrap();
    let mut unlinked = BTreeSet::from_iter(pages_in(&root.join("docs")));
    let mut pages = unlinked.clone();
    let outside_docs = [
        "README.md",
        "CHANGELOG.md",
        "CONTRIBUTING.md",
        "SECURITY.md",
        "sdk/README.md",
    ];
    pages.extend(outside_docs.map(|it| root.join(it)));
    let link = Regex::new(r"\]\(([^)#\s]*)(?:#([^)\s]*))?\)").unwrap();
    let mut broken = Vec::new();
    for page in &pages {
        for found in link.captures_iter(&prose(page)) {
            let target = match &found[1] {
                "" => Ok(page.clone()),
                url if url.contains("://") => continue,
                path => page.with_file_name(path).canonicalize(),
            };
            match target {
                Ok(target)
                    if found
                        .get(2)
                        .is_none_or(|it| anchors(&target).contains(it.as_str())) =>
                {
                    unlinked.retain(|it| it == page || *it != target);
                }
                _ => broken.push(format!("{}: {}", page.display(), &found[0])),
            }
        }
    }
    assert!(broken.is_empty(), "broken: {broken:#?}");
    assert!(unlinked.is_empty(), "no page links to {unlinked:#?}");
}
