//! Runs this program step by step, as a user would, for `demo` and `trial`.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use console::style;
use onehost_core::model::operator::Operator;
use serde_json::Value;
use tokio::time::Instant;

use super::lab;
use crate::context::Context;
use crate::exit::{Exit, Failure};
use crate::system::{Child, ChildCommand, ChildOutput};

/// The command that removes a fleet, with its sandboxes, ledger and logs.
pub(super) const DESTROY: &[&str] = &[
    "destroy",
    "--yes",
    "--delete-sandboxes",
    "--delete-ledger",
    "--delete-logs",
];

/// How long an interrupted command has to undo its work. `image build` takes the longest.
const STOP_TIMEOUT: Duration = Duration::from_secs(300);

/// Where the steps and their output are shown.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Narration {
    /// They are the result.
    Stdout,
    /// They are progress, and the work goes on if nobody can see it.
    Stderr,
}

pub(super) struct Tour<'a> {
    /// The commands' working folder.
    pub dir: PathBuf,
    /// Variables to set, or to unset.
    pub environment: Vec<(String, Option<String>)>,
    /// Global options for every command.
    pub options: Vec<String>,
    /// Whether the commands are kept from Ctrl-C and hangups, so that only `stop_command` stops one.
    pub ignores_ctrl_c: bool,
    /// Whether each command that has one of the fleet's own roles runs under it.
    pub assumes_roles: bool,
    /// Every command that has ended.
    pub transcript: Vec<Entry>,
    context: &'a Context,
    program: PathBuf,
    narration: Narration,
    started: Instant,
    step: u32,
    running: Option<Box<dyn Child>>,
}

/// What one command said.
pub(super) struct Entry {
    pub line: String,
    pub code: Option<i32>,
    /// Its result is here only if it did not succeed.
    pub stdout: String,
    pub stderr: String,
}

/// A command that has ended.
pub(super) struct Finished {
    line: String,
    code: Option<i32>,
    stdout: Vec<u8>,
}

impl Finished {
    pub(super) fn is(&self, exit: Exit) -> bool {
        self.code == Some(exit.0.into())
    }

    /// What it printed, if it ended with `exit`.
    pub(super) fn expecting(self, exit: Exit) -> Result<Vec<u8>, Failure> {
        if self.is(exit) {
            return Ok(self.stdout);
        }
        let code =
            (self.code).map_or_else(|| "a signal".to_owned(), |code| format!("exit code {code}"));
        Err(Failure::failed(format!(
            "`onehost {}` ended with {code}, and not {}",
            self.line, exit.0
        )))
    }
}

impl<'a> Tour<'a> {
    pub(super) fn new(
        context: &'a Context,
        dir: PathBuf,
        narration: Narration,
    ) -> Result<Self, Failure> {
        Ok(Self {
            dir,
            environment: Vec::new(),
            options: Vec::new(),
            context,
            program: lab::this_program(context)?,
            narration,
            started: Instant::now(),
            step: 0,
            running: None,
            ignores_ctrl_c: false,
            assumes_roles: false,
            transcript: Vec::new(),
        })
    }

    /// Minutes and seconds since the start.
    pub(super) fn elapsed(&self) -> String {
        minutes_and_seconds(self.started.elapsed().as_secs())
    }

    pub(super) fn heading(&mut self, text: &str) -> Result<(), Failure> {
        self.step += 1;
        let clock = self.style(format!("[{}]", self.elapsed())).dim();
        let title = self.style(format!("{}. {text}", self.step)).bold();
        self.tell(&format!("\n{clock} {title}\n"))
    }

    pub(super) fn expect(&self, holds: bool, claim: &str) -> Result<(), Failure> {
        if !holds {
            return Err(Failure::failed(format!("it is not so that {claim}")));
        }
        self.tell(&format!("{}\n", self.style(format!("=> {claim}")).green()))
    }

    pub(super) async fn show(&mut self, args: &[&str]) -> Result<String, Failure> {
        self.show_expecting(args, Exit::SUCCESS).await
    }

    pub(super) async fn show_expecting(
        &mut self,
        args: &[&str],
        exit: Exit,
    ) -> Result<String, Failure> {
        let stdout = self.attempt(args).await?.expecting(exit)?;
        Ok(console::strip_ansi_codes(String::from_utf8_lossy(&stdout).trim()).into_owned())
    }

    /// Prints a command, runs it, and prints its result.
    pub(super) async fn attempt(&mut self, args: &[&str]) -> Result<Finished, Failure> {
        self.announce(args)?;
        // A sandbox's own output is not onehost's, so it is escaped.
        let is_relayed = args.get(1) == Some(&"exec");
        let colour = self.has_colour() && !is_relayed;
        let finished = self.run(args, None, colour).await?;
        match (is_relayed, self.narration) {
            (true, Narration::Stdout) => self.context.terminal.relay(&finished.stdout, b""),
            (true, Narration::Stderr) => self.context.terminal.relay(b"", &finished.stdout),
            (false, _) => self.tell(&String::from_utf8_lossy(&finished.stdout)),
        }?;
        Ok(finished)
    }

    /// Prints a command and starts it. It runs, with its output hidden, until the result is dropped.
    pub(super) fn start(&self, args: &[&str]) -> Result<Box<dyn Child>, Failure> {
        self.prompt(&format!("{} &", self.typed(args)))?;
        (self.context.system.spawn(self.command(args)))
            .map_err(|error| Failure::io("run", &self.program, &error))
    }

    /// Prints a command, runs it, and puts its result in a file of the working folder.
    pub(super) async fn save(&mut self, args: &[&str], file: &str) -> Result<(), Failure> {
        self.prompt(&format!("{} > {file}", self.typed(args)))?;
        let result = self
            .run(args, None, false)
            .await?
            .expecting(Exit::SUCCESS)?;
        let path = self.dir.join(file);
        std::fs::write(&path, result).map_err(|error| Failure::io("write", &path, &error))
    }

