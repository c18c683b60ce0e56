use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use onehost_lab::{Error, Lab};

use crate::client::{Aws, http, options, up};

/// The processes that write to the lab's log, which all of its own do.
fn processes(dir: &Path) -> Vec<String> {
    let log = dir
        .canonicalize()
        .unwrap()
        .join("lab-state/onehost-lab.log");
    let all = fs::read_dir("/proc").unwrap().flatten();
    all.filter(|it| fs::read_link(it.path().join("fd/2")).is_ok_and(|it| it == log))
        .map(|it| it.file_name().into_string().unwrap())
        .collect()
}

async fn until(what: &str, condition: impl Fn() -> bool) {
    for _ in 0..3000 {
        if condition() {
            return;
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    panic!("gave up waiting until {what}");
}

#[tokio::test]
async fn a_folder_holds_one_lab_which_leaves_nothing_running_and_takes_no_file() {
    let root = tempfile::tempdir().unwrap();
    let dir = root.path().join("long, ".repeat(30));
    fs::create_dir_all(dir.join("disks")).unwrap();
    let theirs = dir.join("disks/calls.jsonl");
    File::create(&theirs).unwrap();
    assert!(matches!(Lab::open(&dir), Err(Error::NotUp(_))));

    let lab = up(&options(&dir)).await.unwrap();
    assert!(matches!(up(&options(&dir)).await, Err(Error::AlreadyUp(_))));
    assert_eq!(Lab::open(&dir).unwrap().endpoint(), lab.endpoint());
    assert!(processes(&dir).len() >= 2);

    lab.down().await.unwrap();
    assert_eq!(processes(&dir), [""; 0]);
    assert!(matches!(Lab::open(&dir), Err(Error::NotUp(_))));
    assert!(theirs.exists());
}

#[tokio::test]
async fn a_folder_with_the_labs_name_but_other_files_is_left_alone() {
    let dir = tempfile::tempdir().unwrap();
    fs::create_dir_all(dir.path().join("lab-state/disks")).unwrap();
    let refused = up(&options(dir.path())).await;
    assert!(matches!(refused, Err(Error::ForeignFolder(_))));
    assert!(dir.path().join("lab-state/disks").exists());
}

#[tokio::test]
async fn a_server_that_fails_is_reported_with_its_output() {
    let dir = tempfile::tempdir().unwrap();
    let mut server = Command::new("cat");
    server.arg("/no/such/file");
    let error = onehost_lab::up(&options(dir.path()), server).await;
    assert!(error.unwrap_err().to_string().contains("/no/such/file"));
}

#[tokio::test]
async fn a_server_killed_while_starting_takes_moto_with_it() {
    let dir = tempfile::tempdir().unwrap();
    let options = options(dir.path());
    // Dropping the future kills the server with SIGKILL.
    tokio::select! {
        biased;
        () = until("moto is started", || processes(dir.path()).len() >= 3) => {}
        _ = up(&options) => panic!("the lab was ready before moto had started"),
    }
    until("all is gone", || processes(dir.path()).is_empty()).await;
}

#[tokio::test]
async fn the_lab_goes_down_with_the_process_that_it_was_told_of() {
    let dir = tempfile::tempdir().unwrap();
    let mut owner = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
    let mut options = options(dir.path());
    options.exit_with = Some(owner.id());
    up(&options).await.unwrap();

    // Not yet waited for: a zombie counts as gone.
    owner.kill().unwrap();
    until("all is gone", || processes(dir.path()).is_empty()).await;
    owner.wait().unwrap();
}

#[tokio::test]
async fn a_signal_takes_the_lab_down_in_good_order() {
    let dir = tempfile::tempdir().unwrap();
    up(&options(dir.path())).await.unwrap();
    let is_server = |pid: &String| {
        let program = fs::read_link(format!("/proc/{pid}/exe"));
        program.is_ok_and(|it| it.ends_with("onehost-lab-server"))
    };
    let server = processes(dir.path()).into_iter().find(is_server).unwrap();
    kill(Pid::from_raw(server.parse().unwrap()), Signal::SIGTERM).unwrap();

    until("all is gone", || processes(dir.path()).is_empty()).await;
    assert!(!dir.path().join("lab-state/address.json").exists());
}

#[tokio::test]
async fn control_routes_need_the_token() {
    let lab = Aws::shared().await.0;
    for route in ["exec", "faults", "down"] {
        let request = http().post(format!("{}/_lab/{route}", lab.endpoint()));
        let reply = request.bearer_auth("wrong").send().await.unwrap();
        assert_eq!(reply.status(), 401);
    }
}

#[tokio::test]
async fn the_environment_leads_only_to_the_lab() {
    let lab = Aws::shared().await.0;
    let environment = lab.env();
    for (name, value) in [
        ("AWS_ENDPOINT_URL", Some(lab.endpoint())),
        ("AWS_EC2_METADATA_DISABLED", Some("true")),
        ("AWS_SHARED_CREDENTIALS_FILE", Some("/dev/null")),
        ("AWS_ENDPOINT_URL_EC2", None),
        ("AWS_PROFILE", None),
    ] {
        let variable = (name.to_owned(), value.map(str::to_owned));
        assert!(environment.contains(&variable), "{name}");
    }
}
