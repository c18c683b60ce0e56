//! Commands and sessions on hosts that were not onehost's.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::{CheckRun, Gap, read};
use crate::audit::Judgement;
use crate::audit::survey::CommandRun;

fn when(at: Option<Timestamp>) -> String {
    at.map(|at| format!(" at {at:.0}")).unwrap_or_default()
}

pub(super) fn no_foreign_access(run: &mut CheckRun) -> Result<(), Gap> {
    let config = run.fleet()?.0;
    // The report says that it was left out.
    let Some(history) = &run.survey.history else {
        return Ok(());
    };
    let is_ours = CommandRun::is_onehosts(config, &run.survey.documents);

    let mut faults: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    let commands = read("Run Command's history", &history.commands);
    for command in commands
        .iter()
        .copied()
        .flatten()
        .filter(|command| !is_ours(command))
    {
        let CommandRun {
            id,
            document,
            version,
            ..
        } = command;
        let version = if version.is_empty() {
            "$DEFAULT"
        } else {
            version
        };
        faults.entry(&command.instance).or_default().push(format!(
            "the command {id} sent it {document}, version {version}{}",
            when(command.at)
        ));
    }
    let sessions = read("Session Manager's history", &history.sessions);
    for session in sessions.iter().copied().flatten() {
        faults.entry(&session.instance).or_default().push(format!(
            "{} opened the session {} on it{}",
            session.owner,
            session.id,
            when(session.at)
        ));
    }
    let is_whole = commands.is_ok() && sessions.is_ok();
    for (host, _) in run.hosts {
        let Some(id) = &host.id else { continue };
        let faults = faults.remove(id.as_str()).unwrap_or_default();
        if is_whole || !faults.is_empty() {
            let since = match host
                .record()
                .is_some_and(|it| it.launch.at >= history.since)
            {
                true => "its launch".into(),
                false => format!("{:.0}", history.since),
            };
            run.conclude(
                id.as_str(),
                faults,
                format!("since {since} it has had no session, and no command but the fleet's own"),
            );
        }
    }
    for (gone, faults) in faults {
        run.note(
            gone,
            Judgement::fail(format!("it has been terminated, but {}", faults.join("; "))),
        );
    }
    if run.hosts.is_empty() && is_whole {
        run.note(
            run.evidence.subject.name(),
            Judgement::pass("there is no host to get into"),
        );
    }
    commands.and(sessions).map(drop)
}
