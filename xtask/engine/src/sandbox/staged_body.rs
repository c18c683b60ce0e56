//! A body on its way to or from a host. A large one waits in the bucket, encrypted and under a name that is used
//! once, and the host reaches it by a signed link, with no permission of its own.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use onehost_core::model::fault::{Class, Fault};
use onehost_core::model::ids::SandboxId;
use onehost_core::provision::blueprint::bucket_address;
use onehost_core::provision::resource::{Bucket, TRANSFER_PREFIX};
use onehost_core::sandbox::work::wire::{Body, MAX_INLINE_BYTES};
use onehost_core::sandbox::work::{BodyCipher, BodyKey, TRANSFER_SECONDS};
use tempfile::NamedTempFile;

use super::channel::{local, unusable};
use crate::retry::retry;
use crate::{Error, Fleet, Result};

/// A link lasts as long as its transfer may.
const LINK_LIFETIME: Duration = Duration::from_secs(TRANSFER_SECONDS as u64);

/// Lets a process with many callers bound the memory that their sandboxes' answers take.
#[async_trait]
pub trait MemoryBudget: Send + Sync {
    /// Completes when this much may be held. That is 32 MiB at most, and takes the place of what was reserved before.
    async fn reserve(&self, bytes: u64);
}

pub(super) struct StagedBody<'a> {
    fleet: &'a Fleet,
    sandbox: SandboxId,
    bucket: Bucket,
    key: String,
}

impl<'a> StagedBody<'a> {
    pub(crate) fn new(fleet: &'a Fleet, sandbox: &SandboxId) -> Self {
        Self {
            fleet,
            sandbox: sandbox.clone(),
            bucket: fleet.bucket(&bucket_address()),
            key: format!("{TRANSFER_PREFIX}{sandbox}/{}", fleet.random_token()),
        }
    }

    pub(crate) async fn upload_link(&self) -> Result<String> {
        let objects = &self.fleet.cloud.objects;
        Ok(objects
            .upload_link(&self.bucket, &self.key, LINK_LIFETIME)
            .await?)
    }

    pub(crate) async fn pack(&self, mut contents: Vec<u8>) -> Result<Body> {
        if contents.len() <= MAX_INLINE_BYTES {
            return Ok(Body::Inline(contents));
        }
        let key = self.new_key();
        let mut cipher = key.cipher();
        cipher.encrypt(&mut contents);
        let (objects, contents) = (&self.fleet.cloud.objects, Arc::<[u8]>::from(contents));
        let put = || objects.put(&self.bucket, &self.key, contents.clone());
        retry(self.fleet.world(), put)
            .await
            .map_err(|fault| self.failure(fault))?;
        self.stored(key, cipher.finish()).await
    }

    pub(crate) async fn pack_file(&self, file: &Path) -> Result<Body> {
        let cannot = |error| local("read", file, &error);
        match tokio::fs::metadata(file).await.map_err(cannot)?.len() {
            length if length <= MAX_INLINE_BYTES as u64 => {
                self.pack(tokio::fs::read(file).await.map_err(cannot)?)
                    .await
            }
            _ => {
                let (key, encrypted) = (self.new_key(), temporary_file()?);
                let measured = transform(file, encrypted.path(), &key, BodyCipher::encrypt).await;
                let measured = measured
                    .map_err(|error| local("encrypt into a temporary file", file, &error))?;
                let upload = || {
                    self.fleet
                        .cloud
                        .objects
                        .upload(&self.bucket, &self.key, encrypted.path())
                };
                retry(self.fleet.world(), upload)
                    .await
                    .map_err(|fault| self.failure(fault))?;
                self.stored(key, measured).await
            }
        }
    }

    fn new_key(&self) -> BodyKey {
        BodyKey::from_random([(); 2].map(|()| self.fleet.world().random()))
    }

