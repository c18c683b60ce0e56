//! Run Command, which moto accepts and reports as a success without running anything.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tokio::sync::watch;

use crate::ExecOutput;
use crate::fault::Delay;
use crate::front::Context;
use crate::front::wire::{Answer, Refusal, ensure, list, text};
use crate::hosts::{Host, Job, Outcome, Rack};

const STDOUT_LIMIT: usize = 24_000;
const STDERR_LIMIT: usize = 8_000;

/// The commands that were sent in a region.
#[derive(Default)]
pub struct Commands {
    /// By command and instance.
    invocations: HashMap<(String, String), Invocation>,
}

struct Invocation {
    /// The fields of GetCommandInvocation that never change.
    fixed: Value,
    progress: watch::Sender<Progress>,
    visible: bool,
    delay: Delay,
    sent: Instant,
    reads: u32,
}

enum Progress {
    Pending,
    Running,
    Undelivered,
    Cancelled,
    Ended(Outcome),
}

impl Commands {
    pub async fn send(&mut self, context: Context<'_>, params: &Value) -> Answer<Value> {
        let delivery = check_request(params)?;
        let (version, step, job) = super::job::resolve(context, params).await?;
        let targets = list(params, "InstanceIds").iter();
        let hosts = targets.map(|id| target(context, id.as_str().unwrap_or_default()));
        let hosts = hosts.collect::<Answer<Vec<_>>>()?;

        let id = uuid::Uuid::new_v4().to_string();
        let mut command = json!({
            "CommandId": id,
            "DocumentName": params["DocumentName"],
            "DocumentVersion": version,
            "RequestedDateTime": jiff::Timestamp::now().as_second(),
            "Comment": text(params, "Comment"),
        });
        let mut undeliverable = context.effects.undeliverable;
        for host in hosts {
            let mut fixed = command.clone();
            fixed["InstanceId"] = host.order.id.as_str().into();
            fixed["PluginName"] = step.as_str().into();
            let report = watch::Sender::new(Progress::Pending);
            let invocation = Invocation {
                fixed,
                progress: report.clone(),
                visible: false,
                delay: context.effects.delay,
                sent: Instant::now(),
                reads: 0,
            };
            let key = (id.clone(), host.order.id.clone());
            self.invocations.insert(key, invocation);
            if std::mem::take(&mut undeliverable) {
                report.send_replace(Progress::Undelivered);
            } else {
                tokio::spawn(deliver(
                    context.rack.clone(),
                    host,
                    job.clone(),
                    delivery,
                    report,
                ));
            }
        }
        command["InstanceIds"] = params["InstanceIds"].clone();
        command["Status"] = "Pending".into();
        command["StatusDetails"] = "Pending".into();
        Ok(json!({ "Command": command }))
    }

    pub fn list(&mut self, context: Context<'_>, params: &Value) -> Answer<Value> {
        let (command, after) = (params["CommandId"].as_str(), super::invoked_after(params)?);
        let mut items = Vec::new();
        for ((id, instance), invocation) in &mut self.invocations {
            if command.is_none_or(|it| it == id)
                && invocation.fixed["RequestedDateTime"].as_i64() >= Some(after)
            {
                invocation.visible = true;
                let Some(mut read) = invocation.read() else {
                    continue;
                };
                let mut item = invocation.fixed.clone();
                item["Status"] = read["Status"].take();
                items.push((format!("{id}/{instance}"), item));
            }
        }
        super::paged(context, params, 50, "CommandInvocations", items)
    }

    /// Only a command that has not started is withdrawn. AWS promises no more.
    pub fn cancel(&mut self, params: &Value) -> Answer<Value> {
        let instances = list(params, "InstanceIds");
        let mut known = false;
        for ((id, instance), invocation) in &self.invocations {
            let named = instances.is_empty() || instances.iter().any(|it| it == instance);
            if id == text(params, "CommandId") && named {
                leave_pending(&invocation.progress, Progress::Cancelled);
                known = true;
            }
        }
        ensure(known, "InvalidCommandId", "There is no such command")?;
        Ok(json!({}))
    }

    pub fn get(&mut self, params: &Value) -> Answer<Value> {
        let field = |name| text(params, name).to_owned();
        let absent = || Refusal::new("InvocationDoesNotExist", "");
        let key = (field("CommandId"), field("InstanceId"));
        let invocation = self.invocations.get_mut(&key).ok_or_else(absent)?;
        // The real service is often not there yet on the first read. The lab never is.
        let was_visible = std::mem::replace(&mut invocation.visible, true);
        let read = invocation
            .read()
            .filter(|_| was_visible)
            .ok_or_else(absent)?;
        let plugin = params.get("PluginName");
        ensure(
            plugin.is_none_or(|name| *name == invocation.fixed["PluginName"]),
            "InvalidPluginName",
            "The document has no step of this name",
        )?;
        Ok(read)
    }
}

