//! Files and folders in a sandbox. Contents pass through a local file, whatever their size.

use std::path::Path;

use onehost_core::model::ids::{JobId, RequestId, SandboxId};
use onehost_core::sandbox::work::wire::{Body, Task};
use onehost_core::sandbox::work::{BadRequest, Entry, MAX_TRANSFER_BYTES, absolute};

use super::channel::{Channel, unusable};
use crate::{Fleet, Result};

/// A listing is held in memory. This is as much as a job's two streams may have, which is what a
/// [`MemoryBudget`](super::MemoryBudget) allows for.
const MAX_LISTING_BYTES: u64 = 32 * 1024 * 1024;

/// Writes a file, whole or not at all, and makes its folders. Without `mode`, a file keeps its own,
/// and a new one gets 644.
pub async fn write(
    fleet: &Fleet,
    id: &SandboxId,
    path: &str,
    from: &Path,
    mode: Option<u32>,
) -> Result<()> {
    if mode > Some(0o777) {
        return Err(BadRequest::Mode.into());
    }
    send(fleet, id, path, from, |id, path, body| Task::Write {
        id,
        path,
        mode,
        body,
    })
    .await
}

/// Unpacks a tar archive into a folder, which is made if need be.
pub async fn put_folder(fleet: &Fleet, id: &SandboxId, path: &str, tar: &Path) -> Result<()> {
    send(fleet, id, path, tar, |id, path, body| Task::PutFolder {
        id,
        path,
        body,
    })
    .await
}

/// Copies a file to `into`, and returns its mode. After an error, `into` may hold anything.
pub async fn read(fleet: &Fleet, id: &SandboxId, path: &str, into: &Path) -> Result<u32> {
    let mode = fetch(fleet, id, path, into, |path| Task::Read { path }).await?;
    Ok(mode.unwrap_or(0o644) & 0o777)
}

/// Writes what a folder holds as a tar archive. The host made it, so whoever unpacks it must trust no name in it.
pub async fn get_folder(fleet: &Fleet, id: &SandboxId, path: &str, tar: &Path) -> Result<()> {
    fetch(fleet, id, path, tar, |path| Task::GetFolder { path })
        .await
        .map(drop)
}

/// The entries of a folder.
pub async fn list(fleet: &Fleet, id: &SandboxId, path: &str) -> Result<Vec<Entry>> {
    let path = absolute(path)?;
    let task = Task::List { path: path.clone() };
    let (done, staged) = Channel::open(fleet, id).await?.ask(&path, &task).await?;
    let text = staged.unpack(done.body, MAX_LISTING_BYTES).await?;
    serde_json::from_slice(&text).map_err(|_| unusable(id, "its listing is malformed"))
}

async fn send(
    fleet: &Fleet,
    id: &SandboxId,
    path: &str,
    from: &Path,
    task: impl FnOnce(JobId, String, Body) -> Task,
) -> Result<()> {
    let path = absolute(path)?;
    let mut channel = Channel::open(fleet, id).await?;
    let staged = channel.stage();
    let body = staged.pack_file(from).await?;
    let once = JobId::of(&RequestId::from_random(fleet.world().random()));
    let result = async {
        if matches!(body, Body::Stored { .. }) {
            // An upload can take long enough for the sandbox to have been stopped or quarantined.
            channel = Channel::open(fleet, id).await?;
        }
        channel
            .ask(&path, &task(once, path.clone(), body.clone()))
            .await
    };
    let result = result.await.map(drop);
    staged.discard(&body).await;
    result
}

async fn fetch(
    fleet: &Fleet,
    id: &SandboxId,
    path: &str,
    into: &Path,
    task: impl FnOnce(String) -> Task,
) -> Result<Option<u32>> {
    let path = absolute(path)?;
    let channel = Channel::open(fleet, id).await?;
    let (done, staged) = channel.ask(&path, &task(path.clone())).await?;
    staged
        .unpack_into(done.body, into, MAX_TRANSFER_BYTES)
        .await?;
    Ok(done.mode)
}
