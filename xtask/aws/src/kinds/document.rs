//! Run Command documents.

use aws_sdk_ssm::types::{
    DocumentFormat, DocumentPermissionType, DocumentStatus, DocumentType, ResourceTypeForTagging,
};
use serde_json::Value;

use super::*;

impl KindApi for Document {
    async fn list(aws: &Aws, selector: &Selector, _: Option<String>) -> Reply<Page<Found>> {
        let name = selected_name(selector)?;
        let request = (aws.ssm.describe_document().name(name)).document_version("$DEFAULT");
        let reply = if_found(send!("ssm:DescribeDocument", request))?;
        let found = reply.and_then(|reply| reply.document).map(|document| {
            let spec = Spec::Document(Document {
                name: name.into(),
                content: Json::Plain(Value::Null),
                unreleased_version: document.latest_version() != document.default_version(),
                shared_with: Vec::new(),
            });
            let mut found = Found::new(name, spec, Tags::new());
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

    async fn read_tags(aws: &Aws, found: &mut Found, _: Option<String>) -> Next {
        ssm::read_tags(aws, ResourceTypeForTagging::Document, found).await
    }

    async fn describe(&mut self, detail: &Self::Detail, read: DetailRead<'_>) -> Next {
        match detail {
            // Of the very version whose hash was read.
            DocumentDetail::Content => {
                let (_, value) = content(read.aws, read.id, read.handles.version.clone()).await?;
                self.content = Json::Plain(value);
                Ok(None)
            }
            DocumentDetail::Sharing => {
                let accounts = sharing(read.aws, read.id, read.token).await?;
                self.shared_with.extend(accounts.items);
                Ok(accounts.next)
            }
        }
    }

    async fn create(&self, aws: &Aws, tags: &Tags, _: &str) -> Created {
        let request = (aws.ssm.create_document().name(&self.name))
            .content(format!("{:#}", self.content.value()))
            .document_type(DocumentType::Command)
            .document_format(DocumentFormat::Json)
            .set_tags(ssm::tag_list(tags));
        send!("ssm:CreateDocument", request).map(|_| Some(self.name.clone()))
    }

    async fn retag(aws: &Aws, found: &Found, edit: TagEdit<'_>) -> Reply<()> {
        ssm::retag(aws, ResourceTypeForTagging::Document, &found.id, edit).await
    }

    async fn edit(&self, aws: &Aws, found: &Found, edit: &Self::Edit, _: &str) -> Reply<()> {
        let DocumentEdit::Unshare(account) = edit;
        let request = (aws.ssm.modify_document_permission().name(&found.id))
            .permission_type(DocumentPermissionType::Share)
            .account_ids_to_remove(account);
        send!("ssm:ModifyDocumentPermission", request).map(drop)
    }

    async fn delete(&self, aws: &Aws, id: &str) -> Reply<()> {
        send!("ssm:DeleteDocument", aws.ssm.delete_document().name(id)).map(drop)
    }
}

/// The number of a version, and what it holds.
pub(crate) async fn content(
    aws: &Aws,
    name: &str,
    version: Option<String>,
) -> Reply<(String, Value)> {
    let request = (aws.ssm.get_document().name(name))
        .set_document_version(version)
        .document_format(DocumentFormat::Json);
    let reply = send!("ssm:GetDocument", request)?;
    let content = json_or_text(reply.content().unwrap_or_default());
    Ok((text(reply.document_version()), content))
}

/// The accounts that a document is shared with.
pub(crate) async fn sharing(aws: &Aws, name: &str, token: Option<String>) -> Reply<Page<String>> {
    let request = (aws.ssm.describe_document_permission().name(name))
        .permission_type(DocumentPermissionType::Share)
        .set_next_token(token);
    let reply = send!("ssm:DescribeDocumentPermission", request)?;
    Ok(page(reply.account_ids().to_vec(), reply.next_token()))
}
