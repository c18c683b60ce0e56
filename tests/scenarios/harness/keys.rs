//! Keys and certificates in the site's folder.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::Site;

impl Site {
    /// Writes `<name>.key`, a signing key, and `<name>.pem`, its public half.
    pub fn make_key(&self, name: &str) {
        let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ED25519).unwrap();
        let der = BASE64_STANDARD.encode(key.serialize_der());
        let label = "PRIVATE KEY-----";
        self.write(
            &format!("{name}.key"),
            format!("-----BEGIN {label}\n{der}\n-----END {label}\n"),
        );
        self.write(
            &format!("{name}.pem"),
            self.ok(&format!("public-key --sign-key {name}.key")).stdout,
        );
    }

    /// Writes `<name>.pem` and `<name>.key`, a self-signed certificate for 127.0.0.1 and its key.
    pub fn certify(&self, name: &str) {
        let line = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} \
             -keyout {name}.key -out {name}.pem \
             -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE"
        );
        let mut openssl = std::process::Command::new("openssl");
        let output = openssl.current_dir(self.dir()).args(line.split(' '));
        let output = output.output().expect("openssl should be installed");
        assert!(output.status.success(), "{output:?}");
    }
}
