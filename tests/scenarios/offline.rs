//! Commands that need no account.

use std::fs;
use std::process::Command;

use crate::harness::{FLEET, Site, repository};

#[test]
fn init_writes_a_file_that_loads_and_never_overwrites_one() {
    let site = Site::offline();
    site.run("init").exits(2).says("already exists");
    assert!(site.read("fleet.yaml").starts_with(FLEET));

    site.ok("--config new.yaml init --name null --region eu-west-1");
    site.write("least.yaml", "version: 1\nname: 'null'\nregion: eu-west-1");
    let written = site.json("config show --config new.yaml", 0);
    assert_eq!(written["config"]["name"], "null");
    assert_eq!(
        written,
        site.json("config show --config least.yaml", 0),
        "init spells out the defaults"
    );
}

#[test]
fn a_mistake_gets_its_line_its_cause_and_a_hint() {
    let site = Site::offline();
    site.configure("network:\n  zones: 2\n  egres: none");
    let run = site.run("plan").exits(2);
    let expected = "error: fleet.yaml:6: network.egres: unknown key `egres`\n    6 |   egres: none\nhint: did you mean `egress`?\n";
    assert_eq!((run.stdout.as_str(), run.stderr.as_str()), ("", expected));

    site.run("--config absent.yaml plan")
        .exits(2)
        .says("cannot read absent.yaml");
    site.run("--config /dev/zero plan")
        .exits(2)
        .says("larger than 1 MiB");
    site.run("--config fleet.yaml plan --fleet demo")
        .exits(2)
        .says("both name a fleet");
    site.configure("");
    site.run("plan --region eu-west-1")
        .exits(2)
        .says("fleet.yaml says us-east-1");
}

#[test]
fn generate_gives_the_same_bytes_and_check_finds_stale_files() {
    let site = Site::offline();
    site.ok("generate --out a");
    site.ok("generate --out b");
    let mut diff = Command::new("diff");
    diff.current_dir(site.dir()).args(["-r", "a", "b"]);
    assert!(diff.status().unwrap().success());
    let template: serde_json::Value =
        serde_json::from_str(&site.read("a/resources/launch-template/host.json")).unwrap();
    assert_eq!(
        (
            &template["metadata"]["tokens"],
            &template["metadata"]["hop_limit"]
        ),
        (&"required".into(), &1.into())
    );
    site.ok("generate --out a --check");

    site.write("a/ami/bake.sh", "edited");
    site.run("generate --out a --check")
        .exits(1)
        .prints("stale: ami/bake.sh");
    assert_eq!(site.read("a/ami/bake.sh"), "edited");

    site.configure("network: {egress: internet}");
    site.run("generate --out b --check")
        .exits(1)
        .prints("stale: resources/dns-rule-group/resolver.json");
    site.ok("generate --out b");
    assert!(!site.dir().join("b/resources/dns-rule-group").exists());
    site.ok("generate --out b --check");
    site.run("generate --out nowhere --check").exits(1);
}

#[test]
fn generate_replaces_and_removes_only_what_it_wrote() {
    let site = Site::offline();
    site.write("README.md", "mine");
    site.run("generate --out .")
        .exits(2)
        .says("did not write it");
    assert_eq!(site.read("README.md"), "mine");

    site.ok("generate --out out");
    site.write("out/notes.txt", "mine");
    site.write(
        "out/.onehost-generated",
        site.read("out/.onehost-generated") + "../README.md\n",
    );
    site.ok("generate --out out");
    assert_eq!(
        site.read("out/notes.txt") + &site.read("README.md"),
        "minemine"
    );
}

#[test]
fn the_generated_docs_are_current() {
    let site = Site::offline();
    for (command, file) in [
        ("config reference", "docs/reference/config.md"),
        ("config schema", "docs/fleet.schema.json"),
        ("openapi", "docs/openapi.json"),
    ] {
        let committed = fs::read_to_string(repository().join(file)).unwrap();
        assert!(
            site.ok(command).stdout == committed,
            "run `cargo xtask {command} > {file}`"
        );
    }
}

#[test]
fn init_takes_the_region_from_the_environment() {
    let site = Site::offline();
    let init = site
        .command("init --config new.yaml")
        .env("AWS_REGION", "eu-west-1");
    init.run().exits(0).prints("in eu-west-1");
}

#[test]
fn an_empty_section_is_its_defaults_and_a_list_is_no_section() {
    let site = Site::offline();
    let defaults = site.json("config show", 0);
    site.configure("api:\npool:");
    assert_eq!(site.json("config show", 0), defaults);
    site.configure("blast_radius: [99]");
    site.run("config show").exits(2).says("must be a map");
    site.configure("");
    assert!(!site.ok("config reference").stdout.contains("`&lt;"));
}

#[test]
fn the_bootstrap_stacks_role_has_the_fleets_own_tags() {
    let site = Site::offline();
    site.configure("tags: {team: blue}");
    site.ok("generate --out out");
    let stack: serde_json::Value =
        serde_json::from_str(&site.read("out/access/bootstrap.json")).unwrap();
    let mut resources = stack["Resources"].as_object().unwrap().values();
    let role = resources.find(|it| it["Type"] == "AWS::IAM::Role").unwrap();
    assert_eq!(
        role["Properties"]["Tags"],
        serde_json::json!([{ "Key": "team", "Value": "blue" }])
    );
}
