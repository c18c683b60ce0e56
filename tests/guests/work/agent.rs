//! An agent's whole job, through the packed TypeScript client. sdk/test/agent is the agent, and this is the operator.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use crate::harness::managers::Manager;
use crate::harness::schemathesis::{Target, UNLIMITED, needs_a_host, operations};
use crate::harness::tools;
use crate::harness::{Run, Site, action, repository, text};

const PREVIEWS: &str = "--preview-listen 127.0.0.1:0";
/// No other socket is bound to this address, so the port is still free when the second manager wants it.
const API: &str = "127.0.8.1:0";
/// A made-up path is seldom there to be read, or free to be written.
const REAL_PATHS: &str = r#"
[[operations]]
include-name = "GET /v1/sandboxes/{id}/file"
parameters = { "query.path" = "sum.txt" }
[[operations]]
include-name = ["GET /v1/sandboxes/{id}/files", "GET /v1/sandboxes/{id}/folder"]
parameters = { "query.path" = "mon projet" }
[[operations]]
include-name = "PUT /v1/sandboxes/{id}/folder"
parameters = { "query.path" = "fuzzed" }
[[operations]]
include-name = "PUT /v1/sandboxes/{id}/jobs/{job}/stdin"
parameters = { "query.offset" = 0 }
"#;

/// It is killed when it is dropped, and its browser ends with it.
struct Agent(Child);

impl Drop for Agent {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
#[ignore = "needs guests"]
fn an_agent_finishes_its_job() {
    let build = with_node_20(Command::new(repository().join("sdk/check")))
        .arg("--build")
        .output();
    Run::of("sdk/check --build", build.unwrap()).exits(0);

    let site = Site::on_guests(&format!(
        "pool: {{warm: 1, max: 1}}\nmanager: {{enabled: true}}\npreviews: {{ports: [18300]}}\napi: {{{UNLIMITED}}}"
    ));
    site.ok("pool run --once");
    let (token, strangers) = (site.token_of("agent"), site.token_of("stranger"));
    let mut manager = site.manager_at("first", API, PREVIEWS);

    let empty = tempfile::tempdir().unwrap();
    let mut node = with_node_20(site.program("node"));
    node.arg(repository().join("sdk/build/test/agent/main.js"))
        .current_dir(&empty)
        .env("ONEHOST_URL", format!("http://{}", manager.address))
        .envs([("ONEHOST_TOKEN", &token), ("STRANGERS_TOKEN", &strangers)]);
    let mut agent = Agent(
        node.stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap(),
    );

    let mut heard = Vec::new();
    for line in BufReader::new(agent.0.stdout.take().unwrap()).lines() {
        let line = line.unwrap();
        let Some(request) = line.strip_prefix("? ") else {
            heard.push(line);
            continue;
        };
        let words: Vec<_> = request.split(' ').collect();
        match words[..] {
            ["restart"] => {
                let address = manager.address.clone();
                drop(manager);
                manager = site.manager_at("second", &address, PREVIEWS);
            }
            ["schemathesis", sandbox, job] => {
                let target = Target {
                    site: &site,
                    manager: &manager,
                    token: &token,
                    sandbox,
                    job,
                };
                let few = "--phases fuzzing --mode positive --max-examples 4";
                // First, since the same seed goes on to write the same paths.
                let reads = operations(|it| it.starts_with("GET /v1/sandboxes/{id}/f"));
                target.fuzz(&reads, few, "", &[404]);
                target.fuzz(&operations(needs_a_host), few, REAL_PATHS, &[200, 201, 204]);
            }
            ["cli", sandbox] => {
                the_command_line_needs_only_a_token(&site, &manager, &token, sandbox)
            }
            ["audit"] => assert_eq!(site.json("audit", 0)["verdict"], "pass"),
            _ => panic!("the agent asked for {request}"),
        }
        heard.push(words[0].to_owned());
        writeln!(agent.0.stdin.as_ref().unwrap(), "done").unwrap();
    }
    assert!(
        agent.0.wait().unwrap().success(),
        "the agent failed after {heard:?}; its error is above"
    );
    assert_eq!(
        heard,
        ["0 done 5050", "restart", "cli", "schemathesis", "audit"]
    );
}

fn the_command_line_needs_only_a_token(site: &Site, manager: &Manager, token: &str, sandbox: &str) {
    let elsewhere = tempfile::tempdir().unwrap();
    let finish = |line: &str, mut command: Command| {
        let url = format!("http://{}", manager.address);
        command
            .current_dir(&elsewhere)
            .env_remove("AWS_ACCESS_KEY_ID");
        Run::of(
            line,
            command
                .envs([("ONEHOST_URL", &*url), ("ONEHOST_TOKEN", token)])
                .output()
                .unwrap(),
        )
    };
    let run = |line: &str| {
        let mut command = site.command(&format!("sandbox {}", line.replace("ID", sandbox)));
        command.stdin(std::fs::File::open(site.write("input", "print(6 * 7)")).unwrap());
        finish(line, command)
    };
    let calls = site.calls_during(|| {
        run("list").exits(0).prints(sandbox);
        assert_eq!(run("exec ID -i -- python -").exits(0).stdout, "42\n");
        run("cp -u user - ID:typed").exits(0);
        assert_eq!(run("cp ID:typed -").exits(0).stdout, "print(6 * 7)");
        run("cp ID:/tmp -").exits(2).says("it is a folder");
        let mut typist = site.program("python3");
        typist.arg(repository().join("tests/guests/scripts/terminal.py"));
        typist.args([
            env!("CARGO_BIN_EXE_onehost"),
            "sandbox",
            "shell",
            "--user=user",
            sandbox,
        ]);
        finish("terminal.py", typist).exits(0);
    });
    let is_a_task = |call: &serde_json::Value| {
        action(call) == "ssm:SendCommand" && call["params"].to_string().contains("-exec")
    };
    assert!(!calls.iter().any(is_a_task));

    // Systemd brings the agent back, with the certificates that it had.
    let host = text(&run("show ID --format json").json()["instance_id"]);
    site.ok(&format!(
        "lab exec {host} -- pkill -KILL -f onehost-agent/.*/agent.py"
    ));
    assert_eq!(run("exec ID -- cat typed").exits(0).stdout, "print(6 * 7)");
}

/// The oldest that the client supports.
fn with_node_20(mut command: Command) -> Command {
    let rest = std::env::var("PATH").unwrap();
    let node = tools::folder().join("node/bin");
    command
        .env("PATH", format!("{}:{rest}", node.display()))
        .env_remove("FORCE_COLOR");
    command
}
