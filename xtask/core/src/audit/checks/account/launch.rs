//! The two things that run as root on a host: its user data, and the fleet's documents.

use super::{CheckRun, Gap, read};
use crate::audit::{Judgement, Seen};
use crate::model::ledger::HostState;

/// IAM cannot stop a launch from overriding the template's, so it is read back from each instance.
pub(super) fn user_data(run: &mut CheckRun) -> Result<(), Gap> {
    // The pool's review sends no command either, but reads the user data of some hosts.
    let is_partial = run.evidence.cloud_only;
    if is_partial && run.evidence.only.is_none() {
        return Ok(());
    }
    let current = run.intended()?.user_data.as_ref();
    let templates = read("the launch templates", &run.survey.templates)?;
    run.each_host(|host, _| {
        if is_partial && host.user_data == Seen::default() {
            return Ok(Vec::new());
        }
        // EC2 may not know a new instance yet. It does know a stopped one, whose user data can be edited.
        let is_new = host
            .record()
            .is_some_and(|it| matches!(it.state, HostState::Launching | HostState::Admitting));
        let its = match read("its user data", &host.user_data) {
            Err(gap) if !is_new => return Ok(vec![Judgement::unknown(gap)]),
            read => read?,
        };
        // The launcher compared this version with the blueprint of its day before it recorded the launch.
        let recorded = host.record().and_then(|_| host.template());
        let version = templates
            .iter()
            .find(|it| Some((it.id.as_str(), it.version.as_str())) == recorded);
        Ok(vec![match version {
            _ if Some(its) == current => Judgement::pass("its user data is the fleet's"),
            Some(version) if version.user_data == *its => {
                let source = format!("version {} of the template", version.version);
                Judgement::pass(format!(
                    "its user data is that of {source}, which it was launched from"
                ))
            }
            _ => {
                let found = format!("{} bytes with the SHA-256 {}", its.bytes, its.sha256);
                Judgement::fail(format!("its user data is not the fleet's: {found}"))
            }
        }])
    });
    Ok(())
}

pub(super) fn documents(run: &mut CheckRun) -> Result<(), Gap> {
    let documents = read("the documents", &run.survey.documents)?;
    for (name, content) in &run.intended()?.documents {
        let resource = format!("document/{name}");
        let Some(document) = documents.iter().find(|it| it.name == *name) else {
            run.note(
                resource,
                Judgement::unknown("the fleet has no such document; has `onehost apply` run?"),
            );
            continue;
        };
        let mut faults: Vec<_> = (document.shared_with.iter())
            .map(|grantee| match grantee.eq_ignore_ascii_case("all") {
                true => "it is public".into(),
                false => format!("it is shared with {grantee}"),
            })
            .collect();
        if document.content != *content {
            faults.push(format!(
                "its default version, {}, was edited, or is from another version of onehost",
                document.version
            ));
        }
        run.conclude(
            &resource,
            faults,
            "it is word for word onehost's, and shared with nobody",
        );
    }
    Ok(())
}
