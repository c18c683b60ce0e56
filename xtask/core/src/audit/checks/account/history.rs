//! Commands and sessions that were not onehost's, on hosts, on the installed manager and on builders.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::{CheckRun, Gap, read};
use crate::audit::survey::{CommandRun, Document, History};
use crate::audit::{Evidence, HostEvidence, Judgement};
use crate::model::checks::Origin;
use crate::model::ledger::Trace;
use crate::model::services::Service;
use crate::provision::documents::{DocumentKind, RELEASED_DOCUMENTS};

fn when(at: Option<Timestamp>) -> String {
    at.map(|at| format!(" at {at:.0}")).unwrap_or_default()
}

/// Whether this or an earlier release wrote a document with this SHA-256.
fn is_own_content(evidence: &Evidence, sha256: &str) -> bool {
    let mut current = evidence
        .intended
        .iter()
        .flat_map(|it| it.documents.values());
    let reviewed = evidence.review.get().map_or(&[][..], |it| &it.documents);
    current.any(|it| it.sha256 == sha256)
        || reviewed.iter().any(|it| it == sha256)
        || RELEASED_DOCUMENTS.contains(&sha256)
}

fn default_version<'a>(evidence: &'a Evidence, name: &str) -> Option<&'a Document> {
    (evidence.survey.documents.get().into_iter().flatten()).find(|it| it.name == name)
}

/// Whether `run` is of the default version of a fleet's document, or of another that onehost wrote.
fn runs_own_document(evidence: &Evidence, run: &CommandRun, is_host: bool) -> bool {
    let (Some(config), Some(intended)) = (&evidence.config, &evidence.intended) else {
        return false;
    };
    let for_hosts = DocumentKind::FOR_HOSTS.map(|kind| kind.aws_name(config));
    if !intended.documents.contains_key(&run.document)
        || (is_host && !for_hosts.contains(&run.document))
    {
        return false;
    }
    default_version(evidence, &run.document).is_none_or(|it| it.version == run.version)
        || (run.content.as_ref()).is_some_and(|it| is_own_content(evidence, &it.sha256))
}

/// The [`Trace::content`] of a run that may have been of an edited document.
fn unknown_content(evidence: &Evidence, run: &CommandRun) -> Option<String> {
    match default_version(evidence, &run.document) {
        Some(default) => Some(default.content.sha256.clone())
            .filter(|it| default.version == run.version && !is_own_content(evidence, it)),
        // `apply` replaces a document, so it is missing for a moment, and makes only first versions.
        None => (evidence.survey.documents.get().is_ok() && run.version != "1").then(String::new),
    }
}

/// What Systems Manager's history shows that was not onehost's, by instance.
pub fn foreign_traces(evidence: &Evidence) -> BTreeMap<&str, Vec<Trace>> {
    let mut traces: BTreeMap<&str, Vec<Trace>> = BTreeMap::new();
    let Some(history) = &evidence.survey.history else {
        return traces;
    };
    for command in history.commands.get().into_iter().flatten() {
        let (id, document) = (&command.id, &command.document);
        let is_host = (evidence.services.iter()).all(|it| it.as_str() != command.instance);
        let is_own = runs_own_document(evidence, command, is_host);
        let content = unknown_content(evidence, command).filter(|_| is_own && !command.unsigned);
        let flaw = match is_own {
            true if command.unsigned => ", and onehost did not sign it",
            true if content.is_some() => ", which was then not as onehost wrote it",
            true if command.unverifiable => {
                ", and the ledger has no key to tell whether onehost signed it"
            }
            true => continue,
            false => "",
        };
        let version = Some(command.version.as_str()).filter(|it| !it.is_empty());
        let what = format!(
            "the command {id} sent it {document}, version {}{}{flaw}",
            version.unwrap_or("$DEFAULT"),
            when(command.at)
        );
        traces.entry(&command.instance).or_default().push(Trace {
            origin: Some(Origin::Document(document.clone())),
            what,
            unverifiable: content.is_some() || (is_own && command.unverifiable),
            content,
        });
    }
    for session in history.sessions.get().into_iter().flatten() {
        let (owner, id) = (&session.owner, &session.id);
        traces.entry(&session.instance).or_default().push(Trace {
            origin: Some(Origin::Principal(owner.clone())),
            what: format!("{owner} opened the session {id} on it{}", when(session.at)),
            unverifiable: false,
            content: None,
        });
    }
    traces
}

