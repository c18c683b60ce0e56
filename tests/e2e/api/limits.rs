//! Quotas and rates.

use futures::future::join_all;
use onehost_lab::Effect;
use serde_json::json;

use super::{Client, id_in};
use crate::harness::{Site, action, items};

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
    let create = async |number| client(number).ask("POST /v1/sandboxes", "").await;
    let answers = site.runtime.block_on(join_all((0..16).map(create)));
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
    let manager = site.listening_manager("api");
    let tokens = ["red", "red", "blue"].map(|owner| site.token_of(owner));
    let [red, also_red, blue] = tokens
        .each_ref()
        .map(|token| Client::holding(&site, &manager, token));
    // A budget refills once a minute, so a stall of the machine costs only one more request here.
    let exhaust = |client: &Client, usual| {
        let limited = (0..5)
            .map(|_| client.get("/v1/sandboxes"))
            .find(|it| it.status != usual);
        let limited = limited.expect("it is limited").refused(429, "rate_limited");
        assert!((1..=61).contains(&limited.header("retry-after").parse().unwrap()));
        limited.body
    };
    red.get("/v1/sandboxes").is(200);
    exhaust(&red, 200);
    assert!(exhaust(&also_red, 200).contains("red may make 1"));

    exhaust(&Client::of(&site, &manager.address), 401);
    blue.get("/v1/sandboxes").is(200);
    let guesser = Client::holding(
        &site,
        &manager,
        &format!("onehost_tk-0123456789abcdef_{}", "0".repeat(64)),
    );
    assert!(exhaust(&guesser, 401).contains("no good token"));
    let calls = site.calls_during(|| (0..20).for_each(|_| drop(guesser.get("/v1/sandboxes"))));
    let reads = calls.iter().filter(|call| {
        action(call) == "dynamodb:BatchGetItem" && call.to_string().contains("tk-0123")
    });
    assert!(reads.count() < 5);
    assert!(exhaust(&blue, 200).contains("blue may make 1"));
    assert_eq!(manager.get("/healthz").0, 200);
}
