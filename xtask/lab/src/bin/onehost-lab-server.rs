//! What `onehost lab serve` does, for this crate's tests, which must not wait for the AWS SDK.

#[tokio::main]
async fn main() -> onehost_lab::Result<()> {
    onehost_lab::serve(&onehost_lab::default_dir()).await
}
