//! Run Command. What an instance does with a command is in [`crate::guest`].

use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use onehost_core::audit::survey::CommandRun;
use onehost_core::model::ids::InstanceId;
use onehost_core::model::instance::InstanceState;
use onehost_core::provision::resource::Kind;
use onehost_engine::cloud::{CommandInvocation, Commands, PinnedDocument, Probe, Reply};

use crate::faults::refusal;
use crate::guest::{Step, Waiter};
use crate::{Account, Connection, Defect, Event, Request};

const SEND: &str = "ssm:SendCommand";
const CANCEL: &str = "ssm:CancelCommand";
const POLL: &str = "ssm:GetCommandInvocation";
const SHELL_DOCUMENT: &str = "AWS-RunShellScript";
/// All that Run Command returns of a script's output.
const STDOUT_LIMIT: usize = 24_000;
/// SSM keeps an undelivered command for its step's time limit too. This stands in for that of any document.
const STEP_LIMIT: Duration = Duration::from_secs(600);

/// One command, on one of its instances.
#[derive(Clone)]
pub struct SentCommand {
    pub id: String,
    pub instance: InstanceId,
    /// The document's name.
    pub document: String,
    pub version: String,
    pub parameters: BTreeMap<&'static str, String>,
    pub comment: String,
    /// By the account's clock.
    pub sent_at: Duration,
    progress: Progress,
    stdout_limit: usize,
    /// How many reads, and how much time, its result is held back for.
    delay: (u32, Duration),
    reads: u32,
}

#[derive(Clone)]
enum Progress {
    /// It has not reached its instance, and SSM gives up on it after this long.
    Undelivered(Duration),
    /// Its script waits for a job.
    Waiting(Box<Waiter>),
    /// What SSM says of it once the script has had time to run.
    Known(CommandInvocation),
}

/// What SendCommand is asked to run.
struct Order {
    document: String,
    version: String,
    /// The name of the document's step, which decides what a guest does.
    step: String,
    parameters: BTreeMap<&'static str, String>,
    comment: String,
    delivery_seconds: u32,
}

/// A command that reaches its instance late, even if it has been cancelled by then.
#[derive(Clone)]
pub(crate) struct LateCommand {
    arrives_at: Duration,
    /// Its place in [`Account::commands`].
    index: usize,
    step: String,
}

#[async_trait]
impl Commands for Connection {
    async fn send(
        &self,
        document: &PinnedDocument,
        instance: &InstanceId,
        parameters: &BTreeMap<&'static str, String>,
        comment: Option<&str>,
        delivery_seconds: u32,
    ) -> Reply<String> {
        let instances = std::slice::from_ref(instance);
        (self.send_document(
            document,
            instances,
            parameters.clone(),
            comment,
            delivery_seconds,
        ))
        .await
    }

    async fn invocation(&self, command: &str, instance: &InstanceId) -> Reply<CommandInvocation> {
        let (command, id) = (command.to_owned(), instance.clone());
        self.call(Request::new(POLL).about(instance), move |account| {
            let invocation = account.poll_command(&command, &id);
            invocation.ok_or_else(|| refusal(POLL, 400, "InvocationDoesNotExist", ""))
        })
        .await
    }

    async fn cancel(&self, command: &str, instances: &[InstanceId]) -> Reply<()> {
        let (id, instances) = (command.to_owned(), instances.to_vec());
        self.call(Request::new(CANCEL).about(command), move |account| {
            let mut known = false;
            for command in account.commands.iter_mut().filter(|it| it.id == id) {
                known = true;
                if instances.contains(&command.instance)
                    && matches!(command.progress, Progress::Undelivered(_))
                {
                    command.progress = Progress::Known(CommandInvocation::Failed {
                        status: "Cancelled".into(),
                        stderr: String::new(),
                    });
                }
            }
            known
                .then_some(())
                .ok_or_else(|| refusal(CANCEL, 400, "InvalidCommandId", ""))
        })
        .await
    }
}

fn request_for(document: &str, instances: &[InstanceId]) -> Request {
    let names: Vec<&str> = instances.iter().map(InstanceId::as_str).collect();
    Request::new(SEND).about(format!("{document} {}", names.join(" ")))
}

impl Connection {
    async fn send_document(
        &self,
        document: &PinnedDocument,
        instances: &[InstanceId],
        parameters: BTreeMap<&'static str, String>,
        comment: Option<&str>,
        delivery_seconds: u32,
    ) -> Reply<String> {
        let (document, instances) = (document.clone(), instances.to_vec());
        let comment = comment.unwrap_or_default().to_owned();
        self.call(request_for(&document.name, &instances), move |account| {
            let order = Order {
                step: account.check_document(&document, &parameters)?,
                document: document.name,
                version: document.version,
                parameters,
                comment,
                delivery_seconds,
            };
            account.send_command(&order, &instances)
        })
        .await
    }

