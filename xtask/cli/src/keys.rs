//! The files of `--sign-key` and `--key`.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use onehost_core::model::signing::{PrivateKey, PublicKey};

use crate::context::Context;
use crate::exit::Failure;

/// Hundreds of keys. No more is read, whatever the file is.
const MAX_BYTES: u64 = 256 * 1024;

#[derive(clap::Args)]
pub(crate) struct SignKey {
    /// Use this private key, P-256 or Ed25519 in PEM, and not the fleet's key in KMS
    #[arg(long, value_name = "FILE")]
    pub sign_key: Option<PathBuf>,
}

impl SignKey {
    pub(crate) fn load(&self, context: &Context) -> Result<Option<PrivateKey>, Failure> {
        let hint = "`openssl genpkey -algorithm ed25519 -out FILE` makes one";
        let load = |path| read(context, path, "a signing key", hint, PrivateKey::from_pem);
        self.sign_key.as_deref().map(load).transpose()
    }
}

/// Every key in these files.
pub(crate) fn public(context: &Context, paths: &[PathBuf]) -> Result<Vec<PublicKey>, Failure> {
    let hint = "`onehost public-key` prints the fleet's, and with --sign-key that of a private key";
    let mut keys = Vec::new();
    for path in paths {
        keys.extend(read(
            context,
            path,
            "a public key",
            hint,
            PublicKey::all_from_pem,
        )?);
    }
    Ok(keys)
}

fn read<T>(
    context: &Context,
    path: &Path,
    what: &str,
    hint: &str,
    parse: fn(&[u8]) -> Result<T, String>,
) -> Result<T, Failure> {
    let mut bytes = Vec::new();
    let read =
        File::open(context.resolve(path)).and_then(|it| it.take(MAX_BYTES).read_to_end(&mut bytes));
    (read
        .map_err(|error| error.to_string())
        .and_then(|_| parse(&bytes)))
    .map_err(|why| {
        Failure::usage(format!(
            "{} cannot be used as {what}: {why}",
            path.display()
        ))
        .hint(hint)
    })
}
