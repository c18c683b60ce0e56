//! A guest behind the real egress proxy. The lab applies the hosts' outbound rules, and every name and server is the test's.

use serde_json::json;

use crate::harness::internet::{Internet, PRIVATE, PUBLIC};
use crate::harness::{Run, Site, eventually, items, repository, text};

const BALANCER: &str = "198.19.0.132";
/// Each attempt that has to fail, with words of its failure.
const REFUSED: [(&str, &str); 8] = [
    (
        "another-name",
        "other.example is not in network.allow_domains",
    ),
    ("bare-address", "is an address"),
    ("forged-server-name", "access denied"),
    ("forged-host", "names something else"),
    ("forged-caller", "400"),
    ("private-name", "private or the fleet's own"),
    ("round-the-proxy", ""),
    ("round-the-balancer", ""),
];
/// The user, and a script whose only set-up is where its packages are.
const FETCHES: [(&str, &str, &str); 5] = [
    (
        "user",
        "curl",
        "curl -sS https://www.allowed.example/npm/hello >/dev/null && echo hello from curl",
    ),
    (
        "user",
        "git",
        "git clone -q https://www.allowed.example/hello.git && cat hello/text",
    ),
    (
        "user",
        "pip",
        "pip install -q --cert $NODE_EXTRA_CA_CERTS --disable-pip-version-check --index-url https://www.allowed.example/simple hello && python -m hello",
    ),
    (
        "user",
        "npm",
        "npm install --no-audit --no-update-notifier --registry https://www.allowed.example/npm hello && node node_modules/hello",
    ),
    (
        "root",
        "apt",
        "rm -f /etc/apt/sources.list.d/* && echo 'deb [trusted=yes] http://www.allowed.example/apt ./' >/etc/apt/sources.list \
        && apt-get -q update && apt-get -qy install hello-test && cat /usr/share/hello/text",
    ),
];

fn settings(network: &str) -> String {
    format!("pool: {{warm: 1, max: 1}}\nnetwork: {{zones: 1, {network}}}")
}

fn script(name: &str) -> std::path::PathBuf {
    repository().join("tests/guests/scripts").join(name)
}

#[test]
#[ignore = "needs guests"]
fn a_sandbox_reaches_the_listed_names_and_nothing_else() {
    let site = &Site::on_guests(&settings("allow_domains: ['*.allowed.example']"));
    let internet = Internet::beside(site);
    let published = site.program("bash").arg(script("publish.sh")).output();
    Run::of("publish.sh", published.unwrap()).exits(0);
    for (address, port) in [
        (format!("{PUBLIC}:443"), "web"),
        ("198.19.0.10:3128".into(), "proxy"),
    ] {
        let added = site
            .lab()
            .add_server(address.parse().unwrap(), internet.port(port));
        site.runtime.block_on(added).unwrap();
    }
    let (sandbox, host) = site.claim();

    let certificate = "/usr/local/share/ca-certificates/test.crt";
    site.ok(&format!(
        "sandbox cp certificate.pem {sandbox}:{certificate}"
    ));
    site.ok(&format!("sandbox exec {sandbox} -- sh -c 'cat {certificate} >>/etc/ssl/certs/ca-certificates.crt; chmod 644 {certificate}'"));
    for (user, program, line) in FETCHES {
        let line = shlex::try_quote(line).unwrap();
        let options =
            format!("--user {user} --timeout 900 --env NODE_EXTRA_CA_CERTS={certificate}");
        (site.ok(&format!("sandbox exec {sandbox} {options} -- sh -c {line}")))
            .prints(&format!("hello from {program}"));
    }

    let attempts = std::fs::read_to_string(script("attempts.py")).unwrap();
    let attempts = shlex::try_quote(&attempts).unwrap();
    let from_both = |cases: &str| {
        [
            format!("sandbox exec {sandbox}"),
            format!("lab exec {host}"),
        ]
        .map(|place| {
            site.ok(&format!(
                "{place} -- python3 -c {attempts} {BALANCER} {cases}"
            ))
            .stdout
        })
    };
    for printed in from_both("allowed changing-name") {
        assert_eq!(printed, "allowed: reached\nchanging-name: reached\n");
    }
    internet.point_changing_name(PRIVATE);
    // The proxy uses an answer for five seconds.
    std::thread::sleep(std::time::Duration::from_secs(5));
    let served = site.read("requests");
    let refused = [&REFUSED[..], &[("changing-name", "private")]].concat();
    for printed in from_both(&Vec::from_iter(refused.iter().map(|it| it.0)).join(" ")) {
        assert_eq!(printed.lines().count(), refused.len(), "{printed}");
        for (line, (case, words)) in printed.lines().zip(&refused) {
            assert!(
                line.starts_with(&format!("{case}: failed")) && line.contains(words),
                "{printed}"
            );
        }
    }
    assert_eq!(site.read("requests"), served);
    site.ok("audit");

    internet.ship_logs();
    let activity = site.json(&format!("sandbox network {sandbox}"), 0);
    let mut outcomes =
        Vec::from_iter(items(&activity["destinations"]).map(|it| text(&it["outcome"])));
    outcomes.dedup();
    assert_eq!(
        outcomes,
        [
            "reached",
            "not_listed",
            "bare_address",
            "private_address",
            "name_mismatch"
        ]
    );
    assert_eq!(activity["unlisted"], json!(["other.example"]));

    // It was the list and the hosts' rules that stopped these two, and nothing else.
    let wider = settings(&format!(
        "allow_domains: [other.example], allow_cidrs: [{PUBLIC}/32]"
    ));
    site.configure(&format!("image: {{base: debian-12}}\n{wider}"));
    site.ok("apply --yes --no-install");
    eventually("the proxy has the new list", || {
        site.read("proxy.log").matches("names on the list").count() == 2
    });
    for printed in from_both("another-name round-the-proxy allowed") {
        assert!(
            printed.starts_with("another-name: reached\nround-the-proxy: reached\nallowed: failed"),
            "{printed}"
        );
    }
}
