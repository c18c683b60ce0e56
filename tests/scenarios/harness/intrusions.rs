//! What somebody else does to a host through AWS.

use onehost_core::audit::survey::{CommandRun, SsmSession};
use onehost_fake::StoredSnapshot;
use serde_json::json;

use super::Site;

/// Whose sessions those of [`Site::open_session`] are.
pub const VISITOR: &str = "arn:aws:iam::123456789012:user/visitor";

impl Site {
    /// Runs the first version of `document` on an instance.
    pub fn send_foreign(&self, instance: &str, document: &str) {
        let mut account = self.account();
        let run = CommandRun {
            id: account.new_id("command"),
            instance: instance.into(),
            document: document.into(),
            version: "1".into(),
            at: Some(account.now()),
            status: "Success".into(),
            ..CommandRun::default()
        };
        account.record_command(document, "", &[instance.parse().unwrap()]);
        account.resources.foreign_commands.push(run);
    }

    /// Opens a session on an instance, and ends it. Returns its id.
    pub fn open_session(&self, instance: &str) -> String {
        let mut account = self.account();
        let session = SsmSession {
            id: account.new_id("visitor"),
            instance: instance.into(),
            owner: VISITOR.into(),
            at: Some(account.now()),
        };
        account.record_event("StartSession", json!({ "target": instance }), json!({}));
        account.trail.last_mut().unwrap().by = VISITOR.into();
        account.resources.ended_sessions.push(session.clone());
        session.id
    }

    /// The volume that an instance was launched with.
    pub fn disk_of(&self, instance: &str) -> String {
        self.machine(instance, |it| it.description.volumes[0].clone())
    }

    /// Takes a snapshot of an instance's disk, and returns its id.
    pub fn snapshot(&self, instance: &str, change: impl FnOnce(&mut StoredSnapshot)) -> String {
        let mut snapshot = StoredSnapshot {
            volume: Some(self.disk_of(instance)),
            copy_of: None,
            encrypted: true,
            tags: Default::default(),
            shared_with: Vec::new(),
        };
        change(&mut snapshot);
        let id = self.account().new_id("snap");
        let (request, response) = (
            json!({ "volumeId": snapshot.volume }),
            json!({ "snapshotId": id }),
        );
        self.account()
            .record_event("CreateSnapshot", request, response);
        self.account().snapshots.insert(id.clone(), snapshot);
        id
    }
}
