//! What the proxy lets through, and what it refuses.

use std::net::Ipv4Addr;
use std::time::Duration;

use futures::future::join_all;
use onehost_fake::Effect;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::Instant;

use super::{ADDRESS, PRIVATE, SERVER, Scene, allowing, echoes, exchange, hello, settings};
use crate::harness::{Client, Site, minutes};

const HOST: Ipv4Addr = Ipv4Addr::new(10, 80, 0, 5);
const OTHER: Ipv4Addr = Ipv4Addr::new(10, 80, 0, 6);
const GET: &str = "GET http://a.example/ HTTP/1.1\nHost: a.example";

#[test]
fn an_allowed_name_is_reached_by_tls_and_by_plain_http() {
    let site = &Site::applied(&settings());
    let scene = Scene::of(site);
    site.block_on(async {
        let mut tunnel = scene.tunnel(HOST, "x.b.example").await;
        echoes(&mut tunnel, &Vec::from_iter((0..3_000_000).map(|it: u32| (it % 251) as u8))).await;

        let head = "GET http://A.example/path?q=1 HTTP/1.1\nHost: a.example:80\nProxy-Authorization: x\nProxy-Connection: keep-alive\nX-Own: 1";
        let (mut stream, answer) = scene.send(HOST, head).await;
        assert!(answer.contains("X-From: server"), "{answer}");
        let sent = String::from_utf8(scene.received.lock().unwrap()[1].1.clone()).unwrap();
        let mut lines = Vec::from_iter(sent.trim().lines());
        lines.sort();
        assert_eq!(lines, ["GET /path?q=1 HTTP/1.1", "Host: a.example", "X-Own: 1"]);
        // Each request of a connection is judged by itself.
        let answer = exchange(&mut stream, "GET http://other.example/ HTTP/1.1\nHost: other.example").await;
        assert!(answer.starts_with("HTTP/1.1 403 onehost: other.example is not in network.allow_domains"), "{answer}");

        let (mut stream, _) = scene.send(HOST, "CONNECT a.example:80 HTTP/1.1").await;
        for (host, status) in [("a.example", " 200 "), ("x.b.example", " 403 ")] {
            let answer = exchange(&mut stream, &format!("GET / HTTP/1.1\nHost: {host}")).await;
            assert!(answer.contains(status), "{answer}");
        }
    });
}

#[test]
fn no_server_gets_a_byte_of_a_request_that_is_refused() {
    let site = &Site::applied(&settings());
    let scene = Scene::of(site);
    for (name, addresses) in [
        ("private", PRIVATE),
        ("mixed", &format!("{SERVER} {PRIVATE}")),
        ("link-local", "169.254.0.9"),
        ("mapped", &format!("::ffff:{PRIVATE}")),
        ("local6", &format!("{SERVER} fd00::9")),
        ("proxy", "198.19.0.132"),
    ] {
        scene.point(&format!("{name}.b.example"), addresses);
        for head in ["CONNECT NAME:443 HTTP/1.1", "GET http://NAME/ HTTP/1.1"] {
            let answer = scene.ask(HOST, &head.replace("NAME", &format!("{name}.b.example")));
            assert!(
                answer.contains("403 onehost") && answer.contains("private or the fleet's"),
                "{answer}"
            );
        }
    }
    for (head, words) in [
        (
            "CONNECT other.example:443 HTTP/1.1",
            "403 onehost: other.example is not in",
        ),
        (
            "CONNECT 203.0.113.10:443 HTTP/1.1\nHost: 203.0.113.10:443",
            "is an address",
        ),
        ("GET http://203.0.113.10/ HTTP/1.1\nHost: a.example", "403"),
        (
            "CONNECT [::ffff:203.0.113.10]:443 HTTP/1.1",
            "is an address",
        ),
        ("CONNECT a.example:22 HTTP/1.1", "another port"),
        ("CONNECT a.example HTTP/1.1", "400"),
        ("GET http://a.example:443/ HTTP/1.1", "another port"),
        ("GET https://a.example/ HTTP/1.1", "400"),
        (
            "GET http://a.example/ HTTP/1.1\nHost: other.example",
            "names something else",
        ),
        (
            "GET http://a.example/ HTTP/1.1\nHost: x.b.example",
            "names something else",
        ),
        (
            "GET http://a.example/ HTTP/1.1\nHost: a.example\nHost: other.example",
            "names something else",
        ),
        ("GET http://a.example@other.example/ HTTP/1.1", "403"),
        ("GET / HTTP/1.1\nHost: a.example", "400"),
        ("CONNECT absent.b.example:443 HTTP/1.1", "502"),
    ] {
        let answer = scene.ask(HOST, head);
        assert!(
            answer.lines().next().unwrap().contains(words),
            "{head}: {answer}"
        );
    }
    for first in [
        hello("other.example"),
        hello("x.b.example"),
        hello(SERVER),
        b"GET / HTTP/1.1\r\n\r\n".into(),
    ] {
        site.block_on(async {
            let (mut stream, _) = scene.send(HOST, "CONNECT a.example:443 HTTP/1.1").await;
            stream.write_all(&first).await.unwrap();
            let mut answer = Vec::new();
            stream.read_to_end(&mut answer).await.unwrap();
            assert_eq!(answer, [21, 3, 3, 0, 2, 2, 49]);
        });
    }
    // Without the load balancer's header, nothing says whose request it is.
    let mut unnamed = site.network().open(ADDRESS).unwrap();
    assert_eq!(site.block_on(exchange(&mut unnamed, GET)), "");
    assert_eq!(scene.received.lock().unwrap()[..], []);

    assert!(scene.ask(HOST, GET).contains(" 200 "));
    scene.point("a.example", PRIVATE);
    assert!(scene.ask(OTHER, GET).contains(" 403 "));
    site.sleep(Duration::from_secs(5));
    assert!(scene.ask(HOST, GET).contains(" 403 "));
    assert_eq!(scene.received.lock().unwrap().len(), 1);
}

