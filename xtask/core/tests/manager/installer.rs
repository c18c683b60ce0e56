//! The document's parameters, and its programs against a systemd that fails on request.

use onehost_core::provision::manager::document;
use regex_lite::Regex;

use crate::config;

#[test]
fn no_parameter_can_leave_its_quotes() {
    let document = document(&config("enabled: true"));
    let script = document["mainSteps"][0]["inputs"]["runCommand"].to_string();
    let parameters = document["parameters"].as_object().unwrap();
    assert_eq!(script.matches("{{").count(), parameters.len());
    let link =
        "https://b.s3.eu-west-1.amazonaws.com/manager/k.gz?x-id=GetObject&X-Amz-Credential=A%2F1";
    for (name, declaration) in parameters {
        assert!(script.contains(&format!(" '{{{{ {name} }}}}'")), "{name}");
        let pattern = Regex::new(declaration["allowedPattern"].as_str().unwrap()).unwrap();
        let samples = ["a".repeat(32), "a".repeat(64), link.into()];
        let good = samples.iter().find(|it| pattern.is_match(it)).unwrap();
        for bad in ["'", "\n", "{{ssm:x}}", " ", "$(id)"] {
            assert!(!pattern.is_match(&format!("{good}{bad}")), "{name} {bad:?}");
            assert!(!pattern.is_match(&format!("{bad}{good}")), "{name} {bad:?}");
        }
    }
}

#[test]
fn the_installer_and_the_watcher_keep_a_manager_running() {
    crate::python::unittest("../../templates/manager", &["tests/manager/installer.py"]);
}
