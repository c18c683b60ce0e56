//! `classes`, through the commands and the API.

use onehost_core::model::ledger::{Item, Lease};
use onehost_core::model::tags;
use serde_json::{Value, json};

use crate::harness::{Client, Site, findings, items, minutes, text};

const POOL: &str = "pool: {warm: 1, max: 8}";
const BIG: &str = "big: {instance_types: [m7i.xlarge], disk_gib: 100}";
const TOOLS: &str = "tools: {image: {sandbox_steps: ['true']}}";

fn settings(classes: &[&str]) -> String {
    format!("{POOL}\nclasses: {{{}}}", classes.join(", "))
}

fn class<'a>(status: &'a Value, name: &str) -> &'a Value {
    items(&status["classes"])
        .find(|it| it["name"] == name)
        .unwrap()
}

#[test]
fn each_class_has_its_own_hosts_status_and_cost() {
    let site = &Site::filled(&settings(&[BIG, TOOLS]));
    let status = site.json("pool status", 0);
    assert_eq!(
        (&status["warm"], &status["blank"]["warm"]),
        (&json!(3), &json!(3))
    );
    let [default, big, tools] = ["default", "big", "tools"].map(|it| class(&status, it));
    assert!(default["image"] == big["image"] && default["image"] != tools["image"]);
    assert_eq!(big["idle_cost"]["items"][1]["what"], "1 × 100 GiB gp3 disk");
    site.ok("pool status").prints("CLASS").prints("tools");
    site.ok("plan")
        .prints("1 × warm m7i.xlarge host of the class big");

    let sandbox = site.json("sandbox create --class big", 0);
    assert_eq!(
        (&sandbox["class"], &sandbox["warm"]),
        (&json!("big"), &json!(true))
    );
    let host = text(&sandbox["instance_id"]);
    site.machine(&host, |it| {
        assert_eq!(it.description.instance_type, "m7i.xlarge".parse().ok());
    });
    (site.run("sandbox create --class huge").exits(2)).says("its classes are default, big, tools");
    site.ok("audit");
    site.sleep(minutes(60));
    let today = site.account().now().strftime("%F").to_string();
    let usage = site.json(&format!("usage --since {today}"), 0);
    let cost = |name: &str| usage["classes"][name]["usd"].as_f64().unwrap();
    assert!(cost("big") > cost("default") * 1.5, "{usage}");

    site.machine(&host, |it| it.description.tags.remove(tags::CLASS));
    site.run("audit")
        .exits(1)
        .prints("does not name its class, big");
}

#[test]
fn the_api_chooses_a_class_and_lists_the_known_ones() {
    let site = &Site::filled(&settings(&[BIG, TOOLS]));
    let manager = site.manager("api");
    let red = Client::holding(site, &manager, &site.token_of("red"));
    let create =
        |client: &Client, class: Value| client.post("/v1/sandboxes", json!({ "class": class }));
    let keyed = red.with("idempotency-key", "one");
    assert_eq!(
        create(&keyed, json!("tools")).is(201).json()["class"],
        "tools"
    );
    create(&keyed, json!("big")).refused(409, "conflict");
    assert_eq!(create(&red, Value::Null).is(201).json()["class"], "default");
    create(&red, json!("huge"))
        .is(400)
        .says("default, big, tools");
    assert_eq!(manager.metric("class_warm_target", "big"), 1.0);
}

