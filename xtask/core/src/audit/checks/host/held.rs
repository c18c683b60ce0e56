//! The files of the host that a container's processes hold. An open file needs no mount to be written to, and one that
//! was opened for reading can be opened again through `/proc`.

use crate::audit::host::facts::{DockerContainer, HeldFile};
use crate::audit::host::problems::Problems;

/// The numbers of `null`, `zero`, `full`, `random`, `urandom` and `tty`. A runtime gives the first as standard input.
const HARMLESS_DEVICES: [&str; 6] = ["1:3", "1:5", "1:7", "1:8", "1:9", "5:0"];

pub(super) fn judge(container: &DockerContainer, problems: &mut Problems) {
    let what = format!("the files that {container} holds");
    let Some(held) = problems.read(&what, &container.held) else {
        return;
    };
    for file in &held.files {
        let HeldFile {
            by,
            path,
            kind,
            number,
            pid,
        } = file;
        if kind != "device" || !HARMLESS_DEVICES.contains(&number.as_str()) {
            problems.fail(format!(
                "{container} holds the {kind} {path} of the host, as a {by} of process {pid}"
            ));
        }
    }
    if held.hidden {
        problems.unknown(format!(
            "{container} keeps descriptors in a socket's queue or a ring, where the kernel does not show them"
        ));
    }
    if !held.complete {
        problems.unknown(format!("could not examine all of {what}"));
    }
}
