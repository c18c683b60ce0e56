//! The Python client's wheel, in an empty environment, under Inspect's and deepagents' own test suites.

use std::ffi::OsStr;

use crate::harness::schemathesis::UNLIMITED;
use crate::harness::{Run, Site, repository, tools};

#[test]
#[ignore = "needs guests"]
fn the_wheel_passes_the_suites_of_inspect_and_deepagents() {
    let site = Site::on_guests(&format!(
        "pool: {{warm: 2, max: 2}}\nmanager: {{enabled: true}}\napi: {{{UNLIMITED}}}"
    ));
    let (source, tools) = (
        repository().join("sdk/python"),
        tools::folder().join("agents"),
    );
    let run = |program: &dyn AsRef<OsStr>, line: &str| {
        let mut command = std::process::Command::new(program);
        let command = command
            .current_dir(site.dir())
            .args(shlex::split(line).unwrap());
        Run::of(line, command.output().unwrap()).exits(0)
    };
    let mut build = site.program(tools.join("bin/hatchling"));
    build
        .current_dir(&source)
        .args(["build", "-t", "wheel", "-d"])
        .arg(site.dir());
    Run::of("hatchling", build.output().unwrap()).exits(0);
    let mut built = std::fs::read_dir(site.dir())
        .unwrap()
        .map(|it| it.unwrap().path());
    let wheel = built
        .find(|it| it.extension() == Some("whl".as_ref()))
        .unwrap();
    run(&"python3", "-m venv empty");
    let pins = std::fs::read_to_string(tools.join("pins")).unwrap();
    let install = format!(
        "install --quiet '{}[inspect,deepagents]' {pins}",
        wheel.display()
    );
    run(&site.dir().join("empty/bin/pip"), &install);

    site.ok("pool run --once");
    let (token, manager) = (site.token_of("evals"), site.manager("manager"));
    let sandbox = site.ok("sandbox create --owner evals").stdout;
    for (file, count) in [
        ("eval", 1),
        ("inspect_suite", 50),
        ("deepagents_suite", 86),
        ("work", 4),
    ] {
        let mut pytest = site.program(site.dir().join("empty/bin/pytest"));
        (pytest.args(["--quiet", "-p", "no:cacheprovider"]))
            .arg(source.join(format!("tests/guest/test_{file}.py")))
            .env("ONEHOST_URL", format!("http://{}", manager.address))
            .env("XDG_DATA_HOME", site.dir())
            .envs([
                ("ONEHOST_TOKEN", &*token),
                ("SANDBOX", sandbox.trim()),
                ("PYTHONDONTWRITEBYTECODE", "1"),
            ]);
        Run::of(file, pytest.output().unwrap())
            .exits(0)
            .prints(&format!("\n{count} passed"));
    }
    assert!(manager.events("link_down").is_empty());
}
