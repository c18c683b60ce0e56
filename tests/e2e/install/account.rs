//! The manager's resources under `plan`, `drift`, `apply` and `destroy`.

use super::station::{Station, Then};
use super::{BUCKET, ENABLED};
use crate::behind::fleet_tags;
use crate::harness::{Site, action, error, items, text};

#[test]
fn the_manager_is_costed_and_goes_when_it_is_turned_off() {
    let site = Site::applied("");
    let cost = || {
        site.json("plan", 0)["cost"]["monthly_usd"]
            .as_f64()
            .unwrap()
    };
    let (without, bare) = (cost(), site.counts());
    site.configure("manager: {enabled: true}");
    // A t3.small, 8 GiB of gp3 and a public address.
    assert!((cost() - without - (15.18 + 0.64 + 3.65)).abs() < 0.005);

    site.configure(ENABLED);
    site.ok("apply --yes");
    let station = Station::of(site);
    let site = &station.site;
    let id = station.install("one").1;
    site.configure("");
    site.ok("plan")
        .prints(&format!("{id}: it is the installed manager"));
    site.ok("apply --yes");
    assert_eq!(site.counts(), bare);
}

#[test]
fn destroy_stops_the_manager_before_anything_that_it_would_put_back() {
    let site = Site::replay();
    let before = site.counts();
    site.configure(ENABLED);
    for line in ["apply --yes", "image build --promote", "pool run --once"] {
        site.ok(line);
    }
    let station = Station::of(site);
    let site = &station.site;
    site.s3(
        "PUT",
        "/sandboxes/sb-1/left",
        "a transfer that is under way",
    );
    let id = station.install("one").1;
    assert_eq!(site.objects(), ["sandboxes/sb-1/left"]);
    let versioning = "<VersioningConfiguration><Status>Enabled</Status></VersioningConfiguration>";
    site.s3("PUT", "?versioning", versioning);
    station.try_install("two", Then::Killed).unwrap_err();

    site.s3("PUT", "/theirs", "somebody's file");
    let writes = site.writes_during(|| {
        site.run("destroy --yes")
            .exits(4)
            .says("theirs")
            .says("bucket/transfer");
    });
    assert_eq!(writes, [""; 0]);
    let version = site
        .s3("GET", "?versions&prefix=theirs", "")
        .one("VersionId");
    site.s3("DELETE", &format!("/theirs?versionId={version}"), "");

    let calls = site.calls_during(|| drop(site.ok("destroy --yes --delete-ledger")));
    let removes = |call: &&serde_json::Value| {
        let action = text(&call["action"]);
        action.starts_with("Terminate") || action.starts_with("Delete")
    };
    let first = calls.iter().find(removes).unwrap();
    assert_eq!(action(first), "ec2:TerminateInstances");
    assert_eq!(first["params"]["InstanceId.1"], id);
    assert_eq!(site.counts(), before);
}

#[test]
fn an_instance_elsewhere_with_the_managers_tags_is_never_used_or_terminated() {
    let station = Station::of(Site::applied(ENABLED));
    let site = &station.site;
    let vpc = site.ec2("CreateVpc CidrBlock=10.1.0.0/16").one("vpcId");
    let subnet = site.ec2(&format!("CreateSubnet VpcId={vpc} CidrBlock=10.1.0.0/24"));
    let copy = site.launch_in(&subnet.one("subnetId"), &fleet_tags("instance", "manager"));

    let installed = station.try_install("one", Then::Succeeds).unwrap();
    site.run("destroy --yes").exits(4).says(&copy);
    assert_eq!(installed.terminated, []);
    assert_eq!(site.state_of(&copy), "running");
}

#[test]
fn the_bucket_is_never_a_strangers_and_its_drift_is_repaired() {
    let site = Site::replay();
    let taken = "The requested bucket name is not available";
    site.inject(
        "s3:CreateBucket",
        None,
        error("BucketAlreadyExists", taken, 409),
    );
    let calls = site.calls_during(|| drop(site.run("apply --yes").exits(4).says(taken)));
    assert_eq!(
        calls
            .iter()
            .filter(|call| call["params"]["Bucket"] == BUCKET)
            .count(),
        1
    );
    site.heal();
    site.ok("apply --yes");

    site.s3("DELETE", "?policy", "");
    let rule = "<ID>off</ID><Filter><Prefix>sandboxes/</Prefix></Filter><Status>Disabled</Status><Expiration><Days>1</Days></Expiration>";
    site.s3(
        "PUT",
        "?lifecycle",
        &format!("<LifecycleConfiguration><Rule>{rule}</Rule></LifecycleConfiguration>"),
    );
    site.s3("DELETE", "?publicAccessBlock", "");
    let tags = [
        ("onehost:fleet", "demo"),
        ("onehost:name", "transfer"),
        ("added", "x"),
    ]
    .map(|(key, value)| format!("<Tag><Key>{key}</Key><Value>{value}</Value></Tag>"));
    site.s3(
        "PUT",
        "?tagging",
        &format!("<Tagging><TagSet>{}</TagSet></Tagging>", tags.concat()),
    );
    let drift = site.json("drift", 1);
    let fields = items(&drift["changes"]).flat_map(|change| items(&change["fields"]));
    assert_eq!(
        Vec::from_iter(fields.map(|field| text(&field["field"]))),
        [
            "expiry[days=1 prefix=sandboxes/]",
            "other_lifecycle_rules[off]",
            "policy",
            "public_access_blocked",
            "tags[Name]",
            "tags[added]"
        ]
    );
    let calls = site.calls_during(|| drop(site.ok("apply --yes")));
    let about_it = calls
        .iter()
        .filter(|call| call["params"]["Bucket"] == BUCKET);
    let mut owners = Vec::from_iter(about_it.map(|call| &call["params"]["ExpectedBucketOwner"]));
    owners.dedup();
    assert_eq!(owners, ["123456789012"]);
    site.ok("drift");

    site.s3("DELETE", "?tagging", "");
    site.run("apply --yes")
        .exits(4)
        .says("is not tagged as this fleet's");
    site.ok("destroy --yes");
    assert_eq!(site.inventory()["buckets"], [BUCKET]);
}
