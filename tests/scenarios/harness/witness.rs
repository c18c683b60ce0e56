//! Keeps what each command asked of the fake. `tests/proof` fails if the lab saw less.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use super::Site;

impl Site {
    /// Writes lines such as `demo.pool.run ec2:RunInstances`, if `ONEHOST_PROOF_DIR` names a folder.
    pub(super) fn testify(&self) {
        let Some(folder) = std::env::var_os("ONEHOST_PROOF_DIR") else {
            return;
        };
        let account = self.account();
        let lines = account.calls.iter().filter_map(|call| {
            let purpose = call.purpose.as_ref()?;
            Some(format!("{purpose} {}\n", call.action))
        });
        let folder = Path::new(&folder).join("scenarios");
        fs::create_dir_all(&folder).unwrap();
        let file = folder.join(self.dir().file_name().unwrap());
        fs::write(file, String::from_iter(BTreeSet::from_iter(lines))).unwrap();
    }
}
