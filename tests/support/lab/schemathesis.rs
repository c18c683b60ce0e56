//! Requests that schemathesis makes up from the OpenAPI document.

use std::collections::BTreeSet;

use serde_json::Value;

use super::tools;

use crate::harness::managers::Manager;
use crate::harness::{Run, Site, repository, text};

/// Limits that the generated requests cannot reach, so that none is spared by a 429.
pub const UNLIMITED: &str = "requests_per_minute: 1000000, failures_per_minute: 1000000";
/// Left out are the checks that need every valid request to succeed, whatever the sandbox's state, or a deleted one to vanish.
const CHECKS: &str = "not_a_server_error,status_code_conformance,content_type_conformance,\
    response_headers_conformance,response_schema_conformance,negative_data_rejection,\
    unsupported_method,ignored_auth";

pub struct Target<'a> {
    pub site: &'a Site,
    pub manager: &'a Manager<'a>,
    pub token: &'a str,
    pub sandbox: &'a str,
    pub job: &'a str,
}

impl Target<'_> {
    /// `settings` is more of schemathesis.toml.
    pub fn run(&self, options: &str, settings: &str) -> Run {
        let Self { sandbox, job, .. } = self;
        self.site.write(
            "schemathesis.toml",
            format!(
                "[parameters]\n\"path.id\" = \"{sandbox}\"\n\"path.job\" = \"{job}\"\n{settings}"
            ),
        );
        let line = format!(
            "run http://{}/openapi.json --checks {CHECKS} --seed 1 --generation-database none \
             --suppress-health-check all --max-redirects 0 --request-timeout 600 --no-shrink --no-color {options}",
            self.manager.address
        );
        let mut command = self
            .site
            .program(tools::folder().join("schemathesis/bin/st"));
        command.args(shlex::split(&line).unwrap());
        command.args(["--header", &format!("Authorization: Bearer {}", self.token)]);
        command.envs([
            ("NO_PROXY", "*"),
            ("no_proxy", "*"),
            ("PYTHONDONTWRITEBYTECODE", "1"),
        ]);
        command.env(
            "SCHEMATHESIS_HOOKS",
            repository().join("tests/tools/schemathesis_hooks.py"),
        );
        Run::of(&line, command.output().unwrap())
    }

    /// Passes, and shows that each operation got far enough to be answered with one of `statuses`.
    #[track_caller]
    pub fn fuzz(
        &self,
        operations: &BTreeSet<String>,
        options: &str,
        settings: &str,
        statuses: &[u64],
    ) {
        let before = self.manager.events("request").len();
        let chosen: String = operations
            .iter()
            .map(|it| format!(" --include-name '{it}'"))
            .collect();
        self.run(&format!("{options}{chosen}"), settings).exits(0);
        let requests = self.manager.events("request").split_off(before);
        eprintln!("schemathesis sent {} requests", requests.len());
        let reached: BTreeSet<_> = (requests.iter())
            .filter(|request| statuses.iter().any(|status| request["status"] == *status))
            .map(|request| text(&request["operation"]))
            .collect();
        // The manager logs input only when it is refused. schemathesis leaves the token out of some on purpose.
        let is_taken = |it: &str| {
            it.ends_with("/stdin")
                && requests
                    .iter()
                    .all(|request| request["operation"] != it || request["status"] == 401)
        };
        let missed = Vec::from_iter(operations.difference(&reached).filter(|it| !is_taken(it)));
        let answers = (requests.iter()).filter(|it| missed.contains(&&text(&it["operation"])));
        let answers = Vec::from_iter(answers.map(|it| format!("{} {}", it["status"], it["code"])));
        assert!(
            missed.is_empty(),
            "no {statuses:?} from {missed:?}, but {answers:?}"
        );
    }
}

/// The operations of the document that `wanted` picks, such as `GET /v1/sandboxes`.
pub fn operations(wanted: impl Fn(&str) -> bool) -> BTreeSet<String> {
    let document = std::fs::read(repository().join("docs/openapi.json")).unwrap();
    let document: Value = serde_json::from_slice(&document).unwrap();
    let mut all = BTreeSet::new();
    for (path, item) in document["paths"].as_object().unwrap() {
        let methods = item.as_object().unwrap().keys();
        all.extend(methods.map(|method| format!("{} {path}", method.to_uppercase())));
    }
    all.retain(|operation| wanted(operation));
    all
}

pub fn needs_a_host(operation: &str) -> bool {
    ["/exec", "/jobs", "/file", "/folder", "/audit"]
        .iter()
        .any(|part| operation.contains(part))
}
