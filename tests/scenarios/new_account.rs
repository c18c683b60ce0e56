//! What a new account refuses.

use crate::harness::{Site, text};

const TRIAL: &str = "trial --yes --large-file-mib 0";

#[test]
fn a_trial_passes_on_the_free_plan_with_five_vcpus() {
    let site = Site::empty();
    site.account().free_plan = true;
    site.account().vcpu_quota = Some(5);
    site.ok(TRIAL)
        .says("the account's Free plan refuses m7i.large");
    let account = site.account();
    let mut types = account
        .machines
        .values()
        .map(|it| it.description.instance_type.clone().unwrap());
    assert!(types.all(|it| it.as_str() == "m7i-flex.large"));
}

#[test]
fn with_no_type_that_the_free_plan_allows_each_command_says_so() {
    let site = Site::applied("host: {instance_types: [m7i.large]}");
    site.account().free_plan = true;
    let fix = "this account is on the Free plan";
    site.run("doctor").exits(1).prints(fix);
    site.run("image build").exits(4).says(fix);
}

#[test]
fn too_few_vcpus_stop_a_trial_before_it_makes_anything() {
    let site = Site::empty();
    site.account().vcpu_quota = Some(1);
    site.assert_no_writes(|| {
        let result = site.run(&format!("--format json {TRIAL}")).exits(4);
        let report = site.read(&text(
            &result.says("--quota-code L-1216C47A").json()["report"],
        ));
        assert!(report.contains("--quota-code L-1216C47A"), "{report}");
    });
}

#[test]
fn doctor_names_a_default_ebs_key_of_the_accounts_own() {
    let site = Site::empty();
    site.ok("doctor").prints("disks get AWS's own key");
    let key = "arn:aws:kms:us-east-1:123456789012:key/1234abcd-12ab-34cd-56ef-1234567890ab";
    site.account().resources.extras.default_disk_key = Some(key.into());
    site.ok("doctor")
        .prints(&format!("the account's default EBS key, {key}"));
}
