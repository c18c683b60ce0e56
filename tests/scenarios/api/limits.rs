//! Quotas and rates.

use std::time::Duration;

use futures::future::join_all;
use onehost_fake::Effect;
use serde_json::json;

use super::{id_in, token_lookups};
use crate::harness::{Client, Site, items};

#[test]
fn a_quota_holds_across_managers_and_frees_a_place_however_a_sandbox_ends() {
    let site =
        Site::filled("pool: {warm: 8, max: 8}\napi: {quota: 3, quotas: {barred: 0, large: 20}}");
    site.ok("pool pause");
    let managers = [site.manager("first"), site.manager("second")];
    let token = site.token_of("red");
    let client = |number: usize| {
        Client::holding(&site, &managers[number % 2], &token)
            .with("idempotency-key", &format!("key-{number}"))
    };
    let create = async |number| client(number).ask("POST /v1/sandboxes", "").await.unwrap();
    let answers = site.block_on(join_all((0..16).map(create)));
    let (made, refused): (Vec<_>, Vec<_>) = answers
        .into_iter()
        .enumerate()
        .partition(|(_, answer)| answer.status == 201);
    assert_eq!(
        (
            made.len(),
            items(&site.json("sandbox list", 0)["sandboxes"]).count()
        ),
        (3, 3),
        "{refused:?}"
    );
    for (_, answer) in refused {
        answer.refused(403, "quota_exceeded");
    }

    // A repeat is answered although the quota is full, and a stopped sandbox still counts.
    let [stopped, deleted] = [0, 1].map(|index| client(made[index].0).create());
    assert_eq!(made[0].1.json()["id"], id_in(&stopped));
    client(0)
        .post(&format!("{stopped}/stop"), json!({}))
        .is(200);
    client(20).post("/v1/sandboxes", json!({})).is(403);
    site.ok(&format!("sandbox delete {}", id_in(&deleted)));
    site.inject("dynamodb:TransactWriteItems", Some(1), Effect::LoseReply);
    client(20).create();
    client(21).post("/v1/sandboxes", json!({})).is(403);

    // The races that were lost to the quota cost no host: the other four are all still to be had.
    let large = Client::holding(&site, &managers[0], &site.token_of("large"));
    for _ in 0..4 {
        large
            .post("/v1/sandboxes", json!({ "warm_only": true }))
            .is(201);
    }
    for order in [json!({ "warm_only": true }), json!({})] {
        large
            .post("/v1/sandboxes", order)
            .refused(409, "no_capacity");
    }
    let barred = Client::holding(&site, &managers[0], &site.token_of("barred"));
    barred
        .post("/v1/sandboxes", json!({}))
        .refused(403, "quota_exceeded");
}

#[test]
fn rates_are_each_owners_own_and_failures_bar_no_token_that_has_worked() {
    let site =
        Site::applied("pool: {warm: 0}\napi: {requests_per_minute: 1, failures_per_minute: 1}");
    let manager = site.manager_with("api", "");
    let tokens = ["red", "red", "blue"].map(|owner| site.token_of(owner));
    let [red, also_red, blue] = tokens
        .each_ref()
        .map(|token| Client::holding(&site, &manager, token));
    let limited = |client: &Client| {
        let limited = client.get("/v1/sandboxes").refused(429, "rate_limited");
        assert!((1..=61).contains(&limited.header("retry-after").parse().unwrap()));
        limited.body
    };
    red.get("/v1/sandboxes").is(200);
    limited(&red);
    assert!(limited(&also_red).contains("red may make 1"));

    manager.get("/v1/sandboxes").is(401);
    limited(&Client::of(&site, &manager.address));
    blue.get("/v1/sandboxes").is(200);
    let guesser = Client::holding(
        &site,
        &manager,
        &format!("onehost_tk-0123456789abcdef_{}", "0".repeat(64)),
    );
    let calls = site.calls_during(|| {
        guesser.get("/v1/sandboxes").is(401);
        (0..20).for_each(|_| assert!(limited(&guesser).contains("no good token")));
    });
    // The guess that is allowed, and the one that brings the block.
    assert_eq!(token_lookups(&calls), 2);
    assert!(limited(&blue).contains("blue may make 1"));
    manager.get("/healthz").is(200);

    site.sleep(Duration::from_secs(60));
    red.get("/v1/sandboxes").is(200);
    guesser.get("/v1/sandboxes").is(401);
}
