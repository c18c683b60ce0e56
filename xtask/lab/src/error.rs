use std::io;
use std::path::{Path, PathBuf};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why the lab could not do what was asked. Each message is complete in itself.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no lab is up in {0}; start one with `onehost lab up`")]
    NotUp(PathBuf),
    #[error("a lab is already up in {0}; stop it with `onehost lab down`")]
    AlreadyUp(PathBuf),
    #[error("{0} holds files that are not the lab's; name another folder in ONEHOST_LAB_DIR")]
    ForeignFolder(PathBuf),
    #[error("guests cannot run here: {0}; `--hosts replay` needs none")]
    Unsupported(String),
    #[error("the lab needs {0}")]
    Missing(String),
    #[error("{what} failed; {log} ends with:\n{tail}")]
    Logged {
        what: String,
        log: PathBuf,
        tail: String,
    },
    #[error("cannot {what}: {cause}")]
    Io { what: String, cause: io::Error },
    /// A request that makes no sense, or that a host could not answer.
    #[error("{0}")]
    Refused(String),
}

impl Error {
    /// A failure that the last lines of `log` explain.
    pub(crate) fn logged(what: impl Into<String>, log: &Path) -> Self {
        let text = std::fs::read(log).unwrap_or_default();
        let text = String::from_utf8_lossy(&text);
        let lines: Vec<_> = text.lines().collect();
        Self::Logged {
            what: what.into(),
            log: log.to_owned(),
            tail: lines[lines.len().saturating_sub(15)..].join("\n"),
        }
    }
}

/// Says what was being done when an I/O error came.
pub(crate) trait Doing<T>: Sized {
    fn doing(self, what: &str) -> Result<T>;

    fn at(self, verb: &str, path: &Path) -> Result<T> {
        self.doing(&format!("{verb} {}", path.display()))
    }
}

impl<T, E: Into<io::Error>> Doing<T> for Result<T, E> {
    fn doing(self, what: &str) -> Result<T> {
        self.map_err(|cause| Error::Io {
            what: what.to_owned(),
            cause: cause.into(),
        })
    }
}