    /// [`Inspector::probe`](onehost_engine::cloud::Inspector::probe).
    pub(crate) async fn send_probe(
        &self,
        probe: Probe<'_>,
        instances: &[InstanceId],
        delivery_seconds: u32,
    ) -> Reply<String> {
        let lines = match probe {
            Probe::Script { lines, .. } => lines,
            Probe::Document { document, nonce } => {
                let parameters = [("nonce", nonce.to_owned())].into();
                return (self.send_document(
                    document,
                    instances,
                    parameters,
                    None,
                    delivery_seconds,
                ))
                .await;
            }
        };
        // The script ends by passing the nonce to the probe.
        let words = (lines.iter().rev()).flat_map(|it| it.rsplit(|c: char| !c.is_ascii_hexdigit()));
        let nonce = words.into_iter().find(|word| word.len() == 32);
        let order = Order {
            document: SHELL_DOCUMENT.into(),
            version: "$DEFAULT".into(),
            step: "probe".into(),
            parameters: [("nonce", nonce.expect("a probe has a nonce").to_owned())].into(),
            comment: String::new(),
            delivery_seconds,
        };
        let instances = instances.to_vec();
        self.call(request_for(SHELL_DOCUMENT, &instances), move |account| {
            account.send_command(&order, &instances)
        })
        .await
    }
}

impl Account {
    /// Run Command's history, of the commands that are `wanted` by their id and their time.
    pub(crate) fn runs(&self, wanted: impl Fn(&str, Timestamp) -> bool) -> Vec<CommandRun> {
        let run = |command: &SentCommand| CommandRun {
            id: command.id.clone(),
            instance: command.instance.to_string(),
            document: command.document.clone(),
            version: command.version.clone(),
            at: Some(self.epoch + command.sent_at),
            status: match self.result_of(command) {
                CommandInvocation::Pending => "Pending".into(),
                CommandInvocation::Running => "InProgress".into(),
                CommandInvocation::Succeeded { .. } => "Success".into(),
                CommandInvocation::Undelivered => "TimedOut".into(),
                CommandInvocation::Failed { status, .. } => status,
            },
            comment: command.comment.clone(),
            ..CommandRun::default()
        };
        let listed = self
            .commands
            .iter()
            .filter(|it| wanted(&it.id, self.epoch + it.sent_at));
        listed.map(run).collect()
    }

    /// Refuses a document that is not as pinned, or parameters that it does not take. Returns the name of its step.
    fn check_document(
        &self,
        pinned: &PinnedDocument,
        parameters: &BTreeMap<&'static str, String>,
    ) -> Reply<String> {
        let refuse = |code, message| Err(refusal(SEND, 400, code, message));
        if self.resources.get(Kind::Document, &pinned.name).is_none() {
            return refuse("InvalidDocument", "The document does not exist");
        }
        let Some((content, hash)) = self.resources.document(&pinned.name, &pinned.version) else {
            return refuse("InvalidDocumentVersion", "The version does not exist");
        };
        if hash != pinned.hash {
            return refuse("InvalidDocument", "The document hash does not match");
        }
        let declared = content["parameters"].as_object();
        let fits = |(name, value): (&&str, &String)| {
            declared.and_then(|all| all.get(*name)).is_some_and(|it| {
                (it["maxChars"].as_u64()).is_none_or(|most| value.len() as u64 <= most)
            })
        };
        if declared.map_or(0, |all| all.len()) != parameters.len() || !parameters.iter().all(fits) {
            return refuse(
                "InvalidParameters",
                "The parameters do not fit the document",
            );
        }
        let step = content["mainSteps"][0]["name"].as_str();
        Ok(step.unwrap_or_default().into())
    }

    /// For how long an instance has been running, or `None` if it is off. SSM takes a command for a
    /// stopped instance, and nothing comes of it.
    fn agent_uptime(&self, id: &InstanceId) -> Reply<Option<Duration>> {
        // The agent signs in with the instance's profile.
        let machine = (self.machines.get(id)).filter(|it| {
            it.description.profile.is_some() && it.guest.defect != Some(Defect::AgentDenied)
        });
        match machine.and_then(|it| it.at(self.elapsed)) {
            Some((_, InstanceState::Stopping | InstanceState::Stopped)) => Ok(None),
            Some((from, InstanceState::Running)) if self.elapsed - from >= self.timing.agent => {
                Ok(Some(self.elapsed - from))
            }
            _ => {
                let message = format!("Instances [[{id}]] not in a valid state for account");
                Err(refusal(SEND, 400, "InvalidInstanceId", &message))
            }
        }
    }

