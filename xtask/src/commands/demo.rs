//! `demo`: a fleet's whole life in the lab. Every step runs this program as a user would, and the
//! tour stops if a step does not show what it claims to.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Instant;

use console::style;
use onehost_lab::{Hosts, Lab};
use serde_json::Value;
use tokio::process::Command;

use super::lab::{self, HostKind};
use crate::exit::{Exit, Failure, Outcome};
use crate::terminal;

const INTRUDER: [&str; 10] = [
    "docker",
    "run",
    "-d",
    "--name",
    "intruder",
    "-v",
    "/etc:/host-etc",
    "onehost-sandbox",
    "sleep",
    "infinity",
];

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, value_enum, ignore_case = true, default_value_t = HostKind::Vm)]
    hosts: HostKind,
    /// Install the Debian packages that are missing
    #[arg(long)]
    install: bool,
    /// Run guests on KVM
    #[arg(long)]
    accelerate: bool,
}

pub async fn run(args: Args) -> Outcome {
    let hosts = args.hosts.into();
    lab::equip(hosts, args.install).await?;
    // Guests' disks are too large for a /tmp that is kept in memory.
    let cache = onehost_lab::cache_dir();
    let folder = std::fs::create_dir_all(&cache)
        .and_then(|()| tempfile::Builder::new().prefix("demo-").tempdir_in(&cache));
    let folder = folder.map_err(|error| Failure::io("make a folder in", &cache, &error))?;
    let dir = std::path::absolute(folder.path())
        .map_err(|error| Failure::io("find", folder.path(), &error))?;
    let config = dir.join("fleet.yaml");
    std::fs::write(&config, onehost_core::assets::template("demo.yaml"))
        .map_err(|error| Failure::io("write", &config, &error))?;

    let mut tour = Tour {
        program: lab::this_program()?,
        dir,
        environment: Vec::new(),
        started: Instant::now(),
        step: 0,
    };
    let result = tokio::select! {
        biased;
        () = terminal::interruption() => Err(Failure::failed("interrupted")),
        result = tour.take(hosts, args.accelerate) => result,
    };
    if let Ok(lab) = Lab::open(&tour.dir) {
        lab.down().await?;
    }
    result?;
    let seconds = tour.started.elapsed().as_secs();
    terminal::out(format!(
        "\nThe tour took {}:{:02}, and the lab is down. {}\n",
        seconds / 60,
        seconds % 60,
        lab::notice(hosts)
    ))?;
    Ok(Exit::FINE)
}

struct Tour {
    program: PathBuf,
    dir: PathBuf,
    environment: Vec<(String, Option<String>)>,
    started: Instant,
    step: u32,
}

impl Tour {
    async fn take(&mut self, hosts: Hosts, accelerate: bool) -> Result<(), Failure> {
        self.start_lab(hosts, accelerate).await?;

        self.heading("Apply the fleet: network, roles, launch templates, documents and ledger")?;
        self.show(&["apply", "--yes"]).await?;

        self.heading("Bake the host image, and audit it before it is imaged")?;
        self.show(&["image", "build", "--promote", "--reuse"])
            .await?;

        self.heading("Fill the pool. A host is ready only once it has passed the audit")?;
        self.show(&["pool", "run", "--once"]).await?;

        self.heading("Claim two sandboxes")?;
        let first = self.show(&["sandbox", "create"]).await?;
        let second = self.show(&["sandbox", "create"]).await?;
        self.show(&["sandbox", "list"]).await?;

        self.heading("Ask each for its kernel's boot id. Containers on one host would share it")?;
        let mut boot_ids = Vec::new();
        for id in [&first, &second] {
            boot_ids.push(
                self.show(&[
                    "sandbox",
                    "exec",
                    id,
                    "--",
                    "cat",
                    "/proc/sys/kernel/random/boot_id",
                ])
                .await?,
            );
        }
        expect(
            !boot_ids[0].is_empty() && boot_ids[0] != boot_ids[1],
            "the two sandboxes are on different kernels",
        )?;

        self.heading("Run a command in one")?;
        let answer = self
            .show(&[
                "sandbox",
                "exec",
                &first,
                "--",
                "sh",
                "-c",
                "echo $((6 * 7)) > /tmp/answer; cat /tmp/answer",
            ])
            .await?;
        expect(answer == "42", "the command ran")?;

        self.heading("Audit the fleet")?;
        self.show(&["audit"]).await?;

        self.heading(
            "As root on one host, start a second container that can write to the host's /etc",
        )?;
        let host = self.json(&["sandbox", "show", &second]).await?["instance_id"]
            .as_str()
            .unwrap_or_default()
            .to_owned();
        self.show(&[["lab", "exec", &host, "--"].as_slice(), &INTRUDER].concat())
            .await?;
        let report = self.show_expecting(&["audit"], Exit::VIOLATION).await?;
        let about_host = report
            .split("\n\n")
            .find(|part| part.contains(&host))
            .unwrap_or_default();
        let named = about_host.lines().any(|line| {
            ["FAIL", "intruder", "/host-etc"]
                .iter()
                .all(|word| line.contains(word))
        });
        expect(
            named,
            "the audit fails, and names the host, the container and the path",
        )?;

        self.heading(
            "Delete that sandbox. Its host is terminated, and the pool launches fresh ones",
        )?;
        self.show(&["sandbox", "delete", &second]).await?;
        self.show(&["pool", "run", "--once"]).await?;
        let gone =
            self.json(&["sandbox", "show", &second]).await?["instance_state"] == "terminated";
        let pool = self.json(&["pool", "status"]).await?;
        let replaced =
            pool["counts"]["ready"] == pool["warm"] && !pool["hosts"].to_string().contains(&host);
        expect(
            gone && replaced,
            &format!("{host} is terminated and replaced"),
        )?;

        self.heading("Destroy the fleet")?;
        self.show(&["destroy", "--yes", "--delete-sandboxes", "--delete-ledger"])
            .await
            .map(drop)
    }

