//! Accounts to start from. The real commands build each once, and every test gets a copy.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock};

use onehost_fake::Account;

use super::{Site, error};

/// By the last command that built it, and the fleet's settings.
type Fixtures = BTreeMap<(&'static str, String), Arc<OnceLock<Account>>>;

static FIXTURES: Mutex<Fixtures> = Mutex::new(BTreeMap::new());

impl Site {
    /// An empty account.
    pub fn empty() -> Self {
        Self::of(Account::new(0))
    }

    /// Every request to AWS fails.
    pub fn offline() -> Self {
        let site = Self::empty();
        site.inject("*", None, error("ServiceUnavailable", "offline", 503));
        site
    }

    pub fn applied(settings: &str) -> Self {
        Self::after("apply --yes --no-install", settings, |_| Self::empty())
    }

    /// Applied, with an image and no hosts.
    pub fn baked(settings: &str) -> Self {
        Self::after("image build --promote", settings, Self::applied)
    }

    /// Baked, with the pool at its target.
    pub fn filled(settings: &str) -> Self {
        Self::after("pool run --once", settings, Self::baked)
    }

    /// With one sandbox and no blank host. Also returns the sandbox's id and its host's.
    pub fn with_sandbox() -> (Self, String, String) {
        let site = Self::filled("pool: {warm: 1}");
        let (id, host) = site.claim();
        (site, id, host)
    }

    fn after(line: &'static str, settings: &str, before: fn(&str) -> Self) -> Self {
        let key = (line, settings.to_owned());
        let fixture = FIXTURES.lock().unwrap().entry(key).or_default().clone();
        let account = fixture.get_or_init(|| {
            let site = before(settings);
            site.configure(settings);
            site.ok(line);
            site.account().clone()
        });
        let site = Self::of(account.clone());
        site.configure(settings);
        site
    }
}
