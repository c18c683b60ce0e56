//! The manager's resources under `plan`, `drift`, `apply` and `destroy`.

use std::sync::Arc;

use onehost_fake::Call;

use super::{BUCKET, ENABLED, install, start_and_hang, try_install};
use crate::harness::{Site, fleet_tags};
use crate::resources::{launch, other_network};

#[test]
fn the_manager_is_costed_and_goes_when_it_is_turned_off() {
    let site = Site::applied("");
    let cost = || {
        site.json("plan", 0)["cost"]["monthly_usd"]
            .as_f64()
            .unwrap()
    };
    let (without, mut bare) = (cost(), site.counts());
    site.configure("manager: {enabled: true}");
    // A t3.small, 8 GiB of gp3, a public address, and an alarm with its metric.
    assert!((cost() - without - (15.18 + 0.64 + 3.65 + 0.40)).abs() < 0.005);

    site.configure(ENABLED);
    site.ok("apply --yes");
    let id = install(&site, "one").1;
    site.configure("");
    site.ok("plan")
        .prints(&format!("{id}: it is the installed manager"));
    site.ok("apply --yes");
    // Its logs stay.
    *bare.get_mut("log-group").unwrap() += 1;
    assert_eq!(site.counts(), bare);
}

#[test]
fn destroy_stops_the_manager_before_anything_that_it_would_put_back() {
    let before = Site::empty().counts();
    let site = Site::filled(ENABLED);
    let name = |key: &str| (BUCKET.to_owned(), key.to_owned());
    let put = |key| {
        site.account()
            .objects
            .insert(name(key), Arc::from(*b"text"))
    };
    // A transfer that is under way.
    put("sandboxes/sb-1/left");
    install(&site, "one");
    assert!(site.objects().contains(&"sandboxes/sb-1/left".into()));
    start_and_hang(&site, "two").kill();

    put("theirs");
    let calls = site.calls_during(|| {
        site.run("destroy --yes")
            .exits(4)
            .says("theirs")
            .says("bucket/transfer");
    });
    assert!(site.objects().contains(&"theirs".into()));
    site.account().objects.remove(&name("theirs"));
    site.ok("destroy --yes --delete-ledger --delete-logs");

    let removes = |call: &&Call| {
        [":Terminate", ":Delete"]
            .iter()
            .any(|verb| call.action.contains(verb))
    };
    let first = calls.iter().find(removes).unwrap();
    assert_eq!(first.action, "autoscaling:DeleteAutoScalingGroup");
    assert_eq!(site.counts(), before);
}

#[test]
fn an_instance_elsewhere_with_the_managers_tags_is_never_used_or_terminated() {
    let site = Site::applied(ENABLED);
    let copy = launch(&site, &other_network(&site).1, fleet_tags("manager"));

    let installed = try_install(&site, "one").exits(0).json();
    site.run("destroy --yes").exits(4).says(&copy);
    assert_eq!(installed["terminated"], serde_json::json!([]));
    assert_eq!(site.state_of(&copy), "running");
}
