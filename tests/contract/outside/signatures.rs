//! Signed statements against securesystemslib.

use crate::harness::tools::folder;
use crate::harness::{Run, Site, repository};

fn verify(site: &Site, arguments: &str) -> Run {
    let mut command = site.program(folder().join("validators/bin/python"));
    command.arg(repository().join("tests/reports/verify_envelope.py"));
    command.args(arguments.split(' '));
    Run::of("verify_envelope.py", command.output().unwrap())
}

/// The script itself changes bytes of each file, and fails if one of those copies is accepted.
#[test]
fn securesystemslib_verifies_each_kind_of_statement_and_refuses_it_with_one_byte_changed() {
    let site = Site::filled("pool: {warm: 1, max: 1}");
    let (sandbox, _) = site.claim();
    let generate = ["genpkey", "-algorithm", "ed25519", "-out", "own.key"];
    assert!(
        site.program("openssl")
            .args(generate)
            .status()
            .unwrap()
            .success()
    );
    for (name, option) in [("fleet", ""), ("own", "--sign-key own.key")] {
        site.write(
            &format!("{name}.pem"),
            site.ok(&format!("public-key {option}")).stdout,
        );
        site.ok(&format!("audit --save-evidence {name}.evidence {option}"));
        site.ok(&format!(
            "sandbox receipt {sandbox} --output {name}.receipt {option}"
        ));
        site.run(&format!(
            "report --since 2026-01-01 --output {name}.txt --signature {name}.report {option}"
        ))
        .exits(3);
        verify(
            &site,
            &format!("{name}.pem {name}.evidence {name}.receipt {name}.report"),
        )
        .exits(0);
    }
    site.run("check").exits(1);
    let bucket = format!("/{}-ev", crate::harness::behind::BUCKET);
    let stored = site
        .rest("GET", &format!("{bucket}?versions"), "")
        .one("Key");
    site.write(
        "fleet.check",
        site.rest("GET", &format!("{bucket}/{stored}"), "").0,
    );
    verify(&site, "fleet.pem fleet.check").exits(0);
    site.ok("verify fleet.check --key fleet.pem");
    verify(&site, "own.pem fleet.check").exits(1);
}
