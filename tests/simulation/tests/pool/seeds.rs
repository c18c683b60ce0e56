//! The simulation itself. `cargo simulate` runs many more seeds, optimised.

use onehost_simulation::storm::storm;

#[test]
fn a_seed_gives_the_same_run_every_time() {
    let runs = [1, 1, 7].map(|seed| storm(seed, false));
    assert_eq!(runs[0].violations, [""; 0]);
    assert!(runs[0] == runs[1] && runs[0].digest != runs[2].digest);
}

#[test]
fn without_the_claims_conditions_seeds_fail() {
    let is_shared = |violation: &String| violation.contains("never-reused");
    assert!((0..20).any(|seed| storm(seed, true).violations.iter().any(is_shared)));
}