    async fn stored(&self, key: BodyKey, (bytes, sha256): (u64, String)) -> Result<Body> {
        let objects = &self.fleet.cloud.objects;
        let link = objects.link(&self.bucket, &self.key, LINK_LIFETIME).await?;
        Ok(Body::Stored {
            bytes,
            sha256,
            key,
            link,
        })
    }

    pub(crate) async fn unpack(&self, body: Option<Body>, limit: u64) -> Result<Vec<u8>> {
        if let Some(Body::Inline(contents)) = body {
            return Ok(contents);
        }
        let file = temporary_file()?;
        if let (Some(budget), Some(Body::Stored { bytes, .. })) = (&self.fleet.memory_budget, &body)
        {
            budget.reserve(limit.min(*bytes)).await;
        }
        self.unpack_into(body, file.path(), limit).await?;
        let contents = tokio::fs::read(&file).await;
        contents.map_err(|error| local("read", file.path(), &error))
    }

    /// Writes a body to `file`. The host chose what is in the bucket, so no more of it is read than it announced, or
    /// than `limit`.
    pub(crate) async fn unpack_into(
        &self,
        body: Option<Body>,
        file: &Path,
        limit: u64,
    ) -> Result<()> {
        let cannot = |error| local("write", file, &error);
        let result = match &body {
            None => Err(unusable(&self.sandbox, "it has no body")),
            Some(Body::Inline(contents)) => tokio::fs::write(file, contents).await.map_err(cannot),
            Some(Body::Stored { bytes, .. }) if *bytes > limit => {
                Err(unusable(&self.sandbox, "its body is over the limit"))
            }
            Some(Body::Stored {
                bytes, sha256, key, ..
            }) => {
                let objects = &self.fleet.cloud.objects;
                let download = || objects.download(&self.bucket, &self.key, file, *bytes);
                match retry(self.fleet.world(), download).await {
                    Err(fault) => Err(self.failure(fault)),
                    Ok(()) => match transform(file, file, key, BodyCipher::decrypt).await {
                        Ok(found) if (found.0, &found.1) == (*bytes, sha256) => Ok(()),
                        Ok(_) => Err(unusable(&self.sandbox, "its body has another checksum")),
                        Err(error) => Err(cannot(error)),
                    },
                }
            }
        };
        if let Some(body) = &body {
            self.discard(body).await;
        }
        result
    }

    pub(crate) async fn discard(&self, body: &Body) {
        let delete = || self.fleet.cloud.objects.delete(&self.bucket, &self.key);
        if matches!(body, Body::Stored { .. })
            && let Err(fault) = retry(self.fleet.world(), delete).await
        {
            tracing::warn!("{} stays in the bucket until it expires: {fault}", self.key);
        }
    }

    fn failure(&self, fault: Fault) -> Error {
        match (fault.class, fault.code.as_str()) {
            (Class::NotFound, "NoSuchBucket") => {
                Error::not_applied(format!("the bucket {} does not exist", self.bucket.name))
            }
            _ => fault.into(),
        }
    }
}

fn temporary_file() -> Result<NamedTempFile> {
    NamedTempFile::new().map_err(|error| local("write to", &std::env::temp_dir(), &error))
}

/// Passes `from` through the cipher into `to`, which exists and may be the same file. Returns the length and the
/// SHA-256 of the plain text.
async fn transform(
    from: &Path,
    to: &Path,
    key: &BodyKey,
    apply: fn(&mut BodyCipher, &mut [u8]),
) -> io::Result<(u64, String)> {
    let (from, to, mut cipher) = (from.to_owned(), to.to_owned(), key.cipher());
    let work = tokio::task::spawn_blocking(move || {
        let (mut from, to) = (File::open(from)?, File::options().write(true).open(to)?);
        let (mut offset, mut chunk) = (0, vec![0; 1 << 20]);
        while let read @ 1.. = from.read(&mut chunk)? {
            apply(&mut cipher, &mut chunk[..read]);
            to.write_all_at(&chunk[..read], offset)?;
            offset += read as u64;
        }
        Ok(cipher.finish())
    });
    work.await?
}
