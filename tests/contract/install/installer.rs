//! The engine's `install` against the lab. A recorded host cannot run the installer, so a model
//! answers for it, after SSM has accepted the command and the link has really given the binary.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use onehost_core::model::ids::InstanceId;
use onehost_core::provision::manager::Binary;
use onehost_engine::cloud::{Cloud, CommandInvocation, Commands, PinnedDocument, Reply};
use onehost_engine::manager::{self, InstallRequest, Installed};
use onehost_engine::provision::Timeouts;
use onehost_engine::{Error, Fleet};
use serde_json::json;
use tokio::sync::Notify;

use crate::harness::{Site, repository};

/// What happens once a command has fetched the binary.
#[derive(Clone, Copy, PartialEq)]
pub enum Then {
    Succeeds,
    Killed,
}

#[derive(Default)]
pub struct Instances {
    pub links: Vec<String>,
    answers: BTreeMap<String, CommandInvocation>,
}

struct Model {
    real: Arc<dyn Commands>,
    instances: Arc<Mutex<Instances>>,
    then: Then,
    fetched: Notify,
}

/// `script` gets `input` in the file result.json.
fn shell(script: &str, input: &[u8], instance: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("result.json"), input).unwrap();
    let output = std::process::Command::new("sh")
        .args(["-c", script])
        .arg(repository().join("ami/scripts/reply.py"))
        .current_dir(&folder)
        .env("AWS_SSM_INSTANCE_ID", instance)
        .output();
    String::from_utf8(output.unwrap().stdout).unwrap()
}

pub async fn fetch(link: &str) -> reqwest::Response {
    let client = reqwest::Client::builder()
        .tls_certs_only([])
        .no_proxy()
        .build()
        .unwrap();
    client.get(link).send().await.unwrap()
}

impl Model {
    async fn answer(&self, id: &str, parameters: &BTreeMap<&str, String>) -> CommandInvocation {
        let (sha256, source) = (&parameters["sha256"], &parameters["source"]);
        let outcome = if source == "none" {
            "needs-binary"
        } else {
            let packed = fetch(source).await.bytes().await.unwrap();
            assert!(shell("gzip -dc <result.json | sha256sum", &packed, id).starts_with(sha256));
            let mut instances = self.instances.lock().unwrap();
            instances.links.push(source.clone());
            self.fetched.notify_one();
            if self.then == Then::Killed {
                return CommandInvocation::Running;
            }
            "installed"
        };
        let report = json!({ "outcome": outcome }).to_string();
        let reply = format!(r#"python3 -B "$0" {}"#, parameters["nonce"]);
        let stdout = shell(&reply, report.as_bytes(), id);
        CommandInvocation::Succeeded { stdout }
    }
}

#[async_trait]
impl Commands for Model {
    async fn send(
        &self,
        document: &PinnedDocument,
        instance: &InstanceId,
        parameters: &BTreeMap<&'static str, String>,
        comment: Option<&str>,
        delivery_seconds: u32,
    ) -> Reply<String> {
        let sent = (self.real).send(document, instance, parameters, comment, delivery_seconds);
        let command = sent.await?;
        let answer = self.answer(instance.as_str(), parameters).await;
        let mut instances = self.instances.lock().unwrap();
        instances.answers.insert(command.clone(), answer);
        Ok(command)
    }

    async fn invocation(&self, command: &str, instance: &InstanceId) -> Reply<CommandInvocation> {
        self.real.invocation(command, instance).await?;
        Ok(self.instances.lock().unwrap().answers[command].clone())
    }

    async fn cancel(&self, command: &str, instances: &[InstanceId]) -> Reply<()> {
        self.real.cancel(command, instances).await
    }
}

pub struct Installer {
    pub site: Site,
    pub instances: Arc<Mutex<Instances>>,
}

impl Installer {
    pub fn of(site: Site) -> Self {
        let instances = Arc::default();
        Self { site, instances }
    }

    /// `line` is the name of a binary, and perhaps `--replace`.
    pub fn try_install(&self, line: &str, then: Then) -> Result<Installed, Error> {
        let site = &self.site;
        let config = onehost_core::provision::parse_config(&site.read("fleet.yaml")).unwrap();
        let bytes = site.binary(line.split(' ').next().unwrap());
        let request = InstallRequest {
            binary: Arc::new(Binary::check(bytes, &config.manager).unwrap()),
            replace: line.ends_with("--replace"),
            timeouts: Timeouts::default(),
        };
        let cloud = site.cloud("pool.install");
        let model = Arc::new(Model {
            real: cloud.commands.clone(),
            instances: self.instances.clone(),
            then,
            fetched: Notify::new(),
        });
        let commands = model.clone();
        let killed = async {
            match then {
                Then::Killed => model.fetched.notified().await,
                Then::Succeeds => std::future::pending().await,
            }
        };
        let result = site.runtime.block_on(async {
            let fleet = Fleet::connect(Cloud { commands, ..cloud }, &config).await?;
            tokio::select! {
                result = manager::install(&fleet, request, std::future::pending()) => result,
                () = killed => Err(Error::Interrupted),
            }
        });
        if then == Then::Killed {
            // As if its lease had lapsed.
            site.delete_item(&json!({ "pk": { "S": "lock" }, "sk": { "S": "apply" } }));
        }
        result
    }

    /// Returns the instance, which is then the only manager.
    #[track_caller]
    pub fn install(&self, line: &str) -> String {
        let installed = self.try_install(line, Then::Succeeds).unwrap();
        let id = installed.instance_id.to_string();
        assert_eq!(self.site.managers(), [id.as_str()]);
        let objects = self.site.objects();
        assert!(
            !objects.iter().any(|key| key.starts_with("manager/")),
            "{objects:?}"
        );
        id
    }
}
