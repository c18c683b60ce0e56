//! Everything between a report and its reader. The notes are made here, so no check's own logic is involved.

mod diff;
mod formats;
mod health;
mod hostile;
mod samples;
mod waivers;

use onehost_core::audit::report::explain;

#[test]
fn the_manuals_page_of_checks_is_current() {
    let page = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../docs/reference/checks.md"
    );
    assert!(
        std::fs::read_to_string(page).unwrap() == explain::reference(),
        "run `cargo xtask audit explain --markdown >docs/reference/checks.md`"
    );
}
