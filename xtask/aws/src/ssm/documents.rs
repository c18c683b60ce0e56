//! Run Command documents.

use aws_sdk_ssm::Client;
use aws_sdk_ssm::types::{DocumentFormat, DocumentPermissionType, DocumentStatus, DocumentType};
use onehost_core::model::tags::Tags;
use onehost_core::provision::account::{Found, Phase};
use onehost_core::provision::blueprint::spec::{Document, Json, Spec};
use onehost_engine::cloud::{Page, Reply};

use super::tag_list;
use crate::faults::if_found;
use crate::provisioner::{Created, Next};
use crate::{json_or_text, page, text};

pub async fn list(ssm: &Client, name: &str) -> Reply<Page<Found>> {
    let reply = if_found(send!(
        "ssm:DescribeDocument",
        ssm.describe_document()
            .name(name)
            .document_version("$DEFAULT")
    ))?;
    let found = reply.and_then(|reply| reply.document).map(|document| {
        let spec = Document {
            name: name.into(),
            content: Json::Plain(serde_json::Value::Null),
            unreleased_version: document.latest_version() != document.default_version(),
            shared_with: Vec::new(),
        };
        let mut found = Found::new(name, Spec::Document(spec), Tags::new());
        found.phase = match document.status() {
            Some(DocumentStatus::Active) => Phase::Ready,
            Some(DocumentStatus::Deleting) => Phase::Deleting,
            Some(DocumentStatus::Failed) => Phase::Failed(text(document.status_information())),
            _ => Phase::Pending,
        };
        found.handles.version = document.document_version;
        found.handles.hash = document.hash;
        found
    });
    Ok(page(found, None))
}

/// Of the very version whose hash was read.
pub async fn read_content(ssm: &Client, found: &mut Found) -> Next {
    let request = ssm
        .get_document()
        .name(&found.id)
        .set_document_version(found.handles.version.clone());
    let reply = send!(
        "ssm:GetDocument",
        request.document_format(DocumentFormat::Json)
    )?;
    if let Spec::Document(document) = &mut found.spec {
        document.content = Json::Plain(json_or_text(reply.content().unwrap_or_default()));
    }
    Ok(None)
}

pub async fn sharing(ssm: &Client, name: &str, token: Option<String>) -> Reply<Page<String>> {
    let request = ssm
        .describe_document_permission()
        .name(name)
        .permission_type(DocumentPermissionType::Share);
    let reply = send!(
        "ssm:DescribeDocumentPermission",
        request.set_next_token(token)
    )?;
    Ok(page(reply.account_ids().to_vec(), reply.next_token()))
}

pub async fn read_sharing(ssm: &Client, found: &mut Found, token: Option<String>) -> Next {
    let page = sharing(ssm, &found.id, token).await?;
    if let Spec::Document(document) = &mut found.spec {
        document.shared_with.extend(page.items);
    }
    Ok(page.next)
}

pub async fn create(ssm: &Client, spec: &Document, tags: &Tags) -> Created {
    let request = (ssm.create_document().name(&spec.name))
        .content(format!("{:#}", spec.content.value()))
        .document_type(DocumentType::Command)
        .document_format(DocumentFormat::Json)
        .set_tags(Some(tag_list(tags)));
    send!("ssm:CreateDocument", request).map(|_| Some(spec.name.clone()))
}

pub async fn unshare(ssm: &Client, name: &str, account: &str) -> Reply<()> {
    let request = ssm
        .modify_document_permission()
        .name(name)
        .permission_type(DocumentPermissionType::Share);
    send!(
        "ssm:ModifyDocumentPermission",
        request.account_ids_to_remove(account)
    )
    .map(drop)
}
