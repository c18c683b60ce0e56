//! A sandbox's files. Their contents pass through a local file.

use std::path::Path;

use onehost_core::sandbox::work::Entry;
use onehost_engine::sandbox::files::{self, At};
use reqwest::Method;
use serde::Deserialize;

use super::Backend;
use crate::api_client::{Body, Call};
use crate::exit::Failure;

fn call<'a>(method: Method, route: &str, at: At<'_>) -> Call<'a> {
    let call = Call::new(method, format!("/{}/{route}", at.sandbox));
    call.query("path", Some(at.path)).query("user", at.user)
}

impl Backend {
    pub(crate) async fn write(
        &self,
        at: At<'_>,
        from: &Path,
        mode: Option<u32>,
    ) -> Result<(), Failure> {
        match self {
            Self::Account(fleet) => Ok(files::write(fleet, at, from, mode).await?),
            Self::Manager(client) => {
                let call = call(Method::PUT, "file", at).query("mode", mode);
                client
                    .open(call.body(Body::File(from, "application/octet-stream")))
                    .await
                    .map(drop)
            }
        }
    }

    pub(crate) async fn put_folder(&self, at: At<'_>, tar: &Path) -> Result<(), Failure> {
        match self {
            Self::Account(fleet) => Ok(files::put_folder(fleet, at, tar).await?),
            Self::Manager(client) => {
                let call = call(Method::PUT, "folder", at);
                client
                    .open(call.body(Body::File(tar, "application/x-tar")))
                    .await
                    .map(drop)
            }
        }
    }

    /// Returns the file's mode.
    pub(crate) async fn read(&self, at: At<'_>, into: &Path) -> Result<u32, Failure> {
        match self {
            Self::Account(fleet) => Ok(files::read(fleet, at, into).await?),
            Self::Manager(client) => {
                let headers = client.save(call(Method::GET, "file", at), into).await?;
                let mode = headers
                    .get("onehost-mode")
                    .and_then(|it| it.to_str().ok()?.parse().ok());
                Ok(mode.unwrap_or(0o644))
            }
        }
    }

    pub(crate) async fn get_folder(&self, at: At<'_>, tar: &Path) -> Result<(), Failure> {
        match self {
            Self::Account(fleet) => Ok(files::get_folder(fleet, at, tar).await?),
            Self::Manager(client) => client
                .save(call(Method::GET, "folder", at), tar)
                .await
                .map(drop),
        }
    }

    pub(crate) async fn entries(&self, at: At<'_>) -> Result<Vec<Entry>, Failure> {
        #[derive(Deserialize)]
        struct Listing {
            entries: Vec<Entry>,
        }
        match self {
            Self::Account(fleet) => Ok(files::list(fleet, at).await?),
            Self::Manager(client) => Ok(client
                .json::<Listing>(call(Method::GET, "files", at))
                .await?
                .entries),
        }
    }
}