#[test]
fn a_client_hello_may_come_with_the_request_or_a_byte_at_a_time() {
    let site = &Site::applied(&settings());
    let scene = Scene::of(site);
    site.block_on(async {
        let (mut stream, _) = scene.send(HOST, GET).await;
        let (sent, mut back) = ([hello("a.example"), vec![7; 9000]].concat(), Vec::new());
        let request = [b"CONNECT a.example:443 HTTP/1.1\r\n\r\n", &sent[..]].concat();
        stream.write_all(&request).await.unwrap();
        tokio::time::sleep(Duration::from_secs(1)).await;
        stream.shutdown().await.unwrap();
        stream.read_to_end(&mut back).await.unwrap();
        assert!(back.starts_with(b"HTTP/1.1 200") && back.ends_with(&sent));

        let (mut stream, _) = scene.send(HOST, "CONNECT a.example:443 HTTP/1.1").await;
        let (sent, mut back) = (hello("a.example"), Vec::new());
        for byte in &sent {
            stream.write_u8(*byte).await.unwrap();
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        stream.shutdown().await.unwrap();
        stream.read_to_end(&mut back).await.unwrap();
        assert_eq!(back, sent);
    });
}

#[test]
fn the_fleets_own_endpoint_is_refused_under_any_name() {
    let site = &Site::applied(&settings());
    let scene = Scene::of(site);
    scene.point("api.example.com", SERVER);
    let rules =
        r#"{"schema": 1, "allow_domains": ["a.example"], "own_domains": ["api.example.com"]}"#;
    (site.account().resources).put_parameter("/onehost/demo/proxy-rules", rules);
    scene.proxy.wait_for("names on the list: 1");
    assert!(scene.ask(HOST, GET).contains("the fleet's own"));
}

#[test]
fn apply_changes_the_list_and_ends_the_tunnels_to_names_that_have_left_it() {
    let site = &Site::applied(&settings());
    let scene = Scene::of(site);
    let [mut stays, mut goes] =
        ["x.b.example", "a.example"].map(|it| site.block_on(scene.tunnel(HOST, it)));
    site.configure(&allowing("other.example, '*.b.example'"));
    let plan = site.json("plan", 0);
    assert!(
        plan["widens_blast_radius"]["container"][0]["to"]
            .as_str()
            .unwrap()
            .starts_with("other.example")
    );
    site.ok("apply --yes --no-install");
    site.sleep(Duration::from_secs(6));
    assert!(scene.ask(HOST, GET).contains(" 403 "));
    site.block_on(async {
        let begun = Instant::now();
        scene.tunnel(HOST, "other.example").await;
        echoes(&mut stays, b"still").await;
        assert!(goes.read_u8().await.is_err() && begun.elapsed() < minutes(1));
        // The other ends once the load balancer would have forgotten it.
        assert!(stays.read_u8().await.is_err() && begun.elapsed() > minutes(5));
    });
}

#[test]
fn rules_that_cannot_be_read_hold_for_ten_minutes_and_then_nothing_is_allowed() {
    let site = &Site::applied(&settings());
    let scene = Scene::of(site);
    let health = Client::of(site, "127.0.0.1:9000");
    site.inject("ssm:GetParameter", None, Effect::Deny);
    site.sleep(minutes(9));
    health.get("/readyz").is(200);
    assert!(scene.ask(HOST, GET).contains(" 200 "));
    site.sleep(minutes(2));
    health.get("/readyz").is(503);
    assert!(site.network().open(ADDRESS).is_err());
    site.heal();
    site.sleep(minutes(1));
    assert!(scene.ask(HOST, GET).contains(" 200 "));
}

#[test]
fn one_sandbox_cannot_take_the_others_connections_or_bandwidth() {
    let site = &Site::applied(&settings());
    let scene = Scene::of(site);
    site.block_on(async {
        let mut held = join_all((0..256).map(|_| scene.tunnel(HOST, "a.example"))).await;
        assert!(scene.send(HOST, GET).await.1.contains(" 429 "));
        held.truncate(10);

        // Ten tunnels move 40 MB in all. The clock advances only while the proxy makes them wait.
        let bytes = vec![7; 2_000_000];
        let mut flood = async || {
            let begun = Instant::now();
            join_all(held.iter_mut().map(|it| echoes(it, &bytes))).await;
            begun.elapsed()
        };
        assert_eq!(flood().await, Duration::ZERO, "alone, it is not slowed");
        let mut other = scene.tunnel(OTHER, "a.example").await;
        let beside = async {
            let begun = Instant::now();
            echoes(&mut other, &bytes).await;
            begun.elapsed()
        };
        let (slowed, unhindered) = tokio::join!(flood(), beside);
        assert!((600..=900).contains(&slowed.as_millis()), "{slowed:?}");
        assert_eq!(unhindered, Duration::ZERO);
        assert!(scene.send(HOST, GET).await.1.contains(" 200 "));
    });
}

#[test]
fn one_sandbox_cannot_take_the_others_look_ups() {
    let site = &Site::applied(&settings());
    let scene = Scene::of(site);
    site.block_on(async {
        let time_for = async |source, names: Vec<String>| {
            let begun = Instant::now();
            for name in names {
                let head = format!("CONNECT {name}.b.example:443 HTTP/1.1");
                scene.send(source, &head).await;
            }
            begun.elapsed().as_secs()
        };
        assert_eq!(time_for(HOST, vec!["x".into(); 1000]).await, 0);
        let many = (0..500).map(|it| format!("n{it}"));
        assert_eq!(time_for(HOST, many.collect()).await, 15);
        assert_eq!(time_for(OTHER, vec!["y".into(); 100]).await, 0);
    });
}

#[test]
fn connections_that_say_nothing_give_way_to_newer_ones() {
    let site = &Site::applied(&settings());
    let scene = Scene::of(site);
    site.block_on(async {
        let (mut tunnel, begun) = (scene.tunnel(OTHER, "a.example").await, Instant::now());
        let mut silent = Vec::from_iter((0..2049).map(|_| site.network().open(ADDRESS).unwrap()));
        assert!(silent[0].read_u8().await.is_err() && begun.elapsed().is_zero());
        assert!(scene.send(OTHER, GET).await.1.contains(" 200 "));
        echoes(&mut tunnel, b"still").await;
    });
}

#[test]
fn a_connection_takes_requests_for_five_minutes() {
    let site = &Site::applied(&settings());
    let scene = Scene::of(site);
    site.block_on(async {
        let (mut stream, mut answers) = (scene.send(HOST, GET).await.0, 0);
        while answers < 100 && exchange(&mut stream, GET).await.contains(" 200 ") {
            tokio::time::sleep(Duration::from_secs(29)).await;
            answers += 1;
        }
        assert_eq!(answers, 12);
    });
}