    fn send_command(&mut self, order: &Order, instances: &[InstanceId]) -> Reply<String> {
        if !(1..=50).contains(&instances.len()) {
            let message = "A command takes from 1 to 50 instances";
            return Err(refusal(SEND, 400, "ValidationException", message));
        }
        let uptimes = instances.iter().map(|id| self.agent_uptime(id));
        let uptimes = uptimes.collect::<Reply<Vec<_>>>()?;
        let id = self.new_id("command");
        self.record_command(&order.document, &order.comment, instances);
        for (instance, uptime) in instances.iter().zip(uptimes) {
            if let Some(sandbox) = order.parameters.get("sandbox") {
                self.announce(Event::Exec(instance, sandbox));
            }
            let lateness = self.effects.lateness.take();
            self.late_commands
                .extend(lateness.map(|lateness| LateCommand {
                    arrives_at: self.elapsed + lateness,
                    index: self.commands.len(),
                    step: order.step.clone(),
                }));
            let is_silent = std::mem::take(&mut self.effects.silence)
                || lateness.is_some()
                || self.machine(instance).guest.defect == Some(Defect::Silent);
            let progress = match uptime.filter(|_| !is_silent) {
                None => Progress::Undelivered(
                    Duration::from_secs(order.delivery_seconds.into()) + STEP_LIMIT,
                ),
                Some(uptime) => {
                    let step = self.run_step(&order.step, instance, uptime, &order.parameters);
                    progress_of(step, &order.parameters, instance)
                }
            };
            self.commands.push(SentCommand {
                id: id.clone(),
                instance: instance.clone(),
                document: order.document.clone(),
                version: order.version.clone(),
                parameters: order.parameters.clone(),
                comment: order.comment.clone(),
                sent_at: self.elapsed,
                progress,
                stdout_limit: self.effects.truncate_output.take().unwrap_or(STDOUT_LIMIT),
                delay: (self.effects.delay_reads, self.effects.delay),
                reads: 0,
            });
        }
        Ok(id)
    }

    /// Runs the late commands whose time has come.
    pub(crate) fn deliver_late_commands(&mut self) {
        let now = self.elapsed;
        for late in Vec::from_iter(self.late_commands.extract_if(.., |it| it.arrives_at <= now)) {
            let SentCommand {
                instance,
                parameters,
                ..
            } = self.commands[late.index].clone();
            if let Ok(Some(uptime)) = self.agent_uptime(&instance) {
                let step = self.run_step(&late.step, &instance, uptime, &parameters);
                self.commands[late.index].progress = progress_of(step, &parameters, &instance);
            }
        }
    }

    /// `None` if SSM does not know the command, or not yet.
    fn poll_command(&mut self, id: &str, instance: &InstanceId) -> Option<CommandInvocation> {
        let mut commands = self.commands.iter();
        let index = commands.rposition(|it| it.id == id && it.instance == *instance)?;
        if let Progress::Waiting(waiter) = &self.commands[index].progress {
            let step = self.resume_step(instance, Waiter::clone(waiter));
            let command = &mut self.commands[index];
            command.progress = progress_of(step, &command.parameters, instance);
        }
        let command = &mut self.commands[index];
        let thirds = |done: u128, whole: u128| (3 * done).checked_div(whole).unwrap_or(3);
        let by_reads = thirds(command.reads.into(), command.delay.0.into());
        let waited = self.elapsed - command.sent_at;
        let by_time = thirds(waited.as_millis(), command.delay.1.as_millis());
        command.reads = command.reads.saturating_add(1);
        match by_reads.min(by_time) {
            0 => None,
            1 | 2 => Some(CommandInvocation::Running),
            _ => Some(self.result_of(&self.commands[index])),
        }
    }

    fn result_of(&self, command: &SentCommand) -> CommandInvocation {
        let waited = self.elapsed - command.sent_at;
        match &command.progress {
            Progress::Undelivered(limit) if waited >= *limit => CommandInvocation::Undelivered,
            Progress::Undelivered(_) => CommandInvocation::Pending,
            _ if waited < self.timing.command => CommandInvocation::Running,
            Progress::Waiting(_) => CommandInvocation::Running,
            // A reply is ASCII, so its bytes are characters.
            Progress::Known(CommandInvocation::Succeeded { stdout }) => {
                CommandInvocation::Succeeded {
                    stdout: stdout[..stdout.len().min(command.stdout_limit)].into(),
                }
            }
            Progress::Known(invocation) => invocation.clone(),
        }
    }
}

fn progress_of(
    step: Step,
    parameters: &BTreeMap<&'static str, String>,
    instance: &InstanceId,
) -> Progress {
    Progress::Known(match step {
        Step::Waits(waiter) => return Progress::Waiting(waiter),
        Step::Replies(json) => CommandInvocation::Succeeded {
            stdout: crate::guest::envelope(&parameters["nonce"], instance, json),
        },
        Step::Fails(stderr) => CommandInvocation::Failed {
            status: "Failed".into(),
            stderr,
        },
    })
}
