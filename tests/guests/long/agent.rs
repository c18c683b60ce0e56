//! An agent's whole job, through the packed TypeScript client. sdk/test/agent is the agent, and this is the operator.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use crate::harness::schemathesis::{Target, UNLIMITED, needs_a_host, operations};
use crate::harness::tools;
use crate::harness::{Run, Site, repository};

const PREVIEWS: &str = "--preview-listen 127.0.0.1:0";
/// No other socket is bound to this address, so the port is still free when the second manager wants it.
const API: &str = "127.0.8.1:0";
/// A made-up path is seldom there to be read.
const REAL_PATHS: &str = r#"
[[operations]]
include-name = "GET /v1/sandboxes/{id}/file"
parameters = { "query.path" = "sum.txt" }
[[operations]]
include-name = ["GET /v1/sandboxes/{id}/files", "GET /v1/sandboxes/{id}/folder"]
parameters = { "query.path" = "mon projet" }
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
    assert_eq!(heard, ["0 done 5050", "restart", "schemathesis", "audit"]);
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
