//! From the SDK's errors to [`Fault`]s.

use std::pin::Pin;
use std::sync::LazyLock;
use std::time::Duration;

use aws_sdk_sts::config::http::HttpResponse;
use aws_sdk_sts::error::{ProvideErrorMetadata, SdkError};
use aws_sdk_sts::operation::assume_role::AssumeRoleError;
use onehost_core::model::fault::{Class, Fault};
use onehost_engine::cloud::Reply;
use onehost_engine::watchdog::Watchdog;

/// One for the process, since silence comes from its network whichever credentials it uses.
pub(crate) static WATCHDOG: LazyLock<Watchdog> = LazyLock::new(Watchdog::default);

/// Sends a request under the watchdog, naming its IAM action in any fault.
macro_rules! send {
    ($action:literal, $request:expr) => {
        send!($action, $request, std::time::Duration::ZERO)
    };
    ($action:literal, $request:expr, $extra:expr) => {
        $crate::faults::watched(
            $action,
            $extra,
            Box::pin($request.send()),
            $crate::faults::fault,
        )
        .await
    };
}

/// `request` is boxed, so that this is not compiled again for the state of each operation.
pub(crate) async fn watched<T: Send, E>(
    action: &str,
    extra: Duration,
    request: Pin<Box<dyn Future<Output = Result<T, E>> + Send + '_>>,
    fault: fn(&str, &E) -> Fault,
) -> Reply<T> {
    // The reply waits here, so that the watchdog is compiled once and not for each type of reply.
    let mut output = None;
    let sent: Pin<Box<dyn Future<Output = Reply<()>> + Send + '_>> = Box::pin(async {
        output = Some(request.await.map_err(|error| fault(action, &error))?);
        Ok(())
    });
    WATCHDOG.watch(action, extra, sent).await?;
    Ok(output.expect("a request that succeeded has set it"))
}

pub(crate) fn fault<E: ProvideErrorMetadata + std::error::Error + 'static>(
    action: &str,
    error: &SdkError<E, HttpResponse>,
) -> Fault {
    if let SdkError::ServiceError(service) = error {
        let status = service.raw().status().as_u16();
        if let Some(code) = error.code() {
            return Fault::from_service(action, status, code, error.message().unwrap_or_default());
        }
        // A proxy's page, or a success that could not be parsed.
        let class = if (400..500).contains(&status) && status != 429 {
            Class::Refused
        } else {
            Class::Ambiguous
        };
        return Fault::new(
            class,
            action,
            "UnreadableReply",
            &format!("HTTP {status}: {}", causes(error).join(": ")),
        );
    }
    if let Some(fault) = unassumed(error) {
        return fault;
    }
    let causes = causes(error);
    let root = causes.last().map_or("", String::as_str);
    let about_identity = |cause: &String| {
        ["credential", "identity", "sso"]
            .iter()
            .any(|word| cause.to_lowercase().contains(word))
    };
    match error {
        SdkError::ConstructionFailure(_) => Fault::new(Class::Refused, action, "BadRequest", root),
        SdkError::DispatchFailure(failure)
            if !failure.is_io()
                && causes.iter().any(about_identity)
                && !root.contains("timed out") =>
        {
            // A source that is configured, such as `aws login`, and that fails says why in its last two causes.
            match causes.iter().any(|it| {
                it.contains("an error occurred while loading")
                    || it.contains("not properly configured")
            }) {
                true => {
                    let why = causes[causes.len().saturating_sub(2)..].join(": ");
                    Fault::new(Class::Credentials, action, "BadCredentialSource", &why)
                }
                false => Fault::new(Class::Credentials, action, "NoCredentials", root),
            }
        }
        _ => Fault::no_reply(action, root),
    }
}

/// The request was never sent, because the role that should sign it could not be assumed.
fn unassumed(error: &(dyn std::error::Error + 'static)) -> Option<Fault> {
    let cause = std::iter::successors(error.source(), |error| error.source())
        .find_map(|cause| cause.downcast_ref::<SdkError<AssumeRoleError, HttpResponse>>())?;
    let fault = fault("sts:AssumeRole", cause);
    let class = match fault.class {
        // A long run has to outlast a bad minute at STS.
        Class::Throttled | Class::Ambiguous => Class::Throttled,
        _ => Class::Credentials,
    };
    Some(Fault { class, ..fault })
}

fn causes(error: &(dyn std::error::Error + 'static)) -> Vec<String> {
    std::iter::successors(Some(error), |error| error.source())
        .map(ToString::to_string)
        .collect()
}

/// For a request that asks for one thing by its name.
pub(crate) fn if_found<T>(reply: Reply<T>) -> Reply<Option<T>> {
    match reply {
        Err(fault) if fault.class == Class::NotFound => Ok(None),
        reply => reply.map(Some),
    }
}

/// For the SDK's builders that check their required fields, all of which this crate always sets.
pub(crate) fn built<T>(result: Result<T, aws_sdk_sts::error::BuildError>) -> T {
    result.expect("every required field is set")
}
