//! Preview URLs and their proxy.

use std::time::Duration;

use futures::{SinkExt, StreamExt};
use serde_json::json;
use tokio::net::TcpStream;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::http::HeaderName;

use super::upstream::{self, PORT};
use super::{Client, id_in};
use crate::harness::{Site, eventually, text};
use crate::managers::Manager;

fn settings(ports: &str) -> String {
    format!("pool: {{warm: 2, max: 2}}\nmanager: {{enabled: true}}\npreviews: {{ports: [{ports}]}}")
}

fn site() -> Site {
    Site::filled(&settings(&format!("{PORT}, 28432")))
}

fn serving<'a>(site: &'a Site, name: &str, options: &str) -> Manager<'a> {
    let manager = site.manager_with(name, &format!("--preview-listen 0 {options}"));
    eventually("it has announced itself", || {
        !manager.events("announced").is_empty()
    });
    manager
}

struct Url {
    origin: String,
    pass: String,
}

impl Url {
    fn of(url: &str) -> Self {
        let (origin, pass) = url.trim().split_once("/?onehost_preview=").unwrap();
        Self {
            origin: origin.into(),
            pass: pass.into(),
        }
    }

    fn from_cli(site: &Site, sandbox: &str, options: &str) -> Self {
        Self::of(
            &site
                .ok(&format!(
                    "sandbox preview {sandbox} --port {PORT} {options}"
                ))
                .stdout,
        )
    }

    fn host(&self) -> &str {
        self.origin.split_once("://").unwrap().1
    }

    fn signed(&self, path: &str) -> String {
        format!("{path}?onehost_preview={}", self.pass)
    }

    fn visitor<'a>(&self, site: &'a Site, manager: &Manager) -> Client<'a> {
        Client::of(site, &text(&manager.events("previewing")[0]["address"]))
            .with("host", self.host())
    }

    fn browser<'a>(&self, site: &'a Site, manager: &Manager) -> Client<'a> {
        self.visitor(site, manager).with(
            "cookie",
            &format!("a=1; onehost_preview={}; b=2", self.pass),
        )
    }
}

async fn socket(client: &Client<'_>) -> Option<WebSocketStream<TcpStream>> {
    let mut request = "ws://replaced/socket".into_client_request().unwrap();
    for (name, value) in &client.headers {
        request
            .headers_mut()
            .insert(name.parse::<HeaderName>().unwrap(), value.parse().unwrap());
    }
    let stream = TcpStream::connect(&client.address).await.unwrap();
    Some(
        tokio_tungstenite::client_async(request, stream)
            .await
            .ok()?
            .0,
    )
}

/// Opens a WebSocket and a reply that never ends, does `ending`, and sees both cut.
fn cuts_connections(browser: &Client, ending: impl FnOnce()) {
    let runtime = &browser.site.runtime;
    let (mut socket, mut reply) = runtime.block_on(async {
        let (mut socket, mut reply) = (
            socket(browser).await.unwrap(),
            browser.begin("GET /endless", "").await,
        );
        socket.next().await.unwrap().unwrap();
        assert_eq!(reply.chunk().await.unwrap().unwrap(), "first");
        (socket, reply)
    });
    ending();
    let cut =
        async { socket.next().await.is_none_or(|it| it.is_err()) && reply.chunk().await.is_err() };
    // The limit only keeps a broken test from hanging.
    assert_eq!(
        runtime.block_on(async { tokio::time::timeout(Duration::from_secs(300), cut).await }),
        Ok(true)
    );
}

