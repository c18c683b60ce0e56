//! rust-embed tracks the files that it has seen, so a new one needs its folder watched.

fn main() {
    for folder in ["guest", "recordings", "../../ami/packages"] {
        println!("cargo::rerun-if-changed={folder}");
    }
}
