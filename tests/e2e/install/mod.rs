//! `pool install` and what it stands on, without guests. `guests::manager` runs a real one.

mod bucket;
mod installer;
mod logs;

use serde_json::json;

use crate::behind::Xml;
use crate::harness::{Run, Site, items, text};

const BUCKET: &str = "onehost-demo-123456789012-us-east-1";
const ENABLED: &str = match cfg!(target_arch = "aarch64") {
    true => "manager: {enabled: true, instance_type: t4g.small}",
    false => "manager: {enabled: true, instance_type: t3.small}",
};

impl Site {
    /// A small program that passes for onehost until it is run.
    fn binary(&self, name: &str) -> Vec<u8> {
        let source = format!(r#"const char *a = "ship-logs {name}"; void _start(void) {{}}"#);
        self.write("main.c", source);
        let mut cc = self.program("cc");
        cc.args(["-nostdlib", "-static", "-o", name, "main.c"]);
        Run::of("cc", cc.output().unwrap()).exits(0);
        std::fs::read(self.dir().join(name)).unwrap()
    }

    /// Those that have the manager's tag and are not terminated.
    pub fn managers(&self) -> Vec<String> {
        let mut ids = self
            .ec2("DescribeInstances Filter.1.Name=tag:onehost:name Filter.1.Value.1=manager")
            .all("instanceId");
        ids.dedup();
        ids.retain(|id| self.state_of(id) != "terminated");
        ids
    }

    /// `path` follows the bucket's name.
    fn s3(&self, method: &str, path: &str, body: &str) -> Xml {
        self.rest(method, &format!("/{BUCKET}{path}"), body)
    }

    /// The keys of all that is in the fleet's bucket.
    pub fn objects(&self) -> Vec<String> {
        self.s3("GET", "?versions", "").all("Key")
    }

    pub fn manager_log(&self, stream: &str) -> Vec<String> {
        let request = json!({ "logGroupName": "/onehost/demo/manager" });
        let reply = self.call("logs:FilterLogEvents", request);
        let events = items(&reply["events"]).filter(|event| event["logStreamName"] == stream);
        events.map(|event| text(&event["message"])).collect()
    }
}