#[test]
fn images_are_built_promoted_and_rolled_back_by_class() {
    let site = &Site::filled(&settings(&[BIG, TOOLS]));
    let images =
        || ["default", "tools"].map(|it| text(&class(&site.json("pool status", 0), it)["image"]));
    let [default, first] = images();
    let second = text(&site.json("image build --class tools", 0)["id"]);
    assert_eq!(site.json("image prune --yes", 0)["images"], json!([]));
    site.ok(&format!("image promote {second}"));
    assert_eq!(images(), [default.clone(), second.clone()]);
    site.run("image rollback")
        .exits(4)
        .says("no image that was promoted before");
    site.ok("image rollback --class tools");
    assert_eq!(images(), [default.clone(), first]);
    let reused = site.json("image build --reuse", 0);
    let reused = Vec::from_iter(items(&reused["images"]).map(|it| text(&it["id"])));
    assert_eq!(reused, [default, second]);

    // The default class's is new, and the other's is too old.
    site.configure(&format!(
        "{}\naudit: {{max_image_days: 1}}",
        settings(&[BIG, TOOLS])
    ));
    site.sleep(minutes(49 * 60));
    site.ok("image build --class big --promote");
    let report = site.run("--format json audit --cloud-only").json();
    let old = findings(&report, "image-age", "fail");
    assert_eq!(
        Vec::from_iter(old.iter().map(|it| text(&it["resource"]))),
        [images()[1].clone()]
    );
}

#[test]
fn a_removed_class_keeps_its_sandboxes_and_loses_the_rest() {
    let site = &Site::filled(&settings(&[BIG, TOOLS]));
    let sandbox = site.claim_with("--class big").0;
    site.ok("pool run --once");
    let spare = text(&site.json("image build --class tools --promote", 0)["id"]);

    // Until the change is applied, a file without the class is no reason to delete its images.
    site.configure(POOL);
    assert_eq!(site.json("image prune --yes", 0)["images"], json!([]));
    site.ok("apply --yes");
    site.ok("pool run --once");
    assert_eq!(site.hosts("ready").len(), 1);
    site.ok(&format!("sandbox exec {sandbox} -- true"));
    site.ok("audit");
    site.sleep(minutes(5));
    site.ok("pool run --once");
    let pruned = site.json("image prune --yes", 0);
    assert!(items(&pruned["images"]).any(|it| *it == spare), "{pruned}");
    assert!(items(&pruned["lists"]).any(|it| it == "image-classes/tools/current"));
}

#[test]
fn destroy_leaves_nothing_of_any_class() {
    let site = &Site::filled(&settings(&[BIG, TOOLS]));
    site.configure(POOL);
    site.ok("destroy --yes --delete-ledger --delete-logs");
    assert_eq!(site.inventory(), Site::empty().inventory());
}

#[test]
fn a_host_that_a_restore_has_lost_comes_back_in_its_class() {
    let site = &Site::baked(&settings(&[BIG, TOOLS]));
    let backup = site.ledger();
    let sandbox = site.claim_with("--class big").0;
    site.account().ledger = backup;
    site.ok("pool recover --yes");
    assert_eq!(
        site.json(&format!("sandbox show {sandbox}"), 0)["class"],
        "big"
    );
}

#[test]
fn a_release_from_before_classes_cannot_mistake_them_for_its_own() {
    let site = &Site::filled(POOL);
    site.claim();
    assert!(site.ledger().values().all(|it| it.schema == 1));

    let lease = |fields: Value| {
        let now = site.account().now();
        let mut data =
            json!({"holder": "term", "principal": "old", "renewed_at": now, "obstacles": []});
        data.as_object_mut()
            .unwrap()
            .extend(fields.as_object().unwrap().clone());
        site.account().ledger.get_mut(&Lease::key()).unwrap().data = data.to_string();
    };
    site.configure(&settings(&[BIG]));
    lease(json!({}));
    site.assert_no_writes(|| {
        site.run("apply --yes").exits(4).says("upgrade the manager");
    });
    lease(json!({"reads_format": 2}));
    site.ok("apply --yes");

    site.ok("sandbox create --class big");
    let ledger = site.ledger();
    let has_class = |it: &&Item| it.data.contains(r#""class":"big""#);
    let formats = Vec::from_iter(ledger.values().filter(has_class).map(|it| it.schema));
    assert_eq!(formats, [2, 2]);
}
