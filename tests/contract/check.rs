//! How `check` posts with the certificates and proxies that its process is given.

use crate::harness::{Run, Site, text};

impl Site {
    /// With the most that it can be made to say, none of which may be a URL.
    fn check(&self, line: &str, variables: &[(&str, &str)]) -> Run {
        let mut command = self.command(&format!("check {line}"));
        for name in ["https_proxy", "all_proxy", "no_proxy", "ssl_cert_dir"] {
            command.env_remove(name).env_remove(name.to_uppercase());
        }
        command
            .env("ONEHOST_LOG", "trace")
            .envs(variables.iter().copied());
        let run = Run::of(line, command.output().unwrap());
        assert!(
            !format!("{}{}", run.stdout, run.stderr).contains("s3cret"),
            "{run:?}"
        );
        run
    }

    fn methods(&self) -> Vec<String> {
        self.received()
            .iter()
            .map(|it| text(&it["method"]))
            .collect()
    }
}

#[test]
fn https_needs_a_trusted_certificate_and_goes_through_a_proxy() {
    let site = Site::offline();
    let (receiver, stranger, proxy) = (
        site.secure_receiver("own"),
        site.secure_receiver("other"),
        site.receiver(),
    );
    let post = |port, proxy: &[(&str, &str)]| {
        let url = format!("https://me:s3cret%21@127.0.0.1:{port}/200");
        site.check(
            "--config none.yaml",
            &[
                &[
                    ("ONEHOST_WEBHOOK", url.as_str()),
                    ("SSL_CERT_FILE", "own.pem"),
                ],
                proxy,
            ]
            .concat(),
        )
    };
    post(receiver.port, &[]);
    let [request] = site.received().try_into().unwrap();
    assert_eq!(
        request["headers"]["authorization"],
        "Basic bWU6czNjcmV0IQ=="
    );
    assert_eq!(
        request["headers"]["host"],
        format!("127.0.0.1:{}", receiver.port)
    );
    post(
        receiver.port,
        &[("HTTPS_PROXY", &format!("http://127.0.0.1:{}", proxy.port))],
    );
    assert_eq!(site.methods(), ["CONNECT", "POST"]);
    post(stranger.port, &[]).says("invalid peer certificate");
    assert!(site.received().is_empty());

    // The certificate is for 127.0.0.1, and the error about that names the host.
    let url = format!("https://localhost:{}/200", receiver.port);
    let variables = [
        ("ONEHOST_WEBHOOK", url.as_str()),
        ("SSL_CERT_FILE", "own.pem"),
    ];
    let run = site.check("--config none.yaml", &variables).says("<host>");
    assert!(!run.stderr.contains("localhost"), "{run:?}");
}

#[test]
fn plain_http_needs_no_certificates_and_goes_through_no_proxy() {
    let site = Site::offline();
    let receiver = site.receiver();
    site.write("empty.pem", "");
    let variables = [
        ("SSL_CERT_FILE", "empty.pem"),
        ("HTTP_PROXY", "http://127.0.0.1:0"),
        ("ALL_PROXY", "http://127.0.0.1:0"),
        ("ONEHOST_WEBHOOK", &receiver.url("200")),
    ];
    site.check("--config none.yaml", &variables).exits(2);
    assert_eq!(site.methods(), ["POST"]);
}

#[test]
fn missing_credentials_are_posted_and_no_ping_follows() {
    let site = Site::offline();
    let receiver = site.receiver();
    let url = receiver.url("200");
    let variables = [
        ("ONEHOST_WEBHOOK", url.as_str()),
        ("ONEHOST_PING", &url),
        ("AWS_ACCESS_KEY_ID", ""),
        ("AWS_SECRET_ACCESS_KEY", ""),
    ];
    site.check("", &variables).exits(3).says("credentials");
    let [post] = site.received().try_into().unwrap();
    let body: serde_json::Value = serde_json::from_str(&text(&post["body"])).unwrap();
    assert_eq!(body["verdict"], "error");
    assert!(text(&body["error"]["cause"]).contains("credentials"));
}
