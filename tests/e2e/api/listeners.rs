//! Where the API may listen, and its TLS.

use std::net::TcpStream;

use crate::harness::{Run, Site, text};

impl Site {
    pub(super) fn curl(&self, arguments: &[&str]) -> Run {
        let mut curl = self.program("curl");
        curl.args(["--silent", "--show-error", "--include", "--noproxy", "*"]);
        Run::of("curl", curl.args(arguments).output().unwrap())
    }
}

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
            "cannot read a certificate from one.key",
        ),
        (
            "--listen 0 --tls-cert one.pem --tls-key absent",
            "cannot read a private key from absent",
        ),
    ] {
        site.run(&format!("pool run {options}"))
            .exits(2)
            .says(cause);
    }
}

#[test]
fn with_a_certificate_both_listeners_speak_only_tls_and_a_silent_client_holds_up_nobody() {
    let site = Site::applied("pool: {warm: 0}");
    site.certify("api");
    let manager = site.manager_with(
        "api",
        "--preview-listen 0 --tls-cert api.pem --tls-key api.key",
    );
    let _silent = TcpStream::connect(&manager.address).unwrap();
    let header = format!("Authorization: Bearer {}", site.token_of("red"));
    let fetch = |url: String| site.curl(&["--cacert", "api.pem", "--header", &header, &url]);
    fetch(format!("https://{}/v1/sandboxes", manager.address))
        .exits(0)
        .prints(r#"{"sandboxes":[]}"#);
    fetch(format!("https://{}/healthz", manager.address)).prints("200 OK");
    assert_ne!(
        fetch(format!("http://{}/healthz", manager.address)).code,
        Some(0)
    );
    let previews = text(&manager.events("previewing")[0]["address"]);
    fetch(format!("https://{previews}/v1/sandboxes"))
        .prints("404")
        .prints("no preview");
}
