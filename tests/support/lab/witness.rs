//! Keeps what onehost asked of each test's lab, for the proof of least privilege in `tests/proof`.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use onehost_core::model::config::{self, Config};
use onehost_core::provision::blueprint::PublishedConfig;
use onehost_core::provision::parse_config;
use serde_json::{Value, json};

/// Names the folder. Without it, nothing is kept.
const FOLDER: &str = "ONEHOST_PROOF_DIR";

/// Each configuration that a command was given, with the length that the call log had then.
#[derive(Default)]
pub struct Witness(Mutex<Vec<(usize, Config)>>);

fn folder() -> Option<PathBuf> {
    std::env::var_os(FOLDER).map(PathBuf::from)
}

fn log(site: &Path) -> PathBuf {
    site.join("lab-state/calls.jsonl")
}

/// The configuration that a request publishes. It is all there is of a fleet whose file the test
/// never named, such as a trial's. The proof takes the defaults for one that was not even published.
fn published(line: &str) -> Option<Config> {
    let call: Value = serde_json::from_str(line).ok()?;
    let value = serde_json::from_str(call["params"]["Value"].as_str()?).ok()?;
    Some(PublishedConfig::parse(&value).ok()?.config)
}

impl Witness {
    pub fn notice(&self, site: &Path, file: &str) {
        // Tests of bad input name devices that never end.
        let path = folder()
            .map(|_| site.join(file))
            .filter(|path| path.is_file());
        let text = path.and_then(|path| config::decode(&fs::read(path).ok()?).ok());
        if let Some(config) = text.and_then(|text| parse_config(&text).ok()) {
            let length = fs::metadata(log(site)).map_or(0, |it| it.len() as usize);
            self.0.lock().unwrap().push((length, config));
        }
    }

    /// One line for each distinct request of onehost's, after a line with the configuration behind it.
    pub fn testify(&self, site: &Path) {
        let Some(folder) = folder() else { return };
        let configs = self.0.lock().unwrap();
        let log = fs::read_to_string(log(site)).unwrap();
        let puts = log.lines().filter(|line| line.contains("PutParameter"));
        let published: Vec<Config> = puts.filter_map(published).collect();
        let (mut offset, mut last, mut seen, mut kept) = (0, None, BTreeSet::new(), String::new());
        for line in log.split_inclusive('\n') {
            offset += line.len();
            let call: Value = serde_json::from_str(line).unwrap();
            let app = call["app"].as_str().unwrap_or_default();
            if !app.starts_with("onehost.") {
                continue;
            }
            let its_own = |config: &&Config| {
                app.starts_with(&format!("onehost.{}.", config.name))
                    && call["region"] == config.region.as_str()
            };
            let earlier = configs.iter().rev().filter(|(since, _)| *since < offset);
            let config = earlier
                .map(|(_, config)| config)
                .chain(&published)
                .find(its_own);
            if last != Some(config) {
                kept += &format!("{}\n", json!({ "config": config }));
                last = Some(config);
                seen.clear();
            }
            if seen.insert(line) {
                kept += line;
            }
        }
        let test = std::thread::current()
            .name()
            .unwrap_or("unnamed")
            .replace("::", ".");
        let site = site.file_name().unwrap().to_string_lossy();
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join(format!("{test}{site}.jsonl")), kept).unwrap();
    }
}
