//! What users have stored. A fixture here is never edited: every later version has to load it.

use std::collections::{BTreeMap, BTreeSet};

use onehost_core::audit::records::{QuarantineRecord, StoredProbe};
use onehost_core::audit::{self, Evidence, Status};
use onehost_core::model::checks::Check;
use onehost_core::model::config;
use onehost_core::model::ids::{ImageId, SandboxId};
use onehost_core::model::ledger::{
    AddressUse, Assignment, Control, Disposition, EndedHost, ExecChannel, FleetEntry, HostEnd,
    HostRecord, HostState, HostTime, Item, Key, Lease, Lock, OwnedSandboxes, PreviewGateway,
    PreviewGrant, Record, Request, Review, Revocations, Sandbox, Slot, Stored, Token,
};
use onehost_core::model::signing::{
    Envelope, PrivateKey, PublicKey, Purpose, Signer, Statement, Unsigned,
};
use onehost_core::model::tags::{self, Tags};
use onehost_core::period::{Receipt, StoredCheck};
use onehost_core::provision::blueprint::{PublishedConfig, PublishedConfigError};
use onehost_core::provision::image::{HistoryError, PackageList, PromotionHistory};
use onehost_core::provision::parse_config;
use onehost_core::sandbox::egress::Rules;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

fn fixture(name: &str) -> String {
    std::fs::read_to_string(format!(
        "{}/../../tests/fixtures/formats/{name}",
        env!("CARGO_MANIFEST_DIR")
    ))
    .unwrap()
}

/// Whether `new` has all that `old` has. It may have gained fields.
fn keeps(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => {
            (old.iter()).all(|(key, old)| new.get(key).is_some_and(|new| keeps(new, old)))
        }
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| keeps(new, old))
        }
        _ => new == old,
    }
}

/// The items of a DynamoDB scan whose partition key starts with `prefix`.
fn items(name: &str, prefix: &str) -> Vec<Item> {
    let scan: Vec<Value> = serde_json::from_str(&fixture(name)).unwrap();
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
    let read = items("ledger-1.json", prefix).into_iter().map(|item| {
        let stored = Stored::<T>::read(&item).unwrap();
        assert_eq!(stored.put().0, item);
        stored.record
    });
    read.collect()
}

