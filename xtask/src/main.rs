//! `onehost`, which is also `cargo xtask`.

#[tokio::main]
async fn main() -> std::process::ExitCode {
    onehost_cli::run().await
}