    async fn start_lab(&mut self, hosts: Hosts, accelerate: bool) -> Result<(), Failure> {
        self.heading(&format!("Start the lab. {}", lab::notice(hosts)))?;
        let this_process = std::process::id().to_string();
        let mut up = vec!["lab", "up", "--exit-with", &this_process, "--hosts"];
        up.extend(if hosts == Hosts::Vm {
            ["vm", "--keep-images"].as_slice()
        } else {
            &["replay"]
        });
        up.extend(accelerate.then_some("--accelerate"));
        self.show(&up).await?;
        self.environment = lab::environment(&Lab::open(&self.dir)?);
        Ok(())
    }

    fn heading(&mut self, text: &str) -> Result<(), Failure> {
        self.step += 1;
        let seconds = self.started.elapsed().as_secs();
        let clock = style(format!("[{}:{:02}]", seconds / 60, seconds % 60)).dim();
        terminal::out(format!(
            "\n{clock} {}\n",
            style(format!("{}. {text}", self.step)).bold()
        ))
    }

    async fn show(&self, args: &[&str]) -> Result<String, Failure> {
        self.show_expecting(args, Exit::FINE).await
    }

    /// Prints a command, runs it, and prints and returns its result.
    async fn show_expecting(&self, args: &[&str], exit: Exit) -> Result<String, Failure> {
        let line = shlex::try_join(args.iter().copied()).unwrap_or_default();
        terminal::out(format!("{}\n", style(format!("$ onehost {line}")).cyan()))?;
        // A sandbox's own output is not onehost's, so it is escaped.
        let is_relayed = args.get(1) == Some(&"exec");
        let (code, stdout) = self
            .spawn(args, console::colors_enabled() && !is_relayed)
            .await?;
        if is_relayed {
            terminal::relay(stdout.as_bytes(), b"")
        } else {
            terminal::out(&stdout)
        }?;
        if code != Some(exit.0.into()) {
            let code =
                code.map_or_else(|| "a signal".to_owned(), |code| format!("exit code {code}"));
            return Err(Failure::failed(format!(
                "the tour stopped: `onehost {line}` ended with {code}, and not {}",
                exit.0
            )));
        }
        Ok(console::strip_ansi_codes(stdout.trim()).into_owned())
    }

    async fn json(&self, args: &[&str]) -> Result<Value, Failure> {
        let (_, stdout) = self
            .spawn(&[args, &["--format", "json"]].concat(), false)
            .await?;
        serde_json::from_str(&stdout).map_err(|_| {
            Failure::failed(format!(
                "the tour stopped: `onehost {}` gave no result",
                args.join(" ")
            ))
        })
    }

    async fn spawn(&self, args: &[&str], colour: bool) -> Result<(Option<i32>, String), Failure> {
        let mut command = Command::new(&self.program);
        command
            .args(args)
            .current_dir(&self.dir)
            .env("ONEHOST_LAB_DIR", &self.dir);
        // The working folder changes, so a relative cache folder would move.
        command.env(
            "ONEHOST_CACHE_DIR",
            self.dir.parent().unwrap_or(Path::new("/")),
        );
        for (name, value) in &self.environment {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        if colour {
            command.env("CLICOLOR_FORCE", "1");
        }
        let child = command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn();
        let failed = |error| Failure::io("run", &self.program, &error);
        let output = child
            .map_err(failed)?
            .wait_with_output()
            .await
            .map_err(failed)?;
        Ok((
            output.status.code(),
            String::from_utf8_lossy(&output.stdout).into_owned(),
        ))
    }
}

fn expect(holds: bool, claim: &str) -> Result<(), Failure> {
    if !holds {
        return Err(Failure::failed(format!(
            "the tour stopped: it is not so that {claim}"
        )));
    }
    terminal::out(format!("{}\n", style(format!("=> {claim}")).green()))
}
