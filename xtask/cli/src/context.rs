//! From the global options to a configuration, an account, and a result in the chosen format.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures::future::BoxFuture;
use onehost_core::audit::report::{Format, SCHEMA, escape};
use onehost_core::model::config::{Config, FleetTarget};
use onehost_core::model::ids::{AccountId, FleetName, Region};
use onehost_core::provision::parse_config;
use onehost_engine::Fleet;
use onehost_engine::cloud::{Cloud, ConnectOptions, Session};
use onehost_engine::role::RoleRequest;
use serde::Serialize;

use crate::cli::Global;
use crate::exit::Failure;
use crate::files;
use crate::role::Runner;
use crate::system::System;
use crate::terminal::Terminal;

/// A line that every result should carry, such as that the hosts behind it are recordings.
pub(crate) const NOTICE_VARIABLE: &str = "ONEHOST_NOTICE";

/// What every command is given.
pub(crate) struct Context {
    pub system: Arc<dyn System>,
    pub terminal: Terminal,
    global: Global,
    /// The command's words, such as `pool`, `run`.
    command: Vec<String>,
    role: Option<RoleRequest>,
    pub notice: Option<String>,
}

impl Context {
    pub(crate) fn new(
        system: Arc<dyn System>,
        global: Global,
        command: Vec<String>,
    ) -> Result<Self, Failure> {
        // clap does not see the conflict when one comes before the command and one after.
        if global.config.is_some() && global.fleet.is_some() {
            return Err(
                Failure::usage("--config and --fleet both name a fleet").hint("give one of them")
            );
        }
        let words: Vec<_> = command.iter().map(String::as_str).collect();
        if !matches!(
            (global.format, &words[..]),
            (Format::Text | Format::Json, _)
                | (Format::Csv, ["usage" | "report"])
                | (Format::Html, ["report"])
                | (_, ["audit" | "check"])
        ) {
            let cause = format!("`{}` has no such --format", words.join(" "));
            return Err(Failure::usage(cause)
                .hint("use text or json; the others are for `audit` and `check`, but `report` has csv and html, and `usage` has csv"));
        }
        Ok(Self {
            role: global.role.choose(&command)?,
            command,
            global,
            notice: (system.variable(NOTICE_VARIABLE)).filter(|notice| !notice.is_empty()),
            terminal: Terminal::new(system.clone()),
            system,
        })
    }

    /// The same command's context for one of `--fleets`.
    pub(crate) fn for_target(&self, target: &FleetTarget) -> Result<Self, Failure> {
        let given = &self.global;
        if given.config.is_some()
            || given.fleet.is_some()
            || given.region.is_some()
            || given.role.has_account()
        {
            return Err(Failure::usage(
                "--fleets names each fleet, with its account and its region",
            )
            .hint("leave out --config, --fleet, --account and --region"));
        }
        let global = Global {
            fleet: Some(target.name.clone()),
            region: Some(target.region.clone()),
            profile: target.profile.clone().or(given.profile.clone()),
            role: given.role.for_target(target),
            ..given.clone()
        };
        Self::new(self.system.clone(), global, self.command.clone())
    }

    /// A path that the user gave, in the form to open it by.
    pub(crate) fn resolve(&self, path: impl AsRef<Path>) -> PathBuf {
        self.system.working_dir().join(path)
    }

