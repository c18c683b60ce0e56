//! What the engine relies on from AWS, written against [`Cloud`] alone. The fake and the real adapter
//! on the lab both pass it, which is what lets a test on the fake speak for the adapter.

mod answers;
mod compute;
mod evidence;
mod ledger;
mod resources;
mod scaling;
mod storage;

use std::time::Duration;

use onehost_core::model::config::Config;
use onehost_core::model::fault::Class;
use onehost_core::provision::account::{Account, Found};
use onehost_core::provision::resource::Kind;
use onehost_engine::Fleet;
use onehost_engine::cloud::{Cloud, Page, Reply};

/// The settings of the fleet that the suite needs to have been applied.
pub const SETTINGS: &str = "manager: {enabled: true}";

/// Panics at the first difference. `config` is that of an applied fleet with [`SETTINGS`] and no
/// instance or image. The fleet is of no use afterwards. `transit_gateway` is one that accepts attachments, and
/// `certificate` is issued for `api.example.com`.
pub async fn check(cloud: &Cloud, config: &Config, transit_gateway: &str, certificate: &str) {
    let fleet = Fleet::connect(cloud.clone(), config).await;
    let applied = Applied {
        cloud,
        config,
        account: fleet.expect("STS answers").observe().await,
    };
    resources::check(cloud, transit_gateway, certificate).await;
    ledger::check(&*cloud.ledger, &applied.found(Kind::Table, "ledger").id).await;
    storage::check(&applied).await;
    compute::check(&applied).await;
    evidence::check(&applied).await;
    scaling::check(&applied).await;
}

/// The fleet that the suite works in.
struct Applied<'a> {
    cloud: &'a Cloud,
    config: &'a Config,
    account: Account,
}

impl Applied<'_> {
    fn found(&self, kind: Kind, name: &str) -> &Found {
        let found = self.account.get(&kind.named(name));
        found.unwrap_or_else(|| panic!("the fleet has no {kind} {name}"))
    }
}

/// Why a request failed.
fn class<T>(reply: Reply<T>) -> Option<Class> {
    reply.err().map(|fault| fault.class)
}

/// Every page of a listing.
async fn all<T, F: Future<Output = Reply<Page<T>>>>(list: impl Fn(Option<String>) -> F) -> Vec<T> {
    let (mut items, mut token) = (Vec::new(), None);
    loop {
        let page = list(token).await.expect("a listing succeeds");
        items.extend(page.items);
        token = page.next;
        if token.is_none() {
            return items;
        }
    }
}

/// Asks until there is an answer. The limit only keeps a broken test from hanging.
async fn eventually<T>(what: &str, ask: impl AsyncFn() -> Option<T>) -> T {
    for _ in 0..3000 {
        if let Some(answer) = ask().await {
            return answer;
        }
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    panic!("gave up waiting until {what}")
}