    /// Prints a command and runs it. Its input and output are data, and are not shown.
    pub(super) async fn pipe(
        &mut self,
        args: &[&str],
        stdin: Option<File>,
    ) -> Result<Vec<u8>, Failure> {
        self.announce(args)?;
        self.run(args, stdin, false).await?.expecting(Exit::SUCCESS)
    }

    pub(super) async fn json(&mut self, args: &[&str]) -> Result<Value, Failure> {
        let in_json = [args, &["--format", "json"]].concat();
        let finished = self.run(&in_json, None, false).await?;
        serde_json::from_slice(&finished.expecting(Exit::SUCCESS)?)
            .map_err(|_| Failure::failed(format!("`onehost {}` gave no result", line(args))))
    }

    /// Two sandboxes, once they have shown that they do not share a kernel.
    pub(super) async fn claim_two(&mut self) -> Result<[String; 2], Failure> {
        let first = self.show(&["sandbox", "create"]).await?;
        let second = self.show(&["sandbox", "create"]).await?;
        self.show(&["sandbox", "list"]).await?;
        let boot_id = "/proc/sys/kernel/random/boot_id";
        let one = self.exec(&first, &["cat", boot_id]).await?;
        let other = self.exec(&second, &["cat", boot_id]).await?;
        self.expect(
            !one.is_empty() && !other.is_empty() && one != other,
            "the two sandboxes are on different kernels",
        )?;
        Ok([first, second])
    }

    pub(super) async fn run_a_command(&mut self, sandbox: &str) -> Result<(), Failure> {
        let script = "echo $((6 * 7)) > /tmp/answer; cat /tmp/answer";
        let answer = self.exec(sandbox, &["sh", "-c", script]).await?;
        self.expect(answer == "42", "the command ran")
    }

    pub(super) async fn exec(&mut self, sandbox: &str, argv: &[&str]) -> Result<String, Failure> {
        self.show(&[&["sandbox", "exec", sandbox, "--"], argv].concat())
            .await
    }

    /// Asks the command that was cut off to stop, and waits for it. Without this it is killed.
    pub(super) async fn stop_command(&mut self) {
        let Some(mut child) = self.running.take() else {
            return;
        };
        child.terminate();
        if tokio::time::timeout(STOP_TIMEOUT, child.wait())
            .await
            .is_err()
        {
            child.kill();
            let _ = child.wait().await;
        }
    }

    async fn run(
        &mut self,
        args: &[&str],
        stdin: Option<File>,
        colour: bool,
    ) -> Result<Finished, Failure> {
        let failed = |error: io::Error| Failure::io("run", &self.program, &error);
        let mut command = self.command(args);
        command.stdin = stdin;
        (command.variables).extend(colour.then(|| ("CLICOLOR_FORCE".into(), Some("1".into()))));
        let child = self.context.system.spawn(command).map_err(failed)?;
        let ChildOutput {
            code,
            stdout,
            stderr,
        } = self.running.insert(child).wait().await.map_err(failed)?;
        let text =
            |bytes: &[u8]| console::strip_ansi_codes(&String::from_utf8_lossy(bytes)).into_owned();
        self.transcript.push(Entry {
            line: self.typed(args),
            code,
            stdout: if code == Some(0) {
                String::new()
            } else {
                text(&stdout)
            },
            stderr: text(&stderr),
        });
        Ok(Finished {
            line: line(args),
            code,
            stdout,
        })
    }

    fn command(&self, args: &[&str]) -> ChildCommand {
        let mut command = ChildCommand {
            args: self.options.clone(),
            dir: self.dir.clone(),
            variables: self.environment.clone(),
            stdin: None,
            ignores_ctrl_c: self.ignores_ctrl_c,
        };
        command
            .args
            .extend(self.role_option(args).map(str::to_owned));
        command.args.extend(args.iter().map(|&arg| arg.to_owned()));
        command
    }

    fn role_option(&self, args: &[&str]) -> Option<&'static str> {
        let words = Vec::from_iter(args.iter().take(2).map(|&word| word.to_owned()));
        let role = *Operator::for_command(&words)?.first()?;
        (self.assumes_roles && Operator::OF_FLEET.contains(&role)).then_some("--assume-role")
    }

    fn typed(&self, args: &[&str]) -> String {
        line(&[self.role_option(args).as_slice(), args].concat())
    }

    fn announce(&self, args: &[&str]) -> Result<(), Failure> {
        self.prompt(&self.typed(args))
    }

    fn prompt(&self, typed: &str) -> Result<(), Failure> {
        let prompt = self.style(format!("$ onehost {typed}")).cyan();
        self.tell(&format!("{prompt}\n"))
    }

    fn tell(&self, text: &str) -> Result<(), Failure> {
        match self.narration {
            Narration::Stdout => return self.context.terminal.out(text),
            Narration::Stderr => text
                .lines()
                .for_each(|line| self.context.terminal.say(line)),
        }
        Ok(())
    }

    fn has_colour(&self) -> bool {
        match self.narration {
            Narration::Stdout => console::colors_enabled(),
            Narration::Stderr => console::colors_enabled_stderr(),
        }
    }

    fn style(&self, text: String) -> console::StyledObject<String> {
        style(text).force_styling(self.has_colour())
    }
}

/// Arguments as they would be typed in a shell.
pub(super) fn line(args: &[&str]) -> String {
    shlex::try_join(args.iter().copied()).unwrap_or_default()
}

pub(super) fn minutes_and_seconds(seconds: u64) -> String {
    format!("{}:{:02}", seconds / 60, seconds % 60)
}
