//! The documents of an image builder: `builder.py` and `seal.sh`.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::json;

use super::{Disk, Guest, Step, sandbox_image, sha256};

const LOG: &str = "== Configuring the host (after 0 s)\n== Installing packages (after 2 s)\n";
/// Enough that the list needs several parameters, as a real one does.
const LIBRARIES: u32 = 400;

#[derive(Deserialize)]
#[serde(tag = "task", rename_all = "snake_case")]
enum Task {
    Build {},
    Log,
    Packages { skip: usize },
}

fn packages() -> Vec<String> {
    let named = [
        "host docker.io 20.10.24",
        "sandbox npm 9.2.0",
        "image debian:12-slim sha256:0",
    ];
    // Versions that do not compress.
    let libraries = (0..LIBRARIES).map(|n| format!("host lib{n} {:.16}", sha256(&n.to_be_bytes())));
    named
        .map(String::from)
        .into_iter()
        .chain(libraries)
        .collect()
}

impl Guest {
    pub(super) fn bake(&mut self, request: &str) -> Step {
        if self.owner.is_some() {
            return Step::Fails(
                "this host belongs to a sandbox, so it cannot become an image".into(),
            );
        }
        let request = BASE64_STANDARD.decode(request).unwrap_or_default();
        let reply = match (serde_json::from_slice(&request), self.disk) {
            (Ok(Task::Build {}), _) => {
                self.disk = Disk::Built;
                json!({ "sandbox_image": sandbox_image() })
            }
            (Ok(Task::Log), Disk::Built) => json!({ "log": LOG }),
            (Ok(Task::Log), _) => json!({ "log": "" }),
            (Ok(Task::Packages { .. }), Disk::Vendor) => {
                return Step::Fails("there is no package list".into());
            }
            (Ok(Task::Packages { skip }), _) => {
                let lines = packages();
                json!({ "lines": lines.get(skip..).unwrap_or_default(), "total": lines.len() })
            }
            (Err(_), _) => {
                return Step::Fails(
                    "this document does not know the task that it was given".into(),
                );
            }
        };
        Step::Replies(reply.to_string())
    }

    pub(super) fn seal(&mut self) -> Step {
        if !matches!(self.disk, Disk::Built | Disk::Sealed) {
            return Step::Fails("this instance is not an image builder".into());
        }
        self.disk = Disk::Sealed;
        Step::Replies(json!({ "sealed": true }).to_string())
    }
}
