//! The outside tools, run with none of the user's settings and no reason to go online.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::harness::{Run, Site, repository};

pub fn folder() -> &'static Path {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let script = "tests/tools/install";
        let output = Command::new(repository().join(script)).output().unwrap();
        Run::of(script, output).exits(0).stdout.trim_end().into()
    });
    &FOLDER
}

impl Site {
    /// The first word of `line` is `actionlint`, `cfn-lint`, `checkov` or `tofu`.
    pub fn tool(&self, line: &str) -> Run {
        let words = shlex::split(line).unwrap();
        let name = &words[0];
        let mut command = self.program(folder().join(name).join("bin").join(name));
        for (variable, _) in std::env::vars() {
            let prefixes = ["TF_", "TOFU_", "OTEL_", "CKV_", "BC_", "PRISMA_", "XDG_"];
            if prefixes.iter().any(|prefix| variable.starts_with(prefix)) {
                command.env_remove(variable);
            }
        }
        // The provider reads a bucket's tags from a host name that starts with the account's id. As a
        // proxy, the lab gets that request, and any other that is not for loopback, with no lookup.
        if let Some((_, Some(lab))) = command
            .get_envs()
            .find(|(name, _)| *name == "AWS_ENDPOINT_URL")
        {
            let lab = lab.to_owned();
            for name in ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"] {
                command.env(name, &lab);
            }
            command.envs([("NO_PROXY", "127.0.0.1"), ("no_proxy", "127.0.0.1")]);
        }
        command.args(&words[1..]).env("HOME", self.dir()).envs([
            ("CHECKPOINT_DISABLE", "1"),
            ("CKV_SKIP_PACKAGE_UPDATE_CHECK", "true"),
            ("TF_INPUT", "0"),
            ("TF_CLI_ARGS", "-no-color"),
        ]);
        Run::of(line, command.output().unwrap())
    }

    pub fn tofu(&self, line: &str) -> Run {
        self.tool(&format!("tofu -chdir=out/terraform {line}"))
    }

    /// Writes the exports for these settings into `out`.
    pub fn export(&self, settings: &str) {
        self.configure(settings);
        self.ok("generate --out out");
    }

    pub fn tofu_init(&self) {
        let plugins = folder().join("tofu/plugins");
        let plugins = shlex::try_quote(plugins.to_str().unwrap()).unwrap();
        self.tofu(&format!("init -plugin-dir={plugins}")).exits(0);
    }
}
