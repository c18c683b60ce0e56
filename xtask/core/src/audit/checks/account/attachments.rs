//! `no-interception` and `private-stores`: nothing is attached to the VPC, the ledger or the bucket.

use super::{CheckRun, Gap, read};
use crate::audit::Judgement;
use crate::audit::survey::Attachment;

pub(super) fn no_interception(run: &mut CheckRun) -> Result<(), Gap> {
    let attached = read(
        "what is attached to the VPCs",
        &run.survey.network_attachments,
    )?;
    run.vpcs()?;
    judge(
        run,
        attached,
        "hosts use only AWS's resolver and clock, and nothing mirrors their traffic",
    );
    Ok(())
}

pub(super) fn private_stores(run: &mut CheckRun) -> Result<(), Gap> {
    let what = "what is attached to the ledger and the bucket";
    let attached = read(what, &run.survey.store_attachments)?;
    judge(
        run,
        attached,
        "the ledger and the bucket grant nothing, and are copied nowhere",
    );
    Ok(())
}

fn judge(run: &mut CheckRun, attached: &[Attachment], pass: &str) {
    for attachment in attached {
        run.note(&attachment.resource, Judgement::fail(&attachment.what));
    }
    if attached.is_empty() {
        run.note(run.evidence.subject.name(), Judgement::pass(pass));
    }
}
