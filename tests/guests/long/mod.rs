//! The tests that only `tests/run --all` runs.

mod balancer;
mod egress;
mod examine;
mod local;
mod manager;
mod python;
mod recipes;

use crate::harness::Site;

#[test]
#[ignore = "needs guests"]
fn the_tour() {
    Site::offline()
        .ok("demo")
        .prints("local virtual machines")
        .prints("is terminated and replaced")
        .prints("Destroyed fleet demo");
}
