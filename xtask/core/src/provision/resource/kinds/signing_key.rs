//! Keys in KMS that sign. A fleet's only one signs its evidence.

use super::*;

/// KMS's name for ECDSA on P-256.
pub const KEY_SPEC: &str = "ECC_NIST_P256";

/// The shortest wait that KMS allows before it deletes a key. The key costs nothing meanwhile.
pub const KEY_DELETION_DAYS: i32 = 7;

/// An asymmetric key with KMS's default policy, which leaves it to IAM to say who may use it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SigningKey {
    /// Its alias. It is also its description, by which a key that has yet to get the alias is found.
    pub name: String,
    pub has_alias: bool,
    pub enabled: bool,
    pub is_to_be_deleted: bool,
}

/// A change to a signing key.
#[derive(Clone, Debug, PartialEq)]
pub enum SigningKeyEdit {
    CreateAlias,
    DeleteAlias,
    CancelDeletion,
    Enable,
}

impl ResourceKind for SigningKey {
    type Planned = Self;
    type Detail = Infallible;
    type Edit = SigningKeyEdit;

    const TERRAFORM_FILE: &str = "records.tf";
    const LISTED_WITH_TAGS: bool = false;

    fields! { replaced_for: [], edited: [name, has_alias, enabled, is_to_be_deleted] }

    fn lookup() -> Lookup {
        Lookup::Names(vec![EVIDENCE])
    }

    fn aws_name(fleet: &FleetName, _: &Region, name: &str) -> String {
        format!("alias/onehost-{fleet}-{name}")
    }

    fn edits(&self, found: &Self, _: &Handles) -> Vec<SigningKeyEdit> {
        let edits = [
            (
                found.is_to_be_deleted && !self.is_to_be_deleted,
                SigningKeyEdit::CancelDeletion,
            ),
            (self.enabled && !found.enabled, SigningKeyEdit::Enable),
            (
                self.has_alias && !found.has_alias,
                SigningKeyEdit::CreateAlias,
            ),
        ];
        edits
            .into_iter()
            .filter_map(|(is_needed, edit)| is_needed.then_some(edit))
            .collect()
    }

    /// KMS would keep the alias until the key is gone, and a new fleet of this name needs it.
    fn before_deletion(&self, _: &Handles) -> Vec<SigningKeyEdit> {
        Vec::from_iter(self.has_alias.then_some(SigningKeyEdit::DeleteAlias))
    }

    fn charge(_: &Self) -> Option<(Charge, u32)> {
        let (what, price) = ("signing key", "signing_key");
        Some((Charge { what, price }, 1))
    }

    fn cloudformation(key: &Self, this: &Text, tags: &Tags) -> Vec<Declaration> {
        let properties =
            json!({ "Description": key.name, "KeySpec": KEY_SPEC, "KeyUsage": "SIGN_VERIFY" });
        let alias = json!({ "AliasName": key.name, "TargetKeyId": this });
        let alias = Declaration::extra("AWS::KMS::Alias", "alias", alias).retained();
        Declaration::tagged("AWS::KMS::Key", tags, properties)
            .retained()
            .and([alias])
    }

    fn terraform(key: &Self, this: &Text) -> Vec<Declaration> {
        let properties = json!({ "description": key.name, "customer_master_key_spec": KEY_SPEC, "key_usage": "SIGN_VERIFY" });
        let alias = Declaration::extra(
            "aws_kms_alias",
            "alias",
            json!({ "name": key.name, "target_key_id": this }),
        );
        Declaration::main("aws_kms_key", properties)
            .retained()
            .and([alias])
    }
}
