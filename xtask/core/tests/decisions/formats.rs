//! What users have stored. A fixture here is never edited: every later version has to load it.

use onehost_core::audit::{self, Check, Evidence, Status};
use onehost_core::blueprint::Published;
use onehost_core::config;
use onehost_core::ledger::{
    Assignment, HostState, Item, Key, Lock, Record, Request, Sandbox, Slot, Stored,
};
use serde_json::Value;

fn fixture(name: &str) -> String {
    std::fs::read_to_string(format!(
        "{}/../../tests/fixtures/formats/{name}",
        env!("CARGO_MANIFEST_DIR")
    ))
    .unwrap()
}

/// The items of a DynamoDB scan whose partition key starts with `prefix`.
fn items(prefix: &str) -> Vec<Item> {
    let scan: Vec<Value> = serde_json::from_str(&fixture("ledger-1.json")).unwrap();
    let items = scan.iter().map(|item| {
        let field = |name: &str, kind: &str| item[name][kind].as_str().unwrap().to_owned();
        Item {
            key: Key {
                partition: field("pk", "S"),
                sort: field("sk", "S"),
            },
            schema: field("schema", "N").parse().unwrap(),
            revision: field("revision", "N").parse().unwrap(),
            data: field("data", "S"),
        }
    });
    items
        .filter(|item| item.key.partition.starts_with(prefix))
        .collect()
}

/// Writing each back must lose nothing.
fn records<T: Record>(prefix: &str) -> Vec<T> {
    let read = items(prefix).into_iter().map(|item| {
        let stored = Stored::<T>::read(&item).unwrap();
        assert_eq!(stored.put().0, item);
        stored.record
    });
    read.collect()
}

#[test]
fn fleet_yaml_1() {
    let config = config::parse(&fixture("fleet-1.yaml")).unwrap();
    assert_eq!(
        (
            config.name.as_str(),
            config.pool.warm,
            config.host.instance_types.len()
        ),
        ("demo", 2, 2)
    );
}

#[test]
fn published_config_1() {
    let mut value: Value = serde_json::from_str(&fixture("published-1.json")).unwrap();
    assert_eq!(
        Published::parse(&value).unwrap().config.drift.waivers.len(),
        1
    );
    value["schema"] = 2.into();
    assert!(
        Published::parse(&value)
            .unwrap_err()
            .contains("upgrade onehost")
    );
}

#[test]
fn ledger_1() {
    let states: Vec<_> = records::<Slot>("slots")
        .into_iter()
        .filter_map(|slot| Some(slot.host?.state))
        .collect();
    assert!(states.contains(&HostState::Assigned) && states.contains(&HostState::Ready));
    let history = [
        records::<Assignment>("instance#").len(),
        records::<Sandbox>("sandbox#").len(),
        records::<Request>("request#").len(),
    ];
    assert_eq!((history, records::<Lock>("lock").len()), ([2, 2, 2], 1));

    let slot = items("slots").remove(0);
    let moved = Item {
        key: Slot::key_of(99),
        ..slot.clone()
    };
    for (item, problem) in [
        (
            Item {
                schema: 2,
                ..slot.clone()
            },
            "upgrade onehost",
        ),
        (
            Item {
                data: "{}".into(),
                ..slot
            },
            "damaged",
        ),
        (moved, "damaged"),
    ] {
        assert!(
            Stored::<Slot>::read(&item)
                .unwrap_err()
                .to_string()
                .contains(problem)
        );
    }
}

#[test]
fn evidence_1() {
    let saved = fixture("evidence-1.json");
    let report = audit::judge(&Evidence::load(saved.as_bytes()).unwrap());
    assert_eq!((report.verdict, report.hosts), (Status::Fail, 2));
    // Checks of what the file does not hold are unknown. Those that it was collected for are not.
    for check in [
        Check::OneContainer,
        Check::NoWritableHostMounts,
        Check::NeverReused,
        Check::Imdsv2,
    ] {
        let mut findings = report
            .findings
            .iter()
            .filter(|it| it.check == check)
            .peekable();
        assert!(findings.peek().is_some(), "{check}");
        assert!(findings.all(|it| it.status != Status::Unknown), "{check}");
    }
    let mut newer: Value = serde_json::from_str(&saved).unwrap();
    newer["schema"] = 2.into();
    assert!(
        Evidence::load(newer.to_string().as_bytes())
            .unwrap_err()
            .contains("upgrade onehost")
    );
}
