//! Which credentials sign a command's requests. No profile here can assume a role, since the SDK would send that
//! request past the tests' endpoint.

use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode};
use onehost_core::audit::survey::Fingerprint;
use serde_json::json;

use crate::harness::{Run, Site};

const SESSION: &str = "arn:aws:iam::123456789012:user/admin";
const PROFILES: &str = "
[profile keys]
aws_access_key_id = of-the-profile
aws_secret_access_key = dummy
[profile login]
login_session = arn:aws:iam::123456789012:user/admin
[profile mfa]
role_arn = arn:aws:iam::123456789012:role/admin
source_profile = absent
mfa_serial = arn:aws:iam::123456789012:mfa/admin
";

/// Runs `line` against an endpoint that refuses everything, with keys in the environment unless `variables` empties
/// them. Returns the ids of the keys that signed its requests.
fn signers(site: &Site, line: &str, variables: &[(&str, &str)]) -> (Run, Vec<String>) {
    let keys = Arc::new(Mutex::new(Vec::new()));
    let seen = keys.clone();
    let refuse = async move |headers: HeaderMap| {
        let signature = headers["authorization"].to_str().unwrap();
        let key = signature.split(['=', '/']).nth(1).unwrap();
        seen.lock().unwrap().push(key.to_owned());
        let error = "<ErrorResponse><Error><Code>AccessDenied</Code></Error></ErrorResponse>";
        (StatusCode::FORBIDDEN, error)
    };
    let listener = site
        .runtime
        .block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))
        .unwrap();
    let mut command = site.command(line);
    command.env(
        "AWS_ENDPOINT_URL",
        format!("http://{}", listener.local_addr().unwrap()),
    );
    site.runtime
        .spawn(async { axum::serve(listener, axum::Router::new().fallback(refuse)).await });
    command.env("AWS_CONFIG_FILE", site.write("aws-config", PROFILES));
    command.env("AWS_LOGIN_CACHE_DIRECTORY", site.dir().join("login"));
    for (name, value) in variables {
        match *value {
            "" => command.env_remove(name),
            _ => command.env(name, value),
        };
    }
    let run = Run::of(line, command.output().unwrap());
    (run, keys.lock().unwrap().clone())
}

#[test]
fn a_profile_is_chosen_as_the_aws_cli_chooses_it() {
    let site = Site::offline();
    let no_keys = ("AWS_ACCESS_KEY_ID", "");
    for (options, variables, key) in [
        ("", &[][..], "dummy"),
        ("--profile keys", &[], "of-the-profile"),
        (
            "--profile keys",
            &[("AWS_PROFILE", "absent")],
            "of-the-profile",
        ),
        ("", &[("AWS_PROFILE", "keys")], "dummy"),
        ("", &[("AWS_PROFILE", "keys"), no_keys], "of-the-profile"),
        (
            "",
            &[("AWS_DEFAULT_PROFILE", "keys"), no_keys],
            "of-the-profile",
        ),
    ] {
        let (run, keys) = signers(&site, &format!("{options} apply --yes"), variables);
        assert_eq!(keys, [key], "{variables:?}: {run:?}");
    }
}

#[test]
fn a_profile_that_cannot_be_used_sends_nothing_and_says_why() {
    let site = Site::offline();
    for (options, variables, cause) in [
        (
            "--profile absent",
            &[][..],
            "there is no AWS profile called \"absent\"",
        ),
        (
            "",
            &[("AWS_PROFILE", "absent")],
            "there is no AWS profile called \"absent\"",
        ),
        ("--profile mfa", &[], "needs an MFA code"),
        ("--profile login", &[], "aws login"),
    ] {
        let (run, keys) = signers(&site, &format!("{options} apply --yes"), variables);
        run.exits(4).says(cause);
        assert_eq!(keys, [""; 0]);
    }
}

#[test]
fn a_profile_from_aws_login_works() {
    let site = Site::offline();
    let token = json!({
        "accessToken": {
            "accessKeyId": "of-the-login",
            "secretAccessKey": "dummy",
            "sessionToken": "dummy",
            "accountId": "123456789012",
            // So that it is never refreshed.
            "expiresAt": "2999-01-01T00:00:00Z",
        },
        "tokenType": "aws_sigv4",
        "refreshToken": "dummy",
        "idToken": "dummy",
        "clientId": "dummy",
        "dpopKey": "dummy",
    });
    site.write(
        &format!("login/{}.json", Fingerprint::of(SESSION).sha256),
        token.to_string(),
    );
    let (run, keys) = signers(&site, "--profile login apply --yes", &[]);
    assert_eq!(keys, ["of-the-login"], "{run:?}");
}