#[test]
fn a_url_opens_one_port_of_one_sandbox_and_passes_on_no_credential() {
    let site = site();
    let mut manager = serving(&site, "first", "");
    let red = Client::holding(&site, &manager, &site.token_of("red"));
    let (sandbox, (neighbour, neighbours_host)) = (red.create(), site.claim());
    upstream::serve(&site, &text(&red.get(&sandbox).json()["instance_id"]));
    upstream::serve(&site, &neighbours_host);
    let issue = |port: u16| red.post(&format!("{sandbox}/previews"), json!({ "port": port }));
    let (url, other) = (
        Url::of(&text(&issue(PORT).is(201).json()["url"])),
        Url::from_cli(&site, &neighbour, ""),
    );
    let (visitor, browser) = (url.visitor(&site, &manager), url.browser(&site, &manager));
    let listener = visitor.address.rsplit(':').next().unwrap();
    assert_eq!(
        url.origin,
        format!("http://{PORT}-{}.localhost:{listener}", id_in(&sandbox))
    );
    assert_eq!(
        other.origin,
        format!("http://{PORT}-{neighbour}.localhost:{listener}")
    );
    issue(22).refused(409, "conflict");
    let printed = site.json(&format!("sandbox preview {neighbour} --port {PORT}"), 0);
    crate::results::assert_keeps_format_1("sandbox preview", &printed);

    // A browser trades the signature for a cookie. Any other client is served at once.
    let navigating = |from| {
        visitor
            .with("sec-fetch-mode", "navigate")
            .with("sec-fetch-site", from)
    };
    let swapped = navigating("none")
        .get(&format!("{}&q=1", url.signed("//elsewhere.example")))
        .is(303);
    assert_eq!(
        swapped.header("location"),
        format!("{}//elsewhere.example?q=1", url.origin)
    );
    let cookie = swapped.header("set-cookie");
    assert!(
        cookie.starts_with(&format!("onehost_preview={}; Path=/; Max-Age=", url.pass))
            && cookie.ends_with("; HttpOnly; SameSite=Strict")
    );
    assert_eq!(
        navigating("cross-site")
            .get(&url.signed("/"))
            .is(200)
            .header("refresh"),
        format!("0; url={}/", url.origin)
    );
    assert!(
        visitor
            .get(&url.signed("/a"))
            .is(200)
            .body
            .starts_with("GET /a\n")
    );

    let signed = format!("{}{}&q=1", url.origin, url.signed("/from"));
    let laden = (browser
        .with("authorization", "Bearer secret")
        .with("proxy-authorization", "Basic secret"))
    .with("referer", &signed)
    .with("x-original-url", &signed)
    .with("x-forwarded-access-token", "secret");
    let seen = laden.send("POST /form?x=1", "the body").is(200).body;
    let mut talk = site
        .runtime
        .block_on(socket(&laden.with("origin", &url.origin)))
        .unwrap();
    let greeting = site.runtime.block_on(async {
        let greeting = talk.next().await.unwrap().unwrap().to_string();
        talk.send("ping".into()).await.unwrap();
        assert_eq!(talk.next().await.unwrap().unwrap(), "ping".into());
        greeting
    });
    assert!(
        seen.starts_with("POST /form?x=1\n") && seen.ends_with("\nthe body"),
        "{seen}"
    );
    for seen in [seen, greeting] {
        assert!(
            seen.contains("cookie: a=1; b=2\n")
                && seen.contains(&format!("referer: {}/from?q=1\n", url.origin)),
            "{seen}"
        );
        assert!(
            !seen.contains("secret") && !seen.contains(&url.pass),
            "{seen}"
        );
    }
    let answer = browser.get("/cookies").is(200);
    assert_eq!(
        answer
            .headers
            .get_all("set-cookie")
            .iter()
            .collect::<Vec<_>>(),
        ["wide=1; Path=/; HttpOnly", "domain=2"]
    );
    assert!(
        !answer.headers.contains_key("clear-site-data")
            && answer.header("cache-control").starts_with("private")
    );

    // The neighbour's pages cannot ride the cookie, and a pass fits nothing but what it was made for.
    for (name, value) in [
        ("sec-fetch-site", "same-site"),
        ("origin", &other.origin),
        ("origin", "null"),
        ("service-worker", "script"),
        ("referer", &format!("{}0/", url.origin)),
    ] {
        browser.with(name, value).get("/").is(403);
    }
    assert!(
        site.runtime
            .block_on(socket(&browser.with("origin", &other.origin)))
            .is_none()
    );
    visitor.get("/").is(403);
    other.visitor(&site, &manager).get(&url.signed("/")).is(403);
    let at_port = |port: &str| {
        Client::of(&site, &visitor.address)
            .with("host", &url.host().replacen(&PORT.to_string(), port, 1))
    };
    at_port("28432").get(&url.signed("/")).is(403);
    at_port("22").get(&url.signed("/")).is(404);
    at_port("28432")
        .get(&Url::of(&text(&issue(28432).json()["url"])).signed("/"))
        .is(502);
    let (expiry, key) = url.pass.split_once('.').unwrap();
    visitor
        .get(&format!(
            "/?onehost_preview={}.{key}",
            expiry.parse::<u64>().unwrap() + 1
        ))
        .is(403);
    assert!(
        !json!(site.ledger()).to_string().contains(key) && !site.read("first.log").contains(key)
    );

    // It outlives the manager, and over TLS its cookie is one that no other host can set.
    assert!(manager.stop().success());
    site.certify("tls");
    let manager = serving(&site, "second", "--tls-cert tls.pem --tls-key tls.key");
    let target = format!(
        "https://{}{}",
        url.visitor(&site, &manager).address,
        url.signed("/")
    );
    (site.curl(&[
        "--cacert",
        "tls.pem",
        "--header",
        &format!("Host: {}", url.host()),
        &target,
    ]))
    .prints("x-forwarded-proto: https")
    .prints("set-cookie: __Host-onehost_preview=")
    .prints("; Secure");
    assert!(
        Url::from_cli(&site, &neighbour, "")
            .origin
            .starts_with("https://")
    );
}