#[test]
fn fleet_yaml_1() {
    let config = parse_config(&fixture("fleet-1.yaml")).unwrap();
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
        PublishedConfig::parse(&value)
            .unwrap()
            .config
            .drift
            .waivers
            .len(),
        1
    );
    (value["tool"], value["config"]["novelty"]) = ("99.0.0".into(), 1.into());
    let Err(PublishedConfigError::Invalid(problem)) = PublishedConfig::parse(&value) else {
        panic!("a key that is unknown was read, or taken for a newer format");
    };
    assert!(problem.contains("onehost 99.0.0 applied it"), "{problem}");
    value["schema"] = 2.into();
    assert_eq!(
        PublishedConfig::parse(&value),
        Err(PublishedConfigError::Newer(2))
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

    let slot = items("ledger-1.json", "slots").remove(0);
    let moved = Item {
        key: Slot::key_of(99),
        ..slot.clone()
    };
    for (item, problem) in [
        (
            Item {
                schema: 3,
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
    for check in [Check::OneContainer, Check::NeverReused, Check::Imdsv2] {
        let mut findings = report
            .findings
            .iter()
            .filter(|it| it.check == check)
            .peekable();
        assert!(findings.peek().is_some(), "{check}");
        assert!(findings.all(|it| it.status != Status::Unknown), "{check}");
    }
    let mounts = (report.findings.iter()).filter(|it| it.check == Check::NoWritableHostMounts);
    let (statuses, messages): (BTreeSet<_>, String) =
        mounts.map(|it| (it.status, it.message.as_str())).unzip();
    assert_eq!(statuses, [Status::Fail, Status::Unknown].into());
    assert!(
        messages.contains("/host-etc") && messages.contains("the files that"),
        "{messages}"
    );
    let mut newer: Value = serde_json::from_str(&saved).unwrap();
    newer["schema"] = 2.into();
    assert!(
        Evidence::load(newer.to_string().as_bytes())
            .unwrap_err()
            .contains("upgrade onehost")
    );
}

#[test]
fn fleet_yaml_1_with_every_key() {
    let text = fixture("fleet-1-every-key.yaml");
    let read = json!(parse_config(&text).unwrap());
    assert!(
        keeps(&read, &serde_yaml::from_str(&text).unwrap()),
        "{read:#}"
    );
    let newer = parse_config(&text.replace("version: 1", "version: 2\nnovelty: 1"));
    assert_eq!(newer.unwrap_err().hint, "upgrade onehost");
}

#[test]
fn waivers_1() {
    let text = fixture("waivers-1.yaml");
    let with = |version| config::parse_waivers(&text.replace("version: 1", version));
    let waivers = config::parse_waivers(&text).unwrap();
    let written: Value = serde_yaml::from_str(&text).unwrap();
    assert!(keeps(&json!(waivers), &written["waivers"]), "{waivers:?}");
    assert_eq!(with("").unwrap(), waivers);
    assert_eq!(
        with("version: 2\nnovelty: 1").unwrap_err().hint,
        "upgrade onehost"
    );
    assert_eq!(with("version: one").unwrap_err().hint, "write `version: 1`");
}

/// Takes the items of one kind out of `ledger`. There must be some, and writing each back must lose nothing.
fn take<T: Record>(ledger: &mut Vec<Item>, partition: &str, sort: &str) -> Vec<T> {
    let taken = ledger.extract_if(.., |item| {
        item.key.partition.starts_with(partition) && item.key.sort.starts_with(sort)
    });
    let read = taken.map(|item| {
        let stored = Stored::<T>::read(&item).unwrap();
        let [new, old] = [&stored.put().0, &item].map(|it| serde_json::from_str(&it.data).unwrap());
        assert!(keeps(&new, &old), "{old} became {new}");
        let newer = Stored::<T>::read(&Item { schema: 3, ..item });
        assert!(newer.is_err_and(|it| it.to_string().contains("upgrade onehost")));
        stored.record
    });
    let records: Vec<T> = read.collect();
    assert!(!records.is_empty(), "no {partition} {sort}");
    records
}

#[test]
fn ledger_1_with_every_kind_of_item() {
    let ledger = &mut items("ledger-1-every-kind.json", "");
    take::<Slot>(ledger, "slots", "");
    take::<Sandbox>(ledger, "sandbox#", "sandbox");
    take::<ExecChannel>(ledger, "sandbox#", "channel");
    take::<PreviewGrant>(ledger, "sandbox#", "preview#");
    take::<Request>(ledger, "request#", "");
    take::<OwnedSandboxes>(ledger, "owner#", "");
    take::<Token>(ledger, "tokens", "");
    take::<PreviewGateway>(ledger, "pool", "previews");
    take::<Lease>(ledger, "pool", "lease");
    take::<Control>(ledger, "pool", "control");
    take::<Lock>(ledger, "lock", "");
    let fates = take::<Disposition>(ledger, "instance#", "assignment");
    let condemned = fates
        .iter()
        .map(|it| matches!(it, Disposition::Condemned { .. }));
    assert_eq!(BTreeSet::from_iter(condemned).len(), 2);
    for dossier in take::<QuarantineRecord>(ledger, "instance#", "quarantine") {
        assert_eq!(
            audit::judge(&dossier.evidence().unwrap()).verdict,
            Status::Fail
        );
    }
    for it in take::<StoredProbe>(ledger, "examination#", "") {
        it.facts(&it.instance, &Default::default(), it.collected.at)
            .get()
            .unwrap();
    }
    assert_eq!(*ledger, []);
}

#[test]
fn ledger_2_with_a_class_and_addresses() {
    let ledger = &mut items("ledger-2.json", "");
    let slots = take::<Slot>(ledger, "slots", "");
    let mut hosts = slots.iter().filter_map(|it| it.host.as_deref());
    assert!(hosts.any(|it| it.launch.class.as_str() == "big"));
    let sandbox = &take::<Sandbox>(ledger, "sandbox#", "sandbox")[0];
    assert_eq!(sandbox.class.as_str(), "big");
    let used = &take::<AddressUse>(ledger, "address#", "")[0];
    assert_eq!(Some(used.address), sandbox.address);
    assert!(take::<HostEnd>(ledger, "ended#", "")[0].at > used.address.since);
    assert_eq!(
        take::<HostTime>(ledger, "usage#", "")[0].class,
        sandbox.class
    );
    let control = &take::<Control>(ledger, "pool", "control")[0];
    assert!(control.rollout_of(&sandbox.class).proven.is_some());
    assert_eq!(
        take::<Lease>(ledger, "pool", "lease")[0].reads_format,
        Some(2)
    );
}

#[test]
fn ledger_1_with_history() {
    let ledger = &mut items("ledger-1-history.json", "");
    let slots = take::<Slot>(ledger, "slots", "");
    assert!(
        slots
            .iter()
            .all(|it| json!(it)["host"]["history"]["audits"].as_u64() >= Some(1))
    );
    let hosts = take::<HostRecord>(ledger, "instance#", "history");
    assert_eq!(take::<EndedHost>(ledger, "hosts#", "").len(), hosts.len());
    assert!(hosts.iter().any(|it| !it.history.episodes.is_empty()));
    take::<FleetEntry>(ledger, "history#", "");
    let history = take::<Review>(ledger, "pool", "review").remove(0).history;
    assert_eq!(history.unwrap().waivers.unwrap().waivers.len(), 1);
    assert_eq!(*ledger, []);
}

#[test]
fn fleets_1() {
    let fleets = config::parse_fleets(&fixture("fleets-1.yaml")).unwrap();
    assert_eq!(
        (fleets.len(), fleets[1].profile.as_deref()),
        (2, Some("audit"))
    );
}

#[test]
fn signed_1() {
    let keys = PublicKey::all_from_pem(fixture("signed-1/fleet.pem").as_bytes()).unwrap();
    let open = |name: &str| {
        let envelope: Envelope =
            serde_json::from_str(&fixture(&format!("signed-1/{name}"))).unwrap();
        let statement = envelope.open().unwrap();
        statement.require_key(&keys).unwrap();
        statement
    };
    let evidence =
        Evidence::load_signed_by(fixture("signed-1/evidence.json").as_bytes(), &keys).unwrap();
    assert_eq!(audit::judge(&evidence).hosts, 2);
    let receipt = open("receipt.json");
    let read = json!(receipt.content::<Receipt>(Purpose::Receipt).unwrap());
    assert!(keeps(&read, &receipt.content(Purpose::Receipt).unwrap()));
    let report = Sha256::digest(fixture("signed-1/period.txt"));
    assert_eq!(open("period.sig").subject.sha256(), hex::encode(report));

    let Statement {
        signer, subject, ..
    } = open("check.json");
    let stored = |object: &str, keys: &[PublicKey]| {
        StoredCheck::open(object.as_bytes(), signer.signed_at, keys, &evidence.subject)
    };
    let mut check = stored(&fixture("signed-1/check.json"), &keys).unwrap();
    assert_eq!(check.findings[0].check, Some(Check::ManagerAlive));

    // Whoever may sign cannot vouch today for events that CloudTrail has forgotten.
    let seed = hex::decode(format!(
        "302e020100300506032b657004220420{}",
        "00".repeat(32)
    ));
    let key = PrivateKey::from_der(&seed.unwrap()).unwrap();
    check.trail.span.from -= jiff::SignedDuration::from_hours(100 * 24);
    let signer = Signer {
        public_key: key.public(),
        ..signer.clone()
    };
    let unsigned = Unsigned::new(Purpose::Check, subject, signer, &check);
    let signature = key.sign(&unsigned.message());
    let refusal = stored(
        &unsigned.signed(&signature).unwrap().text(),
        &[key.public()],
    );
    assert!(refusal.unwrap_err().contains("has events from"));
}

#[test]
fn proxy_rules_1() {
    let text = fixture("proxy-rules-1.json");
    let rules = Rules::parse(&text).unwrap();
    let names = ["example.com", "a.example.net", "example.net"];
    assert_eq!(
        names.map(|it| rules.admit(it, 443).is_ok()),
        [true, true, false]
    );
    let newer = Rules::parse(&text.replace(r#""schema":1"#, r#""schema":2"#));
    assert!(newer.unwrap_err().contains("has format 2"));
}

#[test]
fn evidence_1_with_a_survey() {
    let evidence = Evidence::load(fixture("evidence-1-survey.json").as_bytes()).unwrap();
    let report = audit::judge(&evidence);
    for (check, status) in [
        (Check::OneContainer, Status::Fail),
        (Check::SecurityGroups, Status::Pass),
        (Check::Routes, Status::Pass),
        (Check::Endpoints, Status::Pass),
        (Check::FlowLogs, Status::Pass),
        (Check::EncryptedDisks, Status::Pass),
        (Check::UserData, Status::Pass),
        (Check::Documents, Status::Pass),
        (Check::RolePolicies, Status::Pass),
        (Check::NoForeignAccess, Status::Pass),
        (Check::NoDrift, Status::Pass),
        (Check::HostsEndOnTime, Status::Pass),
        // The file holds nothing for these, or only a part.
        (Check::NoLeftovers, Status::Unknown),
        (Check::NoInterception, Status::Unknown),
        (Check::PrivateStores, Status::Unknown),
        (Check::NoPromotion, Status::Unknown),
        (Check::PoolHealthy, Status::Unknown),
    ] {
        let findings = report.findings.iter().filter(|it| it.check == check);
        assert_eq!(findings.map(|it| it.status).min(), Some(status), "{check}");
    }
    assert!(!report.access.is_empty());
}

#[test]
fn parameters_1() {
    let all: BTreeMap<String, String> =
        serde_json::from_str(&fixture("parameters-1.json")).unwrap();
    let current: ImageId = all[tags::IMAGE].parse().unwrap();
    let history = PromotionHistory::parse(&all["image-history"]).unwrap();
    assert!(history.contains(&current));
    assert_eq!(
        PromotionHistory::parse(r#"{"schema": 2}"#),
        Err(HistoryError::Newer(2))
    );
    let is_part =
        |name: &str| PackageList::part_of(name).is_some_and(|(image, _)| image == current);
    let parts = all.into_iter().filter(|(name, _)| is_part(name));
    let packages = PackageList::from_parts(parts.collect()).unwrap().0;
    assert!(
        packages
            .iter()
            .any(|it| it.place == "host" && it.name == "nftables")
    );
}

#[test]
fn tags_1() {
    let all: BTreeMap<String, Tags> = serde_json::from_str(&fixture("tags-1.json")).unwrap();
    let config = parse_config(&fixture("fleet-1.yaml")).unwrap();
    for (what, name) in [
        ("vpc", "hosts"),
        ("host", tags::HOST),
        ("image", tags::IMAGE),
        ("snapshot", tags::IMAGE),
    ] {
        assert_eq!(tags::name_in(&all[what], &config.name), Some(name));
        assert_eq!(tags::require_known_format("", what, &all[what]), Ok(()));
    }
    all["host"][tags::SANDBOX].parse::<SandboxId>().unwrap();
    for key in [tags::RECIPE, tags::BASE, tags::SANDBOX_IMAGE] {
        assert!(all["image"].contains_key(key), "{key}");
    }
    for (format, known) in [("1", true), ("2", false), ("", false), ("1.1", false)] {
        let tags = Tags::from([(tags::FORMAT.into(), format.into())]);
        assert_eq!(
            tags::require_known_format("", "", &tags).is_ok(),
            known,
            "{format}"
        );
    }
}

#[test]
fn revocations_1() {
    let copy = Revocations::parse(&fixture("revocations-1.json")).unwrap();
    assert_eq!(Revocations::parse(&copy.text()), Ok(copy.clone()));
    assert!(
        Revocations::parse(r#"{"schema": 2}"#)
            .unwrap_err()
            .contains("upgrade onehost")
    );

    let token = |id: &str, created_at: &str| -> Token {
        serde_json::from_value(
            json!({ "id": id, "owner": "red", "hash": "", "created_at": created_at }),
        )
        .unwrap()
    };
    let listed = token("tk-00000000000000aa", "2026-06-01T00:00:00Z");
    let older = token("tk-00000000000000bb", "2026-05-01T00:00:00Z");
    let newer = token("tk-00000000000000cc", "2026-07-01T00:00:00Z");
    let refused = |in_ledger: &Revocations| {
        [&listed, &older, &newer].map(|it| copy.may_include(it, in_ledger))
    };
    assert_eq!(refused(&copy), [true, false, false]);
    // A ledger that has lost more revocations than the copy lists.
    assert_eq!(refused(&Revocations::default()), [true, true, false]);
}
