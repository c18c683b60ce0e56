//! Programs made by the system's own linker, against libraries that claim other versions.

use std::fs;
use std::process::Command;

use onehost_core::provision::service::{Binary, UnsuitableBinary};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tempfile::TempDir;

use crate::config;

const ONEHOST: &str =
    r#"const char *name = "NOTIFY_SOCKET"; void f(void); void _start(void) { f(); }"#;
const NATIVE: &str = match cfg!(target_arch = "aarch64") {
    true => "instance_type: t4g.small",
    false => "instance_type: t3.small",
};

/// `source`, linked against a `library` whose one function has this `version`.
fn link(source: &str, library: &str, version: &str, options: &[&str]) -> Vec<u8> {
    let folder = TempDir::new().unwrap();
    let write = |name, text: &str| fs::write(folder.path().join(name), text).unwrap();
    write("main.c", source);
    write("f.c", "void f(void) {}");
    write("versions", &format!("{version} {{ global: f; }};"));
    let soname = format!("-Wl,-soname,{library},--version-script=versions");
    let steps = [
        vec!["-shared", &soname, "-o", "f.so", "f.c"],
        [&["-o", "main", "main.c"], options].concat(),
    ];
    for step in steps {
        let mut cc = Command::new("cc");
        cc.current_dir(&folder).args(["-nostdlib", "-fPIC"]);
        assert!(cc.args(step).status().unwrap().success());
    }
    fs::read(folder.path().join("main")).unwrap()
}

fn needing(library: &str, version: &str) -> Vec<u8> {
    link(ONEHOST, library, version, &["f.so"])
}

fn check(bytes: &[u8], base: &str) -> Result<Binary, UnsuitableBinary> {
    let manager = config(&format!("{NATIVE}, base: {base}")).manager;
    Binary::check(bytes.to_vec(), (&manager).into())
}

#[track_caller]
fn refusal(bytes: &[u8], base: &str) -> String {
    let UnsuitableBinary { cause, hint } = check(bytes, base).err().expect("it was accepted");
    format!("{cause}; {hint}")
}

#[test]
fn a_version_is_held_against_the_base_as_a_number() {
    for (library, version, amazon, debian) in [
        ("libc.so.6", "GLIBC_2.4", true, true),
        ("libc.so.6", "GLIBC_2.34", true, true),
        ("libm.so.6", "GLIBC_2.35", false, true),
        ("libc.so.6", "GLIBC_ABI_DT_RELR", false, true),
        ("libc.so.6", "GLIBC_2.39", false, false),
        ("libc.so.6", "GLIBC_2.100", false, false),
        ("libc.so.6", "GLIBC_PRIVATE", false, false),
        ("libgcc_s.so.1", "GCC_4.2.0", true, true),
        ("libgcc_s.so.1", "GCC_12.0.0", false, true),
    ] {
        let program = needing(library, version);
        assert_eq!(check(&program, "debian-12").is_ok(), debian, "{version}");
        assert_eq!(
            check(&program, "amazon-linux-2023").is_ok(),
            amazon,
            "{version}"
        );
        if !amazon {
            let refusal = refusal(&program, "amazon-linux-2023");
            assert!(refusal.contains(version), "{refusal}");
            assert_eq!(refusal.contains("base to debian-12"), debian, "{refusal}");
        }
    }
}

#[test]
fn a_static_program_needs_nothing() {
    let program = link(ONEHOST, "unused", "V", &["-static", "f.c"]);
    assert!(check(&program, "amazon-linux-2023").is_ok());
}

#[test]
fn each_refusal_names_its_cause() {
    let sound = needing("libc.so.6", "GLIBC_2.17");
    let edited = |offset: usize, bytes: &[u8]| {
        let mut program = sound.clone();
        program[offset..offset + bytes.len()].copy_from_slice(bytes);
        program
    };
    let with = |source, options: &[&str]| link(source, "libc.so.6", "GLIBC_2.17", options);
    let musl = "-Wl,--dynamic-linker=/lib/ld-musl-x86_64.so.1";
    let other_processor = match cfg!(target_arch = "aarch64") {
        true => (edited(18, &[62]), "set manager.instance_type to t3.small"),
        false => (edited(18, &[183]), "set manager.instance_type to t4g.small"),
    };
    for (program, cause) in [
        (Vec::new(), "it is empty"),
        (b"#!/bin/sh\n# NOTIFY_SOCKET".to_vec(), "not an ELF program"),
        (b"\xcf\xfa\xed\xfe\x0c".to_vec(), "for macOS"),
        (b"\x1f\x8b\x08".to_vec(), "has to be unpacked"),
        (edited(4, &[1]), "32-bit"),
        (edited(7, &[9]), "another system than Linux"),
        (edited(18, &[243]), "another processor"),
        (edited(40, &[0; 8]), "no section that says"),
        other_processor,
        (sound[..sound.len() / 2].to_vec(), "cut short"),
        (sound[..sound.len() - 1].to_vec(), "cut short"),
        (with(ONEHOST, &["-c"]), "not a program"),
        (with(ONEHOST, &["f.so", musl]), "ld-musl-x86_64.so.1"),
        (needing("libssl.so.3", "OPENSSL_3.0.0"), "needs libssl.so.3"),
        (
            with(&ONEHOST.replace("NOTIFY", "x"), &["f.so"]),
            "not onehost",
        ),
    ] {
        let refusal = refusal(&program, "debian-12");
        assert!(refusal.contains(cause), "{cause}: {refusal}");
    }
}

#[test]
fn damage_anywhere_gives_an_answer_and_no_panic() {
    let sound = needing("libc.so.6", "GLIBC_2.17");
    let manager = config(NATIVE).manager;
    // The headers are at the two ends.
    let place = prop_oneof![0..1500_usize, sound.len() - 1200..sound.len()];
    let settings = ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    proptest!(settings, |(edits in prop::collection::vec((place, any::<u8>()), 1..12))| {
        let mut program = sound.clone();
        edits.iter().for_each(|(offset, byte)| program[*offset] = *byte);
        if Binary::check(program.clone(), (&manager).into()).is_ok() {
            prop_assert_eq!(&program[..6], &sound[..6]);
            prop_assert_eq!(&program[18..20], &sound[18..20]);
        }
    });
}
