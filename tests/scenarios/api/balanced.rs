//! The listener that a load balancer connects to.

use std::time::Duration;

use onehost_fake::Effect;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::upstream::{self, PORT};
use crate::harness::{Client, Manager, Site, text};

fn serving(site: &Site) -> Manager<'_> {
    let manager = site.manager_with("api", "--endpoint-listen 0");
    manager.command.wait_for("to a load balancer");
    manager
}

/// A client whose address the load balancer gives as 10.9.0.`host`.
fn caller<'a>(site: &'a Site, manager: &Manager, host: u8) -> Client<'a> {
    let mut client = Client::of(site, &text(&manager.events("balanced")[0]["address"]));
    let (addresses, ports) = ([10, 9, 0, host, 192, 168, 255, 70], [200, 1, 1, 187]);
    // AWS pads its header with fields of its own.
    let padding = [4, 0, 2, 0, 0];
    client.preamble = [
        b"\r\n\r\n\0\r\nQUIT\n\x21\x11\0\x11".as_slice(),
        &addresses,
        &ports,
        &padding,
    ]
    .concat();
    client
}

#[test]
fn the_port_is_closed_until_the_manager_is_ready() {
    let site = &Site::applied("pool: {warm: 0}");
    site.inject("ec2:DescribeInstances", None, Effect::Deny);
    let manager = site.manager_with("api", "--endpoint-listen 9468");
    site.sleep(Duration::from_secs(120));
    manager.get("/readyz").is(503);
    assert!(site.network().open("127.0.0.1:9468").is_err());
    site.heal();
    site.eventually("it is open", || {
        site.network().open("127.0.0.1:9468").is_ok()
    });
}

#[test]
fn limits_count_the_caller_that_the_balancer_names_and_no_other() {
    let site = &Site::applied("pool: {warm: 0}\napi: {failures_per_minute: 1}");
    let manager = serving(site);
    let [guesser, other] = [1, 2].map(|host| caller(site, &manager, host));
    guesser.get("/v1/sandboxes").is(401);
    let disguised = guesser.with("x-forwarded-for", "10.9.0.3");
    disguised.get("/v1/sandboxes").refused(429, "rate_limited");
    other.get("/v1/sandboxes").is(401);

    let mut unnamed = other.with("authorization", &format!("Bearer {}", site.token_of("red")));
    for preamble in ["", "PROXY TCP4 10.9.0.4 192.168.255.70 1 443\r\n"] {
        unnamed.preamble = preamble.into();
        site.block_on(unnamed.ask("GET /v1/sandboxes", ""))
            .unwrap_err();
    }
}

#[test]
fn it_serves_the_api_and_previews_each_at_its_own_name_and_no_health() {
    let site = &Site::filled(&format!(
        "pool: {{warm: 1}}\nmanager: {{enabled: true}}\npreviews: {{ports: [{PORT}], domain: previews.example.net}}"
    ));
    let manager = serving(site);
    let anyone = caller(site, &manager, 1);
    let red = anyone.with("authorization", &format!("Bearer {}", site.token_of("red")));
    for path in ["/healthz", "/readyz", "/metrics"] {
        manager.get(path).is(200);
        red.get(path).is(404);
    }

    let sandbox = red.create();
    upstream::serve(site, &red.host_of(&sandbox));
    let preview = red.post(&format!("{sandbox}/previews"), json!({ "port": PORT }));
    let url = text(&preview.is(201).json()["url"]);
    let (host, pass) = url
        .strip_prefix("https://")
        .unwrap()
        .split_once("/?")
        .unwrap();
    assert!(host.ends_with(".previews.example.net"), "{url}");
    let browser = anyone.with("host", host);
    let cookie = browser
        .get(&format!("/?{pass}"))
        .header("set-cookie")
        .to_owned();
    assert!(cookie.contains("Secure"), "{cookie}");
    browser
        .with("cookie", cookie.split(';').next().unwrap())
        .get("/")
        .is(200);
    assert_ne!(
        red.with("host", &host.to_uppercase()).get(&sandbox).status,
        200
    );
}

#[test]
fn a_busy_connection_is_ended_between_two_requests_so_that_a_manager_can_drain() {
    let site = &Site::applied("pool: {warm: 0}");
    let manager = serving(site);
    let client = caller(site, &manager, 1);
    let answers = site.block_on(async {
        let mut stream = client.connect().await.unwrap();
        for _ in 0..2 {
            tokio::time::sleep(Duration::from_secs(20)).await;
            stream
                .write_all(b"GET /none HTTP/1.1\r\nhost: a\r\n\r\n")
                .await
                .unwrap();
        }
        let mut answers = String::new();
        stream.read_to_string(&mut answers).await.unwrap();
        answers
    });
    let closes = answers
        .split("HTTP/1.1 ")
        .skip(1)
        .map(|it| it.contains("connection: close"));
    assert_eq!(Vec::from_iter(closes), [false, true], "{answers}");
}

#[test]
fn under_systemd_it_reports_to_the_watchdog_and_has_a_heartbeat_only_while_it_is_ready() {
    let site = &Site::applied("pool: {warm: 0}");
    let path = site.dir().join("notify");
    let systemd = std::os::unix::net::UnixDatagram::bind(&path).unwrap();
    systemd.set_nonblocking(true).unwrap();
    let command = site.command("--fleet demo --format json pool run");
    let command = command.env("NOTIFY_SOCKET", path.to_str().unwrap());
    let manager = command.env("WATCHDOG_USEC", "60000000").start();
    let heartbeats_in = |minutes: usize| {
        let count = || manager.stderr().matches(r#""heartbeat""#).count();
        let before = count();
        for _ in 0..minutes {
            site.sleep(Duration::from_secs(60));
            let mut report = [0; 10];
            assert!(std::iter::from_fn(|| systemd.recv(&mut report).ok()).count() >= 3);
            assert_eq!(&report, b"WATCHDOG=1");
        }
        count() - before
    };
    assert!((4..=6).contains(&heartbeats_in(5)));
    site.inject("ec2:DescribeInstances", None, Effect::Deny);
    heartbeats_in(2);
    assert_eq!(heartbeats_in(5), 0);
}
