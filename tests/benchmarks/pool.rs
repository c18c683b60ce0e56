//! The pool's figures that need the lab, with recorded hosts. `tests/bench` runs it.

#[path = "../support/lab/mod.rs"]
mod harness;
#[allow(dead_code)]
#[path = "../contract/in_process.rs"]
mod in_process;

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use futures::future::join_all;
use onehost_core::model::ids::{RequestId, SandboxId};
use onehost_core::model::ledger::{Put, SLOTS, Slot, Stored};
use onehost_core::model::lifetime::{Lifetime, OnExpiry};
use onehost_engine::cloud::Cloud;
use serde_json::Value;

use crate::harness::behind::{LEDGER, fleet_tags};
use crate::harness::managers::Manager;
use crate::harness::{Site, action, eventually, text};

fn main() {
    let wanted: Vec<String> = std::env::args()
        .skip(1)
        .filter(|word| !word.starts_with('-'))
        .collect();
    let all: [(&str, fn()); 3] = [
        ("warm-claim", warm_claim),
        ("simultaneous-claims", simultaneous_claims),
        ("idle-pass", idle_pass),
    ];
    for (name, benchmark) in all {
        if wanted.is_empty() || wanted.iter().any(|word| word == name) {
            println!("{name} (lab, replay)");
            benchmark();
        }
    }
}

fn leader<'a>(site: &'a Site, name: &str) -> Manager<'a> {
    let manager = site.manager(name);
    eventually("it leads", || manager.metric("leader", "") == 1.0);
    manager
}

fn is_claim(call: &Value) -> bool {
    action(call) == "dynamodb:TransactWriteItems" && call["params"].to_string().contains("request#")
}

fn median(mut times: Vec<Duration>) -> f64 {
    times.sort();
    times[times.len() / 2].as_secs_f64() * 1000.0
}

fn first_slot(site: &Site, cloud: &Cloud) -> Stored<Slot> {
    let page = site
        .runtime
        .block_on(cloud.ledger.query(LEDGER, SLOTS, None))
        .unwrap();
    Stored::read(&page.items[0]).unwrap()
}

/// Claims and bare transactions take turns. A bare one writes the same four items, under other
/// keys, through the same SDK. The pool is at its cap, so that the lab is not busy launching.
fn warm_claim() {
    const CLAIMS: u32 = 61;
    let site = Site::filled(&format!("pool: {{warm: {CLAIMS}, max: {CLAIMS}}}"));
    let (_leader, manager) = (leader(&site, "leader"), site.manager("other"));
    let cloud = site.cloud("pool.run");
    let (slot, now) = (first_slot(&site, &cloud), jiff::Timestamp::now());
    let (mut claims, mut bare, mut requests) = (Vec::new(), Vec::new(), Vec::new());
    let timed = |work: &dyn Fn()| {
        std::thread::sleep(Duration::from_millis(100));
        let before = site.lab().calls().unwrap().len();
        let begun = Instant::now();
        work();
        (begun.elapsed(), site.lab().calls().unwrap().len() - before)
    };
    for number in 0..CLAIMS {
        let request = format!("claim-{number}");
        let (took, count) = timed(&|| {
            assert_eq!(
                site.runtime.block_on(manager.claim(&request)).unwrap()["warm"],
                true
            )
        });
        claims.push(took);
        requests.push(count);

        let lifetime = Lifetime {
            expires_at: now,
            on_expiry: OnExpiry::Stop,
        };
        let new = onehost_core::sandbox::NewSandbox {
            address: None,
            id: SandboxId::from_random(0),
            request: RequestId::from_random(0),
            owner: None,
            warm: true,
            lifetime,
            command_key: onehost_core::model::ledger::CommandKey::from_random(0),
        };
        let (mut puts, _) = onehost_core::sandbox::claim(&slot, &new, now).unwrap();
        for Put(item) in &mut puts {
            (item.key.partition, item.revision) = (format!("bare-{number}-{}", item.key.sort), 1);
        }
        bare.push(
            timed(&|| {
                site.runtime
                    .block_on(cloud.ledger.write(LEDGER, &puts, &request))
                    .unwrap()
            })
            .0,
        );
    }
    requests.sort_unstable();
    let (claim, bare) = (median(claims), median(bare));
    let transactions = site
        .lab()
        .calls()
        .unwrap()
        .iter()
        .filter(|call| is_claim(call))
        .count();
    println!(
        "  {CLAIMS} claims took {transactions} transactions; the lab served a median of {} request during one",
        requests[requests.len() / 2]
    );
    println!(
        "  median {claim:.1} ms, beside {bare:.1} ms for a bare transaction: {:.2} times (target: 1.3)",
        claim / bare
    );
}

