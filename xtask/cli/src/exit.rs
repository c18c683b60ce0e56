//! How a command ends.

use std::path::Path;

use console::style;
use onehost_core::audit::Status;
use onehost_core::model::config::Problem;
use onehost_core::model::fault::Class;
use onehost_engine::Error;

use crate::terminal::{Terminal, plain};

const SIGN_IN: &str = "for example with `aws login` or `aws sso login`";

/// A command ends with an exit code, or with a failure that is yet to be printed.
pub(crate) type CommandResult = Result<Exit, Failure>;

/// An exit code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exit(pub u8);

impl Exit {
    pub(crate) const SUCCESS: Self = Self(0);
    pub(crate) const VIOLATION: Self = Self(1);
    pub(crate) const USAGE: Self = Self(2);
    pub(crate) const INCOMPLETE: Self = Self(3);
    pub(crate) const FAILED: Self = Self(4);

    /// A violation outranks incomplete evidence.
    pub(crate) fn of(violation: bool, incomplete: bool) -> Self {
        match (violation, incomplete) {
            (true, _) => Self::VIOLATION,
            (false, true) => Self::INCOMPLETE,
            (false, false) => Self::SUCCESS,
        }
    }

    /// That of an audit or a report with this verdict.
    pub(crate) fn of_verdict(verdict: Status) -> Self {
        Self::of(verdict == Status::Fail, verdict != Status::Pass)
    }

    /// The exit code of a command that ran on a host. A code that does not fit must not turn into success.
    pub(crate) fn from_remote(code: i32) -> Self {
        Self(code.try_into().unwrap_or(u8::MAX))
    }
}

/// An error as the user sees it, with its exit code.
#[derive(Clone, Debug)]
pub(crate) struct Failure {
    exit: Exit,
    pub cause: String,
    /// The line of a user's file that it is about.
    excerpt: Option<String>,
    pub hint: Option<String>,
    pub is_about_credentials: bool,
    /// Whether what was asked may have been done all the same.
    pub is_uncertain: bool,
}

impl Failure {
    pub(crate) fn usage(cause: impl Into<String>) -> Self {
        Self {
            exit: Exit::USAGE,
            ..Self::failed(cause)
        }
    }

    pub(crate) fn failed(cause: impl Into<String>) -> Self {
        Self {
            exit: Exit::FAILED,
            cause: cause.into(),
            excerpt: None,
            hint: None,
            is_about_credentials: false,
            is_uncertain: false,
        }
    }

    pub(crate) fn uncertain(self) -> Self {
        Self {
            is_uncertain: true,
            ..self
        }
    }

    pub(crate) fn io(doing: &str, path: &Path, error: &std::io::Error) -> Self {
        Self::failed(format!("cannot {doing} {}: {error}", path.display()))
    }

    pub(crate) fn hint(self, hint: impl Into<String>) -> Self {
        Self {
            hint: Some(hint.into()),
            ..self
        }
    }

    pub(crate) fn in_file(path: &Path, text: &str, problem: Problem) -> Self {
        let location = problem.line.map_or_else(
            || path.display().to_string(),
            |line| format!("{}:{line}", path.display()),
        );
        let source = problem
            .line
            .and_then(|line| Some((line, text.lines().nth(line.checked_sub(1)?)?)));
        let excerpt = source.map(|(line, source)| {
            format!(
                "{line:>5} | {}",
                source.chars().take(200).collect::<String>()
            )
        });
        // It may quote a key or a value of any length.
        let cause: String = problem.to_string().chars().take(500).collect();
        Self {
            excerpt,
            ..Self::usage(format!("{location}: {cause}")).hint(problem.hint)
        }
    }

    /// Gives exit code 3 in place of 4. When a command only reads, a failure is incomplete evidence.
    pub(crate) fn into_incomplete(self) -> Self {
        Self {
            exit: if self.exit == Exit::FAILED {
                Exit::INCOMPLETE
            } else {
                self.exit
            },
            ..self
        }
    }

    pub(crate) fn report(self, terminal: &Terminal) -> Exit {
        // Further lines are indented, so that a host's text cannot pass for onehost's own.
        let cause: Vec<String> = self.cause.lines().map(plain).collect();
        terminal.say(format!(
            "{} {}",
            style("error:").for_stderr().red().bold(),
            cause.join("\n    | ")
        ));
        if let Some(excerpt) = &self.excerpt {
            terminal.say(plain(excerpt));
        }
        if let Some(hint) = self.hint.filter(|hint| !hint.is_empty()) {
            terminal.say(format!(
                "{} {}",
                style("hint:").for_stderr().cyan(),
                plain(&hint)
            ));
        }
        self.exit
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match &error {
            Error::Aws(fault) if fault.class == Class::Credentials => {
                let text = format!("{} {}", fault.code, fault.message).to_lowercase();
                let sentence = match fault.code.as_str() {
                    "BadProfile" => fault.message.clone(),
                    _ if text.contains("expired") => format!("your AWS credentials have expired: sign in again, {SIGN_IN}"),
                    "BadCredentialSource" => format!("your AWS credentials could not be loaded ({}): sign in again, {SIGN_IN}", fault.message),
                    "NoCredentials" => format!("no AWS credentials were found: sign in, {SIGN_IN}, or choose a profile with --profile"),
                    _ => "AWS does not accept your credentials: check the profile, the machine's clock, and that the region is enabled".into(),
                };
                tracing::debug!("{fault}");
                Self {
                    is_about_credentials: true,
                    ..Self::failed(sentence)
                }
            }
            Error::Usage { .. }
            | Error::Missing { .. }
            | Error::TooLarge { .. }
            | Error::InSandbox { .. } => Self {
                hint: error.hint(),
                ..Self::usage(error.to_string())
            },
            _ => Self {
                hint: error.hint(),
                is_uncertain: matches!(
                    error,
                    Error::Failed { .. } | Error::Unanswered { .. } | Error::Aws(_)
                ),
                ..Self::failed(error.to_string())
            },
        }
    }
}

impl From<onehost_core::model::fault::Fault> for Failure {
    fn from(fault: onehost_core::model::fault::Fault) -> Self {
        Error::from(fault).into()
    }
}

impl From<onehost_lab::Error> for Failure {
    fn from(error: onehost_lab::Error) -> Self {
        Self::failed(error.to_string())
    }
}
