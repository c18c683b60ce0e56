//! Preview URLs and their proxy.

use futures::{SinkExt, StreamExt};
use http_body_util::BodyExt;
use hyper::body::Incoming;

use onehost_server::network::Stream;
use serde_json::json;
use tokio::time::Instant;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::http::HeaderName;

use super::upstream::{self, PORT};
use super::{id_in, ledger_text};
use crate::harness::{Client, Manager, Site, assert_keeps_format_1, minutes, text};

fn settings(ports: &str) -> String {
    format!("pool: {{warm: 2, max: 2}}\nmanager: {{enabled: true}}\npreviews: {{ports: [{ports}]}}")
}

fn site() -> Site {
    Site::filled(&settings(&format!("{PORT}, 28432")))
}

fn serving<'a>(site: &'a Site, name: &str, options: &str) -> Manager<'a> {
    let manager = site.manager_with(name, &format!("--preview-listen 0 {options}"));
    site.eventually("it has announced itself", || {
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

async fn socket(client: &Client<'_>) -> Option<WebSocketStream<Box<dyn Stream>>> {
    let mut request = "ws://replaced/socket".into_client_request().unwrap();
    for (name, value) in &client.headers {
        request
            .headers_mut()
            .insert(name.parse::<HeaderName>().unwrap(), value.parse().unwrap());
    }
    let stream = client.connect().await.unwrap();
    Some(
        tokio_tungstenite::client_async(request, stream)
            .await
            .ok()?
            .0,
    )
}

/// A reply that never ends, of which the first piece has been read.
async fn endless(browser: &Client<'_>) -> Incoming {
    let mut body = browser.begin("GET /endless", "").await.unwrap().into_body();
    let first = body.frame().await.unwrap().unwrap();
    assert_eq!(first.into_data().unwrap(), "first");
    body
}

/// Opens a WebSocket and a reply that never ends, does `ending`, and sees both cut.
fn cuts_connections(browser: &Client, ending: impl FnOnce()) {
    let site = browser.site;
    let mut socket = site.block_on(socket(browser)).unwrap();
    site.block_on(socket.next()).unwrap().unwrap();
    let mut reply = site.block_on(endless(browser));
    ending();
    site.block_on(async {
        let ended = Instant::now();
        assert!(socket.next().await.is_none_or(|it| it.is_err()));
        assert!(reply.frame().await.unwrap().is_err());
        // Three checks, five seconds apart.
        assert!(ended.elapsed().as_secs() <= 15, "{:?}", ended.elapsed());
    });
}

#[test]
fn a_url_opens_one_port_of_one_sandbox_and_passes_on_no_credential() {
    let site = site();
    let manager = serving(&site, "first", "");
    let red = Client::holding(&site, &manager, &site.token_of("red"));
    let (sandbox, (neighbour, neighbours_host)) = (red.create(), site.claim());
    upstream::serve(&site, &red.host_of(&sandbox));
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
    assert_keeps_format_1("sandbox preview", &printed);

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
        .block_on(socket(&laden.with("origin", &url.origin)))
        .unwrap();
    let greeting = site.block_on(async {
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
        site.block_on(socket(&browser.with("origin", &other.origin)))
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
    assert!(!ledger_text(&site).contains(key) && !manager.command.stderr().contains(key));

    // It outlives the manager, and over TLS its cookie is one that no other host can set.
    manager.stop();
    site.certify("tls");
    let manager = serving(&site, "second", "--tls-cert tls.pem --tls-key tls.key");
    let visitor = url.visitor(&site, &manager).trusting("tls.pem");
    let answer = visitor
        .get(&url.signed("/"))
        .says("x-forwarded-proto: https");
    let cookie = answer.header("set-cookie");
    assert!(cookie.starts_with("__Host-onehost_preview=") && cookie.ends_with("; Secure"));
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

    let brief = Url::from_cli(&site, &sandbox, "--expires 3s").browser(&site, &manager);
    cuts_connections(&brief, || {});
    brief.get("/").is(410);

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

#[test]
fn a_url_ends_with_the_token_that_asked_for_it() {
    let site = site();
    let manager = serving(&site, "api", "");
    let [first, second] = [(); 2].map(|()| site.json("token create --owner red", 0));
    let holding =
        |token: &serde_json::Value| Client::holding(&site, &manager, &text(&token["token"]));
    let sandbox = holding(&first).create();
    upstream::serve(&site, &holding(&first).host_of(&sandbox));
    let [revoked, kept] = [&first, &second].map(|token| {
        let made = holding(token).post(&format!("{sandbox}/previews"), json!({ "port": PORT }));
        Url::of(&text(&made.is(201).json()["url"])).browser(&site, &manager)
    });
    cuts_connections(&revoked, || {
        site.ok(&format!("token revoke {}", text(&first["id"])));
        revoked.get("/").is(410);
    });
    kept.get("/").is(200);
}

#[test]
fn previews_are_not_served_in_the_clear_under_a_real_domain() {
    let site = Site::applied(
        "pool: {warm: 0}\nmanager: {enabled: true}\npreviews: {ports: [3000], domain: example.test}",
    );
    site.run("pool run --preview-listen 0")
        .exits(2)
        .says("need TLS");
    serving(&site, "api", "--behind-tls-proxy");
}

#[test]
fn an_open_preview_keeps_its_sandbox_from_going_idle() {
    let site = Site::filled(&format!(
        "{}\nsandbox: {{idle_minutes: 5}}",
        settings(&PORT.to_string())
    ));
    let manager = serving(&site, "first", "");
    let (sandbox, host) = site.claim();
    upstream::serve(&site, &host);
    let browser = Url::from_cli(&site, &sandbox, "").browser(&site, &manager);
    let open = site.block_on(socket(&browser)).unwrap();
    site.sleep(minutes(20));
    drop(open);
    site.sleep(minutes(4));
    assert_eq!(site.state_of(&host), "running");
    site.sleep(minutes(3));
    assert_eq!(site.state_of(&host), "stopped");
}
