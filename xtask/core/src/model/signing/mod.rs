//! Signed statements: an in-toto statement in a DSSE envelope, which other tools can verify too.

mod envelope;
mod keys;

pub use self::envelope::{Attested, Envelope, Purpose, Signature, Signer, Statement, Unsigned};
pub use self::keys::{PrivateKey, PublicKey};
