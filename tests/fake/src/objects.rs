//! The objects of S3, and signed links to them.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use onehost_core::model::fault::{Class, Fault};
use onehost_core::provision::resource::{Bucket, Kind};
use onehost_engine::cloud::{Objects, Page, Reply, StoredObject};

use crate::faults::{denied, refusal};
use crate::{ACCOUNT_ID, Account, Connection, Request};

const GET: &str = "s3:GetObject";
const PUT: &str = "s3:PutObject";
/// No name under `.invalid` resolves, so only a guest of the fake can follow a link.
const ENDPOINT: &str = "https://s3.invalid/";

#[async_trait]
impl Objects for Connection {
    async fn put(&self, bucket: &Bucket, key: &str, contents: Arc<[u8]>) -> Reply<()> {
        let (bucket, key) = (bucket.clone(), key.to_owned());
        self.call(Request::new(PUT).about(&key), move |account| {
            account.require_bucket(PUT, &bucket.name, &bucket.owner)?;
            match bucket.keeps_evidence() {
                true => account.lock_object(&bucket.name, &key, contents),
                false => drop(account.objects.insert((bucket.name, key), contents)),
            }
            Ok(())
        })
        .await
    }

    async fn link(&self, bucket: &Bucket, key: &str, lifetime: Duration) -> Reply<String> {
        Ok(self.sign(GET, bucket, key, lifetime))
    }

    async fn upload_link(&self, bucket: &Bucket, key: &str, lifetime: Duration) -> Reply<String> {
        Ok(self.sign(PUT, bucket, key, lifetime))
    }

    async fn upload(&self, bucket: &Bucket, key: &str, file: &Path) -> Reply<()> {
        let contents = std::fs::read(file).map_err(|error| local(PUT, file, &error))?;
        self.put(bucket, key, contents.into()).await
    }

    async fn download(&self, bucket: &Bucket, key: &str, file: &Path, limit: u64) -> Reply<()> {
        let (bucket, key) = (bucket.clone(), key.to_owned());
        let contents = self.call(Request::new(GET).about(&key), move |account| {
            account.require_bucket(GET, &bucket.name, &bucket.owner)?;
            account.get_object(&(bucket.name, key))
        });
        let contents = contents.await?;
        let length = limit.saturating_add(1).min(contents.len() as u64) as usize;
        std::fs::write(file, &contents[..length]).map_err(|error| local(GET, file, &error))
    }

    async fn delete(&self, bucket: &Bucket, key: &str) -> Reply<()> {
        const ACTION: &str = "s3:DeleteObject";
        let (bucket, key) = (bucket.clone(), key.to_owned());
        self.call(Request::new(ACTION).about(&key), move |account| {
            account.require_bucket(ACTION, &bucket.name, &bucket.owner)?;
            account.objects.remove(&(bucket.name, key));
            Ok(())
        })
        .await
    }

    async fn versions(
        &self,
        bucket: &Bucket,
        prefix: &str,
        page: Option<String>,
    ) -> Reply<Page<StoredObject>> {
        const ACTION: &str = "s3:ListBucketVersions";
        let (bucket, prefix) = (bucket.clone(), prefix.to_owned());
        self.call(Request::new(ACTION).about(&prefix), move |account| {
            account.require_bucket(ACTION, &bucket.name, &bucket.owner)?;
            let held = (account.locked_objects.iter())
                .filter(|(name, it, _)| *name == bucket.name && it.key.starts_with(&prefix));
            let all = held.map(|(_, it, _)| it.clone()).collect();
            Ok(account.page(all, |it| format!("{} {}", it.key, it.version), page))
        })
        .await
    }

    async fn read_version(&self, bucket: &Bucket, object: &StoredObject) -> Reply<Vec<u8>> {
        const ACTION: &str = "s3:GetObjectVersion";
        let (bucket, object) = (bucket.clone(), object.clone());
        self.call(Request::new(ACTION).about(&object.key), move |account| {
            account.require_bucket(ACTION, &bucket.name, &bucket.owner)?;
            let found =
                (account.locked_objects.iter()).find(|(_, it, _)| it.version == object.version);
            let missing = || refusal(ACTION, 404, "NoSuchVersion", "The version does not exist");
            found
                .map(|(.., contents)| contents.to_vec())
                .ok_or_else(missing)
        })
        .await
    }
}

fn local(action: &str, file: &Path, error: &std::io::Error) -> Fault {
    let message = format!("{}: {error}", file.display());
    Fault::new(Class::Refused, action, "LocalFile", &message)
}

impl Connection {
    /// The signature says in the clear what the link allows, and until which second of the account's clock.
    fn sign(&self, action: &str, bucket: &Bucket, key: &str, lifetime: Duration) -> String {
        let (bucket, expiry) = (&bucket.name, (self.account().elapsed + lifetime).as_secs());
        format!("{ENDPOINT}{bucket}/{key}?X-Amz-Signature={action}-{expiry}")
    }
}

impl Account {
    /// Adds a version to a bucket that has Object Lock.
    pub fn lock_object(&mut self, bucket: &str, key: &str, contents: Arc<[u8]>) {
        let object = StoredObject {
            stored_at: self.now(),
            key: key.into(),
            version: self.new_id("version"),
            bytes: contents.len() as u64,
        };
        self.locked_objects.push((bucket.into(), object, contents));
    }

    /// What a signed link gives its holder now.
    pub(crate) fn fetch(&self, link: &str) -> Reply<Arc<[u8]>> {
        self.get_object(&self.follow(GET, link)?)
    }

    /// Writes the object of a signed link.
    pub(crate) fn store(&mut self, link: &str, contents: Arc<[u8]>) -> Reply<()> {
        let name = self.follow(PUT, link)?;
        self.objects.insert(name, contents);
        Ok(())
    }

    /// The bucket and the key of a link, if it allows `action` now.
    fn follow(&self, action: &str, link: &str) -> Reply<(String, String)> {
        let parse = || {
            let (path, signature) = link
                .strip_prefix(ENDPOINT)?
                .split_once("?X-Amz-Signature=")?;
            let (allowed, expiry) = signature.split_once('-')?;
            let holds = allowed == action && self.elapsed.as_secs() <= expiry.parse().ok()?;
            path.split_once('/').filter(|_| holds)
        };
        let (bucket, key) = parse().ok_or_else(|| denied(action))?;
        self.require_bucket(action, bucket, ACCOUNT_ID)?;
        Ok((bucket.into(), key.into()))
    }

    fn get_object(&self, name: &(String, String)) -> Reply<Arc<[u8]>> {
        let missing = || refusal(GET, 404, "NoSuchKey", "The specified key does not exist.");
        self.objects.get(name).cloned().ok_or_else(missing)
    }

    fn require_bucket(&self, action: &str, name: &str, expected_owner: &str) -> Reply<()> {
        if self.resources.get(Kind::Bucket, name).is_none() {
            let message = "The specified bucket does not exist";
            return Err(refusal(action, 404, "NoSuchBucket", message));
        }
        match expected_owner == ACCOUNT_ID {
            true => Ok(()),
            false => Err(denied(action)),
        }
    }
}
