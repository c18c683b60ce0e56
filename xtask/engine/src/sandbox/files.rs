//! Files and folders in a sandbox. Contents pass through a local file, whatever their size.

use std::path::Path;

use onehost_core::model::ids::{JobId, RequestId, SandboxId};
use onehost_core::sandbox::work::wire::{Place, Task};
use onehost_core::sandbox::work::{BadRequest, Entry, absolute, check_user};

use super::channel::{Answer, Channel, Payload, Sink, unusable};
use crate::{Fleet, Result};

/// A listing is held in memory. This is as much as a job's two streams may have, which is what a
/// [`MemoryBudget`](super::MemoryBudget) allows for.
const MAX_LISTING_BYTES: u64 = 32 * 1024 * 1024;

/// A path in a sandbox, and the user whose permissions reach it. Without one they are root's.
#[derive(Clone, Copy)]
pub struct At<'a> {
    pub sandbox: &'a SandboxId,
    pub path: &'a str,
    pub user: Option<&'a str>,
}

/// Writes a file, and makes its folders. Without `mode`, a file keeps its own, and a new one gets 644.
pub async fn write(fleet: &Fleet, at: At<'_>, from: &Path, mode: Option<u32>) -> Result<()> {
    if mode > Some(0o777) {
        return Err(BadRequest::Mode.into());
    }
    let id = new_id(fleet);
    let task = |place| Task::Write { id, mode, place };
    (ask(fleet, at, task, Payload::File(from), Sink::None).await).map(drop)
}

/// Unpacks a tar archive into a folder, which is made if need be.
pub async fn put_folder(fleet: &Fleet, at: At<'_>, tar: &Path) -> Result<()> {
    let id = new_id(fleet);
    let task = |place| Task::PutFolder { id, place };
    (ask(fleet, at, task, Payload::File(tar), Sink::None).await).map(drop)
}

/// Copies a file to `into`, and returns its mode. After an error, `into` may hold anything.
pub async fn read(fleet: &Fleet, at: At<'_>, into: &Path) -> Result<u32> {
    let answer = ask(fleet, at, Task::Read, Payload::None, Sink::File(into)).await?;
    Ok(answer.done.mode.unwrap_or(0o644) & 0o777)
}

/// Writes what a folder holds as a tar archive. The host made it, so whoever unpacks it must trust no name in it.
pub async fn get_folder(fleet: &Fleet, at: At<'_>, tar: &Path) -> Result<()> {
    (ask(fleet, at, Task::GetFolder, Payload::None, Sink::File(tar)).await).map(drop)
}

/// The entries of a folder.
pub async fn list(fleet: &Fleet, at: At<'_>) -> Result<Vec<Entry>> {
    let answer = ask(
        fleet,
        at,
        Task::List,
        Payload::None,
        Sink::Memory(MAX_LISTING_BYTES),
    )
    .await?;
    serde_json::from_slice(&answer.body)
        .map_err(|_| unusable(at.sandbox, "its listing is malformed"))
}

/// By this a host knows a write that was sent twice.
fn new_id(fleet: &Fleet) -> JobId {
    JobId::of(&RequestId::from_random(fleet.world().random()))
}

async fn ask(
    fleet: &Fleet,
    at: At<'_>,
    task: impl FnOnce(Place) -> Task,
    payload: Payload<'_>,
    sink: Sink<'_>,
) -> Result<Answer> {
    check_user(at.user)?;
    let (path, user) = (absolute(at.path)?, at.user.map(Into::into));
    let task = task(Place {
        path: path.clone(),
        user,
    });
    Channel::new(fleet, at.sandbox)
        .ask(&path, &task, payload, sink)
        .await
}
