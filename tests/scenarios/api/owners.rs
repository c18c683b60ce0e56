//! Tokens, and what one owner can tell of another's sandboxes.

use onehost_core::model::ledger::Token;
use serde_json::{Value, json};

use super::{as_runner, id_in, ledger_text};
use crate::harness::{Client, Site, items, text};

const NONE: &str = "sb-00000000000000000000";

/// A well-formed request for each operation in the document, as its line and its body.
fn operations(document: &Value) -> Vec<(String, &'static str)> {
    let mut all = Vec::new();
    for (path, item) in document["paths"].as_object().unwrap() {
        for method in item.as_object().unwrap().keys() {
            let (query, body) = match (method.as_str(), path.rsplit('/').next().unwrap()) {
                (_, "file" | "files" | "folder") => ("?path=a", ""),
                ("post", "exec" | "jobs") => ("", r#"{"argv": ["true"]}"#),
                (_, "resize") => ("", r#"{"rows": 1, "columns": 1}"#),
                (_, "previews") => ("", r#"{"port": 3000}"#),
                _ => ("", ""),
            };
            let path = path.replace("{job}", "job-00000000000000000000");
            all.push((format!("{} {path}{query}", method.to_uppercase()), body));
        }
    }
    all
}

#[test]
fn every_route_needs_a_token_and_knows_only_its_owners_sandboxes() {
    let site = Site::filled("pool: {warm: 3}\napi: {failures_per_minute: 1000}");
    let (_, stray_host) = site.claim();
    let nobodys = text(&site.json("sandbox list", 0)["sandboxes"][0]["id"]);
    let manager = site.manager("api");
    let (token, others) = (site.token_of("red"), site.token_of("blue"));
    let [red, blue] = [&token, &others].map(|token| Client::holding(&site, &manager, token));
    let anybody = Client::of(&site, &manager.address);
    let forged = Client::holding(
        &site,
        &manager,
        &format!("{}{}", &token[..token.len() - 64], "0".repeat(64)),
    );

    let keyed = |client: &Client| client.with("idempotency-key", "same").create();
    let (reds, blues) = (keyed(&red), keyed(&blue));
    assert!(reds != blues && keyed(&red) == reds);
    let listed = red.get("/v1/sandboxes").is(200).json();
    assert_eq!(
        items(&listed["sandboxes"])
            .map(|it| text(&it["id"]))
            .collect::<Vec<_>>(),
        [id_in(&reds)]
    );
    assert_eq!(
        site.json(&format!("sandbox show {}", id_in(&reds)), 0)["owner"],
        "red"
    );

    let operations = operations(&anybody.get("/openapi.json").is(200).json());
    assert_eq!(operations.len(), 26);
    let calls = site.calls_during(|| {
        for (line, body) in &operations {
            let of = |id: &str| line.replace("{id}", id);
            for stranger in [&anybody, &forged] {
                let answer = stranger
                    .send(&of(id_in(&reds)), body)
                    .refused(401, "unauthorized");
                assert_eq!(answer.header("www-authenticate"), "Bearer");
            }
            if !line.contains("{id}") {
                continue;
            }
            let absent = blue.send(&of(NONE), body).refused(404, "not_found").body;
            for id in [id_in(&reds), &nobodys] {
                for (line, body) in [(of(id), *body), (of(id).replace("path=a", "x"), "[")] {
                    assert_eq!(
                        blue.send(&line, body).is(404).body.replace(id, NONE),
                        absent,
                        "{line}"
                    );
                }
            }
        }
    });
    assert!(
        as_runner(&calls)
            .iter()
            .all(|it| *it == "dynamodb:BatchGetItem")
    );
    assert_eq!(red.get(&reds).json()["state"], "running");
    assert_eq!(site.state_of(&stray_host), "running");

    // Nothing that a reader of the ledger finds is a token, or makes one with a token's id.

    let (start, secret) = token.rsplit_once('_').unwrap();
    let id = start.strip_prefix("onehost_").unwrap().parse().unwrap();
    let stored: Token = site.account().record(&Token::key_of(&id)).unwrap();
    let ledger = ledger_text(&site);
    assert!(ledger.contains(&stored.hash) && !ledger.contains(secret));
    Client::holding(&site, &manager, &format!("{start}_{}", stored.hash))
        .get(&reds)
        .is(401);

    let second = Client::holding(&site, &manager, &site.token_of("red"));
    for _ in 0..2 {
        site.ok(&format!("token revoke {id}")).prints("is revoked");
        red.get(&reds).refused(401, "unauthorized");
    }
    second.get(&reds).is(200);
    site.run("token revoke tk-0000000000000000")
        .exits(2)
        .says("has no token");
    site.run("token create --owner 'Red Team'")
        .exits(2)
        .says("lower-case");
    let brief = site.json("token create --owner red --expires 1s --note trial", 0);
    let states = || -> Vec<_> {
        items(&site.json("token list --owner red", 0)["tokens"])
            .map(|it| text(&it["state"]))
            .collect()
    };
    site.eventually("it has expired", || {
        states() == ["revoked", "active", "expired"]
    });
    Client::holding(&site, &manager, &text(&brief["token"]))
        .get(&reds)
        .is(401);

    site.ok(&format!("host quarantine {}", second.host_of(&reds)));
    second
        .send(&format!("DELETE {reds}"), "")
        .refused(409, "conflict");

    // A record that was rebuilt from tags has no owner, and is nobody's.
    site.account()
        .edit_ledger(&format!("sandbox#{}", id_in(&blues)), |record| {
            drop(record.as_object_mut().unwrap().remove("owner"))
        });
    blue.get(&blues).refused(404, "not_found");
    assert_eq!(blue.get("/v1/sandboxes").json(), json!({ "sandboxes": [] }));
}
