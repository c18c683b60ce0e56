//! The route by which an owner has a sandbox's host audited.

use axum::extract::State;
use axum::{Extension, Json};
use jiff::Timestamp;
use onehost_core::audit::Status;
use onehost_engine::sandbox;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::Api;
use super::access::Caller;
use super::error::ApiResult;
use super::extract::SandboxPath;
use crate::semaphore::Limits;

/// Each takes one of Run Command's few commands a second, which the pool's own audits need too.
const AT_ONCE: Limits = Limits {
    per_key: 4,
    total: 16,
};

pub(crate) fn routes() -> OpenApiRouter<Api> {
    OpenApiRouter::new().routes(routes!(audit_sandbox))
}

/// `unknown` is no pass: something could not be examined.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum Verdict {
    Pass,
    Fail,
    Unknown,
}

impl From<Status> for Verdict {
    fn from(status: Status) -> Self {
        match status {
            Status::Pass => Self::Pass,
            Status::Fail | Status::Waived => Self::Fail,
            Status::Unknown | Status::Deferred => Self::Unknown,
        }
    }
}

#[derive(Serialize, ToSchema)]
struct Finding {
    check: String,
    status: Verdict,
    /// It may quote the host.
    message: String,
}

#[derive(Serialize, ToSchema)]
struct Audit {
    verdict: Verdict,
    instance_id: String,
    #[schema(value_type = String, format = DateTime)]
    audited_at: Timestamp,
    /// The checks that were run.
    checks: Vec<String>,
    /// What was not a pass, worst first.
    findings: Vec<Finding>,
}

/// Audit a running sandbox's host now.
///
/// It runs every check of one host, and adds what the pool's last review of the account holds against it. The pool acts on a failure. A sandbox that an audit has quarantined gives that failure.
#[utoipa::path(post, path = "/v1/sandboxes/{id}/audit", params(SandboxPath), responses((status = 200, description = "The result, whatever its verdict", body = Audit)))]
async fn audit_sandbox(
    State(api): State<Api>,
    Extension(caller): Extension<Caller>,
    SandboxPath(id): SandboxPath,
) -> ApiResult<Json<Audit>> {
    let _permit = api.audits.acquire(caller.owner.as_str(), AT_ONCE).await;
    let audit = sandbox::audit(&caller.fleet, &id).await?;
    let findings = audit.findings.iter().map(|note| Finding {
        check: note.check.to_string(),
        status: note.status.into(),
        message: note.message.clone(),
    });
    Ok(Json(Audit {
        verdict: audit.verdict().into(),
        instance_id: audit.instance.to_string(),
        audited_at: audit.at,
        checks: audit.checks.iter().map(ToString::to_string).collect(),
        findings: findings.collect(),
    }))
}
