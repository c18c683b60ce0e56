//! `demo`: a fleet's whole life in the lab. Every step runs this program as a user would, and the
//! tour stops if a step does not show what it claims to.

use onehost_lab::{Hosts, Lab};

use super::lab::{self, HostKind};
use super::tour::{DESTROY, Narration, Tour};
use crate::context::Context;
use crate::exit::{CommandResult, Exit, Failure};

const INTRUDER: [&str; 10] = [
    "docker",
    "run",
    "-d",
    "--name",
    "intruder",
    "-v",
    "/etc:/host-etc",
    "onehost-sandbox",
    "sleep",
    "infinity",
];

#[derive(clap::Args)]
pub(crate) struct Args {
    #[arg(long, value_enum, ignore_case = true, default_value_t = HostKind::Vm)]
    hosts: HostKind,
    /// Install the Debian packages that are missing
    #[arg(long)]
    install: bool,
    /// Run guests on KVM
    #[arg(long)]
    accelerate: bool,
}

pub(crate) async fn run(context: &Context, args: Args) -> CommandResult {
    let hosts = args.hosts.into();
    lab::ensure_requirements(hosts, args.install).await?;
    // Guests' disks are too large for a /tmp that is kept in memory.
    let cache = onehost_lab::cache_dir();
    let folder = std::fs::create_dir_all(&cache)
        .and_then(|()| tempfile::Builder::new().prefix("demo-").tempdir_in(&cache));
    let folder = folder.map_err(|error| Failure::io("make a folder in", &cache, &error))?;
    let dir = std::path::absolute(folder.path())
        .map_err(|error| Failure::io("find", folder.path(), &error))?;
    let config = dir.join("fleet.yaml");
    std::fs::write(&config, onehost_core::model::assets::template("demo.yaml"))
        .map_err(|error| Failure::io("write", &config, &error))?;

    // The working folder changes, so a relative cache folder would move.
    let folders = [
        ("ONEHOST_LAB_DIR", Some(&*dir)),
        ("ONEHOST_CACHE_DIR", dir.parent()),
    ];
    let mut tour = Tour::new(context, dir.clone(), Narration::Stdout)?;
    tour.environment.extend(
        folders.map(|(name, path)| (name.into(), path.map(|it| it.to_string_lossy().into()))),
    );
    let result = tokio::select! {
        biased;
        () = context.interruption() => Err(Failure::failed("interrupted")),
        result = run_steps(&mut tour, hosts, args.accelerate) => result,
    };
    let took = tour.elapsed();
    // It kills the command that was cut off.
    drop(tour);
    if let Ok(lab) = Lab::open(&dir) {
        lab.down().await?;
    }
    result.map_err(|mut failure| {
        failure.cause.insert_str(0, "the tour stopped: ");
        failure
    })?;
    context.terminal.out(format!(
        "\nThe tour took {took}, and the lab is down. {}\n",
        lab::notice(hosts)
    ))?;
    Ok(Exit::SUCCESS)
}

async fn run_steps(tour: &mut Tour<'_>, hosts: Hosts, accelerate: bool) -> Result<(), Failure> {
    start_lab(tour, hosts, accelerate).await?;

    tour.heading("Apply the fleet: network, roles, launch templates, documents and ledger")?;
    tour.show(&["apply", "--yes", "--no-install"]).await?;
    let proxy = tour.start(&["--fleet", "demo", "lab", "proxy"])?;

    tour.heading("Bake the host image, and audit it before it is imaged")?;
    tour.show(&["image", "build", "--promote", "--reuse"])
        .await?;

    tour.heading("Fill the pool. A host is ready only once it has passed the audit")?;
    tour.show(&["pool", "run", "--once"]).await?;

    tour.heading("Claim two sandboxes, and ask each for its kernel's boot id. Containers on one host would share it")?;
    let [first, second] = tour.claim_two().await?;

    tour.heading("Run a command in one, and try to reach a domain that fleet.yaml does not allow")?;
    tour.run_a_command(&first).await?;
    let fetch = ["curl", "-sS", "http://elsewhere.example/"];
    let refusal = tour.exec(&first, &fetch).await?;
    tour.expect(
        refusal.contains("elsewhere.example is not in network.allow_domains"),
        "the egress proxy refused it",
    )?;
    drop(proxy);

    tour.heading("Audit the fleet")?;
    tour.show(&["audit"]).await?;

    tour.heading("Get a signed receipt for one sandbox, and verify it. That needs no AWS account")?;
    tour.save(&["sandbox", "receipt", &first], "receipt.json")
        .await?;
    tour.save(&["public-key"], "key.pem").await?;
    tour.show(&["verify", "receipt.json", "--key", "key.pem"])
        .await?;

    tour.heading(
        "As root on one host, start a second container that can write to the host's /etc",
    )?;
    let host = tour.json(&["sandbox", "show", &second]).await?["instance_id"]
        .as_str()
        .unwrap_or_default()
        .to_owned();
    tour.show(&[["lab", "exec", &host, "--"].as_slice(), &INTRUDER].concat())
        .await?;
    let report = tour.show_expecting(&["audit"], Exit::VIOLATION).await?;
    let about_host = report
        .split("\n\n")
        .find(|part| part.contains(&host))
        .unwrap_or_default();
    let named = about_host.lines().any(|line| {
        ["FAIL", "intruder", "/host-etc"]
            .iter()
            .all(|word| line.contains(word))
    });
    tour.expect(
        named,
        "the audit fails, and names the host, the container and the path",
    )?;

    tour.heading("Delete that sandbox. Its host is terminated, and the pool launches fresh ones")?;
    tour.show(&["sandbox", "delete", &second]).await?;
    tour.show(&["pool", "run", "--once"]).await?;
    let gone = tour.json(&["sandbox", "show", &second]).await?["instance_state"] == "terminated";
    let pool = tour.json(&["pool", "status"]).await?;
    let hosts = pool["hosts"].as_array();
    let replaced = pool["counts"]["ready"] == pool["warm"]
        && hosts.is_some_and(|all| all.iter().all(|it| it["instance_id"] != host.as_str()));
    tour.expect(
        gone && replaced,
        &format!("{host} is terminated and replaced"),
    )?;

    tour.heading("Destroy the fleet")?;
    tour.show(DESTROY).await.map(drop)
}

async fn start_lab(tour: &mut Tour<'_>, hosts: Hosts, accelerate: bool) -> Result<(), Failure> {
    tour.heading(&format!("Start the lab. {}", lab::notice(hosts)))?;
    let this_process = std::process::id().to_string();
    let mut up = vec!["lab", "up", "--exit-with", &this_process, "--hosts"];
    up.extend(if hosts == Hosts::Vm {
        ["vm", "--keep-images"].as_slice()
    } else {
        &["replay"]
    });
    up.extend(accelerate.then_some("--accelerate"));
    tour.show(&up).await?;
    tour.environment
        .extend(lab::environment(&Lab::open(&tour.dir)?));
    Ok(())
}
