//! What managers have told the webhook.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Key, Record};

/// The ids of the alerts that have been posted and still hold, so that the next leader does not post them again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PostedAlerts {
    pub ids: BTreeSet<String>,
}

impl PostedAlerts {
    /// The key of the fleet's one such record.
    pub fn key() -> Key {
        Key::new("alerts", "posted")
    }
}

impl Record for PostedAlerts {
    fn key(&self) -> Key {
        Self::key()
    }
}
