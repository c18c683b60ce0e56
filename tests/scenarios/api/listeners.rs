//! Where the API may listen, its TLS, and how long it waits for a client.

use tokio::io::AsyncReadExt;
use tokio::time::Instant;

use crate::harness::{Client, Site, text};

#[test]
fn a_listener_that_would_expose_tokens_or_cannot_speak_tls_is_refused() {
    let site = Site::offline();
    site.certify("one");
    site.certify("other");
    for (options, cause) in [
        ("--listen 0.0.0.0:0", "in the clear"),
        ("--listen 0 --preview-listen [::]:0", "in the clear"),
        ("--listen 0 --tls-cert one.pem", "--tls-key"),
        ("--tls-cert one.pem --tls-key one.key", "there is none"),
        (
            "--listen 0 --tls-cert one.pem --tls-key other.key",
            "do not make a TLS server",
        ),
        (
            "--listen 0 --tls-cert one.key --tls-key one.key",
            "cannot read a certificate from DIR/one.key",
        ),
        (
            "--listen 0 --tls-cert one.pem --tls-key absent",
            "cannot read a private key from DIR/absent",
        ),
    ] {
        site.run(&format!("pool run {options}"))
            .exits(2)
            .says(&cause.replace("DIR", site.dir().to_str().unwrap()));
    }
}

#[test]
fn with_a_certificate_both_listeners_speak_only_tls_and_a_silent_client_holds_up_nobody() {
    let site = Site::applied("pool: {warm: 0}");
    site.certify("api");
    // As `openssl pkcs12` writes a name in Latin-1, and as Notepad saves a file.
    let (certificate, key) = (site.read("api.pem"), site.read("api.key"));
    site.write(
        "exported.pem",
        [b"friendlyName: caf\xe9\n", certificate.as_bytes()].concat(),
    );
    site.write(
        "saved.key",
        format!("\u{feff}{}", key.replace('\n', "\r\n")),
    );
    let options = "--preview-listen 0 --tls-cert exported.pem --tls-key saved.key";
    let manager = site.manager_with("api", options);
    let plain = Client::holding(&site, &manager, &site.token_of("red"));
    let mut silent = site.block_on(plain.connect()).unwrap();
    let connected = site.block_on(async { Instant::now() });

    let secure = plain.trusting("api.pem");
    assert_eq!(secure.get("/v1/sandboxes").body, r#"{"sandboxes":[]}"#);
    secure.get("/healthz").is(200);
    assert!(site.block_on(plain.ask("GET /healthz", "")).is_err());
    let previews = text(&manager.events("previewing")[0]["address"]);
    let previews = Client::of(&site, &previews).trusting("api.pem");
    previews.get("/v1/sandboxes").is(404).says("no preview");

    site.block_on(async {
        silent.read_to_end(&mut Vec::new()).await.unwrap();
        assert_eq!(connected.elapsed().as_secs(), 10);
    });
}