fn simultaneous_claims() {
    const CLAIMS: usize = 300;
    let site = Site::filled(&format!("pool: {{warm: {CLAIMS}, max: {CLAIMS}}}"));
    let managers = [leader(&site, "leader"), site.manager("other")];
    let mut hosts = BTreeSet::new();
    let calls = site.calls_during(|| {
        // Not in turn, so that neither manager gets exactly half.
        let claim = async |number: usize| {
            managers[number * number % 7 % 2]
                .claim(&format!("claim-{number}"))
                .await
                .unwrap()
        };
        hosts = site
            .runtime
            .block_on(join_all((0..CLAIMS).map(claim)))
            .iter()
            .map(|sandbox| text(&sandbox["instance_id"]))
            .collect();
    });
    assert_eq!(hosts.len(), CLAIMS);
    let claims: Vec<_> = calls.iter().filter(|call| is_claim(call)).collect();
    let cancelled = claims
        .iter()
        .filter(|call| !call["error"].is_null())
        .count();
    let each = claims.len() as f64 / CLAIMS as f64;
    println!(
        "  {CLAIMS} claims through two managers took {} transactions, {cancelled} of them cancelled: {each:.2} each (target: 1.5)",
        claims.len()
    );
}

/// One host is admitted, and the rest are launched beside it with copies of its record. The lease's renewals are left to
/// `fill`, since they go by time, and the lab takes seconds for each page of so many hosts.
fn idle_pass() {
    const HOSTS: usize = 2000;
    const PASSES: f64 = 3.0;
    let site = Site::filled("pool: {warm: 1}");
    // First, since the lab can take longer to list them all than `apply` may go without renewing its lock.
    site.configure(&format!("pool: {{warm: {HOSTS}, max: {HOSTS}}}"));
    site.ok("apply --yes");
    let cloud = site.cloud("pool.run");
    let first = first_slot(&site, &cloud);
    let host = first.host().unwrap();
    let (launch, tags) = (&host.launch, fleet_tags("instance", "host"));
    let mut slots = Vec::new();
    while slots.len() + 1 < HOSTS {
        let count = 50.min(HOSTS - 1 - slots.len());
        let fields = format!(
            "LaunchTemplate.LaunchTemplateId={} ImageId={} InstanceType={} NetworkInterface.1.DeviceIndex=0 NetworkInterface.1.SubnetId={} NetworkInterface.1.SecurityGroupId.1={}",
            launch.template,
            launch.image,
            launch.instance_type,
            launch.subnet,
            launch.security_groups[0]
        );
        let launched = site
            .ec2(&format!(
                "RunInstances {fields} MinCount={count} MaxCount={count} {tags}"
            ))
            .all("instanceId");
        for id in launched.into_iter().collect::<BTreeSet<_>>() {
            let mut host = host.clone();
            (host.instance, host.devices) = (id.parse().ok(), None);
            host.admitted_at = Some(jiff::Timestamp::now());
            slots.push(
                Stored::first(Slot {
                    index: slots.len() as u32 + 1,
                    host: Some(host.into()),
                })
                .put(),
            );
        }
    }
    for (number, puts) in slots.chunks(100).enumerate() {
        site.runtime
            .block_on(cloud.ledger.write(LEDGER, puts, &format!("seed-{number}")))
            .unwrap();
    }

    let manager = leader(&site, "leader");
    let surveys = || manager.metric("surveys_total", "");
    let begun = surveys() + 2.0;
    eventually("it has settled", || surveys() >= begun);
    let mut calls =
        site.calls_during(|| eventually("it has made its passes", || surveys() >= begun + PASSES));
    calls.retain(|call| {
        !["dynamodb:PutItem", "dynamodb:TransactWriteItems"].contains(&&*action(call))
    });
    assert_eq!(manager.metric("blank_hosts", "\"warm\""), HOSTS as f64);
    let status = std::fs::read_to_string(format!("/proc/{}/status", manager.process.id())).unwrap();
    let megabytes = |field: &str| {
        status
            .lines()
            .find_map(|line| {
                line.strip_prefix(field)?
                    .trim()
                    .strip_suffix(" kB")?
                    .parse::<f64>()
                    .ok()
            })
            .unwrap()
            * 1024.0
            / 1e6
    };
    println!(
        "  {HOSTS} hosts: {:.1} reads a pass",
        calls.len() as f64 / PASSES
    );
    println!(
        "  at most {:.0} MB resident, of which {:.0} MB is the program's own code (target: 100)",
        megabytes("VmHWM:"),
        megabytes("RssFile:")
    );
}
