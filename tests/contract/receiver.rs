//! A server on loopback that records what it is sent. `tests/reports/receiver.py` says how it answers.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use serde_json::Value;

use crate::harness::{Run, Site, repository};

pub struct Receiver {
    process: Child,
    pub port: u16,
}

impl Site {
    pub fn receiver(&self) -> Receiver {
        self.start_receiver(&[])
    }

    /// Its certificate, `NAME.pem`, is for 127.0.0.1 and signed by itself.
    pub fn secure_receiver(&self, name: &str) -> Receiver {
        self.certify(name);
        self.start_receiver(&[format!("{name}.pem"), format!("{name}.key")])
    }

    /// Writes `NAME.pem` and `NAME.key`.
    pub fn certify(&self, name: &str) {
        let line = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} -keyout {name}.key -out {name}.pem \
             -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE"
        );
        Run::of(
            &line,
            self.program("openssl")
                .args(line.split(' '))
                .output()
                .unwrap(),
        )
        .exits(0);
    }

    fn start_receiver(&self, arguments: &[String]) -> Receiver {
        let mut command = self.program("python3");
        command
            .arg(repository().join("tests/reports/receiver.py"))
            .args(arguments);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut process = command.spawn().unwrap();
        let port = BufReader::new(process.stdout.take().unwrap())
            .lines()
            .next();
        Receiver {
            port: port.unwrap().unwrap().parse().unwrap(),
            process,
        }
    }

    /// What this site's receivers have been sent since the last call.
    pub fn received(&self) -> Vec<Value> {
        let log = std::fs::read_to_string(self.dir().join("received.jsonl")).unwrap_or_default();
        self.write("received.jsonl", "");
        log.lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }
}

impl Receiver {
    pub fn url(&self, answers: &str) -> String {
        format!("http://127.0.0.1:{}/{answers}/s3cret", self.port)
    }
}

impl Drop for Receiver {
    fn drop(&mut self) {
        // This closes its stdin first, at which it ends.
        let _ = self.process.wait();
    }
}
