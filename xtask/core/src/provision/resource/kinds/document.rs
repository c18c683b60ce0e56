//! Run Command documents.

use super::*;
use crate::provision::documents::DocumentKind;
use crate::provision::service;

/// A Run Command document. `content` is that of the default version.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Document {
    pub name: String,
    pub content: Json,
    /// Whether a version newer than the default exists.
    pub unreleased_version: bool,
    pub shared_with: Vec<String>,
}

/// What a document's description leaves out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DocumentDetail {
    Content,
    Sharing,
}

/// A change to a document.
#[derive(Clone, Debug, PartialEq)]
pub enum DocumentEdit {
    /// Stops sharing it with this account.
    Unshare(String),
}

impl ResourceKind for Document {
    type Planned = Self;
    type Detail = DocumentDetail;
    type Edit = DocumentEdit;

    const TERRAFORM_FILE: &str = "documents.tf";
    const ARN_PREFIX: Option<&str> = Some("ssm:<region>:<account>:document/");
    const LISTED_WITH_TAGS: bool = false;

    // SSM cannot edit a version, and refuses a new one that equals an old one, so a changed document is replaced.
    fields! { replaced_for: [content, unreleased_version], edited: [name, shared_with] }

    fn lookup() -> Lookup {
        let of_hosts = DocumentKind::ALL.iter().map(|kind| kind.name());
        Lookup::Names(of_hosts.chain([service::DOCUMENT]).collect())
    }

    fn details() -> Vec<DocumentDetail> {
        vec![DocumentDetail::Content, DocumentDetail::Sharing]
    }

    fn edits(&self, found: &Self, _: &Handles) -> Vec<DocumentEdit> {
        let others = minus(&found.shared_with, &self.shared_with);
        others.map(DocumentEdit::Unshare).collect()
    }

    fn before_deletion(&self, _: &Handles) -> Vec<DocumentEdit> {
        Vec::from_iter(self.shared_with.iter().cloned().map(DocumentEdit::Unshare))
    }

    fn cloudformation(document: &Self, _: &Text, tags: &Tags) -> Vec<Declaration> {
        let properties = json!({
            "Name": document.name,
            "DocumentType": "Command",
            "DocumentFormat": "JSON",
            // As text, which reaches SSM as it is; CloudFormation reads an object first.
            "Content": document.content.text(),
            // A resource that has a name of its own cannot be replaced.
            "UpdateMethod": "NewVersion",
        });
        vec![Declaration::tagged("AWS::SSM::Document", tags, properties)]
    }

    /// Its schema refuses an empty value, although SSM does not.
    fn cloudformation_takes_tag(_: &str, value: &str) -> bool {
        !value.is_empty()
    }

    fn terraform(document: &Self, _: &Text) -> Vec<Declaration> {
        let properties = json!({
            "name": document.name,
            "document_type": "Command",
            "document_format": "JSON",
            "content": document.content.jsonencode(),
        });
        vec![Declaration::main("aws_ssm_document", properties)]
    }
}