/// The time from which every command has been seen, by this audit or by the pool's reviews before it.
pub(crate) fn history_known_since(evidence: &Evidence) -> Option<Timestamp> {
    let history = evidence.survey.history.as_ref()?;
    let review = evidence.review.get().ok();
    let joins = review.filter(|it| history.sessions_only || it.at >= Some(history.since));
    match (joins.and_then(|it| it.history_from), history.sessions_only) {
        (from, true) => from,
        (from, false) => Some(from.map_or(history.since, |it| it.min(history.since))),
    }
}

/// Why some command or session may have been missed.
fn completeness(evidence: &Evidence, history: &History) -> Result<(), Gap> {
    read("Session Manager's history", &history.sessions)?;
    if !history.sessions_only {
        return read("Run Command's history", &history.commands).map(drop);
    }
    let review = read("the pool's last review", &evidence.review)?;
    let pool = evidence.config.as_ref().map(|it| &it.pool);
    match pool.is_some_and(|pool| review.is_current(pool, evidence.finished_at)) {
        true => Ok(()),
        false => {
            Err("the reader's role cannot list commands, and no manager has done so lately".into())
        }
    }
}

pub(super) fn no_foreign_access(run: &mut CheckRun) -> Result<(), Gap> {
    let evidence = run.evidence;
    run.fleet()?;
    let history = (run.survey.history.as_ref()).ok_or("Systems Manager's history was not read")?;
    let whole = completeness(evidence, history);
    let mut found = foreign_traces(evidence);

    let review = evidence.review.get().ok();
    let hosts = run.hosts.iter().filter_map(|(host, _)| {
        let record = host.record();
        Some((
            host.id.as_ref()?,
            record.map(|it| &it.traces),
            record.map(|it| it.launch.at),
        ))
    });
    let services =
        (evidence.services.iter()).map(|id| (id, review.and_then(|it| it.traces.get(id)), None));
    let known_since = history_known_since(evidence).unwrap_or(history.since);
    for (id, recorded, launched) in Vec::from_iter(hosts.chain(services)) {
        let mut traces = found.remove(id.as_str()).unwrap_or_default();
        let is_forgotten = |it: &&Trace| !traces.iter().any(|seen| seen.is_like(it));
        let forgotten =
            Vec::from_iter(recorded.into_iter().flatten().filter(is_forgotten).cloned());
        traces.extend(forgotten);
        traces.retain(|it| {
            it.content
                .as_ref()
                .is_none_or(|it| !is_own_content(evidence, it))
        });
        // A blank host is cheap to replace. That waits while the edit stands, since it may be an upgrade.
        let is_blank = |it: &HostEvidence| {
            it.id.as_ref() == Some(id) && it.record().is_some_and(|it| it.state.is_blank())
        };
        for trace in &mut traces {
            if let (Some(content), Some(Origin::Document(name))) = (&trace.content, &trace.origin) {
                let stands =
                    default_version(evidence, name).is_none_or(|it| it.content.sha256 == *content);
                trace.unverifiable = stands || !evidence.hosts.iter().any(is_blank);
            }
        }
        if traces.is_empty() && whole.is_ok() && !evidence.services.contains(id) {
            let since = match launched >= Some(known_since) {
                true => "its launch".into(),
                false => format!("{known_since:.0}"),
            };
            let until = review
                .filter(|_| history.sessions_only)
                .and_then(|it| it.at);
            let until = until.map(|at| format!(", as of the pool's review at {at:.0}"));
            let pass = format!(
                "since {since} it has had no session, and no command but the fleet's own{}",
                until.unwrap_or_default()
            );
            run.note(id.as_str(), Judgement::pass(pass));
        }
        report(run, id.as_str(), "", traces);
    }
    for (gone, traces) in found {
        report(run, gone, "it has been terminated, but ", traces);
    }
    if run.hosts.is_empty() && whole.is_ok() {
        let pass = Judgement::pass("there is no host to get into");
        run.note(evidence.subject.name(), pass);
    }
    whole
}

fn report(run: &mut CheckRun, instance: &str, preamble: &str, traces: Vec<Trace>) {
    for trace in traces {
        let Trace { origin, what, .. } = trace;
        if trace.unverifiable {
            run.note(instance, Judgement::unknown(format!("{preamble}{what}")));
            continue;
        }
        let document = match &origin {
            Some(Origin::Document(name)) => Some(name),
            _ => None,
        };
        let message = Service::explain(format!("{preamble}{what}"), document);
        run.note_from(origin, instance, Judgement::fail(message));
    }
}
