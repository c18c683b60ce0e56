//! `cargo simulate`.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use clap::Parser;
use onehost_simulation::storm::{Outcome, storm};
use onehost_simulation::{quarter, scale};
use tracing_subscriber::EnvFilter;
use tracing_subscriber::fmt::format::Writer;

/// Runs the pool's real code through simulated faults
#[derive(Parser)]
struct Options {
    /// How many seeds to run
    #[arg(default_value_t = 1000)]
    seeds: u64,
    /// The first of them
    #[arg(long, default_value_t = 0)]
    from: u64,
    /// Run this one seed, and show what happens. ONEHOST_LOG=trace adds every request
    #[arg(long, conflicts_with_all = ["seeds", "from"])]
    seed: Option<u64>,
    /// Let the ledger ignore the conditions of claims, which must make seeds fail
    #[arg(long)]
    unconditional_claims: bool,
    /// Measure filling a pool of this many hosts instead
    #[arg(long, value_name = "HOSTS", exclusive = true, value_parser = clap::value_parser!(u32).range(1..=2400))]
    fill: Option<u32>,
    /// Measure the report of a quarter with this many sandboxes instead
    #[arg(long, value_name = "SANDBOXES", conflicts_with_all = ["seeds", "from", "seed"], value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    quarter: Option<u32>,
    /// With --quarter: write its page here
    #[arg(long, value_name = "FILE", requires = "quarter")]
    html: Option<PathBuf>,
}

fn main() -> ExitCode {
    let options = Options::parse();
    if let Some(hosts) = options.fill {
        fill(hosts);
        return ExitCode::SUCCESS;
    }
    if let Some(sandboxes) = options.quarter {
        let figures = quarter::measure(sandboxes, options.html.as_deref());
        println!(
            "{sandboxes} sandboxes: {:.2} s, {} MB at most, {} incidents; {} events, which take CloudTrail {:.1} hours",
            figures.time.as_secs_f64(),
            figures.peak_bytes / 1_000_000,
            figures.incidents,
            figures.events,
            figures.simulated.as_secs_f64() / 3600.0
        );
        return ExitCode::SUCCESS;
    }
    if options.seed.is_some() {
        show_events();
    }
    let seeds = options
        .seed
        .map_or(options.from..options.from + options.seeds, |seed| {
            seed..seed + 1
        });
    let (begun, next) = (Instant::now(), AtomicU64::new(seeds.start));
    let work = || {
        let mine = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed))
            .take_while(|seed| *seed < seeds.end);
        mine.map(|seed| one(seed, options.unconditional_claims))
            .collect::<Vec<_>>()
    };
    let outcomes: Vec<Outcome> = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..std::thread::available_parallelism().map_or(1, usize::from))
            .map(|_| scope.spawn(work))
            .collect();
        threads
            .into_iter()
            .flat_map(|thread| thread.join().expect("panics are caught for each seed"))
            .collect()
    });
    let sum = |figure: fn(&Outcome) -> u64| outcomes.iter().map(figure).sum::<u64>();
    let failed = sum(|it| u64::from(!it.violations.is_empty()));
    println!(
        "{} seeds in {:.0} s, {failed} failed: {} simulated hours, {} requests, {} instances, {} sandboxes, {} incidents reported",
        outcomes.len(),
        begun.elapsed().as_secs_f64(),
        sum(|it| it.seconds) / 3600,
        sum(|it| it.requests),
        sum(|it| it.launches),
        sum(|it| it.sandboxes),
        sum(|it| it.incidents),
    );
    if failed == 0 {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}

fn one(seed: u64, unconditional_claims: bool) -> Outcome {
    let panicked = |_| Outcome {
        violations: vec!["it panicked".into()],
        ..Outcome::default()
    };
    let outcome =
        std::panic::catch_unwind(|| storm(seed, unconditional_claims)).unwrap_or_else(panicked);
    if let Some(first) = outcome.violations.first() {
        println!("`cargo simulate --seed {seed}` fails {first}");
    }
    outcome
}

fn show_events() {
    let level = std::env::var("ONEHOST_LOG").unwrap_or_else(|_| "debug".into());
    let clock: fn(&mut Writer<'_>) -> std::fmt::Result = |line| {
        static START: std::sync::OnceLock<tokio::time::Instant> = std::sync::OnceLock::new();
        write!(
            line,
            "{:9.3}",
            START
                .get_or_init(tokio::time::Instant::now)
                .elapsed()
                .as_secs_f64()
        )
    };
    tracing_subscriber::fmt()
        .with_env_filter(EnvFilter::new(format!("off,onehost={level}")))
        .with_timer(clock)
        .with_target(false)
        .with_ansi(false)
        .init();
}

fn fill(hosts: u32) {
    const HISTORY: u32 = 1_000_000;
    let figures = scale::measure(hosts, HISTORY);
    let (took, launches, boot) = (
        figures.fill.as_secs_f64(),
        figures.allowed.0.as_secs_f64(),
        figures.allowed.1.as_secs_f64(),
    );
    println!(
        "Simulated: 0 to {hosts} ready hosts took {took:.0} s, in {} launch calls, with {} requests throttled.",
        figures.launch_calls, figures.throttled
    );
    println!(
        "AWS's launch rate allows {launches:.0} s, and the last host needs {boot:.0} s more: the ratio is {:.2}.",
        took / (launches + boot)
    );
    let [young, old] = figures.idle_requests;
    println!(
        "An idle pass makes {young:.1} requests, and {old:.1} with {HISTORY} items of history."
    );
}
