//! The lab's server process, from its start to its end.

mod routes;

use std::net::Ipv4Addr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use nix::errno::Errno;
use nix::unistd::Pid;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

pub use self::routes::ExecRequest;
use self::routes::{Server, router};
use crate::error::{Doing, Error, Result};
use crate::folder::{Address, Folder, Launch, read_json, write_json};
use crate::front::{Front, vendor};
use crate::gate;
use crate::hosts::{Ports, Rack};
use crate::moto::Moto;

/// Runs the lab that [`up`](crate::up) set up in `dir`, until it is told or signalled to stop.
pub async fn serve(dir: &Path) -> Result<()> {
    let folder = Folder::new(dir)?;
    if !folder.launch().exists() {
        return Err(Error::Refused(
            "the lab's server is started by `onehost lab up`".into(),
        ));
    }
    let launch: Launch = read_json(&folder.launch())?;
    std::fs::remove_file(folder.launch()).at("remove", &folder.launch())?;
    // Out of reach of the terminal's Ctrl-C. This fails only for a group leader, which is already.
    let _ = nix::unistd::setsid();

    let outcome = run(&folder, &launch).await;
    outcome.and(folder.release())
}

async fn run(folder: &Folder, Launch { options, prepared }: &Launch) -> Result<()> {
    let stop = CancellationToken::new();
    stop_on_signals(&stop)?;
    if let Some(pid) = options.exit_with {
        stop_without(pid, &stop)?;
    }

    let (listener, lab) = listen().await?;
    let (gate_listener, gate) = listen().await?;
    let rack = Arc::new(Rack::new(options, prepared, folder, Ports { lab, gate })?);
    write_json(&folder.vendor_images(), &vendor::for_moto())?;
    let (moto, mut moto_process) = Moto::start(prepared, &folder.vendor_images()).await?;
    let front = Arc::new(Front::new(moto, rack.clone(), &folder.calls()).await?);

    let address = Address {
        endpoint: format!("http://127.0.0.1:{lab}"),
        gate,
        hosts: options.hosts,
        token: uuid::Uuid::new_v4().simple().to_string(),
    };
    let routes = router(Arc::new(Server {
        front: front.clone(),
        rack: rack.clone(),
        token: address.token.clone(),
        stop: stop.clone(),
    }));
    write_json(&folder.address(), &address)?;

    let outcome = tokio::select! {
        served = axum::serve(listener, routes) => served.doing("serve"),
        () = gate::serve(gate_listener, front.clone()) => Ok(()),
        _ = moto_process.wait() => Err(Error::Refused("moto has exited".into())),
        () = front.keep_scaling() => Ok(()),
        () = stop.cancelled() => Ok(()),
    };
    rack.power_off().await;
    moto_process.end().await?;
    outcome
}

/// A listener on a free port of loopback, and that port.
async fn listen() -> Result<(TcpListener, u16)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await;
    let listener = listener.doing("listen on loopback")?;
    let port = listener.local_addr().doing("find the port")?.port();
    Ok((listener, port))
}

fn stop_on_signals(stop: &CancellationToken) -> Result<()> {
    for kind in [
        SignalKind::interrupt(),
        SignalKind::terminate(),
        SignalKind::hangup(),
    ] {
        let (mut signal, stop) = (signal(kind).doing("handle signals")?, stop.clone());
        tokio::spawn(async move {
            signal.recv().await;
            stop.cancel();
        });
    }
    Ok(())
}

fn stop_without(pid: u32, stop: &CancellationToken) -> Result<()> {
    let Some(first) = identity(pid) else {
        return Err(Error::Refused(format!(
            "process {pid}, which the lab should exit with, is not running"
        )));
    };
    let stop = stop.clone();
    tokio::spawn(async move {
        while identity(pid).as_ref() == Some(&first) {
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
        stop.cancel();
    });
    Ok(())
}

/// What tells a live process from a later one with the same id: on Linux, its start time.
fn identity(pid: u32) -> Option<String> {
    if !cfg!(target_os = "linux") {
        let probe = nix::sys::signal::kill(Pid::from_raw(pid.try_into().ok()?), None);
        return (probe != Err(Errno::ESRCH)).then(String::new);
    }
    let stat = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
    fields.next().filter(|state| *state != "Z")?;
    fields.nth(18).map(str::to_owned)
}
