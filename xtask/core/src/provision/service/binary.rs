//! Whether a file can run as a standing service, decided before anything is created.

use super::linkage::Linkage;
use crate::model::config::Base;
use crate::model::instance_type::Architecture;
use crate::provision::service::ReleaseFile;
use crate::provision::service::StandingService;

/// glibc's and GCC's own, which every image of both vendors has.
const LIBRARIES: [&str; 8] = [
    "libc.so.6",
    "libdl.so.2",
    "libgcc_s.so.1",
    "libm.so.6",
    "libpthread.so.0",
    "libresolv.so.2",
    "librt.so.1",
    "libutil.so.1",
];
/// A string that is in every onehost that reports to systemd's watchdog. It tells such a binary from any other file.
const MARK: &str = "NOTIFY_SOCKET";
const BUILD_FOR_IT: &str = "name the program from the release's tarball for Linux with --binary; see docs/operate/manager.md";

/// Why a file cannot be installed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnsuitableBinary {
    pub cause: String,
    pub hint: String,
}

fn unsuitable<T>(cause: impl Into<String>, hint: impl Into<String>) -> Result<T, UnsuitableBinary> {
    Err(UnsuitableBinary {
        cause: cause.into(),
        hint: hint.into(),
    })
}

/// A onehost that a service's instances can run.
pub struct Binary(ReleaseFile);

impl Binary {
    /// A few times the size of a debug build, and well within the instance's disk.
    pub const MAX_BYTES: u64 = 1 << 30;

    /// Accepts `bytes` if they are a onehost that the service's instance type and base can run.
    pub fn check(bytes: Vec<u8>, service: StandingService<'_>) -> Result<Self, UnsuitableBinary> {
        if bytes.len() as u64 > Self::MAX_BYTES {
            return unsuitable(
                "it is larger than 1 GiB",
                "strip it, or use a release build",
            );
        }
        let linkage = Linkage::read(&bytes).or_else(|cause| unsuitable(cause, BUILD_FOR_IT))?;
        fits(&linkage, service)?;
        if !(bytes.utf8_chunks()).any(|chunk| chunk.valid().contains(MARK)) {
            return unsuitable(
                "it is not onehost, or is too old to be installed",
                "name the onehost that ran `apply`",
            );
        }
        Ok(Self(ReleaseFile::new(bytes)))
    }

    /// The file itself.
    pub fn into_file(self) -> ReleaseFile {
        self.0
    }
}

/// The newest versions of a base's glibc and libgcc, which stay the same for its whole life.
struct Runtime {
    name: &'static str,
    glibc: [u32; 2],
    gcc: u32,
}

fn runtime(base: Base) -> Runtime {
    let (name, glibc, gcc) = match base {
        Base::AmazonLinux2023 => ("amazon-linux-2023", [2, 34], 11),
        Base::Debian12 => ("debian-12", [2, 36], 12),
    };
    Runtime { name, glibc, gcc }
}

fn numbers(version: &str) -> Option<Vec<u32>> {
    version.split('.').map(|part| part.parse().ok()).collect()
}

impl Runtime {
    fn has(&self, version: &str) -> bool {
        match version.split_once('_').map(|(of, it)| (of, numbers(it))) {
            Some(("GLIBC", Some(numbers))) => numbers.as_slice() <= self.glibc.as_slice(),
            Some(("GCC", Some(numbers))) => numbers[0] <= self.gcc,
            // How the linker marks packed relocations.
            _ => version == "GLIBC_ABI_DT_RELR" && self.glibc >= [2, 36],
        }
    }
}

fn fits(linkage: &Linkage, service: StandingService) -> Result<(), UnsuitableBinary> {
    let (instance_type, runtime) = (service.instance_type, runtime(service.base));
    let name = service.name;
    let wanted = instance_type.architecture();
    if linkage.architecture != Some(wanted) {
        let (built_for, suitable) = match linkage.architecture {
            Some(Architecture::X86_64) => ("x86_64", Some("t3.small")),
            Some(Architecture::Arm64) => ("arm64", Some("t4g.small")),
            None => ("another processor", None),
        };
        let or_change = suitable.map(|it| format!("set {name}.instance_type to {it}, or "));
        return unsuitable(
            format!(
                "it is built for {built_for}, and {instance_type} is {}",
                wanted.as_str()
            ),
            or_change.unwrap_or_default() + BUILD_FOR_IT,
        );
    }

    let (folder, loader) = match wanted {
        Architecture::X86_64 => ("/lib64", "ld-linux-x86-64.so.2"),
        Architecture::Arm64 => ("/lib", "ld-linux-aarch64.so.1"),
    };
    let other_loader = (linkage.loader.iter()).filter(|it| **it != format!("{folder}/{loader}"));
    let other_libraries =
        (linkage.libraries.iter()).filter(|it| *it != loader && !LIBRARIES.contains(&it.as_str()));
    let missing: Vec<&str> = (other_loader.chain(other_libraries).map(String::as_str)).collect();
    if !missing.is_empty() {
        return unsuitable(
            format!(
                "it needs {}, which {} cannot be relied on to have",
                missing.join(" and "),
                runtime.name
            ),
            BUILD_FOR_IT,
        );
    }

    let lacking = linkage.versions.iter().filter(|it| !runtime.has(it));
    let Some(newest) = lacking.max_by_key(|it| numbers(it.rsplit('_').next().unwrap_or(it))) else {
        return Ok(());
    };
    let debian = self::runtime(Base::Debian12);
    let or_change = match linkage.versions.iter().all(|it| debian.has(it)) {
        true => &format!("set {name}.base to debian-12, or "),
        false => "",
    };
    let [major, minor] = runtime.glibc;
    unsuitable(
        format!(
            "it needs {newest}, and {} has glibc {major}.{minor} and the libgcc of GCC {}",
            runtime.name, runtime.gcc
        ),
        format!("{or_change}{BUILD_FOR_IT}"),
    )
}
