//! `doctor`.

use onehost_core::model::tags::Tags;
use onehost_fake::Effect;

use crate::harness::{Site, error};

#[test]
fn it_works_on_an_empty_account_and_changes_nothing() {
    let site = Site::empty();
    site.configure(
        "pool: {warm: 0, max: 1}\nhost: {instance_types: [t3.medium]}\nnetwork: {egress: internet}",
    );
    site.assert_no_writes(|| {
        site.ok("doctor")
            .prints("ec2:AllocateAddress")
            .prints("ec2:RunInstances")
            .prints("the fleet takes 6 standard on-demand vCPUs");
    });
}

#[test]
fn each_obstacle_comes_with_its_fix() {
    let site = Site::empty();
    site.configure("pool: {max: 2400}\nhost: {instance_types: [m6i.large, m99.large]}\nnetwork: {zones: [us-east-1a, us-east-1z]}");
    for index in 0..4 {
        site.account()
            .resources
            .add_vpc(&format!("10.{index}.0.0/16"), Tags::new());
    }
    site.inject("ec2:CreateVpc", None, Effect::Deny);
    let denial = "You are not authorized to perform this operation, with an explicit deny in a service control policy";
    site.inject(
        "ec2:CreateInternetGateway",
        None,
        error("UnauthorizedOperation", denial, 403),
    );
    site.run("doctor")
        .exits(1)
        .prints("these credentials lack ec2:CreateVpc")
        .prints("a service control policy of your organisation denies ec2:CreateInternetGateway")
        .prints("this account has no zone us-east-1z")
        .prints("us-east-1 has no type m99.large")
        .prints("--quota-code L-1216C47A --desired-value 4804")
        .prints("--quota-code L-F678F1CE --desired-value 7");
}

#[test]
fn an_installed_managers_type_is_checked_and_counted() {
    let site = Site::empty();
    let doctor = |manager: &str, zones: &str| {
        site.configure(&format!(
            "pool: {{warm: 0, max: 1}}\nnetwork: {{zones: [{zones}]}}\nmanager: {{{manager}}}"
        ));
        site.run("doctor")
    };
    let (usual, with_an_old_zone) = ("us-east-1a, us-east-1b", "us-east-1e, us-east-1a");
    doctor("enabled: true, instance_type: m6i.2xlarge", usual)
        .prints("m6i.2xlarge is offered in the managers' zones")
        .prints("with 2 each, and 16 for managing the pool");
    doctor(
        "enabled: true, instance_type: m6i.2xlarge",
        with_an_old_zone,
    )
    .prints("m6i.2xlarge is not offered in the managers' zone us-east-1e");
    doctor("enabled: true, instance_type: t99.small", usual)
        .exits(1)
        .prints("us-east-1 has no type t99.small")
        .prints("correct manager.instance_type");
    doctor("enabled: false, instance_type: t99.small", usual).exits(0);
}

#[test]
fn what_it_could_not_check_is_not_fine() {
    let site = Site::empty();
    site.configure("pool: {warm: 0, max: 1}");
    site.inject("servicequotas:*", None, Effect::Deny);
    site.run("doctor")
        .exits(3)
        .prints("allow servicequotas:GetServiceQuota to have this checked");

    site.inject(
        "sts:*",
        None,
        error(
            "ExpiredToken",
            "The security token included in the request is expired",
            403,
        ),
    );
    let run = site
        .run("doctor")
        .exits(1)
        .prints("your AWS credentials have expired");
    assert_eq!(run.stdout.lines().count(), 1);
}