    /// See [`System::interruption`].
    pub(crate) fn interruption(&self) -> BoxFuture<'static, ()> {
        self.system.interruption()
    }

    pub(crate) fn config_path(&self) -> &Path {
        self.global
            .config
            .as_deref()
            .unwrap_or(Path::new("fleet.yaml"))
    }

    pub(crate) fn region(&self) -> Option<&Region> {
        self.global.region.as_ref()
    }

    pub(crate) fn profile(&self) -> Option<&str> {
        self.global.profile.as_deref()
    }

    pub(crate) fn fleet_name(&self) -> Option<&FleetName> {
        self.global.fleet.as_ref()
    }

    /// Whether an option says which fleet or account to work in.
    pub(crate) fn has_fleet_option(&self) -> bool {
        self.global.config.is_some()
            || self.global.fleet.is_some()
            || self.global.profile.is_some()
            || self.role.is_some()
    }

    /// The fleet that --fleet or --config names, if either was given.
    pub(crate) fn named_fleet(&self) -> Result<Option<FleetName>, Failure> {
        match self.global.config {
            Some(_) => Ok(Some(self.read_file()?.name)),
            None => Ok(self.global.fleet.clone()),
        }
    }

    /// The fleet's name if it can be found, for a message about a failure.
    pub(crate) fn intended_fleet(&self) -> Option<FleetName> {
        (self.global.fleet.clone()).or_else(|| Some(self.read_file().ok()?.name))
    }

    /// The configuration. It needs no request, unless --fleet was given.
    pub(crate) async fn config(&self) -> Result<Config, Failure> {
        match self.fleet_name() {
            Some(name) => Ok(self.published(name).await?.0),
            None => self.read_file(),
        }
    }

    pub(crate) async fn connect(&self) -> Result<Fleet, Failure> {
        let (config, cloud) = match self.fleet_name() {
            Some(name) => self.published(name).await?,
            None => {
                let config = self.read_file()?;
                let session = self
                    .session(config.name.as_str(), Some(&config.region))
                    .await?;
                let session = self
                    .in_role(
                        session,
                        &config.name,
                        &config.region,
                        config.account.as_ref(),
                    )
                    .await?;
                (config, session.cloud())
            }
        };
        Ok(Fleet::connect(cloud, &config).await?)
    }

    async fn in_role(
        &self,
        session: Arc<dyn Session>,
        fleet: &FleetName,
        region: &Region,
        account: Option<&AccountId>,
    ) -> Result<Arc<dyn Session>, Failure> {
        match &self.role {
            Some(role) => Ok(role.assume(session, fleet, region, account).await?),
            None => Ok(session),
        }
    }

    async fn session(
        &self,
        fleet: &str,
        region: Option<&Region>,
    ) -> Result<Arc<dyn Session>, Failure> {
        let target = self.target(fleet, &self.command.join("."), region);
        Ok(self.system.connector().connect(&target).await?)
    }

    fn target(&self, fleet: &str, command: &str, region: Option<&Region>) -> ConnectOptions {
        ConnectOptions {
            purpose: Some(format!("{fleet}.{command}")),
            profile: self.global.profile.clone(),
            region: region.map(ToString::to_string),
        }
    }

    /// The role for the API's work in sandboxes. Its requests are labelled as those of `sandbox exec`, which has the same role.
    pub(crate) fn runner(&self, config: &Config, as_caller: bool) -> Runner {
        let target = self.target(config.name.as_str(), "sandbox.exec", Some(&config.region));
        Runner::new(
            self.system.connector(),
            target,
            self.role.clone(),
            as_caller,
        )
    }

    /// The account and region that the fleet called `name` is looked for in.
    pub(crate) async fn cloud_of(&self, name: &FleetName) -> Result<(Cloud, Region), Failure> {
        let session = self.session(name.as_str(), self.region()).await?;
        let region = region_of(&*session, "--fleet")?;
        let session = self.in_role(session, name, &region, None).await?;
        Ok((session.cloud(), region))
    }

    /// The caller's own account and region, for an `option` that names no fleet.
    pub(crate) async fn without_fleet(&self, option: &str) -> Result<(Cloud, Region), Failure> {
        self.refuse_fleet(option)?;
        self.own_cloud(None, option).await
    }

    /// The caller's own account, in `region` or else the caller's own.
    pub(crate) async fn own_cloud(
        &self,
        region: Option<&Region>,
        option: &str,
    ) -> Result<(Cloud, Region), Failure> {
        let session = self.session("-", region.or(self.region())).await?;
        let region = region_of(&*session, option)?;
        Ok((session.cloud(), region))
    }

    /// Refuses the options that name a fleet. They would be ignored, and the result taken for that fleet's.
    pub(crate) fn refuse_fleet(&self, option: &str) -> Result<(), Failure> {
        if self.global.config.is_some() || self.global.fleet.is_some() || self.role.is_some() {
            return Err(Failure::usage(format!("{option} is not about a fleet"))
                .hint("leave out --config, --fleet and --assume-role"));
        }
        Ok(())
    }

    async fn published(&self, name: &FleetName) -> Result<(Config, Cloud), Failure> {
        let (cloud, region) = self.cloud_of(name).await?;
        let config = Fleet::published(&cloud, name).await?;
        if config.region != region {
            return Err(Failure::failed(format!(
                "the configuration published in {region} is for {}",
                config.region
            )));
        }
        Ok((config, cloud))
    }

    fn read_file(&self) -> Result<Config, Failure> {
        let path = self.config_path();
        let hint = "`onehost init` writes one; or name a file with --config, or an applied fleet with --fleet";
        let config = files::parse(self, path, hint, parse_config)?;
        match self.region() {
            Some(region) if *region != config.region => {
                let cause = format!(
                    "--region is {region}, but {} says {}",
                    path.display(),
                    config.region
                );
                Err(Failure::usage(cause).hint("leave out --region, or change the file"))
            }
            _ => Ok(config),
        }
    }

    pub(crate) fn format(&self) -> Format {
        self.global.format
    }

    pub(crate) fn is_json(&self) -> bool {
        self.global.format == Format::Json
    }

    /// The result in the chosen format. `result` must serialise as an object.
    pub(crate) fn render(&self, result: &impl Serialize, text: impl FnOnce() -> String) -> String {
        if !self.is_json() {
            return text();
        }
        let mut json = serde_json::json!(result);
        json["schema"] = SCHEMA.into();
        if let (None, Some(notice)) = (json.get("notice"), &self.notice) {
            json["notice"] = notice.as_str().into();
        }
        escape::json(&format!("{json:#}\n"))
    }

    pub(crate) fn print(
        &self,
        result: &impl Serialize,
        text: impl FnOnce() -> String,
    ) -> Result<(), Failure> {
        self.terminal.out(self.render(result, text))
    }

    /// Logs the notice. It is for commands whose result rests on what hosts said.
    pub(crate) fn show_notice(&self) {
        if let Some(notice) = &self.notice {
            tracing::info!("{notice}");
        }
    }
}

fn region_of(session: &dyn Session, option: &str) -> Result<Region, Failure> {
    let Some(region) = session.region() else {
        return Err(
            Failure::usage(format!("{option} needs a region to look in"))
                .hint("pass --region, or set AWS_REGION"),
        );
    };
    region.parse::<Region>().map_err(|error| {
        Failure::usage(error.to_string()).hint("pass --region, or correct AWS_REGION")
    })
}
