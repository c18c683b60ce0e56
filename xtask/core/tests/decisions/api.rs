//! The settings of the API, its tokens, and preview URLs.

use jiff::Timestamp;
use onehost_core::model::ids::RequestId;
use onehost_core::model::ledger::{Bearer, PreviewGateway};
use onehost_core::provision::parse_config;
use onehost_core::sandbox::preview::{Origin, UrlToken};

const SANDBOX: &str = "sb-0123456789abcdef0123";

#[test]
fn a_quota_is_read_by_owner_and_a_bad_limit_names_its_key() {
    let parse = |api: &str| {
        parse_config(&format!(
            "version: 1\nname: demo\nregion: us-east-1\napi: {api}\n"
        ))
    };
    let api = parse("{quota: 2, quotas: {007: 0, ci@example.com: 50}}")
        .unwrap()
        .api;
    let quotas = ["007", "ci@example.com", "other"].map(|it| api.quota_of(&it.parse().unwrap()));
    assert_eq!(quotas, [0, 50, 2]);
    for (api, cause) in [
        ("{quotas: {Red: 1}}", "an owner's name"),
        ("{quotas: {red: many}}", "api.quotas.red: \"many\""),
        ("{quotas: {red: 2401}}", "api.quotas.red"),
        ("{requests_per_minute: 0}", "api.requests_per_minute"),
        ("{upload_mib: 1025}", "api.upload_mib"),
    ] {
        let problem = parse(api).unwrap_err().to_string();
        assert!(problem.contains(cause), "{problem}");
    }
}

#[test]
fn a_scoped_request_id_is_always_one_that_the_ledger_can_read_back() {
    let longest: RequestId = "~".repeat(128).parse().unwrap();
    let scoped = longest.scoped_to(&"a".repeat(64).parse().unwrap());
    assert_eq!(scoped.as_str().parse(), Ok(scoped.clone()));
}

/// Tokens and URLs that are out there must keep working. The digests are from sha256sum and openssl.
#[test]
fn what_the_ledger_keeps_of_a_token_and_a_url_stays_the_same() {
    let bearer = Bearer::from_random([1 << 64, 2, 3]);
    assert_eq!(
        bearer.reveal(),
        format!("onehost_tk-0000000000000001_{:032x}{:032x}", 2, 3)
    );
    assert_eq!(
        bearer.hash(),
        "5a787df963b17572deb4cee8e9048022b12cf0a2be3d86aedff6123d15d1cf49"
    );

    let origin = Origin {
        sandbox: SANDBOX.parse().unwrap(),
        port: 3000,
    };
    let pass = UrlToken::new(Timestamp::constant(1_800_000_000, 5), 7);
    assert_eq!(
        pass.sign(&origin),
        "5640682882772298fa2c8ac29b18c5f1bb186528bb903c6b5abd309dd9e6d628"
    );
    assert_eq!(
        origin.url(
            "example.com",
            PreviewGateway {
                https: true,
                port: 443
            },
            &pass
        ),
        format!(
            "https://3000-{SANDBOX}.example.com/?onehost_preview=1800000000.{:032x}",
            7
        )
    );
}

#[test]
fn an_origin_has_one_spelling_but_for_letter_case_and_the_listeners_port() {
    let of = |host: &str| Origin::of(&host.replace('%', SANDBOX), "example.com").map(|it| it.port);
    assert_eq!(
        ["80-%.example.com", "80-%.EXAMPLE.com:8443"].map(of),
        [Some(80); 2]
    );
    for host in [
        "080-%.example.com",
        "+80-%.example.com",
        "80-%.example.com.other.example",
        "80-%.a.example.com",
        "80-%.example.com:1@other.example",
        "%.example.com",
        "example.com",
        "",
    ] {
        assert_eq!(of(host), None, "{host}");
    }
}
