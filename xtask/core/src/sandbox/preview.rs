//! Preview URLs: whose origin one is, and what signs it.

use std::str::FromStr;

use hmac::{Hmac, KeyInit, Mac};
use jiff::{SignedDuration, Timestamp};
use sha2::Sha256;

use crate::model::ids::SandboxId;
use crate::model::ledger::PreviewGateway;

/// The query parameter that carries a [`UrlToken`].
pub const PARAMETER: &str = "onehost_preview";
/// Where a manager serves previews unless it is told otherwise.
pub const PORT: u16 = 9466;
/// How long a URL works unless its maker says otherwise: short, since whoever has it can use it.
pub const DEFAULT_LIFETIME: SignedDuration = SignedDuration::from_hours(1);
/// The longest that a URL can work: a week, as with S3's signed links.
pub const MAX_LIFETIME: SignedDuration = SignedDuration::from_hours(7 * 24);

/// One port of one sandbox.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Origin {
    pub sandbox: SandboxId,
    pub port: u16,
}

impl Origin {
    /// Parses a `Host` header. `None` unless it is exactly a preview's name under `domain`.
    pub fn of(authority: &str, domain: &str) -> Option<Self> {
        let authority = authority.to_ascii_lowercase();
        let host = match authority.split_once(':') {
            Some((host, port)) => port.parse::<u16>().ok().map(|_| host)?,
            None => &authority,
        };
        let (port, sandbox) = host.split_once('.')?.0.split_once('-')?;
        let origin = Self {
            sandbox: sandbox.parse().ok()?,
            port: port.parse().ok()?,
        };
        (origin.host(domain) == host).then_some(origin)
    }

    fn host(&self, domain: &str) -> String {
        format!("{}-{}.{domain}", self.port, self.sandbox)
    }

    /// The URL that opens this origin in a browser.
    pub fn url(&self, domain: &str, gateway: PreviewGateway, pass: &UrlToken) -> String {
        let (scheme, usual) = if gateway.https {
            ("https", 443)
        } else {
            ("http", 80)
        };
        let port = match gateway.port {
            port if port == usual => String::new(),
            port => format!(":{port}"),
        };
        format!(
            "{scheme}://{}{port}/?{PARAMETER}={}",
            self.host(domain),
            pass.reveal()
        )
    }
}

/// The credential in a preview URL: its expiry, and a signing key of its own. The ledger keeps only
/// the signature, so managers share no secret and a reader of the ledger finds none.
#[derive(Clone)]
pub struct UrlToken {
    pub expires_at: Timestamp,
    key: [u8; 16],
}

impl UrlToken {
    /// A token that expires at a whole second. `random` must be unpredictable.
    pub fn new(expires_at: Timestamp, random: u128) -> Self {
        Self {
            expires_at: Timestamp::from_second(expires_at.as_second()).unwrap_or(expires_at),
            key: random.to_be_bytes(),
        }
    }

    /// Its text, key included, for a URL or a cookie.
    pub fn reveal(&self) -> String {
        format!("{}.{}", self.expires_at.as_second(), hex::encode(self.key))
    }

    /// The signature by which the ledger finds this token's grant for `origin`.
    pub fn sign(&self, origin: &Origin) -> String {
        let mut mac = Hmac::<Sha256>::new_from_slice(&self.key).expect("HMAC takes any key");
        let expiry = self.expires_at.as_second();
        mac.update(format!("{} {} {expiry}", origin.sandbox, origin.port).as_bytes());
        hex::encode(mac.finalize().into_bytes())
    }
}

impl FromStr for UrlToken {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let (expiry, digits) = text.split_once('.').ok_or(())?;
        let mut key = [0; 16];
        hex::decode_to_slice(digits, &mut key).map_err(drop)?;
        let expires_at = Timestamp::from_second(expiry.parse().map_err(drop)?).map_err(drop)?;
        Ok(Self { expires_at, key })
    }
}
