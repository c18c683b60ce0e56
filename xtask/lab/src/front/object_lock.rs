//! S3's Object Lock. moto keeps the locks, but has other errors than S3 and lets a locked bucket stop its versioning.

use axum::http::{HeaderValue, Method};
use xmltree::Element;

use super::wire::{Answer, Call, Refusal, Reply, ensure};
use super::xml::Xml;
use super::{Context, s3};

/// The header in which an SDK names the checksum that it has worked out.
const ALGORITHM: &str = "x-amz-sdk-checksum-algorithm";

/// Passes a request on to moto, and mends whatever in it concerns Object Lock.
pub async fn forward(context: Context<'_>, call: &Call) -> Answer<Reply> {
    let reply = match call.action.as_str() {
        "PutBucketVersioning" => {
            check_versioning(context, call).await?;
            context.moto.forward(call).await?
        }
        "PutObject" => context.moto.forward(&naming_checksum(call)).await?,
        _ => context.moto.forward(call).await?,
    };
    if call.action == "GetObjectLockConfiguration" && reply.status.is_success() {
        // A retention has days or years, and moto gives the other as 0.
        let mut root = reply.xml()?;
        root.retain_items("Rule/DefaultRetention", |it| {
            it.get_text().is_some_and(|text| text != "0")
        });
        return Ok(Reply::from_xml(&root));
    }
    mend_error(reply)
}

/// Turns an error that moto spells in its own way into S3's. Any other reply is left as it is.
pub fn mend_error(reply: Reply) -> Answer<Reply> {
    let Some(refusal) = reply.refusal() else {
        return Ok(reply);
    };
    match refusal.code.as_str() {
        "AccessDenied" => Err(refusal.with_status(403)),
        "InvalidBucketState" => Err(refusal.with_status(409)),
        "MissingUploadObjectWithObjectLockHeaders" => {
            Err(Refusal::new("InvalidRequest", refusal.message))
        }
        _ => Ok(reply),
    }
}

async fn check_versioning(context: Context<'_>, call: &Call) -> Answer<()> {
    let wanted = Element::parse(&call.body[..]);
    if !wanted.is_ok_and(|it| it.text("Status") == "Suspended") {
        return Ok(());
    }
    let path = format!("{}?object-lock", call.head.uri.path());
    let lock = s3::send(context, Method::GET, &path, None).await?;
    // Terraform's provider looks for S3's exact words, and then goes on with a destroy.
    let message = "An Object Lock configuration is present on this bucket, so the versioning \
                   state cannot be changed.";
    ensure(!lock.status.is_success(), "InvalidBucketState", message)
        .map_err(|it| it.with_status(409))
}

/// A put to a locked bucket needs a checksum. S3 finds one by its own header, and moto only if it is also named.
fn naming_checksum(call: &Call) -> Call {
    let mut call = call.clone();
    let headers = &mut call.head.headers;
    let given = ["CRC32", "CRC32C", "CRC64NVME", "SHA1", "SHA256"]
        .into_iter()
        .find(|it| headers.contains_key(format!("x-amz-checksum-{it}")));
    if let Some(algorithm) = given {
        (headers.entry(ALGORITHM)).or_insert(HeaderValue::from_static(algorithm));
    }
    call
}