#[test]
fn a_url_and_its_connections_end_with_its_time_its_sandbox_or_its_hosts_owner_tag() {
    let site = site();
    let manager = serving(&site, "api", "");
    let [(sandbox, host), (disputed, disputed_host)] = [site.claim(), site.claim()];
    upstream::serve(&site, &host);
    upstream::serve(&site, &disputed_host);
    let fresh = |sandbox: &str| Url::from_cli(&site, sandbox, "").browser(&site, &manager);

    // On a machine so slow that the URL has expired before it is used, a longer one is tried.
    let mut lengths = [3, 30, 200].into_iter();
    let (brief, mut reply) = loop {
        let expires = format!("--expires {}s", lengths.next().unwrap());
        let brief = Url::from_cli(&site, &sandbox, &expires).browser(&site, &manager);
        let mut reply = site.runtime.block_on(brief.begin("GET /endless", ""));
        if reply.status() == 200 && site.runtime.block_on(reply.chunk()).is_ok() {
            break (brief, reply);
        }
    };
    let cut = site
        .runtime
        .block_on(async { tokio::time::timeout(Duration::from_secs(300), reply.chunk()).await });
    assert!(cut.unwrap().is_err());
    eventually("it has expired", || brief.get("/").status == 410);

    let browser = fresh(&sandbox);
    cuts_connections(&browser, || {
        site.ok(&format!("sandbox stop {sandbox}"));
        browser.get("/").is(410);
    });
    assert!(
        site.run(&format!("sandbox preview {sandbox} --port {PORT}"))
            .says("is stopped")
            .code
            != Some(0)
    );
    site.ok(&format!("sandbox resume {sandbox}"));
    browser.get("/").is(410);

    // The server still listens, as would another host that had been given the address.
    let browser = fresh(&sandbox);
    cuts_connections(&browser, || {
        site.ok(&format!("sandbox delete {sandbox} --no-wait"));
        browser.get("/").is(410);
    });

    site.configure(&settings(&format!("{PORT}, 28433")));
    assert!(
        site.run(&format!("sandbox preview {disputed} --port 28433"))
            .says("launched before")
            .code
            != Some(0)
    );
    site.configure(&settings(&format!("{PORT}, 28432")));

    // Paused, so that no manager gets to record in the ledger what only EC2 shows.
    site.ok("pool pause");
    let browser = fresh(&disputed);
    cuts_connections(&browser, || site.set_owner_tag(&disputed_host, &sandbox));
    browser.get("/").is(410);
}
