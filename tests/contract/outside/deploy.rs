//! OpenTofu applies the export to the lab, and onehost takes the fleet for its own.

use serde_json::json;

use super::{CLOSED, OPEN};
use crate::harness::{Site, items};

/// The provider mostly sleeps between polls.
const APPLY: &str = "apply -auto-approve -parallelism=50";

impl Site {
    fn deployed(settings: &str) -> Self {
        let site = Self::replay();
        // The audit reads a boundary, and the lab has none of AWS's own policies.
        let policy = json!({ "Version": "2012-10-17", "Statement": [{ "Effect": "Allow", "NotAction": "iam:*", "Resource": "*" }] });
        let boundary = site
            .iam(&format!(
                "CreatePolicy PolicyName=boundary PolicyDocument='{policy}'"
            ))
            .one("Arn");
        site.export(&settings.replace("arn:aws:iam::aws:policy/PowerUserAccess", &boundary));
        site.tofu_init();
        site.deploy();
        site
    }

    /// Afterwards neither onehost nor OpenTofu finds anything to change.
    fn deploy(&self) {
        self.tofu(APPLY).exits(0);
        assert_eq!(self.json("drift", 0)["changes"], json!([]));
        self.tofu("plan -detailed-exitcode").exits(0);
    }

    /// By name, so that the configuration is the one that the export published.
    fn serves_a_sandbox(&self) {
        let fleet = "--fleet demo --region us-east-1";
        for line in ["image build --promote", "pool run --once", "sandbox create"] {
            self.ok(&format!("{fleet} {line}"));
        }
        let report = self.json(&format!("{fleet} audit"), 0);
        assert_eq!(
            (&report["verdict"], &report["hosts"]),
            (&json!("pass"), &json!(2))
        );
    }
}

#[test]
fn a_closed_fleet_has_no_drift_and_works_and_can_be_updated() {
    let site = Site::deployed(CLOSED);
    site.serves_a_sandbox();

    let key = "arn:aws:kms:us-east-1:123456789012:key/1234abcd-12ab-34cd-56ef-1234567890ab";
    site.export(&format!("{CLOSED}host: {{disk_gib: 40, kms_key: '{key}'}}"));
    let pending = site.json("drift", 1);
    assert!(items(&pending["changes"]).any(|it| it["resource"] == "launch-template/host"));
    site.deploy();
}

#[test]
#[ignore = "long"]
fn an_open_fleet_has_no_drift_and_works_and_leaves_its_ledger() {
    let site = Site::deployed(OPEN);
    site.serves_a_sandbox();

    site.tofu("destroy -auto-approve")
        .exits(1)
        .says("prevent_destroy");
    site.ok("destroy --yes --delete-sandboxes");
    site.tofu("state rm aws_dynamodb_table.ledger").exits(0);
    site.tofu("destroy -auto-approve").exits(0);
    site.tofu("import aws_dynamodb_table.ledger onehost-demo-ledger")
        .exits(0);
}

#[test]
fn another_account_is_refused_before_anything_is_made() {
    let site = Site::replay();
    site.export("account: '000000000001'");
    site.tofu_init();
    let writes = site.writes_during(|| {
        site.tofu(APPLY).exits(1).says("account ID not allowed");
    });
    assert_eq!(writes, [""; 0]);
}