impl Invocation {
    /// `None` while a delay still hides the command.
    fn read(&mut self) -> Option<Value> {
        let thirds = |done: u128, whole: u128| (3 * done).checked_div(whole).unwrap_or(3);
        let by_reads = thirds(self.reads.into(), self.delay.reads.into());
        let by_time = thirds(self.sent.elapsed().as_millis(), self.delay.time.as_millis());
        self.reads = self.reads.saturating_add(1);
        match by_reads.min(by_time) {
            0 => None,
            1 => Some(self.describe(&Progress::Pending)),
            2 if !matches!(*self.progress.borrow(), Progress::Pending) => {
                Some(self.describe(&Progress::Running))
            }
            _ => Some(self.describe(&self.progress.borrow())),
        }
    }

    fn describe(&self, progress: &Progress) -> Value {
        let nothing = &ExecOutput {
            code: -1,
            ..ExecOutput::default()
        };
        let (status, details, output) = match progress {
            Progress::Pending => ("Pending", "Pending", nothing),
            Progress::Running => ("InProgress", "InProgress", nothing),
            Progress::Undelivered => ("TimedOut", "DeliveryTimedOut", nothing),
            Progress::Cancelled => ("Cancelled", "Cancelled", nothing),
            Progress::Ended(Outcome { output, timed_out }) => match (timed_out, output.code) {
                (true, _) => ("TimedOut", "ExecutionTimedOut", output),
                (false, 0) => ("Success", "Success", output),
                (false, _) => ("Failed", "Failed", output),
            },
        };
        let first = |bytes: &[u8], limit| -> String {
            String::from_utf8_lossy(bytes).chars().take(limit).collect()
        };
        let mut reply = self.fixed.clone();
        reply["Status"] = status.into();
        reply["StatusDetails"] = details.into();
        reply["ResponseCode"] = output.code.into();
        reply["StandardOutputContent"] = first(&output.stdout, STDOUT_LIMIT).into();
        reply["StandardErrorContent"] = first(&output.stderr, STDERR_LIMIT).into();
        reply
    }
}

/// Returns how long the command may wait for its host.
fn check_request(params: &Value) -> Answer<Duration> {
    let code = "ValidationException";
    let targets = "The lab takes from 1 to 50 InstanceIds, and no Targets";
    let count = list(params, "InstanceIds").len();
    ensure((1..=50).contains(&count), code, targets)?;
    let comment = text(params, "Comment").chars().count();
    ensure(comment <= 100, code, "Comment has at most 100 characters")?;
    let seconds = params["TimeoutSeconds"].as_u64().unwrap_or(3600);
    let range = "TimeoutSeconds must be from 30 to 2592000";
    ensure((30..=2_592_000).contains(&seconds), code, range)?;
    Ok(Duration::from_secs(seconds))
}

fn target(context: Context<'_>, id: &str) -> Answer<Arc<Host>> {
    let host = context.rack.host_in(context.region, id);
    host.filter(|host| host.accepts_commands()).ok_or_else(|| {
        let message = format!("Instances [[{id}]] not in a valid state for account");
        Refusal::new("InvalidInstanceId", message)
    })
}

/// Moves a command on to `next`, and returns whether it was still pending.
fn leave_pending(report: &watch::Sender<Progress>, next: Progress) -> bool {
    report.send_if_modified(|progress| {
        let is_pending = matches!(progress, Progress::Pending);
        if is_pending {
            *progress = next;
        }
        is_pending
    })
}

async fn deliver(
    rack: Arc<Rack>,
    host: Arc<Host>,
    job: Job,
    delivery_timeout: Duration,
    report: watch::Sender<Progress>,
) {
    // An undelivered command expires only after the step's time limit too.
    let Ok(true) = tokio::time::timeout(delivery_timeout + job.timeout, host.online()).await else {
        leave_pending(&report, Progress::Undelivered);
        return;
    };
    if !leave_pending(&report, Progress::Running) {
        return;
    }
    // The agent acknowledges a command before it has a worker for it.
    let _worker = host.workers.acquire().await;
    let outcome = rack.run(&host, &job).await;
    let outcome = outcome.unwrap_or_else(|error| Outcome {
        output: ExecOutput {
            code: 1,
            stdout: Vec::new(),
            stderr: format!("{error}\n").into(),
        },
        timed_out: false,
    });
    report.send_replace(Progress::Ended(outcome));
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ended(code: i32, timed_out: bool) -> Value {
        let long = "é".repeat(30_000).into_bytes();
        let output = ExecOutput {
            code,
            stdout: long.clone(),
            stderr: long,
        };
        let mut invocation = Invocation {
            fixed: json!({}),
            progress: watch::Sender::new(Progress::Ended(Outcome { output, timed_out })),
            visible: true,
            delay: Delay::default(),
            sent: Instant::now(),
            reads: 0,
        };
        invocation.read().unwrap()
    }

    #[test]
    fn output_is_cut_by_characters() {
        let length = |name| text(&ended(0, false), name).chars().count();
        assert_eq!(length("StandardOutputContent"), 24_000);
        assert_eq!(length("StandardErrorContent"), 8_000);
    }

    #[test]
    fn the_status_follows_how_the_script_ended() {
        assert_eq!(ended(0, false)["Status"], "Success");
        assert_eq!(ended(124, false)["Status"], "Failed");
        assert_eq!(ended(124, true)["StatusDetails"], "ExecutionTimedOut");
    }
}
