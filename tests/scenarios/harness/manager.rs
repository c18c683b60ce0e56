//! `pool run` left running.

use serde_json::Value;

use super::{Answer, Client, Running, Site, text};

/// It is killed when it is dropped.
pub struct Manager<'a> {
    site: &'a Site,
    name: String,
    pub command: Running<'a>,
    /// Where it serves the API.
    pub address: String,
}

impl Site {
    /// Returns once it is ready.
    #[track_caller]
    pub fn manager(&self, name: &str) -> Manager<'_> {
        let manager = self.manager_with(name, "");
        self.eventually("it is ready", || manager.get("/readyz").status == 200);
        manager
    }

    /// Returns once it listens. Its process is called `name`, and its claims socket `<name>.sock`.
    #[track_caller]
    pub fn manager_with(&self, name: &str, options: &str) -> Manager<'_> {
        let line = format!(
            "--fleet demo --format json pool run --listen 0 --socket {name}.sock {options}"
        );
        let command = self.command(&line).named(name).start();
        command.wait_for("serving claims on");
        let mut manager = Manager {
            site: self,
            name: name.into(),
            command,
            address: String::new(),
        };
        manager.address = text(&manager.events("listening")[0]["address"]);
        manager
    }
}

impl<'a> Manager<'a> {
    /// The lines of its log for this event. Every line must be JSON.
    pub fn events(&self, event: &str) -> Vec<Value> {
        let log = self.command.stderr();
        let parse = |line| serde_json::from_str::<Value>(line).unwrap_or_else(|_| panic!("{log}"));
        let lines = log.lines().map(parse);
        lines.filter(|line| line["event"] == event).collect()
    }

    /// A request with no token.
    #[track_caller]
    pub fn get(&self, path: &str) -> Answer {
        Client::of(self.site, &self.address).get(path)
    }

    /// A client of its claims socket.
    pub fn socket(&self) -> Client<'a> {
        let path = self.site.dir().join(format!("{}.sock", self.name));
        Client::of(self.site, path.to_str().unwrap())
    }

    /// The one sample of this metric whose labels hold `label`.
    pub fn metric(&self, name: &str, label: &str) -> f64 {
        let (text, start) = (self.get("/metrics").body, format!("onehost_{name}{{"));
        let sample = (text.lines()).find(|line| line.starts_with(&start) && line.contains(label));
        let sample = sample.unwrap_or_else(|| panic!("no {name} {label} in {text}"));
        sample.rsplit(' ').next().unwrap().parse().unwrap()
    }

    /// Interrupts it, and sees it exit with 0.
    #[track_caller]
    pub fn stop(self) {
        self.command.stop().exits(0);
    }
}
