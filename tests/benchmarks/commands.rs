//! What a command and a file cost through the API, beside the bare thing, on one guest. `tests/bench` runs it.

#[path = "../support/lab/mod.rs"]
mod harness;

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::time::{Duration, Instant};

use reqwest::{Body, Client, Method};
use serde_json::{Value, json};

use crate::harness::{Site, action, eventually, text};

const ROUNDS: usize = 21;
const FILE_BYTES: usize = 100_000_000;
const PORT: u16 = 18301;
/// It takes one file in and then sends it back, each on a connection of its own.
const BARE_COPY: &str = r#"
import shutil, socket
server = socket.create_server(("0.0.0.0", 18301))
print("listening", flush=True)
with server.accept()[0] as peer, open("bare", "wb") as file:
    shutil.copyfileobj(peer.makefile("rb"), file, 2**20)
with server.accept()[0] as peer, open("bare", "rb") as file:
    while piece := file.read(2**20):
        peer.sendall(piece)
"#;

fn seconds(work: impl FnOnce()) -> f64 {
    let begun = Instant::now();
    work();
    begun.elapsed().as_secs_f64()
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn is_task(call: &Value) -> bool {
    action(call) == "ssm:SendCommand"
}

/// The most that a process has had resident, in MB.
fn peak(status: &str) -> f64 {
    let line = status.lines().find_map(|it| it.strip_prefix("VmHWM:"));
    line.unwrap()
        .trim_end_matches("kB")
        .trim()
        .parse::<f64>()
        .unwrap()
        * 1024.0
        / 1e6
}

fn main() {
    let wanted = Vec::from_iter(std::env::args().skip(1).filter(|it| !it.starts_with('-')));
    if !wanted.is_empty() && !wanted.iter().any(|it| it == "commands") {
        return;
    }
    println!("commands (lab, guest)");
    let site = Site::on_guests(&format!(
        "pool: {{warm: 1, max: 1}}\nmanager: {{enabled: true}}\npreviews: {{ports: [{PORT}]}}"
    ));
    site.ok("pool run --once");
    let (token, manager, host) = (
        site.token_of("bench"),
        site.manager("manager"),
        site.hosts("ready").remove(0),
    );
    let on_host = |words: &[&str]| {
        let output = site
            .command(&format!("lab exec {host} --"))
            .args(words)
            .output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    };
    eventually("the manager has connected", || {
        on_host(&["ss", "-tn", "state", "established"]).contains(":9467")
    });
    let client = Client::builder()
        .tls_certs_only([])
        .no_proxy()
        .build()
        .unwrap();
    let send = |method, path: &str, body: Body| {
        let url = format!("http://{}/v1/sandboxes{path}", manager.address);
        let request = client.request(method, url).bearer_auth(&token).body(body);
        site.runtime
            .block_on(async { request.send().await?.error_for_status()?.bytes().await })
            .unwrap()
    };
    let post = |path: &str, body: Value| -> Value {
        serde_json::from_slice(&send(Method::POST, path, body.to_string().into())).unwrap()
    };
    send(Method::GET, "", Body::default());

    let mut id = String::new();
    let mut first = site.calls_during(|| {
        id = text(&post("", json!({}))["id"]);
        assert_eq!(
            post(&format!("/{id}/exec"), json!({ "argv": ["echo", "hi"] }))["stdout"],
            "aGkK"
        );
    });
    // The pool's survey and its lease go on beside a caller, and name none of these.
    let is_callers = |call: &Value, id: &str| {
        ["tk-", id, &host]
            .iter()
            .any(|it| call["params"].to_string().contains(it))
    };
    first.retain(|call| is_callers(call, &id));
    // Meanwhile the leader sees the claim, checks the owner tag and records the deadline. Nobody waits for that.
    let is_leaders = |call: &mut Value| {
        text(&call["app"]).ends_with("pool.run")
            && (call["service"] == "ec2" || call["params"].to_string().contains("lease"))
    };
    let beside = Vec::from_iter(first.extract_if(.., is_leaders).map(|it| action(&it)));
    let actions = Vec::from_iter(first.iter().map(action));
    println!(
        "  from a warm claim to the first output: {} requests, {actions:?} (target: 5, and no SendCommand)",
        actions.len()
    );

    println!("  beside those, the pool made {beside:?}");

    let (mut ours, mut bare, mut calls) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        let run = || {
            assert_eq!(
                post(&format!("/{id}/exec"), json!({ "argv": ["true"] }))["job"]["exit_code"],
                0
            )
        };
        let script = include_str!("../guests/scripts/bare_exec.py");
        bare.push(on_host(&["python3", "-c", script]).trim().parse().unwrap());
        std::thread::sleep(Duration::from_millis(500));
        calls.extend(site.calls_during(|| ours.push(seconds(run))));
    }
    calls.retain(|call| is_callers(call, &id));
    let (ours, bare) = (median(ours), median(bare));
    println!(
        "  `true`: median {:.0} ms, beside {:.0} ms for a bare exec: {:.2} times (target: 1.25)",
        ours * 1e3,
        bare * 1e3,
        ours / bare
    );
    println!(
        "  {ROUNDS} of them took {} requests, {} of them SendCommand (target: one each, and none)",
        calls.len(),
        calls.iter().filter(|it| is_task(it)).count()
    );

    let job = post(
        &format!("/{id}/jobs"),
        json!({ "argv": ["python", "-c", BARE_COPY] }),
    );
    send(
        Method::GET,
        &format!("/{id}/jobs/{}/logs?wait_seconds=60", text(&job["id"])),
        Body::default(),
    );
    let addresses = site
        .ec2(&format!("DescribeInstances InstanceId.1={host}"))
        .all("privateIpAddress");
    let address = addresses
        .into_iter()
        .find(|it| it.starts_with("127."))
        .unwrap();
    let connect = || TcpStream::connect((&*address, PORT)).unwrap();
    let (content, file) = (vec![7; FILE_BYTES], format!("/{id}/file?path=ours"));
    let peaks = || {
        let managers = std::fs::read_to_string(format!("/proc/{}/status", manager.process.id()));
        let agents = on_host(&[
            "sh",
            "-c",
            "cat /proc/$(pgrep -f '[a]gent.py onehost-agent')/status",
        ]);
        [peak(&managers.unwrap()), peak(&agents)]
    };
    let before = peaks();
    let bare_in = seconds(|| {
        let mut stream = connect();
        stream
            .write_all(&content)
            .and_then(|()| stream.shutdown(Shutdown::Write))
            .unwrap();
        let _ = stream.read(&mut [0]);
    });
    let bare_out = seconds(|| {
        assert_eq!(
            std::io::copy(&mut connect(), &mut std::io::sink()).unwrap(),
            FILE_BYTES as u64
        )
    });
    let ours_in = seconds(|| drop(send(Method::PUT, &file, content.into())));
    let ours_out =
        seconds(|| assert_eq!(send(Method::GET, &file, Body::default()).len(), FILE_BYTES));
    for (way, ours, bare) in [("in", ours_in, bare_in), ("out", ours_out, bare_out)] {
        println!(
            "  100 MB {way}: {ours:.1} s, beside {bare:.1} s for a bare TCP copy: {:.2} of its speed (target: 0.5)",
            bare / ours
        );
    }
    let after = peaks();
    println!(
        "  that raised the manager's peak memory by {:.0} MB, and the agent's by {:.0} MB",
        after[0] - before[0],
        after[1] - before[1]
    );
}
