//! KMS keys that sign.

use std::process::Command;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::client::{Aws, unique};

const MESSAGE: &[u8] = b"a report";

struct Key {
    aws: Aws,
    id: String,
    arn: String,
    alias: String,
}

impl Key {
    async fn create() -> Self {
        let aws = Aws::shared().await;
        let params = json!({
            "KeySpec": "ECC_NIST_P256",
            "KeyUsage": "SIGN_VERIFY",
            "Description": "signs",
            "Tags": [{"TagKey": "a", "TagValue": "1"}],
        });
        let made = aws.json("kms", "CreateKey", params).await;
        let field = |name| made["KeyMetadata"][name].as_str().unwrap().to_owned();
        let (id, arn, alias) = (field("KeyId"), field("Arn"), format!("alias/{}", unique()));
        let params = json!({"AliasName": alias, "TargetKeyId": id});
        aws.json("kms", "CreateAlias", params).await;
        Self {
            aws,
            id,
            arn,
            alias,
        }
    }

    /// The request names the key by its id, unless `params` names it otherwise.
    async fn ask(&self, action: &str, mut params: Value) -> Value {
        if params["KeyId"].is_null() {
            params["KeyId"] = self.id.as_str().into();
        }
        self.aws.json("kms", action, params).await
    }

    async fn sign(&self, name: &str, digest: &[u8]) -> Value {
        let params = json!({
            "KeyId": name,
            "Message": BASE64_STANDARD.encode(digest),
            "MessageType": "DIGEST",
            "SigningAlgorithm": "ECDSA_SHA_256",
        });
        self.ask("Sign", params).await
    }

    /// The error codes of Sign and of GetPublicKey.
    async fn refusals(&self) -> [Value; 2] {
        let signed = self.sign(&self.alias, &[0; 32]).await;
        let public = self.ask("GetPublicKey", json!({})).await;
        [signed, public].map(|it| it["__type"].clone())
    }
}

/// Whether OpenSSL takes `signature` for one of `MESSAGE`. Both arguments are DER in base64.
fn verifies(public_key: &Value, signature: &Value) -> bool {
    let dir = tempfile::tempdir().unwrap();
    for (name, value) in [("key", public_key), ("signature", signature)] {
        let der = BASE64_STANDARD.decode(value.as_str().unwrap()).unwrap();
        std::fs::write(dir.path().join(name), der).unwrap();
    }
    std::fs::write(dir.path().join("message"), MESSAGE).unwrap();
    let line = "dgst -sha256 -keyform DER -verify key -signature signature message";
    let mut openssl = Command::new("openssl");
    let output = openssl.current_dir(&dir).args(line.split(' ')).output();
    output
        .expect("openssl should be installed")
        .status
        .success()
}

#[tokio::test]
async fn the_signature_of_a_digest_is_one_of_the_message() {
    let key = Key::create().await;
    let public = key.ask("GetPublicKey", json!({"KeyId": key.alias})).await;
    for name in [&key.alias, &key.arn] {
        let signed = key.sign(name, &Sha256::digest(MESSAGE)).await;
        assert!(verifies(&public["PublicKey"], &signed["Signature"]));
        assert_eq!(signed["KeyId"], key.arn);
    }
    let message = BASE64_STANDARD.encode(MESSAGE);
    let params = json!({"Message": message, "SigningAlgorithm": "ECDSA_SHA_256"});
    let of_raw = key.ask("Sign", params).await;
    assert!(verifies(&public["PublicKey"], &of_raw["Signature"]));
    assert_eq!(public["KeyId"], key.arn);
    assert_eq!(public["KeySpec"], "ECC_NIST_P256");

    let short = key.sign(&key.arn, MESSAGE).await;
    assert_eq!(short["__type"], "ValidationException");
    let params = json!({"Message": message, "SigningAlgorithm": "ECDSA_SHA_384"});
    let other = key.ask("Sign", params).await;
    assert_eq!(other["__type"], "InvalidKeyUsageException");
}

#[tokio::test]
async fn a_key_that_is_disabled_or_pending_deletion_refuses() {
    let key = Key::create().await;
    key.ask("DisableKey", json!({})).await;
    assert_eq!(key.refusals().await, ["DisabledException"; 2]);
    key.ask("EnableKey", json!({})).await;
    assert_eq!(key.refusals().await, [Value::Null, Value::Null]);

    let delete = |days: u8| key.ask("ScheduleKeyDeletion", json!({"PendingWindowInDays": days}));
    assert_eq!(delete(6).await["__type"], "ValidationException");
    assert_eq!(delete(7).await["KeyState"], "PendingDeletion");
    let invalid = "KMSInvalidStateException";
    assert_eq!(key.refusals().await, [invalid; 2]);
    assert_eq!(delete(7).await["__type"], invalid);
    assert_eq!(key.ask("EnableKey", json!({})).await["__type"], invalid);
    let params = json!({"AliasName": format!("alias/{}", unique()), "TargetKeyId": key.id});
    let aliased = key.aws.json("kms", "CreateAlias", params).await;
    assert_eq!(aliased["__type"], invalid);
}

#[tokio::test]
async fn a_key_is_found_by_each_of_its_names_and_logged_with_its_tags() {
    let (key, _other) = (Key::create().await, Key::create().await);
    let describe = |name: &str| key.ask("DescribeKey", json!({"KeyId": name}));
    for name in [&key.id, &key.arn, &key.alias] {
        assert_eq!(describe(name).await["KeyMetadata"]["Description"], "signs");
    }
    let page = key.aws.json("kms", "ListKeys", json!({"Limit": 1})).await;
    assert!(page["Truncated"] == true && page["NextMarker"].is_string());

    let tags = json!([{"TagKey": "b", "TagValue": "2"}]);
    key.ask("TagResource", json!({"Tags": tags})).await;
    key.ask("UntagResource", json!({"TagKeys": ["a"]})).await;
    assert_eq!(key.ask("ListResourceTags", json!({})).await["Tags"], tags);
    let params = json!({"AliasName": key.alias});
    key.aws.json("kms", "DeleteAlias", params).await;
    assert_eq!(describe(&key.alias).await["__type"], "NotFoundException");

    let calls = key.aws.0.calls().unwrap();
    let deletion = (calls.iter())
        .find(|it| it["action"] == "DeleteAlias" && it["params"]["AliasName"] == key.alias);
    let expected = json!({&key.id: {"tags": {"b": "2"}, "aliases": [key.alias]}});
    assert_eq!(deletion.unwrap()["resources"], expected);
}
