//! Runs the engine's own reconciler, claims and sandbox commands on [the fake](onehost_fake). Time is
//! tokio's, paused, and all chance comes from one seed.
//!
//! The account knows what really happened, and a [`History`] checks each change against that.

mod convergence;
mod happened;
mod promises;
pub mod quarter;
pub mod scale;
mod sim;
pub mod storm;
mod truth;

use std::sync::{Mutex, MutexGuard};

pub use self::promises::History;
pub use self::sim::{Process, Running, Sim, run, simulate};
pub use self::truth::Truth;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex
        .try_lock()
        .expect("a run has one thread, and holds no lock across a wait")
}
