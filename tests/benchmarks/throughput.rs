//! How many commands one manager carries, with the fake's agents behind mutual TLS. `tests/bench` runs it.

#[allow(dead_code, unused_imports)]
#[path = "../scenarios/harness/mod.rs"]
mod harness;

use std::time::Instant;

use futures::future::join_all;

use crate::harness::{Client, Site, minutes};

const HOSTS: usize = 100;
const COMMANDS_EACH: usize = 20;

/// The manager, the callers, the agents and the account share one thread, so the manager alone would do more.
fn main() {
    let wanted = Vec::from_iter(std::env::args().skip(1).filter(|it| !it.starts_with('-')));
    if !wanted.is_empty() && !wanted.iter().any(|it| it == "throughput") {
        return;
    }
    println!("throughput (simulation)");
    let limits = format!("quota: {HOSTS}, requests_per_minute: 60000");
    let site = Site::filled(&format!(
        "pool: {{warm: {HOSTS}, max: {HOSTS}}}\nmanager: {{enabled: true}}\napi: {{{limits}}}"
    ));
    let (token, manager) = (site.token_of("bench"), site.manager("manager"));
    site.sleep(minutes(2));
    let client = Client::holding(&site, &manager, &token);
    let sandboxes = Vec::from_iter((0..HOSTS).map(|_| client.create()));
    site.sleep(minutes(1));

    let work = async |sandbox: &String| {
        for _ in 0..COMMANDS_EACH {
            let answer = client
                .ask(&format!("POST {sandbox}/exec"), r#"{"argv": ["true"]}"#)
                .await;
            answer.unwrap().is(200).says(r#""exit_code":0"#);
        }
    };
    let (begun, simulated) = (Instant::now(), site.account().elapsed());
    let calls = site.calls_during(|| drop(site.block_on(join_all(sandboxes.iter().map(work)))));
    let (real, simulated) = (begun.elapsed(), site.account().elapsed() - simulated);
    let (commands, sent) = (
        HOSTS * COMMANDS_EACH,
        calls
            .iter()
            .filter(|it| it.action == "ssm:SendCommand")
            .count(),
    );
    println!(
        "  {commands} commands on {HOSTS} hosts took {} requests, {sent} of them SendCommand",
        calls.len()
    );
    println!(
        "  {:.0} a second on one core, and {:.0} within AWS's modelled delays and rate limits (target: 200)",
        commands as f64 / real.as_secs_f64(),
        commands as f64 / simulated.as_secs_f64()
    );
}
