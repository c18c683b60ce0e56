//! The real adapter in the test's own process, for tests that step between the engine and the lab.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use onehost_aws::AwsConnector;
use onehost_engine::cloud::{Cloud, ConnectOptions, Connector, World};

use crate::harness::Site;

struct Counting;

impl World for Counting {
    fn now(&self) -> jiff::Timestamp {
        jiff::Timestamp::now()
    }

    fn random(&self) -> u128 {
        // Shared, since two runs against one lab must not draw the same token.
        static DRAWN: AtomicU64 = AtomicU64::new(1);
        DRAWN.fetch_add(1, Ordering::SeqCst).into()
    }
}

impl Site {
    /// Its requests count as those of `command`, such as `pool.install`.
    pub fn cloud(&self, command: &str) -> Cloud {
        self.cloud_for(Some(format!("demo.{command}")))
    }

    pub fn cloud_for(&self, purpose: Option<String>) -> Cloud {
        let target = ConnectOptions {
            region: Some("us-east-1".into()),
            profile: None,
            purpose,
        };
        let connector = AwsConnector::isolated(Arc::new(Counting), self.lab().endpoint().into());
        self.runtime
            .block_on(connector.connect(&target))
            .unwrap()
            .cloud()
    }
}
